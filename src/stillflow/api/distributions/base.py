"""What all distributions share. A subclass defines `_sample_n`, `_log_prob`, `_mean` and so on, as far as it can."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, ClassVar, Self

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.flow import assertions
from stillflow.api.math import elementwise, reductions
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.shapes import TensorShape, plain_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_shape, known_value
from stillflow.ops.shape_rules import broadcast


class ReparameterizationType:
    """Whether gradients flow from a sample to the parameters."""

    def __init__(self, rep_type: str) -> None:
        self._rep_type = rep_type

    def __repr__(self) -> str:
        return f"<Reparameterization Type: {self._rep_type}>"


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")

# How a quantity that a subclass leaves out follows from one that it defines.
_DERIVATIONS: dict[str, tuple[tuple[str, Callable[[Tensor], Tensor]], ...]] = {
    "log_prob": (("prob", elementwise.log),),
    "prob": (("log_prob", elementwise.exp),),
    "log_cdf": (("cdf", elementwise.log),),
    "cdf": (("log_cdf", elementwise.exp),),
    "log_survival_function": (("survival_function", elementwise.log), ("cdf", lambda p: elementwise.log1p(-p))),
    "survival_function": (("log_survival_function", elementwise.exp), ("cdf", lambda p: 1 - p)),
    "variance": (("stddev", elementwise.square),),
    "stddev": (("variance", elementwise.sqrt),),
}


def _function_of_value(quantity: str, docstring: str) -> Callable[..., Tensor]:
    def method(self: Distribution, value: TensorLike, name: str = quantity) -> Tensor:
        with self._name_scope(name, [value]):
            value = convert_to_tensor(value, name="value", preferred_dtype=self.dtype)
            if self.validate_args and quantity != "quantile":
                value = checked(value, self._in_support(value), f"A value lies outside the support of {self.name}")
            return self._compute(quantity, value)

    return elementwise.named(method, quantity, docstring)


def _statistic(quantity: str, docstring: str) -> Callable[..., Tensor]:
    def method(self: Distribution, name: str = quantity) -> Tensor:
        with self._name_scope(name):
            return self._compute(quantity)

    return elementwise.named(method, quantity, docstring)


def checked(x: Tensor, holds: Tensor | None, message: str) -> Tensor:
    if holds is None:
        return x
    with control_dependencies([assertions.Assert(reductions.reduce_all(holds), [message])]):
        return shaping.identity(x)


def next_seed(seed: int | None, salt: str) -> int | None:
    """TensorFlow's seed for a second random op in one sampler."""
    import hashlib

    digest = hashlib.md5(f"{seed}{salt}".encode(), usedforsecurity=False).hexdigest()
    return None if seed is None else int(digest[:8], 16) & 0x7FFFFFFF


class Distribution:
    """A batch of probability distributions, whose samples have the shape [*batch_shape, *event_shape].

    An undefined statistic is NaN, or without `allow_nan_stats` fails the run. In a subclass, the batch shape is by
    default that of the broadcast `graph_parents`, less the last `_event_rank` axes.
    """

    _event_rank: ClassVar[int] = 0
    # The parameters that have the shape of a sample.
    _sized_parameters: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        dtype: DType,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: dict[str, Any] | None = None,
        graph_parents: list[Any] | None = None,
        name: str | None = None,
    ) -> None:
        if not name or not name.endswith("/"):
            with name_scope(name or type(self).__name__) as name:
                pass
        self.dtype, self.reparameterization_type, self.name = dtype, reparameterization_type, name
        self.validate_args, self.allow_nan_stats = validate_args, allow_nan_stats
        self.parameters = {key: value for key, value in (parameters or {}).items() if key not in ("self", "__class__")}
        self._graph_parents = graph_parents or []

    def _set_up(self, parameters: dict[str, Any], positive: tuple[str, ...] = (), **given: Any) -> None:
        """For a reparameterized distribution: makes each given float parameter an attribute."""
        with name_scope(parameters["name"], values=given.values()) as scope:
            names = positive if parameters["validate_args"] else ()
            checks = [assertions.assert_positive(given[key], message=f"{key} must be positive.") for key in names]
            with control_dependencies(checks):
                tensors = {key: shaping.identity(value, key) for key, value in given.items()}
        kinds = {each.dtype for each in tensors.values()}
        if len(kinds) > 1 or not (dtype := kinds.pop()).is_floating:
            raise ValueError(f"{' and '.join(given)} must have one float type; write 1.0 for 1, or use tf.cast.")
        vars(self).update(tensors)
        flags = parameters["validate_args"], parameters["allow_nan_stats"]
        Distribution.__init__(self, dtype, FULLY_REPARAMETERIZED, *flags, parameters, list(tensors.values()), scope)

    @contextmanager
    def _name_scope(self, name: str | None = None, values: list[Any] | None = None) -> Iterator[str]:
        with name_scope(self.name, values=[*(values or ()), *self._graph_parents]), name_scope(name) as scope:
            yield scope

    def _compute(self, quantity: str, *value: Tensor) -> Tensor:
        for source, convert in ((quantity, None), *_DERIVATIONS.get(quantity, ())):
            if hasattr(self, "_" + source):
                found = getattr(self, "_" + source)(*value)
                return convert(found) if convert else found
        raise NotImplementedError(f"{quantity} is not implemented for {type(self).__name__}.")

    def _in_support(self, value: Tensor) -> Tensor | None:
        return None

    def _where_defined(self, is_defined: Tensor, statistic: Tensor) -> Tensor:
        if self.allow_nan_stats:
            return gathering.where_v2(is_defined, statistic, math.nan)
        return checked(statistic, is_defined, f"The statistic is not defined for these parameters of {self.name}")

    def _spread(self, x: Any) -> Tensor:
        """`x` in the shape of the broadcast parameters."""
        return reduce(lambda total, each: total * creation.ones_like(each), self._graph_parents, x)

    def _parents_shape(self) -> TensorShape:
        return TensorShape(reduce(broadcast, (plain_shape(each.shape) for each in self._graph_parents)))

    def _parents_shape_tensor(self) -> Tensor:
        return reduce(raw.BroadcastArgs, [shaping.shape(each) for each in self._graph_parents])

    def _batch_shape(self) -> TensorShape:
        return self._parents_shape()[:-1] if self._event_rank else self._parents_shape()

    def _batch_shape_tensor(self) -> Tensor:
        return self._parents_shape_tensor()[:-1] if self._event_rank else self._parents_shape_tensor()

    def _event_shape(self) -> TensorShape:
        return self._parents_shape()[-1:].with_rank(1) if self._event_rank else TensorShape([])

    def _event_shape_tensor(self) -> Tensor:
        return self._parents_shape_tensor()[-1:]

    @property
    def batch_shape(self) -> TensorShape:
        """The static shape of the array of independent distributions that the parameters describe."""
        return TensorShape(self._batch_shape())

    @property
    def event_shape(self) -> TensorShape:
        """The static shape of one draw from one distribution of the batch; [] for a scalar."""
        return TensorShape(self._event_shape())

    def _shape_tensor(self, name: str, kind: str) -> Tensor:
        with self._name_scope(name):
            shape = getattr(self, kind)
            if shape.is_fully_defined():
                return convert_to_tensor(shape.as_list(), dtypes.int32, kind)
            return getattr(self, f"_{kind}_tensor")()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """`batch_shape` as it is in a run, as an int32 vector."""
        return self._shape_tensor(name, "batch_shape")

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        """`event_shape` as it is in a run, as an int32 vector."""
        return self._shape_tensor(name, "event_shape")

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        """A bool scalar: whether this is a single distribution, with a batch shape of []."""
        return elementwise.equal(shaping.size(self.batch_shape_tensor()), 0, name)

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        """A bool scalar: whether one draw is a single number."""
        return elementwise.equal(shaping.size(self.event_shape_tensor()), 0, name)

    @classmethod
    def _param_shapes(cls, sample_shape: Any) -> dict[str, Tensor]:
        if not cls._sized_parameters:
            raise NotImplementedError(f"param_shapes is not implemented for {cls.__name__}.")
        return dict.fromkeys(cls._sized_parameters, convert_to_tensor(sample_shape, dtypes.int32))

    @classmethod
    def param_shapes(cls, sample_shape: TensorLike, name: str = "DistributionParamShapes") -> dict[str, Tensor]:
        """The shape of each parameter with which one sample has `sample_shape`."""
        with name_scope(name, values=[sample_shape]):
            return cls._param_shapes(sample_shape)

    @classmethod
    def param_static_shapes(cls, sample_shape: TensorLike) -> dict[str, TensorShape]:
        """`param_shapes`, for a shape that is known while building."""
        shapes = {key: known_value(each) for key, each in cls.param_shapes(sample_shape).items()}
        if any(each is None for each in shapes.values()):
            raise ValueError(f"sample_shape must be a list or a full TensorShape, not {sample_shape!r}.")
        return {key: TensorShape(each) for key, each in shapes.items()}

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        """A new distribution of this class, with the given constructor arguments changed."""
        return type(self)(**(self.parameters | override_parameters_kwargs))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        raise NotImplementedError(f"sample is not implemented for {type(self).__name__}.")

    def _batches(self, n: Any) -> Tensor:
        return packing.concat([[n], self.batch_shape_tensor()], 0)

    def sample(self, sample_shape: TensorLike = (), seed: int | None = None, name: str = "sample") -> Tensor:
        """New draws in each run, of the shape [*sample_shape, *batch_shape, *event_shape]."""
        with self._name_scope(name, [sample_shape]):
            shape = convert_to_tensor(sample_shape, dtypes.int32, "sample_shape")
            known = known_value(shape)
            if len(shape.extents or ()) != 1:
                shape = (
                    shaping.reshape(shape, [-1])
                    if known is None
                    else convert_to_tensor(known.reshape(-1), name="sample_shape")
                )
            samples = self._sample_n(reductions.reduce_prod(shape) if known is None else int(known.prod()), seed)
            samples = shaping.reshape(samples, packing.concat([shape, shaping.shape(samples)[1:]], 0))
            samples.set_shape(
                TensorShape(known_shape(shape)).concatenate(self.batch_shape).concatenate(self.event_shape)
            )
            return samples

    prob = _function_of_value(
        "prob", "The density or mass at `value`, broadcast with the batch, less the event's axes."
    )
    log_prob = _function_of_value("log_prob", "The log of `prob`, which stays accurate where that would underflow.")
    cdf = _function_of_value("cdf", "The chance of a sample of at most `value`.")
    log_cdf = _function_of_value("log_cdf", "The log of the chance of a sample of at most `value`.")
    quantile = _function_of_value("quantile", "The inverse of `cdf`: the point below which the share `value` lies.")
    survival_function = _function_of_value("survival_function", "`1 - cdf(value)`: the chance of a larger sample.")
    log_survival_function = _function_of_value("log_survival_function", "The log of `1 - cdf(value)`.")
    entropy = _statistic("entropy", "The expected value of `-log_prob`, in nats, in the batch's shape.")
    mean = _statistic("mean", "The expected value, in the shape of one sample.")
    mode = _statistic("mode", "The likeliest value, in the shape of one sample.")
    variance = _statistic("variance", "Each element's expected squared distance from its mean.")
    stddev = _statistic("stddev", "The square root of `variance`, in the shape of one sample.")
    covariance = _statistic("covariance", "For events that are vectors of k, the matrices [*batch, k, k].")

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        """The expected value of `log_prob - other.log_prob` here, in nats, in the two batches' broadcast shape."""
        with self._name_scope(name):
            return kl_divergence(self, other, self.allow_nan_stats)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        """The expected value of `-other.log_prob` under this distribution: its entropy plus the divergence."""
        with self._name_scope(name):
            return self.entropy() + kl_divergence(self, other, self.allow_nan_stats)

    def __repr__(self) -> str:
        shapes = f"batch_shape={self.batch_shape} event_shape={self.event_shape}"
        return f"<tf.distributions.{type(self).__name__} '{self.name}' {shapes} dtype={self.dtype.name}>"


_DIVERGENCES: dict[tuple[type, type], Callable[..., Tensor]] = {}


class RegisterKL:
    """Decorates `function(a, b, name=None)`, the divergence between instances of two classes."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._pair = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if not callable(kl_fn):
            raise TypeError(f"RegisterKL decorates a function, not {kl_fn!r}.")
        if self._pair in _DIVERGENCES:
            raise ValueError(f"The divergence of {self._pair} is already registered.")
        _DIVERGENCES[self._pair] = kl_fn
        return kl_fn


def kl_divergence(
    distribution_a: Distribution, distribution_b: Distribution, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """The expected value of `a.log_prob - b.log_prob` under a, in nats, in the two batches' broadcast shape.

    `RegisterKL` adds pairs of classes.
    """
    first, second = type(distribution_a).__mro__, type(distribution_b).__mro__
    fitting = [(a, b) for a, b in _DIVERGENCES if a in first and b in second]
    if not fitting:
        raise NotImplementedError(
            f"No divergence of {first[0].__name__} from {second[0].__name__} is known; add one with RegisterKL."
        )
    nearest = min(fitting, key=lambda pair: (first.index(pair[0]) + second.index(pair[1]), first.index(pair[0])))
    with name_scope("KullbackLeibler"):
        found = _DIVERGENCES[nearest](distribution_a, distribution_b, name=name)
        return found if allow_nan_stats else checked(found, ~elementwise.is_nan(found), "The divergence is NaN")
