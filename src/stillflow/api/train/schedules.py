"""Learning rates that change with the global step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from stillflow.api.flow import conditionals
from stillflow.api.math import elementwise as ops
from stillflow.api.random import sampling
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_n_to_tensor, convert_to_tensor
from stillflow.core.kinds import FloatLike, IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor


@contextmanager
def _schedule(name: str, learning_rate: Any, *numbers: Any) -> Iterator[list[Any]]:
    """Opens the scope, and gives its name, the learning rate, and the other numbers in the learning rate's type."""
    if any(each is None for each in numbers):
        raise ValueError(f"{name} was given None. Is it the global step? Use tf.train.get_or_create_global_step().")
    with name_scope(name) as scope:
        rate = convert_to_tensor(learning_rate, name="initial_learning_rate")
        yield [scope, rate, *(ops.cast(each, rate.dtype) for each in numbers)]


def _periods(step: Tensor, length: Tensor, staircase: bool) -> Tensor:
    return ops.floor(step / length) if staircase else step / length


def _one_plus_cosine(half_turns: Tensor) -> Tensor:
    return 1.0 + ops.cos(constant(math.pi, half_turns.dtype) * half_turns)


def exponential_decay(
    learning_rate: FloatLike,
    global_step: IntLike,
    decay_steps: IntLike,
    decay_rate: FloatLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`. `staircase` rounds the quotient down."""
    with _schedule(name or "ExponentialDecay", learning_rate, decay_steps, decay_rate, global_step) as given:
        scope, rate, length, factor, step = given
        return ops.multiply(rate, ops.pow(factor, _periods(step, length, staircase)), name=scope)


def natural_exp_decay(
    learning_rate: FloatLike,
    global_step: IntLike,
    decay_steps: IntLike,
    decay_rate: FloatLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`. `staircase` rounds the periods down."""
    factor = ops.exp(ops.negative(decay_rate))
    return exponential_decay(learning_rate, global_step, decay_steps, factor, staircase, name)


def inverse_time_decay(
    learning_rate: FloatLike,
    global_step: IntLike,
    decay_steps: IntLike,
    decay_rate: FloatLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`. `staircase` rounds the periods down."""
    with _schedule(name or "InverseTimeDecay", learning_rate, decay_steps, decay_rate, global_step) as given:
        scope, rate, length, slope, step = given
        periods = _periods(step, length, staircase)
        return ops.divide(rate, ops.add(ops.cast(constant(1), rate.dtype), ops.multiply(slope, periods)), name=scope)


def piecewise_constant(
    x: TensorLike, boundaries: Sequence[TensorLike], values: Sequence[TensorLike], name: str | None = None
) -> Tensor:
    """`values[i]` for `boundaries[i - 1] < x <= boundaries[i]`."""
    if len(boundaries) != len(values) - 1:
        raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, not {len(values)}.")
    bounds, values = convert_n_to_tensor(boundaries), convert_n_to_tensor(values)
    kind = convert_to_tensor(x).dtype.base_dtype
    bounds = [ops.cast(each, kind) if (each.dtype, kind) == (dtypes.int32, dtypes.int64) else each for each in bounds]
    if any(each.dtype.base_dtype != kind for each in bounds):
        raise ValueError(f"The boundaries must have the type of x, which is {kind.name}.")
    if len({each.dtype.base_dtype for each in values}) > 1:
        raise ValueError("The values must all have the same type; write 1.0 instead of 1.")
    with name_scope(name or "PiecewiseConstant"):
        x = convert_to_tensor(x)
        pieces = [(x <= bounds[0], values[0]), (x > bounds[-1], values[-1])]
        pieces += [((x > low) & (x <= high), value) for low, high, value in zip(bounds, bounds[1:], values[1:])]
        branches = [(holds, lambda value=value: value) for holds, value in pieces]
        return conditionals.case(branches, lambda: values[0], exclusive=True)


def polynomial_decay(
    learning_rate: FloatLike,
    global_step: IntLike,
    decay_steps: IntLike,
    end_learning_rate: FloatLike = 0.0001,
    power: FloatLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Goes from `learning_rate` to `end_learning_rate` as `(1 - global_step / decay_steps) ** power` goes to 0.

    Then it stays, unless `cycle` stretches `decay_steps` to its next multiple.
    """
    with _schedule(
        name or "PolynomialDecay", learning_rate, end_learning_rate, power, global_step, decay_steps
    ) as given:
        scope, rate, end, power, step, length = given
        given_length = length if hasattr(decay_steps, "graph") else decay_steps
        if cycle:
            cycles = conditionals.cond(
                ops.equal(step, 0), lambda: constant(1.0, rate.dtype), lambda: ops.ceil(step / given_length)
            )
            length = ops.multiply(length, cycles)
        else:
            step = ops.minimum(step, given_length)
        done = ops.divide(step, length)
        return ops.add(ops.multiply(rate - end, ops.pow(1 - done, power)), end, name=scope)


def cosine_decay(
    learning_rate: FloatLike,
    global_step: IntLike,
    decay_steps: IntLike,
    alpha: FloatLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls along half a cosine wave to `alpha * learning_rate` in `decay_steps`, and stays there."""
    with _schedule(name or "CosineDecay", learning_rate, decay_steps, global_step) as (_, rate, length, step):
        wave = 0.5 * _one_plus_cosine(ops.minimum(step, length) / length)
        return ops.multiply(rate, (1 - alpha) * wave + alpha)


def cosine_decay_restarts(
    learning_rate: FloatLike,
    global_step: IntLike,
    first_decay_steps: IntLike,
    t_mul: FloatLike = 2.0,
    m_mul: FloatLike = 1.0,
    alpha: FloatLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """`cosine_decay` over and over, each period `t_mul` times as long as the last and `m_mul` times as high."""
    with _schedule(name or "SGDRDecay", learning_rate, first_decay_steps, alpha, t_mul, m_mul, global_step) as given:
        scope, rate, length, alpha, growth, fading, step = given
        elapsed = step / length

        def equal_periods() -> tuple[Tensor, Tensor]:
            restarts = ops.floor(elapsed)
            return restarts, elapsed - restarts

        def growing_periods() -> tuple[Tensor, Tensor]:
            restarts = ops.floor(ops.log(1.0 - elapsed * (1.0 - growth)) / ops.log(growth))
            return restarts, (elapsed - (1.0 - growth**restarts) / (1.0 - growth)) / growth**restarts

        restarts, done = conditionals.cond(ops.equal(growth, 1.0), equal_periods, growing_periods)
        wave = 0.5 * fading**restarts * _one_plus_cosine(done)
        return ops.multiply(rate, (1 - alpha) * wave + alpha, name=scope)


def _linear_cosine(given: list[Any], noise: list[Tensor]) -> Tensor:
    scope, rate, length, periods, alpha, beta, step = given
    step = ops.minimum(step, length)
    line = (length - step) / length
    if noise:
        variance, fading = noise
        line += sampling.random_normal(line.shape, 0.0, ops.sqrt(variance / ops.pow(1.0 + step, fading)), rate.dtype)
    done = step / length
    wave = 0.5 * _one_plus_cosine(2.0 * periods * done)
    return ops.multiply(rate, (alpha + line) * wave + beta, name=scope)


def linear_cosine_decay(
    learning_rate: FloatLike,
    global_step: IntLike,
    decay_steps: IntLike,
    num_periods: FloatLike = 0.5,
    alpha: FloatLike = 0.0,
    beta: FloatLike = 0.001,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * ((alpha + line) * wave + beta)`.

    Over `decay_steps`, the line falls from 1 to 0, and the wave makes `num_periods` cosine periods between 1 and 0.
    """
    numbers = decay_steps, num_periods, alpha, beta, global_step
    with _schedule(name or "LinearCosineDecay", learning_rate, *numbers) as given:
        return _linear_cosine(given, [])


def noisy_linear_cosine_decay(
    learning_rate: FloatLike,
    global_step: IntLike,
    decay_steps: IntLike,
    initial_variance: FloatLike = 1.0,
    variance_decay: FloatLike = 0.55,
    num_periods: FloatLike = 0.5,
    alpha: FloatLike = 0.0,
    beta: FloatLike = 0.001,
    name: str | None = None,
) -> Tensor:
    """`linear_cosine_decay` with normal noise on its line.

    The noise has the variance `initial_variance / (1 + global_step) ** variance_decay`.
    """
    numbers = decay_steps, initial_variance, variance_decay, num_periods, alpha, beta, global_step
    with _schedule(name or "NoisyLinearCosineDecay", learning_rate, *numbers) as given:
        return _linear_cosine(given[:3] + given[5:], given[3:5])
