"""Distributions of positive numbers and of proportions, which gamma variates make."""

from __future__ import annotations

from typing import Any, ClassVar

from stillflow.api.array.creation import ones_like
from stillflow.api.array.shaping import expand_dims
from stillflow.api.distributions.base import Distribution, RegisterKL, next_seed
from stillflow.api.distributions.location_scale import open_uniform
from stillflow.api.math.elementwise import digamma, lgamma, log, log1p, square
from stillflow.api.math.linalg import matrix_diag
from stillflow.api.math.reductions import reduce_all, reduce_sum
from stillflow.api.math.special import lbeta
from stillflow.api.random import sampling
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _x_log_y(x: Tensor, y: Tensor) -> Tensor:
    """Zero where both are, yet with a gradient for an x of zero."""
    return x * log(raw.SelectV2(raw.Equal(x, 0) & raw.Equal(y, 0), ones_like(y), y))


def category_covariance(probs: Tensor) -> Tensor:
    """Of the indicators of one draw."""
    return matrix_diag(probs) - expand_dims(probs, -1) * expand_dims(probs, -2)


class Gamma(Distribution):
    """Positive numbers with a density proportional to `x ** (concentration - 1) * exp(-rate * x)`."""

    _sized_parameters: ClassVar[tuple[str, ...]] = ("concentration", "rate")
    concentration: Tensor
    rate: Tensor

    def __init__(
        self,
        concentration: TensorLike,
        rate: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        self._set_up(dict(locals()), ("concentration", "rate"), concentration=concentration, rate=rate)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return sampling.random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _in_support(self, x: Tensor) -> Tensor:
        return x > 0

    def _log_prob(self, x: Tensor) -> Tensor:
        a = self.concentration
        return _x_log_y(a - 1, x) - self.rate * x - lgamma(a) + a * log(self.rate)

    def _cdf(self, x: Tensor) -> Tensor:
        return raw.Igamma(self.concentration, self.rate * x)

    def _entropy(self) -> Tensor:
        a = self.concentration
        return a - log(self.rate) + lgamma(a) + (1 - a) * digamma(a)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _variance(self) -> Tensor:
        return self.concentration / square(self.rate)

    def _mode(self) -> Tensor:
        return self._where_defined(self.concentration > 1, (self.concentration - 1) / self.rate)


class Exponential(Gamma):
    """Positive numbers with the density `rate * exp(-rate * x)`, whose mean is `1 / rate`."""

    _sized_parameters = ("rate",)

    def __init__(
        self, rate: TensorLike, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Exponential"
    ) -> None:
        self._set_up(dict(locals()), ("rate",), rate=rate)
        with self._name_scope("concentration"):
            self.concentration = raw.Cast(1.0, DstT=self.dtype)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return -log(open_uniform(self._batches(n), self.dtype, seed)) / self.rate

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self.rate * x


class Beta(Distribution):
    """Shares with a density proportional to `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`."""

    _sized_parameters = ("concentration1", "concentration0")
    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self,
        concentration1: TensorLike | None = None,
        concentration0: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        positive = ("concentration1", "concentration0")
        self._set_up(dict(locals()), positive, concentration1=concentration1, concentration0=concentration0)
        with name_scope(self.name):
            self.total_concentration = self.concentration1 + self.concentration0

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        ones = sampling.random_gamma([n], self._spread(self.concentration1), dtype=self.dtype, seed=seed)
        zeros = sampling.random_gamma([n], self._spread(self.concentration0), None, self.dtype, next_seed(seed, "beta"))
        return ones / (ones + zeros)

    def _in_support(self, x: Tensor) -> Tensor:
        return (x > 0) & (x < 1)

    def _log_normalizer(self) -> Tensor:
        return lgamma(self.concentration1) + lgamma(self.concentration0) - lgamma(self.total_concentration)

    def _expected_log_prob(self, under: Beta) -> Tensor:
        total = digamma(under.total_concentration)
        ones, zeros = digamma(under.concentration1) - total, digamma(under.concentration0) - total
        return (self.concentration1 - 1) * ones + (self.concentration0 - 1) * zeros - self._log_normalizer()

    def _log_prob(self, x: Tensor) -> Tensor:
        return _x_log_y(self.concentration1 - 1, x) + (self.concentration0 - 1) * log1p(-x) - self._log_normalizer()

    def _cdf(self, x: Tensor) -> Tensor:
        ones = self._spread(ones_like(x))
        return raw.Betainc(self.concentration1 * ones, self.concentration0 * ones, x * ones)

    def _entropy(self) -> Tensor:
        return -self._expected_log_prob(self)

    def _mean(self) -> Tensor:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Tensor:
        mean = self._mean()
        return mean * (1 - mean) / (1 + self.total_concentration)

    def _mode(self) -> Tensor:
        has_peak = (self.concentration1 > 1) & (self.concentration0 > 1)
        return self._where_defined(has_peak, (self.concentration1 - 1) / (self.total_concentration - 2))


class Dirichlet(Distribution):
    """Vectors of k positive shares that add up to 1, by a `concentration` of the shape [*batch, k]."""

    concentration: Tensor
    _event_rank = 1

    def __init__(
        self,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        self._set_up(dict(locals()), ("concentration",), concentration=concentration)
        with name_scope(self.name):
            self.total_concentration = reduce_sum(self.concentration, -1)
            self._total = expand_dims(self.total_concentration, -1)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        parts = sampling.random_gamma([n], self.concentration, dtype=self.dtype, seed=seed)
        return parts / reduce_sum(parts, -1, True)

    def _in_support(self, x: Tensor) -> Tensor:
        return (x > 0) & (abs(reduce_sum(x, -1, True) - 1) < 1e-5)

    def _expected_log_prob(self, under: Dirichlet) -> Tensor:
        logs = digamma(under.concentration) - digamma(under._total)
        return reduce_sum((self.concentration - 1) * logs, -1) - lbeta(self.concentration)

    def _log_prob(self, x: Tensor) -> Tensor:
        return reduce_sum(_x_log_y(self.concentration - 1, x), -1) - lbeta(self.concentration)

    def _entropy(self) -> Tensor:
        return -self._expected_log_prob(self)

    def _mean(self) -> Tensor:
        return self.concentration / self._total

    def _variance(self) -> Tensor:
        mean = self._mean()
        return mean * (1 - mean) / (1 + self._total)

    def _covariance(self) -> Tensor:
        return category_covariance(self._mean()) / expand_dims(1 + self._total, -1)

    def _mode(self) -> Tensor:
        excess = self.concentration - 1
        return self._where_defined(reduce_all(excess > 0, -1, True), excess / reduce_sum(excess, -1, True))


@RegisterKL(Beta, Beta)
@RegisterKL(Dirichlet, Dirichlet)
def _proportion_divergence(a: Any, b: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_proportions"):
        return a._expected_log_prob(a) - b._expected_log_prob(a)


@RegisterKL(Gamma, Gamma)
def _gamma_divergence(a: Gamma, b: Gamma, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_gamma_gamma"):
        p, q, ratio = a.concentration, b.concentration, b.rate / a.rate
        return (p - q) * digamma(p) + lgamma(q) - lgamma(p) - q * log(ratio) + p * (ratio - 1)
