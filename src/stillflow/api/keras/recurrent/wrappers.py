"""Layers that run another layer: on each step of a sequence, or in both directions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.calls import has_arg
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.shapes import convert_shapes
from stillflow.api.keras.recurrent.cell_base import cells_in
from stillflow.api.keras.recurrent.loop import rnn
from stillflow.api.keras.recurrent.rnn import call_with_states, split_arguments
from stillflow.api.public import tf
from stillflow.api.tracking.trackable import NoDependency
from stillflow.core import nest
from stillflow.core.kinds import BoolLike, Nest
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor


def _check_layer(layer: object, wrapper: Layer) -> None:
    if not isinstance(layer, Layer):
        raise ValueError(f"{type(wrapper).__name__} wraps a layer, such as LSTM(8), not {layer!r}.")


def _described(layer: Layer) -> dict[str, Any]:
    return {"class_name": type(layer).__name__, "config": layer.get_config()}


class Wrapper(Layer):
    """The base of layers that hold and extend another."""

    def __init__(self, layer: Layer, **kwargs: Any) -> None:
        _check_layer(layer, self)
        super().__init__(**kwargs)
        self.layer: Any = layer

    def build(self, input_shape: Nest = None) -> None:
        if not self.layer.built:
            self.layer.build(input_shape)
        self.built = True

    @property  # type: ignore[misc]
    def activity_regularizer(self) -> Any:
        """That of the wrapped layer."""
        return getattr(self.layer, "activity_regularizer", None)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"layer": _described(self.layer)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        config = dict(config)
        return cls(tf.keras.layers.deserialize(config.pop("layer"), custom_objects), **config)


def _sizes(leading: tuple[Any, ...], x: Tensor, start: int, known: Sequence[int | None] | None = None) -> Any:
    """The leading sizes, then those of `x` from an axis on: numbers where they are known, and otherwise tensors."""
    known = K.int_shape(x)[start:] if known is None else known
    actual = None if all(known) else tf.shape(x)
    return (*leading, *(size or actual[axis] for axis, size in enumerate(known, start)))  # type: ignore[index]


def _steps_as_batch(x: Tensor) -> Tensor:
    return tf.reshape(x, _sizes((-1,), x, 2))


class TimeDistributed(Wrapper):
    """Applies a layer to each step of a sequence."""

    def __init__(self, layer: Layer, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = True
        # A layer of the program's own, or a stateful one, may rely on a batch size that is fixed.
        is_built_in = type(layer).call.__module__.startswith("stillflow.")
        self._always_use_reshape = is_built_in and not getattr(layer, "stateful", False)
        self._latest: tuple[Tensor, Tensor] | None = None

    def build(self, input_shape: Nest = None) -> None:
        shape = as_shape(input_shape).as_list()
        if len(shape) < 3:
            raise ValueError(f"{self.name} takes [batch, time, features...], but its input has the shape {shape}.")
        self.input_spec = InputSpec(shape=[None, None, *shape[2:]])
        super().build((shape[0], *shape[2:]))

    def compute_output_shape(self, input_shape: Nest) -> TensorShape:
        batch, steps, *features = as_shape(input_shape).as_list()
        batch, *features = as_shape(self.layer.compute_output_shape(TensorShape([batch, *features]))).as_list()
        return TensorShape([batch, steps, *features])

    def call(self, inputs: Tensor, training: BoolLike | None = None, mask: Nest = None) -> Tensor:
        options = {"training": training} if has_arg(self.layer.call, "training") else {}
        shape = K.int_shape(inputs)
        if shape[0] and not self._always_use_reshape:
            return rnn(lambda x, _: (self.layer(x, **options), []), inputs, [], input_length=shape[1])[1]
        steps = shape[1] or tf.shape(inputs)[1]
        merged = _steps_as_batch(inputs)
        self._latest = inputs, merged
        if mask is not None and has_arg(self.layer.call, "mask"):
            options["mask"] = _steps_as_batch(mask)
        outputs = self.layer(merged, **options)
        return tf.reshape(outputs, _sizes((-1, steps), outputs, 1, self.compute_output_shape(shape).as_list()[2:]))

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Nest:
        shape = K.int_shape(inputs)
        if shape[0]:
            return mask
        merged_mask = None if mask is None else _steps_as_batch(mask)
        merged = self._latest[1] if self._latest and self._latest[0] is inputs else _steps_as_batch(inputs)
        inner = self.layer.compute_mask(merged, merged_mask)
        if inner is not None:
            return tf.reshape(inner, _sizes((-1, shape[1] or tf.shape(inputs)[1]), inner, 1))
        for _ in range(0 if mask is None else K.ndim(mask) - 2):
            mask = K.any(mask, axis=-1)
        return mask


_MERGES: dict[str | None, Callable[[Tensor, Tensor], Any]] = {
    "concat": lambda ahead, back: K.concatenate([ahead, back]),
    "sum": operator.add,
    "mul": operator.mul,
    "ave": lambda ahead, back: (ahead + back) / 2,
    None: lambda ahead, back: [ahead, back],
}


def _copy(layer: Any, turned: bool = False) -> Any:
    config = layer.get_config()
    if turned:
        config["go_backwards"] = not config["go_backwards"]
    if not has_arg(type(layer).from_config, "custom_objects"):
        return type(layer).from_config(config)
    classes = {type(cell).__name__: type(cell) for cell in cells_in(getattr(layer, "cell", None))}
    return type(layer).from_config(config, custom_objects=classes)


def _halves(values: Sequence[Any] | None) -> tuple[Any, Any]:
    return (None, None) if values is None else (values[: len(values) // 2], values[len(values) // 2 :])


class Bidirectional(Wrapper):
    """Runs two copies of a recurrent layer, one forwards and one backwards, and merges their outputs."""

    _config = ("merge_mode",)

    def __init__(
        self,
        layer: Any,
        merge_mode: str | None = "concat",
        weights: Sequence[Any] | None = None,
        backward_layer: Any = None,
        **kwargs: Any,
    ) -> None:
        _check_layer(layer, self)
        if backward_layer is not None:
            _check_layer(backward_layer, self)
        if merge_mode not in _MERGES:
            raise ValueError(f"merge_mode must be one of {list(_MERGES)}, not {merge_mode!r}.")
        both = _copy(layer), _copy(layer, turned=True) if backward_layer is None else backward_layer
        if both[0].go_backwards == both[1].go_backwards:
            raise ValueError("The two layers run the same way; they need different `go_backwards` values.")
        for name in ("stateful", "return_sequences", "return_state"):
            if getattr(both[0], name) != getattr(both[1], name):
                raise ValueError(f"The forward and the backward layer differ in {name}; give both the same.")
        # The given layer is only a pattern, and has no weights of this layer.
        Layer.__init__(self, **kwargs)
        self.forward_layer, self.backward_layer = both
        self.layer = NoDependency(layer)
        self._backward_layer_config = None if backward_layer is None else backward_layer.get_config()
        for each, prefix, own_weights in zip(both, ("forward_", "backward_"), _halves(weights or None)):
            each._name = prefix + each.name
            if own_weights:
                each._initial_weights = own_weights
            if hasattr(each, "zero_output_for_mask"):
                each.zero_output_for_mask = each.return_sequences
        self.merge_mode, self.supports_masking, self.input_spec = merge_mode, True, layer.input_spec
        self.stateful, self.return_sequences, self.return_state = (
            layer.stateful,
            layer.return_sequences,
            layer.return_state,
        )
        self._num_constants = 0

    def _both(self) -> tuple[Any, Any]:
        return self.forward_layer, self.backward_layer

    def build(self, input_shape: Nest = None) -> None:
        for each in self._both():
            with K.name_scope(each.name):
                each.build(input_shape)
        self.built = True

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        (ahead, *ahead_states), (back, *back_states) = (
            nest.flatten(convert_shapes(each.compute_output_shape(input_shape), to_tuples=False))
            for each in self._both()
        )
        if self.merge_mode == "concat":
            ahead = ahead[:-1].concatenate([ahead[-1] + back[-1]])
        shapes = [ahead, *[back] * (self.merge_mode is None), *ahead_states, *back_states]
        return shapes[0] if len(shapes) == 1 else shapes

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Nest:
        masks = [nest.flatten(mask)[0] if self.return_sequences else None] * (2 if self.merge_mode is None else 1)
        if self.return_state:
            masks += [None for each in self._both() for _ in nest.flatten(each.states)]
        return masks[0] if len(masks) == 1 else masks

    def __call__(self, inputs: Nest, initial_state: Nest = None, constants: Nest = None, **kwargs: Any) -> Nest:
        inputs, initial_state, constants = split_arguments(inputs, initial_state, constants, self._num_constants)
        if len(initial_state or ()) % 2:
            raise ValueError(
                f"The initial_state of {self.name} lists the forward layer's states and then the backward layer's, "
                f"so their number is even, not {len(initial_state)}."
            )
        self._num_constants = self._num_constants if constants is None else len(constants)
        return call_with_states(self, super().__call__, inputs, initial_state, constants, **kwargs)

    def call(
        self,
        inputs: Nest,
        training: BoolLike | None = None,
        mask: Nest = None,
        initial_state: Nest = None,
        constants: Nest = None,
    ) -> Nest:
        inputs, states, constants = split_arguments(inputs, initial_state, constants, self._num_constants)
        results = []
        for each, own_states in zip(self._both(), _halves(states)):
            options = {"training": training, "mask": mask, "initial_state": own_states, "constants": constants}
            result = each(inputs, **{key: value for key, value in options.items() if has_arg(each.call, key)})
            results.append(result if self.return_state else [result])
        (ahead, *ahead_states), (back, *back_states) = results
        if self.return_sequences:
            back = K.reverse(back, int(not getattr(self.backward_layer, "time_major", False)))
        merged = _MERGES[self.merge_mode](ahead, back)
        return [*nest.flatten(merged), *ahead_states, *back_states] if self.return_state else merged

    def reset_states(self) -> None:
        """Sets the states of both directions to zeros."""
        for each in self._both():
            each.reset_states()

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | ({"num_constants": self._num_constants} if self._num_constants else {})
        if own := self._backward_layer_config:
            config["backward_layer"] = {"class_name": type(self.backward_layer).__name__, "config": own}
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        config = dict(config)
        constant_count = config.pop("num_constants", None) or 0
        if config.get("backward_layer"):
            config["backward_layer"] = tf.keras.layers.deserialize(config["backward_layer"], custom_objects)
        layer = super().from_config(config, custom_objects)
        layer._num_constants = constant_count
        return layer
