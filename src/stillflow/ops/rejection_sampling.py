"""Gamma and Poisson samples. Each output rejects candidates from a stretch of the stream that is its own."""

from __future__ import annotations

import math
from collections.abc import Callable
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
from stillflow.ops import raw
from stillflow.ops.context import Context
from stillflow.ops.known_values import known_shape
from stillflow.ops.random_streams import BLOCKS_PER_OUTPUT, reserve
from stillflow.ops.sampling import extents_of
from stillflow.ops.shape_rules import broadcast_inputs

_SMALL_RATE = 10


class _Lanes:
    """One generator for each output. A block is turned into several numbers, which are handed out last first."""

    def __init__(self, stream: Array, count: int, dtype: np.dtype[Any]) -> None:
        self._stream, self._dtype = stream, dtype
        self._next_blocks = np.arange(count) * BLOCKS_PER_OUTPUT
        self._buffers: dict[Any, tuple[np.ndarray, np.ndarray]] = {}

    def draw(self, lanes: np.ndarray, transform: Callable[..., np.ndarray] = philox.unit_floats) -> np.ndarray:
        count, width = len(self._next_blocks), 16 // self._dtype.itemsize
        if transform not in self._buffers:
            self._buffers[transform] = np.empty((count, width), self._dtype), np.zeros(count, np.intp)
        numbers, left = self._buffers[transform]
        empty = lanes[left[lanes] == 0]
        numbers[empty] = transform(philox.blocks_at(self._stream, self._next_blocks[empty]), self._dtype)
        self._next_blocks[empty] += 1
        left[empty] = width
        left[lanes] -= 1
        return numbers[lanes, left[lanes]]


def _sample(
    xp: Arrays, ctx: Context, shape: Array, parameters: Array, method: Callable[[_Lanes, np.ndarray], np.ndarray]
) -> np.ndarray:
    extents = extents_of(shape)
    each = np.repeat(parameters.reshape(-1), math.prod(extents))
    lanes = _Lanes(reserve(xp, ctx, each.size * BLOCKS_PER_OUTPUT), each.size, each.dtype)
    return method(lanes, each).reshape(parameters.size, math.prod(extents)).T.reshape(extents + parameters.shape)


def _gammas(lanes: _Lanes, alpha: np.ndarray) -> np.ndarray:
    """Marsaglia and Tsang (2000)."""
    result, exponential = np.full_like(alpha, np.nan), np.flatnonzero(alpha == 1)
    result[exponential] = -np.log(1 - lanes.draw(exponential))
    centres = alpha + np.where(alpha < 1, 2 / 3, -1 / 3)
    pending = (alpha != 1) & (centres > 0) & np.isfinite(alpha)
    while (rows := np.flatnonzero(pending)).size:
        x = lanes.draw(rows, philox.normals)
        cube = (1 + x / (3 * np.sqrt(centres[rows]))) ** 3
        rows, x, cube = (each[cube > 0] for each in (rows, x, cube))
        u, centre = lanes.draw(rows), centres[rows]
        accepted = (u < 1 - 0.0331 * x**4) | (np.log(u) < x * x / 2 + centre * (1 - cube + np.log(cube)))
        result[rows[accepted]], pending[rows[accepted]] = (centre * cube)[accepted], False
    boosted = np.flatnonzero(alpha < 1)
    result[boosted] *= lanes.draw(boosted) ** (1 / alpha[boosted])
    return result


def _poissons(lanes: _Lanes, rates: np.ndarray) -> np.ndarray:
    """Knuth's products for small rates, and Hörmann's transformed rejection (1993) for the others."""
    from scipy.special import gammaln

    result = np.where(np.isfinite(rates), 0, rates)
    rows = np.flatnonzero(rates < _SMALL_RATE)
    products = np.ones(rows.size, rates.dtype)
    while rows.size:
        products *= lanes.draw(rows)
        going = products > np.exp(-rates[rows])
        rows, products = rows[going], products[going]
        result[rows] += 1
    rows = np.flatnonzero((rates >= _SMALL_RATE) & np.isfinite(rates))
    while rows.size:
        rate, u, v = rates[rows], lanes.draw(rows) - 0.5, lanes.draw(rows)
        b = 0.931 + 2.53 * np.sqrt(rate)
        a, margin = 0.02483 * b - 0.059, 0.5 - np.abs(u)
        result[rows] = k = np.floor((2 * a / margin + b) * u + rate + 0.43)
        surely = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        never = (k < 0) | ((margin < 0.013) & (v > margin))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
        rows = rows[~(surely | (~never & (height <= k * np.log(rate) - rate - gammaln(k + 1))))]
    return result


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
