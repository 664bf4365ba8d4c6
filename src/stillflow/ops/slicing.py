"""Slices of a tensor, and their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from stillflow.arrays.fallback import Untraceable
from stillflow.arrays.primitives import Array, Arrays
from stillflow.arrays.spans import span_of
from stillflow.core import dtypes, errors, roles
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.filling import zero_of
from stillflow.ops.known_values import known_shape, known_value
from stillflow.ops.shape_rules import (
    shape_given_by_input,
    with_rank,
)

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
# Stands for a slice whose bounds come at run time.
_UNKNOWN = slice("?")


def _slice_extent(extent: Any, begin: Any, size: Any) -> int | None:
    room = None if extent is None or begin is None else extent - begin
    if (begin is not None and begin < 0) or size < -1 or (room is not None and room < max(size, 0)):
        raise ValueError(f"A slice of size {size} from {begin} does not fit in an extent of {extent}")
    return room if size == -1 else size


def _slice_shape(op: Operation) -> Shape:
    source, begin, size = op.inputs
    (rank,) = with_rank(merge(begin.extents, size.extents), 1)
    if rank is None:
        return None if source.extents is None else (None,) * len(source.extents)
    extents, starts, sizes = with_rank(source.extents, rank), with_rank(known_shape(begin), rank), known_value(size)
    if sizes is None:
        return with_rank(known_shape(size), rank)
    # TensorFlow finds a size that is too large only when it runs, and graphs hold such ops in branches never taken.
    return tuple(
        _slice_extent(extent if length < 0 else None, start, length)
        for extent, start, length in zip(extents, starts, sizes.tolist())
    )


@op("Slice", "input: T, begin#: Index, size#: Index -> output: T", shape=_slice_shape, types={"Index": dtypes.INDICES})
def slice_(xp: Arrays, input: Array, begin: Array, size: Array) -> Array:
    if not begin.shape == size.shape == (input.ndim,):
        raise errors.invalid(f"begin {begin} and size {size} must have one item for each axis of {input.shape}.")
    bounds = zip(input.shape, begin.tolist(), size.tolist())
    return input[(*(slice(start, start + _slice_extent(n, start, length)) for n, start, length in bounds), ...)]


@slice_.dynamic
def _dynamic_block(xp: Arrays, input: Array, begin: Array, size: Array) -> Array:
    if type(size) is not np.ndarray or not begin.shape == size.shape == (input.ndim,) or (size <= 0).any():
        raise Untraceable("its size may change")
    xp.check(
        (begin >= 0) & (begin <= xp.sizes(np.array(input.shape, object) - size, begin.dtype)), "the slice does not fit"
    )
    for axis, length in enumerate(size.tolist()):
        if length is not input.shape[axis] and length < input.shape[axis]:
            input = xp.take(input, begin[axis] + xp.arange(length, begin.dtype), axis)
    return input


@slice_.gradient
def _slice_gradient(op: Operation, grad: Tensor) -> list[Any]:
    source, begin, _ = op.inputs
    whole, part = (raw.Shape(each, out_type=begin.dtype) for each in (source, op.outputs[0]))
    padded = raw.Pad(grad, raw.Pack([begin, whole - part - begin], axis=1))
    padded.set_shape(source.extents)
    return [padded, None, None]


def _items(begin: Any, end: Any, strides: Any, masks: Sequence[int]) -> list[Any]:
    """The subscripts as written in Python. A bound that is not known yet is None."""
    items: list[Any] = []
    for position, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        open_start, open_stop, ellipsis, new_axis, shrink = (mask >> position & 1 for mask in masks)
        if ellipsis or new_axis:
            items.append(... if ellipsis else None)
        elif step == 0 or (shrink and step < 0):
            raise ValueError(f"The stride at position {position} cannot be {step}")
        elif shrink:
            items.append(start or 0)
        elif start is None and not (open_start and open_stop):
            items.append(_UNKNOWN)
        else:
            items.append(slice(None if open_start else start, None if open_stop else stop, step))
    return items


@lru_cache(maxsize=4096)
def _resolve(shape: Any, begin: Any, end: Any, strides: Any, masks: Sequence[int]) -> tuple[Any, Any]:
    """A key with a slice for every axis of `shape`, and the result's shape, in which axes may come and go."""
    items = _items(begin, end, strides, masks)
    untouched = len(shape) - sum(item is not None and item is not ... for item in items)
    if items.count(...) > 1:
        raise ValueError("Multiple ellipses in slice spec not allowed")
    if untouched < 0:
        raise ValueError(f"Index out of range: too many subscripts for a tensor of rank {len(shape)}")
    gap = items.index(...) if ... in items else len(items)
    items[gap : gap + 1] = [slice(None)] * untouched
    key: list[slice] = []
    extents: list[int | None] = []
    for item in items:
        if item is None:
            extents.append(1)
            continue
        extent = shape[len(key)]
        if isinstance(item, slice):
            extents.append(None if extent is None or item is _UNKNOWN else span_of(extent, item).count)
        elif extent is not None and None not in begin and not -extent <= item < extent:
            raise ValueError(f"slice index {item} of dimension {len(key)} out of bounds; its extent is {extent}")
        key.append(item if isinstance(item, slice) else slice(item, item + 1 or None))
    return tuple(key), tuple(extents)


def strided_key(shape: Any, begin: Array, end: Array, strides: Array, masks: Sequence[int]) -> tuple[Any, Any]:
    """`x[key]` keeps the rank; reshaped to the extents that come second, it is the strided slice."""
    if not (begin.ndim == 1 and begin.shape == end.shape == strides.shape):
        raise errors.invalid(f"begin, end and strides must be vectors of one length: {begin}, {end}, {strides}.")
    return _resolve(tuple(shape), tuple(begin.tolist()), tuple(end.tolist()), tuple(strides.tolist()), tuple(masks))


def _strided_shape(op: Operation) -> Shape:
    with_rank(reduce(merge, (each.extents for each in op.inputs[1:])), 1)
    shape, masks = op.inputs[0].extents, tuple(op.attrs[mask] for mask in MASKS)
    begin, end, strides = map(known_value, op.inputs[1:])
    if shape is None or strides is None:
        return None
    if begin is None or end is None:
        return _resolve(shape, (None,) * len(strides), (None,) * len(strides), tuple(strides.tolist()), masks)[1]
    return strided_key(shape, begin, end, strides, masks)[1]


@op(
    "StridedSlice",
    "input: T, begin#: Index, end#: Index, strides!: Index -> output: T",
    shape=_strided_shape,
    types={"Index": dtypes.INDICES},
    role=roles.SLICE,
)
def strided_slice(
    xp: Arrays,
    input: Array,
    begin: Array,
    end: Array,
    strides: Array,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    key, extents = strided_key(input.shape, begin, end, strides, masks)
    return xp.reshape(input[(*key, ...)], extents)


@op(
    "StridedSliceGrad",
    "shape#: Index, begin#: Index, end#: Index, strides!: Index, dy: T -> output: T",
    shape=shape_given_by_input(0),
)
def strided_slice_grad(
    xp: Arrays,
    shape: Array,
    begin: Array,
    end: Array,
    strides: Array,
    dy: Array,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    whole = tuple(shape.tolist())
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    key, extents = strided_key(whole, begin, end, strides, masks)
    merge(dy.shape, extents)
    part = xp.reshape(dy, [span_of(extent, item).count for extent, item in zip(whole, key)])
    return xp.embed(part, whole, key, zero_of(dy.dtype))


def _picked(xp: Arrays, shape: Any, begin: Array, strides: Array, masks: dict[str, int]) -> tuple[Any, Any, Any]:
    """For subscripts that are single indices or whole axes: the key for indices of 0, and each (axis, index)."""
    flags, count = tuple(masks[mask] for mask in MASKS), len(strides)
    if type(strides) is not np.ndarray or begin.dtype.hasobject:
        raise Untraceable("its strides or its ends change")
    unknown, steps = (None,) * count, tuple(strides.tolist())
    items = _items(unknown, unknown, steps, flags)
    if any(item is _UNKNOWN for item in items):
        raise Untraceable("the ends of its slice change")
    key, extents = _resolve(tuple(shape), unknown, unknown, steps, flags)
    picks = []
    for position in (place for place, item in enumerate(items) if type(item) is int):
        from_end = ... in items[:position]
        passed = sum(item is not None for item in (items[position:] if from_end else items[:position]))
        axis, index = len(shape) - passed if from_end else passed, begin[position]
        index = xp.where(index < 0, index + shape[axis], index)
        xp.check((index >= 0) & (index < shape[axis]), "a slice index is out of bounds")
        picks.append((axis, index))
    return key, extents, picks


@strided_slice.dynamic
def _dynamic_subscripts(xp: Arrays, input: Array, begin: Array, end: Array, strides: Array, **masks: int) -> Array:
    key, extents, picks = _picked(xp, input.shape, begin, strides, masks)
    for axis, index in picks:
        input = xp.take(input, xp.reshape(index, (1,)), axis)
    return xp.reshape(input[(*key, ...)], extents)


@strided_slice_grad.dynamic
def _dynamic_subscripts_grad(
    xp: Arrays, shape: Array, begin: Array, end: Array, strides: Array, dy: Array, **masks: int
) -> Array:
    if type(shape) is not np.ndarray:
        raise Untraceable("its shape changes")
    whole = tuple(shape.tolist())
    key, extents, picks = _picked(xp, whole, begin, strides, masks)
    merge(dy.shape, extents)
    part = xp.reshape(dy, [span_of(extent, item).count for extent, item in zip(whole, key)])[(*key, ...)]
    for axis, index in picks:
        positions = xp.arange(whole[axis], index.dtype)[(..., *[None] * (len(whole) - 1 - axis))]
        part = xp.where(index == positions, part, zero_of(dy.dtype))
    return part


def _masks_of(op: Operation) -> dict[str, int]:
    return {mask: op.attrs[mask] for mask in MASKS}


@strided_slice.gradient
def _strided_slice_gradient(op: Operation, grad: Tensor) -> list[Any]:
    source, *bounds = op.inputs
    index_type = op.attrs["Index"]
    if is_static(source.extents):
        shape = convert_to_tensor(source.extents, index_type)
    else:
        shape = raw.Shape(source, out_type=index_type)
    return [raw.StridedSliceGrad(shape, *bounds, grad, **_masks_of(op)), None, None, None]


@strided_slice_grad.gradient
def _strided_slice_grad_gradient(op: Operation, grad: Tensor) -> list[Any]:
    return [None, None, None, None, raw.StridedSlice(grad, *op.inputs[1:4], **_masks_of(op))]
