"""Dense, dropout and flatten layers."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras.layers import dense as keras
from stillflow.api.keras.layers import noise, reshaping
from stillflow.api.layers.base import Layer
from stillflow.api.layers.signatures import constructor, function_of
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, FloatLike, Nest, TensorLike
from stillflow.core.tensor import Tensor

ZEROS = tf.zeros_initializer()


class Dense(keras.Dense, Layer):
    """Multiplies the last axis by a matrix."""

    __init__ = constructor(keras.Dense)


class Dropout(noise.Dropout, Layer):
    """Zeroes the share `rate` of the values, if it is called with `training`."""

    def __init__(
        self,
        rate: FloatLike = 0.5,
        noise_shape: TensorLike | None = None,
        seed: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(rate, noise_shape, seed, name=name, **kwargs)

    def call(self, inputs: Tensor, training: BoolLike | None = False) -> Nest:
        """Unlike Keras's layer, does nothing by default."""
        return super().call(inputs, training)


class Flatten(reshaping.Flatten, Layer):
    """Makes a vector of each sample."""


dense = function_of(Dense, "dense")


def dropout(
    inputs: TensorLike,
    rate: FloatLike = 0.5,
    noise_shape: TensorLike | None = None,
    seed: int | None = None,
    training: BoolLike = False,
    name: str | None = None,
) -> Tensor:
    """Makes a `Dropout` layer and applies it to `inputs`."""
    return Dropout(rate, noise_shape, seed, name)(inputs, training=training)


def flatten(inputs: TensorLike, name: str | None = None, data_format: str = "channels_last") -> Tensor:
    """Makes a `Flatten` layer and applies it to `inputs`."""
    return Flatten(data_format, name=name)(inputs)
