"""Metrics of yes-or-no predictions, made from the counts of true and false positives and negatives."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from stillflow.api.array import gathering, shaping
from stillflow.api.flow import assertions
from stillflow.api.math import elementwise, reductions
from stillflow.api.math.elementwise import Builder, named
from stillflow.api.metrics.totals import Metric, aligned, derived, metric_variable, published, spread_weights
from stillflow.api.variables import scopes, updates
from stillflow.core import dtypes
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor

# Each outcome's label and prediction.
OUTCOMES = {
    "true_positives": (True, True),
    "false_negatives": (True, False),
    "true_negatives": (False, False),
    "false_positives": (False, True),
}


def _as_bools(predictions: Any, labels: Any, weights: Any) -> tuple[Tensor, Tensor, Any]:
    return aligned(elementwise.cast(predictions, dtypes.bool), elementwise.cast(labels, dtypes.bool), weights)


def _count(outcome: str) -> Callable[..., Metric]:
    label, prediction = OUTCOMES[outcome]

    def function(
        labels: TensorLike,
        predictions: TensorLike,
        weights: TensorLike | None = None,
        metrics_collections: Collection[str] | None = None,
        updates_collections: Collection[str] | None = None,
        name: str | None = None,
    ) -> Metric:
        with scopes.variable_scope(name, outcome, [predictions, labels, weights]):
            predictions, labels, weights = _as_bools(predictions, labels, weights)
            matches = elementwise.logical_and(
                elementwise.equal(labels, label), elementwise.equal(predictions, prediction)
            )
            assertions.assert_type(matches, dtypes.bool)
            count = metric_variable([], dtypes.float32, name="count")
            hits = elementwise.cast(matches, dtypes.float32)
            if weights is not None:
                hits = elementwise.multiply(hits, spread_weights(weights, hits))
            metric = shaping.identity(count), updates.assign_add(count, reductions.reduce_sum(hits))
            return published(metric, metrics_collections, updates_collections)

    docstring = (
        f"The weighted count so far of cases with the prediction {prediction} and the label {label}, and its update."
    )
    return named(function, outcome, docstring)


true_positives, false_negatives, true_negatives, false_positives = map(_count, OUTCOMES)


def _share(part: Tensor, rest: Tensor, name: str) -> Tensor:
    return gathering.where(elementwise.greater(part + rest, 0), elementwise.div(part, part + rest), 0, name)


def rate(called: str, part: Builder, rest: Builder) -> Callable[..., Metric]:
    """The metric part / (part + rest), of two counts."""

    def function(
        labels: TensorLike,
        predictions: TensorLike,
        weights: TensorLike | None = None,
        metrics_collections: Collection[str] | None = None,
        updates_collections: Collection[str] | None = None,
        name: str | None = None,
    ) -> Metric:
        with scopes.variable_scope(name, called, [predictions, labels, weights]):
            predictions, labels, weights = _as_bools(predictions, labels, weights)
            counts = (count(labels, predictions, weights) for count in (part, rest))
            return published(derived(_share, *counts), metrics_collections, updates_collections)

    docstring = f"""`{part.__name__} / ({part.__name__} + {rest.__name__})` so far, and the update that adds a batch.

    Labels and predictions are cast to bool, so apply a threshold to scores first.
    """
    return named(function, called, docstring)


precision = rate("precision", true_positives, false_positives)
recall = rate("recall", true_positives, false_negatives)
