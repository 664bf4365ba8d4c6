"""Each loss for single elements, before weights and reduction. `tf.losses` and `tf.contrib.losses` share them."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.math import elementwise, reductions
from stillflow.api.nn import activations, classification
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.tensor import Tensor


def paired(labels: Any, predictions: Any, dtype: Any = dtypes.float32) -> tuple[Tensor, Tensor]:
    """Both in one shape and type; with `dtype` None, the predictions' type."""
    if labels is None or predictions is None:
        raise ValueError("A loss needs both labels and predictions, and one of them is None.")
    predictions = convert_to_tensor(predictions) if dtype is None else elementwise.cast(predictions, dtype)
    labels = elementwise.cast(labels, predictions.dtype)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions


def absolute(labels: Any, predictions: Any) -> Tensor:
    labels, predictions = paired(labels, predictions)
    return elementwise.abs(elementwise.subtract(predictions, labels))


def squared(labels: Any, predictions: Any) -> Tensor:
    labels, predictions = paired(labels, predictions)
    return elementwise.squared_difference(predictions, labels)


def cosine(labels: Any, predictions: Any, axis: Any, keepdims: bool) -> Tensor:
    if axis is None:
        raise ValueError("cosine_distance needs the axis along which the vectors lie.")
    labels, predictions = paired(labels, predictions)
    return 1 - reductions.reduce_sum(elementwise.multiply(predictions, labels), [axis], keepdims)


def hinge(labels: Any, logits: Any) -> Tensor:
    labels, logits = paired(labels, logits)
    ones = creation.ones_like(labels)
    signs = elementwise.subtract(2 * labels, ones)
    return activations.relu(elementwise.subtract(ones, elementwise.multiply(signs, logits)))


def huber(labels: Any, predictions: Any, delta: Any) -> Tensor:
    error = absolute(labels, predictions)
    near = elementwise.minimum(error, delta)
    beyond = elementwise.subtract(error, near)
    quadratic = elementwise.multiply(convert_to_tensor(0.5), elementwise.multiply(near, near))
    return elementwise.add(quadratic, elementwise.multiply(delta, beyond))


def logarithmic(labels: Any, predictions: Any, epsilon: Any) -> Tensor:
    labels, predictions = paired(labels, predictions)
    positives = -elementwise.multiply(labels, elementwise.log(predictions + epsilon))
    return positives - elementwise.multiply(1 - labels, elementwise.log(1 - predictions + epsilon))


def sigmoid_entropy(labels: Any, logits: Any, smoothing: float) -> Tensor:
    labels, logits = paired(labels, logits, None)
    if smoothing > 0:
        labels = labels * (1 - smoothing) + 0.5 * smoothing
    return classification.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")


def softmax_entropy(labels: Any, logits: Any, smoothing: float) -> Tensor:
    labels, logits = paired(labels, logits, None)
    if smoothing > 0:
        spread = smoothing / elementwise.cast(shaping.shape(labels)[-1], logits.dtype)
        labels = labels * (1.0 - smoothing) + spread
    labels = shaping.stop_gradient(labels, "labels_stop_gradient")
    return classification.softmax_cross_entropy_with_logits_v2(labels, logits, name="xentropy")


def sparse_softmax_entropy(labels: Tensor, logits: Any) -> Tensor:
    return classification.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
