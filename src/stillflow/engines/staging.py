"""Runs a plan as compiled stretches with host steps between them. It serves every compiling engine.

Stretches start as the longest runs of steps that are not host-only. One that turns out to hold a step that cannot be
traced is split there, for good. A stretch keeps a program for each combination of input shapes, variable shapes and
values that its trace looked at; a new combination runs on NumPy until it has earned its compiling.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.core import errors
from stillflow.core.garbage import collection_paused
from stillflow.engines import profiling
from stillflow.engines.metering import Meter
from stillflow.engines.numpy.interpreter import Action, Actions, Interpreter, Shortcut, Slots, initial_slots
from stillflow.engines.untraceable import NeedsValue, Untraceable
from stillflow.ops.context import Resources
from stillflow.plan.steps import Compute, Loop, Plan, Read, Step, all_steps

# Takes a stretch's inputs and gives its outputs, or None if a check failed and nothing was changed.
Program = Callable[[Sequence[Any]], "list[Any] | None"]
Probe = Callable[[Sequence[Any]], bytes]

_RESTLESS = "its number of turns keeps changing"
_MOST_PROGRAMS = 256
_MOST_COLD_COMBINATIONS = 4096
_MOST_BEFORE_SEPARATING = 6
_FEWEST_UPDATING_STEPS, _FEWEST_STEADY_STEPS = 6, 24
# Seconds of NumPy's work that a new combination must have cost beyond its tracing: some of its kernels will be new.
_NEW_KERNELS = 0.06
# Calling a program costs about as much as this many small steps on NumPy, so a stretch that short must earn it too.
_FEW_STEPS, _COMPILED_CALL = 2, 1e-5


class Compiled(NamedTuple):
    """`program` is right whenever each probe of `path` gives the bytes beside it."""

    program: Program
    cells: list[Cell]
    path: list[tuple[Probe, bytes]]


class Backend(Protocol):
    @property
    def to_host(self) -> Callable[[Any], Any] | None:
        """For an engine whose programs leave their outputs on a device: gives any value as NumPy's kernels take it."""

    def compile(self, stretch: Stretch, inputs: Sequence[Any]) -> Compiled: ...

    def repeater(self, loop: Loop, header: Action, constants: Slots) -> Shortcut | None:
        """What runs a loop's remaining turns without the host, if the engine has one."""


class _Stopped(Exception):
    def __init__(self, position: int, cause: Exception) -> None:
        self.position, self.cause = position, cause


class _Choice(NamedTuple):
    probe: Probe
    branches: dict[Any, Any]


def host_reason(step: Step) -> str | None:
    """Why a step can never be compiled, if its op alone says so."""
    op = step.op
    # A variable that is read for a host op is read on the host too.
    is_host = isinstance(step, Compute | Read) and (op.definition is None or op.definition.host)
    return "it is host-only" if is_host else None


class Part:
    """A link in the chain that runs a list of steps. Running one gives the next."""

    steps: list[Step]
    following: Part | None

    def run(self, slots: Slots) -> Part | None:
        raise NotImplementedError


class HostPart(Part):
    def __init__(self, stager: Stager, step: Step, reason: str, following: Part | None) -> None:
        self.steps, self.reason, self.following = [step], reason, following
        self._action = Actions.block(stager, self.steps)
        if profiling.active:
            profiling.active.reasons[step.op] = reason

    def run(self, slots: Slots) -> Part | None:
        self._action(slots)
        return self.following


class Stretch(Part):
    def __init__(self, stager: Stager, steps: list[Step], following: Part | None) -> None:
        self.steps, self.following, self._stager = steps, following, stager
        filled = {slot for step in steps for slot in step.outputs}
        freed = {slot for step in steps for slot in step.frees}
        used = {slot for step in steps for slot in step.uses} - filled
        self.inputs = sorted(slot for slot in used if stager.initial[slot] is None)
        self.outputs, self._frees = sorted(filled - freed), sorted(freed - filled)
        self.replacement: Part | None = None
        self._cells: list[Cell] = []
        self._programs: dict[Any, Any] = {}
        self.compiled = 0
        is_short = len(steps) <= _FEW_STEPS and not any(isinstance(step, Loop) for step in steps)
        # The first shapes that such a stretch meets may never come again, so they are not compiled at sight.
        self._is_restless = not stager.restless.isdisjoint(steps)
        is_doubtful = (is_short or self._is_restless) and stager.eager_programs == 1
        self._eager_programs = 0 if is_doubtful else stager.eager_programs
        self._earned: dict[Any, float] = {}
        self._input_shapes: dict[int, Any] = {}
        self._varying: set[int] = set()
        self._on_numpy: tuple[Meter, Action] | None = None
        has_state = any(
            isinstance(step, Read) or (step.op.definition and step.op.definition.stateful) for step in all_steps(steps)
        )
        self.lock = stager.resources.lock if has_state else threading.RLock()

    def run(self, slots: Slots) -> Part | None:
        if self.replacement and not self._programs:
            return self.replacement
        outputs = self.call([slots[slot] for slot in self.inputs], slots)
        if not isinstance(outputs, list):
            return outputs
        for slot, value in zip(self.outputs, outputs):
            slots[slot] = value
        for slot in self._frees:
            slots[slot] = None
        return self.following

    def find(self, inputs: Sequence[Any]) -> tuple[Program | None, Any]:
        """The program for these inputs if there is one, and their combination."""
        key: Any = []
        for value in inputs:
            key.append(value if type(value) is Cell else getattr(value, "shape", None))
        for cell in self._cells:
            key.append(None if cell.value is None else cell.value.shape)
        key = tuple(key)
        found = self._programs.get(key)
        while type(found) is _Choice:
            answer = found.probe(inputs)
            key, found = (key, answer), found.branches.get(answer)
        return found, key

    def call(self, inputs: list[Any], slots: Slots) -> list[Any] | Part | None:
        """A program's outputs. Without a program that succeeds, the part to go on with."""
        with self.lock:
            program, key = self.find(inputs)
            is_due = self.compiled < self._eager_programs or self._earned.get(key, -1) >= 0
            if program is None and is_due and not self.replacement and self.compiled < _MOST_PROGRAMS:
                program = self._compile(inputs)
            outputs = program and program(inputs)
        if outputs is not None or self.replacement:
            return self.replacement if outputs is None else outputs
        self._run_on_numpy(inputs, slots, key)
        return self.following

    def _run_on_numpy(self, inputs: list[Any], slots: Slots, key: Any) -> None:
        """Also after a failed check, to raise the error that names the op and the value."""
        for slot, value in zip(self.inputs, inputs):
            if self._input_shapes.setdefault(slot, getattr(value, "shape", None)) != getattr(value, "shape", None):
                self._varying.add(slot)
        inputs.clear()
        if to_host := self._stager.backend.to_host:
            for slot in self.inputs:
                slots[slot] = to_host(slots[slot])
        if self._on_numpy is None:
            meter = Meter(self._stager.resources)
            self._on_numpy = meter, meter.block(self.steps)
        meter, action = self._on_numpy
        seconds, steps = meter.seconds, meter.steps
        action(slots)
        if len(self._earned) > _MOST_COLD_COMBINATIONS:
            self._earned.clear()
        owed = meter.seconds_to_trace(meter.steps - steps) + _NEW_KERNELS
        owed += meter.seconds_to_compile() if self._is_restless and not self.compiled else 0
        is_new = key not in self._earned
        self._earned[key] = self._earned.get(key, -owed) + meter.seconds - seconds - _COMPILED_CALL
        if is_new and len(self._earned) == _MOST_BEFORE_SEPARATING:
            self.replacement = self._separated(self._varying | meter.varying)

    def _separated(self, varying: set[int]) -> Part | None:
        """For ever-changing shapes: loops go to the host, and steps with steady shapes get their own stretches."""
        kinds = [
            None if isinstance(step, Loop) else varying.isdisjoint(step.inputs + step.outputs) for step in self.steps
        ]
        runs: list[tuple[bool | None, list[Step]]] = []
        for kind, pairs in groupby(zip(kinds, self.steps), itemgetter(0)):
            steps = [step for _, step in pairs]
            # A short steady run is mostly arithmetic on shapes, which folds away if it stays with the rest.
            updates = any(step.op.definition and step.op.definition.writes for step in steps)
            kind = kind and len(steps) >= (_FEWEST_UPDATING_STEPS if updates else _FEWEST_STEADY_STEPS)
            if runs and runs[-1][0] == kind:
                runs[-1][1].extend(steps)
            else:
                runs.append((kind, steps))
        if len(runs) == 1 and runs[0][0] is not None:
            return None
        rest = self.following
        for kind, steps in reversed(runs):
            for loop in reversed(steps) if kind is None else ():
                rest = HostPart(self._stager, loop, _RESTLESS, rest)
            rest = rest if kind is None else Stretch(self._stager, steps, rest)
        return rest

    def trace(self, actions: Actions, inputs: Sequence[Any], is_traced: Callable[[Any], bool]) -> list[Any]:
        """For a backend: runs the steps on its stand-ins for the inputs, and gives the outputs."""
        slots = self._stager.initial.copy()
        for slot, value in zip(self.inputs, inputs):
            slots[slot] = value
        for position, step in enumerate(self.steps):
            try:
                actions.step(step)(slots)
            except (Untraceable, TypeError, AttributeError, NotImplementedError) as error:
                raise _Stopped(position, error) from None
        outputs = [slots[slot] for slot in self.outputs]
        lasting = {id(value) for value in (*inputs, *self._stager.initial) if type(value) is Cell}
        for slot, value in zip(self.outputs, outputs):
            if not (
                value is None or is_traced(value) or isinstance(value, np.ndarray | np.generic) or id(value) in lasting
            ):
                maker = next(position for position, step in enumerate(self.steps) if slot in step.outputs)
                raise _Stopped(maker, Untraceable("its result is an object that the host uses later"))
        return outputs

    def _compile(self, inputs: list[Any]) -> Program | None:
        try:
            with np.errstate(all="ignore"), collection_paused(), profiling.compiling():
                program, cells, path = self._stager.backend.compile(self, inputs)
        except _Stopped as stop:
            self.replacement = self._split(stop.position, stop.cause)
            return None
        except Untraceable:
            self.compiled = _MOST_PROGRAMS
            return None
        except (errors.OpError, ValueError, IndexError, OverflowError):
            # The run itself is at fault, and NumPy will say how.
            return None
        seen = set(self._cells)
        if unseen := [cell for cell in cells if cell not in seen]:
            self._cells += unseen
            self._programs.clear()
        branches, key = self._programs, self.find(inputs)[1]
        while _has_probes(key):
            key = key[0]
        for probe, answer in path:
            branches, key = branches.setdefault(key, _Choice(probe, {})).branches, answer
        branches[key] = program
        self.compiled += 1
        return program

    def _split(self, position: int, cause: Exception) -> Part:
        stager, steps, rest = self._stager, self.steps, self.following
        if position and isinstance(cause, NeedsValue):
            rest = Stretch(stager, steps[position:], rest)
        else:
            if steps[position + 1 :]:
                rest = Stretch(stager, steps[position + 1 :], rest)
            rest = HostPart(stager, steps[position], str(cause), rest)
        return Stretch(stager, steps[:position], rest) if position else rest


class Stager(Actions):
    """Makes each list of steps a chain of parts, so a loop that runs on the host still has a compiled body."""

    def __init__(
        self, plan: Plan, resources: Resources, backend: Backend, eager_programs: int, restless: Collection[Step]
    ) -> None:
        super().__init__(resources)
        self.backend, self.eager_programs, self.restless = backend, eager_programs, set(restless)
        self.initial = initial_slots(plan, resources)
        self.chains: list[Part | None] = []

    def _reason(self, step: Step) -> str | None:
        return _RESTLESS if type(step) is Loop and step in self.restless else host_reason(step)

    def block(self, steps: list[Step]) -> Action:
        first: Part | None = None
        end = len(steps)
        for position in range(len(steps) - 1, -2, -1):
            reason = self._reason(steps[position]) if position >= 0 else ""
            if reason is not None:
                if position + 1 < end:
                    first = Stretch(self, steps[position + 1 : end], first)
                first, end = HostPart(self, steps[position], reason, first) if reason else first, position
        self.chains.append(first)

        def run(slots: Slots) -> None:
            part = first
            while part is not None:
                part = part.run(slots)

        return run

    def compute(self, step: Step) -> Action:
        action, to_host = super().compute(step), self.backend.to_host
        # A collective runs wherever its input is.
        if to_host is None or step.op.type.startswith("Horovod"):
            return action

        def run(slots: Slots) -> None:
            for slot in step.inputs:
                slots[slot] = to_host(slots[slot])
            action(slots)

        return run

    def loop(self, step: Loop) -> Action:
        if step in self.restless:
            # The engine will probably repeat it, and then its body's own stretches never run.
            self.restless.update(each for each in step.header + step.body if type(each) is not Loop)
        return super().loop(step)

    def shortcut(self, step: Loop, header: Action) -> Shortcut | None:
        return self.backend.repeater(step, header, self.initial)


class Staged(Interpreter):
    """A plan on a compiling engine. One that is a single stretch goes straight from feeds to program to fetches."""

    def __init__(
        self, plan: Plan, resources: Resources, backend: Backend, eager_programs: int, restless: Collection[Step]
    ) -> None:
        self.stager = Stager(plan, resources, backend, eager_programs, restless)
        super().__init__(plan, resources, self.stager)
        whole, fetched = self.stager.chains[-1], [fetch.slot for fetch in plan.fetches]
        self._whole: Stretch | None = None
        if (
            isinstance(whole, Stretch)
            and whole.following is None
            and set(whole.inputs) <= set(plan.feeds)
            and set(fetched) <= set(whole.outputs)
            and not any(fetch.guard for fetch in plan.fetches)
        ):
            self._whole = whole
            self._feed_places = [plan.feeds.index(slot) for slot in whole.inputs]
            self._fetch_places = [whole.outputs.index(slot) for slot in fetched]

    def __call__(self, fed: Sequence[Any]) -> list[Any]:
        whole = self._whole
        if whole is not None:
            inputs = [fed[place] for place in self._feed_places]
            with whole.lock:
                program, key = whole.find(inputs)
                outputs = program and program(inputs)
                if outputs is not None:
                    if (repetition := getattr(program, "repetition", None)) and not _has_probes(key):
                        self.plan.repeat = repetition(fed, self._feed_places, self._fetch_places, whole.lock)
                    return [outputs[place] for place in self._fetch_places]
        return super().__call__(fed)


def _has_probes(key: Any) -> bool:
    return bool(key) and type(key[-1]) is bytes
