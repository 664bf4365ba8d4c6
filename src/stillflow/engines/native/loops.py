"""Repeats one compiled iteration in native code.

Carried values are updated in place. What the loop takes from outside counts as steady, so weights are packed once for
all iterations. A value that is appended to grows in place. If sizes change in any other way, Python binds them again
between iterations.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.fallback import Untraceable
from stillflow.engines.compiling import key_of, traced
from stillflow.engines.loops import CompiledLoop
from stillflow.engines.native.lending import FACTS, MARKS, Loan, Store, Use, Way, row_sizes
from stillflow.engines.native.program import Program
from stillflow.engines.native.runtime.pool import aligned, aligned_copy
from stillflow.engines.native.stand_ins import LentContainer, LentContainers
from stillflow.engines.numpy.interpreter import Action, Slots, carry_over
from stillflow.engines.segments import Partitioner
from stillflow.engines.tracing import Tracing
from stillflow.ir.dims import Dim, example, same
from stillflow.ir.guards import Key, Signature
from stillflow.ir.nodes import Graph
from stillflow.ir.passes.appending import Growth, append_in_place, following_symbols
from stillflow.ir.tracer import Tracer
from stillflow.ops.containers import Container
from stillflow.plan.steps import Loop

# A value that starts empty has a size of its own after this many iterations; kernels treat 0 and 1 specially.
_ITERATIONS_TO_GROW = 2
_LEAST_ROOM, _ENDLESS = 128, 1 << 40
_WHOLE_AXES = (slice(None),) * 64


class _Form(NamedTuple):
    """The inputs end with the containers' marks and facts, and a room for each growth.

    The outputs are the predicate and the carried values at `reshaped`. Those at `in_place` are updated where they lie.
    """

    program: Program
    signature: Signature
    uses: list[Use]
    lines: int
    in_place: list[int]
    reshaped: list[int]
    growths: list[Growth]
    is_steady: bool

    def match_with_room(self, key: list[Any], values: list[Any]) -> list[int] | None:
        """As if every room were large enough."""
        return self.signature.match(key[: len(key) - len(self.growths)] + [(_ENDLESS,)] * len(self.growths), values)


class NativeLoop(CompiledLoop):
    def __init__(self, partitioner: Partitioner, loop: Loop, header: Action) -> None:
        super().__init__(partitioner, loop, header)
        self._stores: defaultdict[Way, Store] = defaultdict(Store)
        self._changes_sizes = False

    def is_too_soon(self, iterations: int) -> bool:
        is_growing = self._changes_sizes or self.loop in self.partitioner.policy.meter.repeated
        return is_growing and iterations < _ITERATIONS_TO_GROW

    def observe(self, inputs: Sequence[Any]) -> None:
        for place, each in enumerate(inputs):
            if isinstance(each, Container) and (sizes := row_sizes(each)) is not None:
                self.account.history.note(("row", place), sizes)

    def compile(self, key: Key, inputs: list[Any], slots: Slots) -> _Form | None:
        backend: Any = self.partitioner.backend
        count, marks = len(self.carried), len(inputs)
        if not all(map(backend.is_array, inputs[:count])):
            raise Untraceable("it carries an object, or values of a type, that only the host has")
        lines = 3 * sum(isinstance(each, Container) for each in inputs)
        inputs = [*inputs, *_blank_lines(lines)]
        history, open_sizes = self.account.history, self.partitioner.policy.open_sizes(slots)
        (graph, uses), guards = traced(
            backend, key_of(inputs), inputs, history, open_sizes, partial(self._record, lines)
        )
        reshaped = [at for at in range(count) if not _is_same_shape(guards.key[at], graph.writes[at].shape)]
        changing = {*range(count), marks, marks + 1, *graph.writes}
        looks = [look for look in guards.previews if not changing.isdisjoint(look.sources)]
        if any(not {marks, marks + 1}.isdisjoint(look.sources) for look in looks):
            raise Untraceable("it looks at the size of a tensor array")
        cells = [cell for cell in graph.writes if not isinstance(cell, int)]
        if any(guards.variables[cell] != graph.writes[cell].shape for cell in cells):
            raise Untraceable("it changes the shape of a variable")
        is_fixed = any(look.name is None for look in looks) or any(
            _outgrows(guards.key[at], graph.writes[at].shape) for at in reshaped
        )
        if is_fixed:
            # This form would serve one iteration only.
            self._changes_sizes = True
            return None
        growths = append_in_place(graph, guards, reshaped)
        reshaped = [at for at in reshaped if at in graph.writes]
        graph.outputs += [graph.writes.pop(at) for at in reshaped]
        for at in [at for at in range(count) if at in graph.writes and 0 in map(example, guards.key[at])]:
            del graph.writes[at]
        is_steady, in_place = not (reshaped or growths or looks), [at for at in range(count) if at in graph.writes]
        rows = tuple(use.row for use in uses)
        following = [] if is_steady or reshaped or looks else following_symbols(guards, growths, rows)
        program = backend.compile(graph, range(count, marks), is_steady or bool(following), following)
        return _Form(program, guards.signature(), uses, lines, in_place, reshaped, growths, is_steady)

    def _record(self, lines: int, tracer: Tracer) -> tuple[Graph, list[Use]]:
        loop, slots, inputs = self.loop, self.partitioner.initial.copy(), tracer.guards.inputs
        steady = range(len(self.carried), len(self.inputs))
        actions = Tracing(self.resources, tracer, self.partitioner.backend, steady)
        containers = LentContainers(tracer, lines, *map(actions.input, (steady.stop, steady.stop + 1)))
        for place, slot in enumerate(self.inputs):
            is_container = isinstance(inputs[place], Container)
            slots[slot] = LentContainer(containers, Way(place)) if is_container else actions.input(place)
        # The header runs twice for an iteration, to feed the body and to test its result, so it must have no effects.
        actions.block(loop.header)(slots)
        if tracer.written or containers.changes():
            raise Untraceable("its condition has effects")
        actions.block(loop.body)(slots)
        carry_over(loop, slots)
        updates = {place: tracer.lift(slots[slot]) for place, slot in enumerate(self.carried)}
        for place, node in updates.items():
            if node.dtype != inputs[place].dtype or len(node.shape) != inputs[place].ndim:
                raise Untraceable("it changes the rank of what it carries")
            # Leaves a guard where two spellings of a size agree.
            _ = [example(a) != example(b) or same(a, b) for a, b in zip(tracer.guards.key[place], node.shape)]
        actions.block(loop.header)(slots)
        if containers.used:
            updates[steady.stop] = containers.final_marks()
        graph = tracer.finish([tracer.lift(slots[loop.predicate])])
        graph.writes.update(updates.items())
        return graph, containers.uses()

    def run(self, form: _Form, slots: Slots) -> bool:
        values, count = [slots[slot] for slot in self.inputs], len(self.inputs)
        values += _blank_lines(form.lines)
        key, lock, epoch = [*key_of(values), *[(0,)] * len(form.growths)], self.resources.lock, object()
        with lock:
            symbols = form.match_with_room(key, values)
        if symbols is None:
            return False
        for place in form.in_place:
            values[place] = aligned_copy(np.asarray(values[place]))
        for place in range(len(self.carried), count):
            if type(values[place]) is np.ndarray and not values[place].flags.c_contiguous:
                values[place] = np.ascontiguousarray(values[place])
        values += [None] * len(form.growths)
        has_run, must_grow = False, True
        while must_grow and symbols is not None:
            loans = [Loan(use, self._stores[use.way], values, symbols) for use in form.uses]
            if any(loan.marks is None for loan in loans) or len({id(loan.container) for loan in loans}) < len(loans):
                break
            if loans:
                values[count][: len(loans)] = [loan.marks for loan in loans]
                values[count + 1][: len(loans)] = [loan.facts for loan in loans]
            has_run, (has_failed, symbols) = True, self._iterate(form, key, values, loans, epoch, symbols)
            lines = values[count].tolist()
            must_grow = has_failed and any(map(Loan.is_full, loans, lines))
            for loan, line in zip(loans, lines):
                loan.give_back(line)
        for slot, value in zip(self.carried, values):
            slots[slot] = value
        return has_run

    def _iterate(
        self, form: _Form, key: list[Any], values: list[Any], loans: list[Loan], epoch: Any, symbols: Any
    ) -> tuple[bool, list[int] | None]:
        """Until the loop ends, a check fails, which it says, or the form fits no longer. Gives the last symbols."""
        program, resources = form.program, self.resources
        while True:
            resources.check_running()
            with resources.lock:
                is_matched = form.is_steady and form.signature.surely_still_matches()
                if not is_matched and (symbols := form.signature.match(key, values)) is None:
                    if _make_room(form, key, values):
                        continue
                    return False, None
                if loans and not form.is_steady and not all(each.fits(symbols) for each in loans):
                    return False, None
                before, finish = symbols.copy(), program.start(values, symbols, epoch)
                outputs = finish() if program.writes else None
            outputs = outputs if program.writes else finish()
            if outputs is None and symbols == before:
                return True, symbols
            for place, room, axis, length, grown in form.growths:
                extent = (length if program.advances else grown).at(symbols)
                values[place] = values[room][(*_WHOLE_AXES[:axis], slice(extent))]
                key[place] = values[place].shape
            if outputs is not None:
                for place, value in zip(form.reshaped, outputs[1:]):
                    values[place], key[place] = value, value.shape
                if not outputs[0]:
                    return False, symbols


def _make_room(form: _Form, key: list[Any], values: list[Any]) -> bool:
    """Says whether any value lacked it."""
    symbols = form.match_with_room(key, values) if form.growths else None
    cramped = [each for each in form.growths if symbols and key[each.room][0] < each.grown.at(symbols)]
    for place, room, axis, _, grown in cramped:
        key[room] = (max(2 * grown.at(symbols), _LEAST_ROOM),)
        values[room] = _room(values[place], axis, *key[room])
    return bool(cramped)


def _blank_lines(count: int) -> list[np.ndarray]:
    return [np.zeros((count, width), np.int64) for width in (MARKS, FACTS)]


def _is_same_shape(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return list(map(example, a)) == list(map(example, b))


def _outgrows(before: Sequence[Any], after: Sequence[Any]) -> bool:
    return any(example(a) != example(b) and type(a) is not Dim for a, b in zip(before, after))


def _room(value: np.ndarray, axis: int, extent: int) -> np.ndarray:
    shape = (*value.shape[:axis], extent, *value.shape[axis + 1 :])
    room = aligned(int(np.prod(shape)) * value.itemsize).view(value.dtype).reshape(shape)
    room[(*_WHOLE_AXES[:axis], slice(value.shape[axis]))] = value
    return room
