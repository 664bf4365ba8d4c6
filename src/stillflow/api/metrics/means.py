"""Metrics that are weighted means."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.math import elementwise, reductions, weighting
from stillflow.api.math.elementwise import named
from stillflow.api.metrics.totals import Metric, aligned, derived, metric_variable, published, spread_weights
from stillflow.api.variables import scopes, updates
from stillflow.core.dtypes import float32
from stillflow.core.kinds import FloatLike, TensorLike
from stillflow.core.scopes import control_dependencies
from stillflow.core.tensor import Tensor


def ratio(total: Any, count: Any, name: str | None) -> Tensor:
    return elementwise.div_no_nan(total, elementwise.maximum(count, 0), name)


def mean(
    values: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The weighted mean of all values so far, and the update, which adds a batch and gives the new mean.

    As in every metric, the totals are local variables: run `local_variables_initializer()` to start, and again to
    reset.
    """
    with scopes.variable_scope(name, "mean", [values, weights]):
        values = elementwise.cast(values, float32)
        total, count = metric_variable([], float32, name="total"), metric_variable([], float32, name="count")
        if weights is None:
            added = elementwise.cast(shaping.size(values), float32)
        else:
            weights = spread_weights(weights, values)
            values, added = elementwise.multiply(values, weights), reductions.reduce_sum(weights)
        new_total = updates.assign_add(total, reductions.reduce_sum(values))
        # A batch that fails, as at the end of the input, is not counted.
        with control_dependencies([values]):
            new_count = updates.assign_add(count, added)
        return published(
            derived(ratio, (total, new_total), (count, new_count)), metrics_collections, updates_collections
        )


def mean_tensor(
    values: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The weighted mean of each element over the runs so far, and the update. `values` needs a fully known shape."""
    with scopes.variable_scope(name, "mean", [values, weights]):
        values = elementwise.cast(values, float32)
        total, count = (metric_variable(values.shape, float32, name=each) for each in ("total_tensor", "count_tensor"))
        added = spread_weights(weights, values)
        new_total = updates.assign_add(total, values if weights is None else elementwise.multiply(values, added))
        with control_dependencies([values]):
            new_count = updates.assign_add(count, added)
        return published(
            derived(ratio, (total, new_total), (count, new_count)), metrics_collections, updates_collections
        )


def _mean_of(called: str, measure: Callable[[Tensor, Tensor], Tensor], docstring: str) -> Callable[..., Metric]:
    def function(
        labels: TensorLike,
        predictions: TensorLike,
        weights: TensorLike | None = None,
        metrics_collections: Collection[str] | None = None,
        updates_collections: Collection[str] | None = None,
        name: str | None = None,
    ) -> Metric:
        predictions, labels, weights = aligned(predictions, labels, weights)
        return mean(measure(labels, predictions), weights, metrics_collections, updates_collections, name or called)

    return named(function, called, docstring)


def is_correct(labels: Tensor, predictions: Tensor) -> Tensor:
    return elementwise.cast(elementwise.equal(elementwise.cast(predictions, labels.dtype), labels), float32)


def accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The share of `predictions` so far that equal their `labels`, and the update that adds a batch; see `mean`.

    Both have one shape, so take the `argmax` of logits and of one-hot labels first.
    """
    predictions, labels, weights = aligned(predictions, labels, weights)
    return mean(is_correct(labels, predictions), weights, metrics_collections, updates_collections, name or "accuracy")


mean_absolute_error = _mean_of(
    "mean_absolute_error",
    lambda labels, predictions: abs(predictions - labels),
    "The mean of `abs(predictions - labels)` so far, and the update that adds a batch; see `mean`.",
)
mean_squared_error = _mean_of(
    "mean_squared_error",
    elementwise.squared_difference,
    "The mean of `(predictions - labels) ** 2` so far, and the update that adds a batch; see `mean`.",
)


def root_mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The square root of the mean of `(predictions - labels) ** 2` so far, and the update that adds a batch."""
    predictions, labels, weights = aligned(predictions, labels, weights)
    value, update = mean_squared_error(labels, predictions, weights, name=name or "root_mean_squared_error")
    return published((elementwise.sqrt(value), elementwise.sqrt(update)), metrics_collections, updates_collections)


def mean_cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    dim: int,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The mean of `1 - sum(labels * predictions)` along `dim` so far, and its update. Normalize both beforehand."""
    predictions, labels, weights = aligned(predictions, labels, weights)
    cosines = reductions.reduce_sum(elementwise.multiply(predictions, labels), [dim], True)
    value, update = mean(cosines, weights, name=name or "mean_cosine_distance")
    return published(
        (elementwise.subtract(1.0, value), elementwise.subtract(1.0, update)), metrics_collections, updates_collections
    )


def mean_relative_error(
    labels: TensorLike,
    predictions: TensorLike,
    normalizer: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The mean of `abs(labels - predictions) / normalizer` so far, and its update. A normalizer of 0 gives 0."""
    predictions, labels, weights = aligned(predictions, labels, weights)
    predictions, normalizer = weighting.remove_squeezable_dimensions(predictions, normalizer)
    is_zero, zeros = elementwise.equal(normalizer, 0.0), creation.zeros_like(labels)
    errors = gathering.where(is_zero, zeros, elementwise.div(abs(labels - predictions), normalizer))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_relative_error")


def percentage_below(
    values: TensorLike,
    threshold: FloatLike,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The share, from 0 to 1, of the values so far that are below `threshold`, and the update that adds a batch."""
    is_below = elementwise.cast(elementwise.less(values, threshold), float32)
    return mean(is_below, weights, metrics_collections, updates_collections, name or "percentage_below_threshold")
