"""Runs a plan as compiled segments with host steps between them. It serves every compiling engine.

Segments start as the longest runs of steps that are not host-only. One that turns out to hold a step that cannot be
traced is split there, for good. A call that none of a segment's programs fits runs on NumPy, until another is due.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.fallback import NeedsValue, Untraceable
from stillflow.core import roles
from stillflow.engines import profiling
from stillflow.engines.compiling import Backend, Program, compiling, fault_reason, host_reason, key_of, traced
from stillflow.engines.numpy.interpreter import (
    Action,
    Actions,
    Shortcut,
    Slots,
    initial_slots,
)
from stillflow.engines.policy import Account, Policy
from stillflow.engines.tracing import CHANGING_LENGTH, Tracing
from stillflow.ir.guards import Key, Signature
from stillflow.ir.nodes import Graph
from stillflow.ir.traced import Traced
from stillflow.ir.tracer import Tracer
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop, Plan, Read, Step, all_steps

_KEYS_BEFORE_SEPARATING = 7
_FEWEST_UPDATING_STEPS, _FEWEST_STEADY_STEPS = 6, 24
# What a run is taken to cost in several parts, where sizes of its own would make it one program.
_SECONDS_IN_PARTS = 2e-3


class Part:
    """A link in the chain that runs a list of steps. Running one gives the next."""

    steps: list[Step]
    following: Part | None

    def run(self, slots: Slots) -> Part | None:
        raise NotImplementedError


class HostPart(Part):
    def __init__(self, partitioner: Partitioner, step: Step, reason: str, following: Part | None) -> None:
        self.steps, self.following = [step], following
        self._action = Actions.block(partitioner, self.steps)
        if profiling.active:
            profiling.active.reasons[step.op] = reason

    def run(self, slots: Slots) -> Part | None:
        self._action(slots)
        return self.following


def _uses_state(step: Step) -> bool:
    """An assertion is stateful, but an input pipeline that has one must not wait for the training step's lock."""
    definition = step.op.definition
    return isinstance(step, Read) or bool(definition and definition.stateful and definition.role is not roles.ASSERTION)


class Segment(Part):
    """Once it has a `replacement`, that runs every call which none of its own programs fits."""

    def __init__(self, partitioner: Partitioner, steps: list[Step], following: Part | None) -> None:
        self.steps, self.following, self._partitioner = steps, following, partitioner
        filled = {slot for step in steps for slot in step.outputs}
        freed = {slot for step in steps for slot in step.frees}
        used = {slot for step in steps for slot in step.uses} - filled
        self.inputs = sorted(slot for slot in used if partitioner.initial[slot] is None)
        self.outputs, self._frees = sorted(filled - freed), sorted(freed - filled)
        self.replacement: Part | None = None
        # Whether it was replaced only because its sizes change.
        self.may_be_exact = False
        self._exact: dict[Key, list[tuple[Signature, Program]]] = {}
        self._general: list[tuple[Signature, Program]] = []
        self._account = Account(partitioner.policy, steps, steps[0] in partitioner.spare)
        self._on_numpy: Action | None = None
        self._compiling = threading.Lock()
        self._position: int | None = None
        self._gave_up = self._had_symbols = self._is_separated = False
        self.lock: Any = partitioner.resources.lock if any(map(_uses_state, all_steps(steps))) else nullcontext()

    def run(self, slots: Slots) -> Part | None:
        if self.replacement and not (self._exact or self._general or self.may_be_exact):
            return self.replacement
        inputs = [slots[slot] for slot in self.inputs]
        key = key_of(inputs)
        is_found, outputs = self._call(key, inputs, slots)
        fault = None
        if not is_found and self._is_due(key, inputs):
            fault = self._compile(key, inputs, slots, is_exact=bool(self.replacement))
            outputs = self._call(key, inputs, slots)[1]
        if outputs is None:
            return self.replacement or self._run_on_numpy(inputs, slots, fault)
        for slot, value in zip(self.outputs, outputs):
            slots[slot] = value
        for slot in self._frees:
            slots[slot] = None
        return self.following

    def exact(self, key: Key, inputs: Sequence[Any]) -> tuple[Signature, Program] | None:
        for found in self._exact.get(key, ()):
            if found[0].match(key, inputs) is not None:
                return found
        return None

    def _call(self, key: Key, inputs: list[Any], slots: Slots) -> tuple[bool, list[Any] | None]:
        """Whether a program fits, and its outputs unless a check failed."""
        symbols: Any = []
        with self.lock:
            found = self.exact(key, inputs)
            for each in () if found else self._general:
                if (symbols := each[0].match(key, inputs)) is not None:
                    found = each
                    break
            if found is None:
                return False, None
            program = found[1]
            is_hot = symbols and self._account.is_hot((program, *symbols), program.seconds)
            if not is_hot:
                finish = program.start(inputs, symbols)
                if program.writes:
                    return True, finish()
        if is_hot:
            self._compile(key, inputs, slots, is_exact=True)
            return self._call(key, inputs, slots)
        return True, finish()

    def _is_due(self, key: Key, inputs: list[Any]) -> bool:
        if self.replacement:
            return self.may_be_exact and self._account.is_hot(key, _SECONDS_IN_PARTS)
        return not self._gave_up and self._account.missed(key, inputs)

    def _run_on_numpy(self, inputs: list[Any], slots: Slots, fault: tuple[int | None, Exception] | None) -> Part | None:
        """Also after a failed check or a failed trace, to raise the error that names the op and the value."""
        partitioner = self._partitioner
        inputs.clear()
        if to_host := partitioner.backend.to_host:
            for slot in self.inputs:
                slots[slot] = to_host(slots[slot])
        self._on_numpy = self._on_numpy or partitioner.policy.meter.block(self.steps)
        self._on_numpy(slots)
        if fault:
            self._refuse(fault[0], Untraceable(fault_reason(fault[1])))
        elif len(self._account.rents) >= _KEYS_BEFORE_SEPARATING and not self._is_separated:
            self.replacement, self._is_separated = self._separated(), True
        return self.following

    def _compile(
        self, key: Key, inputs: list[Any], slots: Slots, is_exact: bool
    ) -> tuple[int | None, Exception] | None:
        """Gives any exception but a refusal, with the place of its step: either the run or the compiler is at fault."""
        # Other threads go on without the program meanwhile.
        if not self._compiling.acquire(blocking=False):
            return None
        backend, history = self._partitioner.backend, None if is_exact else self._account.history
        try:
            with compiling():
                self._account.attempted()
                open_sizes = self._partitioner.policy.open_sizes(slots)
                graph, guards = traced(backend, key, inputs, history, open_sizes, self._record)
                signature, program = guards.signature(), backend.compile(graph)
            if profiling.active and backend.to_host:
                program = profiling.active.timed_program(program, [step.op for step in all_steps(self.steps)])
            (self._exact.setdefault(key, []) if signature.is_exact else self._general).insert(0, (signature, program))
        except Untraceable as refusal:
            if is_exact:
                self.may_be_exact = False
            else:
                self._refuse(self._position, refusal)
        except MemoryError:
            pass
        except Exception as error:
            if not is_exact:
                return self._position, error
            self.may_be_exact = False
        finally:
            self._compiling.release()
        return None

    def _record(self, tracer: Tracer) -> Graph:
        partitioner, inputs = self._partitioner, tracer.guards.inputs
        actions, slots = Tracing(partitioner.resources, tracer, partitioner.backend), partitioner.initial.copy()
        for place, slot in enumerate(self.inputs):
            slots[slot] = actions.input(place)
        try:
            for self._position, step in enumerate(self.steps):  # noqa: B020
                actions.step(step)(slots)
        finally:
            self._had_symbols = bool(tracer.guards.sizes.symbols)
        outputs = [slots[slot] for slot in self.outputs]
        lasting = {id(value) for value in (*inputs, *partitioner.initial) if type(value) is Cell}
        for slot, value in zip(self.outputs, outputs):
            if not (value is None or isinstance(value, Traced | np.ndarray | np.generic) or id(value) in lasting):
                self._position = next(position for position, step in enumerate(self.steps) if slot in step.outputs)
                raise Untraceable("its result is an object that the host uses later")
        self._position = None
        return tracer.finish(outputs)

    def _refuse(self, position: int | None, refusal: Untraceable) -> None:
        """Splits at the step that cannot be compiled."""
        partitioner, steps = self._partitioner, self.steps
        if position is None:
            holders = (at for at, step in enumerate(steps) if any(x.op is refusal.op for x in all_steps([step])))
            position = max(holders, default=None)
        if position is None:
            self._gave_up = True
            if profiling.active:
                profiling.active.reasons.update((step.op, str(refusal)) for step in all_steps(steps))
        elif position and isinstance(refusal, NeedsValue):
            self.replacement = partitioner.chain(steps[:position], partitioner.chain(steps[position:], self.following))
        else:
            partitioner.hosted[steps[position]] = str(refusal)
            self.replacement = partitioner.chain(steps, self.following)
            self.may_be_exact = self._had_symbols or str(refusal) == CHANGING_LENGTH

    def _separated(self) -> Part | None:
        """For ever-changing shapes without symbols: loops go to the host, and steady steps get their own segments."""
        varying = self._partitioner.policy.meter.varying.union(
            self.inputs[place] for place, _ in self._account.history.varied if type(place) is int
        )
        kinds = [None if isinstance(x, Loop) else varying.isdisjoint(x.inputs + x.outputs) for x in self.steps]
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
            self._partitioner.hosted.update(dict.fromkeys(steps if kind is None else (), CHANGING_LENGTH))
            rest = self._partitioner.chain(steps, rest)
        return rest


class Partitioner(Actions):
    """Makes each list of steps a chain of parts, so a loop that runs on the host still has a compiled body."""

    def __init__(self, plan: Plan, resources: Resources, backend: Backend, policy: Policy) -> None:
        super().__init__(resources)
        self.backend, self.policy, self.initial = backend, policy, initial_slots(plan, resources)
        policy.has_symbols = backend.has_symbols
        # The steps that were found not to compile with their neighbours, and why.
        self.hosted: dict[Step, str] = {}
        # The steps of loops that the engine will probably run whole.
        self.spare: set[Step] = set()
        self.firsts: list[Part | None] = []
        self._finishers: dict[Loop, Action] = {}
        self._loops: dict[Loop, Shortcut | None] = {}

    def _reason(self, step: Step) -> str | None:
        return self.hosted.get(step) or host_reason(step)

    def chain(self, steps: list[Step], following: Part | None) -> Part | None:
        reasons = list(map(self._reason, steps))
        if any(type(step) is Loop and reason for step, reason in zip(steps, reasons)):
            shared = "a loop that is not unrolled shares its tensor array or stack"
            reasons = [x or (shared if _uses_container(step) else None) for step, x in zip(steps, reasons)]
        for is_compiled, group in groupby(reversed(list(zip(steps, reasons))), lambda pair: pair[1] is None):
            if is_compiled:
                following = Segment(self, [step for step, _ in group][::-1], following)
            for step, reason in () if is_compiled else group:
                following = HostPart(self, step, reason or "", following)
        return following

    def block(self, steps: list[Step]) -> Action:
        first = self.chain(steps, None)
        dynamic, part = self.policy.dynamic_loops(), first
        while part is not None:
            if isinstance(part, Segment) and (loops := dynamic.intersection(part.steps)):
                self.hosted.update(dict.fromkeys(loops, CHANGING_LENGTH))
                part.replacement = self.chain(part.steps, part.following)
                part.may_be_exact = self.policy.meter.repeated.isdisjoint(loops)
            part = part.following
        self.firsts.append(first)

        def run(slots: Slots) -> None:
            part = first
            while part is not None:
                part = part.run(slots)

        return run

    def compute(self, step: Step) -> Action:
        action, to_host = super().compute(step), self.backend.to_host
        if to_host is None or (step.op.definition and step.op.definition.collective):
            return action

        def run(slots: Slots) -> None:
            for slot in step.inputs:
                slots[slot] = to_host(slots[slot])
            action(slots)

        return run

    def loop(self, step: Loop) -> Action:
        if not any(map(host_reason, all_steps([step]))):
            self.spare.update(step.header + step.body)
        return super().loop(step)

    def shortcut(self, step: Loop, header: Action) -> Shortcut | None:
        if step not in self._loops:
            self._loops[step] = self.backend.loop(self, step, header)
        return self._loops[step]

    def finish_loop(self, step: Loop, slots: Slots) -> None:
        """Takes over from NumPy, whose header has just run."""
        if step not in self._finishers:
            self._finishers[step] = self.iterations(step, self.block(step.header))
        self._finishers[step](slots)
        if to_host := self.backend.to_host:
            slots[:] = map(to_host, slots)


def _uses_container(step: Step) -> bool:
    return type(step) is not Loop and bool(step.op.definition and step.op.definition.container)
