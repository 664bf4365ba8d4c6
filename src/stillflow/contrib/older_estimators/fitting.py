"""The older `Estimator`, with `fit`, and `SKCompat` for arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from stillflow.api.estimator import estimator, inputs
from stillflow.api.estimator.arguments import fn_args
from stillflow.api.estimator.export.receivers import ServingInputReceiver
from stillflow.api.estimator.inputs import InputFn
from stillflow.api.estimator.run_config import RunConfig
from stillflow.api.estimator.spec import EstimatorSpec, Hooks, ModeKeys
from stillflow.api.public import tf
from stillflow.api.train import global_step
from stillflow.api.train.hook_protocol import SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.contrib.older_estimators import specs
from stillflow.contrib.older_estimators.arrays import ArrayFeeder
from stillflow.contrib.older_estimators.specs import MetricSpec, ModelFnOps
from stillflow.core import nest
from stillflow.core.scopes import GraphKeys

Metrics = Mapping[Any, Any] | None


class _Runner(estimator.Estimator):
    """It reads the global step after the input is built, which the seeds of the input's ops show."""

    def _input(self, input_fn: InputFn, mode: str) -> tuple[Any, Any, list[SessionRunHook]]:
        parts = inputs.parse_input_fn_result(input_fn())
        if mode == ModeKeys.TRAIN:
            global_step.get_or_create_global_step_read()
        return parts


class _OnePassHook(SessionRunHook):
    """Ends prediction after one run, unless the input is of a kind that ends by itself."""

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        graph = run_context.session.graph
        if not (graph.get_collection(GraphKeys.QUEUE_RUNNERS) or graph.get_collection("iterators")):
            run_context.request_stop()


def _source(
    x: Any, y: Any, input_fn: InputFn | None, batch_size: int | None, trains: bool = False
) -> tuple[InputFn, list[Any]]:
    """The input function, and the hook that feeds it if it is made here."""
    if (x is None) == (input_fn is None) or (input_fn and (y is not None or batch_size is not None)):
        raise ValueError("Give either an input_fn, or x with any y and batch_size.")
    if input_fn:
        return input_fn, []
    return (feeder := ArrayFeeder(x, y, batch_size, trains)).input_fn, [feeder]


def _added_metrics(metrics: Metrics, features: Any, labels: Any, predictions: Any) -> dict[str, Any]:
    """A metric is a MetricSpec, or a function under a name or under a name and a prediction's key."""
    added = {}
    for key, metric in (metrics or {}).items():
        name, source = key if isinstance(key, tuple) else (key, None)
        spec = metric if isinstance(metric, MetricSpec) else MetricSpec(metric, source)
        added[name] = spec.create_metric_ops(features, labels, predictions)
    return added


def with_estimator(monitors: Hooks, owner: Any) -> list[SessionRunHook]:
    """Tells those monitors that ask which Estimator they watch."""
    for monitor in (listed := list(monitors or ())):
        if hasattr(monitor, "set_estimator"):
            monitor.set_estimator(owner)
    return listed


class Estimator:
    """Its model function takes features and labels first, and gives `ModelFnOps` or (predictions, loss, train_op)."""

    def __init__(
        self,
        model_fn: Callable[..., Any],
        model_dir: estimator.Path | None = None,
        config: RunConfig | None = None,
        params: Any = None,
        feature_engineering_fn: Callable[[Any, Any], tuple[Any, Any]] | None = None,
    ) -> None:
        if params is not None and "params" not in fn_args(model_fn):
            raise ValueError("params were given, but model_fn has no parameter named 'params'.")
        self._model_fn, self.params, self._engineer = model_fn, params, feature_engineering_fn
        self._runner = _Runner(self._spec, model_dir, config or specs.RunConfig())
        self.model_dir, self.config = self._runner.model_dir, self._runner.config
        self.get_variable_names, self.get_variable_value = (
            self._runner.get_variable_names,
            self._runner.get_variable_value,
        )
        self._metrics: Metrics = None
        self._labels: Any = None

    def _spec(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        if mode != ModeKeys.PREDICT:
            self._labels = labels
        elif self._labels is not None:
            # Model functions of that time compute their loss in every mode.
            labels = nest.map_structure(lambda each: tf.placeholder(each.dtype, [None, *each.shape[1:]]), self._labels)
        if self._engineer:
            features, labels = self._engineer(features, labels)
        offered = {"mode": mode, "params": self.params, "config": self.config, "model_dir": self.model_dir}
        ops = self._model_fn(
            features, labels, **{key: offered[key] for key in fn_args(self._model_fn) if key in offered}
        )
        if not isinstance(ops, ModelFnOps | EstimatorSpec):
            ops = ModelFnOps(mode, *ops)
        metrics = ops.eval_metric_ops
        if mode == ModeKeys.EVAL:
            metrics = metrics | _added_metrics(self._metrics, features, labels, ops.predictions)
            # The Estimator adds this one itself.
            metrics.pop("loss", None)
        ops = ops._replace(eval_metric_ops=metrics)
        return ops if isinstance(ops, EstimatorSpec) else ops.estimator_spec()

    def _checkpoint(self, given: str | None = None) -> str:
        if not (path := given or self._runner.latest_checkpoint()):
            raise specs.NotFittedError(f"There is no checkpoint in {self.model_dir}; call fit first.")
        return path

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        monitors: Hooks = None,
        max_steps: int | None = None,
    ) -> Estimator:
        """Trains on from the newest checkpoint. Arrays are shuffled, and without a `batch_size` fed whole."""
        input_fn, feeding = _source(x, y, input_fn, batch_size, trains=True)
        self._runner.train(input_fn, feeding + with_estimator(monitors, self), steps, max_steps)
        return self

    def partial_fit(
        self, x: Any = None, y: Any = None, input_fn: InputFn | None = None, steps: int = 1, **options: Any
    ) -> Estimator:
        """`fit`, for one step by default."""
        return self.fit(x, y, input_fn, steps, **options)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        feed_fn: Callable[[], Any] | None = None,
        batch_size: int | None = None,
        steps: int | None = None,
        metrics: Metrics = None,
        name: str | None = None,
        checkpoint_path: str | None = None,
        hooks: Hooks = None,
        log_progress: bool = True,
    ) -> dict[str, Any]:
        """The model's own metrics and those given."""
        input_fn, feeding = _source(x, y, input_fn, batch_size)
        feeding += [tf.train.FeedFnHook(feed_fn)] if feed_fn else []
        self._metrics = metrics
        return self._runner.evaluate(
            input_fn, steps, [*(hooks or ()), *feeding], self._checkpoint(checkpoint_path), name
        )

    def predict(
        self,
        x: Any = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        outputs: Iterable[str] | None = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        """The predictions for each example or, if not `as_iterable`, all in one array or dict of arrays."""
        input_fn, feeding = _source(x, None, input_fn, batch_size)
        by_example, hooks = as_iterable and not iterate_batches, feeding or [_OnePassHook()]
        results = self._runner.predict(input_fn, outputs, hooks, self._checkpoint(), by_example)
        if as_iterable:
            return results
        with contextlib.closing(results):  # type: ignore[type-var]
            batches: Iterator[Any] = results if feeding else iter([next(results)])
            return nest.map_structure(lambda *parts: np.concatenate(parts), *batches)

    def export_savedmodel(
        self,
        export_dir_base: estimator.Path,
        serving_input_fn: Callable[[], Any],
        default_output_alternative_key: None = None,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        checkpoint_path: str | None = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        """Writes a SavedModel with the signatures that `tf.estimator` would give it."""
        if default_output_alternative_key is not None:
            raise NotImplementedError("Output alternatives are not supported; use tf.estimator's export_outputs.")

        def receiver() -> ServingInputReceiver:
            made = serving_input_fn()
            return made if isinstance(made, ServingInputReceiver) else ServingInputReceiver(made[0], made[2])

        self._labels, path = None, self._checkpoint(checkpoint_path)
        return self._runner.export_savedmodel(
            export_dir_base, receiver, assets_extra, as_text, path, strip_default_attrs
        )


class SKCompat:
    """An older Estimator with the methods of scikit-learn's, on arrays."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator

    def fit(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = 128,
        steps: int | None = None,
        max_steps: int | None = None,
        monitors: Hooks = None,
    ) -> SKCompat:
        """Trains on shuffled batches."""
        self._estimator.fit(x, y, None, steps, batch_size, monitors, max_steps)
        return self

    def score(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = 128,
        steps: int | None = None,
        metrics: Metrics = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """The metrics over all rows."""
        return self._estimator.evaluate(x, y, batch_size=batch_size, steps=steps, metrics=metrics, name=name)

    def predict(self, x: Any, batch_size: int | None = 128, outputs: Iterable[str] | None = None) -> Any:
        """The predictions for all rows, in one array or dict of arrays."""
        return Estimator.predict(self._estimator, x, None, batch_size, outputs, as_iterable=False)
