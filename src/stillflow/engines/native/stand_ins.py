"""Stand-ins for tensor arrays and stacks while one iteration of a loop is traced.

In native code a container is a buffer of equal rows. The rows that hold a value are one run, and so are those that ever
did. A use that does not keep it so, or that is an error, fails a check, and the host takes the loop back.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.fallback import Untraceable
from stillflow.arrays.primitives import Array, Arrays
from stillflow.engines.native.lending import FACTS, LONGEST_SHAPE, MARKS, Row, Use, Way, container_at, row_of, row_sizes
from stillflow.engines.tracing import StandIn
from stillflow.ir.nodes import Node
from stillflow.ir.rules import INT64
from stillflow.ir.traced import Traced
from stillflow.ir.tracer import Tracer
from stillflow.ir.values import follows_from_sizes
from stillflow.ops.containers import Elements, Gradients


class _Marks(NamedTuple):
    low: Array
    high: Array
    first: Array
    last: Array


_HIGH = _Marks._fields.index("high")


class LentContainers:
    """Those that an iteration uses. Each has a line of `marks`, which change, and of `facts`, which do not."""

    def __init__(self, tracer: Tracer, lines: int, marks: Array, facts: Array) -> None:
        self.tracer, self.lines, self.marks, self.facts = tracer, lines, marks, facts
        self.used: list[LentContainer] = []

    def changes(self) -> int:
        return sum(each.changes for each in self.used)

    def final_marks(self) -> Node:
        """A stack that moves by the same count in every iteration needs no scalar code of its own."""
        xp, moves, pieces = self.tracer, np.zeros((self.lines, MARKS), INT64), list[Array]()
        for line, each in enumerate(self.used):
            moves[line, _HIGH] = each.moved or 0
        moved, start = self.marks + moves, 0
        for line, each in enumerate(self.used):
            if each.moved is None:
                marks = xp.concatenate([xp.reshape(mark, (1, 1)) for mark in each.marks], 1)
                pieces, start = [*pieces, moved[start:line], marks], line + 1
        return xp.lift(xp.concatenate([*pieces, moved[start:]], 0))

    def uses(self) -> list[Use]:
        return [Use(each.way, each.row, each.is_read, each.writes) for each in self.used]


def _read_row_sizes(way: Way, inputs: Sequence[Any], symbols: Sequence[int]) -> np.ndarray:
    return np.array(row_sizes(container_at(way, inputs)) or (0,), INT64)


class LentContainer(StandIn):
    def __init__(self, containers: LentContainers, way: Way) -> None:
        self._containers, self.way = containers, way
        self._xp: Any = containers.tracer
        self._model = container_at(way, containers.tracer.guards.inputs)
        self._gradients: dict[str, LentContainer] = {}
        self.row: Row | None = None
        # The constant pushes so far: where, what, and under which condition.
        self._unwritten: list[tuple[Array, Array, Array]] = []
        self.is_read, self.writes, self.changes = False, 0, 0
        # How far `high` has moved, while that is all that has changed.
        self.moved: int | None = 0

    @property
    def closed(self) -> bool:  # type: ignore[override]
        return self._model.closed

    def _open(self) -> _Marks:
        containers = self._containers
        if self not in containers.used:
            if len(containers.used) == containers.lines:
                raise Untraceable("it uses too many tensor arrays")
            marks, facts = (each[len(containers.used)] for each in (containers.marks, containers.facts))
            containers.used.append(self)
            self.marks = _Marks(*(marks[at] for at in range(MARKS)))
            self._start, self._capacity, self._size, self._zeros, self._waste = (facts[at] for at in range(FACTS))
        return self.marks

    def _change(self, **marks: Array) -> None:
        condition = self._xp.condition
        if condition is not None:
            marks = {name: self._xp.where(condition, x, getattr(self.marks, name)) for name, x in marks.items()}
        self.marks = self.marks._replace(**marks)
        self.changes, self.moved = self.changes + 1, None

    def _move(self, step: int) -> None:
        moved = self.moved if self._xp.condition is None else None
        self._change(high=self.marks.high + step)
        self.moved = None if moved is None else moved + step

    def _address(self, index: Array, is_valid: Array, otherwise: Array) -> Array:
        assert self.row is not None
        if self._xp.condition is not None:
            is_valid = is_valid & self._xp.condition
        size = math.prod(self.row.shape) * self.row.dtype.itemsize
        return self._xp.where(is_valid, self._start + index * size, otherwise)

    def _row_to_read(self) -> Row | None:
        row = row_of(self._model)
        if row is None:
            return None
        _, *sizes = self._xp.guards.look(partial(_read_row_sizes, self.way), ("row", self.way.place)).tolist()
        return Row(tuple(sizes[: len(row.shape)]), row.dtype, row.constant and tuple(sizes[len(row.shape) :]))

    def _fetch(self, index: Array, is_held: Array) -> Array:
        self.is_read, self.row = True, self.row or self._row_to_read()
        if self.writes or self.row is None or not self._xp.is_compiled(self.row.dtype):
            raise Untraceable("it reads what the same iteration writes, or what has no one shape")
        shape, dtype, constant = self.row
        if constant:
            return self._xp.reshape(self._xp.sizes(constant, dtype), shape)
        return self._xp.record("load", [self._address(index, is_held, self._zeros)], shape, dtype)

    def _put(self, index: Array, is_free: Array, value: Array) -> None:
        row = Row(value.shape, value.dtype, None)
        if self.row not in (None, row) or not self._xp.is_compiled(value.dtype):
            raise Untraceable("it writes values of several shapes")
        self.row, self.writes = row, self.writes + 1
        self._xp.check(is_free, "the row is taken")
        if 0 not in value.shape:
            self._xp.graph.effects.append(
                self._xp.record("put", [self._address(index, is_free, self._waste), value]).node
            )

    def _index(self, index: Array) -> Array:
        return Traced(self._xp, self._xp.lift(self._xp.cast(self._xp.reshape(index, ()), INT64)))

    def _constant_row(self, value: Array) -> Row | None:
        """For a shape, which is the same in every iteration and so needs no memory."""
        is_short = value.ndim <= 1 and type(value.size) is int and 0 < value.size <= LONGEST_SHAPE
        if value.dtype.kind != "i" or not is_short or (type(value) is Traced and not follows_from_sizes(value.node)):
            return None
        return Row(value.shape, value.dtype, tuple(np.ravel(self._xp.sizes_of(value)).tolist()))

    def _write_constants(self) -> None:
        """Once an iteration has pushed two that differ."""
        if self._unwritten:
            self.row, self.writes, condition = None, 0, self._xp.condition
            for high, value, self._xp.condition in self._unwritten:  # noqa: B020
                self._put(high, high < self._capacity, value)
            self._unwritten, self._xp.condition = [], condition

    def push(self, xp: Arrays, value: Array) -> None:
        high = self._open().high
        if not hasattr(value, "ndim"):
            raise Untraceable("it pushes a tensor array or another object onto a stack")
        if self.is_read:
            raise Untraceable("it pushes onto a stack that it pops")
        row = self._constant_row(value)
        if row and self.row in (None, row):
            self.row, self.writes = row, self.writes + 1
            self._unwritten.append((high, value, self._xp.condition))
            xp.check(high < self._capacity, "the stack is full")
        else:
            self._write_constants()
            self._put(high, high < self._capacity, value)
        self._move(1)

    def pop(self, xp: Arrays) -> Array:
        high = self._open().high
        xp.check(high > 0, "the stack is empty")
        self._move(-1)
        return self._fetch(high - 1, high > 0)

    def write(self, xp: Arrays, index: Array, value: Array) -> None:
        (low, high, first, last), index = self._open(), self._index(index)
        is_new, is_empty = first == last, low == high
        is_free = (is_new | (index == last) | (index == first - 1)) & (is_empty | (index == high) | (index == low - 1))
        is_inside = (index >= 0) & (index < self._capacity) & ((index < self._size) | (self._size < 0))
        self._put(index, is_free & is_inside, value)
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

    def gradient(self, source: str) -> LentContainer:
        if not isinstance(self._model, Elements):
            raise Untraceable("a stack has no gradient")
        if source not in self._gradients:
            self._gradients[source] = LentContainer(self._containers, Way(self.way.place, (*self.way.sources, source)))
        return self._gradients[source]
