"""The Philox streams that random ops draw from, seeded and advanced as TensorFlow 1.15 does."""

from __future__ import annotations

import os

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.ops.context import Context

# Most ops set this many blocks aside for each output, whether they use them or not.
BLOCKS_PER_OUTPUT = 256
_STATELESS_KEY = 0x02461E29_3EC8F720


def new_stream(seed: int, seed2: int) -> np.ndarray:
    """Two zeros stand for no seed."""
    if not (seed or seed2):
        seed, seed2 = (int.from_bytes(os.urandom(8)) for _ in range(2))
    return np.array([seed % 2**64, seed2 % 2**64, 0], np.uint64)


def reserve(xp: Arrays, ctx: Context, blocks: int) -> Array:
    """The op's stream for this run. The next run starts `blocks` further on."""
    attrs = ctx.op.attrs
    cell = ctx.state(lambda: ctx.cell(new_stream(attrs["seed"], attrs["seed2"])))
    with cell.lock:
        stream = xp.read(cell)
        xp.write(cell, xp.add(stream, xp.sizes([0, 0, blocks], np.uint64)))
    return stream


def stateless_stream(xp: Arrays, seed: Array) -> Array:
    """The stream for a pair of seeds, which one block of Philox scrambles so that near seeds are unrelated."""
    if seed.shape != (2,):
        raise errors.invalid(f"seed must have shape [2], not {list(seed.shape)}")
    key, unused = np.array([_STATELESS_KEY], np.uint64), np.zeros(1, np.uint64)
    scrambler = xp.concatenate([key, xp.cast(seed, np.uint64)[::-1]], 0)
    return xp.concatenate([xp.sample("bits", scrambler, (2,), np.uint64), unused], 0)
