"""Random ops that use a fixed amount of their stream, with and without state."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.jit.scalar import scalar_kernel, unsigned_mod
from stillflow.ops.context import Context
from stillflow.ops.known_values import known_int
from stillflow.ops.random_streams import BLOCKS_PER_OUTPUT, reserve, stateless_stream
from stillflow.ops.shape_rules import same_shape, shape_given_by_input, with_rank

_SHAPED: dict[str, Any] = {"shape": shape_given_by_input(0), "differentiable": False}
_FLOAT_TYPES = {"T": dtypes.INDICES, "dtype": dtypes.FLOATS}


def extents_of(shape: Array) -> tuple[int, ...]:
    if shape.ndim != 1 or (shape < 0).any():
        raise errors.invalid(f"The shape of a random tensor is a vector of sizes, none negative, not {shape.tolist()}.")
    return tuple(shape.tolist())


def _define_floats(op_type: str, stateless_type: str, distribution: str) -> None:
    @op(op_type, "shape#: T -> output: dtype", types=_FLOAT_TYPES, stateful=True, **_SHAPED)
    def _stateful(xp: Arrays, shape: Array, *, ctx: Context, dtype: DType, seed: int = 0, seed2: int = 0) -> Array:
        extents = extents_of(shape)
        return xp.sample(distribution, reserve(xp, ctx, math.prod(extents) * BLOCKS_PER_OUTPUT), extents, dtype.numpy)

    @op(stateless_type, "shape#: T=int32, seed: Tseed=int64 -> output: dtype", types=_FLOAT_TYPES, **_SHAPED)
    def _stateless(xp: Arrays, shape: Array, seed: Array, *, dtype: DType = dtypes.float32) -> Array:
        return xp.sample(distribution, stateless_stream(xp, seed), extents_of(shape), dtype.numpy)


_define_floats("RandomUniform", "StatelessRandomUniform", "uniform")
_define_floats("RandomStandardNormal", "StatelessRandomNormal", "normal")
_define_floats("TruncatedNormal", "StatelessTruncatedNormal", "truncated_normal")


def _integers(xp: Arrays, stream: Array, extents: tuple[int, ...], low: Array, high: Array) -> Array:
    if low.ndim or high.ndim:
        raise errors.invalid("minval and maxval of random integers must be scalars.")
    if math.prod(extents):
        xp.check(low < high, "Need minval < maxval")
    unsigned = np.dtype(f"u{low.dtype.itemsize}")
    start = xp.cast(low, unsigned)
    offsets = xp.mod(xp.sample("bits", stream, extents, unsigned), xp.cast(high, unsigned) - start)
    return xp.cast(offsets + start, low.dtype)


@op(
    "RandomUniformInt",
    "shape#: T, minval: Tout, maxval: Tout -> output: Tout",
    types={"T": dtypes.INDICES, "Tout": dtypes.INDICES},
    stateful=True,
    **_SHAPED,
)
def uniform_int(
    xp: Arrays, shape: Array, minval: Array, maxval: Array, *, ctx: Context, seed: int = 0, seed2: int = 0
) -> Array:
    extents = extents_of(shape)
    return _integers(xp, reserve(xp, ctx, math.prod(extents) * BLOCKS_PER_OUTPUT), extents, minval, maxval)


@op(
    "StatelessRandomUniformInt",
    "shape#: T, seed: Tseed=int64, minval: dtype, maxval: dtype -> output: dtype",
    types={"T": dtypes.INDICES, "dtype": dtypes.INDICES},
    **_SHAPED,
)
def stateless_uniform_int(xp: Arrays, shape: Array, seed: Array, minval: Array, maxval: Array) -> Array:
    return _integers(xp, stateless_stream(xp, seed), extents_of(shape), minval, maxval)


@scalar_kernel(cost=0.3)
def _swap_onward(order: Any, bits: Any) -> None:
    """Fisher and Yates's shuffle."""
    for here in range(len(bits)):
        there = here + unsigned_mod(bits[here], len(order) - here)
        order[here], order[there] = order[there], order[here]


@op("RandomShuffle", "value: T -> output: T", shape=same_shape, host=True, stateful=True)
def shuffle(xp: Arrays, value: Array, *, ctx: Context, seed: int = 0, seed2: int = 0) -> Array:
    if value.size <= 1 or len(value) <= 1:
        return value
    count = len(value)
    bits = xp.sample("bits", reserve(xp, ctx, (count + 2) // 4), (count - 1,), np.uint32)
    order = np.arange(count)
    _swap_onward(order, bits)
    return value.take(order, 0)


def _draws_shape(op: Operation) -> Shape:
    with_rank(op.inputs[1].extents, 0)
    return with_rank(op.inputs[0].extents, 2)[0], known_int(op.inputs[1])


def _classes(xp: Arrays, stream: Array, logits: Array, count: int, dtype: DType) -> Array:
    """Inverts each row's cumulative weights by bisection. A logit that is not finite is never drawn."""
    if logits.ndim != 2 or count < 0 or not logits.shape[1]:
        raise errors.invalid(f"Cannot draw {count} samples from logits of shape {logits.shape}: [batch, classes > 0].")
    rows, classes = logits.shape
    logits = xp.cast(logits, np.float64)
    finite = xp.isfinite(logits)
    highest = xp.max(xp.where(finite, logits, -math.inf), (1,), keepdims=True)
    totals = xp.cumsum(xp.where(finite, xp.exp(logits - highest), 0.0), 1)
    targets = xp.sample("uniform", stream, (rows, count), np.float64) * totals[:, -1:]
    flat, before_row = xp.reshape(totals, (-1,)), xp.arange(rows, np.int64)[:, None] * classes - 1
    passed = xp.full((rows, count), 0, np.int64)
    for bit in reversed(range(int(classes).bit_length())):
        further = xp.minimum(passed + (1 << bit), classes)
        passed = xp.where(xp.take(flat, further + before_row, 0) <= targets, further, passed)
    return xp.cast(passed, dtype.numpy)


_DRAWS: dict[str, Any] = {
    "shape": _draws_shape,
    "types": {"T": dtypes.REALS, "output_dtype": dtypes.INDICES},
    "differentiable": False,
}


@op("Multinomial", "logits: T, num_samples!: int32 -> output: output_dtype", stateful=True, **_DRAWS)
def multinomial(
    xp: Arrays,
    logits: Array,
    num_samples: Array,
    *,
    ctx: Context,
    seed: int = 0,
    seed2: int = 0,
    output_dtype: DType = dtypes.int64,
) -> Array:
    count = int(num_samples)
    outputs = math.prod(logits.shape[:1]) * ((max(count, 0) + 3) // 4 * 4) * 2
    return _classes(xp, reserve(xp, ctx, outputs * BLOCKS_PER_OUTPUT), logits, count, output_dtype)


@op("StatelessMultinomial", "logits: T, num_samples!: int32, seed: Tseed=int64 -> output: output_dtype", **_DRAWS)
def stateless_multinomial(
    xp: Arrays, logits: Array, num_samples: Array, seed: Array, *, output_dtype: DType = dtypes.int64
) -> Array:
    return _classes(xp, stateless_stream(xp, seed), logits, int(num_samples), output_dtype)
