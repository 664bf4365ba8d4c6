"""What a tensor array or a stack holds during a run."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors, shapes
from stillflow.core.dtypes import DType
from stillflow.core.shapes import Shape, format_shape
from stillflow.ops import element_lists


class Container:
    """An engine may stand in for one with an object of its own that has the methods which an iteration calls."""

    closed = False


class Elements(Container):
    """A tensor array during a run. Each element is written once."""

    def __init__(self, dtype: DType, size: int, shape: Shape, grows: bool, clears: bool, uniform: bool) -> None:
        if size < 0:
            raise errors.invalid(f"A TensorArray cannot have the size {size}.")
        self.dtype, self._size, self.shape = dtype, size, shape
        self.grows, self.clears, self._uniform = grows, clears, uniform
        self.values: dict[int, Array] = {}
        # Of every element that was ever written or read: its gradient needs it after the value is gone.
        self.shapes: dict[int, tuple[int, ...]] = {}
        self.gradients: dict[str, Gradients] = {}

    @property
    def size(self) -> int:
        return self._size

    def length(self, xp: Arrays) -> Array:
        return np.int32(self.size)

    def gradient(self, source: str) -> Gradients:
        if source not in self.gradients:
            self.gradients[source] = Gradients(self)
        return self.gradients[source]

    def expect(self, shape: Shape) -> None:
        if not shapes.compatible(self.shape, shape):
            raise errors.invalid(
                f"The TensorArray holds the shape {format_shape(self.shape)}, not {format_shape(shape)}."
            )
        self.shape = shapes.merge(self.shape, shape)

    def write(self, xp: Arrays, index: Any, value: Array) -> None:
        index = int(index)
        if index < 0 or (index >= self._size and not self.grows):
            raise errors.invalid(
                f"Tried to write to index {index} of a TensorArray of size {self._size}. To let it grow, pass "
                "dynamic_size=True."
            )
        if index in self.shapes:
            raise errors.invalid(f"Could not write to TensorArray index {index}: it was already written to or read.")
        if value.dtype != self.dtype.numpy:
            raise errors.invalid(f"The TensorArray holds {self.dtype.name}, not {value.dtype}.")
        if value.shape != self.shape and (self._uniform or not shapes.compatible(self.shape, value.shape)):
            self.expect(value.shape)
        self._size = max(self._size, index + 1)
        self.values[index], self.shapes[index] = value, value.shape

    def read(self, xp: Arrays, index: Any) -> Array:
        index = int(index)
        if index not in self.values:
            if index in self.shapes:
                raise errors.invalid(
                    f"Could not read TensorArray index {index} twice: it was cleared. Pass clear_after_read=False."
                )
            self.values[index] = self.zeros(xp, index)
            self.shapes[index] = self.values[index].shape
        return self.values.pop(index) if self.clears else self.values[index]

    def zeros(self, xp: Arrays, index: int) -> Array:
        if not 0 <= index < self._size:
            raise errors.invalid(f"Tried to read from index {index} of a TensorArray of size {self._size}.")
        shape = self.shapes.get(index, self.shape)
        if not shapes.is_static(shape):
            raise errors.invalid(
                f"Could not read TensorArray index {index}: it was never written, and the element shape "
                f"{format_shape(shape)} is not known well enough to give zeros."
            )
        return element_lists.zeros(xp, shape, self.dtype)


class Gradients(Elements):
    """The gradients of a tensor array's elements. Writes add up, and what is not written is zero."""

    def __init__(self, source: Elements) -> None:
        super().__init__(source.dtype, 0, source.shape, False, True, False)
        self.source = source

    @property
    def size(self) -> int:
        return self.source.size

    def write(self, xp: Arrays, index: Any, value: Array) -> None:
        index = int(index)
        if index in self.values and self.values[index].shape != value.shape:
            raise errors.invalid(
                f"The gradients of element {index} have the shapes {self.values[index].shape} and {value.shape}."
            )
        self.values[index] = self.values[index] + value if index in self.values else value

    def read(self, xp: Arrays, index: Any) -> Array:
        index = int(index)
        return self.values.pop(index) if index in self.values else self.zeros(xp, index)

    def zeros(self, xp: Arrays, index: int) -> Array:
        return self.source.zeros(xp, index)


class Stack(Container):
    """`values` lie on top of `rows`, which is one array, so that a compiled loop can hand over many values at once."""

    def __init__(self, max_size: int) -> None:
        self.rows: Any = ()
        self.values: list[Array] = []
        self.max_size = max_size

    def push(self, xp: Arrays, value: Array) -> None:
        if len(self.rows) + len(self.values) == self.max_size:
            raise errors.invalid(f"The stack is full: its max_size is {self.max_size}.")
        self.values.append(value)

    def pop(self, xp: Arrays) -> Array:
        if self.values:
            return self.values.pop()
        if not len(self.rows):
            raise errors.invalid("The stack is empty.")
        value, self.rows = self.rows[-1], self.rows[:-1]
        return value
