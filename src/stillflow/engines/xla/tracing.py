"""Runs steps on the xla engine's traced arrays.

A cond normally picks the program, by its predicate's value. That cannot work for one in a loop that goes another way
in each turn, so there both branches are recorded, and their results and effects are selected.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.core import errors
from stillflow.engines import tracing
from stillflow.engines.numpy.interpreter import Action, Shortcut, Slots
from stillflow.engines.untraceable import NeedsValue, Untraceable
from stillflow.engines.xla import probes
from stillflow.engines.xla.nodes import Traced
from stillflow.engines.xla.tracer import Tracer, is_compiled
from stillflow.ops.context import Resources
from stillflow.plan.steps import Choose, Guard, Loop, Step

_MOST_PLAIN_TURNS = 256
_UNDECIDED = "it holds a cond whose branches cannot both be computed"


def traced_input(tracer: Tracer, place: int, value: Any) -> Any:
    if value is None or (type(value) is Cell and (value.value is None or is_compiled(value.value))):
        return value
    return tracer.source("input", value, place) if is_compiled(value) else tracing.HostValue()


class Tracing(tracing.Tracing):
    """`is_one_turn` says that what is recorded will serve every turn of a loop."""

    traced_type = Traced

    def __init__(self, resources: Resources, tracer: Tracer, is_one_turn: bool = False) -> None:
        super().__init__(resources, tracer)
        # For each loop that ran, how many nodes there were at each test of its predicate.
        self.loops: list[list[int]] = []
        self._open: list[list[int]] = []
        self._is_one_turn = is_one_turn

    def turns(self, step: Loop, header: Action) -> Action:
        action = super().turns(step, header)

        def run(slots: Slots) -> None:
            self._open.append([])
            self.loops.append(self._open[-1])
            action(slots)
            self._open.pop()

        return run

    def goes_on(self, predicate: Any) -> bool:
        self._open[-1].append(self._tracer.made)
        return super().goes_on(predicate)

    def shortcut(self, step: Loop, header: Action) -> Shortcut | None:
        """Many turns take long to record, and a plain loop can repeat on the device instead."""

        def refuse(slots: Slots, turns: int) -> None:
            if turns > _MOST_PLAIN_TURNS:
                raise Untraceable("it has too many turns to record")

        return refuse if tracing.is_plain(step) else None

    def _condition(self, guard: Guard, slots: Slots) -> Any:
        """True or False, or a traced bool where it is left to the device."""
        condition: Any = True
        for slot, truth in guard:
            predicate = slots[slot]
            is_open = type(predicate) is Traced and predicate.node.known is None
            if is_open and (self._is_one_turn or (self._open and not probes.is_steady(predicate.node))):
                predicate = self._tracer.reshape(predicate if truth else ~predicate, ())
                condition = predicate if condition is True else condition & predicate
            elif bool(predicate) is not truth:
                return False
        return condition

    def step(self, step: Step) -> Action:
        unguarded = copy.copy(step)
        unguarded.guard = ()
        action = super().step(unguarded)
        action = self._selection(step, action) if isinstance(step, Choose) else action

        def run(slots: Slots) -> None:
            condition = self._condition(step.guard, slots)
            if condition is True:
                action(slots)
            elif condition is not False:
                if isinstance(step, Loop) or not tracing.is_plain(step):
                    raise NeedsValue(_UNDECIDED)
                self._tracer.condition = condition
                try:
                    action(slots)
                except (errors.OpError, ValueError, IndexError):
                    raise NeedsValue(_UNDECIDED) from None
                self._tracer.condition = None

        return run

    def _selection(self, step: Choose, action: Action) -> Action:
        def run(slots: Slots) -> None:
            conditions = [self._condition(guard, slots) for guard, _ in step.options]
            if not any(type(each) is Traced for each in conditions):
                return action(slots)
            chosen: list[Any] = []
            for index, condition in reversed(list(enumerate(conditions))):
                if condition is False:
                    continue
                option = [slots[step.options[index][1]], np.int32(index), np.True_]
                if not (type(option[0]) is Traced or is_compiled(option[0])):
                    raise NeedsValue(_UNDECIDED)
                if condition is not True:
                    chosen = chosen or [*option[:2], np.False_]
                    if chosen[0].shape != option[0].shape:
                        raise NeedsValue(_UNDECIDED)
                    option = [self._tracer.where(condition, *pair) for pair in zip(option, chosen)]
                chosen = option
            for slot, value in zip(step.outputs, chosen):
                slots[slot] = value

        return run
