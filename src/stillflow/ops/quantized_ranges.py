"""What the integers of an eight-bit graph stand for. Each tensor travels with the values of its two end codes.

A range is taken from one layer's results and scales the next, so a code that is off by one changes all that follows.
Each rounding here therefore happens at the precision at which TensorFlow's kernels do it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.ops.shape_rules import with_rank

single = np.float32
# The largest float32 that an int32 holds.
_LARGEST_CODE = single(2**31 - 128)


def nearest(xp: Arrays, x: Array) -> Array:
    """Rounds halves away from zero."""
    even = xp.rint(x)
    return xp.where(xp.abs(x - even) == 0.5, x + xp.sign(x) * 0.5, even)


def limits(dtype: Any) -> tuple[int, int]:
    """The lowest and highest code of a NumPy integer type."""
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def floats_of(xp: Arrays, codes: Array, low: Array, high: Array) -> Array:
    """The values of codes, in single precision, with the range shifted so that one code is exactly zero."""
    first, last = limits(codes.dtype)
    step = xp.cast(xp.cast(high - low, np.float64) / (last - first), single)
    start = xp.where(low == high, low, nearest(xp, low / step) * step)
    return (start - step * float(first)) + xp.cast(codes, single) * step


class Range(NamedTuple):
    """The floats that the ends of an integer type stand for."""

    low: np.float32
    high: np.float32

    @classmethod
    def of(cls, low: Array, high: Array) -> Range:
        """From an op's two inputs."""
        if low.size != 1 or high.size != 1:
            raise errors.invalid(f"The ends of a range must be scalars, not of shapes {low.shape} and {high.shape}.")
        return cls(single(low.item()), single(high.item()))

    def outputs(self) -> tuple[Array, Array]:
        """As an op's two outputs."""
        return np.array(self.low, single), np.array(self.high, single)

    def step(self, dtype: Any) -> np.float32:
        """The distance between the values of neighbouring codes."""
        first, last = limits(dtype)
        return (self.high - self.low) / single(last - first)

    def _exact_width(self, dtype: Any) -> tuple[float, float]:
        count = float(1 << 8 * np.dtype(dtype).itemsize)
        return count, float(self.high - self.low) * (count / (count - 1))

    def encode(self, values: Array, dtype: Any) -> Array:
        """The nearest codes, worked out in single precision."""
        first, last = limits(dtype)
        scale = single(0 if self.low == self.high else (last - first) / float(self.high - self.low))
        codes = nearest(NUMPY, values * scale) - (nearest(NUMPY, self.low * scale) - single(first))
        return np.asarray(np.clip(codes, single(first), min(single(last), _LARGEST_CODE))).astype(dtype)

    def decode(self, codes: Array) -> Array:
        """Undoes `encode`."""
        return floats_of(NUMPY, codes, *self.outputs())

    def position(self, values: Any, dtype: Any) -> Array:
        """The nearest codes, worked out in double precision, as int64 and perhaps beyond the type's ends."""
        values, first = np.asarray(values, np.float64), limits(dtype)[0]
        if self.low == self.high:
            return np.full(values.shape, first, np.int64)
        count, width = self._exact_width(dtype)
        scale = np.float64(count) / width
        return (nearest(NUMPY, values * scale) - nearest(NUMPY, float(self.low) * scale)).astype(np.int64) + first

    def code(self, values: Any, dtype: Any) -> Array:
        """`position`, kept inside the type."""
        return np.clip(self.position(values, dtype), *limits(dtype)).astype(dtype)

    def value(self, codes: Array) -> Array:
        """Undoes `position`."""
        if self.low == self.high:
            return np.full(codes.shape, self.low, single)
        count, width = self._exact_width(codes.dtype)
        step = single(width / count)
        start = float(nearest(NUMPY, self.low / step) * step)
        return (start + (codes.astype(np.float64) - limits(codes.dtype)[0]) * (width / count)).astype(single)


def around_zero(reach: Any) -> Range:
    """From `-reach` to `reach`."""
    return Range(single(-reach), single(reach))


def with_range(op: Operation, shape: Shape, ends: int = 2) -> list[Shape]:
    """The static shapes of codes and their range, for an op whose last `ends` inputs are ends of ranges."""
    for each in op.inputs[len(op.inputs) - ends :]:
        with_rank(each.extents, 0)
    return [shape, (), ()]
