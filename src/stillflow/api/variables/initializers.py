"""Initializers: objects that build a variable's first value from its shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.array import creation
from stillflow.api.random import sampling
from stillflow.core.conversion import constant
from stillflow.core.dtypes import DType, as_dtype, float32
from stillflow.core.kinds import DTypeLike, FloatLike, TensorLike
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

# The standard deviation of a unit normal that is cut off at two.
_TRUNCATED_STDDEV = 0.87962566103423978


class Initializer:
    """Subclasses define `__call__`. Those here define `_build`, and list their arguments in `_config`."""

    dtype: DType = float32
    _config: tuple[str, ...] = ()
    # Version 2's initializers draw their numbers in another way.
    _sampling: Any = sampling

    def __call__(
        self,
        shape: TensorShape | Sequence[int | Dimension],
        dtype: DTypeLike | None = None,
        partition_info: object = None,
    ) -> Tensor:
        return self._build(shape, self.dtype if dtype is None else dtype, partition_info)

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes an equal initializer."""
        return {name: self.dtype.name if name == "dtype" else getattr(self, name) for name in self._config}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Initializer:
        """An initializer made from what `get_config` gave."""
        return cls(**config)


def _floating(dtype: Any) -> DType:
    if not as_dtype(dtype).is_floating:
        raise ValueError(f"Expected floating point type, got {dtype}.")
    return as_dtype(dtype)


def _whole_shape(shape: Any, partition_info: Any) -> list[int]:
    return [int(extent) for extent in (shape if partition_info is None else partition_info.full_shape)]


class _Filled(Initializer):
    _config = ("dtype",)

    def __init__(self, dtype: DTypeLike = float32) -> None:
        self.dtype = as_dtype(dtype)


class Zeros(_Filled):
    """Starts a variable at zero."""

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        return creation.zeros(shape, dtype)


class Ones(_Filled):
    """Starts a variable at one."""

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        return creation.ones(shape, dtype)


class Constant(Initializer):
    """Starts a variable at `value`: a scalar, or elements in row order, of which the last fills any that are left."""

    _config = ("value", "dtype")

    def __init__(self, value: TensorLike = 0, dtype: DTypeLike = float32, verify_shape: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise TypeError(
                f"The value of a constant initializer is a number, a list or an array, not a {type(value).__name__}. "
                "A tensor can be get_variable's initializer itself."
            )
        self.value, self.dtype, self._verify_shape = value, as_dtype(dtype), verify_shape

    def __call__(
        self,
        shape: TensorShape | Sequence[int | Dimension],
        dtype: DTypeLike | None = None,
        partition_info: object = None,
        verify_shape: bool | None = None,
    ) -> Tensor:
        verify_shape = self._verify_shape if verify_shape is None else verify_shape
        return constant(self.value, self.dtype if dtype is None else dtype, shape, verify_shape=verify_shape)


class RandomUniform(Initializer):
    """Draws evenly from [`minval`, `maxval`). For floats, `maxval` defaults to 1."""

    _config = ("minval", "maxval", "seed", "dtype")

    def __init__(
        self,
        minval: FloatLike = 0,
        maxval: FloatLike | None = None,
        seed: int | None = None,
        dtype: DTypeLike = float32,
    ) -> None:
        self.minval, self.maxval, self.seed, self.dtype = minval, maxval, seed, as_dtype(dtype)

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        return self._sampling.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


class _Bell(Initializer):
    _config = ("mean", "stddev", "seed", "dtype")

    def __init__(
        self, mean: FloatLike = 0.0, stddev: FloatLike = 1.0, seed: int | None = None, dtype: DTypeLike = float32
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, _floating(dtype)


class RandomNormal(_Bell):
    """Draws from a normal distribution."""

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        return self._sampling.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(_Bell):
    """Draws from a normal distribution, and draws again what lies over two `stddev` from the mean."""

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        return self._sampling.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


class UniformUnitScaling(Initializer):
    """Draws evenly within `factor * sqrt(3 / n)` of zero, where `n` is the product of all extents but the last."""

    _config = ("factor", "seed", "dtype")

    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: DTypeLike = float32) -> None:
        self.factor, self.seed, self.dtype = factor, seed, _floating(dtype)

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        limit = math.sqrt(3 / max(math.prod(_whole_shape(shape, partition_info)[:-1]), 1)) * self.factor
        return self._sampling.random_uniform(shape, -limit, limit, dtype, self.seed)


def compute_fans(shape: TensorShape | Sequence[int | Dimension]) -> tuple[int, int]:
    """How many inputs feed one output of a weight of this shape, and how many outputs one input feeds."""
    extents = [int(extent) for extent in shape]
    if len(extents) < 2:
        return math.prod(extents), math.prod(extents)
    return math.prod(extents[:-1]), math.prod(extents[:-2]) * extents[-1]


class VarianceScaling(Initializer):
    """Draws around zero with the variance `scale / n`.

    By `mode`, `n` is the weight's number of inputs, its number of outputs, or their mean. The distribution "normal" is
    truncated.
    """

    _config: tuple[str, ...] = ("scale", "mode", "distribution", "seed", "dtype")

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: DTypeLike = float32,
    ) -> None:
        if scale <= 0:
            raise ValueError(f"scale must be positive, not {scale}.")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"mode is 'fan_in', 'fan_out' or 'fan_avg', not {mode!r}.")
        if distribution.lower() not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
            raise ValueError(f"distribution is 'truncated_normal', 'untruncated_normal' or 'uniform': {distribution!r}")
        self.scale, self.mode, self.distribution = scale, mode, distribution.lower()
        self.seed, self.dtype = seed, _floating(dtype)

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        fan_in, fan_out = compute_fans(_whole_shape(shape, partition_info))
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        variance = self.scale / max(fan, 1)
        if self.distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return self._sampling.random_uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return self._sampling.random_normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
        return self._sampling.truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_STDDEV, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    """Draws evenly within `sqrt(6 / (fan_in + fan_out))` of zero. `get_variable` uses it by default for floats."""

    _config = ("seed", "dtype")

    def __init__(self, seed: int | None = None, dtype: DTypeLike = float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Draws from a truncated normal distribution with the variance `2 / (fan_in + fan_out)`."""

    _config = ("seed", "dtype")

    def __init__(self, seed: int | None = None, dtype: DTypeLike = float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    """An initializer that draws from a truncated normal distribution with the variance `1 / fan_in`."""
    return VarianceScaling(1.0, seed=seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    """An initializer that draws evenly within `sqrt(3 / fan_in)` of zero."""
    return VarianceScaling(1.0, distribution="uniform", seed=seed)


def he_normal(seed: int | None = None) -> VarianceScaling:
    """An initializer that draws from a truncated normal distribution with the variance `2 / fan_in`."""
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    """An initializer that draws evenly within `sqrt(6 / fan_in)` of zero."""
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


class Orthogonal(Initializer):
    """A random orthogonal matrix times `gain`. All axes but the last count as its rows."""

    _config = ("gain", "seed", "dtype")

    def __init__(self, gain: FloatLike = 1.0, seed: int | None = None, dtype: DTypeLike = float32) -> None:
        self.gain, self.seed, self.dtype = gain, seed, _floating(dtype)

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"An orthogonal initializer needs two dimensions or more, not the shape {shape}.")
        rows, columns = math.prod(map(int, shape[:-1])), int(shape[-1])
        q, r = raw.Qr(
            self._sampling.random_normal((max(rows, columns), min(rows, columns)), dtype=dtype, seed=self.seed)
        )
        # With these signs every orthogonal matrix is as likely as any other.
        q = q * raw.Sign(raw.DiagPart(r))
        if rows < columns:
            q = raw.Transpose(q, [1, 0], name="matrix_transpose/transpose")
        return self.gain * raw.Reshape(q, shape)


class Identity(Initializer):
    """The identity matrix times `gain`, for variables with two axes."""

    _config = ("gain", "dtype")

    def __init__(self, gain: FloatLike = 1.0, dtype: DTypeLike = float32) -> None:
        self.gain, self.dtype = gain, _floating(dtype)

    def _build(self, shape: Any, dtype: Any, partition_info: Any) -> Tensor:
        whole = _whole_shape(shape, partition_info)
        if len(whole) != 2:
            raise ValueError(f"An identity initializer fills a matrix, not the shape {whole}.")
        matrix = creation.eye(whole[0], whole[1], dtype=dtype)
        return self.gain * (matrix if partition_info is None else raw.Slice(matrix, partition_info.var_offset, shape))
