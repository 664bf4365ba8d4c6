"""Later layers that scale, resize and normalize."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.later.stored import Stored, weight_settings
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


class Identity(Stored):
    """Passes its input on."""


class Rescaling(Stored):
    """`x * scale + offset`."""

    _defaults: ClassVar[Config] = {"scale": 1.0, "offset": 0.0}

    def call(self, inputs: Any) -> Any:
        return self._floats(inputs) * self.given.scale + self.given.offset


class Normalization(Stored):
    """Standardizes features with a mean and a variance that were given, or learned before training."""

    _defaults: ClassVar[Config] = {"axis": -1, "mean": None, "variance": None, "invert": False}

    def build(self, input_shape: Any) -> None:
        sizes = tf.TensorShape(input_shape).as_list()
        axes = sorted(axis % len(sizes) for axis in tf.nest.flatten(() if self.given.axis is None else self.given.axis))
        self._broadcast = tuple(size if axis in axes else 1 for axis, size in enumerate(sizes))
        shape = [sizes[axis] for axis in axes]
        if self.given.mean is None:
            self.mean = self.add_weight("mean", shape, K.floatx(), "zeros", trainable=False)
            self.variance = self.add_weight("variance", shape, K.floatx(), "ones", trainable=False)
            self.count = self.add_weight("count", (), tf.int64, "zeros", trainable=False)
        else:
            self.mean, self.variance = (np.ones(shape) * each for each in (self.given.mean, self.given.variance))

    def call(self, inputs: Any) -> Any:
        mean, variance = (tf.reshape(self._floats(each), self._broadcast) for each in (self.mean, self.variance))
        x, deviation = self._floats(inputs), tf.maximum(tf.sqrt(variance), K.epsilon())
        return mean + x * deviation if self.given.invert else (x - mean) / deviation


class Resizing(Stored):
    """Resizes images, as TensorFlow 2 does."""

    _defaults: ClassVar[Config] = {"height": 0, "width": 0, "interpolation": "bilinear", "crop_to_aspect_ratio": False}

    def call(self, inputs: Any) -> Any:
        if self.given.crop_to_aspect_ratio or self.given.interpolation not in ("bilinear", "bicubic", "nearest"):
            raise NotImplementedError(
                f"Stillflow lacks the kind of resizing that {self.name!r} does; supply the class."
            )
        resize = getattr(tf.image, "resize_" + self.given.interpolation.replace("nearest", "nearest_neighbor"))
        return self._floats(resize(inputs, [self.given.height, self.given.width], half_pixel_centers=True))


class Augmentation(Stored):
    """Changes images at random in training, and otherwise not at all."""

    def call(self, inputs: Any, training: Any = None) -> Any:
        def refuse() -> Tensor:
            advice = f"Stillflow runs {type(self).__name__} only for inference; augment the data before training."
            with tf.control_dependencies([tf.Assert(False, [advice])]):
                return tf.identity(images)

        images = self._floats(inputs)
        return K.in_train_phase(refuse, images, training)


class UnitNormalization(Stored):
    """Scales to a length of one along some axes."""

    _defaults: ClassVar[Config] = {"axis": -1}

    def call(self, inputs: Any) -> Any:
        return tf.nn.l2_normalize(inputs, self.given.axis)


class GroupNormalization(Stored):
    """Standardizes each sample's channels, in groups."""

    _defaults: ClassVar[Config] = {"groups": 32, "axis": -1, "epsilon": 1e-3, "center": True, "scale": True}
    _defaults |= weight_settings(gamma="ones", beta="zeros")

    def build(self, input_shape: Any) -> None:
        channels = [int(input_shape[self.given.axis])]
        self.gamma = self._weight("gamma", channels, "gamma") if self.given.scale else 1.0
        self.beta = self._weight("beta", channels, "beta") if self.given.center else 0.0

    def call(self, inputs: Any) -> Any:
        order = list(range(K.ndim(inputs)))
        order[self.given.axis], order[-1] = order[-1], order[self.given.axis]
        x = tf.transpose(inputs, order)
        channels = int(x.shape[-1])
        groups = channels if self.given.groups == -1 else self.given.groups
        grouped = tf.reshape(x, [tf.shape(x)[0], -1, groups, channels // groups])
        mean, variance = tf.nn.moments(grouped, [1, 3], keep_dims=True)
        standard = tf.reshape((grouped - mean) * tf.rsqrt(variance + self.given.epsilon), tf.shape(x))
        standard.set_shape(x.shape)
        return tf.transpose(standard * self.gamma + self.beta, order)
