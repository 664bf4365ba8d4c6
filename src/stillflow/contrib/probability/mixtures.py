"""Distributions that first choose among others."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from stillflow.api.distributions.base import NOT_REPARAMETERIZED, Distribution, checked, next_seed
from stillflow.api.distributions.discrete import Categorical
from stillflow.api.public import tf
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class _Weighted(Distribution):
    """A subclass gives each quantity of all its components, along an axis between the batch's and the event's."""

    _choice: Categorical

    def _of_components(self, quantity: str, *value: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def _axis(self) -> int:
        return -1 - len(self.event_shape)

    def _averaged(self, weights: Tensor, values: Tensor, rank: int | None = None) -> Tensor:
        rank = len(self.event_shape) if rank is None else rank
        return tf.reduce_sum(weights[(..., *[None] * rank)] * values, -1 - rank)

    def _log_averaged(self, quantity: str, x: Tensor) -> Tensor:
        return tf.reduce_logsumexp(self._of_components(quantity, x) + tf.nn.log_softmax(self._choice.logits), -1)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._log_averaged("log_prob", x)

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._log_averaged("log_cdf", x)

    def _mean(self) -> Tensor:
        return self._averaged(self._choice.probs, self._of_components("mean"))

    def _offsets(self) -> Tensor:
        return self._of_components("mean") - tf.expand_dims(self._mean(), self._axis)

    def _variance(self) -> Tensor:
        return self._averaged(self._choice.probs, self._of_components("variance") + tf.square(self._offsets()))

    def _covariance(self) -> Tensor:
        if self.event_shape.rank != 1:
            raise NotImplementedError(f"A covariance is of vectors, not of events of the shape {self.event_shape}.")
        offsets = self._offsets()
        each = self._of_components("covariance") + offsets[..., None] * offsets[..., None, :]
        return self._averaged(self._choice.probs, each, 2)


class Mixture(_Weighted):
    """A sample of the one of `components` that the `Categorical` `cat` picks. All have one batch shape.

    With `use_static_graph`, every component is sampled in full.
    """

    def __init__(
        self,
        cat: Categorical,
        components: Sequence[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        parameters = dict(locals())
        if not isinstance(cat, Categorical):
            raise TypeError(f"cat must be a Categorical, not {cat!r}.")
        if not isinstance(components, list | tuple) or not all(isinstance(each, Distribution) for each in components):
            raise TypeError(f"components must be a list of distributions, not {components!r}.")
        if cat.logits.shape[-1].value != len(components):
            raise ValueError(f"cat has {cat.logits.shape[-1]} classes, but there are {len(components)} components.")
        if len({each.dtype for each in components}) != 1:
            raise TypeError("The components must all have one type; cast their parameters.")
        self._batch = reduce(TensorShape.merge_with, (each.batch_shape for each in components), cat.batch_shape)
        self._event = reduce(TensorShape.merge_with, (each.event_shape for each in components))
        if validate_args:
            fits = [tf.equal(each.batch_shape_tensor(), cat.batch_shape_tensor()) for each in components]
            logits = checked(cat.logits, tf.stack(fits), "The components must have the batch shape of cat")
        self._choice = Categorical(logits, dtype=cat.dtype) if validate_args else cat
        self.cat, self.components, self.num_components = cat, list(components), len(components)
        self._samples_all = use_static_graph
        flags = NOT_REPARAMETERIZED, validate_args, allow_nan_stats
        super().__init__(components[0].dtype, *flags, parameters, cat._graph_parents, name)

    def _batch_shape(self) -> TensorShape:
        return self._batch

    def _batch_shape_tensor(self) -> Tensor:
        return self.cat.batch_shape_tensor()

    def _event_shape(self) -> TensorShape:
        return self._event

    def _event_shape_tensor(self) -> Tensor:
        return self.components[0].event_shape_tensor()

    def _of_components(self, quantity: str, *value: Tensor) -> Tensor:
        axis = -1 if value or quantity == "entropy" else self._axis - (quantity == "covariance")
        return tf.stack([getattr(each, quantity)(*value) for each in self.components], axis)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        picks, seeds = self._choice.sample(n, seed), [seed := next_seed(seed, "mixture") for _ in self.components]
        if self._samples_all:
            drawn = tf.stack([each.sample(n, own) for each, own in zip(self.components, seeds)], self._axis)
            return self._averaged(tf.one_hot(picks, self.num_components, dtype=self.dtype), drawn)
        flat, event = tf.cast(tf.reshape(picks, [-1]), tf.int32), self.event_shape_tensor()
        members = tf.reduce_prod(self.batch_shape_tensor())
        places, parts = tf.dynamic_partition(tf.range(tf.size(flat)), flat, self.num_components), []
        for component, own, wanted in zip(self.components, seeds, places):
            # A draw is of the whole batch, and each place keeps one member of its own draw.
            count = tf.size(wanted)
            drawn = tf.reshape(component.sample(count, own), tf.concat([[count * members], event], 0))
            parts.append(tf.gather(drawn, tf.range(count) * members + wanted % members))
        return tf.reshape(tf.dynamic_stitch(places, parts), tf.concat([tf.shape(picks), event], 0))

    def entropy_lower_bound(self, name: str = "entropy_lower_bound") -> Tensor:
        """The weighted mean of the components' entropies, which the mixture's is never below."""
        with self._name_scope(name):
            return self._averaged(self._choice.probs, self._of_components("entropy"), 0)


class MixtureSameFamily(_Weighted):
    """A sample of the member, along the last batch axis of `components_distribution`, that a `Categorical` picks."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        components_distribution: Distribution,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        parameters, choice, parts = dict(locals()), mixture_distribution, components_distribution
        if not choice.dtype.is_integer or choice.event_shape.rank:
            raise ValueError(f"mixture_distribution must draw single integers, unlike {choice!r}.")
        batch = parts.batch_shape.with_rank_at_least(1)
        if not choice.logits.shape.is_compatible_with(batch if choice.batch_shape.rank else batch[-1:]):
            raise ValueError(f"Weights of the shape {choice.logits.shape} do not fit components of the batch {batch}.")
        self.mixture_distribution, self.components_distribution, self._choice = choice, parts, choice
        if validate_args:
            fits = tf.equal(choice.event_size, parts.batch_shape_tensor()[-1])
            self._choice = Categorical(checked(choice.logits, fits, "There must be one weight for each component"))
        flags = NOT_REPARAMETERIZED, validate_args, allow_nan_stats
        super().__init__(parts.dtype, *flags, parameters, parts._graph_parents, name)

    def _batch_shape(self) -> TensorShape:
        return self.components_distribution.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return self.components_distribution.batch_shape_tensor()[:-1]

    def _event_shape(self) -> TensorShape:
        return self.components_distribution.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self.components_distribution.event_shape_tensor()

    def _of_components(self, quantity: str, *value: Tensor) -> Tensor:
        return getattr(self.components_distribution, quantity)(*(tf.expand_dims(each, self._axis) for each in value))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        choice, drawn = self._choice, self.components_distribution.sample(n, seed)
        shape = n if choice.batch_shape.rank else self._batches(n)
        picks = choice.sample(shape, next_seed(seed, "mixture"))
        return self._averaged(tf.one_hot(picks, choice.event_size, dtype=self.dtype), drawn)
