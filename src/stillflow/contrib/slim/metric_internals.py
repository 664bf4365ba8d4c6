"""Private functions of TensorFlow's metrics that the tf-slim package calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.metrics.thresholds import outcome_counts
from stillflow.api.public import tf
from stillflow.core.kinds import CollectionKeys, TensorLike
from stillflow.core.tensor import Tensor

_OUTCOMES = {"tp": "true_positives", "fn": "false_negatives", "tn": "true_negatives", "fp": "false_positives"}


def aggregate_variable(v: Any, collections: CollectionKeys) -> Tensor:
    """A tensor with a metric variable's value, which is also added to `collections`."""
    value = tf.identity(v)
    tf.add_to_collections(collections or (), value)
    return value


def confusion_matrix_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Any,
    weights: TensorLike | None = None,
    includes: Sequence[str] | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The counts and their updates, each by outcome."""
    keys = list(includes or _OUTCOMES)
    counts = outcome_counts(labels, predictions, thresholds, weights, [_OUTCOMES[key] for key in keys])
    values, updates = ({key: counts[_OUTCOMES[key]][part] for key in keys} for part in (0, 1))
    return values, updates
