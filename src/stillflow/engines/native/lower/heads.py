"""Lays attention out so that a chain can take it head by head, where one example's heads would overflow the cache.

A chain cuts along one run of rows. The examples and their heads make one only if every array steps evenly through
both, so the small ones (queries, keys, values and masks) are copied into that order. The scores are never moved.
"""

from __future__ import annotations

import math
from typing import Any

from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import hint
from stillflow.jit.target import CACHE_BYTES

# An array is copied only if it is at most this share of the scores.
_SMALL = 1 / 3


def _size(x: View) -> int:
    """Not counting repeats within a head."""
    return hint(math.prod(extent for axis, extent in enumerate(x.shape) if axis < 2 or x.strides[axis]))


def is_scores(shape: tuple[Any, ...], itemsize: int) -> bool:
    """[example, head, query, key], and too large to take by examples."""
    return len(shape) == 4 and 1 not in shape and hint(math.prod(shape[1:])) * itemsize > CACHE_BYTES


def in_head_order(xp: Any, x: View, scores: tuple[Any, ...]) -> View:
    if x.strides[0] == x.strides[1] * x.shape[1] or _size(x) > _SMALL * hint(math.prod(scores)):
        return x
    compact = x.view([extent if axis < 2 or x.strides[axis] else 1 for axis, extent in enumerate(x.shape)], x.strides)
    # Its last axis stays the one that is contiguous now.
    order = (0, 1, 3, 2) if x.strides[2] == 1 else (0, 1, 2, 3)
    return xp.copied(compact.permuted(order)).permuted(order).stretched(x.shape)
