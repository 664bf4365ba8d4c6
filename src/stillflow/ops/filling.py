"""Tensors made from a shape or a rule."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_int, known_shape, known_value
from stillflow.ops.shape_rules import (
    normal_axis,
    passed_through,
    same_shape,
    with_rank,
)


def zeros(xp: Arrays, shape: Sequence[int], dtype: Any) -> Array:
    return xp.full(shape, zero_of(dtype), dtype)


def zero_of(dtype: Any) -> Any:
    return b"" if dtype.kind == "O" else 0


def _filled_shape(op: Operation) -> Shape:
    with_rank(op.inputs[0].extents, 1)
    with_rank(op.inputs[1].extents, 0)
    dims = known_value(op.inputs[0])
    if dims is not None and (dims < 0).any():
        raise ValueError(f"Fill dimensions must be >= 0, not {dims}")
    return known_shape(op.inputs[0])


@op("Fill", "dims#: index_type=int32, value: T -> output: T", shape=_filled_shape, types={"index_type": dtypes.INDICES})
def fill(xp: Arrays, dims: Array, value: Array) -> Array:
    return xp.broadcast_to(xp.reshape(value, ()), tuple(dims.reshape(-1).tolist()))


@fill.gradient
def _fill_gradient(op: Operation, grad: Tensor) -> list[Any]:
    return [None, raw.Sum(raw.Reshape(grad, [-1]), 0)]


@op("ZerosLike", "x: T -> y: T", shape=passed_through, differentiable=False)
def zeros_like(xp: Arrays, x: Array) -> Array:
    # A variant, such as a tensor list, knows its own zero.
    return x.zeros_like(xp) if hasattr(x, "zeros_like") else zeros(xp, x.shape, x.dtype)


@op("OnesLike", "x: T -> y: T", shape=same_shape, differentiable=False)
def ones_like(xp: Arrays, x: Array) -> Array:
    return xp.full(x.shape, 1, x.dtype)


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    if delta == 0 or (start > limit if delta > 0 else start < limit):
        raise ValueError(f"A range from {start} cannot reach {limit} in steps of {delta}")
    if start.dtype.kind == "i":
        return len(range(int(start), int(limit), int(delta)))
    steps = abs((limit - start) / delta)
    if not np.isfinite(steps):
        raise ValueError(f"A range from {start} to {limit} in steps of {delta} has no end")
    return math.ceil(steps)


def _range_shape(op: Operation) -> Shape:
    for each in op.inputs:
        with_rank(each.extents, 0)
    bounds = [known_value(each) for each in op.inputs]
    return (None if any(bound is None for bound in bounds) else _range_length(*bounds),)


@op("Range", "start#: Tidx=int32, limit#: Tidx, delta!: Tidx -> output: Tidx", shape=_range_shape, differentiable=False)
def range_(xp: Arrays, start: Array, limit: Array, delta: Array, *, Tidx: DType) -> Array:
    if start.dtype.hasobject or limit.dtype.hasobject:
        first, step = start.item(), int(delta)
        distance = (limit.item() - first) * (1 if step > 0 else -1)
        if not step or distance < 0:
            raise ValueError(f"A range from {start} cannot reach {limit} in steps of {delta}")
        return xp.arange((distance + abs(step) - 1) // abs(step), Tidx.numpy) * step + first
    # A running sum, so that floats round as they do in TensorFlow.
    steps = np.full(_range_length(start, limit, delta), delta)
    steps[:1] = start
    return steps.cumsum(dtype=steps.dtype)


def _positive_count(num: Any) -> Any:
    if num is not None and num <= 0:
        raise ValueError(f"Requires num > 0: {num}")
    return num


@op(
    "LinSpace",
    "start: T, stop: T, num!: Tidx=int32 -> output: T",
    shape=lambda op: (_positive_count(known_int(op.inputs[2])),),
    types={"T": dtypes.FLOATS, "Tidx": dtypes.INDICES},
    differentiable=False,
)
def lin_space(xp: Arrays, start: Array, stop: Array, num: Array) -> Array:
    gaps = _positive_count(int(num)) - 1
    if gaps == 0:
        return xp.reshape(start, [1])
    return xp.concatenate([start + (stop - start) / gaps * np.arange(gaps, dtype=start.dtype), stop[None]], 0)


def _with_depth(shape: Any, depth: int | None, axis: int) -> tuple[Any, ...]:
    if axis < -1 or (depth or 0) < 0:
        raise ValueError(f"OneHot needs axis >= -1 and depth >= 0, not {axis} and {depth}")
    axis = normal_axis(axis, len(shape) + 1)
    return (*shape[:axis], depth, *shape[axis:])


def _one_hot_shape(op: Operation) -> Shape:
    shape = op.inputs[0].extents
    return None if shape is None else _with_depth(shape, known_int(op.inputs[1]), op.attrs["axis"])


@op(
    "OneHot",
    "indices: TI=int64, depth#: int32, on_value: T, off_value: T -> output: T",
    shape=_one_hot_shape,
    types={"TI": dtypes.INDICES | {dtypes.uint8}},
    differentiable=False,
)
def one_hot(xp: Arrays, indices: Array, depth: Array, on_value: Array, off_value: Array, *, axis: int = -1) -> Array:
    if indices.dtype == np.uint8:
        indices = xp.cast(indices, np.int32)
    classes = xp.reshape(xp.arange(depth.item(), indices.dtype), _with_depth((1,) * indices.ndim, depth.item(), axis))
    return xp.where(xp.equal(xp.reshape(indices, _with_depth(indices.shape, 1, axis)), classes), on_value, off_value)
