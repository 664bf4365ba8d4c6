"""Values and shapes that are known while the graph is being built."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, TensorShape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops.binding import bind

# Shape rules look only at shapes, axes and paddings, so larger results are not worth computing.
_MOST_FOLDED_ELEMENTS = 4096
_MOST_DIMENSIONS = 254
FROM_SHAPES = frozenset({"Shape", "ShapeN", "Size", "Rank"})
_NEVER_FOLDED = frozenset(
    {"Placeholder", "PlaceholderWithDefault", "Switch", "Merge", "Enter", "Exit", "NextIteration"}
)
# TensorFlow's `constant_value` sees through these only, and what builders emit depends on its answer.
_SEEN_BY_CONSTANT_VALUE = frozenset({"Range", "Cast", "Concat", "ConcatV2", "Pack", "Fill", "Equal", "NotEqual"})


def from_shapes(op: Operation) -> list[Any] | None:
    """The outputs of an op of `FROM_SHAPES`, if static shapes decide them."""
    shapes: list[Any] = [tensor.extents for tensor in op.inputs]
    dtype = op.outputs[0].dtype.numpy
    if op.type == "Rank":
        return None if shapes[0] is None else [np.array(len(shapes[0]), dtype)]
    if not all(map(is_static, shapes)):
        return None
    return [np.array(math.prod(shape) if op.type == "Size" else shape, dtype) for shape in shapes]


def _fold(tensor: Tensor, key: str, folds: Callable[[Operation], bool]) -> np.ndarray | None:
    """Runs the kernels behind a tensor. Each op remembers its outputs under `key`, so the total work is linear."""
    pending = [tensor.op]
    while pending:
        op = pending[-1]
        known = vars(op)
        if op.type == "Const":
            known[key] = [op.attrs["value"]]
        elif op.type in FROM_SHAPES:
            known[key] = from_shapes(op)
        elif key not in known:
            if not folds(op):
                known[key] = None
            elif missing := [each.op for each in op.inputs if key not in vars(each.op)]:
                pending += missing
                continue
            else:
                known[key] = compute(op, [vars(each.op)[key] for each in op.inputs])
        pending.pop()
    outputs = vars(tensor.op)[key]
    return None if outputs is None else outputs[tensor.value_index]


def compute(op: Operation, sources: list[Any]) -> list[Any] | None:
    """The outputs of an op, from the outputs of the op behind each input. None if one is unknown, or it fails."""
    if any(source is None for source in sources):
        return None
    try:
        with np.errstate(all="ignore"):
            results = bind(op, NUMPY, None)(*(each[tensor.value_index] for each, tensor in zip(sources, op.inputs)))
    except (errors.OpError, ValueError, IndexError):
        return None
    return [
        np.asarray(result, each.dtype.numpy)
        for result, each in zip([results] if len(op.outputs) == 1 else results, op.outputs)
    ]


def _is_small_and_pure(op: Operation) -> bool:
    definition = op.definition
    if definition is None or definition.stateful or "ctx" in definition.keywords or op.type in _NEVER_FOLDED:
        return False
    sizes = (math.prod(extent or 1 for extent in each.extents or ()) for each in op.outputs)
    return all(size <= _MOST_FOLDED_ELEMENTS for size in sizes)


def known_value(tensor: Tensor) -> np.ndarray | None:
    """For shape rules and gradients: the tensor's value if it follows from constants and static shapes."""
    return tensor.op.attrs["value"] if tensor.op.type == "Const" else _fold(tensor, "known_outputs", _is_small_and_pure)


def known_int(tensor: Tensor) -> int | None:
    value = known_value(tensor)
    return None if value is None or value.size != 1 else int(value.reshape(()))


def _is_seen_by_constant_value(op: Operation) -> bool:
    return op.type in _SEEN_BY_CONSTANT_VALUE and not (op.type == "Pack" and op.attrs["axis"])


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """The value of a tensor that follows from constants, or None. A scalar constant is an array of rank 0."""
    value = constant_value(tensor, partial)
    is_scalar = value is not None and isinstance(tensor, Tensor) and tensor.op.type == "Const" and np.ndim(value) == 0
    return np.array(value, tensor.dtype.numpy) if is_scalar else value


def constant_value(tensor: Any, partial: bool = False) -> Any:
    """For builders: TensorFlow's answer, which knows less than `known_value`. The tensor can no longer be fed."""
    if not isinstance(tensor, Tensor):
        return None if hasattr(tensor, "graph") else tensor
    op = tensor.op
    value = _fold(tensor, "constant_outputs", _is_seen_by_constant_value)
    if value is None and partial and op.type == "Pack" and op.attrs["axis"] == 0:
        return np.array([constant_value(each, partial) for each in op.inputs])
    if value is None:
        return None
    tensor.graph.prevent_feeding(tensor)
    return value.copy()[()] if value.ndim == 0 and value.dtype != object else np.array(value)


def known_shape(tensor: Tensor, depth: int = 16) -> Shape:
    """The shape that an integer vector describes, as far as it is known. A negative extent counts as unknown."""
    length = tensor.extents[0] if tensor.extents is not None and len(tensor.extents) == 1 else None
    if length is not None and length > _MOST_DIMENSIONS:
        raise ValueError(f"A shape of {length} dimensions is past the limit of {_MOST_DIMENSIONS}")
    value = known_value(tensor)
    if value is not None:
        return (
            None if value.ndim == 0 and value < 0 else tuple(n if n >= 0 else None for n in value.reshape(-1).tolist())
        )
    return merge(
        None if length is None else (None,) * length, _partly_known_shape(tensor, depth - 1) if depth else None
    )


def _partly_known_shape(tensor: Tensor, depth: int) -> Shape:
    op = tensor.op
    if op.type in ("Shape", "ShapeN"):
        return op.inputs[tensor.value_index].extents
    if op.type == "Cast" and op.inputs[0].dtype.is_integer:
        return known_shape(op.inputs[0], depth)
    if op.type == "Pack" and all(each.extents in ((), None) for each in op.inputs):
        return tuple(None if n is None or n < 0 else n for n in map(known_int, op.inputs))
    if op.type in ("Concat", "ConcatV2"):
        parts = [known_shape(each, depth) for each in (op.inputs[1:] if op.type == "Concat" else op.inputs[:-1])]
        return None if None in parts else tuple(extent for part in parts for extent in part or ())
    if op.type == "StridedSlice" and not any(
        op.attrs[f"{mask}_mask"] for mask in ("ellipsis", "new_axis", "shrink_axis")
    ):
        whole, (begin, end, step) = known_shape(op.inputs[0], depth), map(known_int, op.inputs[1:])
        if whole is not None and None not in (begin, end) and step:
            return whole[None if op.attrs["begin_mask"] else begin : None if op.attrs["end_mask"] else end : step]
    return None


def constant_value_as_shape(tensor: Tensor) -> TensorShape:
    """The shape that an integer vector describes, as far as its elements are known without a run."""
    return TensorShape(known_shape(tensor))
