"""What all heads do alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from stillflow.api.estimator.arguments import call_with_named, check_parameters
from stillflow.api.estimator.export.outputs import DEFAULT_KEY, ExportOutput, PredictOutput
from stillflow.api.estimator.heads import checks
from stillflow.api.estimator.heads.keys import MetricKeys
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.feature_column.cache import Features
from stillflow.api.public import tf
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable

Named = dict[Any, Any]
LossFn = Callable[..., Tensor] | None
TrainOpFn = Callable[[Tensor], Any] | None

SUM, BATCH_MEAN = "weighted_sum", "weighted_sum_over_batch_size"
KERAS_BATCH_MEAN = "sum_over_batch_size"
_KERAS_REDUCTIONS = {"sum": SUM, KERAS_BATCH_MEAN: BATCH_MEAN}


class LossSpec(NamedTuple):
    """A head's loss, and what it was made from."""

    training_loss: Tensor
    unreduced_loss: Any
    weights: Any
    processed_labels: Any


def train_op_for(loss: Tensor, optimizer: Any, train_op_fn: TrainOpFn, variables: Any = None) -> Operation:
    """One step of an optimizer of tf.train or Keras, or what `train_op_fn` makes of the loss."""
    if (optimizer is None) == (train_op_fn is None):
        raise ValueError("To train, a head needs either an optimizer or a train_op_fn, and not both.")
    if train_op_fn is not None:
        return train_op_fn(loss)
    if hasattr(optimizer, "get_updates"):
        return optimizer.get_updates(loss, variables or tf.trainable_variables())[0]
    return optimizer.minimize(loss, global_step=tf.train.get_global_step(), var_list=variables)


class Head:
    """Turns logits into an `EstimatorSpec`. A subclass has a `name` and a `logits_dimension`."""

    name: Any
    logits_dimension: int

    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Nest,
        labels: Nest = None,
        optimizer: Any = None,
        train_op_fn: TrainOpFn = None,
        regularization_losses: Sequence[Tensor] | None = None,
        *,
        trainable_variables: Sequence[Variable] | None = None,
        update_ops: Sequence[Any] | None = None,
    ) -> EstimatorSpec:
        """What a model function returns."""
        given = {name: value for name, value in locals().items() if name != "self"}
        return call_with_named(self._create_tpu_estimator_spec, **given).as_estimator_spec()

    def _create_tpu_estimator_spec(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define create_estimator_spec.")


class SingleHead(Head):
    """A head with one loss for each example. Subclasses supply the labels, losses, predictions and metrics."""

    _loss_width = 1

    def __init__(
        self, width: int, weight_column: checks.WeightColumn, loss_reduction: str, loss_fn: LossFn, name: str | None
    ) -> None:
        # The heads of tf.estimator go with Keras, and name their reductions as it does; those of contrib do not.
        self._is_for_keras = loss_reduction in _KERAS_REDUCTIONS
        self._loss_reduction = _KERAS_REDUCTIONS.get(loss_reduction, loss_reduction)
        if self._loss_reduction not in tf.losses.Reduction.all() or loss_reduction == tf.losses.Reduction.NONE:
            raise ValueError(f"loss_reduction must be a tf.losses.Reduction other than NONE, not {loss_reduction!r}.")
        if loss_fn:
            check_parameters("loss_fn", loss_fn, ["labels", "logits"], ["features"])
        self.logits_dimension, self.name, self._weight_column, self._loss_fn = width, name, weight_column, loss_fn

    def _labels(self, labels: Any, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def _predictions(self, logits: Tensor) -> Named:
        raise NotImplementedError

    def _served(self, predictions: Named) -> dict[str, ExportOutput]:
        """The outputs for serialized Examples, the default first."""
        raise NotImplementedError

    def _metrics(self, labels: Tensor, predictions: Named, weights: Any) -> Named:
        raise NotImplementedError

    def _key(self, metric: str) -> str:
        return f"{metric}/{self.name}" if self.name else metric

    def predictions(self, logits: Nest, keys: Sequence[str] | None = None) -> Named:
        """All the predictions that the logits give, or those named."""
        with tf.name_scope("predictions"):
            made = self._predictions(checks.checked_logits(logits, self.logits_dimension))
        if unknown := set(keys or ()) - made.keys():
            raise ValueError(f"This head predicts {list(made)}, not {sorted(unknown)}.")
        return {key: made[key] for key in keys or made}

    def create_loss(self, features: Features, mode: str | None, logits: Nest, labels: Nest) -> LossSpec:
        """The loss to train on, and its parts."""
        logits = checks.checked_logits(logits, self.logits_dimension)
        labels = self._labels(labels, logits)
        if self._loss_fn:
            losses = call_with_named(self._loss_fn, labels=labels, logits=logits, features=features)
            losses = checks.matching("results of loss_fn", losses, logits, self._loss_width)
        else:
            losses = self._losses(labels, logits)
        weights = checks.example_weights(features, self._weight_column, logits, 1, self._loss_width)
        total = tf.losses.compute_weighted_loss(losses, weights, reduction=self._loss_reduction)
        return LossSpec(total, losses, weights, labels)

    def loss(
        self,
        labels: Nest,
        logits: Nest,
        features: Features | None = None,
        mode: str | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> Tensor:
        """The loss to train on, with the regularization losses added."""
        total = self.create_loss(features or {}, mode, logits, labels).training_loss
        return total + tf.add_n(regularization_losses) if regularization_losses else total

    def _evaluation(self, parts: LossSpec, predictions: Named, penalty: Tensor | None) -> Named:
        with tf.name_scope("metrics"):
            metrics = self._metrics(parts.processed_labels, predictions, parts.weights)
            metrics[MetricKeys.LOSS_MEAN] = tf.metrics.mean(parts.unreduced_loss, parts.weights, name="average_loss")
            if penalty is not None:
                metrics[MetricKeys.LOSS_REGULARIZATION] = tf.metrics.mean(penalty)
        return {self._key(key): metric for key, metric in metrics.items()}

    def _summarize(self, loss: Tensor, parts: LossSpec, penalty: Tensor | None) -> None:
        shown = {MetricKeys.LOSS: loss, MetricKeys.LOSS_REGULARIZATION: penalty}
        if self._loss_reduction == SUM and not self._is_for_keras:
            weight = tf.reduce_sum(parts.weights * tf.ones_like(parts.unreduced_loss))
            shown[MetricKeys.LOSS_MEAN] = parts.training_loss / weight
        with tf.name_scope(""):
            for key, value in shown.items():
                if value is not None:
                    tf.summary.scalar(self._key(key), value)

    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Nest,
        labels: Nest = None,
        optimizer: Any = None,
        train_op_fn: TrainOpFn = None,
        regularization_losses: Sequence[Tensor] | None = None,
        *,
        trainable_variables: Sequence[Variable] | None = None,
        update_ops: Sequence[Any] | None = None,
    ) -> EstimatorSpec:
        with tf.name_scope(self.name, "head"):
            predictions = self.predictions(logits)
            if mode == ModeKeys.PREDICT:
                served = self._served(predictions)
                offered = {DEFAULT_KEY: next(iter(served.values())), **served, "predict": PredictOutput(predictions)}
                return EstimatorSpec(mode, predictions, export_outputs=offered)
            parts = self.create_loss(features, mode, logits, labels)
            penalty = tf.add_n(regularization_losses) if regularization_losses else None
            loss = parts.training_loss if penalty is None else parts.training_loss + penalty
            if mode == ModeKeys.EVAL:
                return EstimatorSpec(mode, predictions, loss, None, self._evaluation(parts, predictions, penalty))
            train_op = train_op_for(loss, optimizer, train_op_fn, trainable_variables)
            if update_ops is None and not self._is_for_keras:
                update_ops = tf.get_collection(GraphKeys.UPDATE_OPS)
            self._summarize(loss, parts, penalty)
            return EstimatorSpec(mode, predictions, loss, tf.group(train_op, *update_ops) if update_ops else train_op)
