"""Gamma and Poisson samples. Each output rejects candidates from a stretch of the stream that is its own."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays import philox
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.jit.scalar import ScalarKernel, divide, exp, log, scalar_kernel
from stillflow.ops import raw
from stillflow.ops.context import Context
from stillflow.ops.known_values import known_shape
from stillflow.ops.random_streams import BLOCKS_PER_OUTPUT, block_at, reserve
from stillflow.ops.sampling import extents_of
from stillflow.ops.shape_rules import broadcast_inputs

_SMALL_RATE = 10
_SPENT = math.inf
Pair = tuple[float, float]


def _uniforms(stream: Any, block: int) -> Pair:
    """The two doubles of one block, as in `philox.unit_floats`, the last first: so they are handed out."""
    a, b, c, d = block_at(stream, block)
    return ((c & 0xFFFFF) << 32 | d) / (1 << 52), ((a & 0xFFFFF) << 32 | b) / (1 << 52)


def _uniform(stream: Any, block: int, spare: float) -> tuple[float, int, float]:
    """A number, the next unused block, and the number that is left over."""
    if spare != _SPENT:
        return spare, block, _SPENT
    first, second = _uniforms(stream, block)
    return first, block + 1, second


def _gamma(stream: Any, block: int, alpha: float) -> float:
    """Marsaglia and Tsang (2000), with normal numbers by Box and Muller."""
    if alpha == 1:
        return -math.log(1 - _uniforms(stream, block)[0])
    centre = alpha + (2 / 3 if alpha < 1 else -1 / 3)
    if not 0 < centre < math.inf:
        return math.nan
    spare, radius, angle = _SPENT, _SPENT, 0.0
    while True:
        if radius == _SPENT:
            turns, u = _uniforms(stream, block)
            radius, angle = math.sqrt(-2 * math.log(max(u, philox.SMALLEST_RADIUS_SAMPLE))), 2 * math.pi * turns
            x, block = math.cos(angle) * radius, block + 1
        else:
            x, radius = math.sin(angle) * radius, _SPENT
        root = 1 + x / (3 * math.sqrt(centre))
        if root > 0:
            cube, square = root * root * root, x * x
            u, block, spare = _uniform(stream, block, spare)
            if u < 1 - 0.0331 * square * square or log(u) < square / 2 + centre * (1 - cube + log(cube)):
                break
    return centre * cube * (exp(divide(log(_uniform(stream, block, spare)[0]), alpha)) if alpha < 1 else 1.0)


def _log_factorial(k: float) -> float:
    """Stirling's series, after stepping up to where it is exact."""
    x, skipped = k + 1, 1.0
    while x < 16:
        x, skipped = x + 1, skipped * x
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * x * x)) / (x * x)) / (x * x)) / x
    return (x - 0.5) * log(x) - x + log(math.sqrt(2 * math.pi) / skipped) + series


def _poisson(stream: Any, block: int, rate: float) -> float:
    """Knuth's products for small rates, and Hörmann's transformed rejection (1993) for the others."""
    if not math.isfinite(rate):
        return rate
    if rate < _SMALL_RATE:
        k, product, least, spare = -1.0, 1.0, exp(-rate), _SPENT
        while k < 0 or product > least:
            u, block, spare = _uniform(stream, block, spare)
            k, product = k + 1, product * u
        return k
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = 0.02483 * b - 0.059
    while True:
        u, v = _uniforms(stream, block)
        margin, block = 0.5 - abs(u - 0.5), block + 1
        k = (divide(2 * a, margin) + b) * (u - 0.5) + rate + 0.43
        k = float(math.floor(k)) if abs(k) < 1 << 52 else k
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        if k >= 0 and (margin >= 0.013 or v <= margin):
            height = log(v * (1.1239 + 1.1328 / (b - 3.4)) / (divide(a, margin * margin) + b))
            if height <= k * log(rate) - rate - _log_factorial(k):
                return k


@scalar_kernel(cost=15)
def _gammas(begin: int, end: int, stream: Any, alphas: Any, out: Any) -> None:
    for at in range(begin, end):
        out[at] = _gamma(stream, at * BLOCKS_PER_OUTPUT, alphas[at])


@scalar_kernel(cost=15)
def _poissons(begin: int, end: int, stream: Any, rates: Any, out: Any) -> None:
    for at in range(begin, end):
        out[at] = _poisson(stream, at * BLOCKS_PER_OUTPUT, rates[at])


def _sample(xp: Arrays, ctx: Context, shape: Array, parameters: Array, method: ScalarKernel) -> np.ndarray:
    extents = extents_of(shape)
    each = np.repeat(parameters.reshape(-1), math.prod(extents))
    drawn = np.empty_like(each)
    method.over(each.size, reserve(xp, ctx, each.size * BLOCKS_PER_OUTPUT), each, drawn)
    return drawn.reshape(parameters.size, math.prod(extents)).T.reshape(extents + parameters.shape)


def _samples_shape(op: Operation) -> Shape:
    samples, parameters = known_shape(op.inputs[0]), op.inputs[1].extents
    return None if samples is None or parameters is None else samples + parameters


_SAMPLER: dict[str, Any] = {"shape": _samples_shape, "host": True, "stateful": True}


@op("RandomGamma", "shape!: S, alpha: T -> output: T", types=dtypes.FLOATS, **_SAMPLER)
def gamma(xp: Arrays, shape: Array, alpha: Array, *, ctx: Context, seed: int = 0, seed2: int = 0) -> Array:
    return _sample(xp, ctx, shape, alpha.astype(np.float64), _gammas).astype(alpha.dtype)


@gamma.gradient
def _(op: Operation, grad: Tensor) -> tuple[None, Tensor]:
    shape, alpha = op.inputs
    return None, raw.Sum(grad * raw.RandomGammaGrad(alpha, op.outputs[0]), raw.Range(0, raw.Size(shape), 1))


@op("RandomGammaGrad", "alpha: T, sample: T -> output: T", shape=broadcast_inputs, host=True)
def gamma_slope(xp: Arrays, alpha: Array, sample: Array) -> Array:
    """How a sample moves with alpha while its quantile stays put, by a central difference in the nearer tail."""
    from scipy.special import gammainc, gammaincc, gammaln

    a, x = alpha.astype(np.float64), sample.astype(np.float64)
    step = 1e-5 * np.minimum(a, np.sqrt(a))
    below, above = (tail(a + step, x) - tail(a - step, x) for tail in (gammainc, gammaincc))
    density = np.exp((a - 1) * np.log(x) - x - gammaln(a))
    return np.where(x == 0, 0, np.where(x < a, -below, above) / (2 * step * density)).astype(alpha.dtype)


@op("RandomPoissonV2", "shape!: S, rate: R=float64 -> output: dtype", **_SAMPLER)
def poisson(
    xp: Arrays, shape: Array, rate: Array, *, ctx: Context, seed: int = 0, seed2: int = 0, dtype: DType = dtypes.int64
) -> Array:
    return _sample(xp, ctx, shape, rate.astype(np.float64), _poissons).astype(dtype.numpy)


@op("RandomPoisson", "shape!: S, rate: dtype -> output: dtype", **_SAMPLER)
def legacy_poisson(xp: Arrays, shape: Array, rate: Array, *, ctx: Context, seed: int = 0, seed2: int = 0) -> Array:
    return poisson(xp, shape, rate, ctx=ctx, dtype=ctx.op.attrs["dtype"])
