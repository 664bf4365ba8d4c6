"""Accuracies: 1 for each right prediction and 0 for each wrong one."""

from __future__ import annotations

from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.core.kinds import Symbolic, TensorLike
from stillflow.core.tensor import Tensor


def _counted(hits: Tensor) -> Tensor:
    return tf.cast(hits, K.floatx())


def _class_numbers(y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
    scores, labels = tf.convert_to_tensor(y_pred), tf.convert_to_tensor(y_true)
    is_column = labels.shape.ndims is not None and labels.shape.ndims == scores.shape.ndims
    return tf.squeeze(labels, [-1]) if is_column else labels, scores


def accuracy(y_true: Symbolic, y_pred: Symbolic) -> Tensor:
    """Whether each prediction equals its target."""
    y_pred.shape.assert_is_compatible_with(y_true.shape)
    return _counted(tf.equal(y_true, tf.cast(y_pred, y_true.dtype)))


def binary_accuracy(y_true: TensorLike, y_pred: Symbolic, threshold: float = 0.5) -> Tensor:
    """The share of each row's predictions that are on the target's side of `threshold`."""
    return K.mean(tf.equal(y_true, tf.cast(y_pred > tf.cast(threshold, y_pred.dtype), y_pred.dtype)), -1)


def categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """Whether the highest score is at the one-hot target."""
    return _counted(tf.equal(tf.argmax(y_true, -1), tf.argmax(y_pred, -1)))


def sparse_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """Whether the highest score is at the target's class number."""
    labels, scores = _class_numbers(y_true, y_pred)
    return _counted(tf.equal(labels, tf.cast(tf.argmax(scores, -1), labels.dtype)))


def top_k_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike, k: int = 5) -> Tensor:
    """Whether the one-hot target is among the `k` highest scores."""
    return _counted(tf.nn.in_top_k(y_pred, tf.argmax(y_true, -1), k))


def sparse_top_k_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike, k: int = 5) -> Tensor:
    """Whether the target's class number is among the `k` highest scores."""
    labels, scores = _class_numbers(y_true, y_pred)
    return _counted(tf.nn.in_top_k(scores, tf.cast(labels, tf.int32), k))
