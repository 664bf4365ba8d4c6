"""Fake quantization to a range that two variables hold, and that training keeps up to date."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.api.public import tf
from stillflow.api.train.moving_averages import assign_moving_average
from stillflow.core.kinds import Reuse
from stillflow.core.tensor import Tensor

_STEP = "fake_quantization_step"


def step_counter() -> Tensor:
    """The graph's one count of the runs that have used it."""
    graph = tf.get_default_graph()
    if f"{_STEP}/Identity" not in graph.ops:
        with graph.name_scope(None):
            count = tf.get_variable(_STEP, [], tf.int64, tf.zeros_initializer(), trainable=False)
            with graph.name_scope(f"{_STEP}/"):
                tf.identity(tf.assign_add(count, 1))
    return graph.get_tensor_by_name(f"{_STEP}/Identity:0")


class _Levels(NamedTuple):
    per_channel: bool
    bits: int
    narrow: bool
    symmetric: bool

    def range_of(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        axes = list(range(len(inputs.shape) - 1)) if self.per_channel else None
        low, high = tf.reduce_min(inputs, axes, name="BatchMin"), tf.reduce_max(inputs, axes, name="BatchMax")
        if not self.symmetric:
            return tf.minimum(low, 0.0), tf.maximum(high, 0.0)
        # Unless the range is narrow, there is one level more below zero than above it.
        high_per_low = -1.0 if self.narrow else 2.0 ** (1 - self.bits) - 1
        return tf.minimum(low, high / high_per_low), tf.maximum(high, low * high_per_low)

    def apply(
        self, inputs: Tensor, start: tuple[float, float], collection: str | None, update: Callable[..., Tensor] | None
    ) -> Tensor:
        tf.get_variable_scope().set_partitioner(None)
        keys = list(dict.fromkeys(filter(None, [collection, tf.GraphKeys.GLOBAL_VARIABLES])))
        shape = inputs.shape[-1:] if self.per_channel else []
        ends = [
            tf.get_variable(name, shape, initializer=tf.constant_initializer(value), trainable=False, collections=keys)
            for name, value in zip(("min", "max"), start)
        ]
        if update:
            ends = list(map(update, ends, self.range_of(inputs), ("AssignMin", "AssignMax")))
        build = tf.fake_quant_with_min_max_vars_per_channel if self.per_channel else tf.fake_quant_with_min_max_vars
        return build(inputs, *ends, num_bits=self.bits, narrow_range=self.narrow)


def FixedQuantize(inputs: Tensor, init_min: float = -6.0, init_max: float = 6.0, scope: str | None = None) -> Tensor:
    """Rounds to 256 levels of a range that never changes."""
    with tf.name_scope(scope, "FixedQuantize", [inputs]):
        return tf.fake_quant_with_min_max_args(inputs, init_min, init_max)


def LastValueQuantize(
    inputs: Tensor,
    per_channel: bool = False,
    init_min: float = -6.0,
    init_max: float = 6.0,
    vars_collection: str | None = None,
    name_prefix: str = "LastValueQuant",
    reuse: Reuse | None = None,
    is_training: bool = True,
    num_bits: int = 8,
    narrow_range: bool = False,
    symmetric: bool = False,
) -> Tensor:
    """For weights: the range is that of the latest training step."""

    def update(variable: Any, value: Tensor, name: str) -> Tensor:
        return tf.assign(variable, value, name=f"{name}Last")

    with tf.variable_scope(None, name_prefix, [inputs], reuse=reuse):
        levels = _Levels(per_channel, num_bits, narrow_range, symmetric)
        return levels.apply(inputs, (init_min, init_max), vars_collection, update if is_training else None)


def MovingAvgQuantize(
    inputs: Tensor,
    per_channel: bool = False,
    init_min: float = -6.0,
    init_max: float = 6.0,
    ema_decay: float = 0.999,
    vars_collection: str | None = "moving_average_variables",
    name_prefix: str = "MovingAvgQuantize",
    reuse: Reuse | None = None,
    is_training: bool = True,
    num_bits: int = 8,
    narrow_range: bool = False,
    symmetric: bool = False,
) -> Tensor:
    """For activations: the range is a moving average over the training steps."""

    def update(variable: Any, value: Tensor, name: str) -> Tensor:
        return assign_moving_average(variable, value, ema_decay, name=f"{name}Ema")

    with tf.variable_scope(None, name_prefix, [inputs], reuse=reuse):
        levels = _Levels(per_channel, num_bits, narrow_range, symmetric)
        return levels.apply(inputs, (init_min, init_max), vars_collection, update if is_training else None)
