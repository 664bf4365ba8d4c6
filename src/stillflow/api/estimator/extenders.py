"""Estimators made from others, with more metrics or more predictions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stillflow.api.estimator.arguments import call_with_named, check_parameters
from stillflow.api.estimator.estimator import Estimator
from stillflow.api.estimator.export.outputs import PredictOutput
from stillflow.api.estimator.run_config import RunConfig
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor


def _extended(estimator: Estimator, only_mode: str, changes: Callable[..., dict[str, Any]]) -> Estimator:
    def model_fn(features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        spec = estimator.model_fn(features, labels, mode, config)
        return spec._replace(**changes(spec, features, labels, config)) if mode == only_mode else spec

    return Estimator(model_fn, config=estimator.config, warm_start_from=estimator._warm_start_settings)


def add_metrics(estimator: Estimator, metric_fn: Callable[..., dict[str, Any]]) -> Estimator:
    """An Estimator on the same folder that also reports `metric_fn(features, labels, predictions, config)`."""
    check_parameters("metric_fn", metric_fn, [], ["features", "labels", "predictions", "config"])

    def changes(spec: EstimatorSpec, features: Any, labels: Any, config: RunConfig) -> dict[str, Any]:
        added = call_with_named(
            metric_fn, features=features, labels=labels, predictions=spec.predictions, config=config
        )
        return {"eval_metric_ops": spec.eval_metric_ops | added}

    return _extended(estimator, ModeKeys.EVAL, changes)


def forward_features(
    estimator: Estimator,
    keys: str | Sequence[str] | None = None,
    sparse_default_values: Mapping[str, Any] | None = None,
) -> Estimator:
    """An Estimator whose predictions carry some or all of the features along, such as each example's id."""
    names = [keys] if isinstance(keys, str) else keys
    if names is not None and not (isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)):
        raise TypeError(f"keys must be a string or a list of strings, not {keys!r}.")

    def forwarded(features: Mapping[str, Any], key: str) -> Any:
        if key not in features:
            raise ValueError(f"There is no feature {key!r} to forward; the features are {list(features)}.")
        if not isinstance(features[key], SparseTensor):
            return tf.convert_to_tensor(features[key])
        if key not in (sparse_default_values or {}):
            raise ValueError(f"The feature {key!r} is sparse; say in sparse_default_values what fills its gaps.")
        return tf.sparse_tensor_to_dense(features[key], dict(sparse_default_values or {})[key])

    def changes(spec: EstimatorSpec, features: Any, labels: Any, config: RunConfig) -> dict[str, Any]:
        if not isinstance(spec.predictions, dict):
            raise ValueError("Features can be forwarded only by a model whose predictions are a dict.")
        added = {key: forwarded(features, key) for key in (features if names is None else names)}
        if taken := added.keys() & spec.predictions.keys():
            raise ValueError(f"The predictions already have {sorted(taken)}; rename those features.")
        offered = dict(spec.export_outputs)
        for key in ("predict", "serving_default"):
            if isinstance(offered.get(key), PredictOutput):
                offered[key] = PredictOutput(offered[key].outputs | added)
        return {"predictions": spec.predictions | added, "export_outputs": offered}

    return _extended(estimator, ModeKeys.PREDICT, changes)
