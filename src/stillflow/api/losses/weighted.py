"""`tf.losses`: weights broadcast against the losses, and a `Reduction` says how they become one number."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.losses import collection, formulas
from stillflow.api.math import elementwise, reductions, weighting
from stillflow.api.math.elementwise import Builder
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import float32
from stillflow.core.kinds import FloatLike, TensorLike
from stillflow.core.scopes import GraphKeys, control_dependencies, name_scope
from stillflow.core.tensor import Tensor


class Reduction:
    """How weighted losses become one number: their `SUM`, or that divided by a count; `NONE` keeps their shape.

    `MEAN` divides by the sum of the weights, `SUM_OVER_BATCH_SIZE` by the number of losses, and the default,
    `SUM_BY_NONZERO_WEIGHTS`, by the number of losses whose weight is not 0.
    """

    NONE = "none"
    SUM = "weighted_sum"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    MEAN = "weighted_mean"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        """Every value that a loss accepts for `reduction`."""
        return (cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, *[cls.SUM_BY_NONZERO_WEIGHTS] * 2)

    @classmethod
    def validate(cls, key: str) -> None:
        """Raises ValueError unless `key` is one of the reductions."""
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
    losses: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Multiplies `losses` by `weights`, reduces them as `reduction` says, and adds the result to `loss_collection`.

    The weights are a scalar, or have the losses' rank with each extent 1 or the same.
    """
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


def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`abs(predictions - labels)` for tensors of one shape, through `compute_weighted_loss`: by default its mean."""
    scope = scope or "absolute_difference"
    return _loss(formulas.absolute, [labels, predictions], weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`(predictions - labels) ** 2` for tensors of one shape, through `compute_weighted_loss`: by default its mean."""
    scope = scope or "mean_squared_error"
    return _loss(formulas.squared, [labels, predictions], weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: int | None = None,
) -> Tensor:
    """`1 - sum(labels * predictions)` along `axis`, through `compute_weighted_loss`. Normalize both beforehand."""
    arguments = [labels, predictions, renamed("axis", axis, "dim", dim), True]
    return _loss(formulas.cosine, arguments, weights, scope or "cosine_distance_loss", loss_collection, reduction)


def hinge_loss(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`max(0, 1 - sign * logits)`, where labels of 0 and 1 give signs of -1 and 1, through `compute_weighted_loss`."""
    return _loss(formulas.hinge, [labels, logits], weights, scope or "hinge_loss", loss_collection, reduction)


def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    delta: FloatLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Half the squared error up to an error of `delta`, and linear growth beyond, through `compute_weighted_loss`."""
    arguments = [labels, predictions, delta]
    return _loss(formulas.huber, arguments, weights, scope or "huber_loss", loss_collection, reduction)


def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: FloatLike = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The binary cross-entropy of probabilities, with `epsilon` inside the logs, through `compute_weighted_loss`."""
    arguments = [labels, predictions, epsilon]
    return _loss(formulas.logarithmic, arguments, weights, scope or "log_loss", loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The binary cross-entropy of each logit against a label from 0 to 1, through `compute_weighted_loss`.

    `label_smoothing` moves the labels that share of the way to 0.5.
    """
    arguments, scope = [multi_class_labels, logits, label_smoothing], scope or "sigmoid_cross_entropy_loss"
    return _loss(formulas.sigmoid_entropy, arguments, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Each row's cross-entropy of logits [batch, classes] against one-hot labels, through `compute_weighted_loss`.

    `weights` are a scalar or [batch]. `label_smoothing` spreads that share of each label over all classes.
    """
    arguments, scope = [onehot_labels, logits, label_smoothing], scope or "softmax_cross_entropy_loss"
    return _loss(formulas.softmax_entropy, arguments, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The cross-entropy of logits [..., classes] against integer labels [...], through `compute_weighted_loss`."""
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        labels, logits = weighting.remove_squeezable_dimensions(labels, logits, 1)
        weights = convert_to_tensor(weights)
        weights = weighting.squeezed_if(weights, weighting.rank_excess(weights, labels), 1)
        losses = formulas.sparse_softmax_entropy(labels, logits)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
) -> Tensor:
    """Compares the differences between each pair of elements of an example, so that a constant offset costs nothing.

    The squared errors are averaged over the pairs, and then weighted and summed over the batch.
    """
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
