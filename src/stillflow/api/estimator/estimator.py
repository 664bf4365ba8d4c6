"""`Estimator`: each call builds a new graph, and the weights pass between calls as checkpoints."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from stillflow.api.estimator import evaluation, training
from stillflow.api.estimator.arguments import (
    call_with_named,
    check_parameters,
    check_positive,
    fn_args,
    hook_list,
    instances_of,
)
from stillflow.api.estimator.inputs import InputFn, parse_input_fn_result
from stillflow.api.estimator.run_config import RunConfig, TaskType, default_session_config
from stillflow.api.estimator.spec import EstimatorSpec, Hooks, ModeKeys, Predictions
from stillflow.api.estimator.warm_start import WarmStart, as_settings
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.train import global_step
from stillflow.api.train.hook_protocol import SessionRunHook
from stillflow.api.train.saving_hooks import CheckpointSaverListener
from stillflow.api.variables.variable import Variable
from stillflow.core.garbage import collection_paused
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.scopes import GraphKeys

if TYPE_CHECKING:
    import numpy as np

ModelFn = Callable[..., EstimatorSpec]
Path = str | os.PathLike[str]


def verify_model_fn_args(model_fn: ModelFn | None, params: Any) -> None:
    """Refuses a model function that an Estimator could not call."""
    if model_fn is None:
        raise ValueError("An Estimator needs a model_fn.")
    required = ["features"] if params is None else ["features", "params"]
    check_parameters("model_fn", model_fn, required, sorted({"labels", "mode", "params", "config"} - {*required}))


def maybe_overwrite_model_dir_and_session_config(config: RunConfig | None, model_dir: Path | None) -> RunConfig:
    """A copy of `config` that has a folder and a session config."""
    if not isinstance(config, RunConfig | None):
        raise ValueError(f"config must be a tf.estimator.RunConfig, not {config!r}.")
    config = config or RunConfig()
    folder = os.fspath(model_dir) if model_dir else config.model_dir
    if config.model_dir not in (None, folder):
        raise ValueError(f"model_dir is {folder!r}, but {config.model_dir!r} in the RunConfig; give only one.")
    if folder is None:
        logs.warning("Using temporary folder as model directory: %s", folder := tempfile.mkdtemp())
    session_config = default_session_config() if config.session_config is None else config.session_config
    return RunConfig.replace(config, model_dir=folder, session_config=session_config)


def saved_global_step(model_dir: str) -> int:
    """The step of a folder's newest checkpoint, or 0."""
    if latest := tf.train.latest_checkpoint(model_dir):
        reader = tf.train.NewCheckpointReader(latest)
        if reader.has_tensor(GraphKeys.GLOBAL_STEP):
            return int(reader.get_tensor(GraphKeys.GLOBAL_STEP))
    return 0


def _selected(predictions: Predictions, keys: Iterable[str] | None) -> Predictions:
    if not keys:
        return predictions
    if not isinstance(predictions, dict):
        raise ValueError("predict_keys needs a model whose predictions are a dict.")
    if not (kept := {key: value for key, value in predictions.items() if key in keys}):
        raise ValueError(f"None of the predict_keys {keys} is among the model's predictions, {list(predictions)}.")
    return kept


def _examples(batch: Any) -> Iterable[Any]:
    if not isinstance(batch, dict):
        return batch
    sizes = {key: value.shape[:1] if hasattr(value, "shape") else () for key, value in batch.items()}
    if len(set(sizes.values())) > 1 or () in sizes.values():
        raise ValueError(
            f"The predictions do not all have one row for each example: their first sizes are {sizes}. "
            "Pass yield_single_examples=False to get whole batches."
        )
    return (dict(zip(batch, row)) for row in zip(*batch.values()))


class Estimator:
    """Trains, evaluates, runs and exports the model that `model_fn(features, labels, mode, params, config)` builds."""

    def __init__(
        self,
        model_fn: ModelFn,
        model_dir: Path | None = None,
        config: RunConfig | None = None,
        params: Any = None,
        warm_start_from: WarmStart = None,
    ) -> None:
        verify_model_fn_args(model_fn, params)
        self._config = maybe_overwrite_model_dir_and_session_config(config, model_dir)
        self._model_dir, self._session_config = self._config.model_dir, self._config.session_config
        self._model_fn, self._params = model_fn, copy.deepcopy(params or {})
        self._warm_start_settings = as_settings(warm_start_from)
        logs.info("Using config: %s", str(vars(self._config)))

    @property
    def model_dir(self) -> str:
        """The folder of checkpoints and event files."""
        return self._model_dir

    @property
    def config(self) -> RunConfig:
        """A copy of the run configuration."""
        return copy.deepcopy(self._config)

    @property
    def params(self) -> Any:
        """A copy of the hyperparameters."""
        return copy.deepcopy(self._params)

    @property
    def model_fn(self) -> ModelFn:
        """The model function, with its params filled in."""
        return lambda features, labels, mode, config: self._call_model_fn(features, labels, mode, config)

    def latest_checkpoint(self) -> str | None:
        """The path of the newest checkpoint, if there is one."""
        return tf.train.latest_checkpoint(self._model_dir)

    def _trained_checkpoint(self) -> str:
        if not (path := self.latest_checkpoint()):
            raise ValueError(f"There is no checkpoint in {self._model_dir}; train the model first.")
        return path

    def get_variable_names(self) -> list[str]:
        """The names of all that the newest checkpoint holds."""
        return [name for name, _ in tf.train.list_variables(self._trained_checkpoint())]

    def get_variable_value(self, name: str) -> np.ndarray:
        """A variable's value in the newest checkpoint."""
        return tf.train.load_variable(self._trained_checkpoint(), name)

    def eval_dir(self, name: str | None = None) -> str:
        """The folder in which the evaluation of this name records its metrics."""
        return os.path.join(self._model_dir, f"eval_{name}" if name else "eval")

    def train(
        self,
        input_fn: InputFn,
        hooks: Hooks = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Iterable[CheckpointSaverListener] | None = None,
    ) -> Estimator:
        """Goes on from the newest checkpoint: for `steps` more, up to `max_steps` in all, or to the input's end."""
        if self._config.task_type == TaskType.EVALUATOR:
            raise ValueError("TF_CONFIG makes this process an evaluator, which does not train.")
        if steps is not None and max_steps is not None:
            raise ValueError("Give either steps or max_steps, not both.")
        check_positive(steps=steps, max_steps=max_steps)
        hooks, listeners = hook_list(hooks), instances_of(CheckpointSaverListener, saving_listeners)
        if max_steps is not None and saved_global_step(self._model_dir) >= max_steps:
            logs.info("The newest checkpoint has reached max_steps, so there is nothing to train.")
            return self
        if steps or max_steps:
            hooks.append(tf.train.StopAtStepHook(steps, max_steps))
        with Graph().as_default(), tf.device(self._config.device_fn):
            spec, input_hooks = self._build(input_fn, ModeKeys.TRAIN, self.latest_checkpoint())
            loss = training.run_training(spec, self._config, input_hooks + hooks, listeners)
        logs.info("Loss for final step: %s.", loss)
        return self

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Hooks = None,
        checkpoint_path: str | None = None,
        name: str | None = None,
    ) -> evaluation.Metrics:
        """The model's metrics, its mean `loss` and its `global_step`, over `steps` batches or the whole input."""
        check_positive(steps=steps)
        hooks, checkpoint_path = hook_list(hooks), self._checkpoint_to_use(checkpoint_path)
        with Graph().as_default():
            spec, input_hooks = self._build(input_fn, ModeKeys.EVAL, checkpoint_path)
            built = evaluation.Evaluation.of(spec, input_hooks + hooks)
            metrics = built.run(steps, checkpoint_path, self._config.evaluation_master, self._session_config)
            evaluation.record(self.eval_dir(name), metrics, checkpoint_path)
        return metrics

    def predict(
        self,
        input_fn: InputFn,
        predict_keys: Iterable[str] | None = None,
        hooks: Hooks = None,
        checkpoint_path: str | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        """Yields the predictions for each example, or for each batch, until the input ends."""
        hooks, checkpoint_path = hook_list(hooks), self._checkpoint_to_use(checkpoint_path)
        with Graph().as_default():
            spec, input_hooks = self._build(input_fn, ModeKeys.PREDICT, checkpoint_path)
            wanted = _selected(spec.predictions, predict_keys)
            creator = tf.train.ChiefSessionCreator(
                spec.scaffold, self._config.master, self._session_config, None, checkpoint_path
            )
            session = tf.train.MonitoredSession(creator, [*input_hooks, *hooks, *spec.prediction_hooks])
        # The caller's code runs between the yields, and must not find this closed graph to be the default.
        with session:
            while not session.should_stop():
                with session.graph.as_default():
                    batch = session.run(wanted)
                yield from _examples(batch) if yield_single_examples else [batch]

    def export_saved_model(
        self,
        export_dir_base: Path,
        serving_input_receiver_fn: Callable[[], Any],
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        checkpoint_path: str | None = None,
        experimental_mode: str = ModeKeys.PREDICT,
    ) -> bytes:
        """Writes a SavedModel into a new folder named by the time, and gives its path."""
        receivers = {experimental_mode: serving_input_receiver_fn}
        return self._export_all_saved_models(export_dir_base, receivers, assets_extra, as_text, checkpoint_path)

    def export_savedmodel(
        self,
        export_dir_base: Path,
        serving_input_receiver_fn: Callable[[], Any],
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        checkpoint_path: str | None = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        """The older name of `export_saved_model`."""
        receivers = {ModeKeys.PREDICT: serving_input_receiver_fn}
        return self._export_all_saved_models(
            export_dir_base, receivers, assets_extra, as_text, checkpoint_path, strip_default_attrs
        )

    def experimental_export_all_saved_models(
        self,
        export_dir_base: Path,
        input_receiver_fn_map: Mapping[str, Callable[[], Any]],
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        checkpoint_path: str | None = None,
    ) -> bytes:
        """Writes one SavedModel that has a graph for each of the modes given."""
        return self._export_all_saved_models(
            export_dir_base, input_receiver_fn_map, assets_extra, as_text, checkpoint_path
        )

    def _export_all_saved_models(
        self,
        export_dir_base: Path,
        input_receiver_fn_map: Mapping[str, Callable[[], Any]],
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        checkpoint_path: str | None = None,
        strip_default_attrs: bool = True,
    ) -> bytes:
        from stillflow.api.estimator.export import saved_models

        checkpoint_path = checkpoint_path or self.latest_checkpoint()
        if not checkpoint_path and self._warm_start_settings:
            source = self._warm_start_settings.ckpt_to_initialize_from
            checkpoint_path = tf.train.latest_checkpoint(source) if os.path.isdir(source) else source
        checkpoint_path = checkpoint_path or self._trained_checkpoint()
        with saved_models.new_export(export_dir_base, assets_extra, as_text) as (builder, folder):
            for mode in saved_models.modes_of(input_receiver_fn_map):
                with Graph().as_default():
                    self._start_graph()
                    receiver = input_receiver_fn_map[mode]()
                    spec = self._call_model_fn_for_export(receiver.features, getattr(receiver, "labels", None), mode)
                    with tf.Session(config=self._session_config) as session:
                        saved_models.add_graph(builder, session, receiver, spec, checkpoint_path, strip_default_attrs)
        return folder

    def _checkpoint_to_use(self, given: str | None) -> str | None:
        if not (path := given or self.latest_checkpoint()):
            logs.info("There is no checkpoint in %s, so the variables have their initial values.", self._model_dir)
        return path

    def _start_graph(self) -> None:
        if self._config.tf_random_seed is not None:
            tf.set_random_seed(self._config.tf_random_seed)
        self._create_and_assert_global_step(get_default_graph())

    @collection_paused()
    def _build(
        self, input_fn: InputFn, mode: str, checkpoint_path: str | None
    ) -> tuple[EstimatorSpec, list[SessionRunHook]]:
        """Fills the default graph, and gives the hooks that its input needs."""
        self._start_graph()
        features, labels, input_hooks = self._input(input_fn, mode)
        spec = self._call_model_fn(features, None if mode == ModeKeys.PREDICT else labels, mode, self.config)
        if self._warm_start_settings and not checkpoint_path:
            logs.info("Warm-starting from %s.", self._warm_start_settings.ckpt_to_initialize_from)
            tf.train.warm_start(*self._warm_start_settings)
        return spec, input_hooks

    def _input(self, input_fn: InputFn, mode: str) -> tuple[Any, Any, list[SessionRunHook]]:
        if mode == ModeKeys.TRAIN:
            global_step.get_or_create_global_step_read()
        return parse_input_fn_result(self._call_input_fn(input_fn, mode))

    def _create_global_step(self, graph: Graph) -> Variable:
        return global_step.create_global_step(graph)

    def _create_and_assert_global_step(self, graph: Graph) -> Variable:
        return self._create_global_step(graph)

    def _params_for(self, mode: str) -> Any:
        return self.params

    def _call_input_fn(self, input_fn: InputFn, mode: str) -> Any:
        with tf.device("/cpu:0"):
            return call_with_named(input_fn, mode=mode, params=self._params_for(mode), config=self.config)

    def _call_model_fn_for_export(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        return self._call_model_fn(features, labels, mode, self.config)

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        return self._spec_from(features, labels, mode, config, self._params_for(mode))

    def _spec_from(self, features: Any, labels: Any, mode: str, config: RunConfig, params: Any) -> EstimatorSpec:
        if labels is not None and "labels" not in fn_args(self._model_fn):
            raise ValueError("input_fn gives labels, but model_fn has no parameter named 'labels'.")
        logs.info("Calling model_fn.")
        spec: Any = call_with_named(
            self._model_fn, features=features, labels=labels, mode=mode, params=params, config=config
        )
        logs.info("Done calling model_fn.")
        if hasattr(spec, "as_estimator_spec"):
            spec = spec.as_estimator_spec()
        if not isinstance(spec, EstimatorSpec):
            raise ValueError(f"model_fn must return an EstimatorSpec in the mode {mode!r}, not {spec!r}.")
        return spec
