"""What segments and loops share when they compile: tracing with symbols, and telling a refusal from a fault."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.core.garbage import collection_paused
from stillflow.engines import profiling
from stillflow.engines.numpy.interpreter import Action
from stillflow.ir.guards import Guards, History, Key
from stillflow.ir.nodes import Graph
from stillflow.ir.tracer import Tracer
from stillflow.plan.schedule import reads_text
from stillflow.plan.steps import Compute, Loop, Read, Step

if TYPE_CHECKING:
    from stillflow.engines.loops import CompiledLoop
    from stillflow.engines.segments import Partitioner

Result = TypeVar("Result")

# The tests set this, so that only `Untraceable` falls back to NumPy.
raises_faults = False
_MOST_TRACES = 3


class Program(Protocol):
    """`start` needs the session's lock. It gives the rest of the run, which needs it too if the program `writes`.

    That gives the outputs, or None if a check failed and nothing was changed.
    """

    writes: bool
    # An estimate of one run.
    seconds: float

    def start(self, inputs: Sequence[Any], symbols: list[int]) -> Callable[[], list[Any] | None]: ...


class Backend(Protocol):
    # Whether one program can serve many sizes.
    has_symbols: bool
    # A longer loop with no stack or tensor array is better repeated than unrolled.
    most_plain_iterations: int

    @property
    def to_host(self) -> Callable[[Any], Any] | None:
        """For an engine whose programs leave their outputs on a device: gives any value as NumPy's kernels take it."""

    def has_type(self, dtype: np.dtype[Any], /) -> bool: ...

    def is_array(self, value: Any) -> bool:
        """Of a type that the engine has."""

    def compile(self, graph: Graph) -> Program: ...

    def loop(self, partitioner: Partitioner, step: Loop, header: Action) -> CompiledLoop | None:
        """What runs a loop's remaining iterations without the host, if the engine can."""


class CompilerFault(Exception):
    """Tracing or lowering failed on something that NumPy runs."""


def host_reason(step: Step) -> str | None:
    """Why a step can never be compiled, if its op alone says so."""
    op = step.op
    # A variable that is read for a host op is read on the host too.
    is_host = isinstance(step, Compute | Read) and (op.definition is None or op.definition.host or reads_text(op))
    return "it is host-only" if is_host else None


def key_of(inputs: Sequence[Any]) -> Key:
    return tuple([x.shape if hasattr(x, "ndim") else x if type(x) is Cell else None for x in inputs])


def fault_reason(error: Exception) -> str:
    """What a profile says of an exception that NumPy, running the same steps, did not raise."""
    reason = f"a fault in Stillflow's compiler ({type(error).__name__}: {error})"
    if raises_faults:
        raise CompilerFault(reason) from error
    return reason


@contextmanager
def compiling() -> Iterator[None]:
    with np.errstate(all="ignore"), collection_paused(), profiling.compiling():
        yield


def traced(
    backend: Backend,
    key: Key,
    inputs: Sequence[Any],
    history: History | None,
    open_sizes: Collection[int],
    record: Callable[[Tracer], Result],
) -> tuple[Result, Guards]:
    """Records again if the kernels show that one symbol follows from others, so that equal sizes are spelled alike."""
    formulas: Any = {}
    for _ in range(_MOST_TRACES):
        guards = Guards(key, inputs, history if backend.has_symbols else None, open_sizes, formulas)
        result = record(Tracer(guards, backend.has_type))
        if formulas == (formulas := guards.learnt_formulas()):
            break
    return result, guards


def show(graph: Graph) -> None:
    if os.environ.get("STILLFLOW_PRINT_IR", "0") not in ("", "0"):
        from stillflow.ir.printer import text_of

        print(text_of(graph), end="\n\n", file=sys.stderr)
