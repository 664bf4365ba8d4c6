"""Sorting along an axis, and testing for order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.math import elementwise, reductions
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_int


def _swap_with_last(x: Tensor, axis: Any, rank: Tensor) -> Tensor:
    if x.extents is None:
        every, axis = creation.range(rank), axis % rank
        return gathering.where_v2(raw.Equal(every, axis), rank - 1, gathering.where_v2(every < rank - 1, every, axis))
    order = np.arange(len(x.extents))
    order[[axis, -1]] = order[[-1, axis]]
    return constant(order, name="transposition")


def _sorted(values: Any, axis: Any, direction: str, wants_indices: bool) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}.")
    axis = known_int(convert_to_tensor(axis, name="axis"))
    if axis is None:
        raise ValueError("The axis to sort along must be a constant scalar.")
    x = convert_to_tensor(values, name="values")
    # Negating an unsigned number would wrap around, while inverting its bits reverses the order exactly.
    flip = raw.Invert if x.dtype.is_unsigned else lambda t: -t
    x = flip(x) if direction == "ASCENDING" else x
    count, rank = shaping.shape(x)[axis], shaping.rank(x)
    order = None if axis == -1 or axis + 1 == x.shape.ndims else _swap_with_last(x, axis, rank)
    result = raw.TopKV2(x if order is None else shaping.transpose(x, order), count)[wants_indices]
    result = result if order is None else shaping.transpose(result, order)
    return flip(result) if direction == "ASCENDING" and not wants_indices else result


def sort(values: TensorLike, axis: IntLike = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    """Sorts along `axis`, which must be a constant, in "ASCENDING" or "DESCENDING" order."""
    with name_scope(name, "sort", [values]):
        return _sorted(values, axis, direction, False)


def argsort(
    values: TensorLike, axis: IntLike = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """The int32 indices that would sort `values` along `axis`.

    Equal values keep their order, whatever `stable` says.
    """
    with name_scope(name, "argsort", [values]):
        return _sorted(values, axis, direction, True)


def _neighbours_all(compare: Callable[[Tensor, Tensor], Tensor], x: Any, name: str) -> Tensor:
    with name_scope(name, values=[x]):
        flat = shaping.reshape(x, [-1])
        return reductions.reduce_all(compare(flat[:-1], flat[1:]))


def is_non_decreasing(x: TensorLike, name: str | None = None) -> Tensor:
    """A bool scalar: whether no element of the flattened tensor is below the one before it."""
    return _neighbours_all(elementwise.less_equal, x, name or "is_non_decreasing")


def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Tensor:
    """A bool scalar: whether each element of the flattened tensor is above the one before it."""
    return _neighbours_all(elementwise.less, x, name or "is_strictly_increasing")
