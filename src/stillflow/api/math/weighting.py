"""Lining up labels, predictions and weights, for losses and metrics."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.flow import assertions, conditionals, grouping
from stillflow.api.math import elementwise, reductions
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.shapes import is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_RULE = "Weights must be a scalar, or have the values' rank with each extent 1 or the values'."


def rank_excess(x: Tensor, other: Tensor) -> Any:
    """A number if both ranks are known, or else a tensor."""
    if x.extents is None or other.extents is None:
        return shaping.rank(x) - shaping.rank(other)
    return len(x.extents) - len(other.extents)


def squeezed_if(x: Tensor, excess: Any, wanted: int) -> Tensor:
    """Drops the last axis if a `rank_excess` has the wanted value."""
    if isinstance(excess, int):
        return shaping.squeeze(x, [-1]) if excess == wanted else x
    if x.extents is not None and x.extents[-1:] not in ((1,), (None,)):
        return x
    return conditionals.cond(elementwise.equal(wanted, excess), lambda: shaping.squeeze(x, [-1]), lambda: x)


def expanded_if(x: Tensor, excess: Any, wanted: int) -> Tensor:
    """Adds a last axis if a `rank_excess` has the wanted value."""
    if isinstance(excess, int):
        return shaping.expand_dims(x, [-1]) if excess == wanted else x
    return conditionals.cond(elementwise.equal(wanted, excess), lambda: shaping.expand_dims(x, [-1]), lambda: x)


def remove_squeezable_dimensions(
    labels: TensorLike, predictions: TensorLike, expected_rank_diff: int = 0, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`(labels, predictions)`, less a last axis of extent 1 on whichever has one axis more than expected.

    `expected_rank_diff` is the rank of the predictions minus that of the labels.
    """
    with name_scope(name, "remove_squeezable_dimensions", [labels, predictions]):
        predictions, labels = convert_to_tensor(predictions), convert_to_tensor(labels)
        excess = rank_excess(predictions, labels)
        predictions = squeezed_if(predictions, excess, expected_rank_diff + 1)
        return squeezed_if(labels, excess, expected_rank_diff - 1), predictions


def _measured(x: Any, name: str) -> tuple[Tensor, Tensor, Tensor]:
    with name_scope(None, name, [x]) as scope:
        x = convert_to_tensor(x, name=scope)
        return x, shaping.shape(x, name="shape"), shaping.rank(x, name="rank")


def assert_broadcastable(weights: TensorLike, values: TensorLike) -> Operation:
    """An op that checks that `weights` are a scalar, or have the rank of `values` with each extent 1 or the same.

    If static shapes already show otherwise, it raises ValueError at once.
    """
    with name_scope(None, "assert_broadcastable", [weights, values]) as scope:
        (weights, shape, rank), (values, values_shape, values_rank) = map(
            _measured, (weights, values), ("weights", "values")
        )
        own, facing = weights.extents, values.extents
        if own == ():
            return grouping.no_op("static_scalar_check_success")
        if own is not None and facing is not None:
            if len(own) != len(facing) or any(a not in (1, b, None) and b is not None for a, b in zip(own, facing)):
                raise ValueError(f"{_RULE} They have shape {weights.shape}, and the values {values.shape}.")
            if is_static(own) and is_static(facing):
                return grouping.no_op("static_dims_check_success")
        fits = reductions.reduce_all(elementwise.equal(raw.BroadcastArgs(shape, values_shape), values_shape))
        holds = fits & (elementwise.equal(rank, 0) | elementwise.equal(rank, values_rank))
        return assertions.Assert(holds, [_RULE, "weights:", shape, "values:", values_shape], name=scope)


def broadcast_weights(weights: TensorLike, values: TensorLike) -> Tensor:
    """`weights` in the shape of `values`, under the rule that `assert_broadcastable` checks."""
    with name_scope(None, "broadcast_weights", [weights, values]) as scope:
        values = convert_to_tensor(values, name="values")
        weights = convert_to_tensor(weights, values.dtype.base_dtype, "weights")
        if is_static(weights.extents) and weights.extents == values.extents:
            return weights
        with control_dependencies([assert_broadcastable(weights, values)]):
            return elementwise.multiply(weights, creation.ones_like(values), scope)
