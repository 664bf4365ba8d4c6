"""From features to logits: the deep network and the linear model, with 1.15's variable names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stillflow.api.estimator.spec import ModeKeys
from stillflow.api.feature_column import dense_input, interfaces, linear
from stillflow.api.feature_column.cache import Features
from stillflow.api.feature_column.interfaces import Column
from stillflow.api.feature_column.state import StateManager
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor

Activation = Callable[[Tensor], Tensor] | str | None
Partitioner = Callable[..., Sequence[int]] | None


def summarize_layer(values: Tensor, tag: str) -> None:
    """Shows in TensorBoard how a layer's outputs are spread."""
    tf.summary.scalar(f"{tag}/fraction_of_zero_values", tf.nn.zero_fraction(values))
    tf.summary.histogram(f"{tag}/activation", values)


def _network_input(features: Features, feature_columns: Sequence[Column]) -> Tensor:
    if not interfaces.is_feature_column_v2(feature_columns):
        return dense_input.input_layer(features, feature_columns)
    columns, state = interfaces.checked_columns(feature_columns, interfaces.DenseColumn), StateManager()
    with tf.name_scope("input_layer"):
        dense_input.create_states("input_layer", columns, state)
        return dense_input.dense_features(features, columns, state)


def _dense(values: Tensor, units: int, activation: Activation, scope: Any) -> Tensor:
    initializer = tf.glorot_uniform_initializer()
    return tf.layers.Dense(units, activation, kernel_initializer=initializer, name=scope, _scope=scope)(values)


def _layer_scope(name: str) -> Any:
    with tf.variable_scope(name, use_resource=True) as scope:
        return scope


def dnn_logit_fn_builder(
    units: int,
    hidden_units: Iterable[int],
    feature_columns: Sequence[Column],
    activation_fn: Activation,
    dropout: float | None,
    input_layer_partitioner: Partitioner,
    batch_norm: bool,
) -> Callable[[Features, str], Tensor]:
    """A function from features and a mode to the logits of a network of dense layers."""
    if not hasattr(units, "__index__"):
        raise ValueError(f"units must be an integer, not {units!r}.")

    def dnn_logit_fn(features: Features, mode: str) -> Tensor:
        trains = mode == ModeKeys.TRAIN
        with tf.variable_scope("input_from_feature_columns", partitioner=input_layer_partitioner):
            values = _network_input(features, feature_columns)
        for depth, width in enumerate(hidden_units):
            values = _dense(values, width, activation_fn, scope := _layer_scope(f"hiddenlayer_{depth}"))
            if dropout is not None and trains:
                values = tf.layers.dropout(values, dropout, training=True)
            if batch_norm:
                with tf.variable_scope(scope, auxiliary_name_scope=False), tf.name_scope(scope.original_name_scope):
                    values = tf.layers.batch_normalization(
                        values, momentum=0.999, training=trains, name=f"batchnorm_{depth}"
                    )
            summarize_layer(values, scope.name)
        values = _dense(values, units, None, scope := _layer_scope("logits"))
        summarize_layer(values, scope.name)
        return values

    return dnn_logit_fn


def linear_logit_fn_builder(
    units: int, feature_columns: Sequence[Column], sparse_combiner: str = "sum"
) -> Callable[[Features], Tensor]:
    """A function from features to the logits of a linear model."""

    def linear_logit_fn(features: Features) -> Tensor:
        earlier = len(tf.global_variables())
        if interfaces.is_feature_column_v2(feature_columns):
            model = linear.LinearSum(feature_columns, units, sparse_combiner, True, tf.get_variable)
            model.create_variables("linear_model")
            with tf.name_scope("linear_model/linear_model/linear_model"):
                logits, bias = model(features), linear.parts_of(model.bias)
        else:
            older = linear.ScopedLinearModel(feature_columns, units, sparse_combiner)
            logits, bias = older(features), older.cols_to_vars()["bias"]
        if units > 1:
            tf.summary.histogram("bias", tf.concat(bias, 0))
        else:
            tf.summary.scalar("bias", bias[0][0])
        if weights := [each for each in tf.global_variables()[earlier:] if each not in bias]:
            size = sum(each.shape.num_elements() for each in weights)
            with tf.name_scope("zero_fraction"):
                zeros = 1 - tf.add_n([tf.count_nonzero(each) for each in weights]) / size
            tf.summary.scalar("fraction_of_zero_weights", zeros)
        return logits

    return linear_logit_fn
