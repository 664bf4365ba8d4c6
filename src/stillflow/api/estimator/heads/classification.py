"""Heads that choose one class of two, one of many, or any number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.estimator.export.outputs import ClassificationOutput, ExportOutput, RegressionOutput
from stillflow.api.estimator.heads import checks
from stillflow.api.estimator.heads.base import KERAS_BATCH_MEAN, LossFn, Named, SingleHead
from stillflow.api.estimator.heads.checks import WeightColumn
from stillflow.api.estimator.heads.keys import MetricKeys
from stillflow.api.estimator.heads.keys import PredictionKeys as Keys
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor
from stillflow.core.tensor import Tensor

Vocabulary = Sequence[str] | None


def _for_each_example(row: Any, batch: Tensor) -> Tensor:
    return tf.tile(tf.expand_dims(row, 0), [tf.shape(batch)[0], 1])


class _ClassHead(SingleHead):
    def _describe_classes(self, count: int, vocabulary: Vocabulary, thresholds: Sequence[float] | None = None) -> None:
        if not isinstance(vocabulary, list | tuple | None):
            raise ValueError(f"label_vocabulary must be a list of strings, not {vocabulary!r}.")
        if not all(0 < each < 1 for each in thresholds or ()):
            raise ValueError(f"thresholds must lie between 0 and 1, not {thresholds}.")
        self._n_classes, self._label_vocabulary, self._thresholds = count, vocabulary, tuple(thresholds or ())

    def _ids_of(self, labels: Any) -> Any:
        if (labels.dtype == tf.string) != (self._label_vocabulary is not None):
            raise ValueError(
                f"The labels are {labels.dtype.name}. Give a label_vocabulary for strings, and only for them."
            )
        if self._label_vocabulary is None:
            return labels
        table = tf.python.ops.lookup_ops.index_table_from_tensor(tuple(self._label_vocabulary), name="class_id_lookup")
        return table.lookup(labels)

    def _class_names(self, batch: Tensor) -> Tensor:
        return _for_each_example(self._label_vocabulary or [str(each) for each in range(self._n_classes)], batch)

    def _choice(self, scores: Tensor) -> Named:
        """The predictions of a head that picks the class of the highest score."""
        best = tf.expand_dims(tf.argmax(scores, -1, Keys.CLASS_IDS), -1)
        if self._label_vocabulary:
            lookups = tf.python.ops.lookup_ops
            named = lookups.index_to_string_table_from_tensor(
                self._label_vocabulary, name="class_string_lookup"
            ).lookup(best)
        else:
            named = tf.as_string(best, name="str_classes")
        return {
            Keys.PROBABILITIES: tf.nn.softmax(scores, name=Keys.PROBABILITIES),
            Keys.CLASS_IDS: best,
            Keys.CLASSES: named,
            Keys.ALL_CLASS_IDS: _for_each_example(tf.range(self._n_classes), scores),
            Keys.ALL_CLASSES: self._class_names(scores),
        }

    def _served(self, predictions: Named) -> dict[str, ExportOutput]:
        scores = predictions[Keys.PROBABILITIES]
        return {"classification": ClassificationOutput(scores, self._class_names(scores))}

    def _areas(self, labels: Tensor, chances: Tensor, weights: Any, suffix: str = "") -> Named:
        between = "careful_interpolation" if self._is_for_keras else "trapezoidal"
        return {
            MetricKeys.AUC + suffix: tf.metrics.auc(labels, chances, weights),
            MetricKeys.AUC_PR + suffix: tf.metrics.auc(labels, chances, weights, curve="PR", summation_method=between),
        }

    def _at_thresholds(self, labels: Tensor, chances: Tensor, weights: Any) -> Named:
        metrics = {}
        for threshold in self._thresholds:
            above = chances > threshold
            accepted = tf.cast(above if self._is_for_keras else chances >= threshold, tf.float32)
            metrics[MetricKeys.ACCURACY_AT_THRESHOLD % threshold] = tf.metrics.accuracy(labels, accepted, weights)
            metrics[MetricKeys.PRECISION_AT_THRESHOLD % threshold] = tf.metrics.precision(labels, above, weights)
            metrics[MetricKeys.RECALL_AT_THRESHOLD % threshold] = tf.metrics.recall(labels, above, weights)
        return metrics


class BinaryClassHead(_ClassHead):
    """Two classes from one logit, with sigmoid cross entropy."""

    def __init__(
        self,
        weight_column: WeightColumn = None,
        thresholds: Sequence[float] | None = None,
        label_vocabulary: Vocabulary = None,
        loss_reduction: str = KERAS_BATCH_MEAN,
        loss_fn: LossFn = None,
        name: str | None = None,
    ) -> None:
        super().__init__(1, weight_column, loss_reduction, loss_fn, name)
        self._describe_classes(2, label_vocabulary, thresholds)

    def _labels(self, labels: Any, logits: Tensor) -> Tensor:
        return checks.in_range(tf.cast(self._ids_of(checks.dense_labels(labels, logits, 1)), tf.float32), 2)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return tf.nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def _predictions(self, logits: Tensor) -> Named:
        both = tf.concat([tf.zeros_like(logits), logits], -1, "two_class_logits")
        return {Keys.LOGITS: logits, Keys.LOGISTIC: tf.sigmoid(logits, Keys.LOGISTIC), **self._choice(both)}

    def _served(self, predictions: Named) -> dict[str, ExportOutput]:
        return {**super()._served(predictions), "regression": RegressionOutput(predictions[Keys.LOGISTIC])}

    def _metrics(self, labels: Tensor, predictions: Named, weights: Any) -> Named:
        chances, chosen = predictions[Keys.LOGISTIC], predictions[Keys.CLASS_IDS]
        positives = tf.metrics.mean(labels, weights)
        return {
            MetricKeys.ACCURACY: tf.metrics.accuracy(labels, chosen, weights),
            MetricKeys.PRECISION: tf.metrics.precision(labels, chosen, weights),
            MetricKeys.RECALL: tf.metrics.recall(labels, chosen, weights),
            MetricKeys.PREDICTION_MEAN: tf.metrics.mean(chances, weights),
            MetricKeys.LABEL_MEAN: positives,
            MetricKeys.ACCURACY_BASELINE: tuple(tf.maximum(share, 1 - share) for share in positives),
            **self._areas(labels, chances, weights),
            **self._at_thresholds(labels, chances, weights),
        }


class MultiClassHead(_ClassHead):
    """One of three or more classes, with softmax cross entropy."""

    def __init__(
        self,
        n_classes: int,
        weight_column: WeightColumn = None,
        label_vocabulary: Vocabulary = None,
        loss_reduction: str = KERAS_BATCH_MEAN,
        loss_fn: LossFn = None,
        name: str | None = None,
    ) -> None:
        if n_classes is None or n_classes < 3:
            raise ValueError(f"n_classes must be 3 or more for this head, and 2 for a binary one, not {n_classes}.")
        super().__init__(n_classes, weight_column, loss_reduction, loss_fn, name)
        self._describe_classes(n_classes, label_vocabulary)

    def _labels(self, labels: Any, logits: Tensor) -> Tensor:
        ids = self._ids_of(checks.dense_labels(labels, logits, 1))
        if not ids.dtype.is_integer:
            raise ValueError(f"The labels of a classifier must be integers, not {ids.dtype.name}; cast them.")
        return checks.in_range(ids if ids.dtype == tf.int64 else tf.cast(ids, tf.int32), self._n_classes)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.squeeze(labels, [-1]), logits=logits)
        return tf.expand_dims(losses, -1)

    def _predictions(self, logits: Tensor) -> Named:
        return {Keys.LOGITS: logits, **self._choice(logits)}

    def _metrics(self, labels: Tensor, predictions: Named, weights: Any) -> Named:
        return {MetricKeys.ACCURACY: tf.metrics.accuracy(labels, predictions[Keys.CLASS_IDS], weights)}


class MultiLabelHead(_ClassHead):
    """Any number of classes for each example. Labels are rows of 0 and 1, or a sparse tensor of ids or names."""

    def __init__(
        self,
        n_classes: int,
        weight_column: WeightColumn = None,
        thresholds: Sequence[float] | None = None,
        label_vocabulary: Vocabulary = None,
        loss_reduction: str = KERAS_BATCH_MEAN,
        loss_fn: LossFn = None,
        classes_for_class_based_metrics: Sequence[int | str] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(n_classes, weight_column, loss_reduction, loss_fn, name)
        self._describe_classes(n_classes, label_vocabulary, thresholds)
        if n_classes is None or n_classes < 2 or len(label_vocabulary or range(n_classes)) != n_classes:
            raise ValueError(f"n_classes must be 2 or more, and the length of any label_vocabulary, not {n_classes}.")
        ids = {key: place for keys in (range(n_classes), label_vocabulary or ()) for place, key in enumerate(keys)}
        if unknown := [each for each in classes_for_class_based_metrics or () if each not in ids]:
            raise ValueError(f"classes_for_class_based_metrics has {unknown}, which are not among the classes.")
        self._watched = [ids[each] for each in classes_for_class_based_metrics or ()]

    def _labels(self, labels: Any, logits: Tensor) -> Tensor:
        if isinstance(labels, SparseTensor):
            ids = checks.in_range(self._ids_of(labels.values), self._n_classes)
            listed = SparseTensor(labels.indices, ids, labels.dense_shape)
            labels = tf.cast(tf.sparse_to_indicator(listed, self._n_classes), tf.int64)
        return checks.in_range(checks.dense_labels(labels, logits, self._n_classes), 2)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.cast(labels, tf.float32), logits=logits)
        return tf.reduce_mean(losses, -1, keepdims=True)

    def _predictions(self, logits: Tensor) -> Named:
        return {Keys.LOGITS: logits, Keys.PROBABILITIES: tf.sigmoid(logits, Keys.PROBABILITIES)}

    def _metrics(self, labels: Tensor, predictions: Named, weights: Any) -> Named:
        chances = predictions[Keys.PROBABILITIES]
        metrics = self._areas(labels, chances, weights) | self._at_thresholds(labels, chances, weights)
        for place in self._watched:
            suffix = f"/{self._label_vocabulary[place]}" if self._label_vocabulary else f"/class{place}"
            own_labels, own_chances = labels[..., place : place + 1], chances[..., place : place + 1]
            metrics["probability_mean" + suffix] = tf.metrics.mean(own_chances, weights)
            metrics |= self._areas(own_labels, own_chances, weights, suffix)
        return metrics


def binary_or_multi_class_head(
    n_classes: int, weight_column: WeightColumn, label_vocabulary: Vocabulary, loss_reduction: str
) -> SingleHead:
    """The head of a canned classifier."""
    if n_classes == 2:
        return BinaryClassHead(weight_column, None, label_vocabulary, loss_reduction)
    return MultiClassHead(n_classes, weight_column, label_vocabulary, loss_reduction)
