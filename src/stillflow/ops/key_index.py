"""A hash table over a fixed vector of distinct ints or strings, which finds many keys in one call."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.jit.scalar import MASK, holds_bytes, scalar_kernel, word

_GOLDEN_RATIO = 0x9E3779B97F4A7C15
# Secret, so that no vocabulary can be made of keys that collide.
_SEED = int.from_bytes(os.urandom(7))


def _stirred(state: int, value: int) -> int:
    state = (state ^ value) * _GOLDEN_RATIO & MASK
    return state ^ state >> 32


def _hash(keys: Any, at: int, seed: int) -> int:
    if holds_bytes(keys):
        text, last = keys[at], 0
        seed = _stirred(seed, len(text))
        for start in range(0, len(text) - 7, 8):
            seed = _stirred(seed, word(text, start, 8))
        for byte in text[len(text) & ~7 :]:
            last = last << 8 | byte
    else:
        last = keys[at]
    return _stirred(_stirred(seed, last), 0)


@scalar_kernel(cost=2)
def _probe(wanted: Any, keys: Any, slots: Any, seed: int, adds: bool, places: Any) -> None:
    for at in range(len(wanted)):
        slot = _hash(wanted, at, seed) & len(slots) - 1
        while slots[slot] >= 0 and keys[slots[slot]] != wanted[at]:
            slot = slot + 1 & len(slots) - 1
        if adds:
            slots[slot] = at
        places[at] = slots[slot]


class KeyIndex:
    def __init__(self, keys: Array) -> None:
        self._keys, self._slots = keys, np.full(4 << len(keys).bit_length(), -1, np.int32)
        self.places(keys, adds=True)

    def places(self, wanted: Array, adds: bool = False) -> Array:
        """Where each of a vector is among the keys, or -1."""
        places = np.empty(len(wanted), np.intp)
        _probe(wanted, self._keys, self._slots, _SEED, adds, places, size=len(wanted))
        return places
