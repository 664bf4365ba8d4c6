"""Runs steps on traced arrays, which writes their loops out turn by turn."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Arrays
from stillflow.engines.native.trace.recorder import COMPILED_TYPES
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.native.trace.tracer import Tracer
from stillflow.engines.numpy.interpreter import Action, Actions, Shortcut, Slots
from stillflow.engines.staging import host_reason
from stillflow.engines.untraceable import Untraceable
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop, Step, all_steps

# A loop that would take more than this to write out runs on the host, around its compiled body.
_MOST_TURNS = 4096
# One with no stack or tensor array has a quicker form: it repeats in native code.
_MOST_PLAIN_TURNS = 64
_MOST_UNROLLED_NODES = 100_000
_TOO_LONG = "it has too many turns to write out"


def is_plain(loop: Loop) -> bool:
    """All that it carries from turn to turn is arrays."""
    return not any(
        host_reason(each) or each.op.type.startswith(("Stack", "TensorArray", "TensorList"))
        for each in all_steps([loop])
    )


class Tracing(Actions):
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

    def shortcut(self, step: Loop, header: Action) -> Shortcut | None:
        def refuse(slots: Slots, turns: int) -> None:
            if turns > _MOST_PLAIN_TURNS:
                raise Untraceable(_TOO_LONG)

        return refuse if is_plain(step) else None

    def goes_on(self, predicate: Any) -> bool:
        self._turns += 1
        if self._turns > _MOST_TURNS or self._tracer.made > _MOST_UNROLLED_NODES:
            raise Untraceable(_TOO_LONG)
        return bool(self._tracer.value_of(predicate, counts_turns=True))


class _HostValue:
    """Stands for an input that a compiled step can only pass on."""


def traced_input(tracer: Tracer, place: int, value: Any) -> Any:
    if value is None or (type(value) is Cell and (value.value is None or _is_compiled(value.value))):
        return value
    return tracer.source("input", value, place) if _is_compiled(value) else _HostValue()


def _is_compiled(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype in COMPILED_TYPES
