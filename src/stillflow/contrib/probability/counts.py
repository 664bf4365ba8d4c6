"""Distributions of whole numbers from 0 up, held as floats."""

from __future__ import annotations

from typing import Any

from stillflow.api.distributions.base import NOT_REPARAMETERIZED, Distribution, checked, next_seed
from stillflow.api.distributions.discrete import Bernoulli
from stillflow.api.distributions.location_scale import open_uniform
from stillflow.api.public import tf
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


class _Count(Distribution):
    def _in_support(self, x: Tensor) -> Tensor:
        return (x >= 0) & tf.equal(tf.floor(x), x)


class Poisson(_Count):
    """The number of independent events, of which `rate`, or `exp(log_rate)`, are expected. Give one of the two."""

    def __init__(
        self,
        rate: TensorLike | None = None,
        log_rate: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Poisson",
    ) -> None:
        parameters = dict(locals())
        if (rate is None) == (log_rate is None):
            raise ValueError("Give either rate or log_rate, and not both.")
        if rate is None:
            self._set_up(parameters, log_rate=log_rate)
            self.rate: Tensor = tf.exp(self._graph_parents[0])
        else:
            self._set_up(parameters, ("rate",), rate=rate)
            self.log_rate: Tensor = tf.log(self.rate)
        self.reparameterization_type = NOT_REPARAMETERIZED

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return tf.random_poisson(self.rate, [n], self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return x * self.log_rate - self.rate - tf.lgamma(x + 1)

    def _cdf(self, x: Tensor) -> Tensor:
        return tf.igammac(x + 1, self.rate)

    def _mean(self) -> Tensor:
        return tf.identity(self.rate)

    _variance = _mean

    def _mode(self) -> Tensor:
        return tf.floor(self.rate)


class _Trials(_Count):
    """Counts in tosses of a coin."""

    total_count: Tensor

    def _set_up_trials(self, parameters: dict[str, Any]) -> None:
        validates, given = parameters["validate_args"], [parameters["logits"], parameters["probs"]]
        with tf.name_scope(parameters["name"], values=given) as scope:
            coin = Bernoulli(given[0], given[1], validate_args=validates)
            self.logits, self.probs, parents = coin.logits, coin.probs, [coin.logits]
            if "total_count" in parameters:
                count = tf.convert_to_tensor(parameters["total_count"], coin.logits.dtype.base_dtype, "total_count")
                self.total_count = checked(count, count >= 0 if validates else None, "total_count must not be negative")
                parents.append(self.total_count)
        flags = NOT_REPARAMETERIZED, validates, parameters["allow_nan_stats"]
        Distribution.__init__(self, coin.logits.dtype.base_dtype, *flags, parameters, parents, scope)

    def _log_chance(self, wins: TensorLike, losses: TensorLike) -> Tensor:
        """Of one order of tosses. What never happens may have a chance of 0."""
        terms = ((wins, -self.logits), (losses, self.logits))
        won, lost = (tf.math.multiply_no_nan(tf.nn.softplus(against), count) for count, against in terms)
        return -won - lost

    def _incomplete_beta(self, *arguments: Tensor) -> Tensor:
        ones = tf.ones_like(sum(arguments))
        return tf.betainc(*(each * ones for each in arguments))


class Binomial(_Trials):
    """The wins in `total_count` tosses, each with the chance `probs`, or `sigmoid(logits)`. It has no sampler."""

    def __init__(
        self,
        total_count: TensorLike,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Binomial",
    ) -> None:
        self._set_up_trials(dict(locals()))

    def _in_support(self, x: Tensor) -> Tensor:
        return super()._in_support(x) & (x <= self.total_count)

    def _log_prob(self, x: Tensor) -> Tensor:
        losses = self.total_count - x
        orders = tf.lgamma(self.total_count + 1) - tf.lgamma(x + 1) - tf.lgamma(losses + 1)
        return orders + self._log_chance(x, losses)

    def _cdf(self, x: Tensor) -> Tensor:
        is_all = x >= self.total_count
        losses = tf.where_v2(is_all, tf.ones_like(x), self.total_count - x)
        return tf.where_v2(is_all, tf.ones_like(x), self._incomplete_beta(losses, x + 1, 1 - self.probs))

    def _mean(self) -> Tensor:
        return self.total_count * self.probs

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self.probs)

    def _mode(self) -> Tensor:
        return tf.floor((self.total_count + 1) * self.probs)


class NegativeBinomial(_Trials):
    """The wins before `total_count` losses, where a win has the chance `probs`, or `sigmoid(logits)`."""

    def __init__(
        self,
        total_count: TensorLike,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "NegativeBinomial",
    ) -> None:
        self._set_up_trials(dict(locals()))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        rates = tf.random_gamma([n], self.total_count, tf.exp(-self.logits), self.dtype, seed)
        return tf.random_poisson(rates, [], self.dtype, next_seed(seed, "negative_binom"))

    def _log_prob(self, x: Tensor) -> Tensor:
        orders = tf.lgamma(self.total_count + x) - tf.lgamma(x + 1) - tf.lgamma(self.total_count)
        return orders + self._log_chance(x, self.total_count)

    def _cdf(self, x: Tensor) -> Tensor:
        return self._incomplete_beta(self.total_count, x + 1, tf.sigmoid(-self.logits))

    def _mean(self) -> Tensor:
        return self.total_count * tf.exp(self.logits)

    def _variance(self) -> Tensor:
        return self._mean() / tf.sigmoid(-self.logits)

    def _mode(self) -> Tensor:
        return tf.floor(tf.maximum(self.total_count - 1, 0) * tf.exp(self.logits))


class Geometric(_Trials):
    """The losses before the first win, which has the chance `probs`, or `sigmoid(logits)`."""

    def __init__(
        self,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Geometric",
    ) -> None:
        self._set_up_trials(dict(locals()))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return tf.floor(tf.log(open_uniform(self._batches(n), self.dtype, seed)) / tf.log1p(-self.probs))

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._log_chance(1, tf.floor(x))

    def _cdf(self, x: Tensor) -> Tensor:
        return -tf.expm1(self._log_chance(0, tf.maximum(tf.floor(x) + 1, 0)))

    def _entropy(self) -> Tensor:
        return -self._log_chance(1, self._mean())

    def _mean(self) -> Tensor:
        return tf.exp(-self.logits)

    def _variance(self) -> Tensor:
        return self._mean() / self.probs

    def _mode(self) -> Tensor:
        return tf.zeros_like(self.probs)
