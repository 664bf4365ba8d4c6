"""Loops whose number of turns is large, keeps changing or depends on the data: one compiled turn, repeated natively.

The carried values become variables of the program, so each turn updates them in place. What the loop takes from
outside becomes variables too, so that weights are packed once for all turns.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.core import errors
from stillflow.core.garbage import collection_paused
from stillflow.engines import profiling
from stillflow.engines.native import target
from stillflow.engines.native.buffers import Loan, Store, Way
from stillflow.engines.native.mirrors import Mirror, Mirrors
from stillflow.engines.native.program import Program
from stillflow.engines.native.runtime.pool import aligned_copy
from stillflow.engines.native.trace.tracer import FEW_SHAPES, Tracer
from stillflow.engines.native.tracing import Tracing, is_compiled
from stillflow.engines.numpy.interpreter import Action, Slots, carry_over
from stillflow.engines.untraceable import Untraceable
from stillflow.ops.containers import Container
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop

# A loop's first form is compiled at sight, and each later one after this many turns on the host.
_EAGER_FORMS = 1
_TURNS_BEFORE_COMPILING = 192
_MOST_FORMS = 256
_MOST_FAILURES = 8
_MOST_COLD_KEYS = 4096


class _Form(NamedTuple):
    """A compiled turn. `invariants` are by their place among the loop's inputs."""

    program: Program
    state: list[Cell]
    invariants: dict[int, Cell]
    variable_shapes: dict[Cell, Any]
    probed: list[tuple[Any, bytes]]
    stores: list[Store]
    marks: Cell
    facts: Cell


class Repeater:
    def __init__(self, loop: Loop, header: Action, constants: Slots, resources: Resources, threads: int) -> None:
        self._loop, self._header, self._constants = loop, header, constants
        self._resources, self._threads = resources, threads
        starts = {each.initial for each in loop.carried}
        used = {slot for step in loop.header + loop.body for slot in step.uses}
        used.update(each.following for each in loop.carried)
        self._inputs = [
            slot for slot in loop.inputs if constants[slot] is None and (slot in used or slot not in starts)
        ]
        self._forms: dict[Any, list[_Form]] = {}
        self._host_turns: dict[Any, int] = {}
        self._compiled = self._failures = 0

    def __call__(self, slots: Slots, turns: int) -> None:
        if not slots[self._loop.predicate] or (self._failures >= _MOST_FAILURES and not self._compiled):
            return
        inputs, carried = [slots[slot] for slot in self._inputs], [slots[each.slot] for each in self._loop.carried]
        key = tuple(each if type(each) is Cell else getattr(each, "shape", type(each)) for each in inputs + carried)
        if any(self._run(form, inputs, slots) for form in self._forms.get(key, ())):
            return
        with self._resources.lock:
            if not self._is_due(key, turns):
                return
            with np.errstate(all="ignore"), collection_paused(), profiling.compiling():
                form = self._compile(inputs, carried)
            if form is None:
                self._failures += 1
                return
            self._compiled += 1
            self._forms.setdefault(key, []).append(form)
        self._run(form, inputs, slots)

    def _is_due(self, key: Any, turns: int) -> bool:
        if self._compiled >= _MOST_FORMS or self._failures >= _MOST_FAILURES + self._compiled:
            return False
        if len(self._host_turns) > _MOST_COLD_KEYS:
            self._host_turns.clear()
        earned = self._host_turns.pop(key, 0) + (turns + 1) // 2
        if self._compiled + self._failures < _EAGER_FORMS or earned >= _TURNS_BEFORE_COMPILING:
            return True
        self._host_turns[key] = earned
        return False

    def _run(self, form: _Form, inputs: list[Any], slots: Slots) -> bool:
        """False if the form does not fit. It stops early if a check fails; the host's next turn then says why."""
        invariants = {cell: np.asarray(inputs[place], order="C") for place, cell in form.invariants.items()}
        has_run, must_grow = False, True
        while must_grow:
            with self._resources.lock:
                loans = [Loan(store, inputs) for store in form.stores]
            if any(loan.marks is None for loan in loans) or len({id(loan.container) for loan in loans}) < len(loans):
                break
            marks, facts = np.zeros_like(form.marks.value), np.zeros_like(form.facts.value)
            for line, loan in enumerate(loans):
                marks[line], facts[line] = loan.marks, loan.facts
            given = {**invariants, form.facts: facts}
            changing = [marks, *(slots[each.slot] for each in self._loop.carried)]
            goes_on: bool | None = True
            outputs: Any = None
            while goes_on:
                self._resources.check_running()
                with self._resources.lock:
                    if not self._fits(form, given, inputs):
                        break
                    has_run, cells = True, [form.marks, *form.state]
                    for cell, value in zip(cells, changing):
                        cell.replace(aligned_copy(np.asarray(value)))
                    outputs = form.program(inputs)
                    changing, goes_on = [cell.value for cell in cells], outputs is not None and bool(outputs[0])
            lines = changing[0].tolist()
            must_grow = has_run and outputs is None and any(map(Loan.is_full, loans, lines))
            for loan, line in zip(loans, lines):
                loan.give_back(line)
            for each, value in zip(self._loop.carried, changing[1:]):
                slots[each.slot] = value
        with self._resources.lock:
            # A variable whose snapshot is still held would be copied at its next update.
            for cell in (*invariants, *form.state):
                cell.value = None
        if has_run:
            self._header(slots)
        return has_run

    @staticmethod
    def _fits(form: _Form, given: dict[Cell, Any], inputs: list[Any]) -> bool:
        for cell, value in given.items():
            cell.replace(value)
        if any(getattr(cell.value, "shape", None) != shape for cell, shape in form.variable_shapes.items()):
            return False
        return all(probe(inputs) == answer for probe, answer in form.probed)

    def _compile(self, inputs: list[Any], carried: list[Any]) -> _Form | None:
        if not all(map(is_compiled, carried)):
            return None
        loop, slots = self._loop, self._constants.copy()
        tracer = Tracer(target.host(), self._threads, inputs, self._compiled >= FEW_SHAPES)
        actions = Tracing(self._resources, tracer, is_one_turn=True)
        lock, invariants = self._resources.lock, {}
        state = [Cell("a loop variable", lock, np.array(each)) for each in carried]
        mirrors = Mirrors(tracer, 3 * sum(isinstance(each, Container) for each in inputs), lock)
        for place, (slot, value) in enumerate(zip(self._inputs, inputs)):
            if is_compiled(value):
                invariants[place] = Cell("a loop's input", lock, np.asarray(value, order="C"))
                slots[slot] = tracer.read(invariants[place])
            else:
                is_container = isinstance(value, Container)
                slots[slot] = Mirror(mirrors, Way(place)) if is_container else actions.input(place, value)
        tracer.invariants.update(invariants.values())
        for cell, each in zip(state, loop.carried):
            slots[each.slot] = tracer.read(cell)
        try:
            # The header runs twice for a turn, to feed the body and to test its result, so it must have no effects.
            actions.block(loop.header)(slots)
            if tracer.written or mirrors.changes():
                return None
            actions.block(loop.body)(slots)
            carry_over(loop, slots)
            if any(slots[each.slot].shape != cell.value.shape for cell, each in zip(state, loop.carried)):
                return None
            for cell, each in zip(state, loop.carried):
                tracer.write(cell, slots[each.slot])
            actions.block(loop.header)(slots)
            uses = mirrors.finish()
            probed = {node.detail for probe, _ in tracer.probed for node in probe.nodes if node.op == "variable"}
            variables = {cell: getattr(cell.value, "shape", None) for cell in tracer.cells}
            if probed & tracer.written or any(variables[cell] != tracer.cells[cell].shape for cell in tracer.written):
                return None
            if mirrors.facts in probed:
                return None
            for cell in tracer.written:
                tracer.write(cell, tracer.lift(tracer.cells[cell]) if tracer.cells[cell].size else tracer.cells[cell])
            program = Program(tracer, [tracer.lift(slots[loop.predicate])])
        except (Untraceable, TypeError, AttributeError, NotImplementedError, errors.OpError):
            return None
        program.repeat_while_first_output()
        stores = list(map(Store, uses))
        variables = {cell: shape for cell, shape in variables.items() if cell not in state}
        return _Form(program, state, invariants, variables, tracer.probed, stores, mirrors.marks, mirrors.facts)
