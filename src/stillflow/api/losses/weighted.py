"""`tf.losses`: weights broadcast against the losses, and a `Reduction` says how they become one number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.losses import collection, formulas
from stillflow.api.math import elementwise, reductions, weighting
from stillflow.api.math.elementwise import Builder, named
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import float32
from stillflow.core.scopes import GraphKeys, control_dependencies, name_scope
from stillflow.core.tensor import Tensor


class Reduction:
    NONE = "none"
    SUM = "weighted_sum"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    MEAN = "weighted_mean"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return (cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, *[cls.SUM_BY_NONZERO_WEIGHTS] * 2)

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"{key!r} is no reduction; use one of tf.losses.Reduction's.")


def _count_present(losses: Tensor, weights: Tensor, per_example: bool = False) -> Tensor:
    """How many losses have a weight other than zero."""
    with name_scope(None, "num_present", [losses, weights]) as scope:
        is_absent = elementwise.equal(weights, 0.0)
        present = gathering.where(is_absent, creation.zeros_like(weights), creation.ones_like(weights))
        present = weighting.broadcast_weights(present, losses)
        axes = creation.range(1, shaping.rank(present)) if per_example else None
        return reductions.reduce_sum(present, axes, per_example, scope)


def _divisor(losses: Tensor, weights: Tensor, reduction: str) -> Tensor:
    if reduction == Reduction.MEAN:
        return reductions.reduce_sum(creation.ones_like(losses) * weights)
    if reduction == Reduction.SUM_BY_NONZERO_WEIGHTS:
        return _count_present(losses, weights)
    with name_scope(None, "num_elements", [losses]) as scope:
        return elementwise.cast(shaping.size(losses, name=scope), float32)


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        with control_dependencies([weighting.assert_broadcastable(weights, losses)]):
            given = convert_to_tensor(losses)
            losses, weights = elementwise.cast(given, float32), elementwise.cast(weights, float32)
            loss = elementwise.multiply(losses, weights)
            if reduction != Reduction.NONE:
                loss = reductions.reduce_sum(loss)
            if reduction not in (Reduction.NONE, Reduction.SUM):
                divisor = _divisor(losses, weights, reduction)
                loss = elementwise.div_no_nan(reductions.reduce_sum(loss), divisor, "value")
            loss = elementwise.cast(loss, given.dtype)
            collection.add_loss(loss, loss_collection)
            return loss


def _loss(formula: Builder, arguments: list[Any], weights: Any, scope: str, *options: Any) -> Tensor:
    """`options` are the collection and the reduction."""
    with name_scope(scope, values=[*arguments, weights]) as scope:
        return compute_weighted_loss(formula(*arguments), weights, scope, *options)


def _difference_loss(called: str, formula: Callable[[Any, Any], Tensor]) -> Builder:
    def function(
        labels: Any,
        predictions: Any,
        weights: Any = 1.0,
        scope: str | None = None,
        loss_collection: str | None = GraphKeys.LOSSES,
        reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    ) -> Tensor:
        return _loss(formula, [labels, predictions], weights, scope or called, loss_collection, reduction)

    return named(function, called)


absolute_difference = _difference_loss("absolute_difference", formulas.absolute)
mean_squared_error = _difference_loss("mean_squared_error", formulas.squared)


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: Any = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: Any = None,
) -> Tensor:
    arguments = [labels, predictions, renamed("axis", axis, "dim", dim), True]
    return _loss(formulas.cosine, arguments, weights, scope or "cosine_distance_loss", loss_collection, reduction)


def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    return _loss(formulas.hinge, [labels, logits], weights, scope or "hinge_loss", loss_collection, reduction)


def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    arguments = [labels, predictions, delta]
    return _loss(formulas.huber, arguments, weights, scope or "huber_loss", loss_collection, reduction)


def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: Any = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    arguments = [labels, predictions, epsilon]
    return _loss(formulas.logarithmic, arguments, weights, scope or "log_loss", loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    arguments, scope = [multi_class_labels, logits, label_smoothing], scope or "sigmoid_cross_entropy_loss"
    return _loss(formulas.sigmoid_entropy, arguments, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    arguments, scope = [onehot_labels, logits, label_smoothing], scope or "softmax_cross_entropy_loss"
    return _loss(formulas.softmax_entropy, arguments, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        labels, logits = weighting.remove_squeezable_dimensions(labels, logits, 1)
        weights = convert_to_tensor(weights)
        weights = weighting.squeezed_if(weights, weighting.rank_excess(weights, labels), 1)
        losses = formulas.sparse_softmax_entropy(labels, logits)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
) -> Tensor:
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        weights, (labels, predictions) = elementwise.cast(weights, float32), formulas.paired(labels, predictions)
        with control_dependencies([weighting.assert_broadcastable(weights, labels)]):
            errors = elementwise.subtract(predictions, labels)
            axes = creation.range(1, shaping.rank(errors))
            squares = reductions.reduce_sum(elementwise.square(errors), axes, True)
            count = _count_present(errors, weights, per_example=True)
            spread = 2.0 * elementwise.div_no_nan(squares, elementwise.maximum(count - 1, 0), "value")
            squared_sum = elementwise.square(reductions.reduce_sum(errors, axes, True))
            pairs = elementwise.maximum(elementwise.multiply(count, count - 1), 0)
            offset = 2.0 * elementwise.div_no_nan(squared_sum, pairs, "value")
            total = reductions.reduce_sum(elementwise.multiply(spread - offset, weights))
            loss = gathering.where(reductions.reduce_sum(count) > 0, total, creation.zeros_like(total), "value")
            collection.add_loss(loss, loss_collection)
            return loss
