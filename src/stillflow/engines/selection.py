"""Picks the engine that runs a plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from stillflow.core.function import Function
from stillflow.engines.numpy.interpreter import Actions, Interpreter, Watcher
from stillflow.ops.context import Resources, Runner
from stillflow.plan.planner import make_plan
from stillflow.plan.steps import Plan

# Takes the fed values and gives the fetched ones.
Executable: TypeAlias = Callable[[Sequence[Any]], list[Any]]

ENGINES = ("auto", "numpy", "native", "xla")
# Set by a tool that must see every op run, which only the NumPy engine allows.
watcher: Watcher | None = None


def chosen_engine() -> str:
    name = os.environ.get("STILLFLOW_ENGINE", "").strip().lower() or "auto"
    if name not in ENGINES:
        raise ValueError(f"STILLFLOW_ENGINE is {name!r}; it must be one of {', '.join(ENGINES)}.")
    return name


def prepare(plan: Plan, resources: Resources) -> Executable:
    chosen_engine()
    return Interpreter(plan, resources, Actions(resources, watcher=watcher))


def function_runner(function: Function, resources: Resources) -> Runner:
    executable = prepare(make_plan(function.inputs, function.outputs, function.effects), resources)
    return lambda *arguments: executable(arguments)
