"""Learning rates as objects that are called with the step. The arithmetic is that of `tf.train`'s decays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from stillflow.api.keras.serialization import deserialize_keras_object, serialize_keras_object
from stillflow.api.public import tf
from stillflow.api.train import schedules
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


class LearningRateSchedule:
    """The base of schedules. A subclass writes `__call__(step)`, and `get_config` if it is to be saved."""

    def __call__(self, step: TensorLike) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs a method __call__(step).")

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal schedule."""
        raise NotImplementedError(f"{type(self).__name__} needs a method get_config to be saved.")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The schedule that `get_config` described."""
        return cls(**config)


@dataclass(eq=False)
class _Decay(LearningRateSchedule):
    """Its fields are the arguments of `_function`, but for the step."""

    _function: ClassVar[Callable[..., Tensor]]

    def __call__(self, step: TensorLike) -> Tensor:
        rate, *others = _Decay.get_config(self).values()
        return type(self)._function(rate, step, *others)

    def get_config(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(eq=False)
class _ByRate(_Decay):
    initial_learning_rate: float
    decay_steps: int
    decay_rate: float
    staircase: bool = False
    name: str | None = None


class ExponentialDecay(_ByRate):
    """Shrinks by the factor `decay_rate` every `decay_steps`."""

    _function = schedules.exponential_decay


class InverseTimeDecay(_ByRate):
    """The initial rate over `1 + decay_rate * step / decay_steps`."""

    _function = schedules.inverse_time_decay


@dataclass(eq=False)
class PiecewiseConstantDecay(_Decay):
    """`values[i]` up to and including the step `boundaries[i]`, and the last value after that."""

    boundaries: Sequence[float]
    values: Sequence[float]
    name: str | None = None

    def __post_init__(self) -> None:
        if len(self.values) != len(self.boundaries) + 1:
            raise ValueError(f"There must be one more value than boundaries: {self.values}, {self.boundaries}.")

    def __call__(self, step: TensorLike) -> Tensor:
        with tf.name_scope(self.name or "PiecewiseConstant"):
            now = tf.convert_to_tensor(step)
            passed = now > tf.stack([tf.cast(each, now.dtype) for each in self.boundaries])
            return tf.gather(tf.stack(list(self.values)), tf.reduce_sum(tf.cast(passed, tf.int32)))


@dataclass(eq=False)
class PolynomialDecay(_Decay):
    """Falls to `end_learning_rate` within `decay_steps`, along a power of the time that is left."""

    _function = schedules.polynomial_decay
    initial_learning_rate: float
    decay_steps: int
    end_learning_rate: float = 0.0001
    power: float = 1.0
    cycle: bool = False
    name: str | None = None


@dataclass(eq=False)
class CosineDecay(_Decay):
    """Falls along half a cosine wave to the share `alpha`."""

    _function = schedules.cosine_decay
    initial_learning_rate: float
    decay_steps: int
    alpha: float = 0.0
    name: str | None = None


@dataclass(eq=False)
class CosineDecayRestarts(_Decay):
    """Cosine decays in a row, each `t_mul` times as long and `m_mul` times as high as the one before."""

    _function = schedules.cosine_decay_restarts
    initial_learning_rate: float
    first_decay_steps: int
    t_mul: float = 2.0
    m_mul: float = 1.0
    alpha: float = 0.0
    name: str | None = None


@dataclass(eq=False)
class LinearCosineDecay(_Decay):
    """A falling line times a cosine wave."""

    _function = schedules.linear_cosine_decay
    initial_learning_rate: float
    decay_steps: int
    num_periods: float = 0.5
    alpha: float = 0.0
    beta: float = 0.001
    name: str | None = None


@dataclass(eq=False)
class NoisyLinearCosineDecay(_Decay):
    """A falling line with fading noise, times a cosine wave."""

    _function = schedules.noisy_linear_cosine_decay
    initial_learning_rate: float
    decay_steps: int
    initial_variance: float = 1.0
    variance_decay: float = 0.55
    num_periods: float = 0.5
    alpha: float = 0.0
    beta: float = 0.001
    name: str | None = None


def serialize(learning_rate_schedule: LearningRateSchedule) -> Any:
    """A schedule's class name and config."""
    return serialize_keras_object(learning_rate_schedule)


def deserialize(config: Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> LearningRateSchedule:
    """The schedule that `serialize` described."""
    known = {each.__name__: each for base in (_Decay, _ByRate) for each in base.__subclasses__()}
    return deserialize_keras_object(config, known, custom_objects, "schedule")
