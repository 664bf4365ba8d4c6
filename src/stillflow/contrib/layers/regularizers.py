"""Penalties on weights."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stillflow.api.public import tf
from stillflow.core.kinds import FloatLike, Symbolic, TensorFunction
from stillflow.core.tensor import Tensor

Regularizer = Callable[[Any], Any]


def _refuse_integer(scale: Any) -> None:
    if isinstance(scale, numbers.Integral):
        raise ValueError(f"scale cannot be an integer; write {scale}.0")


def _scaled(measure: Regularizer, scale: Any, scope: str | None, default_scope: str) -> Regularizer:
    _refuse_integer(scale)
    if isinstance(scale, numbers.Real) and scale < 0:
        raise ValueError(f"A regularizer's scale cannot be negative, but it is {scale}.")

    def regularize(weights: Any) -> Any:
        if isinstance(scale, numbers.Real) and scale == 0:
            return None
        with tf.name_scope(scope, default_scope, [weights]) as name:
            factor = tf.convert_to_tensor(scale, weights.dtype.base_dtype, "scale")
            return tf.multiply(factor, measure(weights), name)

    return regularize


def l1_regularizer(scale: FloatLike, scope: str | None = None) -> Regularizer:
    """A function that gives `scale * sum(abs(weights))`, or None if `scale` is 0.0."""
    return _scaled(lambda weights: tf.reduce_sum(tf.abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: FloatLike, scope: str | None = None) -> Regularizer:
    """A function that gives `scale * sum(weights ** 2) / 2`, or None if `scale` is 0.0."""
    return _scaled(tf.nn.l2_loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(
    scale_l1: FloatLike = 1.0, scale_l2: FloatLike = 1.0, scope: str | None = None
) -> Regularizer | None:
    """A function that gives `scale_l1 * sum(abs(weights)) + scale_l2 * sum(weights ** 2) / 2`."""
    _refuse_integer(scale_l1)
    _refuse_integer(scale_l2)
    scope = scope or "l1_l2_regularizer"
    if scale_l1 != 0 and scale_l2 != 0:
        return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope)
    # A lone penalty needs no sum, and takes the scope itself.
    return l2_regularizer(scale_l2, scope) if scale_l1 == 0 else l1_regularizer(scale_l1, scope)


def sum_regularizer(regularizer_list: Iterable[TensorFunction | None], scope: str | None = None) -> Regularizer | None:
    """A function that adds up the penalties of the regularizers, or None if there are none."""
    parts = [each for each in regularizer_list if each is not None]

    def regularize(weights: Any) -> Any:
        with tf.name_scope(scope, "sum_regularizer", [weights]) as name:
            penalties = [penalty for part in parts if (penalty := part(weights)) is not None]
            return tf.add_n(penalties, name) if penalties else None

    return regularize if parts else None


def apply_regularization(regularizer: Regularizer, weights_list: Sequence[Symbolic] | None = None) -> Tensor:
    """The total penalty of the weights, by default the collection WEIGHTS. It joins the regularization losses."""
    weights_list = weights_list or tf.get_collection(tf.GraphKeys.WEIGHTS)
    if not weights_list:
        raise ValueError("There are no weights to regularize; pass weights_list, such as tf.trainable_variables().")
    with tf.name_scope("get_regularization_penalty", values=weights_list) as name:
        penalties = [tf.constant(0.0) if each is None else each for each in list(map(regularizer, weights_list))]
        if any(each.shape.ndims != 0 for each in penalties):
            raise ValueError("A regularizer must return a scalar.")
        total = tf.add_n(penalties, name)
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, total)
    return total
