"""Runs a plan step by step. Each step becomes a closure over the list of slots."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.engines import profiling
from stillflow.ops.binding import bind
from stillflow.ops.context import Resources
from stillflow.plan.steps import Choose, Compute, Fetch, Guard, Loop, Plan, Read, Step

Slots: TypeAlias = list[Any]
Action: TypeAlias = Callable[[Slots], None]
# May take a running loop over. It is offered the slots after 0, 1, 2, 4, 8... iterations, with that number.
Shortcut: TypeAlias = Callable[[Slots, int], None]
# Lets a tool watch a run: given a step and its action, it returns the action to run instead.
Watcher: TypeAlias = Callable[[Step, Action], Action]


def holds(guard: Guard, slots: Slots) -> bool:
    for slot, truth in guard:  # noqa: SIM110 (a generator costs more than the check)
        if bool(slots[slot]) is not truth:
            return False
    return True


def carry_over(step: Loop, slots: Slots) -> None:
    for each, value in zip(step.carried, [slots[each.following] for each in step.carried]):
        slots[each.slot] = value


def out_of_memory(error: MemoryError) -> errors.OpError:
    return errors.ResourceExhaustedError.of(f"Out of memory: {error}")


def blamed(error: Exception, op: Operation) -> Exception:
    """The error as the user should see it: TensorFlow's class, with the op that failed."""
    if isinstance(error, MemoryError):
        error = out_of_memory(error)
    elif isinstance(error, OSError):
        error = errors.from_os_error(error)
    elif isinstance(error, ValueError | IndexError | OverflowError):
        error = errors.invalid(str(error))
    if isinstance(error, errors.OpError) and error.op is None:
        error.op = op
    return error


class Actions:
    """Makes the closures for steps, with the kernels bound to one set of primitives."""

    is_profiled = True

    def __init__(self, resources: Resources, xp: Arrays = NUMPY, watcher: Watcher | None = None) -> None:
        self.resources, self.xp, self.watcher = resources, xp, watcher

    def block(self, steps: list[Step]) -> Action:
        actions = [(self.step(step), step.frees, step.op) for step in steps]

        def run(slots: Slots) -> None:
            for action, frees, op in actions:
                try:
                    action(slots)
                except Exception as error:
                    raise blamed(error, op) from error.__cause__
                for slot in frees:
                    slots[slot] = None

        return run

    def step(self, step: Step) -> Action:
        if isinstance(step, Read):
            action = _call(self.xp.read, step)
        elif isinstance(step, Choose):
            action = _choose(step)
        elif isinstance(step, Loop):
            action = self.loop(step)
        else:
            action = self.compute(step)
        if self.watcher:
            action = self.watcher(step, action)
        if profiling.active and self.is_profiled and isinstance(step, Compute):
            action = profiling.active.timed_op(step.op, action)
        guard = step.guard
        return (lambda slots: action(slots) if holds(guard, slots) else None) if guard else action

    def compute(self, step: Step) -> Action:
        return self.kernel(step)

    def kernel(self, step: Step, dynamic: bool = False) -> Action:
        action, lock = _call(bind(step.op, self.xp, self.resources, dynamic), step), self.resources.lock

        def locked(slots: Slots) -> None:
            with lock:
                action(slots)

        return locked if step.op.definition and step.op.definition.writes else action

    def loop(self, step: Loop) -> Action:
        header = self.block(step.header)
        iterations = self.iterations(step, header)

        def run(slots: Slots) -> None:
            for slot, initial, _ in step.carried:
                slots[slot] = slots[initial]
            header(slots)
            iterations(slots)

        return run

    def iterations(self, step: Loop, header: Action) -> Action:
        """Takes a loop whose header has just run to its end."""
        body, shortcut, goes_on = self.block(step.body), self.shortcut(step, header), self.goes_on

        def run(slots: Slots) -> None:
            done = 0
            if shortcut:
                shortcut(slots, done)
            while goes_on(slots[step.predicate]):
                body(slots)
                carry_over(step, slots)
                header(slots)
                done += 1
                if shortcut and done.bit_count() == 1:
                    shortcut(slots, done)

        return run

    def shortcut(self, step: Loop, header: Action) -> Shortcut | None:
        return None

    def goes_on(self, predicate: Any) -> bool:
        self.resources.check_running()
        return bool(predicate)


def _call(function: Callable[..., Any], step: Step) -> Action:
    inputs, outputs = step.inputs, step.outputs
    if len(outputs) == 1 and len(inputs) in (1, 2):
        (out,), a, b = outputs, inputs[0], inputs[-1]

        def unary(slots: Slots) -> None:
            slots[out] = function(slots[a])

        def binary(slots: Slots) -> None:
            slots[out] = function(slots[a], slots[b])

        return unary if len(inputs) == 1 else binary
    gather = itemgetter(*inputs) if len(inputs) > 1 else lambda slots: [slots[slot] for slot in inputs]

    def general(slots: Slots) -> None:
        results = function(*gather(slots))
        if len(outputs) == 1:
            slots[outputs[0]] = results
        elif outputs:
            for slot, result in zip(outputs, results, strict=True):
                slots[slot] = result

    return general


def _choose(step: Choose) -> Action:
    value, position, found = step.outputs

    def run(slots: Slots) -> None:
        slots[found] = np.False_
        for index, (guard, slot) in enumerate(step.options):
            if holds(guard, slots):
                slots[value], slots[position], slots[found] = slots[slot], np.int32(index), np.True_
                return

    return run


def initial_slots(plan: Plan, resources: Resources) -> Slots:
    slots = list(plan.initial)
    for op, slot in plan.handles:
        try:
            slots[slot] = bind(op, NUMPY, resources)()
        except Exception as error:
            raise blamed(error, op) from None
    return slots


def fetched_values(fetches: Sequence[Fetch], slots: Slots) -> list[Any]:
    for fetch in fetches:
        if fetch.guard and not holds(fetch.guard, slots):
            message = "The fetched tensor has no value: it is in a branch that was not taken."
            raise errors.InvalidArgumentError(None, fetch.op, message)
    return [slots[fetch.slot] for fetch in fetches]


class Interpreter:
    """A plan, ready to run in one session. Calling it with the fed values gives the fetched ones."""

    # The cheapest way to run it again, if it has one. That takes the fed values as the user gave them, and gives the
    # fetched ones as the user gets them, or None if anything differs from the last run.
    replay: Callable[[Iterable[Any]], list[Any] | None] | None = None

    def __init__(self, plan: Plan, resources: Resources, actions: Actions | None = None) -> None:
        self.plan = plan
        self._initial = initial_slots(plan, resources)
        self._run = (actions or Actions(resources)).block(plan.steps)

    def __call__(self, fed: Sequence[Any]) -> list[Any]:
        slots = self._initial.copy()
        for slot, value in zip(self.plan.feeds, fed):
            # As a view, so that nothing adopts the caller's array or writes to it.
            slots[slot] = value.view() if type(value) is np.ndarray else value
        with np.errstate(all="ignore"):
            self._run(slots)
        return fetched_values(self.plan.fetches, slots)
