"""The part of a model that is compiled, and that runs one batch."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.backend.functions import GraphExecutionFunction
from stillflow.api.keras.engine.network import Network
from stillflow.api.keras.metrics.base import Metric
from stillflow.api.keras.training.objectives import Compilation
from stillflow.api.keras.training.standardizing import Batch, arrays_for, as_array, labelled
from stillflow.api.public import tf
from stillflow.api.tracking.containers import layers_in
from stillflow.api.tracking.trackable import Trackable, no_automatic_dependency_tracking
from stillflow.core import nest
from stillflow.core.composites import SparseTensor, SparseTensorValue, is_tensor
from stillflow.core.kinds import Nest
from stillflow.core.tensor import Tensor

TRAIN, TEST, PREDICT = "train", "test", "predict"
_TRAINING = np.array(True)


def _of_objective(name: str) -> property:
    def read(self: Compiling) -> Any:
        return self._compilation and getattr(self._compilation.current, name)

    def write(self: Compiling, value: Any) -> None:
        if self._compilation:
            setattr(self._compilation.current, name, value)

    return property(read, write, doc=f"`{name}` of the compiled model, as last used with or without sample weights.")


def _placeholder_like(example: Any, name: str) -> Any:
    if isinstance(example, SparseTensorValue) or hasattr(example, "tocoo"):
        raise ValueError(f"The input {name} is sparse, so declare it: tf.keras.Input(shape, sparse=True).")
    if is_tensor(example):
        return example
    if isinstance(example, np.ndarray) or not isinstance(example, tf.TensorSpec):
        example = as_array(example)
        dtype = tf.string if example.dtype.kind in "OSU" else tf.as_dtype(example.dtype)
        dtype, sizes = K.floatx() if dtype.is_floating else dtype, example.shape
    else:
        dtype, sizes = example.dtype, example.shape.as_list()
    return K.placeholder((None, *(sizes[1:] or (1,))), dtype=dtype, name=name)


class Compiling(Network):
    """Builds a model's loss, metrics and step functions, and checks the data that they are given."""

    optimizer: Any = None
    predict_function: Any = None
    stop_training = False
    _compilation: Any = None
    _function_kwargs: Mapping[str, Any] = {}
    _compile_metrics: Any = None
    _compile_weighted_metrics: Any = None

    total_loss = _of_objective("total_loss")
    train_function = _of_objective("train_function")
    test_function = _of_objective("test_function")
    _is_compiled = property(lambda self: self._compilation is not None)
    _targets = property(lambda self: [each.target for each in self._compilation.endpoints.values()])
    _loss_weights_list = property(lambda self: [each.loss_weight for each in self._compilation.endpoints.values()])
    _feed_targets = property(lambda self: [each.target for each in self._compilation.fed])
    _feed_sample_weights = property(lambda self: [each for each in self.sample_weights if each is not None])
    _compile_metric_functions = property(lambda self: self._compilation.metrics if self._compilation else [])

    @property
    def sample_weights(self) -> list[Tensor | None]:
        """For each fed target, the placeholder of its weights or None."""
        return self._compilation.current.weights

    @property
    def run_eagerly(self) -> bool:
        """False: a model always runs as a graph."""
        return False

    @run_eagerly.setter
    def run_eagerly(self, value: bool | None) -> None:
        if value:
            raise ValueError("Stillflow leaves out eager mode, so a model cannot run eagerly.")

    @no_automatic_dependency_tracking
    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Nest = None,
        metrics: Nest = None,
        loss_weights: Nest = None,
        sample_weight_mode: Nest = None,
        weighted_metrics: Nest = None,
        target_tensors: Nest = None,
        distribute: None = None,
        **kwargs: Any,
    ) -> None:
        """Sets how the model trains. Settings for outputs are one value for all, a list, or a dictionary by name.

        `kwargs` are passed to `Session.run`. A model that has no inputs yet is compiled when it first gets data.
        """
        if distribute is not None:
            raise NotImplementedError("Stillflow leaves out distribution strategies; use horovod.tensorflow.keras.")
        if self.dynamic:
            raise ValueError(
                "The model has a layer with dynamic=True, which needs eager mode; Stillflow leaves it out."
            )
        self.run_eagerly = kwargs.pop("run_eagerly", None)
        kwargs.pop("experimental_run_tf_function", None)  # It chooses between two loops of eager mode.
        several = isinstance(optimizer, list | tuple)
        get = tf.keras.optimizers.get
        self.optimizer = [get(each) for each in optimizer] if several else get(optimizer)
        if isinstance(self.optimizer, Trackable):
            self._track_trackable(self.optimizer, "optimizer", overwrite=True)
        self.loss, self.loss_weights, self.sample_weight_mode = loss or {}, loss_weights, sample_weight_mode
        self._compile_metrics, self._compile_weighted_metrics = metrics or [], weighted_metrics
        self._function_kwargs, self._compilation, self.predict_function = kwargs, None, None
        if self.built and self.inputs and self.outputs:
            self._build_compilation(target_tensors)

    @no_automatic_dependency_tracking
    def _build_compilation(self, target_tensors: Any) -> None:
        self._compilation = Compilation(self, target_tensors)
        self.loss_functions = self._compilation.loss_functions
        self._collected_trainable_weights = self._unique_trainable_weights

    def _added_metrics(self) -> list[Metric]:
        """Those of `add_metric`. What an inner model was compiled with is no concern of this one."""
        inner = layers_in(self._layers)
        found = [
            each._added_metrics() if isinstance(each, Compiling) else getattr(each, "metrics", []) for each in inner
        ]
        return list(dict.fromkeys([*self._metrics, *(metric for each in found for metric in each)]))

    @property
    def metrics(self) -> list[Metric]:
        """The metrics of `compile`, then those that layers have added."""
        return self._compile_metric_functions + self._added_metrics()

    def _get_training_eval_metrics(self) -> list[Metric]:
        return (self._compilation.loss_metrics if self._compilation else []) + self.metrics

    @property
    def metrics_names(self) -> list[str]:
        """The name of each number that `evaluate` gives."""
        return ["loss", *(each.name for each in self._get_training_eval_metrics())]

    def reset_metrics(self) -> None:
        """Makes all metrics forget the batches so far."""
        empty = []
        for metric in self._get_training_eval_metrics():
            if type(metric).reset_states is Metric.reset_states:
                empty += metric.empty_state()
            else:
                metric.reset_states()
        K.batch_set_value(empty)
        if self._compilation:
            self._compilation.has_totals = False

    def _assert_compile_was_called(self) -> None:
        if not self.optimizer:
            raise RuntimeError("The model has no loss or optimizer yet; call model.compile(optimizer, loss) first.")

    @no_automatic_dependency_tracking
    def _set_inputs(self, inputs: Any, outputs: Any = None, training: Any = None) -> None:
        """Gives a subclassed or unbuilt model its inputs: the given tensors, or placeholders like the given data."""
        if self.inputs:
            raise ValueError(f"The model {self.name!r} already has its inputs.")
        is_mapping, is_list = isinstance(inputs, Mapping), isinstance(inputs, list | tuple)
        examples = [inputs[key] for key in sorted(inputs)] if is_mapping else nest.flatten(inputs)
        names = sorted(inputs) if is_mapping else [f"input_{index + 1}" for index in range(len(examples))]
        tensors = [_placeholder_like(*pair) for pair in zip(examples, names)]
        if getattr(self, "_is_sequential", False) and not self.built:
            self._build_input_shape = (None,) if is_mapping else (None, *K.int_shape(tensors[0])[1:])
        self.inputs = dict(zip(names, tensors)) if is_mapping else tensors
        fed = {name: tensor for name, tensor in zip(names, tensors) if K.is_placeholder(tensor)}
        self.input_names, self._feed_input_names, self._feed_inputs = names, list(fed), list(fed.values())
        self._feed_input_shapes = [K.int_shape(each) for each in fed.values()]
        if outputs is None:
            options = (
                {"training": K.learning_phase() if training is None else training} if self._expects_training_arg else {}
            )
            try:
                outputs = self(self.inputs if is_mapping or is_list else tensors[0], **options)
            except BaseException:
                self.inputs = None
                raise
        self.outputs = nest.flatten(outputs)
        self.output_names = [f"output_{index + 1}" for index in range(len(self.outputs))]
        self.built = True

    def _build_for(self, x: Any) -> None:
        _, *others = inspect.signature(self.call).parameters.values()
        needed = [
            each.name for each in others if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
        ]
        if extra := [name for name in needed if name != "training"]:
            raise ValueError(f"Keras calls a model with its inputs and `training` only, so give {extra} defaults.")
        is_one_array = isinstance(x, list | tuple) and x and (np.isscalar(x[0]) or isinstance(x[0], list))
        self._set_inputs(np.asarray(x) if is_one_array else x)

    def _standardize_user_data(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None, checks_targets: bool = True
    ) -> Batch:
        """Checks data against the model, which is first built and compiled for it if that is still to do."""
        takes_own_tensors = not self.inputs and all(map(is_tensor, nest.flatten(x)))
        if not self.inputs:
            self._build_for(x)
        if self.optimizer and not self._compilation:
            self._build_compilation(y if takes_own_tensors and all(map(is_tensor, nest.flatten(y))) else None)
        if not self._feed_inputs and all(map(is_tensor, nest.flatten(x))):
            x, y = None, y if self._compilation and self._compilation.fed else None
        inputs = arrays_for(x, self._feed_input_names, self._feed_input_shapes if self._is_graph_network else None)
        if y is None or not self._compilation:
            return Batch(inputs, [], [])
        return labelled(
            inputs, self._compilation.fed, y, sample_weight, class_weight, checks_targets and self._is_graph_network
        )

    def _step_function(self, inputs: list[Any], updates: list[Any], name: str) -> GraphExecutionFunction:
        results = self._compilation.current.results
        metrics = [results.get(each, each._call_result) for each in self._get_training_eval_metrics()]
        feeds = [*self._feed_inputs, *self._feed_targets, *self._feed_sample_weights, *inputs]
        return K.function(feeds, [self.total_loss, *metrics], updates, name, **self._function_kwargs)

    def _make_train_function(self) -> None:
        if self.train_function is not None:
            return
        # Layers count as frozen or not as they were at `compile`, which a GAN relies on.
        now = self._get_trainable_state()
        self._set_trainable_state(self._compilation.trainable_state)
        try:
            with self.total_loss.graph.as_default():
                phase = K.symbolic_learning_phase()
                with K.name_scope("training"):
                    updates = [
                        *self._optimizer_updates(),
                        *self.get_updates_for(None),
                        *self.get_updates_for(self.inputs),
                    ]
                with K.name_scope("training"):
                    self.train_function = self._step_function([phase] * is_tensor(phase), updates, "train_function")
        finally:
            self._set_trainable_state(now)

    def _optimizer_updates(self) -> list[Any]:
        if isinstance(self.optimizer, list):
            raise ValueError("This model trains with one optimizer, but was compiled with a list of them.")
        return self.optimizer.get_updates(params=self._collected_trainable_weights, loss=self.total_loss)

    def _make_test_function(self) -> None:
        if self.test_function is None:
            with self.total_loss.graph.as_default(), K.name_scope("evaluation"):
                self.test_function = self._step_function([], self.state_updates, "test_function")

    def _make_predict_function(self) -> None:
        if self.predict_function is None:
            with self.outputs[0].graph.as_default(), K.name_scope(PREDICT):
                arguments = self._feed_inputs, list(self.outputs), self.state_updates, "predict_function"
                self.predict_function = K.function(*arguments, **self._function_kwargs)

    def _function_for(self, mode: str, is_weighted: bool) -> Any:
        if mode == PREDICT:
            self._make_predict_function()
            return self.predict_function
        if not self._compilation:
            self._build_compilation(None)
        self._compilation.select(self, is_weighted)
        if mode == TEST:
            self._make_test_function()
            return self.test_function
        self._make_train_function()
        return self.train_function

    def _prepared(self, mode: str, batch: Batch) -> tuple[Any, list[Any]]:
        """The function that runs such a batch in this mode, and its argument."""
        inputs = [
            value.toarray() if hasattr(value, "toarray") and not isinstance(key, SparseTensor) else value
            for key, value in zip(self._feed_inputs, batch.inputs)
        ]
        function = self._function_for(mode, bool(batch.weights))
        if mode == PREDICT:
            return function, inputs
        compilation = self._compilation
        if len(batch.targets) != len(compilation.fed):
            raise ValueError(f"The loss needs targets for {[each.name for each in compilation.fed]}, but got none.")
        compilation.has_totals = True
        inputs += [each.toarray() if hasattr(each, "toarray") else each for each in batch.targets] + batch.weights
        return function, [*inputs, _TRAINING] if len(function.inputs) > len(inputs) else inputs
