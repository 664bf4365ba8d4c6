"""Version 2's initializers, which get their type when they are called."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from stillflow.api.random import sampling
from stillflow.api.variables import initializers
from stillflow.core.kinds import FloatLike, TensorLike
from stillflow.core.tensor import Tensor


def _stateless_if_seeded(stateful: Callable[..., Tensor], stateless: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def draw(shape: Any, first: Any = 0.0, second: Any = 1.0, dtype: Any = None, seed: int | None = None) -> Tensor:
        if seed is None:
            return stateful(shape, first, second, dtype)
        return stateless(shape, [seed, 0], first, second, dtype)

    return draw


class _Untyped(initializers.Initializer):
    # With a seed, each call gives the same numbers.
    _sampling = SimpleNamespace(
        random_uniform=_stateless_if_seeded(sampling.random_uniform, sampling.stateless_uniform),
        random_normal=_stateless_if_seeded(sampling.random_normal, sampling.stateless_normal),
        truncated_normal=_stateless_if_seeded(sampling.truncated_normal, sampling.stateless_truncated_normal),
    )

    def get_config(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_config().items() if name != "dtype"}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> initializers.Initializer:
        return cls(**{name: value for name, value in config.items() if name != "dtype"})


class Zeros(_Untyped, initializers.Zeros):
    """All zeros."""

    def __init__(self) -> None:
        super().__init__()


class Ones(_Untyped, initializers.Ones):
    """All ones."""

    def __init__(self) -> None:
        super().__init__()


class Constant(_Untyped, initializers.Constant):
    """A given value, whose own type is the default."""

    def __init__(self, value: TensorLike = 0) -> None:
        super().__init__(value)
        self.dtype = None  # type: ignore[assignment]

    def get_config(self) -> dict[str, Any]:
        return {"value": self.value}


class RandomUniform(_Untyped, initializers.RandomUniform):
    """Uniform values, by default small ones."""

    def __init__(self, minval: FloatLike = -0.05, maxval: FloatLike = 0.05, seed: int | None = None) -> None:
        super().__init__(minval, maxval, seed)


class RandomNormal(_Untyped, initializers.RandomNormal):
    """Normal values, by default small ones."""

    def __init__(self, mean: FloatLike = 0.0, stddev: FloatLike = 0.05, seed: int | None = None) -> None:
        super().__init__(mean, stddev, seed)


class TruncatedNormal(_Untyped, initializers.TruncatedNormal):
    """Normal values within two standard deviations."""

    def __init__(self, mean: FloatLike = 0.0, stddev: FloatLike = 0.05, seed: int | None = None) -> None:
        super().__init__(mean, stddev, seed)


class VarianceScaling(_Untyped, initializers.VarianceScaling):
    """Values whose variance is `scale` over the number of inputs, of outputs, or their mean."""

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal", seed: int | None = None
    ) -> None:
        super().__init__(scale, mode, distribution, seed)


class GlorotUniform(VarianceScaling):
    """Uniform values, scaled by the mean of the numbers of inputs and outputs."""

    _config = ("seed",)

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed)


class GlorotNormal(VarianceScaling):
    """The same with truncated normal values."""

    _config = ("seed",)

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed)


class Orthogonal(_Untyped, initializers.Orthogonal):
    """A random orthogonal matrix, times `gain`."""

    def __init__(self, gain: FloatLike = 1.0, seed: int | None = None) -> None:
        super().__init__(gain, seed)


def _by_inputs(scale: float, distribution: str) -> Callable[..., VarianceScaling]:
    def initializer(seed: int | None = None) -> VarianceScaling:
        return VarianceScaling(scale, "fan_in", distribution, seed)

    initializer.__doc__ = f"An initializer that draws {distribution!r} numbers with the variance `{scale:g} / fan_in`."
    return initializer


lecun_normal, lecun_uniform = _by_inputs(1.0, "truncated_normal"), _by_inputs(1.0, "uniform")
he_normal, he_uniform = _by_inputs(2.0, "truncated_normal"), _by_inputs(2.0, "uniform")
