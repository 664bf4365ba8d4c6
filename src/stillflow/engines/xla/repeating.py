"""Loops whose number of turns is large or depends on the data: one recorded turn, in a `lax.while_loop`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.engines.numpy.interpreter import Action, Slots
from stillflow.engines.untraceable import Untraceable
from stillflow.engines.xla.jax_arrays import settings
from stillflow.engines.xla.lowering import Lowering
from stillflow.engines.xla.nodes import Traced, ancestors
from stillflow.engines.xla.tracer import Tracer, is_compiled
from stillflow.engines.xla.tracing import Tracing
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop

_TURNS_BEFORE_COMPILING = 16
_MOST_FORMS = 8
# The device comes back after this many turns, so that Ctrl-C and timeouts work.
_TURNS_AT_A_TIME = 1024


def _shapes(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(each if type(each) is Cell else getattr(each, "shape", None) for each in values)


class _Form:
    """Runs turns until one would not start or would fail a check, and leaves that one to the host."""

    def __init__(self, tracer: Tracer, predicate: Array, followings: list[Array], device: Any) -> None:
        self._cells, self._written, self._device = list(tracer.cells), list(tracer.written), device
        self._cell_shapes = _shapes([cell.value for cell in self._cells])
        self._count = len(followings)
        olds = [tracer.source("input", each, place) for place, each in enumerate(tracer.inputs[: self._count])]
        olds += [tracer.source("variable", cell.value, cell) for cell in self._written]
        news = [*followings, *(tracer.cells[cell] for cell in self._written)]
        if tracer.probed or _shapes(olds) != _shapes(news) or not all(type(each) is Traced for each in olds):
            raise Untraceable("its turns differ in more than their values")
        changing, results = [each.node for each in olds], [tracer.lift(each) for each in news]
        tests = [tracer.lift(tracer.reshape(predicate, ())), *tracer.checks]
        nodes, state_nodes = ancestors([*results, *tests]), set(changing)
        self._steady = [node for node in nodes if node.op in ("input", "variable") and node not in state_nodes]

        def repeat(state: list[Array], steady: list[Array]) -> tuple[Array, Array, list[Array]]:
            def turn(carry: Any) -> Any:
                count, _, state = carry
                lowering = Lowering(dict(zip(changing + self._steady, state + steady)))
                lowering.run(nodes, ())
                goes = lowering.stacked(tests).all()
                return count + 1, goes, [jnp.where(goes, lowering.value(new), old) for new, old in zip(results, state)]

            return lax.while_loop(lambda carry: carry[1] & (carry[0] < _TURNS_AT_A_TIME), turn, (0, True, state))

        self._repeat = jax.jit(repeat)

    def run(self, inputs: list[Any]) -> tuple[bool, list[Any]]:
        """Whether to go on, and the carried values."""
        if self._cell_shapes != _shapes([cell.value for cell in self._cells]):
            return False, inputs[: self._count]
        state = inputs[: self._count] + [cell.value for cell in self._written]
        steady = [inputs[node.params[0]] if node.op == "input" else node.params[0].value for node in self._steady]
        _, goes, state = self._repeat(*jax.device_put((state, steady), self._device))
        for cell, value in zip(self._written, state[self._count :]):
            cell.replace(value)
        return bool(goes), state[: self._count]


class Repeater:
    def __init__(self, loop: Loop, header: Action, constants: Slots, resources: Resources, device: Any) -> None:
        self._loop, self._header, self._constants = loop, header, constants
        self._resources, self._device = resources, device
        self._carried = [each.slot for each in loop.carried]
        self._inputs = self._carried + [slot for slot in loop.inputs if constants[slot] is None]
        self._forms: dict[Any, _Form | None] = {}

    def __call__(self, slots: Slots, turns: int) -> None:
        inputs = [slots[slot] for slot in self._inputs]
        key, goes = _shapes(inputs), True
        with self._resources.lock, settings():
            if key not in self._forms and len(self._forms) < _MOST_FORMS and turns >= _TURNS_BEFORE_COMPILING:
                self._forms[key] = self._record(inputs)
        if form := self._forms.get(key):
            while goes:
                self._resources.check_running()
                with self._resources.lock, settings():
                    goes, inputs[: len(self._carried)] = form.run(inputs)
            for slot, value in zip(self._carried, inputs):
                slots[slot] = value
            self._header(slots)

    def _record(self, inputs: list[Any]) -> _Form | None:
        if not all(map(is_compiled, inputs[: len(self._carried)])):
            return None
        loop, tracer, slots = self._loop, Tracer(inputs), self._constants.copy()
        actions = Tracing(self._resources, tracer, is_one_turn=True)
        for place, slot in enumerate(self._inputs):
            slots[slot] = actions.input(place, inputs[place])
        try:
            actions.block(loop.header)(slots)
            # The host runs the header again for the first turn and the last.
            if tracer.written:
                return None
            actions.block(loop.body)(slots)
            return _Form(tracer, slots[loop.predicate], [slots[each.following] for each in loop.carried], self._device)
        except (Untraceable, TypeError, AttributeError, NotImplementedError, errors.OpError):
            return None
