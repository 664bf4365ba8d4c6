"""`tf.contrib.losses`: predictions come first, and weights line up with the leading axes of the losses."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import shaping
from stillflow.api.losses import collection, formulas, weighted
from stillflow.api.math.elementwise import Builder
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor


def compute_weighted_loss(losses: TensorLike, weights: TensorLike = 1.0, scope: str | None = None) -> Tensor:
    """The sum of `losses * weights` over the number of weights that are not zero.

    Unlike in `tf.losses`, weights line up with the leading axes.
    """
    with name_scope(scope, "weighted_loss", [losses, weights]) as scope:
        losses, weights = convert_to_tensor(losses), convert_to_tensor(weights)
        if losses.extents is None or weights.extents is None:
            raise ValueError("The losses and the weights need known ranks; give them with set_shape.")
        if len(weights.extents) > max(len(losses.extents), 1):
            weights = shaping.squeeze(weights, [-1])
        while 0 < len(weights.shape) < len(losses.shape):
            weights = shaping.expand_dims(weights, -1)
        return weighted.compute_weighted_loss(losses, weights, scope)


def _loss(formula: Builder, arguments: list[Any], weights: Any, scope: str) -> Tensor:
    with name_scope(scope, values=[*arguments, weights]) as scope:
        return compute_weighted_loss(formula(*arguments), weights, scope)


def absolute_difference(
    predictions: TensorLike, labels: TensorLike | None = None, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `abs(predictions - labels)`. Unlike in `tf.losses`, the predictions come first."""
    return _loss(formulas.absolute, [labels, predictions], weights, scope or "absolute_difference")


def mean_squared_error(
    predictions: TensorLike, labels: TensorLike | None = None, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `(predictions - labels) ** 2`. Unlike in `tf.losses`, the predictions come first."""
    return _loss(formulas.squared, [labels, predictions], weights, scope or "mean_squared_error")


def log_loss(
    predictions: TensorLike,
    labels: TensorLike | None = None,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean binary cross-entropy of probabilities. Unlike in `tf.losses`, the predictions come first."""
    return _loss(formulas.logarithmic, [labels, predictions, epsilon], weights, scope or "log_loss")


def cosine_distance(
    predictions: TensorLike,
    labels: TensorLike | None = None,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """The weighted mean of `1 - sum(predictions * labels)` along `axis`, for vectors of length 1."""
    arguments = [labels, predictions, renamed("axis", axis, "dim", dim), False]
    return _loss(formulas.cosine, arguments, weights, scope or "cosine_distance_loss")


def sigmoid_cross_entropy(
    logits: TensorLike,
    multi_class_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross-entropy of independent yes-or-no labels. Unlike in `tf.losses`, the logits come first."""
    arguments = [multi_class_labels, logits, label_smoothing]
    return _loss(formulas.sigmoid_entropy, arguments, weights, scope or "sigmoid_cross_entropy_loss")


def softmax_cross_entropy(
    logits: TensorLike,
    onehot_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross-entropy for [batch, classes] labels. Unlike in `tf.losses`, the logits come first."""
    arguments = [onehot_labels, logits, label_smoothing]
    return _loss(formulas.softmax_entropy, arguments, weights, scope or "softmax_cross_entropy_loss")


def sparse_softmax_cross_entropy(
    logits: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean cross-entropy for class numbers, [batch]. Unlike in `tf.losses`, the logits come first."""
    arguments = [shaping.reshape(labels, [-1]), logits]
    return _loss(formulas.sparse_softmax_entropy, arguments, weights, scope or "sparse_softmax_cross_entropy_loss")


def hinge_loss(logits: TensorLike, labels: TensorLike | None = None, scope: str | None = None) -> Tensor:
    """Of each element: it is neither reduced nor collected."""
    with name_scope(scope, "hinge_loss", [logits, labels]):
        return formulas.hinge(labels, logits)


def get_total_loss(add_regularization_losses: bool = True, name: str = "total_loss") -> Tensor:
    """The sum of the collected losses, by default with the regularization losses."""
    return collection.get_total_loss(add_regularization_losses, name)
