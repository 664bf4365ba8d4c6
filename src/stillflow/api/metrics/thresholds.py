"""Metrics of scores in [0, 1], made from the counts of outcomes at each of several thresholds."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from stillflow.api.array import gathering, shaping
from stillflow.api.flow import assertions
from stillflow.api.math import elementwise, reductions
from stillflow.api.math.elementwise import Builder, named
from stillflow.api.metrics.outcomes import OUTCOMES
from stillflow.api.metrics.totals import Metric, aligned, derived, published, running_total, spread_weights
from stillflow.api.variables import scopes
from stillflow.core import dtypes
from stillflow.core.conversion import constant
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import control_dependencies
from stillflow.core.tensor import Tensor

_EPSILON = 1e-7
_CURVE_EPSILON = 1e-6
_HEIGHTS: dict[str, Builder] = {
    "trapezoidal": lambda left, right: (left + right) / 2,
    "careful_interpolation": lambda left, right: (left + right) / 2,
    "minoring": elementwise.minimum,
    "majoring": elementwise.maximum,
}


def outcome_counts(
    labels: Any, predictions: Any, thresholds: Any, weights: Any, wanted: Collection[str] = OUTCOMES
) -> dict[str, Metric]:
    """For each wanted outcome, its running count at each threshold."""
    scores = elementwise.cast(predictions, dtypes.float32)
    in_range = reductions.reduce_all((scores >= 0) & (scores <= 1))
    with control_dependencies([assertions.Assert(in_range, ["predictions must be in [0, 1]:", scores])]):
        scores, labels, weights = aligned(shaping.identity(scores), elementwise.cast(labels, dtypes.bool), weights)
    weights = spread_weights(weights, scores)
    scores, labels, weights = (shaping.reshape(each, [-1]) for each in (scores, labels, weights))
    is_above = scores > constant(thresholds, dtypes.float32, [len(thresholds), 1])
    counts = {}
    for outcome, (label, prediction) in OUTCOMES.items():
        if outcome in wanted:
            hits = (labels if label else ~labels) & (is_above if prediction else ~is_above)
            batch = reductions.reduce_sum(elementwise.cast(hits, dtypes.float32) * weights, 1)
            counts[outcome] = running_total(batch, [len(thresholds)], outcome)
    return counts


def _at_thresholds(called: str, default_name: str, formula: Builder, *outcomes: str) -> Callable[..., Metric]:
    def function(
        labels: TensorLike,
        predictions: TensorLike,
        thresholds: Sequence[float],
        weights: TensorLike | None = None,
        metrics_collections: Collection[str] | None = None,
        updates_collections: Collection[str] | None = None,
        name: str | None = None,
    ) -> Metric:
        with scopes.variable_scope(name, default_name, [predictions, labels, weights]):
            counts = outcome_counts(labels, predictions, thresholds, weights, outcomes)
            return published(
                derived(formula, *(counts[each] for each in outcomes)), metrics_collections, updates_collections
            )

    quantity = outcomes[0] if len(outcomes) == 1 else f"{outcomes[0]} / ({' + '.join(outcomes)})"
    docstring = f"""`{quantity}` so far at each of `thresholds`, as a vector, and its update.

    `predictions` are scores from 0 to 1, and one that is above a threshold counts as positive.
    """
    return named(function, called, docstring)


def _count(outcome: str) -> Callable[..., Metric]:
    return _at_thresholds(f"{outcome}_at_thresholds", outcome, shaping.identity, outcome)


def _share(part: Any, rest: Any, name: str | None = None) -> Tensor:
    return elementwise.div(part, _EPSILON + part + rest, name)


def rate(called: str, part: str, rest: str) -> Callable[..., Metric]:
    return _at_thresholds(called, called, _share, part, rest)


true_positives_at_thresholds = _count("true_positives")
false_negatives_at_thresholds = _count("false_negatives")
true_negatives_at_thresholds = _count("true_negatives")
false_positives_at_thresholds = _count("false_positives")
precision_at_thresholds = rate("precision_at_thresholds", "true_positives", "false_positives")
recall_at_thresholds = rate("recall_at_thresholds", "true_positives", "false_negatives")


def _even_thresholds(count: int, inner: Any = None, last: float = 1 + _EPSILON) -> list[float]:
    return [-_EPSILON, *(sorted(inner) if inner is not None else (i / (count - 1) for i in range(1, count - 1))), last]


def _interpolated_precision_area(tp: Any, fn: Any, fp: Any, name: str) -> Tensor:
    """Between two thresholds the true positives grow linearly with all positives, so precision integrates exactly."""
    positives, gained = tp + fp, tp[:-1] - tp[1:]
    more, fewer = positives[:-1], positives[1:]
    slope = elementwise.div_no_nan(gained, elementwise.maximum(more - fewer, 0))
    growth = elementwise.log(gathering.where_v2((more > 0) & (fewer > 0), more / fewer, 1.0))
    areas = slope * (gained + (tp[1:] - slope * fewer) * growth)
    return reductions.reduce_sum(elementwise.div_no_nan(areas, elementwise.maximum(tp[1:] + fn[1:], 0)), name=name)


def auc(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The "ROC" or "PR" curve's area so far, and its update, for bool labels and scores from 0 to 1.

    It is an estimate from `num_thresholds` even steps, and is rough if the scores crowd together.
    """
    if curve not in ("ROC", "PR") or summation_method not in _HEIGHTS:
        raise ValueError(f"curve must be 'ROC' or 'PR', and summation_method one of {', '.join(_HEIGHTS)}.")

    def area(tp: Any, fn: Any, tn: Any, fp: Any, name: str) -> Tensor:
        if curve == "PR" and summation_method == "careful_interpolation":
            return _interpolated_precision_area(tp, fn, fp, name)
        recall = (tp + _CURVE_EPSILON) / (tp + fn + _CURVE_EPSILON)
        if curve == "ROC":
            x, y = fp / (fp + tn + _CURVE_EPSILON), recall
        else:
            x, y = recall, (tp + _CURVE_EPSILON) / (tp + fp + _CURVE_EPSILON)
        return reductions.reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]), name=name)

    with scopes.variable_scope(name, "auc", [labels, predictions, weights]):
        counts = outcome_counts(labels, predictions, _even_thresholds(num_thresholds, thresholds), weights)
        return published(derived(area, *counts.values()), metrics_collections, updates_collections)


def _check_rate(value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"A sensitivity or specificity lies in [0, 1], and {value} does not.")


def sensitivity_at_specificity(
    labels: TensorLike,
    predictions: TensorLike,
    specificity: float,
    weights: TensorLike | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The true positive rate so far at the threshold whose true negative rate is nearest `specificity`, and its update.

    `predictions` are scores from 0 to 1.
    """

    def at_first_nearest(tp: Any, fn: Any, tn: Any, fp: Any, name: str) -> Tensor:
        return gathering.gather(_share(tp, fn), reductions.argmin(abs(_share(tn, fp) - specificity)), name=name)

    _check_rate(specificity)
    with scopes.variable_scope(name, "sensitivity_at_specificity", [predictions, labels, weights]):
        counts = outcome_counts(labels, predictions, _even_thresholds(num_thresholds), weights)
        return published(derived(at_first_nearest, *counts.values()), metrics_collections, updates_collections)


def specificity_at_sensitivity(
    labels: TensorLike,
    predictions: TensorLike,
    sensitivity: float,
    weights: TensorLike | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The true negative rate so far at the threshold whose true positive rate is nearest `sensitivity`, and its update.

    `predictions` are scores from 0 to 1.
    """

    def at_last_nearest(tp: Any, fn: Any, tn: Any, fp: Any, name: str) -> Tensor:
        from_end = reductions.argmin(abs(_share(tp, fn) - sensitivity)[::-1])
        return gathering.gather(_share(tn, fp)[::-1], from_end, name=name)

    _check_rate(sensitivity)
    with scopes.variable_scope(name, "specificity_at_sensitivity", [predictions, labels, weights]):
        counts = outcome_counts(labels, predictions, _even_thresholds(num_thresholds, last=1 - _EPSILON), weights)
        return published(derived(at_last_nearest, *counts.values()), metrics_collections, updates_collections)
