"""The forms that one tensor of a function takes over a run of elements, each of which is a row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.ops.datasets.runs import tensors
from stillflow.ops.elements import rows, stacked


class Irregular(Exception):
    """The rows do not have the form that was asked for."""


def spans(firsts: Array, lengths: Array, step: int = 1) -> np.ndarray:
    """The numbers of each range, one range after another."""
    starts = np.cumsum(lengths) - lengths
    return np.repeat(firsts - step * starts, lengths) + step * np.arange(lengths.sum())


class Value:
    count: int

    def each(self) -> Sequence[Array]:
        raise NotImplementedError

    def take(self, places: np.ndarray) -> Value:
        raise NotImplementedError

    def packed(self) -> Value:
        """The most regular form that the rows have."""
        return self

    def stack(self) -> np.ndarray:
        raise Irregular

    def ragged(self) -> Ragged:
        stack = self.stack()
        if stack.ndim < 2:
            raise Irregular
        count, length, *rest = stack.shape
        return Ragged(stack.reshape(count * length, *rest), np.full(count, length))

    @property
    def same(self) -> Array:
        raise Irregular

    @property
    def nbytes(self) -> int:
        return 0


class Same(Value):
    """It does not depend on the element."""

    def __init__(self, array: Array, count: int) -> None:
        self._array, self.count = array, count

    @property
    def same(self) -> Array:
        return self._array

    def each(self) -> Sequence[Array]:
        return [self._array] * self.count

    def take(self, places: np.ndarray) -> Value:
        return Same(self._array, len(places))

    def stack(self) -> np.ndarray:
        (array,) = tensors([self._array])
        return np.repeat(np.asarray(array)[None], self.count, 0)


class Stack(Value):
    """The rows have one shape."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self.count = array, len(array)

    def each(self) -> Sequence[Array]:
        return list(rows(self._array))

    def take(self, places: np.ndarray) -> Value:
        return Stack(self._array[places])

    def stack(self) -> np.ndarray:
        return self._array

    @property
    def nbytes(self) -> int:
        return self._array.nbytes


class Ragged(Value):
    """The rows differ only in their first extents, and are joined along that axis."""

    def __init__(self, values: np.ndarray, lengths: np.ndarray) -> None:
        self.values, self.lengths, self.count = values, lengths, len(lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def each(self) -> Sequence[Array]:
        # Copies, so that a row which waits in a shuffle's buffer does not keep the others alive.
        slices = map(slice, self.starts.tolist(), (self.starts + self.lengths).tolist())
        return list(map(np.ndarray.copy, map(self.values.__getitem__, slices)))

    def take(self, places: np.ndarray) -> Value:
        return Ragged(self.values[spans(self.starts[places], self.lengths[places])], self.lengths[places])

    def packed(self) -> Value:
        if (self.lengths != self.lengths[0]).any():
            return self
        return Stack(self.values.reshape(self.count, self.lengths[0], *self.values.shape[1:]))

    def ragged(self) -> Ragged:
        return self

    def like(self, values: np.ndarray) -> Ragged:
        return Ragged(values, self.lengths)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes


class Each(Value):
    """An array for each row."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays, self.count = arrays, len(arrays)

    def each(self) -> Sequence[Array]:
        return self._arrays

    def take(self, places: np.ndarray) -> Value:
        return Each(list(map(self._arrays.__getitem__, places.tolist())))

    def packed(self) -> Value:
        return self._packed or self

    @cached_property
    def _packed(self) -> Value | None:
        arrays = self._arrays
        if bytes in set(map(type, arrays)):
            return Stack(stacked(arrays))
        shapes = set(map(attrgetter("shape"), arrays))
        if len(shapes) == 1:
            return Stack(stacked(arrays))
        if () in shapes or len({shape[1:] for shape in shapes}) > 1:
            return None
        return Ragged(np.concatenate(arrays), np.fromiter(map(len, arrays), np.int64, self.count))

    @property
    def nbytes(self) -> int:
        return getattr(self._arrays[0], "nbytes", 0) * self.count


def joined(parts: Sequence[Value]) -> Value:
    """The rows of one part after those of another."""
    parts = [each.packed() for each in parts]
    try:
        return Stack(np.concatenate([each.stack() for each in parts]))
    except (Irregular, ValueError):
        return Each([row for each in parts for row in each.each()])
