"""`TPUEstimator` with `use_tpu=False`: an Estimator that hands its functions a batch size in `params`."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stillflow.api.estimator import run_config
from stillflow.api.estimator.arguments import check_parameters, fn_args, hook_list
from stillflow.api.estimator.estimator import Estimator, ModelFn, Path
from stillflow.api.estimator.inputs import InputFn
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.estimator.warm_start import WarmStart
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.api.train.saving_hooks import StepCounterHook
from stillflow.api.variables.variable import Variable
from stillflow.core.graph import Graph
from stillflow.formats import protos

if TYPE_CHECKING:
    from stillflow.api.summary.writer import FileWriter


class InputPipelineConfig:
    """The ways of dealing input to a TPU's cores."""

    PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2, BROADCAST, SLICED = range(1, 6)


_ConfigFields = namedtuple(
    "_ConfigFields",
    "iterations_per_loop num_shards num_cores_per_replica per_host_input_for_training tpu_job_name "
    "initial_infeed_sleep_secs input_partition_dims eval_training_input_configuration "
    "experimental_host_call_every_n_steps",
    defaults=(2, None, None, True, None, None, None, InputPipelineConfig.PER_HOST_V1, 1),
)
_SpecFields = namedtuple(
    "_SpecFields",
    "mode predictions loss train_op eval_metrics export_outputs scaffold_fn host_call training_hooks evaluation_hooks "
    "prediction_hooks",
    defaults=(None, None, None, None, None, None, None, None, None, None),
)


class TPUConfig(_ConfigFields):
    """How work would be spread over a TPU. As in 1.15, none of it matters on a CPU or GPU."""

    def __new__(cls, *args: Any, **kwargs: Any) -> TPUConfig:
        config = super().__new__(cls, *args, **kwargs)
        if isinstance(per_host := config.per_host_input_for_training, bool):
            way = InputPipelineConfig.PER_HOST_V1 if per_host else InputPipelineConfig.PER_SHARD_V1
            return config._replace(per_host_input_for_training=way)
        return config


class RunConfig(run_config.RunConfig):
    """A run configuration with a `TPUConfig`."""

    tpu_config = run_config.Setting[TPUConfig]()
    cluster = run_config.Fact[None]()

    def __init__(
        self,
        tpu_config: TPUConfig | None = None,
        evaluation_master: str | None = None,
        master: str | None = None,
        cluster: None = None,
        **kwargs: Any,
    ) -> None:
        if cluster:
            raise NotImplementedError("Stillflow leaves out TPUs and their clusters; pass cluster=None.")
        super().__init__(**kwargs)
        self._tpu_config, self._cluster = tpu_config or TPUConfig(), None
        self._master = master or self._master
        self._evaluation_master = evaluation_master or self._evaluation_master or self._master


class _AlsoRunHook(SessionRunHook):
    def __init__(self, fetches: Any) -> None:
        self._fetches = fetches

    def begin(self) -> None:
        self._opening = tf.contrib.summary.summary_writer_initializer_op()

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._opening)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._fetches)


def _called(pair: tuple[Callable[..., Any], Any]) -> Any:
    function, tensors = pair
    return function(**tensors) if isinstance(tensors, dict) else function(*tensors)


class TPUEstimatorSpec(_SpecFields):
    """An `EstimatorSpec` whose metrics, host call and scaffold are given as functions to be called."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for name in ("eval_metrics", "host_call"):
            match getattr(self, name):
                case None:
                    pass
                case (function, list() | tuple() | dict()) if callable(function):
                    pass
                case other:
                    raise ValueError(f"{name} must be a function and a list or dict of its tensors, not {other!r}.")

    def as_estimator_spec(self) -> EstimatorSpec:
        """Calls the functions, in the default graph."""
        metrics = self.eval_metrics and _called(self.eval_metrics)
        added = [_AlsoRunHook(_called(self.host_call))] if self.host_call else []
        hooks: Any = {key: hook_list(getattr(self, key)) + added for key in self._fields if key.endswith("_hooks")}
        scaffold = self.scaffold_fn and self.scaffold_fn()
        tensors = self.predictions, self.loss, self.train_op, metrics, self.export_outputs
        return EstimatorSpec(self.mode, *tensors, scaffold=scaffold, **hooks)


class ExamplesPerSecondHook(StepCounterHook):
    """Reports the speed in examples as well as in steps."""

    def __init__(
        self,
        batch_size: int | None,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: str | None = None,
        summary_writer: FileWriter | None = None,
    ) -> None:
        super().__init__(every_n_steps, every_n_secs, output_dir, summary_writer)
        self._batch_size = batch_size

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not self._timer.should_trigger_for_step(step := self._step(run_context.session)):
            return
        seconds, steps = self._timer.update_last_triggered_step(step)
        for tag, count in (("global_step/sec", 1), ("examples/sec", self._batch_size)):
            if seconds and count:
                logs.info("%s: %g", tag, speed := count * steps / seconds)
                if self._summary_writer:
                    self._summary_writer.add_summary(protos.Summary(value=[{"tag": tag, "simple_value": speed}]), step)


def _with_items(params: Any, **items: Any) -> Any:
    """`params` is a dict or an HParams."""
    for key, value in items.items():
        if value is None:
            continue
        if not hasattr(params, "set_hparam"):
            params[key] = value
        else:
            (params.set_hparam if key in params else params.add_hparam)(key, value)
    return params


class TPUEstimator(Estimator):
    """Runs a model that was written for a TPU, on this machine."""

    def __init__(
        self,
        model_fn: ModelFn,
        model_dir: Path | None = None,
        config: RunConfig | None = None,
        params: Any = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: Any = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: WarmStart = None,
        embedding_config_spec: None = None,
        export_saved_model_api_version: Any = None,
    ) -> None:
        if use_tpu or embedding_config_spec or not export_to_cpu:
            raise NotImplementedError(
                "Stillflow leaves out TPUs. Pass use_tpu=False, with no embedding_config_spec and with export_to_cpu "
                "left on, and the same model runs on this machine."
            )
        if not isinstance(config, RunConfig):
            raise ValueError(f"A TPUEstimator needs a tf.contrib.tpu.RunConfig as config, not {config!r}.")
        if reserved := [key for key in ("batch_size", "context") if params is not None and key in params]:
            raise ValueError(f"TPUEstimator sets params[{reserved[0]!r}] itself; give train_batch_size= and its like.")
        check_parameters("model_fn", model_fn, ["features", "params"], ["labels", "mode", "config"])
        super().__init__(model_fn, model_dir, config.replace(log_step_count_steps=None), params, warm_start_from)
        self._batch_sizes = {
            ModeKeys.TRAIN: train_batch_size,
            ModeKeys.EVAL: eval_batch_size,
            ModeKeys.PREDICT: predict_batch_size,
        }
        period, loop = config.log_step_count_steps, config.tpu_config.iterations_per_loop
        self._log_every_n_steps = -(-period // loop) if period and isinstance(loop, int) else period

    def _create_global_step(self, graph: Graph) -> Variable:
        with tf.variable_scope(tf.get_variable_scope(), use_resource=True, auxiliary_name_scope=False):
            return super()._create_global_step(graph)

    def _params_for(self, mode: str) -> Any:
        return _with_items(self.params, batch_size=self._batch_sizes.get(mode))

    def _call_input_fn(self, input_fn: InputFn, mode: str) -> Any:
        if "params" not in fn_args(input_fn):
            raise ValueError("A TPUEstimator's input_fn needs a parameter named 'params', which holds the batch_size.")
        return super()._call_input_fn(input_fn, mode)

    def _call_model_fn_for_export(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        return self._spec_from(features, labels, mode, self.config, _with_items(self.params, use_tpu=False))

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: run_config.RunConfig) -> EstimatorSpec:
        spec = self._spec_from(features, labels, mode, config, _with_items(self._params_for(mode), use_tpu=False))
        if mode != ModeKeys.TRAIN or not self._log_every_n_steps:
            return spec
        folder = self.model_dir if self._config.save_summary_steps else None
        speed = ExamplesPerSecondHook(self._batch_sizes[mode], self._log_every_n_steps, output_dir=folder)
        return spec._replace(training_hooks=(*spec.training_hooks, speed))
