"""A compiled Keras model as an `Estimator`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.estimator.estimator import Estimator, maybe_overwrite_model_dir_and_session_config
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.keras import backend as K
from stillflow.api.keras.engine import cloning
from stillflow.api.keras.training.standardizing import weights_per_output
from stillflow.api.public import tf
from stillflow.api.saving import object_graph
from stillflow.api.saving.restore_checks import OBJECT_GRAPH_KEY
from stillflow.api.saving.saveables import SaveableObject, SaveSpec
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model


def _in_order(given: Any, names: Sequence[str] | None, stem: str) -> list[Any] | None:
    if isinstance(given, Mapping):
        names = names or [f"{stem}_{index + 1}" for index in range(len(given))]
        if set(given) != set(names):
            raise KeyError(f"The input function gives {sorted(given)}, but the model's {stem}s are {list(names)}.")
        given = [given[name] for name in names]
    listed = given if isinstance(given, list | tuple) else [given]
    return None if given is None else [each if tf.is_tensor(each) else tf.convert_to_tensor(each) for each in listed]


class _Structure(SaveableObject):
    """The description of the objects, which is written and never read back."""

    def __init__(self, text: Tensor) -> None:
        super().__init__(text, [SaveSpec(text, "", OBJECT_GRAPH_KEY)], OBJECT_GRAPH_KEY)

    def restore(self, restored_tensors: Any, restored_shapes: Any) -> Any:
        return tf.no_op()


def _saver_by_object(model: Any) -> Any:
    graph, values = object_graph.describe(model)
    structure = _Structure(tf.constant(graph.SerializeToString()))
    return tf.train.Saver({key: value.saveable(key) for key, value in values.items()} | {OBJECT_GRAPH_KEY: structure})


class _ModelFunction:
    """Builds a copy of the model in the default graph."""

    def __init__(self, model: Any, custom_objects: Mapping[str, Any] | None, by_object: bool) -> None:
        self._model, self._custom_objects, self._by_object = model, custom_objects, by_object
        # Read now, while the session that holds the hyperparameters is at hand.
        try:
            several = isinstance(model.optimizer, list)
            self._optimizer_config = (
                [each.get_config() for each in model.optimizer] if several else model.optimizer.get_config()
            )
        except NotImplementedError:
            self._optimizer_config = None

    def _copy(self, mode: str, inputs: Any = None, targets: Any = None) -> Any:
        K.set_learning_phase(mode == ModeKeys.TRAIN)
        compiles = mode != ModeKeys.PREDICT
        step = tf.train.get_or_create_global_step() if compiles else None
        copy = cloning.clone_and_build_model(
            self._model,
            inputs,
            targets,
            self._custom_objects,
            compile_clone=compiles,
            in_place_reset=not self._model._is_graph_network,
            optimizer_iterations=step,
            optimizer_config=self._optimizer_config,
        )
        if self._by_object:
            copy._track_trackable(tf.train.get_global_step(), "estimator_global_step")
        return copy

    def first_checkpoint(self, config: Any) -> str:
        """A checkpoint with the model's weights, or with new ones if it has not been used."""
        folder = os.path.join(config.model_dir, "keras")
        if existing := tf.train.latest_checkpoint(folder):
            return existing
        is_used = any(hasattr(each, "_keras_initialized") for each in self._model.weights)
        weights = self._model.get_weights() if is_used else None
        os.makedirs(folder, exist_ok=True)
        with tf.Graph().as_default():
            tf.set_random_seed(config.tf_random_seed)
            tf.train.create_global_step()
            copy = self._copy(ModeKeys.TRAIN)
            copy._make_train_function()
            with tf.Session(config=config.session_config) as session:
                session.run(tf.global_variables_initializer())
                if weights:
                    copy.set_weights(weights)
                return tf.train.Saver().save(session, os.path.join(folder, "keras_model.ckpt"))

    def __call__(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        model, weights = self._model, None
        if isinstance(features, Mapping) and set(features) == {"features", "sample_weights"}:
            features, weights = features["features"], features["sample_weights"]
        names = (model.input_names, model.output_names) if model._is_graph_network else (None, None)
        if isinstance(model.inputs, dict) or (
            isinstance(features, Mapping) and not names[0] and "input_1" not in features
        ):
            inputs: Any = {name: features[name] for name in model.inputs or features}
        else:
            inputs = _in_order(features, names[0], "input")
        copy = self._copy(mode, inputs, _in_order(labels, names[1], "output"))
        predictions = dict(zip(copy.output_names, copy.outputs))
        parts: dict[str, Any] = {}
        if mode != ModeKeys.PREDICT:
            if weights is not None:
                copy._compilation.weigh_by(copy, weights_per_output(weights, copy.output_names, "sample_weights"))
            metrics = {each.name: each for each in copy._compile_metric_functions}
            parts = {"loss": copy.total_loss, "eval_metric_ops": metrics}
        if mode == ModeKeys.TRAIN:
            copy._make_train_function()
            parts["train_op"] = copy.train_function.updates_op
        if self._by_object:
            parts["scaffold"] = tf.train.Scaffold(saver=_saver_by_object(copy))
        if copy is model:
            cloning.in_place_subclassed_model_state_restoration(model)
        return EstimatorSpec(mode, predictions, **parts)


def model_to_estimator(
    keras_model: Model | None = None,
    keras_model_path: str | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    model_dir: str | None = None,
    config: Any = None,
    checkpoint_format: str = "saver",
) -> Estimator:
    """An estimator that trains copies of a compiled model, starting from its weights unless it is subclassed.

    Its checkpoints go by the variables' names, or with `checkpoint_format="checkpoint"` by the model's objects.
    """
    if (keras_model is None) == (keras_model_path is None):
        raise ValueError("Pass one of keras_model and keras_model_path.")
    if checkpoint_format not in ("saver", "checkpoint"):
        raise ValueError(f'checkpoint_format is "saver" or "checkpoint", not {checkpoint_format!r}.')
    model = tf.keras.models.load_model(keras_model_path, custom_objects) if keras_model is None else keras_model
    if not model.optimizer:
        raise ValueError("The model has no loss or optimizer yet; call model.compile(optimizer, loss) first.")
    config = maybe_overwrite_model_dir_and_session_config(config, model_dir)
    function = _ModelFunction(model, custom_objects, checkpoint_format == "checkpoint")
    start = function.first_checkpoint(config) if model._is_graph_network else None
    if start is None and model.built:
        tf.logging.warning("The estimator starts from new weights, since the model was not built from an Input.")
    return Estimator(function, config=config, warm_start_from=start)


def model_to_estimator_v2(
    keras_model: Model | None = None,
    keras_model_path: str | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    model_dir: str | None = None,
    config: Any = None,
    checkpoint_format: str = "checkpoint",
) -> Estimator:
    """`model_to_estimator`, with checkpoints by object as its default."""
    return model_to_estimator(keras_model, keras_model_path, custom_objects, model_dir, config, checkpoint_format)
