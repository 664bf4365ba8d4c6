"""Projections that an optimizer applies to a weight after each step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras import serialization
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier
from stillflow.core.tensor import Tensor

Axes = int | Sequence[int]


class Constraint:
    """Subclasses map a weight to the nearest one that is allowed."""

    _settings: tuple[str, ...] = ()

    def __call__(self, w: Tensor) -> Tensor:
        return w

    def get_config(self) -> Config:
        """The arguments that make an equal constraint."""
        return {name: getattr(self, name) for name in type(self)._settings}


def _norms(w: Tensor, axis: Axes) -> Tensor:
    return K.sqrt(tf.reduce_sum(tf.square(w), axis, keepdims=True))


def _rescaled(w: Tensor, norms: Tensor, wanted: Tensor) -> Tensor:
    return w * (wanted / (K.epsilon() + norms))


class MaxNorm(Constraint):
    """Shrinks the vectors along `axis` that are longer than `max_value`."""

    _settings = ("max_value", "axis")

    def __init__(self, max_value: float = 2, axis: Axes = 0) -> None:
        self.max_value, self.axis = max_value, axis

    def __call__(self, w: Tensor) -> Tensor:
        norms = _norms(w, self.axis)
        return _rescaled(w, norms, K.clip(norms, 0, self.max_value))


class NonNeg(Constraint):
    """Sets negative elements to zero."""

    def __call__(self, w: Tensor) -> Tensor:
        return w * tf.cast(tf.greater_equal(w, 0.0), w.dtype.base_dtype)


class UnitNorm(Constraint):
    """Gives the vectors along `axis` the length 1."""

    _settings = ("axis",)

    def __init__(self, axis: Axes = 0) -> None:
        self.axis = axis

    def __call__(self, w: Tensor) -> Tensor:
        return w / (K.epsilon() + _norms(w, self.axis))


class MinMaxNorm(Constraint):
    """Moves the lengths of the vectors along `axis` into a range: all the way, or by the share `rate`."""

    _settings = ("min_value", "max_value", "rate", "axis")

    def __init__(self, min_value: float = 0.0, max_value: float = 1.0, rate: float = 1.0, axis: Axes = 0) -> None:
        self.min_value, self.max_value, self.rate, self.axis = min_value, max_value, rate, axis

    def __call__(self, w: Tensor) -> Tensor:
        norms = _norms(w, self.axis)
        allowed = K.clip(norms, self.min_value, self.max_value)
        return _rescaled(w, norms, self.rate * allowed + (1 - self.rate) * norms)


class RadialConstraint(Constraint):
    """Gives each ring of a square 2D convolution kernel one value, taken from the kernel's diagonal."""

    def __call__(self, w: Tensor) -> Tensor:
        if w.shape.rank != 4 or w.shape[0].value != w.shape[1].value:
            raise ValueError(f"RadialConstraint is for square kernels of rank 4, not the shape {w.shape}.")
        side = w.shape[0].value
        distance = np.abs(2 * np.arange(side) - (side - 1)) // 2
        ring = np.maximum.outer(distance, distance)
        # TensorFlow's choice of diagonal elements, which is off centre by one for an odd side.
        source = np.where(ring == 0, max(side // 2 - 1, 0), side // 2 + ring - side % 2)
        return tf.gather_nd(w, np.stack([source, source], -1))


_SPELLINGS = {
    MaxNorm: "max_norm maxnorm",
    NonNeg: "non_neg nonneg",
    UnitNorm: "unit_norm unitnorm",
    MinMaxNorm: "min_max_norm",
    RadialConstraint: "radial_constraint",
}
_BY_NAME = {name: kind for kind, others in _SPELLINGS.items() for name in (kind.__name__, *others.split())}


def serialize(constraint: Identifier | None) -> Any:
    """The constraint's class and config."""
    return serialization.serialize_keras_object(constraint)


def deserialize(config: str | Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    """Undoes `serialize`."""
    return serialization.deserialize_keras_object(config, _BY_NAME, custom_objects, "constraint")


def get(identifier: Identifier | None) -> Any:
    """The constraint that a name, a config, a callable or None stands for."""
    return serialization.resolve(identifier, _BY_NAME, "constraint")
