"""Rearranging the entries of sparse tensors. Each comes as its indices, values and dense shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import OpDefinition, op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.gathering import few_places
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import (
    merge_extents,
    normal_axis,
    with_rank,
)


def sparse_op(op_type: str, signature: str, **options: Any) -> Callable[[Any], OpDefinition]:
    return op(op_type, signature, host=True, **options)


def check_shapes(indices: Array, values: Array, shape: Array) -> None:
    """For ops that only pass the indices on, and so need not look at them."""
    if indices.ndim != 2 or values.shape != indices.shape[:1] or shape.shape != indices.shape[1:]:
        raise errors.invalid(
            "A sparse tensor has indices [N, rank], values [N] and a dense_shape [rank], not the shapes "
            f"{indices.shape}, {values.shape} and {shape.shape}."
        )


def check_parts(indices: Array, values: Array, shape: Array) -> None:
    check_shapes(indices, values, shape)
    if few_places(indices, shape.tolist()) is not None:
        return
    # NumPy is slow along short rows, so it is given columns.
    if len(indices) and any(each.min() < 0 or each.max() >= extent for each, extent in zip(indices.T, shape)):
        outside = (indices < 0) | (indices >= shape)
        raise errors.invalid(f"The index {indices[outside.any(1)][0]} is out of bounds for the dense_shape {shape}.")


def _sort_keys(indices: Array) -> Array:
    """A number for each row of coordinates, in the rows' order. Numbers sort much faster than rows."""
    keys, limit = np.zeros(len(indices), np.int64), 1
    for column in indices.T if len(indices) else ():
        lowest = int(column.min())
        span = int(column.max()) - lowest + 1
        limit *= span
        if limit >= 2**63:
            return np.unique(indices, axis=0, return_inverse=True)[1].reshape(-1)
        keys = keys * span + (column.astype(np.int64, copy=False) - lowest)
    return keys


def row_major(indices: Array) -> Array:
    """The stable order that sorts rows of coordinates."""
    return _sort_keys(indices).argsort(kind="stable")


def distinct_rows(indices: Array) -> tuple[Array, Array]:
    """The distinct rows in order, and the number of each given row among them."""
    _, firsts, numbers = np.unique(_sort_keys(indices), return_index=True, return_inverse=True)
    return indices.take(firsts, 0), numbers


def values_at(wanted: Array, indices: Array, values: Array) -> Array:
    """A sparse tensor's value at each wanted index, or zero."""
    rows, numbers = distinct_rows(np.concatenate([indices, wanted]))
    table = np.zeros(len(rows), values.dtype)
    table[numbers[: len(indices)]] = values
    return table[numbers[len(indices) :]]


def sparse_shapes(rank: int | None = None) -> list[Shape]:
    return [(None, rank), (None,), (rank,)]


def _rank_from(index: int) -> Callable[[Operation], list[Shape]]:
    return lambda op: sparse_shapes(with_rank(op.inputs[index].extents, 1)[0])


@sparse_op(
    "SparseReorder",
    "input_indices: int64, input_values: T, input_shape: int64 -> output_indices: int64, output_values: T",
    shape=lambda op: [with_rank(op.inputs[0].extents, 2), with_rank(op.inputs[1].extents, 1)],
)
def reorder(xp: Arrays, input_indices: Array, input_values: Array, input_shape: Array) -> Any:
    merge(input_indices.shape, (*input_values.shape, *input_shape.shape))
    order = row_major(input_indices)
    return input_indices[order], input_values[order]


@reorder.gradient
def _reorder_gradient(op: Operation, _: Any, grad: Tensor) -> list[Any]:
    indices, values, shape = op.inputs
    order = raw.SparseReorder(indices, raw.Range(0, raw.Size(values), 1), shape).output_values
    return [None, raw.GatherV2(grad, raw.InvertPermutation(order), 0), None]


def resolved_shape(old: Sequence[int], new: Sequence[int]) -> list[int]:
    """`new` with its -1, if it has one, worked out."""
    count, given = math.prod(old), math.prod(extent for extent in new if extent != -1)
    resolved = [count // given if extent == -1 and given else extent for extent in new]
    if list(new).count(-1) > 1 or min(resolved, default=0) < 0 or math.prod(resolved) != count:
        raise ValueError(f"Cannot reshape a sparse tensor of shape {list(old)} to {list(new)}")
    return resolved


def _steps(shape: Sequence[int]) -> Array:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def _reshaped(op: Operation) -> list[Shape]:
    (rank,) = with_rank(op.inputs[2].extents, 1)
    return [(with_rank(op.inputs[0].extents, 2)[0], rank), (rank,)]


@sparse_op(
    "SparseReshape",
    "input_indices: int64, input_shape: int64, new_shape: int64 -> output_indices: int64, output_shape: int64",
    shape=_reshaped,
    differentiable=False,
)
def reshape(xp: Arrays, input_indices: Array, input_shape: Array, new_shape: Array) -> Any:
    shape = resolved_shape(old := input_shape.tolist(), new_shape.tolist())
    if list(shape) == old:
        return input_indices, input_shape
    indices = (input_indices @ _steps(old))[:, None] // _steps(shape)
    indices[:, 1:] %= np.array(shape[1:], np.int64)
    return indices, np.array(shape, np.int64)


def _concatenated(op: Operation) -> list[Shape]:
    matrices = [with_rank(each.extents, 2) for each in op.inputs[: op.attrs["N"]]]
    counts, rank = [count for count, _ in matrices], reduce(merge_extents, (rank for _, rank in matrices))
    total = None if None in counts else sum(counts)
    return [(total, rank), (total,), (rank,)]


@sparse_op(
    "SparseConcat",
    "indices: N*int64, values: N*T, shapes: N*int64 -> output_indices: int64, output_values: T, output_shape: int64",
    shape=_concatenated,
    differentiable=False,
)
def concat(xp: Arrays, indices: list[Array], values: list[Array], shapes: list[Array], *, concat_dim: int) -> Any:
    is_axis = np.arange(len(shapes[0])) == normal_axis(concat_dim, len(shapes[0]))
    if any(not np.array_equal(each[~is_axis], shapes[0][~is_axis]) for each in shapes):
        raise errors.invalid(f"The shapes {[each.tolist() for each in shapes]} differ outside axis {concat_dim}.")
    offsets = list(accumulate((each * is_axis for each in shapes), initial=0))
    moved = np.concatenate([each + offset for each, offset in zip(indices, offsets)])
    shape = np.where(is_axis, offsets[-1], shapes[0])
    return *reorder(xp, moved, np.concatenate(values), shape), shape


@sparse_op(
    "SparseSlice",
    "indices: int64, values: T, shape: int64, start: int64, size: int64 "
    "-> output_indices: int64, output_values: T, output_shape: int64",
    shape=_rank_from(2),
)
def slice_(xp: Arrays, indices: Array, values: Array, shape: Array, start: Array, size: Array) -> Any:
    merge(merge(start.shape, size.shape), shape.shape)
    inside = ((indices >= start) & (indices - start < size)).all(1)
    return indices[inside] - start, values[inside], np.minimum(size, shape - start).clip(0)


@sparse_op(
    "SparseSliceGrad",
    "backprop_val_grad: T, input_indices: int64, input_start: int64, output_indices: int64 -> val_grad: T",
    shape=lambda op: with_rank(op.inputs[1].extents, 2)[:1],
)
def slice_grad(
    xp: Arrays, backprop_val_grad: Array, input_indices: Array, input_start: Array, output_indices: Array
) -> Array:
    return values_at(input_indices, output_indices + input_start, backprop_val_grad)


@slice_.gradient
def _slice_gradient(op: Operation, _: Any, grad: Tensor, __: Any) -> list[Any]:
    return [None, raw.SparseSliceGrad(grad, op.inputs[0], op.inputs[3], op.outputs[0]), None, None, None]


@sparse_op(
    "SparseSplit",
    "split_dim: int64, indices: int64, values: T, shape: int64 "
    "-> output_indices: num_split*int64, output_values: num_split*T, output_shape: num_split*int64",
    shape=lambda op: [shape for shape in _rank_from(3)(op) for _ in range(op.attrs["num_split"])],
)
def split(xp: Arrays, split_dim: Array, indices: Array, values: Array, shape: Array, *, num_split: int) -> Any:
    axis = normal_axis(split_dim, len(shape))
    if not 1 <= num_split <= shape[axis]:
        raise errors.invalid(f"num_split must be between 1 and {shape[axis]}, not {num_split}.")
    is_axis, (least, longer) = np.arange(len(shape)) == axis, divmod(shape[axis], num_split)
    lengths = [least + (part < longer) for part in range(num_split)]
    parts = [
        slice_(xp, indices, values, shape, is_axis * np.int64(start), np.where(is_axis, length, shape))
        for start, length in zip(accumulate(lengths, initial=0), lengths)
    ]
    return tuple(map(list, zip(*parts)))


def _filled_shapes(op: Operation) -> list[Shape]:
    shape = known_shape(op.inputs[2])
    return [*_rank_from(2)(op)[:2], shape[:1] if shape else (None,), with_rank(op.inputs[0].extents, 2)[:1]]


@sparse_op(
    "SparseFillEmptyRows",
    "indices: int64, values: T, dense_shape: int64, default_value: T "
    "-> output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
    shape=_filled_shapes,
)
def fill_empty_rows(xp: Arrays, indices: Array, values: Array, dense_shape: Array, default_value: Array) -> Any:
    rows = np.arange(len(values), dtype=np.int64)
    # Most feature columns have one value in each row.
    if values.ndim == 1 and dense_shape[0] == len(rows) and indices[:, 0].tobytes() == rows.tobytes():
        return indices, values, np.zeros(len(rows), bool), rows
    check_parts(indices[:, :1], values, dense_shape[:1])
    is_empty = np.bincount(indices[:, 0], minlength=dense_shape[0]) == 0
    if not is_empty.any() and (indices[1:, 0] >= indices[:-1, 0]).all():
        return indices, values, is_empty, rows
    added = np.zeros((is_empty.sum(), indices.shape[1]), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    filled = np.concatenate([indices, added])
    order = row_major(filled[:, :1])
    filled_values = np.concatenate([values, np.broadcast_to(default_value, len(added))])
    return filled[order], filled_values[order], is_empty, order.argsort()[: len(indices)].astype(np.int64)


@sparse_op(
    "SparseFillEmptyRowsGrad",
    "reverse_index_map: int64, grad_values: T -> d_values: T, d_default_value: T",
    shape=lambda op: [op.inputs[0].extents, ()],
)
def fill_empty_rows_grad(xp: Arrays, reverse_index_map: Array, grad_values: Array) -> Any:
    return xp.take(grad_values, reverse_index_map, 0), xp.sum(np.delete(grad_values, reverse_index_map), (0,))


@fill_empty_rows.gradient
def _fill_gradient(op: Operation, _: Any, grad: Tensor, *unused: Any) -> list[Any]:
    values_grad, default_grad = raw.SparseFillEmptyRowsGrad(op.outputs[3], grad)
    return [None, values_grad, None, default_grad]
