"""Distributions on the real line that are a standard one, stretched and moved."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from stillflow.api.array.creation import ones_like
from stillflow.api.array.gathering import where_v2
from stillflow.api.distributions.base import Distribution, RegisterKL, checked, next_seed
from stillflow.api.math.clipping import clip_by_value
from stillflow.api.math.elementwise import (
    digamma,
    exp,
    is_nan,
    lgamma,
    log,
    log1p,
    maximum,
    minimum,
    rsqrt,
    sigmoid,
    sign,
    sqrt,
    square,
    squared_difference,
)
from stillflow.api.nn.activations import softplus
from stillflow.api.random import sampling
from stillflow.core.conversion import constant
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

LOG_TWO_PI = math.log(2 * math.pi)


def open_uniform(shape: Any, dtype: Any, seed: int | None) -> Tensor:
    """Never zero, so that its logarithm is finite."""
    return sampling.random_uniform(shape, np.finfo(dtype.numpy).tiny, 1.0, dtype, seed)


class _LocationScale(Distribution):
    """A subclass describes its symmetric standard form."""

    loc: Tensor
    scale: Tensor
    _sized_parameters: ClassVar[tuple[str, ...]] = ("loc", "scale")
    _standard_entropy: Any
    _standard_stddev: Any

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_cdf(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return log(self._standard_cdf(z))

    def _z(self, x: Tensor) -> Tensor:
        with name_scope("standardize"):
            return (x - self.loc) / self.scale

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._standard_log_prob(self._z(x)) - log(self.scale)

    def _cdf(self, x: Tensor) -> Tensor:
        return self._standard_cdf(self._z(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(self._z(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return self._standard_cdf(-self._z(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(-self._z(x))

    def _entropy(self) -> Tensor:
        return self._spread(log(self.scale) + self._standard_entropy)

    def _mean(self) -> Tensor:
        return self._mode()

    def _mode(self) -> Tensor:
        return self._spread(self.loc)

    def _stddev(self) -> Tensor:
        return self._spread(self.scale * self._standard_stddev)


class Normal(_LocationScale):
    """The Gaussian with the mean `loc` and the standard deviation `scale`, which broadcast to the batch's shape."""

    # Policies and priors are built from these terms, so they make TensorFlow's ops, which later seeds count.
    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
    ) -> None:
        self._set_up(dict(locals()), ("scale",), loc=loc, scale=scale)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return sampling.random_normal(self._batches(n), dtype=self.dtype, seed=seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * square(self._z(x)) - (LOG_TWO_PI / 2 + log(self.scale))

    def _entropy(self) -> Tensor:
        return (LOG_TWO_PI + 1) / 2 + log(self._stddev())

    def _mode(self) -> Tensor:
        return self.loc * ones_like(self.scale)

    def _stddev(self) -> Tensor:
        return self.scale * ones_like(self.loc)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -0.5 * square(z) - LOG_TWO_PI / 2

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return 0.5 * raw.Erfc(z * -math.sqrt(0.5))

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        """Each branch sees only arguments in its own range, so that none puts a NaN in the gradient."""
        far = -20.0 if self.dtype.size == 8 else -10.0
        tail = minimum(z, far)
        u = 1 / square(tail)
        asymptote = self._standard_log_prob(tail) - log(-tail) + log1p(u * (u * (3 - 15 * u) - 1))
        lower = where_v2(z > far, log(self._standard_cdf(maximum(z, far))), asymptote)
        return where_v2(z > 0, log1p(-self._standard_cdf(-maximum(z, 0))), lower)

    def _quantile(self, p: Tensor) -> Tensor:
        """Newton's method on the lower tail, from the estimate in Abramowitz and Stegun, 26.2.22."""
        target = log(maximum(minimum(p, 1 - p), np.finfo(self.dtype.numpy).tiny))
        t = sqrt(-2 * target)
        z = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t
        for _ in range(3):
            reached = self._standard_log_cdf(z)
            z -= (reached - target) * exp(reached - self._standard_log_prob(z))
        z = where_v2((p <= 0) | (p >= 1), np.array(-math.inf, self.dtype.numpy), z)
        return where_v2(p > 0.5, -z, z) * self.scale + self.loc


class Laplace(_LocationScale):
    """Real numbers with the density `exp(-abs(x - loc) / scale) / (2 * scale)`."""

    _standard_entropy, _standard_stddev = math.log(2) + 1, math.sqrt(2)

    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Laplace",
    ) -> None:
        self._set_up(dict(locals()), ("scale",), loc=loc, scale=scale)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        u = sampling.random_uniform(self._batches(n), np.finfo(self.dtype.numpy).epsneg - 1, 1.0, self.dtype, seed)
        return self.loc - self.scale * sign(u) * log1p(-abs(u))

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -abs(z) - math.log(2)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return exp(self._standard_log_cdf(z))

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return where_v2(z < 0, z - math.log(2), log1p(-0.5 * exp(-maximum(z, 0))))


class Logistic(_LocationScale):
    """Real numbers whose cumulative distribution is `sigmoid((x - loc) / scale)`."""

    _standard_entropy, _standard_stddev = 2.0, math.pi / math.sqrt(3)

    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Logistic",
    ) -> None:
        self._set_up(dict(locals()), ("scale",), loc=loc, scale=scale)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        u = open_uniform(self._batches(n), self.dtype, seed)
        return (log(u) - log1p(-u)) * self.scale + self.loc

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z - 2 * softplus(-z)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return sigmoid(z)

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return -softplus(-z)


class StudentT(_LocationScale):
    """Student's t with `df` degrees of freedom, stretched by `scale` and moved to `loc`."""

    df: Tensor
    _sized_parameters = ("df", "loc", "scale")

    def __init__(
        self,
        df: TensorLike,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        self._set_up(dict(locals()), ("df",), df=df, loc=loc, scale=scale)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        normal, df = sampling.random_normal(self._batches(n), dtype=self.dtype, seed=seed), self._spread(self.df)
        chi_squared = sampling.random_gamma([n], 0.5 * df, 0.5, self.dtype, next_seed(seed, "student_t"))
        return normal * rsqrt(chi_squared / df) * self.scale + self.loc

    def _z(self, x: Tensor) -> Tensor:
        return (x - self.loc) / abs(self.scale)

    def _log_prob(self, x: Tensor) -> Tensor:
        return -(self.df + 1) / 2 * log1p(square(self._z(x)) / self.df) - self._log_normalizer()

    def _log_normalizer(self) -> Tensor:
        return log(abs(self.scale) * sqrt(math.pi * self.df)) + lgamma(self.df / 2) - lgamma((self.df + 1) / 2)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        x = self.df / (square(z) + self.df)
        tail = 0.5 * raw.Betainc(self.df / 2 + 0 * x, 0.5, x)
        return where_v2(z < 0, tail, 1 - tail)

    def _entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return self._spread(self._log_normalizer() + half * (digamma(half) - digamma(self.df / 2)))

    def _mean(self) -> Tensor:
        return self._where_defined(self.df > 1, self._mode())

    def _stddev(self) -> Tensor:
        finite = self._spread(abs(self.scale) * sqrt(self.df / where_v2(self.df > 2, self.df - 2, 1)))
        return self._where_defined(self.df > 1, where_v2(self.df > 2, finite, math.inf))


class Uniform(Distribution):
    """Equally likely numbers in [low, high). The bounds broadcast to the batch's shape."""

    low: Tensor
    high: Tensor
    _sized_parameters = ("low", "high")

    def __init__(
        self,
        low: TensorLike = 0.0,
        high: TensorLike = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        self._set_up(dict(locals()), low=low, high=high)
        if validate_args:
            self.low = checked(self.low, self.low < self.high, "low must be less than high")

    def range(self, name: str = "range") -> Tensor:
        """The interval's width, `high - low`."""
        with self._name_scope(name):
            return self.high - self.low

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        fractions = sampling.random_uniform(self._batches(n), dtype=self.dtype, seed=seed)
        return self.low + self.range() * fractions

    def _prob(self, x: Tensor) -> Tensor:
        return where_v2(is_nan(x), x, where_v2((x >= self.low) & (x < self.high), 1 / self.range(), 0))

    def _cdf(self, x: Tensor) -> Tensor:
        return clip_by_value((x - self.low) / self.range(), 0, 1)

    def _entropy(self) -> Tensor:
        return log(self.range())

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _variance(self) -> Tensor:
        return square(self.range()) / 12


@RegisterKL(Normal, Normal)
def _normal_divergence(a: Normal, b: Normal, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_normal_normal"):
        one, two, half = (constant(number, a.dtype) for number in (1, 2, 0.5))
        variances = square(a.scale), square(b.scale)
        ratio = variances[0] / variances[1]
        return squared_difference(a.loc, b.loc) / (two * variances[1]) + half * (ratio - one - log(ratio))
