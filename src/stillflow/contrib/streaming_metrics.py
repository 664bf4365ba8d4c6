"""`tf.contrib.metrics`: mostly `tf.metrics` with the predictions first."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import elementwise, reductions
from stillflow.api.math.elementwise import Builder, named
from stillflow.api.metrics import classes, means, outcomes, ranking, thresholds
from stillflow.api.metrics.totals import Metric, aligned, derived, metric_variable, published, spread_weights
from stillflow.api.variables import scopes, updates
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import float32, int32
from stillflow.core.kinds import CollectionKeys, TensorLike
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _streaming(metric: Builder, dropped: int = 0) -> Builder:
    """The metric with its first two parameters swapped, and without the last `dropped`."""
    labels, predictions, *rest = inspect.signature(metric).parameters.values()
    signature = inspect.Signature([predictions, labels, *rest[: len(rest) - dropped]])

    def function(*args: Any, **kwargs: Any) -> Metric:
        return metric(**signature.bind(*args, **kwargs).arguments)

    function.__signature__ = signature  # type: ignore[attr-defined]
    streaming = named(function, "streaming_" + metric.__name__)
    streaming.__doc__ = f"{metric.__doc__ or ''} Unlike in `tf.metrics`, the predictions come first.".lstrip()
    return streaming


streaming_accuracy = _streaming(means.accuracy)
streaming_mean_absolute_error = _streaming(means.mean_absolute_error)
streaming_mean_relative_error = _streaming(means.mean_relative_error)
streaming_mean_squared_error = _streaming(means.mean_squared_error)
streaming_root_mean_squared_error = _streaming(means.root_mean_squared_error)
streaming_mean_cosine_distance = _streaming(means.mean_cosine_distance)
streaming_mean_iou = _streaming(classes.mean_iou)
streaming_true_positives = _streaming(outcomes.true_positives)
streaming_true_negatives = _streaming(outcomes.true_negatives)
streaming_false_positives = _streaming(outcomes.false_positives)
streaming_false_negatives = _streaming(outcomes.false_negatives)
streaming_precision = _streaming(outcomes.precision)
streaming_recall = _streaming(outcomes.recall)
streaming_false_positive_rate = _streaming(
    outcomes.rate("false_positive_rate", outcomes.false_positives, outcomes.true_negatives)
)
streaming_false_negative_rate = _streaming(
    outcomes.rate("false_negative_rate", outcomes.false_negatives, outcomes.true_positives)
)
streaming_true_positives_at_thresholds = _streaming(thresholds.true_positives_at_thresholds, 3)
streaming_true_negatives_at_thresholds = _streaming(thresholds.true_negatives_at_thresholds, 3)
streaming_false_positives_at_thresholds = _streaming(thresholds.false_positives_at_thresholds, 3)
streaming_false_negatives_at_thresholds = _streaming(thresholds.false_negatives_at_thresholds, 3)
streaming_precision_at_thresholds = _streaming(thresholds.precision_at_thresholds)
streaming_recall_at_thresholds = _streaming(thresholds.recall_at_thresholds)
streaming_false_positive_rate_at_thresholds = _streaming(
    thresholds.rate("false_positive_rate_at_thresholds", "false_positives", "true_negatives")
)
streaming_false_negative_rate_at_thresholds = _streaming(
    thresholds.rate("false_negative_rate_at_thresholds", "false_negatives", "true_positives")
)
streaming_auc = _streaming(thresholds.auc, 2)
streaming_sensitivity_at_specificity = _streaming(thresholds.sensitivity_at_specificity)
streaming_specificity_at_sensitivity = _streaming(thresholds.specificity_at_sensitivity)
streaming_sparse_precision_at_k = _streaming(ranking.precision_at_k)
streaming_sparse_recall_at_k = _streaming(ranking.recall_at_k)
streaming_sparse_average_precision_at_k = _streaming(ranking.average_precision_at_k)


def streaming_recall_at_k(
    predictions: TensorLike,
    labels: TensorLike,
    k: int,
    weights: TensorLike | None = None,
    metrics_collections: CollectionKeys | None = None,
    updates_collections: CollectionKeys | None = None,
    name: str | None = None,
) -> Metric:
    """The share so far of labels that are among the top `k` of `predictions` [batch, classes], and its update."""
    found = raw.InTopKV2(predictions, labels, k, name="in_top_k/InTopKV2")
    return means.mean(found, weights, metrics_collections, updates_collections, name or f"recall_at_{k}")


def _sample_covariance(comoment: Any, count: Any, name: str) -> Tensor:
    return gathering.where(count <= 1.0, math.nan, comoment / (count - 1), name)


def streaming_covariance(
    predictions: TensorLike,
    labels: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: CollectionKeys | None = None,
    updates_collections: CollectionKeys | None = None,
    name: str | None = None,
) -> Metric:
    """Merges each batch's own moments, which loses no digits to large means."""
    with scopes.variable_scope(name, "covariance", [predictions, labels, weights]):
        *pair, weights = aligned(predictions, labels, weights)
        count, *centres, comoment = (
            metric_variable([], float32, name=each) for each in ("count", "mean_prediction", "mean_label", "comoment")
        )
        weights = spread_weights(weights, pair[1])
        added = reductions.reduce_sum(weights)
        new_count = updates.assign_add(count, added)
        share = elementwise.div_no_nan(added, new_count)
        within, between, moved = weights, (new_count - added) * share, []
        for values, centre in zip(pair, centres):
            batch_centre = elementwise.div_no_nan(reductions.reduce_sum(values * weights), added)
            gap = batch_centre - centre
            within, between = within * (values - batch_centre), between * gap
            moved.append(updates.assign_add(centre, gap * share))
        with control_dependencies(moved):
            new_comoment = updates.assign_add(comoment, reductions.reduce_sum(within) + between)
        return published(
            derived(_sample_covariance, (comoment, new_comoment), (count, new_count)),
            metrics_collections,
            updates_collections,
        )


def streaming_pearson_correlation(
    predictions: TensorLike,
    labels: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: CollectionKeys | None = None,
    updates_collections: CollectionKeys | None = None,
    name: str | None = None,
) -> Metric:
    """The correlation so far of predictions with labels, from -1 to 1, and its update."""
    with scopes.variable_scope(name, "pearson_r", [predictions, labels, weights]):
        predictions, labels, weights = aligned(predictions, labels, weights)
        metric = derived(
            lambda both, a, b, name: elementwise.truediv(both, elementwise.sqrt(a) * elementwise.sqrt(b), name),
            streaming_covariance(predictions, labels, weights, name="covariance"),
            streaming_covariance(predictions, predictions, weights, name="variance_predictions"),
            streaming_covariance(labels, labels, weights, name="variance_labels"),
        )
        return published(metric, metrics_collections, updates_collections)


def streaming_concat(
    values: TensorLike,
    axis: int = 0,
    max_size: int | None = None,
    metrics_collections: CollectionKeys | None = None,
    updates_collections: CollectionKeys | None = None,
    name: str | None = None,
) -> Metric:
    """The update gives the length so far."""
    with scopes.variable_scope(name, "streaming_concat", [values]):
        values = convert_to_tensor(values)
        extents = values.shape.as_list()
        if not -len(extents) <= axis < len(extents):
            raise ValueError(f"There is no axis {axis} in shape {values.shape}.")
        axis %= len(extents)
        order = [axis, *(each for each in range(len(extents)) if each != axis)]
        row = [extents[each] for each in order[1:]]
        if None in row:
            raise ValueError(f"Every extent of {values.shape} must be known but that of axis {axis}.")
        array = metric_variable([0, *row], values.dtype, validate_shape=False, name="array")
        size = metric_variable([], int32, name="size")
        rows = convert_to_tensor(array)
        rows.set_shape([None, *row])
        value = shaping.transpose(rows, [order.index(each) for each in range(len(order))], name="concat")
        grown = packing.concat([rows, shaping.transpose(values, order)], 0)[:max_size]
        with control_dependencies([updates.assign(array, grown, validate_shape=False)]):
            update = updates.assign(size, shaping.shape(grown)[0])
        return published((value, update), metrics_collections, updates_collections)


def count(
    values: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: CollectionKeys | None = None,
    updates_collections: CollectionKeys | None = None,
    name: str | None = None,
) -> Metric:
    """The number of elements so far, or the sum of their weights, and its update."""
    with scopes.variable_scope(name, "count", [values, weights]):
        total = metric_variable([], float32, name="count")
        with control_dependencies([values := convert_to_tensor(values)]):
            added = reductions.reduce_sum(spread_weights(weights, creation.ones_like(values, float32)))
        return published(
            (shaping.identity(total), updates.assign_add(total, added)), metrics_collections, updates_collections
        )


def accuracy(predictions: Tensor, labels: Tensor, weights: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Of one batch."""
    if labels.dtype.is_floating or labels.dtype.base_dtype != predictions.dtype.base_dtype:
        raise ValueError("Predictions and labels must share an integer, bool or string type; use tf.argmax or tf.cast.")
    with name_scope(name, "accuracy", [predictions, labels]):
        correct = means.is_correct(labels, predictions)
        if weights is None:
            return reductions.reduce_mean(correct)
        correct = elementwise.multiply(correct, weights)
        weights = elementwise.multiply(weights, creation.ones_like(correct))
        return elementwise.div(reductions.reduce_sum(correct), reductions.reduce_sum(weights))


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Any], list[Any]]:
    """(values, updates): two lists, from any number of (value, update) pairs."""
    values, updated = zip(*value_update_tuples)
    return list(values), list(updated)


def aggregate_metric_map(names_to_tuples: Mapping[str, Metric]) -> tuple[dict[str, Any], dict[str, Any]]:
    """(values, updates): two dicts, from a dict of (value, update) pairs."""
    values, updated = aggregate_metrics(*names_to_tuples.values())
    return dict(zip(names_to_tuples, values)), dict(zip(names_to_tuples, updated))


def f1_score(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    num_thresholds: int = 200,
    metrics_collections: CollectionKeys | None = None,
    updates_collections: CollectionKeys | None = None,
    name: str | None = None,
) -> Metric:
    """The best F1 score so far among `num_thresholds` even thresholds, and its update, for scores from 0 to 1."""

    def best(tp: Tensor, fn: Tensor, fp: Tensor, name: str) -> Tensor:
        return reductions.reduce_max(elementwise.div_no_nan(2 * tp, 2 * tp + fn + fp), name=name)

    with scopes.variable_scope(name, "f1", [labels, predictions, weights]):
        kinds, steps = (
            ("true_positives", "false_negatives", "false_positives"),
            thresholds._even_thresholds(num_thresholds),
        )
        counts = thresholds.outcome_counts(labels, predictions, steps, weights, kinds)
        return published(derived(best, *(counts[each] for each in kinds)), metrics_collections, updates_collections)
