"""The loss of a batch of sequences, in which weights mask the padding."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


class _Pooling(NamedTuple):
    """Over which axes of [batch, time] the losses are added, and whether the sum is divided by weight or by count."""

    axes: list[int]
    by_weight: bool

    @classmethod
    def of(cls, *wishes: tuple[bool, bool]) -> _Pooling:
        """From (average, sum) for each axis. Where one axis is averaged, a wish to sum the other has no effect."""
        if any(map(all, wishes)):
            raise ValueError("An axis is averaged or summed, not both: set its average_across_ argument to False.")
        by_weight = any(average for average, _ in wishes)
        return cls([axis for axis, wish in enumerate(wishes) if wish[not by_weight]], by_weight)

    def applied(self, flat: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        axes = None if len(self.axes) == 2 else self.axes
        losses = flat if axes is None else tf.reshape(flat, tf.shape(logits)[0:2])
        if axes == []:
            return losses
        total = tf.reduce_sum(losses, axes)
        if self.by_weight:
            return tf.div_no_nan(total, tf.reduce_sum(weights, axes))
        return tf.div_no_nan(total, tf.cast(tf.count_nonzero(weights, axes), total.dtype))


def sequence_loss(
    logits: Tensor,
    targets: Tensor,
    weights: Tensor,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """Each position's cross entropy times its weight, pooled over time, over the batch, over both or over neither."""
    if (len(logits.shape), len(targets.shape), len(weights.shape)) != (3, 2, 2):
        raise ValueError("logits must be [batch, time, classes], and targets and weights [batch, time].")
    pooling = _Pooling.of((average_across_batch, sum_over_batch), (average_across_timesteps, sum_over_timesteps))
    loss_of = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        by_position = loss_of(logits=tf.reshape(logits, [-1, tf.shape(logits)[2]]), labels=tf.reshape(targets, [-1]))
        return pooling.applied(by_position * tf.reshape(weights, [-1]), logits, weights)
