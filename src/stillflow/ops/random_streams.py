"""The Philox streams that random ops draw from, seeded and advanced as TensorFlow 1.15 does."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.philox import KEY_STEPS, MULTIPLIERS, ROUNDS
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.jit.scalar import MASK, scalar_kernel
from stillflow.ops.context import Context

# Most ops set this many blocks aside for each output, whether they use them or not.
BLOCKS_PER_OUTPUT = 256
_STATELESS_KEY = 0x02461E29_3EC8F720
_LOW = 0xFFFFFFFF


def new_stream(seed: int, seed2: int) -> np.ndarray:
    """Two zeros stand for no seed."""
    if not (seed or seed2):
        seed, seed2 = (int.from_bytes(os.urandom(8)) for _ in range(2))
    return np.array([seed % 2**64, seed2 % 2**64, 0], np.uint64)


def stream_cell(ctx: Context) -> Cell:
    attrs = ctx.op.attrs
    return ctx.state(lambda: ctx.cell(new_stream(attrs["seed"], attrs["seed2"])))


def reserve(xp: Arrays, ctx: Context, blocks: int) -> Array:
    """The op's stream for this run. The next run starts `blocks` further on."""
    cell = stream_cell(ctx)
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


def block_at(stream: Any, block: int) -> tuple[int, int, int, int]:
    """For scalar kernels: the four words of one block."""
    counter, low_key, high_key = (stream[2] + block) & MASK, stream[0] & _LOW, stream[0] >> 32
    a, b, c, d = counter & _LOW, counter >> 32, stream[1] & _LOW, stream[1] >> 32
    for _ in range(ROUNDS):
        first, second = a * MULTIPLIERS[0] & MASK, c * MULTIPLIERS[1] & MASK
        a, b, c, d = (second >> 32) ^ b ^ low_key, second & _LOW, (first >> 32) ^ d ^ high_key, first & _LOW
        low_key, high_key = (low_key + KEY_STEPS[0]) & _LOW, (high_key + KEY_STEPS[1]) & _LOW
    return a, b, c, d


@scalar_kernel(cost=1.5)
def _fill_blocks(stream: Any, first: int, out: Any) -> None:
    for at in range(len(out)):
        out[at, 0], out[at, 1], out[at, 2], out[at, 3] = block_at(stream, first + at)


def words_of(stream: Array, first: int, blocks: int) -> Array:
    """For host ops: the 32-bit words of a run of blocks, as a vector of uint64."""
    words = np.empty((blocks, 4), np.uint64)
    _fill_blocks(stream, first, words)
    return words.reshape(-1)
