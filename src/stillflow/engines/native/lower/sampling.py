"""The samplers of `arrays.philox`, as elementwise stages over the block counter."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays import philox
from stillflow.arrays.fallback import Untraceable
from stillflow.arrays.primitives import Array
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import Size, ceil_divide

_UINT32 = np.dtype(np.uint32)
# Fewer than four of twelve draws are accepted about twice in 10^10 groups.
_CANDIDATES = 12


def _halves(xp: Any, x: View) -> tuple[View, View]:
    return xp.cast(x, np.uint32), xp.cast(xp.right_shift(x, 32), np.uint32)


def _joined(xp: Any, low: View, high: View) -> View:
    return xp.cast(low, np.uint64) | xp.left_shift(xp.cast(high, np.uint64), 32)


def _unit_floats(xp: Any, words: list[View], dtype: np.dtype[Any]) -> list[View]:
    if dtype == np.float64:
        bits = [_joined(xp, low, high & 0xFFFFF) | (1023 << 52) for high, low in (words[:2], words[2:])]
    else:
        bits = [(word & 0x7FFFFF) | (127 << 23) for word in words]
    return [xp.map("bitcast", [each], dtype) - 1 for each in bits]


def _words(xp: Any, stream: View, blocks: View) -> list[View]:
    operands = [*_halves(xp, blocks + stream[2]), *_halves(xp, stream[1]), *_halves(xp, stream[0])]
    return [xp.map("philox", operands, _UINT32, word) for word in range(4)]


def _normals(xp: Any, words: list[View], dtype: np.dtype[Any]) -> list[View]:
    units, columns = _unit_floats(xp, words, dtype), []
    for first, second in zip(units[0::2], units[1::2]):
        radius = xp.sqrt(-2 * xp.log(xp.maximum(first, philox.SMALLEST_RADIUS_SAMPLE)))
        angle = xp.cast(2 * math.pi * xp.cast(second, np.float64), dtype)
        columns += [xp.sin(angle) * radius, xp.cos(angle) * radius]
    return columns


def _truncated_normals(xp: Any, stream: View, groups: View, dtype: np.dtype[Any]) -> list[View]:
    """Each group takes the first draws that are accepted. If its candidates are too few, NumPy does the run."""
    width = 16 // dtype.itemsize
    attempts = xp.cast(xp.iota(_CANDIDATES // width), np.uint64)[:, None]
    drawn = _normals(xp, _words(xp, stream, groups * (width * philox.BLOCKS_PER_TRUNCATED_SAMPLE) + attempts), dtype)
    columns, filled = [each[0] for each in drawn], xp.literal(0, np.dtype(np.int32))
    for candidate in (each[attempt] for attempt in range(attempts.shape[0]) for each in drawn):
        # A draw that is not accepted leaves `filled` as it is, so the next one takes its place.
        columns = [xp.where(filled == place, candidate, column) for place, column in enumerate(columns)]
        filled = filled + xp.cast(xp.abs(candidate) < 2, np.int32)
    xp.check(filled >= width)
    return columns


def sample(xp: Any, distribution: str, stream: View, shape: tuple[Size, ...], dtype: np.dtype[Any]) -> Array:
    if dtype.itemsize < 4:
        raise Untraceable(f"samples of {dtype} are not compiled")
    size = math.prod(shape)
    blocks = xp.cast(xp.iota(ceil_divide(size, 16 // dtype.itemsize)), np.uint64)
    if distribution == "truncated_normal":
        columns = _truncated_normals(xp, stream, blocks, dtype)
    elif distribution == "bits":
        words = _words(xp, stream, blocks)
        columns = words if dtype == _UINT32 else [_joined(xp, *words[:2]), _joined(xp, *words[2:])]
    else:
        columns = (_normals if distribution == "normal" else _unit_floats)(xp, _words(xp, stream, blocks), dtype)
    interleaved = xp.concatenate([each[:, None] for each in columns], 1)
    return xp.reshape(xp.reshape(interleaved, (-1,))[:size], shape)
