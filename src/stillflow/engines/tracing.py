"""Runs steps on traced arrays, which writes their loops out turn by turn."""

from __future__ import annotations

from typing import Any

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


def is_plain(loop: Step) -> bool:
    """All that it carries from turn to turn is arrays."""
    return not any(
        host_reason(each) or each.op.type.startswith(("Stack", "TensorArray", "TensorList"))
        for each in all_steps([loop])
    )


class Tracing(Actions):
    """`tracer` has the primitives, `value_of` and `made`; its arrays are of `traced_type`, and have `node.known`."""

    is_profiled = False
    traced_type: type

    def __init__(self, resources: Resources, tracer: Any) -> None:
        super().__init__(resources, tracer)
        self._tracer, self._turns = tracer, 0

    def compute(self, step: Step) -> Action:
        tracer, op, action, reason = self._tracer, step.op, super().compute(step), host_reason(step)
        arguments = op.definition.flat_inputs(op.attrs) if op.definition else ()

        def run(slots: Slots) -> None:
            if reason:
                raise Untraceable(f"it holds {op.name}, and {reason}")
            tracer.current_op = op
            for slot, argument in zip(step.inputs, arguments):
                value, kind = slots[slot], type(slots[slot])
                if kind is self.traced_type and (argument.known or value.node.known is not None):
                    slots[slot] = tracer.value_of(value)
                elif kind is HostValue:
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


class HostValue:
    """Stands for an input that a compiled step can only pass on."""
