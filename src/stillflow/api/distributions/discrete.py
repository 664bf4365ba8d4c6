"""Distributions of choices and counts."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, packing, shaping
from stillflow.api.distributions.base import NOT_REPARAMETERIZED, Distribution, RegisterKL, checked
from stillflow.api.distributions.gamma_family import category_covariance
from stillflow.api.math.elementwise import cast, equal, exp, floor, lgamma, log, log1p, multiply_no_nan, sigmoid
from stillflow.api.math.reductions import argmax, reduce_max, reduce_sum
from stillflow.api.math.special import lbeta
from stillflow.api.nn.activations import softplus
from stillflow.api.nn.classification import (
    log_softmax,
    sigmoid_cross_entropy_with_logits,
    softmax,
    sparse_softmax_cross_entropy_with_logits,
)
from stillflow.api.random import sampling
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import as_dtype, int32, int64
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class _Choice(Distribution):
    """Has `logits` and `probs`, one made from the other."""

    def _set_up_choice(self, parameters: dict[str, Any], is_binary: bool = False) -> None:
        logits, probs, validates = parameters["logits"], parameters["probs"], parameters["validate_args"]
        if (logits is None) == (probs is None):
            raise ValueError("Give either logits or probs, and not both.")
        with name_scope(parameters["name"], values=[logits, probs]) as scope:
            if probs is None:
                logits = convert_to_tensor(logits, name="logits")
                probs = (sigmoid if is_binary else softmax)(logits, name="probs")
            else:
                probs = convert_to_tensor(probs, name="probs")
                if validates:
                    fits = probs <= 1 if is_binary else abs(reduce_sum(probs, -1, True) - 1) < 1e-5
                    probs = checked(probs, fits & (probs >= 0), "probs must be probabilities")
                logits = log(probs) - log1p(-probs) if is_binary else log(probs)
        self.logits: Tensor = logits
        self.probs: Tensor = probs
        dtype, flags = as_dtype(parameters.get("dtype", probs.dtype)), (validates, parameters["allow_nan_stats"])
        Distribution.__init__(self, dtype, NOT_REPARAMETERIZED, *flags, parameters, [logits], scope)


class Bernoulli(_Choice):
    """A coin that gives 1 with the chance `probs`, or `sigmoid(logits)`, and else 0. Give one of the two."""

    _sized_parameters = ("logits",)

    def __init__(
        self,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        dtype: DTypeLike = int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        self._set_up_choice(dict(locals()), is_binary=True)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return cast(
            sampling.random_uniform(self._batches(n), dtype=self.probs.dtype, seed=seed) < self.probs, self.dtype
        )

    def _in_support(self, x: Tensor) -> Tensor:
        return equal(cast(cast(x, bool), x.dtype), x)

    def _log_prob(self, x: Tensor) -> Tensor:
        labels = self._spread(cast(x, self.logits.dtype))
        return -sigmoid_cross_entropy_with_logits(labels=labels, logits=self.logits * creation.ones_like(labels))

    def _entropy(self) -> Tensor:
        return self.logits * sigmoid(-self.logits) + softplus(-self.logits)

    def _mean(self) -> Tensor:
        return shaping.identity(self.probs)

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _mode(self) -> Tensor:
        return cast(self.probs > 0.5, self.dtype)


class _AmongCategories(_Choice):
    _event_rank = 1

    @property
    def event_size(self) -> Tensor:
        """The number of categories, as an int32 scalar."""
        known = self.logits.shape[-1].value
        return self._parents_shape_tensor()[-1] if known is None else convert_to_tensor(known, name="event_size")

    def _draws(self, n: Any, seed: int | None) -> Tensor:
        """[n, *batch] category numbers."""
        rows = self.logits if self.logits.shape.ndims == 2 else shaping.reshape(self.logits, [-1, self.event_size])
        draws = sampling.multinomial(rows, n, seed, output_dtype=int64 if self.dtype.size > 4 else int32)
        return shaping.reshape(shaping.transpose(draws), self._batches(n))


def _category_entropy(choice: _Choice) -> Tensor:
    return -reduce_sum(multiply_no_nan(log_softmax(choice.logits), choice.probs), -1)


class Categorical(_AmongCategories):
    """A class id from 0 to k - 1, by `logits` or `probs` of the shape [*batch, k].

    Give one of the two. As in 1.15, `cdf(k)` is the chance of less than k.
    """

    _entropy = _category_entropy

    def __init__(
        self,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        dtype: DTypeLike = int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        self._set_up_choice(dict(locals()))

    def _event_shape(self) -> TensorShape:
        return TensorShape([])

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return cast(self._draws(n, seed), self.dtype)

    def _in_support(self, k: Tensor) -> Tensor:
        return equal(cast(cast(k, int32), k.dtype), k)

    def _log_prob(self, k: Tensor) -> Tensor:
        labels = cast(k, int32) * creation.ones_like(self.logits[..., 0], int32)
        logits = self.logits * creation.ones_like(labels[..., None], self.logits.dtype)
        return -sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)

    def _cdf(self, k: Tensor) -> Tensor:
        """The chance of less than k, as in TensorFlow."""
        return reduce_sum(
            self.probs * cast(creation.range(self.event_size) < cast(k, int32)[..., None], self.probs.dtype), -1
        )

    def _mode(self) -> Tensor:
        return cast(argmax(self.logits, -1), self.dtype)


class OneHotCategorical(_AmongCategories):
    """A `Categorical` whose draws are one-hot vectors of k, by `logits` or `probs` of the shape [*batch, k]."""

    _entropy = _category_entropy

    def __init__(
        self,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        dtype: DTypeLike = int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "OneHotCategorical",
    ) -> None:
        self._set_up_choice(dict(locals()))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return creation.one_hot(self._draws(n, seed), self.event_size, dtype=self.dtype)

    def _in_support(self, x: Tensor) -> Tensor:
        return (x >= 0) & equal(reduce_sum(x, -1, True), 1)

    def _log_prob(self, x: Tensor) -> Tensor:
        return reduce_sum(cast(x, self.logits.dtype) * log_softmax(self.logits), -1)

    def _mode(self) -> Tensor:
        mode = creation.one_hot(argmax(self.logits, -1), self.event_size, dtype=self.dtype)
        mode.set_shape(self.logits.shape)
        return mode


class Multinomial(_AmongCategories):
    """How often each of k classes comes up in `total_count` draws, by `logits` or `probs` of the shape [*batch, k]."""

    def __init__(
        self,
        total_count: TensorLike,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        self._set_up_choice(dict(locals()))
        with name_scope(self.name):
            self.total_count = convert_to_tensor(total_count, self.dtype, "total_count")
            self._count = shaping.expand_dims(self.total_count, -1)
        self._graph_parents.append(self._count)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        """Draws as often as the largest count asks, and leaves out the draws past each one's own."""
        most, logits = cast(reduce_max(self.total_count), int32), self._spread(self.logits)
        draws = Categorical(logits).sample(packing.stack([n, most]), seed)
        turns = shaping.reshape(
            creation.range(most), packing.concat([[most], creation.ones_like(shaping.shape(logits))], 0)
        )
        is_counted = cast(cast(turns, self.dtype) < self._count, self.dtype)
        return reduce_sum(creation.one_hot(draws, self.event_size, dtype=self.dtype) * is_counted, 1)

    def _in_support(self, x: Tensor) -> Tensor:
        return (x >= 0) & equal(floor(x), x) & equal(reduce_sum(x, -1, True), self._count)

    def _log_prob(self, x: Tensor) -> Tensor:
        return lgamma(self.total_count + 1) + reduce_sum(x * log_softmax(self.logits) - lgamma(x + 1), -1)

    def _mean(self) -> Tensor:
        return self._count * self.probs

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self.probs)

    def _covariance(self) -> Tensor:
        return category_covariance(self.probs) * shaping.expand_dims(self._count, -1)


class DirichletMultinomial(Distribution):
    """The counts of `total_count` draws, with chances that are themselves drawn from a Dirichlet distribution."""

    concentration: Tensor
    _event_rank = 1

    def __init__(
        self,
        total_count: TensorLike,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "DirichletMultinomial",
    ) -> None:
        self._set_up(dict(locals()), ("concentration",), concentration=concentration)
        self.reparameterization_type = NOT_REPARAMETERIZED
        with name_scope(self.name):
            count = convert_to_tensor(total_count, self.dtype, "total_count")
            if validate_args:
                count = checked(count, (count >= 0) & equal(floor(count), count), "total_count must be a whole number")
            self.total_count, self.total_concentration = count, reduce_sum(self.concentration, -1)
            # Counts may come with an axis of 1 in the place of the categories.
            has_axis = count.shape.rank == self.concentration.shape.rank and count.shape[-1:] == [1]
            self._count, self._total = count if has_axis else count[..., None], self.total_concentration[..., None]
        self._graph_parents.append(self._count)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        weights = sampling.random_gamma([n], self._spread(self.concentration), dtype=self.dtype, seed=seed)
        return Multinomial(self.total_count, logits=log(weights)).sample(seed=None if seed is None else seed + 1)

    def _in_support(self, x: Tensor) -> Tensor:
        return (x >= 0) & equal(floor(x), x) & equal(reduce_sum(x, -1, True), self._count)

    def _log_prob(self, x: Tensor) -> Tensor:
        orders = lgamma(self.total_count + 1) - reduce_sum(lgamma(x + 1), -1)
        return orders + lbeta(self.concentration + x) - lbeta(self.concentration)

    def _mean(self) -> Tensor:
        return self._count * self.concentration / self._total

    def _dispersion(self) -> Tensor:
        return self._count * (self._count + self._total) / (1 + self._total)

    def _variance(self) -> Tensor:
        shares = self.concentration / self._total
        return self._dispersion() * shares * (1 - shares)

    def _covariance(self) -> Tensor:
        return self._dispersion()[..., None] * category_covariance(self.concentration / self._total)


@RegisterKL(Bernoulli, Bernoulli)
def _bernoulli_divergence(a: Bernoulli, b: Bernoulli, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_bernoulli_bernoulli"):
        yes, no = (
            sigmoid(side * a.logits) * (softplus(-side * b.logits) - softplus(-side * a.logits)) for side in (1, -1)
        )
        return yes + no


@RegisterKL(Categorical, Categorical)
@RegisterKL(OneHotCategorical, OneHotCategorical)
def _category_divergence(a: _Choice, b: _Choice, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_categorical_categorical"):
        log_probs = log_softmax(a.logits)
        return reduce_sum(exp(log_probs) * (log_probs - log_softmax(b.logits)), -1)
