"""From the losses of examples and their weights to one number."""

from __future__ import annotations

from typing import Any

from stillflow.api.math.weighting import (
    broadcast_weights,
    expanded_if,
    rank_excess,
    remove_squeezable_dimensions,
    squeezed_if,
)
from stillflow.api.public import tf
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


class ReductionV2:
    """The ways to combine weighted losses. `AUTO` means `SUM_OVER_BATCH_SIZE`."""

    AUTO, NONE, SUM, SUM_OVER_BATCH_SIZE = "auto", "none", "sum", "sum_over_batch_size"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        """Every reduction."""
        return cls.AUTO, cls.NONE, cls.SUM, cls.SUM_OVER_BATCH_SIZE

    @classmethod
    def validate(cls, key: str) -> None:
        """Raises a ValueError for anything else."""
        if key not in cls.all():
            raise ValueError(f"Invalid Reduction Key {key!r}. Use one of {cls.all()}.")


def matched_ranks(y_true: Tensor, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """Drops a last axis of size 1 that only one of the two has. Scores over classes keep theirs."""
    if y_true.shape.ndims is not None and y_pred.shape.ndims is not None:
        excess = y_pred.shape.ndims - y_true.shape.ndims
        extra = y_pred.shape.as_list()[-1:] if excess == 1 else y_true.shape.as_list()[-1:]
        fits = extra == [1] or (excess == -1 and extra == [None])
        return remove_squeezable_dimensions(y_true, y_pred) if fits else (y_true, y_pred)
    are_scores = tf.equal(rank_excess(y_pred, y_true), 1) & tf.not_equal(tf.concat([[1], tf.shape(y_pred)], 0)[-1], 1)
    return tf.cond(are_scores, lambda: (y_true, y_pred), lambda: remove_squeezable_dimensions(y_true, y_pred))


def weights_for(values: Tensor, weights: TensorLike) -> Tensor:
    """The weights with a last axis added or dropped, if that gives them the rank of `values`."""
    given = tf.convert_to_tensor(weights)
    if given.shape.ndims == 0:
        return given
    excess = rank_excess(given, values)
    if not isinstance(excess, int):
        excess = excess * tf.minimum(tf.rank(given), 1)
    return expanded_if(squeezed_if(given, excess, 1), excess, -1)


def squeeze_or_expand_dimensions(y_pred: Tensor, y_true: Any = None, sample_weight: Any = None) -> tuple[Tensor, ...]:
    """`y_pred`, `y_true` and any weights, after `matched_ranks` and `weights_for`."""
    if y_true is not None:
        y_true, y_pred = matched_ranks(y_true, y_pred)
    return (y_pred, y_true) if sample_weight is None else (y_pred, y_true, weights_for(y_pred, sample_weight))


def reduce_weighted_loss(weighted_losses: Tensor, reduction: str = ReductionV2.SUM_OVER_BATCH_SIZE) -> Tensor:
    """The losses as they are, their sum, or their sum over their number."""
    if reduction == ReductionV2.NONE:
        return weighted_losses
    total = tf.reduce_sum(weighted_losses)
    if reduction == ReductionV2.SUM:
        return total
    with tf.name_scope("num_elements") as scope:
        count = tf.cast(tf.size(weighted_losses, name=scope), total.dtype)
    return tf.div_no_nan(tf.reduce_sum(total), count, name="value")


def compute_weighted_loss(
    losses: TensorLike,
    sample_weight: TensorLike | None = None,
    reduction: str = ReductionV2.SUM_OVER_BATCH_SIZE,
    name: str | None = None,
) -> Tensor:
    """The losses times their weights, reduced. As in TensorFlow 1.15, that is done in float32."""
    ReductionV2.validate(reduction)
    with tf.name_scope(name or "weighted_loss"):
        given = tf.convert_to_tensor(losses)
        values = tf.cast(given, tf.float32)
        weights = weights_for(values, tf.cast(1.0 if sample_weight is None else sample_weight, tf.float32))
        weighted = tf.multiply(values, broadcast_weights(weights, values))
        return tf.cast(reduce_weighted_loss(weighted, reduction), given.dtype)
