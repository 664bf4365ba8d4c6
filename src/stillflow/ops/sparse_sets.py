"""Sparse tensors as sets and as sequences: the last axis holds the members of each group."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import pairwise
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
from stillflow.ops.sparse_layout import check_parts, sparse_shapes
from stillflow.ops.string_tensors import host_op

Groups = dict[tuple[int, ...], list[Any]]

_SET_TYPES = (dtypes.INTEGERS - {dtypes.uint32, dtypes.uint64}) | {dtypes.string}
_OPERATIONS = {"a-b": operator.sub, "b-a": lambda a, b: b - a, "intersection": operator.and_, "union": operator.or_}


def _sparse_groups(indices: Array, values: Array, shape: Array, must_be_ordered: bool = False) -> Groups:
    check_parts(indices, values, shape)
    rows = indices.tolist()
    if must_be_ordered and any(a >= b for a, b in pairwise(rows)):
        raise errors.invalid("The indices are out of order or repeated; sort them with tf.sparse.reorder.")
    groups: Groups = {}
    for row, value in zip(rows, values.tolist()):
        groups.setdefault(tuple(row[:-1]), []).append(value)
    return groups


def _dense_groups(dense: Array) -> Groups:
    return {place: dense[place].tolist() for place in np.ndindex(dense.shape[:-1])}


def _as_sparse(groups: Groups, leading: Sequence[int], dtype: Any) -> tuple[Array, Array, Array]:
    places = sorted(groups)
    indices = [(*place, column) for place in places for column in range(len(groups[place]))]
    values = np.array([member for place in places for member in groups[place]], dtype)
    shape = np.array([*leading, max(map(len, groups.values()), default=0)], np.int64)
    return np.array(indices, np.int64).reshape(-1, len(shape)), values, shape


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
            _sparse_groups(parts[0], parts[1], parts[2], validate_indices) if len(parts) == 3 else _dense_groups(*parts)
            for parts in sets
        )
        result = {place: sorted(combine(set(a.get(place, ())), set(b.get(place, ())))) for place in a | b}
        return _as_sparse(result, leading, inputs[first_is_sparse].dtype)


_set_operation("DenseToDenseSetOperation", False, False)
_set_operation("DenseToSparseSetOperation", False, True)
_set_operation("SparseToSparseSetOperation", True, True)


@host_op("SetSize", f"{_set_signature('set', True)} -> size: int32", types=_SET_TYPES)
def set_size(
    xp: Arrays, set_indices: Array, set_values: Array, set_shape: Array, *, validate_indices: bool = True
) -> Array:
    sizes = np.zeros(set_shape[:-1], np.int32)
    for place, members in _sparse_groups(set_indices, set_values, set_shape, validate_indices).items():
        sizes[place] = len(set(members))
    return sizes
