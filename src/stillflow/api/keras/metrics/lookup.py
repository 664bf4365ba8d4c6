"""Metrics by name and from their configs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.keras.losses import functions as losses
from stillflow.api.keras.losses.lookup import defined_in
from stillflow.api.keras.metrics import functions
from stillflow.api.keras.metrics.base import Metric
from stillflow.api.keras.serialization import deserialize_keras_object, serialize_keras_object
from stillflow.core.kinds import Identifier


def serialize(metric: Any) -> Any:
    """A function's name, or an object's class name and config."""
    return serialize_keras_object(metric)


def deserialize(config: str | Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    """The metric that `serialize` described."""
    known = defined_in(losses, functions)
    if not isinstance(config, str) or config not in known:
        from stillflow.api.keras.metrics import classes, confusion, means

        known |= defined_in(classes, confusion, means)
    return deserialize_keras_object(config, known, custom_objects, "metric function")


def get(identifier: Identifier | None) -> Any:
    """A metric, given itself, its name or its config."""
    if isinstance(identifier, str | dict):
        return deserialize(identifier)
    if not callable(identifier):
        raise ValueError(f"A metric is a function, a Metric, a name or a config, not {identifier!r}.")
    return identifier


def clone_metric(metric: Any) -> Any:
    """An equal metric with totals of its own. A function or a name needs no copy."""
    return type(metric).from_config(metric.get_config()) if isinstance(metric, Metric) else metric


def clone_metrics(metrics: Any) -> Any:
    """`clone_metric` throughout a list or a dictionary."""
    if isinstance(metrics, Mapping):
        return {key: clone_metrics(each) for key, each in metrics.items()}
    return [clone_metrics(each) for each in metrics] if isinstance(metrics, list | tuple) else clone_metric(metrics)
