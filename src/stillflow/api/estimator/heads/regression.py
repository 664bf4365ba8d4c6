"""Heads that predict numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.estimator.export.outputs import ExportOutput, RegressionOutput
from stillflow.api.estimator.heads import checks
from stillflow.api.estimator.heads.base import KERAS_BATCH_MEAN, LossFn, Named, SingleHead
from stillflow.api.estimator.heads.checks import WeightColumn
from stillflow.api.estimator.heads.keys import MetricKeys
from stillflow.api.estimator.heads.keys import PredictionKeys as Keys
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


class RegressionHead(SingleHead):
    """Squared error, unless `loss_fn` says otherwise. `inverse_link_fn` turns logits into predictions."""

    def __init__(
        self,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        loss_reduction: str = KERAS_BATCH_MEAN,
        loss_fn: LossFn = None,
        inverse_link_fn: Callable[[Tensor], Tensor] | None = None,
        name: str | None = None,
    ) -> None:
        if label_dimension < 1:
            raise ValueError(f"label_dimension must be 1 or more, not {label_dimension}.")
        super().__init__(label_dimension, weight_column, loss_reduction, loss_fn, name)
        self._loss_width, self._inverse_link_fn = label_dimension, inverse_link_fn

    def _labels(self, labels: Any, logits: Tensor) -> Tensor:
        return tf.cast(checks.dense_labels(labels, logits, self.logits_dimension), tf.float32)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return tf.squared_difference(logits, labels)

    def _predictions(self, logits: Tensor) -> Named:
        if self._inverse_link_fn is None:
            return {Keys.PREDICTIONS: logits}
        return {Keys.PREDICTIONS: self._inverse_link_fn(logits), Keys.LOGITS: logits}

    def _served(self, predictions: Named) -> dict[str, ExportOutput]:
        return {"regression": RegressionOutput(predictions[Keys.PREDICTIONS])}

    def _metrics(self, labels: Tensor, predictions: Named, weights: Any) -> Named:
        return {
            MetricKeys.PREDICTION_MEAN: tf.metrics.mean(predictions[Keys.PREDICTIONS], weights),
            MetricKeys.LABEL_MEAN: tf.metrics.mean(labels, weights),
        }


class PoissonRegressionHead(RegressionHead):
    """For counts: the logits are the logarithms of their rates."""

    def __init__(
        self,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        loss_reduction: str = KERAS_BATCH_MEAN,
        compute_full_loss: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(label_dimension, weight_column, loss_reduction, None, tf.exp, name)
        self._compute_full_loss = compute_full_loss

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return tf.nn.log_poisson_loss(labels, logits, self._compute_full_loss)


class LogisticRegressionHead(RegressionHead):
    """For labels that are probabilities."""

    def __init__(
        self, weight_column: WeightColumn = None, loss_reduction: str = KERAS_BATCH_MEAN, name: str | None = None
    ) -> None:
        super().__init__(1, weight_column, loss_reduction, None, tf.sigmoid, name)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return tf.nn.sigmoid_cross_entropy_with_logits(labels=checks.in_range(labels, 2), logits=logits)
