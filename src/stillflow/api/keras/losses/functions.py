"""The loss of each example. All but Huber's reduce the last axis."""

from __future__ import annotations

from stillflow.api.flow.conditionals import smart_cond
from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


def _alike(y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
    predicted = tf.convert_to_tensor(y_pred)
    return tf.cast(y_true, predicted.dtype), predicted


def _positive(x: Tensor, at_most: float | None = None) -> Tensor:
    return K.clip(x, K.epsilon(), at_most)


def mean_squared_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of the squared differences."""
    wanted, got = _alike(y_true, y_pred)
    return K.mean(tf.squared_difference(got, wanted), -1)


def mean_absolute_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of the absolute differences."""
    wanted, got = _alike(y_true, y_pred)
    return K.mean(tf.abs(got - wanted), -1)


def mean_absolute_percentage_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of the absolute differences, in percent of the targets."""
    wanted, got = _alike(y_true, y_pred)
    return 100.0 * K.mean(tf.abs((wanted - got) / _positive(tf.abs(wanted))), -1)


def mean_squared_logarithmic_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean squared difference between `log(1 + y_pred)` and `log(1 + y_true)`."""
    logarithms = [tf.log(_positive(each) + 1.0) for each in reversed(_alike(y_true, y_pred))]
    return K.mean(tf.squared_difference(*logarithms), -1)


def _margin_shortfall(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    labels, got = _alike(y_true, y_pred)
    are_bits = tf.reduce_all(tf.logical_or(tf.equal(labels, 0), tf.equal(labels, 1)))
    signs = smart_cond(are_bits, lambda: 2.0 * labels - 1.0, lambda: labels)
    return tf.maximum(1.0 - signs * got, 0.0)


def hinge(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `max(1 - y_true * y_pred, 0)`. Labels that are all 0 or 1 stand for -1 and 1."""
    return K.mean(_margin_shortfall(y_true, y_pred), -1)


def squared_hinge(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """As `hinge`, with each term squared."""
    return K.mean(tf.square(_margin_shortfall(y_true, y_pred)), -1)


def categorical_hinge(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """How far the right class is from leading the best wrong one by 1."""
    wanted, got = _alike(y_true, y_pred)
    right = tf.reduce_sum(wanted * got, -1)
    return tf.maximum(0.0, tf.reduce_max((1.0 - wanted) * got, -1) - right + 1.0)


def huber_loss(y_true: TensorLike, y_pred: TensorLike, delta: float = 1.0) -> Tensor:
    """For each element: quadratic in errors up to `delta`, and linear beyond."""
    distance = tf.abs(tf.subtract(tf.cast(y_pred, K.floatx()), tf.cast(y_true, K.floatx())))
    near = tf.minimum(distance, delta)
    beyond = tf.subtract(distance, near)
    return tf.add(
        tf.multiply(tf.convert_to_tensor(0.5, near.dtype), tf.multiply(near, near)), tf.multiply(delta, beyond)
    )


def logcosh(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `log(cosh(error))`, in a form that does not overflow."""
    wanted, got = _alike(y_true, y_pred)
    error = got - wanted
    return K.mean(error + tf.nn.softplus(-2.0 * error) - tf.log(tf.convert_to_tensor(2.0, error.dtype, "Log/x")), -1)


def _smoothed(labels: Tensor, amount: TensorLike, is_binary: bool) -> Tensor:
    moved = tf.convert_to_tensor(amount, labels.dtype)

    def smooth() -> Tensor:
        classes = None if is_binary else tf.cast(tf.shape(labels)[1], labels.dtype)
        return labels * (1.0 - moved) + (0.5 * moved if is_binary else moved / classes)

    return smart_cond(moved, smooth, lambda: labels)


def categorical_crossentropy(
    y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False, label_smoothing: TensorLike = 0
) -> Tensor:
    """The cross-entropy for one-hot targets, of which `label_smoothing` is spread over all classes."""
    wanted, got = _alike(y_true, y_pred)
    targets = _smoothed(wanted, label_smoothing, is_binary=False)
    return K.categorical_crossentropy(targets, got, from_logits)


def sparse_categorical_crossentropy(
    y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """The cross-entropy for targets that are class numbers."""
    return K.sparse_categorical_crossentropy(y_true, tf.convert_to_tensor(y_pred), from_logits, axis)


def binary_crossentropy(
    y_true: TensorLike, y_pred: TensorLike, from_logits: bool = False, label_smoothing: TensorLike = 0
) -> Tensor:
    """The mean cross-entropy of independent yes-or-no predictions."""
    wanted, got = _alike(y_true, y_pred)
    targets = _smoothed(wanted, label_smoothing, is_binary=True)
    return K.mean(K.binary_crossentropy(targets, got, from_logits), -1)


def kullback_leibler_divergence(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The sum of `y_true * log(y_true / y_pred)`."""
    wanted, got = (_positive(each, 1) for each in _alike(y_true, y_pred))
    return tf.reduce_sum(wanted * tf.log(wanted / got), -1)


def poisson(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """The mean of `y_pred - y_true * log(y_pred)`."""
    wanted, got = _alike(y_true, y_pred)
    return K.mean(got - wanted * tf.log(got + K.epsilon()), -1)


def cosine_proximity(y_true: TensorLike, y_pred: TensorLike, axis: int = -1) -> Tensor:
    """The cosine of the angle between the two. As in TensorFlow 1.15, it is not negated."""
    return tf.reduce_sum(tf.nn.l2_normalize(y_true, axis) * tf.nn.l2_normalize(y_pred, axis), axis)


mse = MSE = mean_squared_error
mae = MAE = mean_absolute_error
mape = MAPE = mean_absolute_percentage_error
msle = MSLE = mean_squared_logarithmic_error
kld = KLD = kullback_leibler_divergence
cosine = cosine_similarity = cosine_proximity
