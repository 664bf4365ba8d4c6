"""Smooth stand-ins for discrete choices, through whose samples gradients flow: the Gumbel-softmax trick."""

from __future__ import annotations

from typing import Any

from stillflow.api.distributions.base import FULLY_REPARAMETERIZED, Distribution, checked
from stillflow.api.distributions.discrete import Bernoulli, OneHotCategorical
from stillflow.api.distributions.location_scale import Logistic, open_uniform
from stillflow.api.public import tf
from stillflow.contrib.probability.bijectors.elementwise import Exp, Sigmoid
from stillflow.contrib.probability.transformed import TransformedDistribution
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.tensor import Tensor


def _temperature(value: TensorLike, logits: Tensor, validates: bool) -> Tensor:
    found = tf.convert_to_tensor(value, logits.dtype.base_dtype, "temperature")
    return checked(found, found > 0 if validates else None, "temperature must be positive")


class RelaxedBernoulli(TransformedDistribution):
    """Numbers between 0 and 1, which become a `Bernoulli` coin's as `temperature` goes to 0."""

    _sized_parameters = ("logits",)

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        parameters = dict(locals())
        with tf.name_scope(name, values=[temperature, logits, probs]) as scope:
            coin = Bernoulli(logits, probs, validate_args=validate_args)
            self.logits, self.probs = coin.logits, coin.probs
            self.temperature = _temperature(temperature, coin.logits, validate_args)
            noisy = Logistic(coin.logits / self.temperature, 1 / self.temperature, validate_args, allow_nan_stats)
        super().__init__(noisy, Sigmoid(validate_args), validate_args=validate_args, name=scope)
        self.parameters = {key: parameters[key] for key in parameters.keys() - {"self", "__class__"}}


class ExpRelaxedOneHotCategorical(Distribution):
    """The logs of a `RelaxedOneHotCategorical`'s samples, whose density does not underflow."""

    _event_rank = 1

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        dtype: DTypeLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "ExpRelaxedOneHotCategorical",
    ) -> None:
        parameters = dict(locals())
        with tf.name_scope(name, values=[temperature, logits, probs]) as scope:
            logits, probs = (None if each is None else tf.convert_to_tensor(each, dtype) for each in (logits, probs))
            choice = OneHotCategorical(logits, probs, validate_args=validate_args)
            self.logits, self.probs, self.event_size = choice.logits, choice.probs, choice.event_size
            self.temperature = _temperature(temperature, choice.logits, validate_args)
        flags = FULLY_REPARAMETERIZED, validate_args, allow_nan_stats
        super().__init__(self.logits.dtype.base_dtype, *flags, parameters, [self.logits], scope)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        shares = open_uniform(tf.concat([[n], tf.shape(self.logits)], 0), self.dtype, seed)
        return tf.nn.log_softmax((self.logits - tf.log(-tf.log(shares))) / self.temperature[..., None])

    def _in_support(self, x: Tensor) -> Tensor:
        return (x <= 0) & (abs(tf.reduce_logsumexp(x, -1, True)) < 1e-4)

    def _log_prob(self, x: Tensor) -> Tensor:
        size = tf.cast(self.event_size, self.dtype)
        terms = tf.nn.log_softmax(self.logits - x * self.temperature[..., None])
        return tf.reduce_sum(terms, -1) + tf.lgamma(size) + (size - 1) * tf.log(self.temperature)


class RelaxedOneHotCategorical(TransformedDistribution):
    """Vectors of probabilities, which become a `OneHotCategorical`'s samples as `temperature` goes to 0."""

    def __init__(
        self,
        temperature: TensorLike,
        logits: TensorLike | None = None,
        probs: TensorLike | None = None,
        dtype: DTypeLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedOneHotCategorical",
    ) -> None:
        parameters = dict(locals())
        logs = ExpRelaxedOneHotCategorical(temperature, logits, probs, dtype, validate_args, allow_nan_stats)
        super().__init__(logs, Exp(), name=name)
        self.parameters = {key: parameters[key] for key in parameters.keys() - {"self", "__class__"}}
