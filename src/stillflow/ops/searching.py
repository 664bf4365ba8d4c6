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
from stillflow.ops.packing import with_extent
from stillflow.ops.shape_rules import (
    merge_extents,
    normal_axis,
    with_rank,
)


def _coordinates_shape(op: Operation) -> Shape:
    shape = op.inputs[0].extents
    return (None, None if shape is None else len(shape))


@op("Where", "input: T=bool -> index: int64", shape=_coordinates_shape, host=True, differentiable=False)
def where(xp: Arrays, input: Array) -> Array:
    return np.argwhere(input).astype(np.int64, copy=False)


def _unique_shapes(op: Operation) -> list[Shape]:
    shape = op.inputs[0].extents
    shapes: list[Shape] = (
        [(None,), with_rank(shape, 1), (None,)]
        if len(op.inputs) == 1
        else [None if shape is None else (None,) * len(shape), (None,), (None,)]
    )
    return shapes[: len(op.outputs)]


def _distinct(x: Array, axis: Sequence[int], index_type: DType) -> tuple[Array, Array, Array]:
    """The distinct slices along an axis in order of appearance, each slice's number among them, and their counts."""
    if len(axis) > 1 or (len(axis) == 0 and x.ndim != 1):
        raise errors.invalid(f"unique expects a vector, or one axis; the shape is {x.shape}. Flatten it first.")
    along = normal_axis(axis[0], x.ndim) if len(axis) else 0
    if x.ndim == 1 and x.dtype != object:
        _, firsts, groups = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
        origins = firsts[groups]
    else:
        rows = np.moveaxis(x, along, 0).reshape(x.shape[along], math.prod(with_extent(x.shape, along))).tolist()
        seen: dict[Any, int] = {}
        origins = np.array([seen.setdefault(tuple(row), position) for position, row in enumerate(rows)], np.intp)
    firsts, numbers, counts = np.unique(origins, return_inverse=True, return_counts=True)
    return x.take(firsts, along), numbers.astype(index_type.numpy), counts.astype(index_type.numpy)


@op("Unique", "x: T -> y: T, idx: out_idx", shape=_unique_shapes, role=roles.UNIQUE, host=True)
def unique(xp: Arrays, x: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _distinct(x, (), out_idx)[:2]


@op("UniqueV2", "x: T, axis: Taxis=int64 -> y: T, idx: out_idx", shape=_unique_shapes, host=True)
def unique_v2(xp: Arrays, x: Array, axis: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _distinct(x, axis, out_idx)[:2]


@op("UniqueWithCounts", "x: T -> y: T, idx: out_idx, count: out_idx", shape=_unique_shapes, host=True)
def unique_with_counts(xp: Arrays, x: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _distinct(x, (), out_idx)


@op(
    "UniqueWithCountsV2",
    "x: T, axis: Taxis=int64 -> y: T, idx: out_idx, count: out_idx",
    shape=_unique_shapes,
    host=True,
)
def unique_with_counts_v2(xp: Arrays, x: Array, axis: Array, *, out_idx: DType = dtypes.int32) -> Any:
    return _distinct(x, axis, out_idx)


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
