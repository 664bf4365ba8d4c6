"""Layers that drop or disturb values in training, and otherwise pass them on."""

from __future__ import annotations

import math
from typing import Any

from stillflow.api.flow.conditionals import smart_cond
from stillflow.api.keras import backend as K
from stillflow.api.keras.activations import SELU_ALPHA, SELU_SCALE
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import ShapeKeeping
from stillflow.api.keras.layers import arguments
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, FloatLike, TensorLike
from stillflow.core.tensor import Tensor


class Dropout(ShapeKeeping):
    """Zeroes the share `rate` of the values, and scales up the rest. None in `noise_shape` is the input's extent."""

    _config = ("rate", "noise_shape", "seed")

    def __init__(self, rate: FloatLike, noise_shape: Any = None, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed
        self.supports_masking = True

    def _get_noise_shape(self, inputs: Tensor) -> Any:
        if self.noise_shape is None or tf.is_tensor(self.noise_shape):
            return self.noise_shape
        shape = tf.shape(inputs)
        return tf.convert_to_tensor([shape[axis] if n is None else n for axis, n in enumerate(self.noise_shape)])

    def call(self, inputs: Tensor, training: BoolLike | None = None) -> Tensor:
        """Without `training`, Keras's learning phase decides."""
        return smart_cond(
            K.learning_phase() if training is None else training,
            lambda: tf.nn.dropout(inputs, noise_shape=self._get_noise_shape(inputs), seed=self.seed, rate=self.rate),
            lambda: tf.identity(inputs),
        )


class _SpatialDropout(Dropout):
    rank: int

    def __init__(self, rate: FloatLike, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(rate, **kwargs)
        self.data_format = arguments.normalize_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _get_noise_shape(self, inputs: Tensor) -> Any:
        shape, axis = tf.shape(inputs), 1 if self.data_format == "channels_first" else self.rank + 1
        return arguments.arrange(self.data_format, shape[0], [1] * self.rank, shape[axis])

    def get_config(self) -> Config:
        """TensorFlow's config forgets the format, so it is there only if it is the unusual one."""
        return super().get_config() | ({} if self.data_format == "channels_last" else {"data_format": self.data_format})


class SpatialDropout1D(_SpatialDropout):
    """Drops whole channels of sequences."""

    rank = 1

    def __init__(self, rate: FloatLike, **kwargs: Any) -> None:
        super().__init__(rate, "channels_last", **kwargs)


class SpatialDropout2D(_SpatialDropout):
    """Drops whole channels of images."""

    rank = 2


class SpatialDropout3D(_SpatialDropout):
    """Drops whole channels of volumes."""

    rank = 3


class _Noise(ShapeKeeping):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    @staticmethod
    def _normal(inputs: Tensor, mean: float, stddev: float) -> Tensor:
        return K.random_normal(tf.shape(inputs), mean, stddev, inputs.dtype.base_dtype)


class GaussianNoise(_Noise):
    """Adds normal noise."""

    _config = ("stddev",)

    def __init__(self, stddev: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stddev = stddev

    def call(self, inputs: Tensor, training: BoolLike | None = None) -> Tensor:
        """Without `training`, Keras's learning phase decides."""
        return K.in_train_phase(lambda: inputs + self._normal(inputs, 0.0, self.stddev), inputs, training)


class GaussianDropout(_Noise):
    """Multiplies by normal noise with the mean and variance of dropout at this rate."""

    _config = ("rate",)

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate

    def call(self, inputs: Tensor, training: BoolLike | None = None) -> Tensor:
        """Without `training`, Keras's learning phase decides."""
        if not 0 < self.rate < 1:
            return inputs
        stddev = math.sqrt(self.rate / (1 - self.rate))
        return K.in_train_phase(lambda: inputs * self._normal(inputs, 1.0, stddev), inputs, training)


class AlphaDropout(_Noise):
    """Dropout for `selu`: it drops to that function's lower limit, and keeps the mean and the variance."""

    _config = ("rate",)

    def __init__(
        self, rate: float, noise_shape: TensorLike | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Tensor, training: BoolLike | None = None) -> Tensor:
        """Without `training`, Keras's learning phase decides."""
        if not 0 < self.rate < 1:
            return inputs
        shape, floor = self.noise_shape or tf.shape(inputs), -SELU_ALPHA * SELU_SCALE
        gain = 1 / math.sqrt((1 - self.rate) * (1 + self.rate * floor**2))

        def dropped() -> Tensor:
            keep = tf.cast(tf.greater_equal(K.random_uniform(shape, seed=self.seed), self.rate), inputs.dtype)
            return gain * (inputs * keep + floor * (1 - keep)) + -gain * floor * self.rate

        return K.in_train_phase(dropped, inputs, training)
