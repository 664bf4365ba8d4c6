"""Picks the engine that runs a plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from stillflow.core.function import Function
from stillflow.engines.metering import Meter
from stillflow.engines.numpy.interpreter import Actions, Interpreter, Watcher
from stillflow.ops.context import Resources, Runner
from stillflow.plan.planner import make_plan
from stillflow.plan.steps import Plan

# Takes the fed values and gives the fetched ones.
Executable: TypeAlias = Callable[[Sequence[Any]], list[Any]]

ENGINES = ("auto", "numpy", "native", "xla")
# Set by a tool that must see every op run, which only the NumPy engine allows.
watcher: Watcher | None = None
# How many combinations of shapes a forced engine compiles at first sight, before it too weighs the cost.
_FORCED_PROGRAMS = 8
_SECONDS_TO_LOAD_LLVM = 0.1
# Saving and restoring compute nothing, and compiled code would hold further copies of every weight.
_CHECKPOINT_TYPES = {"SaveV2", "SaveSlices", "Save", "RestoreV2", "RestoreSlice", "Restore"}


def chosen_engine() -> str:
    name = os.environ.get("STILLFLOW_ENGINE", "").strip().lower() or "auto"
    if name not in ENGINES:
        raise ValueError(f"STILLFLOW_ENGINE is {name!r}; it must be one of {', '.join(ENGINES)}.")
    return name


def prepare(plan: Plan, resources: Resources) -> Executable:
    engine = chosen_engine()
    if watcher or engine == "numpy" or any(step.op.type in _CHECKPOINT_TYPES for step in plan.steps):
        return Interpreter(plan, resources, Actions(resources, watcher=watcher))
    return _Auto(plan, resources) if engine == "auto" else _on_native(plan, resources, _FORCED_PROGRAMS)


def _on_native(plan: Plan, resources: Resources, eager_programs: int) -> Executable:
    from stillflow.engines.native.backend import NativeBackend
    from stillflow.engines.staging import Staged

    return Staged(plan, resources, NativeBackend(resources), eager_programs).__call__


class _Auto:
    """Runs on NumPy until that has cost as much as compiling would, which at worst doubles the better choice's time."""

    def __init__(self, plan: Plan, resources: Resources) -> None:
        self._plan, self._resources, self._runs = plan, resources, 0
        self._meter = Meter(resources)
        self._on_numpy: Executable | None = Interpreter(plan, resources, self._meter.actions)
        self._compiled: Executable | None = None

    def __call__(self, fed: Sequence[Any]) -> list[Any]:
        meter, on_numpy = self._meter, self._on_numpy
        if self._compiled is None and on_numpy:
            tracing = meter.seconds_to_trace(meter.steps / max(self._runs, 1))
            if meter.seconds < _SECONDS_TO_LOAD_LLVM + meter.seconds_to_compile() + tracing:
                self._runs += 1
                return on_numpy(fed)
            self._compiled, self._on_numpy = _on_native(self._plan, self._resources, 1), None
        return self._compiled(fed)  # type: ignore[misc]


def function_runner(function: Function, resources: Resources) -> Runner:
    executable = prepare(make_plan(function.inputs, function.outputs, function.effects), resources)
    return lambda *arguments: executable(arguments)
