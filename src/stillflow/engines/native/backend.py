"""Traces a stretch of a plan with its actual inputs' shapes, unrolling its loops, and compiles the result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Arrays
from stillflow.engines.native import target
from stillflow.engines.native.program import Program
from stillflow.engines.native.trace.probes import Probe
from stillflow.engines.native.trace.recorder import COMPILED_TYPES
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.native.trace.tracer import Tracer
from stillflow.engines.numpy.interpreter import Action, Actions, Slots
from stillflow.engines.staging import Compiled, Stretch, host_reason
from stillflow.engines.untraceable import Untraceable
from stillflow.ops.context import Resources
from stillflow.plan.steps import Step

# A loop that would take more than this to write out runs on the host, around its compiled body.
_MOST_TURNS = 4096
_MOST_UNROLLED_NODES = 100_000


class _Tracing(Actions):
    is_profiled = False

    def __init__(self, resources: Resources, tracer: Tracer) -> None:
        super().__init__(resources, cast(Arrays, tracer))
        self._tracer, self._turns = tracer, 0

    def compute(self, step: Step) -> Action:
        tracer, op, action, reason = self._tracer, step.op, super().compute(step), host_reason(step)
        arguments = op.definition.flat_inputs(op.attrs) if op.definition else ()

        def run(slots: Slots) -> None:
            if reason:
                raise Untraceable(f"it holds {op.name}, and {reason}")
            tracer.current_op = op
            for slot, argument in zip(step.inputs, arguments):
                value = slots[slot]
                if type(value) is Traced and (argument.known or value.node.known is not None):
                    slots[slot] = tracer.value_of(value)
                elif type(value) is _HostValue:
                    raise Untraceable("it takes an object, or values of a type, that only the host has")
            action(slots)

        return run

    def goes_on(self, predicate: Any) -> bool:
        self._turns += 1
        if self._turns > _MOST_TURNS or self._tracer.made > _MOST_UNROLLED_NODES:
            raise Untraceable("it has too many turns to write out")
        return bool(self._tracer.value_of(predicate, counts_turns=True))


class _HostValue:
    """Stands for an input that a compiled step can only pass on."""


def _traced_input(tracer: Tracer, place: int, value: Any) -> Any:
    if value is None or (type(value) is Cell and (value.value is None or _is_compiled(value.value))):
        return value
    return tracer.source("input", value, place) if _is_compiled(value) else _HostValue()


def _is_compiled(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype in COMPILED_TYPES


class NativeBackend:
    name = "native"

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        asked = resources.config.intra_op_parallelism_threads if resources.config is not None else 0
        self._threads = min(asked, target.usable_cores()) if asked > 0 else target.usable_cores()

    def compile(self, stretch: Stretch, inputs: Sequence[Any]) -> Compiled:
        tracer = Tracer(target.host(), self._threads, inputs)
        traced = [_traced_input(tracer, place, value) for place, value in enumerate(inputs)]
        outputs = stretch.trace(_Tracing(self._resources, tracer), traced, lambda value: type(value) is Traced)
        path = [(Probe(node), node.known.tobytes()) for node in tracer.probed if node.known is not None]
        return Compiled(Program(tracer, outputs), list(tracer.cells), path)
