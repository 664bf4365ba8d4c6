"""The model function of the older canned estimators: a deep part, a wide part or both, under the older heads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stillflow.api.estimator.canned.logits import Activation, summarize_layer
from stillflow.api.estimator.canned.models import OptimizerChoice, get_optimizer_instance, linear_rate
from stillflow.api.estimator.heads.base import BATCH_MEAN, LossSpec, Named, SingleHead
from stillflow.api.estimator.heads.classification import binary_or_multi_class_head
from stillflow.api.estimator.heads.regression import RegressionHead
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.feature_column.cache import Features
from stillflow.api.feature_column.interfaces import Column
from stillflow.api.public import tf
from stillflow.contrib.estimator_wrappers import clip_gradients_by_norm
from stillflow.contrib.layers.column_inputs import input_from_feature_columns, weighted_sum_from_feature_columns
from stillflow.contrib.layers.columns import are_older
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


def _binary_metrics(labels: Tensor, chances: Tensor, weights: Any) -> Named:
    return {
        "labels/prediction_mean": tf.metrics.mean(chances, weights),
        "labels/actual_label_mean": tf.metrics.mean(labels, weights),
        "accuracy/baseline_label_mean": tf.metrics.mean(labels, weights),
        "auc": tf.metrics.auc(labels, chances, weights),
        "auc_precision_recall": tf.metrics.auc(labels, chances, weights, curve="PR"),
        "accuracy/threshold_0.500000_mean": tf.metrics.accuracy(labels, tf.to_float(chances >= 0.5), weights),
        "precision/positive_threshold_0.500000_mean": tf.metrics.precision(labels, chances > 0.5, weights),
        "recall/positive_threshold_0.500000_mean": tf.metrics.recall(labels, chances > 0.5, weights),
    }


@dataclass
class CannedModel:
    """A model function, with all that the canned estimators' arguments say. `n_classes` is None for a regressor."""

    # "dnn" or "linear", unless the estimator is a combined one.
    only_part: str = ""
    n_classes: int | None = None
    label_dimension: int = 1
    label_keys: Sequence[str] | None = None
    weight_column_name: str | None = None
    gradient_clip_norm: float | None = None
    linear_feature_columns: Sequence[Column] | None = None
    linear_optimizer: OptimizerChoice | None = None
    dnn_feature_columns: Sequence[Column] | None = None
    dnn_optimizer: OptimizerChoice | None = None
    dnn_hidden_units: Sequence[int] | None = None
    dnn_activation_fn: Activation = "relu"
    dnn_dropout: float | None = None
    embedding_lr_multipliers: Mapping[Column, float] | None = None
    fix_global_step_increment_bug: bool = False

    def _head(self) -> SingleHead:
        if self.n_classes is None:
            return RegressionHead(self.label_dimension, self.weight_column_name, BATCH_MEAN)
        return binary_or_multi_class_head(self.n_classes, self.weight_column_name, self.label_keys, BATCH_MEAN)

    def _deep_logits(self, features: Features, units: int, trains: bool) -> Tensor:
        layers, activation, columns = tf.contrib.layers, self.dnn_activation_fn, list(self.dnn_feature_columns or ())
        activation = getattr(tf.nn, activation) if isinstance(activation, str) else activation
        with tf.variable_scope("input_from_feature_columns") as scope:
            if are_older(columns):
                values = input_from_feature_columns(features, columns, scope=scope)
            else:
                values = tf.feature_column.input_layer(features, columns)
        widths = {f"hiddenlayer_{depth}": width for depth, width in enumerate(self.dnn_hidden_units or ())}
        for name, width in {**widths, "logits": units}.items():
            with tf.variable_scope(name) as scope:
                values = layers.fully_connected(values, width, activation if name in widths else None, scope=scope)
                if name in widths and trains and self.dnn_dropout is not None:
                    values = layers.dropout(values, 1.0 - self.dnn_dropout)
            summarize_layer(values, scope.name)
        return values

    def _wide_logits(self, features: Features, units: int) -> Tensor:
        if are_older(columns := list(self.linear_feature_columns or ())):
            return weighted_sum_from_feature_columns(features, columns, units, scope=tf.get_variable_scope())[0]
        return tf.feature_column.linear_model(features, columns, units)

    def _predictions(self, head: SingleHead, logits: Tensor) -> Named:
        if self.n_classes is None:
            return {"scores": logits[:, 0] if self.label_dimension == 1 else logits}
        made = head.predictions(logits)
        kept = {key: made[key] for key in ("logits", "logistic", "probabilities") if key in made}
        return kept | {"classes": made["classes" if self.label_keys else "class_ids"][:, 0]}

    def _metrics(self, parts: LossSpec, predictions: Named) -> Named:
        if self.n_classes is None:
            return {}
        labels, chosen = parts.processed_labels, tf.argmax(predictions["probabilities"], 1)[:, None]
        binary = _binary_metrics(labels, predictions["logistic"], parts.weights) if self.n_classes == 2 else {}
        return {"accuracy": tf.metrics.accuracy(labels, chosen, parts.weights), **binary}

    def _step(self, loss: Tensor, part: str, counts: bool) -> Operation:
        optimizer, rate = self.dnn_optimizer or "Adagrad", 0.05
        if part == "linear":
            optimizer, rate = self.linear_optimizer or "Ftrl", linear_rate(0.2, self.linear_feature_columns or ())
        if self.only_part == "linear":
            made, clipped = (
                get_optimizer_instance(optimizer, 0.2 if self.linear_optimizer else rate),
                self.gradient_clip_norm,
            )
            return (clip_gradients_by_norm(made, clipped) if clipped else made).minimize(
                loss, tf.train.get_global_step()
            )
        factors = {
            variable: factor
            for column, factor in (self.embedding_lr_multipliers or {}).items()
            for variable in tf.trainable_variables(f"{part}/input_from_feature_columns/{column.name}/")
        }
        return tf.contrib.layers.optimize_loss(
            loss,
            tf.train.get_global_step(),
            rate,
            optimizer() if callable(optimizer) else optimizer,
            gradient_multipliers=factors or None,
            clip_gradients=self.gradient_clip_norm and float(self.gradient_clip_norm),
            variables=tf.trainable_variables(part + "/"),
            name=part,
            summaries=[],
            increment_global_step=counts,
        )

    def __call__(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        features, head, logits = features if isinstance(features, dict) else {"": features}, self._head(), {}
        if self.dnn_feature_columns:
            with tf.variable_scope("dnn", partitioner=tf.fixed_size_partitioner(1)):
                logits["dnn"] = self._deep_logits(features, head.logits_dimension, mode == ModeKeys.TRAIN)
        if self.linear_feature_columns:
            with tf.variable_scope("linear", partitioner=tf.fixed_size_partitioner(1)):
                logits["linear"] = self._wide_logits(features, head.logits_dimension)
        predictions = self._predictions(head, total := tf.add_n(list(logits.values())))
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(mode, predictions)
        parts = head.create_loss(features, mode, total, labels)
        # Training follows the mean over the rows, but the loss that is shown is the mean by their weights.
        loss = parts.training_loss / tf.reduce_mean(parts.weights)
        if mode == ModeKeys.EVAL:
            return EstimatorSpec(mode, predictions, loss, eval_metric_ops=self._metrics(parts, predictions))
        # Unless that is fixed, each part counts the step.
        counts = [not (place and self.fix_global_step_increment_bug) for place in range(len(logits))]
        # This scope shows in the names of the optimizers' variables.
        kind = {None: "regression", 2: "binary_logistic"}.get(self.n_classes, "multi_class")
        with tf.variable_scope(f"{self.only_part}/{kind}_head".lstrip("/")):
            steps = [self._step(parts.training_loss, part, each) for part, each in zip(logits, counts)]
        return EstimatorSpec(mode, predictions, loss, tf.group(*steps))
