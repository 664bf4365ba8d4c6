"""Picks the engine that runs a plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from stillflow.core import dtypes
from stillflow.core.attrs import FunctionRef
from stillflow.core.function import Function
from stillflow.engines.metering import Meter
from stillflow.engines.numpy.interpreter import Action, Actions, Interpreter, Shortcut, Slots, Watcher
from stillflow.ops.context import Resources, Runner
from stillflow.plan.planner import make_plan
from stillflow.plan.steps import Loop, Plan, Step

if TYPE_CHECKING:
    from stillflow.engines.staging import Backend, Staged

# Takes the fed values and gives the fetched ones.
Executable: TypeAlias = Callable[[Sequence[Any]], list[Any]]

ENGINES = ("auto", "numpy", "native", "xla")
# Set by a tool that must see every op run, which only the NumPy engine allows.
watcher: Watcher | None = None
# How many combinations of shapes a forced engine compiles at first sight, before it too weighs the cost.
_FORCED_PROGRAMS = 8
_SECONDS_TO_LOAD_LLVM = 0.1
_TURNS_OF_A_LONG_LOOP = 1024
# Saving and restoring compute nothing, and compiled code would hold further copies of every weight.
_CHECKPOINT_TYPES = {"SaveV2", "SaveSlices", "Save", "RestoreV2", "RestoreSlice", "Restore"}


def chosen_engine() -> str:
    name = os.environ.get("STILLFLOW_ENGINE", "").strip().lower() or "auto"
    if name not in ENGINES:
        raise ValueError(f"STILLFLOW_ENGINE is {name!r}; it must be one of {', '.join(ENGINES)}.")
    return name


def stays_on_numpy(plan: Plan) -> bool:
    return bool(watcher) or chosen_engine() == "numpy" or any(step.op.type in _CHECKPOINT_TYPES for step in plan.steps)


def prepare(plan: Plan, resources: Resources, prefers_cpu: bool = False) -> Executable:
    engine = chosen_engine()
    if stays_on_numpy(plan):
        return Interpreter(plan, resources, Actions(resources, watcher=watcher))
    if engine == "auto":
        return _Auto(plan, resources, prefers_cpu).run
    return _runner(_staged(plan, resources, _FORCED_PROGRAMS))


def _staged(
    plan: Plan, resources: Resources, eager_programs: int, prefers_cpu: bool = False, restless: Collection[Step] = ()
) -> Staged:
    from stillflow.engines.staging import Staged

    # A session keeps to one compiling engine, since neither reads the other's variables.
    backend = _native() if prefers_cpu else resources.get(_backend, lambda: _backend(resources.config))
    return Staged(plan, resources, backend(resources), eager_programs, restless)


def usable_gpus(config: Any = None) -> list[Any]:
    from stillflow.engines.xla import hardware

    return hardware.gpus(config) if chosen_engine() in ("auto", "xla") else []


def _backend(config: Any) -> Callable[[Resources], Backend]:
    if chosen_engine() == "xla" or usable_gpus(config):
        from stillflow.engines.xla import hardware

        hardware.load_jax("STILLFLOW_ENGINE=xla")
        from stillflow.engines.xla.backend import XlaBackend

        return XlaBackend
    return _native()


def _native() -> Callable[[Resources], Backend]:
    from stillflow.engines.native.backend import NativeBackend

    return NativeBackend


def _runner(staged: Staged) -> Executable:
    to_host = staged.stager.backend.to_host
    return staged.__call__ if to_host is None else lambda fed: [to_host(value) for value in staged(fed)]


class _Auto(Meter):
    """Runs on NumPy until that has cost as much as compiling would, which at worst doubles the better choice's time."""

    def __init__(self, plan: Plan, resources: Resources, prefers_cpu: bool) -> None:
        super().__init__(resources)
        self._plan, self._runs, self._prefers_cpu = plan, 0, prefers_cpu
        self._current: Executable = Interpreter(plan, resources, self)
        self._is_staged = False

    def _has_paid(self, tracing: float) -> bool:
        return self.seconds >= _SECONDS_TO_LOAD_LLVM + self.seconds_to_compile() + tracing

    def run(self, fed: Sequence[Any]) -> list[Any]:
        if not self._is_staged:
            # Loops are written out turn by turn, unless their lengths keep changing.
            steps = (
                self.watched if any(type(each) is Loop for each in self.restless) else self.steps / max(self._runs, 1)
            )
            if self._has_paid(self.seconds_to_trace(steps)):
                self._current = _runner(_staged(self._plan, self.resources, 1, self._prefers_cpu, self.restless))
                self._is_staged = True
            self._runs += 1
        return self._current(fed)

    def shortcut(self, step: Loop, header: Action) -> Shortcut:
        """A very long loop moves to compiled code in the middle of its run."""
        compiled = to_host = None

        def offer(slots: Slots, turns: int) -> None:
            nonlocal compiled, to_host
            if compiled is None and turns >= _TURNS_OF_A_LONG_LOOP and self._has_paid(0):
                stager = _staged(self._plan, self.resources, 1, self._prefers_cpu).stager
                compiled, to_host = stager.turns(step, stager.block(step.header)), stager.backend.to_host
            if compiled:
                compiled(slots)
            if to_host:
                slots[:] = map(to_host, slots)

        return offer


def _serves_a_dataset(function: Function, resources: Resources) -> bool:
    datasets = (op for op in resources.graph.get_operations() if "Dataset" in op.type)
    return any(
        type(each) is FunctionRef and each.name == function.name for op in datasets for each in op.attrs.values()
    )


def function_runner(function: Function, resources: Resources) -> Runner:
    plan = make_plan(function.inputs, function.outputs, function.effects)
    has_variables = plan.handles or any(each.dtype is dtypes.resource or each.dtype.is_ref for each in function.inputs)
    # One element of a dataset is not worth the trip to a GPU.
    executable = prepare(plan, resources, prefers_cpu=not has_variables and _serves_a_dataset(function, resources))
    return lambda *arguments: executable(arguments)
