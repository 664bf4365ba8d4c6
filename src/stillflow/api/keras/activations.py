"""The activation functions that layers know by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.serialization import deserialize_keras_object, serialize_keras_object
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier, Symbolic, TensorLike
from stillflow.core.tensor import Tensor

Activation = Callable[..., Any]
# The constants of Klambauer et al. (2017), which keep a mean of 0 and a variance of 1.
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """Turns scores into probabilities along an axis."""
    if (x.shape.rank or 0) < 2:
        raise ValueError(f"softmax needs a batch axis and at least one more, but the input has the shape {x.shape}.")
    if x.shape.rank == 2 and axis in (1, -1):
        return tf.nn.softmax(x)
    powers = tf.exp(x - tf.reduce_max(x, axis, keepdims=True))
    return powers / tf.reduce_sum(powers, axis, keepdims=True)


def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """`x` above zero, and `alpha * (exp(x) - 1)` below."""
    return K.elu(x, alpha)


def selu(x: TensorLike) -> Tensor:
    """The scaled `elu` of self-normalizing networks."""
    return SELU_SCALE * elu(x, SELU_ALPHA)


def softplus(x: TensorLike) -> Tensor:
    """`log(1 + exp(x))`."""
    return tf.nn.softplus(x)


def softsign(x: TensorLike) -> Tensor:
    """`x / (1 + |x|)`."""
    return tf.nn.softsign(x)


def relu(x: TensorLike, alpha: float = 0.0, max_value: float | None = None, threshold: float = 0) -> Tensor:
    """`x` from `threshold` up to `max_value`, with the slope `alpha` below."""
    return K.relu(x, alpha=alpha, max_value=max_value, threshold=threshold)


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent."""
    return tf.tanh(x)


def sigmoid(x: TensorLike) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return tf.sigmoid(x)


def exponential(x: TensorLike) -> Tensor:
    """`exp(x)`."""
    return tf.exp(x)


def hard_sigmoid(x: TensorLike) -> Tensor:
    """`0.2 * x + 0.5`, kept between 0 and 1."""
    return K.hard_sigmoid(x)


def linear(x: Symbolic) -> Any:
    """No activation."""
    return x


_BY_NAME = {
    function.__name__: function
    for function in (softmax, elu, selu, softplus, softsign, relu, tanh, sigmoid, exponential, hard_sigmoid, linear)
}


def serialize(activation: Activation) -> Any:
    """The function's name, or the config of a layer that serves as one."""
    return serialize_keras_object(activation)


def deserialize(name: Any, custom_objects: Mapping[str, Any] | None = None) -> Activation:
    """Undoes `serialize`."""
    known = _BY_NAME
    if isinstance(name, dict):
        from stillflow.api.keras.layers.registry import BUILT_IN as known  # type: ignore[assignment]
    return deserialize_keras_object(name, known, custom_objects, "activation function")


def get(identifier: Identifier | None) -> Activation:
    """The function that a name, a config, a callable or None stands for."""
    if isinstance(identifier, str | dict):
        return deserialize(identifier)
    if identifier is not None and not callable(identifier):
        raise TypeError(f"An activation is a function, a name or None, not {identifier!r}.")
    return linear if identifier is None else identifier
