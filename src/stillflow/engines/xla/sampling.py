"""The streams of `arrays.philox`, drawn on the device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from stillflow.arrays import philox
from stillflow.arrays.primitives import Array


def _halves(words: Array) -> tuple[Array, Array]:
    return words.astype(np.uint32), (words >> 32).astype(np.uint32)


def _blocks(stream: Array, count: int) -> Array:
    (low_key, high_key), (c, d) = _halves(stream[0]), _halves(stream[1])
    a, b = _halves(jnp.arange(count, dtype=np.uint64) + stream[2])
    for _ in range(philox.ROUNDS):
        first, second = (_halves(x.astype(np.uint64) * np.uint64(m)) for x, m in zip((a, c), philox.MULTIPLIERS))
        a, b, c, d = second[1] ^ b ^ low_key, second[0], first[1] ^ d ^ high_key, first[0]
        low_key, high_key = (key + np.uint32(step) for key, step in zip((low_key, high_key), philox.KEY_STEPS))
    return jnp.stack([a, b, c, d], 1)


def sample(stream: Array, distribution: str, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    size, wide = math.prod(shape), dtype.itemsize == 8
    bits = _blocks(stream, -(-size // (2 if wide else 4)))
    if distribution == "normal":
        values = philox.normals(bits, np.dtype(np.float64 if wide else np.float32), jnp)
    else:
        values = bits.view(dtype) if distribution == "bits" else philox.unit_floats(bits, dtype)
    return values.reshape(-1)[:size].astype(dtype).reshape(shape)
