"""Runs steps on traced arrays, which writes their loops out turn by turn.

A cond normally picks the program, by its predicate's value. That cannot work for one in a loop that goes another way
in each turn, so there both branches are recorded, and their results and effects are selected.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.core import dtypes, errors
from stillflow.engines.numpy.interpreter import Action, Actions, Shortcut, Slots
from stillflow.engines.staging import host_reason
from stillflow.engines.untraceable import NeedsValue, Untraceable
from stillflow.ops.containers import Container
from stillflow.ops.context import Resources
from stillflow.plan.steps import Choose, Guard, Loop, Step, all_steps

# A loop that would take more than this to write out runs on the host, around its compiled body.
_MOST_TURNS = 4096
_MOST_UNROLLED_NODES = 100_000
_TOO_LONG = "it has too many turns to write out"
_UNDECIDED = "it holds a cond whose branches cannot both be computed"


def is_plain(loop: Step) -> bool:
    """All that it carries from turn to turn is arrays."""
    return not any(
        host_reason(each)
        or (each.op.definition and each.op.definition.container)
        or any(tensor.dtype is dtypes.variant for tensor in each.op.outputs)
        for each in all_steps([loop])
    )


class Tracing(Actions):
    """`tracer` has the primitives, `value_of`, `made` and `condition`. Its arrays have `node.known`.

    `is_one_turn` says that what is recorded will serve every turn of a loop.
    """

    is_profiled = False
    traced_type: type[Any]
    # A longer loop with no stack or tensor array is better repeated than written out.
    most_plain_turns: int

    def __init__(self, resources: Resources, tracer: Any, is_one_turn: bool = False) -> None:
        super().__init__(resources, tracer)
        self._tracer, self.is_one_turn = tracer, is_one_turn
        self._turns = self._depth = 0

    def is_compiled(self, value: Any) -> bool:
        raise NotImplementedError

    def is_steady(self, value: Any) -> bool:
        """The traced value is cheap, and likely to be the same in other runs or turns, so it may pick the program."""
        raise NotImplementedError

    def input(self, place: int, value: Any) -> Any:
        """What stands for one of the program's inputs."""
        if value is None or (type(value) is Cell and (value.value is None or self.is_compiled(value.value))):
            return value
        return self._tracer.source("input", value, place) if self.is_compiled(value) else HostValue()

    def _is_moving(self, value: Any) -> bool:
        return type(value) is self.traced_type and value.node.known is None and not self.is_steady(value)

    def _takes_stand_in(self, step: Step, slots: Slots) -> bool:
        return bool(step.inputs) and isinstance(slots[step.inputs[0]], StandIn)

    def compute(self, step: Step) -> Action:
        tracer, op, action, reason = self._tracer, step.op, super().compute(step), host_reason(step)
        arguments = op.definition.flat_inputs(op.attrs) if op.definition else ()
        moving = op.definition and op.definition.moving_kernel and self.kernel(step, moving=True)

        def look(slots: Slots, may_move: bool) -> bool:
            """Gives the kernel the values that it looks at. Says whether any was left traced."""
            moves = False
            for slot, argument in zip(step.inputs, arguments):
                value, kind = slots[slot], type(slots[slot])
                if argument.known and may_move and self._is_moving(value):
                    moves = True
                elif kind is self.traced_type and (argument.known or value.node.known is not None):
                    slots[slot] = tracer.value_of(value)
                elif kind is HostValue:
                    raise Untraceable("it takes an object, or values of a type, that only the host has")
            return moves

        def run(slots: Slots) -> None:
            if reason:
                raise Untraceable(f"it holds {op.name}, and {reason}")
            tracer.current_op = op
            if look(slots, bool(moving) or (self.is_one_turn and self._takes_stand_in(step, slots))) and moving:
                try:
                    return moving(slots)
                except NotImplementedError:
                    look(slots, False)
            action(slots)

        return run

    def turns(self, step: Loop, header: Action) -> Action:
        action = super().turns(step, header)

        def run(slots: Slots) -> None:
            self._depth += 1
            action(slots)
            self._depth -= 1

        return run

    def shortcut(self, step: Loop, header: Action) -> Shortcut | None:
        def refuse(slots: Slots, turns: int) -> None:
            if turns > self.most_plain_turns:
                raise Untraceable(_TOO_LONG)

        return refuse if is_plain(step) else None

    def goes_on(self, predicate: Any) -> bool:
        self._turns += 1
        if self._turns > _MOST_TURNS or self._tracer.made > _MOST_UNROLLED_NODES:
            raise Untraceable(_TOO_LONG)
        return bool(self._tracer.value_of(predicate, counts_turns=True))

    def _condition(self, guard: Guard, slots: Slots) -> Any:
        """True or False, or a traced bool where it is left to compiled code."""
        condition: Any = True
        for slot, truth in guard:
            predicate = slots[slot]
            if (self.is_one_turn or self._depth) and self._is_moving(predicate):
                predicate = self._tracer.reshape(predicate if truth else ~predicate, ())
                condition = predicate if condition is True else condition & predicate
            elif bool(predicate) is not truth:
                return False
        return condition

    def step(self, step: Step) -> Action:
        if not step.guard and not isinstance(step, Choose):
            return super().step(step)
        unguarded = copy.copy(step)
        unguarded.guard = ()
        action = super().step(unguarded)
        action = self._selection(step, action) if isinstance(step, Choose) else action

        def run(slots: Slots) -> None:
            condition = self._condition(step.guard, slots)
            if condition is True:
                action(slots)
            elif condition is not False:
                if isinstance(step, Loop) or not (is_plain(step) or self._takes_stand_in(step, slots)):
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
            if not any(type(each) is self.traced_type for each in conditions):
                return action(slots)
            chosen: list[Any] = []
            for index, condition in reversed(list(enumerate(conditions))):
                if condition is False:
                    continue
                option = [slots[step.options[index][1]], np.int32(index), np.True_]
                if not (type(option[0]) is self.traced_type or self.is_compiled(option[0])):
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


class StandIn(Container):
    """Stands for a tensor array or a stack in every turn of a loop. It takes traced indices and conditions."""


class HostValue:
    """Stands for an input that a compiled step can only pass on."""
