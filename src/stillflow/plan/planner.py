"""Turns the part of a graph that a run needs into a plan.

Switch, Enter, Exit and their kin make no step: a Switch adds its predicate to the guard of whatever follows it, and
a Merge of two opposite guards removes it again. Any other Merge adds a condition of its own, so bare Switches and
Merges need no second mechanism.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from stillflow.core import errors, roles
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.plan.deduplication import needless_deduplication
from stillflow.plan.frames import Frame, find_frames, needed_ops
from stillflow.plan.schedule import ALIASES, Scheduler
from stillflow.plan.steps import Carried, Choose, Compute, Fetch, Guard, Loop, Plan, Read, Step, mark_frees

_WITHOUT_EFFECT = frozenset({roles.NO_OP, roles.CONTROL_TRIGGER})


def make_plan(feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Operation]) -> Plan:
    return _Planner(feeds, fetches, targets).plan


def _both(guards: Iterable[Guard]) -> Guard:
    distinct = set(guards) - {()}
    return distinct.pop() if len(distinct) == 1 else tuple(sorted(set().union(*distinct)))


class _Planner:
    def __init__(self, feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Operation]) -> None:
        plan = self.plan = Plan()
        self._slots = {tensor: plan.new_slot() for tensor in feeds}
        self._fed = set(feeds)
        plan.feeds, plan.fed = list(self._slots.values()), list(self._slots)
        # Only what is conditional is listed.
        self._guards: dict[Tensor | Operation, Guard] = {}
        self._loop_guards: dict[Frame, Guard] = {}
        self._variable_slots: set[int] = set()
        self._predicates: dict[Tensor, int] = {}
        roots = [tensor.op for tensor in fetches if tensor not in self._fed] + list(targets)
        needed = self._needed = needed_ops(roots, self._fed)
        self._fetched = set(fetches)
        self._bypassed = needless_deduplication(needed, self._fed | self._fetched)
        top, self._frames = find_frames(needed)
        for op in roots:
            if self._frames.get(op, top) is not top:
                raise errors.InvalidArgumentError(
                    None, op, "It is inside a while loop; fetch the loop's result instead."
                )
        self._scheduler = Scheduler(needed, self._frames)
        plan.steps = self._steps_of(top)
        for tensor in fetches:
            plan.fetches.append(
                Fetch(tensor.op, self._value(tensor, tensor.op, plan.steps), self._guards.get(tensor, ()))
            )
        mark_frees(plan.steps, {slot for each in plan.fetches for slot in (each.slot, *dict(each.guard))})

    def _steps_of(self, frame: Frame) -> list[Step]:
        steps: list[Step] = []
        for member in self._scheduler.order(frame):
            if isinstance(member, Frame):
                self._add_loop(member, steps)
            elif member.role is roles.MERGE:
                self._add_merge(member, steps)
            else:
                self._add_op(member, steps)
        return steps

    def _value(self, tensor: Tensor, consumer: Operation, steps: list[Step], guard: Guard | None = None) -> int:
        """The slot of a tensor's value. A variable is read here, as late as can be."""
        slot = self._slots[tensor]
        if slot not in self._variable_slots:
            return slot
        read = Read(
            consumer, (slot,), (self.plan.new_slot(),), self._guards.get(tensor, ()) if guard is None else guard
        )
        steps.append(read)
        return read.outputs[0]

    def _define(self, tensor: Tensor, slot: int, guard: Guard) -> None:
        if tensor not in self._fed:
            self._slots[tensor] = slot
            if guard:
                self._guards[tensor] = guard

    def _new_slot(self, tensor: Tensor, guard: Guard) -> int:
        slot = self.plan.new_slot()
        if tensor.dtype.is_ref:
            self._variable_slots.add(slot)
        self._define(tensor, slot, guard)
        return slot

    def _guard_of(self, op: Operation) -> Guard:
        if op.role is roles.EXIT:
            return self._loop_guards.get(self._frames[op.inputs[0].op], ())
        if not self._guards or op.role is roles.CONTROL_TRIGGER:
            return ()
        sources: list[Tensor | Operation] = [*op.inputs, *op.control_inputs]
        return _both(self._guards.get(each, ()) for each in sources)

    def _add_op(self, op: Operation, steps: list[Step]) -> None:
        guard, definition = self._guard_of(op), op.definition
        if op.role is roles.ENTER and not op.attrs["is_constant"]:
            frame = self._frames[op]
            self._loop_guards[frame] = _both([self._loop_guards.get(frame, ()), guard])
            guard = ()
        if guard:
            self._guards[op] = guard
        if op.role is roles.SWITCH:
            self._add_switch(op, guard, steps)
        elif self._gives_value_of_input(op):
            self._define(op.outputs[0], self._value(op.inputs[0], op, steps, guard), guard)
        elif op.role in ALIASES:
            self._define(op.outputs[0], self._slots[op.inputs[0]], guard)
        elif op.role is roles.CONSTANT:
            self._define(op.outputs[0], self.plan.new_slot(op.attrs["value"]), guard)
        elif definition and definition.handle:
            self.plan.handles.append((op, self._new_slot(op.outputs[0], guard)))
        elif op.role not in _WITHOUT_EFFECT:
            guard = self._assertion_guard(op, guard) if op.role is roles.ASSERTION else guard
            inputs = self._inputs(op, guard, steps)
            steps.append(Compute(op, inputs, tuple([self._new_slot(each, guard) for each in op.outputs]), guard))

    def _gives_value_of_input(self, op: Operation) -> bool:
        if op.role is roles.NEXT_ITERATION:
            return not op.outputs[0].dtype.is_ref
        return op.role is roles.LOOP_CONDITION or op in self._bypassed

    def _assertion_guard(self, op: Operation, guard: Guard) -> Guard:
        """tf.Assert runs its op only if the condition fails. Running it always is the same, and needs no branch."""
        failure = (self._slots[op.inputs[0]], False)
        sources = (each.op.inputs[0] if each.op.role is roles.SWITCH else each for each in op.inputs)
        if any(each.op.role is not roles.CONSTANT and failure in self._guards.get(each, ()) for each in sources):
            return guard
        return tuple(condition for condition in guard if condition != failure)

    def _inputs(self, op: Operation, guard: Guard, steps: list[Step]) -> tuple[int, ...]:
        slots = [self._slots[tensor] for tensor in op.inputs]
        if op.definition is None:
            return tuple([self._value(tensor, op, steps, guard) for tensor in op.inputs])
        if self._variable_slots.isdisjoint(slots) and not op.definition.writes:
            return tuple(slots)
        for index, argument in enumerate(op.definition.flat_inputs(op.attrs)):
            if not argument.is_ref:
                slots[index] = self._value(op.inputs[index], op, steps, guard)
            elif slots[index] not in self._variable_slots:
                message = f"It needs the variable {op.inputs[index].name} itself, but a value was fed in its place."
                raise errors.InvalidArgumentError(None, op, message)
        return tuple(slots)

    def _add_switch(self, op: Operation, guard: Guard, steps: list[Step]) -> None:
        data, predicate = op.inputs
        # One reading of a variable serves every Switch of a cond, even if a branch then changes it.
        key = _predicate_of_cond(op) if self._slots[predicate] in self._variable_slots else predicate
        if key not in self._predicates:
            self._predicates[key] = self._value(predicate, op, steps)
        for output in op.outputs:
            condition = ((self._predicates[key], bool(output.value_index)),)
            self._define(output, self._slots[data], _both([guard, condition]))

    def _add_merge(self, op: Operation, steps: list[Step]) -> None:
        if _is_loop_variable(op):
            return
        conditions = [set(self._guards.get(each, ())) for each in op.inputs]
        shared = set.intersection(*conditions)
        own = [each - shared for each in conditions]
        single = {next(iter(each)) for each in own if len(each) == 1}
        always_chosen = not all(own) or any((slot, not truth) in single for slot, truth in single)
        guard, found = tuple(sorted(shared)), self.plan.new_slot()
        after = guard if always_chosen else (*guard, (found, True))
        if after:
            self._guards[op] = after
        if always_chosen and not any(map(self._is_used, op.outputs)):
            return
        keeps_variable = op.outputs[0].dtype.is_ref
        values = [self._slots[each] if keeps_variable else self._value(each, op, steps) for each in op.inputs]
        inputs = (*values, *sorted({slot for condition in conditions for slot, _ in condition}))
        step = Choose(op, inputs, (*(self._new_slot(each, after) for each in op.outputs), found), guard)
        step.options = [(tuple(sorted(rest)), value) for rest, value in zip(own, values)]
        steps.append(step)

    def _is_used(self, tensor: Tensor) -> bool:
        return tensor in self._fetched or any(op in self._needed for op in tensor.uses)

    def _add_loop(self, frame: Frame, steps: list[Step]) -> None:
        guard, new_slot = self._loop_guards.get(frame, ()), self.plan.new_slot
        # An invariant without a value stops only what uses it, so it keeps the conditions that are not the loop's.
        for each in (item for op in frame.enters for item in (op, op.outputs[0]) if item in self._guards):
            self._guards[each] = tuple(condition for condition in self._guards[each] if condition not in guard)
        ops = [member for member in frame.members if isinstance(member, Operation)]
        variables = [(op, *_entry_and_back_edge(op)) for op in ops if _is_loop_variable(op)]
        starts, positions = [], []
        for op, entry, back in variables:
            initial = self._slots[entry] if op.outputs[0].dtype.is_ref else self._value(entry, op, steps, guard)
            starts.append((self._new_slot(op.outputs[0], ()), initial))
            if op.outputs[1].uses:
                places = (new_slot(np.array(op.inputs.index(each), np.int32)) for each in (entry, back))
                positions.append(Carried(self._new_slot(op.outputs[1], ()), *places))
        inner = self._steps_of(frame)
        condition = next((op for op in ops if op.role is roles.LOOP_CONDITION), None)
        predicate = self._slots[condition.outputs[0]] if condition else new_slot(np.array(False))
        carried = [Carried(*start, self._slots[back]) for start, (_, _, back) in zip(starts, variables)] + positions
        filled = {slot for step in inner for slot in step.outputs} | {each.slot for each in carried}
        results = {self._slots[op.inputs[0]] for op in frame.exits}
        needed_at_end = results | {predicate} | {slot for each in carried for slot in (each.initial, each.following)}
        inputs = (needed_at_end | {slot for step in inner for slot in step.uses}) - filled
        loop = Loop(condition or frame.enters[0], tuple(sorted(inputs)), tuple(sorted(results & filled)), guard)
        loop.carried, loop.predicate, loop.header, loop.body = carried, predicate, [], []
        for step in inner:
            (loop.body if (predicate, True) in step.guard else loop.header).append(step)
            step.guard = tuple(each for each in step.guard if each != (predicate, True))
        mark_frees(loop.header + loop.body, needed_at_end)
        steps.append(loop)


def _predicate_of_cond(switch: Operation) -> Tensor:
    """A cond's first Switch takes the predicate twice, and all others take an Identity of it that is made next."""
    data, predicate = switch.inputs
    copies = (op for op in predicate.uses if op.role is roles.IDENTITY and not op.outputs[0].dtype.is_ref)
    later = [op for op in copies if op.id > switch.id and data is predicate]
    return min(later, key=lambda op: op.id).outputs[0] if later else predicate


def _entry_and_back_edge(merge: Operation) -> tuple[Tensor, Tensor]:
    first, second = merge.inputs
    return (second, first) if first.op.role is roles.NEXT_ITERATION else (first, second)


def _is_loop_variable(op: Operation) -> bool:
    return (
        op.role is roles.MERGE
        and len(op.inputs) == 2
        and any(each.op.role is roles.NEXT_ITERATION for each in op.inputs)
    )
