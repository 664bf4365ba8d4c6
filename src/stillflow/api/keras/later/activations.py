"""Later activation functions."""

from __future__ import annotations

import math

from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


def swish(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`."""
    return x * tf.sigmoid(x)


def gelu(features: Tensor, approximate: bool = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution's share below `x`."""
    x = features
    inner = tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)) if approximate else tf.erf(x * math.sqrt(0.5))
    return tf.multiply(0.5 * x, 1 + inner, name)


def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return x * tf.tanh(tf.nn.softplus(x))


def hard_sigmoid_of_keras_3(x: Tensor) -> Tensor:
    """Its slope is a sixth, and no longer a fifth."""
    return tf.nn.relu6(x + 3) / 6
