"""Initializers by name, and the three whose defaults differ in Keras."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.keras import serialization
from stillflow.api.variables import initializers
from stillflow.core.dtypes import float32
from stillflow.core.kinds import DTypeLike, Identifier


class RandomUniform(initializers.RandomUniform):
    """Draws evenly from a range, by default a narrow one around zero."""

    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None, dtype: DTypeLike = float32
    ) -> None:
        super().__init__(minval, maxval, seed, dtype)


class _Narrow(initializers._Bell):
    def __init__(
        self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None, dtype: DTypeLike = float32
    ) -> None:
        super().__init__(mean, stddev, seed, dtype)


class RandomNormal(_Narrow, initializers.RandomNormal):
    """Draws from a normal distribution, by default a narrow one."""


class TruncatedNormal(_Narrow, initializers.TruncatedNormal):
    """Draws from a normal distribution that is cut off at two standard deviations."""


_SPELLINGS: dict[Any, str] = {
    initializers.Zeros: "zero zeros",
    initializers.Ones: "one ones",
    initializers.Constant: "constant",
    initializers.Identity: "identity",
    initializers.Orthogonal: "orthogonal",
    initializers.VarianceScaling: "",
    initializers.GlorotNormal: "glorot_normal",
    initializers.GlorotUniform: "glorot_uniform",
    initializers.he_normal: "",
    initializers.he_uniform: "",
    initializers.lecun_normal: "",
    initializers.lecun_uniform: "",
    RandomUniform: "uniform random_uniform",
    RandomNormal: "normal random_normal",
    TruncatedNormal: "truncated_normal",
}
_BY_NAME = {name: kind for kind, others in _SPELLINGS.items() for name in (kind.__name__, *others.split())}


def serialize(initializer: Identifier) -> Any:
    """The initializer's class and config."""
    return serialization.serialize_keras_object(initializer)


def deserialize(config: str | Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    """Undoes `serialize`."""
    return serialization.deserialize_keras_object(config, _BY_NAME, custom_objects, "initializer")


def get(identifier: Identifier | None) -> Any:
    """The initializer that a name, a config, a callable or None stands for."""
    return serialization.resolve(identifier, _BY_NAME, "initializer")
