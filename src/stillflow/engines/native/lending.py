"""Lends a run's tensor arrays and stacks to a native loop, as buffers of equal rows, and takes them back."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.core import shapes
from stillflow.engines.native.runtime.pool import aligned
from stillflow.ir.dims import Size
from stillflow.ops.containers import Elements, Gradients, Stack

# A container's marks: rows [low, high) hold a value, and rows [first, last) ever did.
MARKS = 4
# Its facts: the buffer's address and capacity; the size limit, or its complement if it may grow; and the addresses of
# a row of zeros and of a row that nobody reads.
FACTS = 5
_FEWEST_ROWS = 64
_FEWEST_BYTES = 1 << 26
LONGEST_SHAPE = 8
_ENDLESS = 1 << 40


class Way(NamedTuple):
    """To a container: which of the loop's inputs, and then which of its gradients."""

    place: int
    sources: tuple[str, ...] = ()


class Row(NamedTuple):
    """`constant` is the elements of every row, for a stack of shapes."""

    shape: tuple[Size, ...]
    dtype: np.dtype[Any]
    constant: tuple[Size, ...] | None

    def at(self, symbols: Sequence[int]) -> Row:
        def bound(sizes: Any) -> Any:
            return sizes and tuple([each if type(each) is int else each.at(symbols) for each in sizes])

        return Row(bound(self.shape), self.dtype, bound(self.constant))


class Use(NamedTuple):
    """What one iteration does with a container."""

    way: Way
    row: Row | None
    is_read: bool
    writes: int


def container_at(way: Way, inputs: Sequence[Any]) -> Any:
    container = inputs[way.place]
    for source in way.sources:
        container = container.gradient(source)
    return container


def _forms(values: Any) -> set[Any]:
    return {(getattr(each, "shape", None), getattr(each, "dtype", None)) for each in values}


def _joined(stack: Stack) -> bool:
    """Moves all of a stack's values into its rows, if they are alike."""
    if stack.values:
        forms = _forms([*stack.values, *stack.rows[:1]])
        if len(forms) > 1 or (None, None) in forms:
            return False
        top = np.array(stack.values)
        stack.rows, stack.values = np.concatenate([stack.rows, top]) if len(stack.rows) else top, []
    return True


def _element_shapes(elements: Elements) -> set[Any]:
    found = {each.shape for each in elements.values.values()}
    while isinstance(elements, Gradients):
        elements = elements.source
    return found.union(elements.shapes.values(), [elements.shape] * shapes.is_static(elements.shape))


def row_of(container: Any) -> Row | None:
    """What every read would give, or None."""
    if isinstance(container, Elements):
        found = _element_shapes(container)
        return Row(tuple(found.pop()), container.dtype.numpy, None) if len(found) == 1 else None
    if not _joined(container) or not len(container.rows):
        return None
    rows = container.rows
    # Kernels look at shapes, so the program is specialised to them.
    may_be_shape = rows.dtype.kind == "i" and rows.ndim <= 2 and rows[0].size <= LONGEST_SHAPE
    is_constant = may_be_shape and (
        not rows.strides[0] or ((rows.ndim == 2 or len(rows) > 2) and (rows == rows[0]).all())
    )
    return Row(rows.shape[1:], rows.dtype, tuple(rows[0].ravel().tolist()) if is_constant else None)


def row_sizes(container: Any) -> tuple[int, ...] | None:
    """The negated rank and the shape of what every read would give, and its elements if they are always the same."""
    row = row_of(container)
    return row and (~len(row.shape), *row.shape, *(row.constant or ()))


def _run_of(indices: Any) -> tuple[int, int] | None:
    low, high = (min(indices), max(indices) + 1) if indices else (0, 0)
    return (low, high) if high - low == len(indices) and low >= 0 else None


class Store:
    """The memory for one container of one loop. It serves run after run, since fresh pages are slow to touch."""

    def __init__(self) -> None:
        self._memory = Cell("", None, np.empty(0, np.uint8))
        self._spare: tuple[np.ndarray, int, int] = np.zeros(0, np.uint8), 0, 0
        self._lock = threading.Lock()

    def spare_rows(self, row: Row | None) -> tuple[np.ndarray, int, int]:
        """Some memory, with the addresses in it of a row of zeros and of one that nobody reads."""
        spare, size = self._spare, math.prod(row.shape) * row.dtype.itemsize if row else 0
        if len(spare[0]) < 2 * size:
            memory = np.zeros(4 * size, np.uint8)
            spare = self._spare = memory, memory.ctypes.data, memory.ctypes.data + 2 * size
        return spare

    def buffer(self, row: Row, rows: int, may_grow: bool) -> np.ndarray:
        size = math.prod(row.shape) * row.dtype.itemsize
        with self._lock:
            if may_grow:
                rows = max(rows, min(_FEWEST_ROWS, _FEWEST_BYTES // max(size, 1)))
            if len(self._memory.value) < rows * size or not self._memory.is_unshared():
                # Pages cost nothing until they are touched.
                self._memory.value = aligned(max(2 * rows * size, len(self._memory.value)))
            rows = len(self._memory.value) // size if size else rows * 2
            return self._memory.value[: rows * size].view(row.dtype).reshape(rows, *row.shape)


class Loan:
    """One container while native code has it. `marks` is None if it does not fit the compiled iteration."""

    def __init__(self, use: Use, store: Store, inputs: Sequence[Any], symbols: Sequence[int]) -> None:
        self._store, self._use = store, use
        self._row = use.row and use.row.at(symbols)
        self._spare = store.spare_rows(self._row)
        self.container = container_at(use.way, inputs)
        self._rows: Any = np.empty(0)
        self._size = 0
        self.marks: tuple[int, ...] | None = None
        if not self.container.closed:
            self.marks = self._lend_stack() if isinstance(self.container, Stack) else self._lend_elements()

    @property
    def facts(self) -> tuple[int, ...]:
        start = 0 if self._row and self._row.constant else self._rows.ctypes.data
        capacity = len(self._rows)
        if type(self.container) is Stack and self._size >= 0:
            capacity = min(capacity, self._size)
        return start, capacity, self._size, *self._spare[1:]

    def fits(self, symbols: Sequence[int]) -> bool:
        return self._row == (self._use.row and self._use.row.at(symbols))

    def _lend_stack(self) -> tuple[int, ...] | None:
        stack, row = self.container, self._row
        if row is None or not _joined(stack):
            return None
        count, self._size = len(stack.rows), stack.max_size
        if count and (stack.rows.shape[1:], stack.rows.dtype) != row[:2]:
            return None
        if self._use.writes and row.constant:
            # Its rows are all alike, so they need no memory.
            if count and not (stack.rows.reshape(count, -1) == row.constant).all():
                return None
            value = np.array(row.constant, row.dtype).reshape(row.shape)
            self._rows = np.ndarray((_ENDLESS, *row.shape), row.dtype, value, strides=(0, *value.strides))
        elif self._use.writes:
            self._rows = self._store.buffer(row, count + self._use.writes, True)
            if count:
                self._rows[:count] = stack.rows
        elif count:
            self._rows = stack.rows if row.constant else np.ascontiguousarray(stack.rows)
        return 0, count, 0, 0

    def _lend_elements(self) -> tuple[int, ...] | None:
        elements, row = self.container, self._row
        held = _run_of(elements.values)
        ever = held if isinstance(elements, Gradients) else _run_of(elements.shapes)
        self._size = ~elements.size if elements.grows else elements.size
        if held is None or ever is None:
            return None
        if row is not None:
            if not _element_shapes(elements) <= {row.shape} or not shapes.compatible(elements.shape, row.shape):
                return None
            if elements.dtype.numpy != row.dtype:
                return None
            self._rows = self._store.buffer(row, max(elements.size, held[1]) + self._use.writes, elements.grows)
            if self._use.is_read and elements.values:
                self._rows[slice(*held)] = [elements.values[index] for index in range(*held)]
        return *held, *ever

    def is_full(self, marks: Sequence[int]) -> bool:
        may_grow = isinstance(self.container, Stack) or self.container.grows
        return may_grow and self._use.writes > 0 and marks[1] + self._use.writes > len(self._rows)

    def give_back(self, marks: Sequence[int]) -> None:
        assert self.marks is not None
        container, (low, high, first, last), (_, _, old_first, old_last) = self.container, marks, self.marks
        if isinstance(container, Stack):
            container.rows = self._rows[:high]
            return
        written = range(first, last) if old_first == old_last else (*range(first, old_first), *range(old_last, last))
        for index in written:
            container.write(NUMPY, index, self._rows[index])
        for index in [each for each in container.values if not low <= each < high]:
            del container.values[index]
