"""Ops on the bits of numbers."""

from __future__ import annotations

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.dtypes import FLOATS, INTEGERS
from stillflow.core.registry import op
from stillflow.ops.elementwise import binary_op, unary_op
from stillflow.ops.shape_rules import same_shape


def _distance(xp: Arrays, y: Array) -> Array:
    """A shift is held within the width of its type."""
    return xp.minimum(xp.maximum(y, 0), 8 * y.dtype.itemsize - 1)


binary_op("BitwiseAnd", lambda xp, x, y: x & y, None, INTEGERS)
binary_op("BitwiseOr", lambda xp, x, y: x | y, None, INTEGERS)
binary_op("BitwiseXor", lambda xp, x, y: x ^ y, None, INTEGERS)
binary_op("LeftShift", lambda xp, x, y: xp.left_shift(x, _distance(xp, y)), None, INTEGERS)
binary_op("RightShift", lambda xp, x, y: xp.right_shift(x, _distance(xp, y)), None, INTEGERS)
unary_op("Invert", lambda xp, x: ~x, None, INTEGERS)
binary_op(
    "NextAfter",
    lambda xp, x1, x2: np.nextafter(x1, x2),
    lambda g, x, y, z: (g, g * 0),
    FLOATS,
    "x1: T=float32, x2: T -> output: T",
    host=True,
)


@op("PopulationCount", "x: T -> y: uint8", shape=same_shape, types=INTEGERS, host=True, differentiable=False)
def population_count(xp: Arrays, x: Array) -> Array:
    return np.bitwise_count(x.astype(f"u{x.dtype.itemsize}"))
