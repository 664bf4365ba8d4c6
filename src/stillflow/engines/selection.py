"""Picks the engine that runs a plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

from stillflow.core import dtypes, roles
from stillflow.core.attrs import FunctionRef
from stillflow.core.function import Function
from stillflow.engines.metering import Meter
from stillflow.engines.numpy.interpreter import Action, Actions, Interpreter, Shortcut, Slots, Watcher
from stillflow.ops.context import Resources, Runner
from stillflow.plan.planner import make_plan
from stillflow.plan.steps import Loop, Plan

if TYPE_CHECKING:
    from stillflow.engines.compiling import Backend
    from stillflow.engines.policy import Policy

# Takes the fed values and gives the fetched ones.
Executable: TypeAlias = Callable[[Sequence[Any]], list[Any]]

ENGINES = ("auto", "numpy", "native", "xla")
# Set by a tool that must see every op run, which only the NumPy engine allows.
watcher: Watcher | None = None
_ITERATIONS_OF_A_LONG_LOOP, _ITERATIONS_OF_A_GROWING_LOOP = 1024, 16
# Below this much work on NumPy, nothing that compiles is even imported.
_SECONDS_WORTH_WATCHING = 0.03
# A first run that costs this many times its compiling need not wait to see whether the sizes change.
_CLEARLY_PAID = 8
# A session with more plans than this makes a new one for nearly every run, so even a forced engine weighs the cost.
_MOST_FORCED_PLANS = 128


def chosen_engine() -> str:
    name = os.environ.get("STILLFLOW_ENGINE", "").strip().lower() or "auto"
    if name not in ENGINES:
        raise ValueError(f"STILLFLOW_ENGINE is {name!r}; it must be one of {', '.join(ENGINES)}.")
    return name


def stays_on_numpy(plan: Plan) -> bool:
    # Saving and restoring compute nothing, and compiled code would hold further copies of every weight.
    is_checkpoint = any(step.op.definition and step.op.definition.checkpoint for step in plan.steps)
    # An engine's rounding would flip eight-bit codes, so the answer would change once the step is hot.
    is_quantized = any(step.op.role is roles.QUANTIZER for step in plan.steps)
    return bool(watcher) or chosen_engine() == "numpy" or is_checkpoint or is_quantized


def prepare(plan: Plan, resources: Resources, prefers_cpu: bool = False) -> Interpreter:
    if stays_on_numpy(plan):
        return Interpreter(plan, resources, Actions(resources, watcher=watcher))
    if chosen_engine() == "auto" or next(resources.get("forced plans", count)) >= _MOST_FORCED_PLANS:
        return _Auto(plan, resources, prefers_cpu)
    return _compiled(plan, resources, _policy(plan, Meter(resources), True)) or Interpreter(plan, resources)


def _policy(plan: Plan, meter: Meter, is_forced: bool = False) -> Policy:
    from stillflow.engines.policy import Policy

    return Policy(plan, meter, is_forced)


def _compiled(plan: Plan, resources: Resources, policy: Policy, prefers_cpu: bool = False) -> Any:
    """None where no engine can compile."""
    from stillflow.engines.compiled_plan import CompiledPlan

    # A session keeps to one compiling engine, since neither reads the other's variables.
    backend = _native() if prefers_cpu else resources.get(_backend, lambda: _backend(resources.config))
    return backend and CompiledPlan(plan, resources, backend(resources), policy)


def usable_gpus(config: Any = None) -> list[Any]:
    from stillflow.engines.xla import hardware

    return hardware.gpus(config) if chosen_engine() in ("auto", "xla") else []


def _backend(config: Any) -> Callable[[Resources], Backend] | None:
    if chosen_engine() == "xla" or usable_gpus(config):
        from stillflow.engines.xla import hardware

        hardware.load_jax("STILLFLOW_ENGINE=xla")
        from stillflow.engines.xla.backend import XlaBackend

        return XlaBackend
    return _native()


def _native() -> Callable[[Resources], Backend] | None:
    from stillflow.jit.availability import can_compile

    if not can_compile():
        return None
    from stillflow.engines.native.backend import NativeBackend

    return NativeBackend


class _Offering(Meter):
    """Offers its running loops to be taken over."""

    def __init__(self, resources: Resources, shortcut: Callable[[Loop], Shortcut]) -> None:
        super().__init__(resources)
        self._shortcut = shortcut

    def shortcut(self, step: Loop, header: Action) -> Shortcut:
        return self._shortcut(step)


class _Auto(Interpreter):
    """Runs on NumPy until compiling is due. Where sizes change, segments take over sooner, to see how theirs do."""

    def __init__(self, plan: Plan, resources: Resources, prefers_cpu: bool) -> None:
        self._meter = _Offering(resources, self._takeover)
        super().__init__(plan, resources, self._meter)
        self._prefers_cpu, self._runs = prefers_cpu, 0
        self._compiled: Any = None
        self._next_look = _SECONDS_WORTH_WATCHING

    def _switch(self) -> Any:
        if self._compiled is None:
            resources = self._meter.resources
            compiled = _compiled(self.plan, resources, _policy(self.plan, self._meter), self._prefers_cpu)
            self._compiled = compiled or Interpreter(self.plan, resources)
        return self._compiled

    def _takeover(self, loop: Loop) -> Shortcut:
        """A loop that is very long, or grows what it carries, moves to compiled code in the middle of its run."""
        meter, shapes = self._meter, None

        def offer(slots: Slots, iterations: int) -> None:
            nonlocal shapes
            before, shapes = shapes, [getattr(slots[each.slot], "shape", None) for each in loop.carried]
            if iterations < (_ITERATIONS_OF_A_LONG_LOOP if shapes == before else _ITERATIONS_OF_A_GROWING_LOOP):
                return
            meter.repeated.add(loop)
            is_due = meter.seconds >= _SECONDS_WORTH_WATCHING and _policy(self.plan, meter).has_paid()
            if is_due and (partitioner := getattr(self._switch(), "partitioner", None)):
                partitioner.finish_loop(loop, slots)

        return offer

    def _is_due(self, fed: Sequence[Any]) -> bool:
        meter, self._runs = self._meter, self._runs + 1
        if meter.note_fed(shapes := [getattr(each, "shape", ()) for each in fed]) and self._runs == 2:
            meter.foresee_lengths(shapes)
        if meter.seconds < (_SECONDS_WORTH_WATCHING if meter.is_dynamic else self._next_look):
            return False
        share = _policy(self.plan, meter).share_paid()
        self._next_look = meter.seconds / share
        # One run shows neither whether a loop keeps its length, nor whether sizes that are not fed do.
        may_be_steady = any(len(each) < 2 and loop not in meter.repeated for loop, each in meter.lengths.items())
        is_unsettled = self._runs == 2 and (may_be_steady or not meter.is_dynamic)
        return share >= _CLEARLY_PAID if is_unsettled else meter.is_dynamic or share >= 1

    def __call__(self, fed: Sequence[Any]) -> list[Any]:
        if self._compiled is None and not self._is_due(fed):
            return super().__call__(fed)
        compiled = self._compiled or self._switch()
        values, self.replay = compiled(fed), compiled.replay
        return values


def _serves_a_dataset(function: Function, resources: Resources) -> bool:
    datasets = (op for op in resources.graph.get_operations() if op.definition and op.definition.dataset)
    return any(
        type(each) is FunctionRef and each.name == function.name for op in datasets for each in op.attrs.values()
    )


def function_runner(function: Function, resources: Resources) -> Runner:
    plan = make_plan(function.inputs, function.outputs, function.effects)
    has_variables = plan.handles or any(each.dtype is dtypes.resource or each.dtype.is_ref for each in function.inputs)
    # One element of a dataset is not worth the trip to a GPU.
    executable = prepare(plan, resources, prefers_cpu=not has_variables and _serves_a_dataset(function, resources))
    return lambda *arguments: executable(arguments)
