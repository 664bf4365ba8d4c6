"""Runs steps on traced arrays, which unrolls their loops.

A cond normally picks the program, by its predicate's value. That cannot work for one in a loop that goes another way
in each iteration, so there both branches are recorded, and their results and effects are selected.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.fallback import NeedsValue, Untraceable
from stillflow.core import dtypes, errors
from stillflow.core.registry import Argument
from stillflow.engines.compiling import Backend, host_reason
from stillflow.engines.numpy.interpreter import Action, Actions, Shortcut, Slots
from stillflow.ir import values
from stillflow.ir.dims import substituted
from stillflow.ir.previews import cheap_recipe
from stillflow.ir.traced import Traced
from stillflow.ir.tracer import Tracer, settled
from stillflow.ops.containers import Container
from stillflow.ops.context import Resources
from stillflow.plan.steps import Choose, Compute, Guard, Loop, Step, all_steps

# A loop that would take more than this to unroll is not.
_MOST_ITERATIONS = 4096
_MOST_UNROLLED_NODES = 150_000
_MOST_RESHAPING_ITERATIONS = 8
_TOO_LONG = "it has too many iterations to unroll"
CHANGING_LENGTH = "its number of iterations keeps changing"
_UNDECIDED = "it holds a cond whose branches cannot both be computed"


def is_plain(loop: Step) -> bool:
    """All that it carries from one iteration to the next is arrays."""
    return not any(
        host_reason(each)
        or (each.op.definition and each.op.definition.container)
        or any(tensor.dtype is dtypes.variant for tensor in each.op.outputs)
        for each in all_steps([loop])
    )


class Tracing(Actions):
    """With `steady` inputs, what is recorded serves every iteration of a loop, in which only those stay the same."""

    is_profiled = False

    def __init__(
        self, resources: Resources, tracer: Tracer, backend: Backend, steady: Collection[int] | None = None
    ) -> None:
        super().__init__(resources, tracer)  # type: ignore[arg-type]
        self._tracer, self._backend, self._steady = tracer, backend, steady
        self._iterations = 0
        # For each loop that is being unrolled, the number of nodes at each test of its predicate.
        self._open: list[list[int]] = []

    def input(self, place: int) -> Any:
        """What stands for one of the program's inputs."""
        value, is_array = self._tracer.guards.inputs[place], self._backend.is_array
        if value is None or (type(value) is Cell and (value.value is None or is_array(value.value))):
            return value
        shape = self._tracer.guards.key[place]
        return self._tracer.source("input", place, value.dtype, shape) if is_array(value) else HostValue()

    def _is_dynamic(self, value: Any) -> bool:
        """It is costly, or likely to differ in the next run or iteration, so it should not pick the program."""
        if type(value) is not Traced or values.follows_from_sizes(value.node):
            return False
        unknown = [node for node in cheap_recipe(value.node) if node.known is None]
        if self._steady is None:
            return not unknown or any(node.dtype.kind not in "biu" for node in unknown)
        sources = (node for node in unknown if node.primitive in ("input", "variable"))
        return not unknown or any(node.attrs[0] not in self._steady for node in sources)

    def _takes_stand_in(self, step: Step, slots: Slots) -> bool:
        return bool(step.inputs) and isinstance(slots[step.inputs[0]], StandIn)

    def _shown(self, values: list[Any], arguments: Sequence[Argument], may_stay: bool) -> tuple[list[Any], bool]:
        """A kernel's inputs, with the values of those that it looks at; and whether any of those stays traced."""
        tracer, shown, stays, has_symbols = self._tracer, [], False, False
        for value, argument in zip(values, arguments):
            if type(value) is HostValue:
                raise Untraceable("it takes an object, or values of a type, that only the host has")
            if type(value) is not Traced or not argument.known:
                value = settled(value)
            elif may_stay and self._is_dynamic(value):
                stays = True
            else:
                value = tracer.sizes_of(value) if argument.sizes else tracer.value_of(value)
                has_symbols |= value.dtype.hasobject
            shown.append(value)
        for place, argument in enumerate(arguments) if has_symbols else ():
            # NumPy would take a symbolic subscript for a plain number.
            if not argument.known and self._backend.is_array(shown[place]):
                shown[place] = Traced(tracer, tracer.lift(shown[place]))
        return shown, stays

    def compute(self, step: Step) -> Action:
        tracer, op, reason, count = self._tracer, step.op, host_reason(step), len(step.inputs)
        # The kernel gets slots of its own, since what it is shown is for it alone.
        own = Compute(op, tuple(range(count)), tuple(range(count, count + len(step.outputs))), ())
        arguments = op.definition.flat_inputs(op.attrs) if op.definition else ()
        action, dynamic = self.kernel(own), op.definition and op.definition.dynamic_kernel and self.kernel(own, True)
        specialized, blanks = tracer.guards.sizes.specialized, [None] * len(step.outputs)

        def run(slots: Slots) -> None:
            if reason:
                raise Untraceable(f"it holds {op.name}, and {reason}")
            tracer.current_op, given, before = op, [slots[slot] for slot in step.inputs], len(specialized)
            may_stay = bool(dynamic) or (self._steady is not None and self._takes_stand_in(step, slots))
            shown, stays = self._shown(given, arguments, may_stay)
            try:
                (dynamic if stays and dynamic else action)(shown := shown + blanks)
            except Untraceable:
                if not (stays and dynamic):
                    raise
                action(shown := self._shown(given, arguments, False)[0] + blanks)
            for slot, value in zip(step.outputs, shown[count:]):
                slots[slot] = value
            if len(specialized) > before and any(map(tracer.guards.has_varied, specialized[before:])):
                raise Untraceable("its kernel takes only fixed sizes, and these keep changing")

        return run

    def iterations(self, step: Loop, header: Action) -> Action:
        action = super().iterations(step, header)

        def run(slots: Slots) -> None:
            self._open.append([])
            self._tracer.graph.loops.append(self._open[-1])
            action(slots)
            self._open.pop()

        return run

    def shortcut(self, step: Loop, header: Action) -> Shortcut:
        most = self._backend.most_plain_iterations if is_plain(step) else _MOST_ITERATIONS
        last_shapes = None

        def refuse(slots: Slots, iterations: int) -> None:
            nonlocal last_shapes
            shapes = [substituted(getattr(slots[each.slot], "shape", None)) for each in step.carried]
            if iterations > most:
                raise Untraceable(_TOO_LONG)
            if iterations >= _MOST_RESHAPING_ITERATIONS and shapes != last_shapes and self._backend.has_symbols:
                raise Untraceable("the shapes of what it carries keep changing")
            last_shapes = shapes

        return refuse

    def goes_on(self, predicate: Any) -> bool:
        tracer = self._tracer
        self._iterations += 1
        self._open[-1].append(len(tracer.graph.nodes))
        if self._iterations > _MOST_ITERATIONS or len(tracer.graph.nodes) > _MOST_UNROLLED_NODES:
            raise Untraceable(_TOO_LONG)
        for node in values.loop_bounds(predicate.node) if type(predicate) is Traced else ():
            bound = Traced(tracer, node)
            if tracer.guards.has_varied(tracer.sizes_of(bound).item()):
                raise Untraceable(CHANGING_LENGTH)
            node.known = tracer.value_of(bound)
        return bool(predicate)

    def _condition(self, guard: Guard, slots: Slots) -> Any:
        """True or False, or a traced bool where it is left to compiled code."""
        condition: Any = True
        for slot, truth in guard:
            predicate = slots[slot]
            if (self._steady is not None or self._open) and self._is_dynamic(predicate):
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
            if not any(type(each) is Traced for each in conditions):
                return action(slots)
            chosen: list[Any] = []
            for index, condition in reversed(list(enumerate(conditions))):
                if condition is False:
                    continue
                option = [slots[step.options[index][1]], np.int32(index), np.True_]
                if not (type(option[0]) is Traced or self._backend.is_array(option[0])):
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
    """Stands for a tensor array or a stack in every iteration of a loop. It takes traced indices and conditions."""


class HostValue:
    """Stands for an input that a compiled step can only pass on."""
