"""Loops whose number of turns is large or depends on the data: one compiled turn, repeated in native code.

The carried values become variables of the program, so each turn updates them in place.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.core import errors
from stillflow.engines.native import target
from stillflow.engines.native.program import Program
from stillflow.engines.native.trace.recorder import COMPILED_TYPES
from stillflow.engines.native.trace.tracer import Tracer
from stillflow.engines.native.tracing import Tracing, traced_input
from stillflow.engines.numpy.interpreter import Action, Slots, carry_over
from stillflow.engines.untraceable import Untraceable
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop

# Turns on the host, over all runs, that each compiled form must have been preceded by.
_TURNS_BEFORE_COMPILING = 32
_MOST_FORMS = 8


class _Form(NamedTuple):
    program: Program
    state: list[Cell]
    variable_shapes: dict[Cell, Any]
    probed: list[tuple[Any, bytes]]


class Repeater:
    def __init__(self, loop: Loop, header: Action, constants: Slots, resources: Resources, threads: int) -> None:
        self._loop, self._header, self._constants, self._resources, self._threads = (
            loop,
            header,
            constants,
            resources,
            threads,
        )
        starts = {each.initial for each in loop.carried}
        used = {slot for step in loop.header + loop.body for slot in step.uses} | {
            each.following for each in loop.carried
        }
        self._inputs = [
            slot for slot in loop.inputs if constants[slot] is None and (slot in used or slot not in starts)
        ]
        self._forms: dict[Any, _Form | None] = {}
        self._turns = 0

    def __call__(self, slots: Slots, turns: int) -> None:
        self._turns += (turns + 1) // 2
        inputs, carried = [slots[slot] for slot in self._inputs], [slots[each.slot] for each in self._loop.carried]
        key = tuple(each if type(each) is Cell else getattr(each, "shape", None) for each in inputs + carried)
        with self._resources.lock:
            if key not in self._forms and len(self._forms) < _MOST_FORMS and self._turns >= _TURNS_BEFORE_COMPILING:
                self._forms[key], self._turns = self._compile(inputs, carried), 0
        form = self._forms.get(key)
        while form and slots[self._loop.predicate] and self._run(form, inputs, slots):
            self._resources.check_running()

    def _run(self, form: _Form, inputs: list[Any], slots: Slots) -> bool:
        """Some turns. False if the form does not fit, or a check failed; the host's next turn then says why."""
        with self._resources.lock:
            if any(getattr(cell.value, "shape", None) != shape for cell, shape in form.variable_shapes.items()):
                return False
            if any(probe(inputs) != answer for probe, answer in form.probed):
                return False
            for cell, each in zip(form.state, self._loop.carried):
                cell.replace(np.array(slots[each.slot], order="C"))
            succeeded = form.program(inputs) is not None
            for cell, each in zip(form.state, self._loop.carried):
                slots[each.slot] = cell.value
        self._header(slots)
        return succeeded

    def _compile(self, inputs: list[Any], carried: list[Any]) -> _Form | None:
        if not all(getattr(each, "dtype", None) in COMPILED_TYPES for each in carried):
            return None
        loop, tracer, slots = self._loop, Tracer(target.host(), self._threads, inputs), self._constants.copy()
        state = [Cell("a loop variable", self._resources.lock, np.array(each)) for each in carried]
        for place, slot in enumerate(self._inputs):
            slots[slot] = traced_input(tracer, place, inputs[place])
        for cell, each in zip(state, loop.carried):
            slots[each.slot] = tracer.read(cell)
        actions = Tracing(self._resources, tracer)
        try:
            # The header runs twice for a turn, to feed the body and to test its result, so it must have no effects.
            actions.block(loop.header)(slots)
            if tracer.written:
                return None
            actions.block(loop.body)(slots)
            carry_over(loop, slots)
            if any(slots[each.slot].shape != cell.value.shape for cell, each in zip(state, loop.carried)):
                return None
            for cell, each in zip(state, loop.carried):
                tracer.write(cell, slots[each.slot])
            actions.block(loop.header)(slots)
            probed = {node.detail for probe, _ in tracer.probed for node in probe.nodes if node.op == "variable"}
            variables = {cell: getattr(cell.value, "shape", None) for cell in tracer.cells}
            if probed & tracer.written or any(variables[cell] != tracer.cells[cell].shape for cell in tracer.written):
                return None
            for cell in tracer.written:
                tracer.write(cell, tracer.lift(tracer.cells[cell]) if tracer.cells[cell].size else tracer.cells[cell])
            program = Program(tracer, [tracer.lift(slots[loop.predicate])])
        except (Untraceable, TypeError, AttributeError, errors.OpError):
            return None
        program.repeat_while_first_output()
        return _Form(program, state, variables, tracer.probed)
