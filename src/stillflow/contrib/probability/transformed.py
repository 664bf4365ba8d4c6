"""Distributions that are a function of another one's samples."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, Self

from stillflow.api.distributions.base import NOT_REPARAMETERIZED, Distribution, checked
from stillflow.api.public import tf
from stillflow.contrib.probability.bijectors.base import Bijector
from stillflow.contrib.probability.bijectors.elementwise import Identity
from stillflow.core.kinds import TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import known_shape


def _override(shape: TensorLike | None, own: TensorShape, kind: str) -> Tensor | None:
    vector = None if shape is None else tf.convert_to_tensor(shape, tf.int32, f"{kind}_shape")
    if vector is None or vector.shape.with_rank(1)[0] == 0:
        return None
    if own.rank:
        raise ValueError(f"{kind}_shape can be set only where the distribution's own is [], not {own}.")
    return vector


def _rolled(x: Tensor, count: int) -> Tensor:
    """Moves the first `count` axes to the end, or for a negative count the last ones to the front."""
    if x.shape.rank is None:
        return tf.transpose(x, tf.roll(tf.range(tf.rank(x)), -count, 0))
    axes = list(range(x.shape.rank))
    return tf.transpose(x, axes[count:] + axes[:count])


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward(distribution.sample())`.

    `batch_shape` and `event_shape` make independent copies of a distribution whose own shape is [].
    """

    def __init__(
        self,
        distribution: Distribution,
        bijector: Bijector | None = None,
        batch_shape: TensorLike | None = None,
        event_shape: TensorLike | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        parameters = dict(locals())
        self._distribution, self._bijector = distribution, bijector or Identity(validate_args)
        self._for_bijector: dict[str, Any] = {}
        self._for_distribution: dict[str, Any] = {}
        with tf.name_scope(name or (bijector.name if bijector else "") + distribution.name.rstrip("/")) as scope:
            self._batch_copies = _override(batch_shape, distribution.batch_shape, "batch")
            self._event_copies = _override(event_shape, distribution.event_shape, "event")
        self._copied_rank = 0 if self._event_copies is None else int(self._event_copies.shape[0])
        # The base draws copies in front of its batch, but an event's axes belong behind it.
        self._rolls = bool(self._copied_rank) and distribution.batch_shape.rank != 0 and self._batch_copies is None
        flags = distribution.reparameterization_type, validate_args, distribution.allow_nan_stats
        super().__init__(distribution.dtype, *flags, parameters, distribution._graph_parents, scope)

    @property
    def distribution(self) -> Distribution:
        """The distribution before the transformation."""
        return self._distribution

    @property
    def bijector(self) -> Bijector:
        """The transformation."""
        return self._bijector

    def _batch_shape(self) -> TensorShape:
        if self._batch_copies is None:
            return self.distribution.batch_shape
        return TensorShape(known_shape(self._batch_copies))

    def _batch_shape_tensor(self) -> Tensor:
        return self.distribution.batch_shape_tensor() if self._batch_copies is None else self._batch_copies

    def _event_shape(self) -> TensorShape:
        copies = self._event_copies
        return self.bijector.forward_event_shape(
            self.distribution.event_shape if copies is None else TensorShape(known_shape(copies))
        )

    def _event_shape_tensor(self) -> Tensor:
        copies = self._event_copies
        return self.bijector.forward_event_shape_tensor(
            self.distribution.event_shape_tensor() if copies is None else copies
        )

    def _base_sample(self, shape: Tensor, seed: int | None) -> Tensor:
        copies = [each for each in (self._batch_copies, self._event_copies) if each is not None]
        sizes = tf.concat([*copies, shape] if self._rolls else [shape, *copies], 0)
        drawn = self.distribution.sample(sizes, seed, **self._for_distribution)
        return _rolled(drawn, self._copied_rank) if self._rolls else drawn

    def sample(self, sample_shape: TensorLike = (), seed: int | None = None, name: str = "sample") -> Tensor:
        """New draws in each run. The bijector remembers them, so their `log_prob` needs no inverse."""
        with self._name_scope(name, [sample_shape]):
            shape = tf.convert_to_tensor(sample_shape, tf.int32, "sample_shape")
            known = tf.get_static_value(shape)
            shape = tf.reshape(shape, [-1]) if known is None else tf.constant(known.reshape(-1))
            drawn = self._base_sample(shape, seed)
            front = TensorShape(known_shape(shape)).concatenate(self.batch_shape)
            drawn.set_shape(front.concatenate(self.bijector.inverse_event_shape(self.event_shape)))
            # A layer wants a batch, so a lone event gets an axis.
            is_lone = front.rank == 0 and self.bijector.forward_min_event_ndims > 0
            found = self.bijector.forward(drawn[None] if is_lone else drawn, **self._for_bijector)
            found = found[0] if is_lone else found
            found.set_shape(front.concatenate(self.event_shape))
            return found

    def _base_log_prob(self, x: Tensor) -> Tensor:
        if not self._rolls:
            each = self.distribution.log_prob(x, **self._for_distribution)
            return tf.reduce_sum(each, list(range(-self._copied_rank, 0))) if self._copied_rank else each
        shape = tf.concat([self.batch_shape_tensor(), self._event_copies], 0)
        each = _rolled(x + tf.zeros(shape, x.dtype), -self._copied_rank)
        return tf.reduce_sum(self.distribution.log_prob(each, **self._for_distribution), list(range(self._copied_rank)))

    def _log_prob(self, y: Tensor) -> Tensor:
        x = self.bijector.inverse(y, **self._for_bijector)
        log_det = self.bijector.inverse_log_det_jacobian(y, len(self.event_shape), **self._for_bijector)
        if self.bijector._is_injective:
            return self._base_log_prob(x) + log_det
        return tf.reduce_logsumexp([self._base_log_prob(each) + term for each, term in zip(x, log_det)], 0)

    def _compute(self, quantity: str, *value: Tensor) -> Tensor:
        if not quantity.endswith(("cdf", "survival_function", "quantile")):
            return super()._compute(quantity, *value)
        if self._copied_rank or not self.bijector._is_injective:
            raise NotImplementedError(f"{quantity} needs an invertible bijector, and no event_shape.")
        of_base = getattr(self.distribution, quantity)
        if quantity == "quantile":
            return self.bijector.forward(of_base(*value), **self._for_bijector)
        return of_base(self.bijector.inverse(value[0], **self._for_bijector), **self._for_distribution)

    def _entropy(self) -> Tensor:
        if not (self.bijector.is_constant_jacobian and self.bijector._is_injective):
            raise NotImplementedError("The entropy is known only for an invertible bijector with a constant Jacobian.")
        entropy = self.distribution.entropy() * tf.ones(self.batch_shape_tensor(), self.dtype)
        if self._event_copies is not None:
            entropy *= tf.cast(tf.reduce_prod(self._event_copies), self.dtype)
        point = tf.zeros(tf.concat([self.batch_shape_tensor(), self.event_shape_tensor()], 0), self.dtype)
        return entropy - self.bijector.inverse_log_det_jacobian(point, len(self.event_shape))


def _conditional(quantity: str) -> Callable[..., Tensor]:
    def method(
        self: ConditionalTransformedDistribution,
        *args: Any,
        bijector_kwargs: dict[str, Any] | None = None,
        distribution_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Tensor:
        given = self._given(bijector_kwargs or {}, distribution_kwargs or {})
        return getattr(TransformedDistribution, quantity)(given, *args, **kwargs)

    method.__name__, method.__doc__ = quantity, f"`{quantity}`, with keywords for the bijector and for the base."
    return method


class ConditionalTransformedDistribution(TransformedDistribution):
    """A `TransformedDistribution` whose methods take `bijector_kwargs` and `distribution_kwargs`."""

    def _given(self, for_bijector: dict[str, Any], for_distribution: dict[str, Any]) -> Self:
        given = copy.copy(self)
        given._for_bijector, given._for_distribution = for_bijector, for_distribution
        return given

    sample, prob, log_prob, cdf, log_cdf = map(_conditional, ("sample", "prob", "log_prob", "cdf", "log_cdf"))
    survival_function, log_survival_function = map(_conditional, ("survival_function", "log_survival_function"))


class QuantizedDistribution(Distribution):
    """Another distribution's samples, rounded up to whole numbers and kept from `low` to `high`."""

    def __init__(
        self,
        distribution: Distribution,
        low: TensorLike | None = None,
        high: TensorLike | None = None,
        validate_args: bool = False,
        name: str = "QuantizedDistribution",
    ) -> None:
        parameters, dtype = dict(locals()), distribution.dtype
        self.distribution = distribution
        self.low, self.high = (None if each is None else tf.convert_to_tensor(each, dtype) for each in (low, high))
        self._low, self._high = (
            tf.constant(limit, dtype) if each is None else each
            for each, limit in ((self.low, -math.inf), (self.high, math.inf))
        )
        if validate_args:
            fits = (self._low < self._high) & self._in_support(self._low) & self._in_support(self._high)
            self._low = checked(self._low, fits, "low and high must be whole numbers, and low the smaller")
        flags = NOT_REPARAMETERIZED, validate_args, distribution.allow_nan_stats
        super().__init__(dtype, *flags, parameters, distribution._graph_parents, name)

    def _batch_shape(self) -> TensorShape:
        return self.distribution.batch_shape

    def _batch_shape_tensor(self) -> Tensor:
        return self.distribution.batch_shape_tensor()

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return tf.minimum(tf.maximum(tf.ceil(self.distribution.sample(n, seed)), self._low), self._high)

    def _in_support(self, y: Tensor) -> Tensor:
        return tf.equal(tf.floor(y), y)

    def _compute(self, quantity: str, *value: Tensor) -> Tensor:
        limits: dict[str, tuple[float, float]] = {"cdf": (0, 1), "log_cdf": (-math.inf, 0), "survival_function": (1, 0)}
        limits["log_survival_function"] = (0, -math.inf)
        if quantity not in limits:
            return super()._compute(quantity, *value)
        whole = (tf.floor if quantity.endswith("cdf") else tf.ceil)(*value)
        found = getattr(self.distribution, quantity)(whole)
        below, above = (tf.constant(each, self.dtype) for each in limits[quantity])
        return tf.where_v2(whole < self._low, below, tf.where_v2(whole >= self._high, above, found))

    def _log_prob(self, y: Tensor) -> Tensor:
        """The difference of whichever tail is smaller, and so more accurate."""
        left, right = self._compute("log_cdf", y), self._compute("log_survival_function", y)
        larger = tf.where_v2(right < left, self._compute("log_survival_function", y - 1), left)
        smaller = tf.where_v2(right < left, right, self._compute("log_cdf", y - 1))
        return larger + tf.log1p(-tf.exp(smaller - larger))

    def _prob(self, y: Tensor) -> Tensor:
        left, right = self._compute("cdf", y), self._compute("survival_function", y)
        from_right = self._compute("survival_function", y - 1) - right
        return tf.where_v2(right < left, from_right, left - self._compute("cdf", y - 1))
