"""The samplers of `arrays.philox`, as elementwise nodes over the block counter."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays import philox
from stillflow.arrays.primitives import Array
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.untraceable import Untraceable

_UINT32 = np.dtype(np.uint32)


def _halves(xp: Any, x: Traced) -> tuple[Traced, Traced]:
    return xp.cast(x, np.uint32), xp.cast(xp.right_shift(x, 32), np.uint32)


def _joined(xp: Any, low: Traced, high: Traced) -> Traced:
    return xp.cast(low, np.uint64) | xp.left_shift(xp.cast(high, np.uint64), 32)


def _unit_floats(xp: Any, words: list[Traced], dtype: np.dtype[Any]) -> list[Traced]:
    if dtype == np.float64:
        bits = [_joined(xp, low, high & 0xFFFFF) | (1023 << 52) for high, low in (words[:2], words[2:])]
    else:
        bits = [(word & 0x7FFFFF) | (127 << 23) for word in words]
    return [xp.map("bitcast", [each], dtype) - 1 for each in bits]


def sample(xp: Any, distribution: str, stream: Traced, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    if distribution == "truncated_normal" or dtype.itemsize < 4:
        raise Untraceable(f"{distribution} samples of {dtype} are not compiled")
    size = math.prod(shape)
    blocks = -(-size // (16 // dtype.itemsize))
    counter = xp.cast(xp.iota(blocks), np.uint64) + stream[2]
    operands = [*_halves(xp, counter), *_halves(xp, stream[1]), *_halves(xp, stream[0])]
    words = [xp.map("philox", operands, _UINT32, word) for word in range(4)]
    if distribution == "bits":
        columns = words if dtype == _UINT32 else [_joined(xp, *words[:2]), _joined(xp, *words[2:])]
    else:
        columns = _unit_floats(xp, words, dtype)
    if distribution == "normal":
        pairs, columns = zip(columns[0::2], columns[1::2]), []
        for first, second in pairs:
            radius = xp.sqrt(-2 * xp.log(xp.maximum(first, philox.SMALLEST_RADIUS_SAMPLE)))
            angle = xp.cast(2 * math.pi * xp.cast(second, np.float64), dtype)
            columns += [xp.sin(angle) * radius, xp.cos(angle) * radius]
    interleaved = xp.concatenate([each[:, None] for each in columns], 1)
    return xp.reshape(xp.reshape(interleaved, (-1,))[:size], shape)
