"""Sparse tensors as sets and as sequences: the last axis holds the members of each group."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, merge
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import (
    merge_extents,
)
from stillflow.ops.sparse_layout import check_parts, distinct_rows, sparse_shapes
from stillflow.ops.string_tensors import host_op

# For each member, the coordinates of its group, and its value.
Members = tuple[Array, Array]

_SET_TYPES = (dtypes.INTEGERS - {dtypes.uint32, dtypes.uint64}) | {dtypes.string}
_OPERATIONS: dict[str, Any] = {
    "a-b": lambda a, b: a > b,
    "b-a": lambda a, b: b > a,
    "intersection": operator.and_,
    "union": operator.or_,
}


def _sparse_members(indices: Array, values: Array, shape: Array, must_be_ordered: bool) -> Members:
    check_parts(indices, values, shape)
    if must_be_ordered and not np.array_equal(distinct_rows(indices)[0], indices):
        raise errors.invalid("The indices are out of order or repeated; sort them with tf.sparse.reorder.")
    return indices[:, :-1], values


def _dense_members(dense: Array) -> Members:
    places = np.indices(dense.shape[:-1], np.int64).reshape(dense.ndim - 1, math.prod(dense.shape[:-1])).T
    return places.repeat(dense.shape[-1], 0), dense.reshape(-1)


def _distinct(places: Array, values: Array) -> tuple[Members, Array]:
    """The distinct members in order, and the number of each given one among them."""
    if values.dtype.kind in "iu" and values.size and 0 <= values.min() <= values.max() < len(values):
        kinds, codes = np.arange(int(values.max()) + 1).astype(values.dtype), values
    else:
        kinds, codes = np.unique(values, return_inverse=True)
    rows, numbers = distinct_rows(np.column_stack([places, codes]))
    return (rows[:, :-1], kinds[rows[:, -1]]), numbers


def _as_sparse(places: Array, values: Array, leading: Sequence[int]) -> tuple[Array, Array, Array]:
    numbers, is_first = np.arange(len(values)), np.ones(len(values), bool)
    is_first[1:] = (places[1:] != places[:-1]).any(1)
    columns = numbers - np.maximum.accumulate(numbers * is_first)
    return np.column_stack([places, columns]), values, np.array([*leading, columns.max(initial=-1) + 1], np.int64)


def _set_signature(name: str, is_sparse: bool) -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: int64" if is_sparse else f"{name}: T"


def _set_operation(op_type: str, first_is_sparse: bool, second_is_sparse: bool) -> None:
    cut = 3 if first_is_sparse else 1

    def shapes(op: Operation) -> list[Shape]:
        sets = (op.inputs[:cut], op.inputs[cut:])
        extents = [known_shape(parts[2]) if len(parts) == 3 else parts[0].extents for parts in sets]
        rank = merge_extents(*(None if each is None else len(each) for each in extents))
        if rank is not None and rank < 2:
            raise ValueError(f"Sets need a rank of 2 or more, with the members along the last axis, not {rank}")
        return sparse_shapes(rank)

    inputs = f"{_set_signature('set1', first_is_sparse)}, {_set_signature('set2', second_is_sparse)}"

    @host_op(
        op_type,
        f"{inputs} -> result_indices: int64, result_values: T, result_shape: int64",
        shape=shapes,
        types=_SET_TYPES,
    )
    def kernel(xp: Arrays, *inputs: Array, set_operation: str, validate_indices: bool = True) -> Any:
        sets, combine = (inputs[:cut], inputs[cut:]), _OPERATIONS.get(set_operation.lower())
        if combine is None:
            raise errors.invalid(f"set_operation must be one of {', '.join(_OPERATIONS)}, not {set_operation!r}.")
        leading: Any = merge(*(tuple(parts[2].tolist() if len(parts) == 3 else parts[0].shape)[:-1] for parts in sets))
        a, b = (
            _sparse_members(parts[0], parts[1], parts[2], validate_indices) if parts[1:] else _dense_members(*parts)
            for parts in sets
        )
        (places, values), numbers = _distinct(*map(np.concatenate, zip(a, b)))
        kept = combine(*(np.bincount(each, minlength=len(values)) > 0 for each in np.split(numbers, [len(a[1])])))
        return _as_sparse(places[kept], values[kept], leading)


_set_operation("DenseToDenseSetOperation", False, False)
_set_operation("DenseToSparseSetOperation", False, True)
_set_operation("SparseToSparseSetOperation", True, True)


@host_op("SetSize", f"{_set_signature('set', True)} -> size: int32", types=_SET_TYPES)
def set_size(
    xp: Arrays, set_indices: Array, set_values: Array, set_shape: Array, *, validate_indices: bool = True
) -> Array:
    sizes = np.zeros(set_shape[:-1], np.int32)
    (places, _), _ = _distinct(*_sparse_members(set_indices, set_values, set_shape, validate_indices))
    np.add.at(sizes, tuple(places.T), 1)
    return sizes
