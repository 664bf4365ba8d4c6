"""Private functions of TensorFlow's metrics that the tf-slim package calls."""

from __future__ import annotations

from typing import Any

from stillflow.api.public import tf

_OUTCOMES = {"tp": "true_positives", "fn": "false_negatives", "tn": "true_negatives", "fp": "false_positives"}


def aggregate_variable(v: Any, collections: Any) -> Any:
    value = tf.identity(v)
    tf.add_to_collections(collections or (), value)
    return value


def confusion_matrix_at_thresholds(
    labels: Any, predictions: Any, thresholds: Any, weights: Any = None, includes: Any = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The counts and their updates, each by outcome."""
    values, updates = {}, {}
    for key in includes or _OUTCOMES:
        count = getattr(tf.metrics, f"{_OUTCOMES[key]}_at_thresholds")
        values[key], updates[key] = count(labels, predictions, thresholds, weights)
    return values, updates
