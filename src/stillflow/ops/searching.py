"""Finding elements: true ones, distinct ones, and places in a sorted row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors, roles
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.jit.scalar import MASK, scalar_kernel
from stillflow.ops.shape_rules import (
    merge_extents,
    normal_axis,
    with_rank,
)

_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_FEW_ELEMENTS = 512
_NAN_BITS = 0x7FF8 << 48


def _coordinates_shape(op: Operation) -> Shape:
    shape = op.inputs[0].extents
    return (None, None if shape is None else len(shape))


@op("Where", "input: T=bool -> index: int64", shape=_coordinates_shape, host=True, differentiable=False)
def where(xp: Arrays, input: Array) -> Array:
    if input.ndim and input.size <= _FEW_ELEMENTS:
        return np.array(input.nonzero(), np.int64).T.copy()
    # NumPy searches a flat array of bools many times faster than any other.
    places = np.flatnonzero(input.astype(bool, copy=False))
    coordinates = np.empty((len(places), input.ndim), np.int64)
    for axis in range(input.ndim - 1, 0, -1):
        outer = places // input.shape[axis]
        np.subtract(places, outer * input.shape[axis], out=coordinates[:, axis])
        places = outer
    coordinates[:, :1] = places[:, None]
    return coordinates


def _unique_shapes(op: Operation) -> list[Shape]:
    shape = op.inputs[0].extents
    shapes: list[Shape] = (
        [(None,), with_rank(shape, 1), (None,)]
        if len(op.inputs) == 1
        else [None if shape is None else (None,) * len(shape), (None,), (None,)]
    )
    return shapes[: len(op.outputs)]


@scalar_kernel(cost=0.3)
def _number_keys(keys: Any, bits: int, table: Any, firsts: Any, numbers: Any) -> int:
    """The hash table has `2 ** bits` slots, each 0 or one more than a key's number."""
    count, last = 0, len(table) - 1
    for slot in range(len(table)):
        table[slot] = 0
    for at in range(len(keys)):
        slot = (keys[at] * _GOLDEN_RATIO & MASK) >> (64 - bits)
        while table[slot] != 0 and keys[firsts[table[slot] - 1]] != keys[at]:
            slot = (slot + 1) & last
        if table[slot] == 0:
            firsts[count], table[slot] = at, count + 1
            count += 1
        numbers[at] = table[slot] - 1
    return count


def _keys(x: Array) -> Array:
    """An integer for each slice along the first axis, the same for equal slices. No NaN equals another."""
    if x.ndim == 1 and x.dtype.kind in "biu":
        return x.astype(np.int64, copy=False)
    if x.ndim == 1 and x.dtype.kind == "f":
        # Adding zero makes a negative zero positive.
        return np.where(np.isnan(x), _NAN_BITS + np.arange(len(x)), (x.astype(np.float64) + 0).view(np.int64))
    items = x.tolist() if x.ndim == 1 else map(tuple, x.reshape(len(x), math.prod(x.shape[1:])).tolist())
    return np.fromiter(map(dict[Any, int]().setdefault, items, range(len(x))), np.int64, len(x))


def numbered(x: Array) -> tuple[Array, Array]:
    """Where each distinct slice along the first axis first appears, and each slice's number among those."""
    bits, (firsts, numbers) = (3 * len(x) // 2 + 1).bit_length(), np.empty((2, len(x)), np.int64)
    table = np.empty(1 << bits, np.uint32)
    return firsts[: _number_keys(_keys(x), bits, table, firsts, numbers)], numbers


def _distinct(x: Array, axis: Sequence[int], index_type: DType) -> tuple[Array, Array]:
    """The distinct slices along an axis in order of appearance, and each slice's number among them."""
    if len(axis) > 1 or (len(axis) == 0 and x.ndim != 1):
        raise errors.invalid(f"unique expects a vector, or one axis; the shape is {x.shape}. Flatten it first.")
    along = normal_axis(axis[0], x.ndim) if len(axis) else 0
    firsts, numbers = numbered(x.swapaxes(along, 0))
    return x.take(firsts, along), numbers.astype(index_type.numpy)


def _counted(distinct: Array, numbers: Array) -> tuple[Array, Array, Array]:
    return distinct, numbers, np.bincount(numbers).astype(numbers.dtype)


@op("Unique", "x: T -> y: T, idx: out_idx", shape=_unique_shapes, role=roles.UNIQUE, host=True)
def unique(xp: Arrays, x: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _distinct(x, (), out_idx)


@op("UniqueV2", "x: T, axis: Taxis=int64 -> y: T, idx: out_idx", shape=_unique_shapes, host=True)
def unique_v2(xp: Arrays, x: Array, axis: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _distinct(x, axis, out_idx)


@op("UniqueWithCounts", "x: T -> y: T, idx: out_idx, count: out_idx", shape=_unique_shapes, host=True)
def unique_with_counts(xp: Arrays, x: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _counted(*_distinct(x, (), out_idx))


@op(
    "UniqueWithCountsV2",
    "x: T, axis: Taxis=int64 -> y: T, idx: out_idx, count: out_idx",
    shape=_unique_shapes,
    host=True,
)
def unique_with_counts_v2(xp: Arrays, x: Array, axis: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _counted(*_distinct(x, axis, out_idx))


def _difference_shapes(op: Operation) -> list[Shape]:
    for each in op.inputs:
        with_rank(each.extents, 1)
    return [(None,), (None,)]


@op("ListDiff", "x!: T, y!: T -> out: T, idx: out_idx", shape=_difference_shapes)
def list_diff(xp: Arrays, x: Array, y: Array, *, out_idx: DType = dtypes.int32) -> Any:
    with_rank(x.shape, 1)
    unwanted = set(y.tolist())
    kept = np.array([position for position, item in enumerate(x.tolist()) if item not in unwanted], out_idx.numpy)
    return x[kept], kept


def _bound(op_type: str, side: Any) -> None:
    @op(
        op_type,
        "sorted_inputs: T, values: T -> output: out_type",
        shape=lambda op: with_rank(op.inputs[1].extents, 2),
        host=True,
    )
    def kernel(xp: Arrays, sorted_inputs: Array, values: Array, *, out_type: DType = dtypes.int32) -> Array:
        merge_extents(len(sorted_inputs), len(values))
        places = [row.searchsorted(wanted, side) for row, wanted in zip(sorted_inputs, values)]
        return np.array(places, out_type.numpy).reshape(values.shape)


_bound("LowerBound", "left")
_bound("UpperBound", "right")


def _unravelled_shape(op: Operation) -> Shape:
    indices = op.inputs[0].extents
    return None if indices is None else (*with_rank(op.inputs[1].extents, 1), *indices)


@op("UnravelIndex", "indices: Tidx=int32, dims: Tidx -> output: Tidx", shape=_unravelled_shape, host=True)
def unravel_index(xp: Arrays, indices: Array, dims: Array) -> Array:
    return np.array(np.unravel_index(indices, dims), indices.dtype)
