"""Metrics that average over classes."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.math import counting, elementwise, reductions
from stillflow.api.metrics import means
from stillflow.api.metrics.totals import Metric, metric_variable, published, running_total
from stillflow.api.variables import scopes, updates
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import float32, float64, int64
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _flattened(labels: Any, predictions: Any, weights: Any) -> tuple[Tensor, Tensor, Tensor]:
    labels, predictions = (shaping.reshape(elementwise.cast(each, int64), [-1]) for each in (labels, predictions))
    predictions.shape.assert_is_compatible_with(labels.shape)
    ones = creation.ones_like(labels, float32)
    return labels, predictions, ones if weights is None else ones * shaping.reshape(elementwise.to_float(weights), [-1])


def mean_per_class_accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The mean over the classes of the share of each one's examples that are predicted right, and its update.

    Both inputs hold class ids. The update gives each class's accuracy.
    """
    with scopes.variable_scope(name, "mean_accuracy", [predictions, labels, weights]):
        labels, predictions, weights = _flattened(labels, predictions, weights)
        seen, right = (metric_variable([num_classes], float32, name=each) for each in ("total", "count"))
        new_seen = updates.scatter_add(seen, labels, weights)
        new_right = updates.scatter_add(right, labels, means.is_correct(labels, predictions) * weights)
        value = reductions.reduce_mean(means.ratio(right, seen, None), name="mean_accuracy")
        return published(
            (value, means.ratio(new_right, new_seen, "update_op")), metrics_collections, updates_collections
        )


def running_confusion_matrix(
    labels: TensorLike, predictions: TensorLike, num_classes: int, weights: TensorLike | None = None
) -> Metric:
    """The total weight of each pairing of a label and a prediction so far, and its update."""
    labels, predictions, weights = _flattened(labels, predictions, weights)
    batch = counting.confusion_matrix(labels, predictions, num_classes, float64, weights=weights)
    return running_total(batch, [num_classes, num_classes], "total_confusion_matrix")


def mean_iou(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The mean over the classes of intersection over union, and the update, which gives the confusion matrix.

    Both inputs hold class ids. Classes that never appear are left out of the mean.
    """
    with scopes.variable_scope(name, "mean_iou", [predictions, labels, weights]):
        labels, predictions = convert_to_tensor(labels), convert_to_tensor(predictions)
        predictions.shape.assert_is_compatible_with(labels.shape)
        table, update = running_confusion_matrix(labels, predictions, num_classes, weights)
        intersections = raw.DiagPart(table)
        unions = reductions.reduce_sum(table, 0) + reductions.reduce_sum(table, 1) - intersections
        total = reductions.reduce_sum(
            elementwise.to_float(elementwise.div_no_nan(intersections, unions)), name="mean_iou"
        )
        value = elementwise.div_no_nan(total, reductions.count_nonzero(unions, dtype=float32))
        return published((value, update), metrics_collections, updates_collections)
