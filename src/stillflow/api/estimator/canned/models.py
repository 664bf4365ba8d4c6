"""The model functions of the canned estimators."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stillflow.api.estimator.canned.logits import (
    Activation,
    Partitioner,
    dnn_logit_fn_builder,
    linear_logit_fn_builder,
    summarize_layer,
)
from stillflow.api.estimator.estimator import ModelFn
from stillflow.api.estimator.heads.base import Head
from stillflow.api.estimator.heads.checks import WeightColumn, as_weight_column
from stillflow.api.estimator.spec import EstimatorSpec
from stillflow.api.feature_column.cache import Features
from stillflow.api.feature_column.interfaces import Column
from stillflow.api.public import tf
from stillflow.api.train.optimizer import Optimizer
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

OptimizerChoice = str | Optimizer | Callable[[], Optimizer]
Columns = Iterable[Column] | None

_OPTIMIZERS = {"Adagrad": "Adagrad", "Adam": "Adam", "Ftrl": "Ftrl", "RMSProp": "RMSProp", "SGD": "GradientDescent"}


def get_optimizer_instance(opt: OptimizerChoice, learning_rate: float | None = None) -> Optimizer:
    """An optimizer from its name, from a function that makes it, or as it is."""
    if isinstance(opt, str):
        if opt not in _OPTIMIZERS or not learning_rate:
            raise ValueError(
                f"An optimizer's name needs a learning_rate and is one of {list(_OPTIMIZERS)}, not {opt!r}."
            )
        return getattr(tf.train, f"{_OPTIMIZERS[opt]}Optimizer")(learning_rate)
    made = opt() if callable(opt) else opt
    if not isinstance(made, Optimizer):
        raise ValueError(f"The optimizer must be a name, a tf.train.Optimizer or a function that gives one: {made!r}")
    return made


def _scope(name: str, features: Features, partitioner: Partitioner = None) -> Any:
    if not isinstance(features, dict):
        raise ValueError(f"A canned estimator takes its features as a dict from keys to tensors, not {features!r}.")
    # Even in one piece, a partitioned variable is saved as a slice, and named `part_0`.
    return tf.variable_scope(name, partitioner=partitioner or tf.fixed_size_partitioner(1))


def linear_rate(most: float, columns: Sequence[Column]) -> float:
    """The default learning rate of a linear model, which falls as it gets wider."""
    return min(most, 1 / math.sqrt(len(columns)))


def dnn_model_fn(
    head: Head,
    hidden_units: Iterable[int],
    feature_columns: Columns,
    optimizer: OptimizerChoice,
    activation_fn: Activation,
    dropout: float | None,
    input_layer_partitioner: Partitioner,
    batch_norm: bool,
) -> ModelFn:
    """The model function of a network of dense layers."""
    network = (
        list(hidden_units),
        list(feature_columns or ()),
        activation_fn,
        dropout,
        input_layer_partitioner,
        batch_norm,
    )

    def model_fn(features: Features, labels: Any, mode: str) -> EstimatorSpec:
        made = get_optimizer_instance(optimizer, 0.05)
        with _scope("dnn", features):
            logits = dnn_logit_fn_builder(head.logits_dimension, *network)(features, mode)
            return head.create_estimator_spec(
                features=features, mode=mode, logits=logits, labels=labels, optimizer=made
            )

    return model_fn


def linear_model_fn(
    head: Head,
    feature_columns: Columns,
    optimizer: OptimizerChoice | None,
    partitioner: Partitioner,
    sparse_combiner: str,
) -> ModelFn:
    """The model function of a linear model."""
    columns = list(feature_columns or ())

    def model_fn(features: Features, labels: Any, mode: str) -> EstimatorSpec:
        with _scope("linear", features, partitioner):
            logits = linear_logit_fn_builder(head.logits_dimension, columns, sparse_combiner)(features)
            made = get_optimizer_instance(optimizer or "Ftrl", 0.2 if optimizer else linear_rate(0.2, columns))
            return head.create_estimator_spec(
                features=features, mode=mode, logits=logits, labels=labels, optimizer=made
            )

    return model_fn


def step_of_each(loss: Tensor, optimizers: dict[str, Optimizer]) -> Operation:
    """Trains the variables of each scope with its own optimizer, and counts that as one step."""
    steps = [each.minimize(loss, var_list=tf.trainable_variables(scope)) for scope, each in optimizers.items()]
    with tf.control_dependencies(steps):
        return tf.assign_add(tf.train.get_global_step(), 1).op


def combined_model_fn(
    head: Head,
    linear_feature_columns: Columns,
    linear_optimizer: OptimizerChoice,
    dnn_feature_columns: Columns,
    dnn_optimizer: OptimizerChoice,
    dnn_hidden_units: Iterable[int] | None,
    dnn_activation_fn: Activation,
    dnn_dropout: float | None,
    input_layer_partitioner: Partitioner,
    batch_norm: bool,
    linear_sparse_combiner: str,
) -> ModelFn:
    """The model function that adds a network's logits to a linear model's."""
    wide, deep, widths = (
        list(linear_feature_columns or ()),
        list(dnn_feature_columns or ()),
        list(dnn_hidden_units or ()),
    )
    if not wide and not deep:
        raise ValueError("Give linear_feature_columns, dnn_feature_columns, or both.")
    network = widths, deep, dnn_activation_fn, dnn_dropout, input_layer_partitioner, batch_norm

    def model_fn(features: Features, labels: Any, mode: str) -> EstimatorSpec:
        logits, optimizers = [], {}
        if deep:
            if not widths:
                raise ValueError("dnn_feature_columns need dnn_hidden_units, such as [100, 50].")
            made = get_optimizer_instance(dnn_optimizer, 0.001)
            with _scope("dnn", features) as scope:
                logits.append(dnn_logit_fn_builder(head.logits_dimension, *network)(features, mode))
            optimizers[scope.name] = made
        if wide:
            made = get_optimizer_instance(linear_optimizer, linear_rate(0.005, wide))
            with _scope("linear", features, input_layer_partitioner) as scope:
                logits.append(linear_logit_fn_builder(head.logits_dimension, wide, linear_sparse_combiner)(features))
                summarize_layer(logits[-1], scope.name)
            optimizers[scope.name] = made
        return head.create_estimator_spec(
            features=features,
            mode=mode,
            logits=sum(logits[1:], logits[0]),
            labels=labels,
            train_op_fn=lambda loss: step_of_each(loss, optimizers),
        )

    return model_fn


def baseline_model_fn(head: Head, optimizer: OptimizerChoice, weight_column: WeightColumn = None) -> ModelFn:
    """The model function whose logits are a bias alone."""
    weight_key = None if weight_column is None else as_weight_column(weight_column).key

    def model_fn(features: Features, labels: Any, mode: str) -> EstimatorSpec:
        inputs = [feature for key, feature in features.items() if key != weight_key] or list(features.values())
        count, *others = (tf.shape(feature)[0] for feature in inputs)
        with tf.variable_scope("baseline"):
            bias = tf.get_variable("bias", [head.logits_dimension], initializer=tf.zeros_initializer())
            with tf.control_dependencies([tf.assert_equal(count, other) for other in others]):
                logits = bias * tf.ones([count, head.logits_dimension])
        made = get_optimizer_instance(optimizer, 0.3)
        return head.create_estimator_spec(features=features, mode=mode, logits=logits, labels=labels, optimizer=made)

    return model_fn
