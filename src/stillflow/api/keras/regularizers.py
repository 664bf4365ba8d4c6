"""Penalties on a layer's weights or outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras import serialization
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier, TensorLike


class Regularizer:
    """Subclasses give a scalar penalty for a tensor."""

    def __call__(self, x: TensorLike) -> Any:
        return 0.0

    @classmethod
    def from_config(cls, config: Config) -> Regularizer:
        """A regularizer with these arguments."""
        return cls(**config)


class L1L2(Regularizer):
    """`l1` times the sum of magnitudes, plus `l2` times the sum of squares."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = map(K.cast_to_floatx, (l1, l2))

    def __call__(self, x: TensorLike) -> Any:
        terms = [(factor, measure) for factor, measure in ((self.l1, tf.abs), (self.l2, tf.square)) if factor]
        penalty: Any = 0.0 if terms else K.constant(0.0)
        for factor, measure in terms:
            penalty += float(factor) * tf.reduce_sum(measure(x))
        return penalty

    def get_config(self) -> Config:
        """Both factors."""
        return {"l1": float(self.l1), "l2": float(self.l2)}


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    """A penalty on magnitudes."""
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    """A penalty on squares."""
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    """A penalty on both magnitudes and squares."""
    return L1L2(l1, l2)


_BY_NAME = {"L1L2": L1L2, "l1": l1, "l2": l2, "l1_l2": l1_l2}


def serialize(regularizer: Identifier | None) -> Any:
    """The regularizer's class and config."""
    return serialization.serialize_keras_object(regularizer)


def deserialize(config: str | Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    """Undoes `serialize`."""
    return serialization.deserialize_keras_object(config, _BY_NAME, custom_objects, "regularizer")


def get(identifier: Identifier | None) -> Any:
    """The regularizer that a name, a config, a callable or None stands for."""
    return serialization.resolve(identifier, _BY_NAME, "regularizer")
