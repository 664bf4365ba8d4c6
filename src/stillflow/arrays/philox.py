"""Philox4x32-10 (Salmon et al., 2011), and the way TensorFlow turns its bits into samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array

ROUNDS = 10
MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
# Rejection sampling gives each output this many blocks of its own, so outputs do not depend on one another.
BLOCKS_PER_TRUNCATED_SAMPLE = 64
SMALLEST_RADIUS_SAMPLE = 1e-7

_LOW = 0xFFFFFFFF
_BLOCKS_AT_A_TIME = 1 << 14


def blocks_at(stream: Array, offsets: np.ndarray) -> np.ndarray:
    """Four uint32 for each of the stream's blocks at `offsets`."""
    seed, seed2, used = (int(part) for part in stream)
    result = np.empty((len(offsets), 4), np.uint32)
    for start in range(0, len(offsets), _BLOCKS_AT_A_TIME):
        some = slice(start, start + _BLOCKS_AT_A_TIME)
        counter = offsets[some].astype(np.uint64) + np.uint64(used)
        words: tuple[Array, ...] = counter & _LOW, counter >> 32, np.uint64(seed2 & _LOW), np.uint64(seed2 >> 32)
        a, b, c, d = words
        low_key, high_key = seed & _LOW, seed >> 32
        for _ in range(ROUNDS):
            first, second = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
            a, b, c, d = (second >> 32) ^ b ^ low_key, second & _LOW, (first >> 32) ^ d ^ high_key, first & _LOW
            low_key, high_key = (low_key + KEY_STEPS[0]) & _LOW, (high_key + KEY_STEPS[1]) & _LOW
        result[some] = np.stack([a, b, c, d], 1)
    return result


def unit_floats(bits: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    """Numbers in [0, 1): random mantissas under the exponent of 1, less 1."""
    if dtype == np.float64:
        high, low = (bits[:, first::2].astype(np.uint64) for first in (0, 1))
        return (((high & 0xFFFFF) << 32 | low) | (1023 << 52)).view(np.float64) - 1
    if dtype == np.float32:
        return ((bits & 0x7FFFFF) | (127 << 23)).view(np.float32) - 1
    mantissa, one = (0x3FF, 15 << 10) if dtype == np.float16 else (0x7F, 127 << 7)
    return ((bits & mantissa) | one).astype(np.uint16).view(dtype) - dtype.type(1)


def normals(bits: np.ndarray, dtype: np.dtype[Any], maths: Any = np) -> np.ndarray:
    """Box and Muller's transform, on pairs. `maths` is NumPy, or JAX's form of it."""
    uniform = unit_floats(bits, dtype)
    radius = maths.sqrt(-2 * maths.log(maths.maximum(uniform[:, 0::2], SMALLEST_RADIUS_SAMPLE)))
    angle = (2 * math.pi * uniform[:, 1::2].astype(np.float64)).astype(dtype)
    return maths.stack([maths.sin(angle) * radius, maths.cos(angle) * radius], -1).reshape(uniform.shape)


def _truncated_normals(stream: Array, groups: int, dtype: np.dtype[Any]) -> np.ndarray:
    width = 16 // dtype.itemsize
    result, filled = np.empty((groups, width), dtype), np.zeros(groups, np.intp)
    pending, attempt = np.arange(groups), 0
    while pending.size:
        drawn = normals(blocks_at(stream, pending * (width * BLOCKS_PER_TRUNCATED_SAMPLE) + attempt), dtype)
        for column in drawn.T:
            accepted = (np.abs(column) < 2) & (filled[pending] < width)
            rows = pending[accepted]
            result[rows, filled[rows]] = column[accepted]
            filled[rows] += 1
        pending, attempt = pending[filled[pending] < width], attempt + 1
    return result


def _groups(size: int, dtype: np.dtype[Any]) -> tuple[int, np.dtype[Any]]:
    """How many blocks the samples take, and the type in which normal ones are computed."""
    return (-(-size // 2), np.dtype(np.float64)) if dtype.itemsize == 8 else (-(-size // 4), np.dtype(np.float32))


def samples_from(starts: np.ndarray, distribution: str, stream: Array, shape: Sequence[int], dtype: Any) -> Array:
    """A stack of samples of bits, or uniform or normal ones. Each begins at one of the blocks `starts`."""
    dtype, size = np.dtype(dtype), math.prod(shape)
    groups, computed = _groups(size, dtype)
    bits = blocks_at(stream, (starts[:, None] + np.arange(groups)).ravel())
    if distribution == "bits":
        values = bits.view(dtype)
    else:
        values = unit_floats(bits, dtype) if distribution == "uniform" else normals(bits, computed)
    return values.reshape(len(starts), groups * values.shape[1])[:, :size].astype(dtype).reshape(len(starts), *shape)


def sample(distribution: str, stream: Array, shape: Sequence[int], dtype: Any) -> Array:
    if distribution != "truncated_normal":
        return samples_from(np.zeros(1, np.int64), distribution, stream, shape, dtype).reshape(shape)
    size = math.prod(shape)
    return _truncated_normals(stream, *_groups(size, np.dtype(dtype))).reshape(-1)[:size].astype(dtype).reshape(shape)
