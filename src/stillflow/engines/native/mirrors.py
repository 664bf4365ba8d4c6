"""Stand-ins for tensor arrays and stacks while one turn of a loop is traced.

In native code a container is a buffer of equal rows. The rows that hold a value are one run, and so are those that ever
did. A use that does not keep it so, or that is an error, fails a check, and the host takes the loop back.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Array, Arrays
from stillflow.engines.native.buffers import FACTS, MARKS, Row, Use, Way, container_at, row_of
from stillflow.engines.native.trace.recorder import COMPILED_TYPES, INT64
from stillflow.engines.native.trace.tracer import Tracer
from stillflow.engines.tracing import StandIn
from stillflow.engines.untraceable import Untraceable
from stillflow.ops.containers import Elements, Gradients


class _Marks(NamedTuple):
    low: Array
    high: Array
    first: Array
    last: Array


class Mirrors:
    """The containers that a turn uses. Each has a line of `marks`, which change, and of `facts`, which do not."""

    def __init__(self, tracer: Tracer, most: int, lock: Any) -> None:
        self.tracer, self.used = tracer, list[Mirror]()
        self.marks, self.facts = (
            Cell("a loop's containers", lock, np.zeros((most, width), INT64)) for width in (MARKS, FACTS)
        )

    def changes(self) -> int:
        return sum(each.changes for each in self.used)

    def finish(self) -> list[Use]:
        if self.used:
            marks = [(x, (line, at)) for line, each in enumerate(self.used) for at, x in enumerate(each.marks)]
            self.tracer.write(self.marks, self.tracer.assemble(self.marks.value.shape, marks))
        return [Use(each.way, each.row, each.is_read, each.writes) for each in self.used]


class Mirror(StandIn):
    def __init__(self, mirrors: Mirrors, way: Way) -> None:
        self._mirrors, self._xp, self.way = mirrors, mirrors.tracer, way
        self._model = container_at(way, mirrors.tracer.inputs)
        self._gradients: dict[str, Mirror] = {}
        self.row: Row | None = None
        self.is_read, self.writes, self.changes = False, 0, 0

    @property
    def closed(self) -> bool:  # type: ignore[override]
        return self._model.closed

    def _open(self) -> _Marks:
        mirrors = self._mirrors
        if self not in mirrors.used:
            if len(mirrors.used) == len(mirrors.marks.value):
                raise Untraceable("it uses too many tensor arrays")
            marks, facts = (self._xp.read(cell)[len(mirrors.used)] for cell in (mirrors.marks, mirrors.facts))
            mirrors.used.append(self)
            self.marks = _Marks(*(marks[at] for at in range(MARKS)))
            self._start, self._capacity, self._size, self._zeros, self._waste = (facts[at] for at in range(FACTS))
        return self.marks

    def _change(self, **marks: Array) -> None:
        condition = self._xp.condition
        if condition is not None:
            marks = {name: self._xp.where(condition, x, getattr(self.marks, name)) for name, x in marks.items()}
        self.marks = self.marks._replace(**marks)
        self.changes += 1

    def _address(self, index: Array, is_valid: Array, otherwise: Array) -> Array:
        assert self.row is not None
        if self._xp.condition is not None:
            is_valid = is_valid & self._xp.condition
        size = math.prod(self.row.shape) * self.row.dtype.itemsize
        return self._xp.where(is_valid, self._start + index * size, otherwise)

    def _fetch(self, index: Array, is_held: Array) -> Array:
        self.is_read, self.row = True, self.row or row_of(self._model)
        if self.writes or self.row is None or self.row.dtype not in COMPILED_TYPES:
            raise Untraceable("it reads what the same turn writes, or what has no one shape")
        shape, dtype, constant = self.row
        if constant is not None or not all(shape):
            return np.frombuffer(constant or b"", dtype).reshape(shape)
        return self._xp.row_at(self._address(index, is_held, self._zeros), shape, dtype)

    def _put(self, index: Array, is_free: Array, value: Array) -> None:
        row = Row(value.shape, value.dtype, None)
        if self.row not in (None, row) or value.dtype not in COMPILED_TYPES:
            raise Untraceable("it writes values of several shapes")
        self.row, is_free = row, is_free & (index >= 0) & (index < self._capacity)
        self.writes += 1
        self._xp.check(is_free, "the row is taken")
        if value.size:
            self._xp.put_at(self._address(index, is_free, self._waste), value)

    def _index(self, index: Array) -> Array:
        return self._xp.lift(self._xp.cast(self._xp.reshape(index, ()), INT64))

    def push(self, xp: Arrays, value: Array) -> None:
        high = self._open().high
        if self.is_read:
            raise Untraceable("it pushes onto a stack that it pops")
        self._put(high, high != self._size, value)
        self._change(high=high + 1)

    def pop(self, xp: Arrays) -> Array:
        high = self._open().high
        xp.check(high > 0, "the stack is empty")
        self._change(high=high - 1)
        return self._fetch(high - 1, high > 0)

    def write(self, xp: Arrays, index: Array, value: Array) -> None:
        (low, high, first, last), index = self._open(), self._index(index)
        is_new, is_empty = first == last, low == high
        is_free = (is_new | (index == last) | (index == first - 1)) & (is_empty | (index == high) | (index == low - 1))
        self._put(index, is_free & ((index < self._size) | (self._size < 0)), value)
        self._change(
            low=xp.where(is_empty, index, xp.minimum(low, index)),
            high=xp.where(is_empty, index + 1, xp.maximum(high, index + 1)),
            first=xp.where(is_new, index, xp.minimum(first, index)),
            last=xp.where(is_new, index + 1, xp.maximum(last, index + 1)),
        )

    def read(self, xp: Arrays, index: Array) -> Array:
        (low, high, _, _), index = self._open(), self._index(index)
        is_held = is_right = (index >= low) & (index < high)
        if self._model.clears:
            is_lowest, is_highest = is_held & (index == low), is_held & (index == high - 1)
            self._change(low=xp.where(is_lowest, low + 1, low), high=xp.where(is_highest & ~is_lowest, high - 1, high))
            is_right = is_lowest | is_highest
        if isinstance(self._model, Gradients):
            is_right = is_right | (~is_held & (index >= 0) & (index < self._size))
        xp.check(is_right, "the row cannot be read here")
        return self._fetch(index, is_held)

    def length(self, xp: Arrays) -> Array:
        last = self._open().last
        return xp.cast(xp.where(self._size < 0, xp.maximum(~self._size, last), self._size), np.int32)

    def gradient(self, source: str) -> Mirror:
        if not isinstance(self._model, Elements):
            raise Untraceable("a stack has no gradient")
        if source not in self._gradients:
            self._gradients[source] = Mirror(self._mirrors, Way(self.way.place, (*self.way.sources, source)))
        return self._gradients[source]
