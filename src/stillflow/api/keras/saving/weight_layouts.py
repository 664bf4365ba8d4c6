"""Rearranges stored weights for the layer that takes them: from cuDNN, Theano, Keras 1 or a model frozen otherwise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

Arrays = list[np.ndarray]

_GATES = {"LSTM": 4, "CuDNNLSTM": 4, "GRU": 3, "CuDNNGRU": 3}
# How many of a layer's first weights are convolution kernels.
_KERNELS = {"Conv1D": 1, "Conv2D": 1, "Conv3D": 1, "Conv2DTranspose": 1, "ConvLSTM2D": 2}


def stored_order(layer: Any) -> list[Any]:
    """A layer's weights in the order that files keep them."""
    return layer.trainable_weights + layer.non_trainable_weights


def fits(weights: Sequence[Any], arrays: Arrays) -> bool:
    """Whether each weight can take its array."""
    return len(weights) == len(arrays) and all(w.shape.is_compatible_with(a.shape) for w, a in zip(weights, arrays))


def _from_keras_1(layer: Any, kind: str, arrays: Arrays) -> Arrays:
    if len(arrays) == 3 * _GATES.get(kind.replace("ConvLSTM2D", "LSTM"), -1):
        # Each gate had three weights of its own, and an LSTM's candidate came before its forget gate.
        gates = (0, 1, 2) if kind == "GRU" else (0, 2, 1, 3)
        arrays = [np.concatenate([arrays[3 * gate + part] for gate in gates], -1) for part in range(3)]
    if kind == "Conv1D" and arrays[0].ndim == 4:
        kernel = arrays[0] if arrays[0].shape[:2] == (layer.kernel_size[0], 1) else arrays[0].transpose(2, 3, 1, 0)
        return [kernel[:, 0], *arrays[1:]]
    is_first = getattr(layer, "data_format", None) == "channels_first"
    if kind == "Conv2DTranspose":
        return [arrays[0].transpose((2, 3, 0, 1) if is_first else (0, 1, 3, 2)), *arrays[1:]]
    count = _KERNELS.get(kind, 0) if is_first else 0
    return [each.transpose(*range(2, each.ndim), 1, 0) for each in arrays[:count]] + arrays[count:]


def _kernel_for(weight: Any, kernel: np.ndarray, backend: str | None) -> np.ndarray:
    if backend == "theano":
        # Theano convolves, where TensorFlow correlates.
        kernel = np.flip(kernel, tuple(range(kernel.ndim - 2)))
    is_turned = kernel.ndim == 4 and not fits([weight], [kernel]) and fits([weight], [kernel.transpose(3, 2, 0, 1)])
    return kernel.transpose(3, 2, 0, 1) if is_turned else kernel


def _switch_cudnn(kernel: np.ndarray, gates: int, to_cudnn: bool) -> np.ndarray:
    """cuDNN reads the values in each gate's block as the transposed matrix."""
    blocks = np.hsplit(kernel, gates)
    return np.hstack([b.T.reshape(b.shape) if to_cudnn else b.reshape(b.shape[::-1]).T for b in blocks])


def _recurrent(layer: Any, kind: str, arrays: Arrays) -> Arrays:
    *kernels, bias = arrays
    gates, to_cudnn = _GATES[kind], kind.startswith("CuDNN")
    columns = kernels[1].shape[-1]
    from_cudnn = bias.shape == (2 * columns,)
    if gates == 3:
        stored_after, wanted_after = bias.size == 2 * columns, to_cudnn or layer.reset_after
        if stored_after != wanted_after:
            stored = "CuDNNGRU" if from_cudnn else f"GRU(reset_after={stored_after})"
            wanted = kind if to_cudnn else f"GRU(reset_after={wanted_after})"
            raise ValueError(
                f"{stored} is not compatible with {wanted}, which the layer {layer.name!r} is. "
                f"Make it a GRU with reset_after={stored_after}."
            )
    if from_cudnn == to_cudnn:
        return arrays
    if gates == 3:
        bias = bias.reshape(-1 if to_cudnn else (2, -1))
    else:
        bias = np.tile(bias / 2, 2) if to_cudnn else bias.reshape(2, -1).sum(0)
    return [*(_switch_cudnn(each, gates, to_cudnn) for each in kernels), bias]


def _inner_layers(layer: Any) -> Iterator[Any]:
    for inner in layer.layers:
        yield from _inner_layers(inner) if hasattr(inner, "layers") else [inner]


def _nested(model: Any, arrays: Arrays, version: str | None, backend: str | None) -> Arrays:
    weights = stored_order(model)
    if len(weights) != len(arrays):
        return arrays
    held = dict(zip(weights, arrays))
    for inner in dict.fromkeys(_inner_layers(model)):
        own = stored_order(inner)
        held.update(zip(own, preprocess_weights_for_loading(inner, [held[each] for each in own], version, backend)))
    return [held[each] for each in weights]


def preprocess_weights_for_loading(
    layer: Any, weights: Arrays, original_keras_version: str | None = None, original_backend: str | None = None
) -> Arrays:
    """The stored arrays in the layout that the layer needs."""
    kind, arrays, origin = type(layer).__name__, list(weights), (original_keras_version, original_backend)
    if not arrays:
        return arrays
    if kind == "Bidirectional":
        halves = (layer.forward_layer, arrays[: len(arrays) // 2]), (layer.backward_layer, arrays[len(arrays) // 2 :])
        return [each for half in halves for each in preprocess_weights_for_loading(*half, *origin)]
    if kind == "TimeDistributed":
        return preprocess_weights_for_loading(layer.layer, arrays, *origin)
    if kind in ("Model", "Sequential"):
        return _nested(layer, arrays, *origin)
    if original_keras_version == "1":
        arrays = _from_keras_1(layer, kind, arrays)
    for index, weight in enumerate(layer.weights[: min(_KERNELS.get(kind, 0), len(arrays))]):
        arrays[index] = _kernel_for(weight, arrays[index], original_backend)
    return _recurrent(layer, kind, arrays) if kind in _GATES and len(arrays) == 3 else arrays


def reordered(layer: Any, names: Sequence[str], arrays: Arrays) -> Arrays | None:
    """The arrays of an inner model of which other parts were frozen when it was saved, found by their names."""

    def short(name: str) -> str:
        return "/".join(name.split("/")[-2:])

    stored, weights = dict(zip(map(short, names), arrays)), stored_order(layer)
    wanted = [short(weight.name) for weight in weights]
    if len(stored) == len(arrays) and sorted(stored) == sorted(wanted):
        return [stored[name] for name in wanted]
    # Standalone Keras does not record that a whole inner model is frozen, and then keeps its weights layer by layer.
    in_turn = [weight for inner in getattr(layer, "layers", ()) for weight in inner.weights]
    held = dict(zip(in_turn, arrays))
    return [held[weight] for weight in weights] if fits(in_turn, arrays) and set(in_turn) == set(weights) else None
