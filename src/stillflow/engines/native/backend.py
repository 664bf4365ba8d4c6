"""The native engine as the staging layer sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.engines.native import target
from stillflow.engines.native.program import Program
from stillflow.engines.native.repeating import Repeater
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.native.trace.tracer import FEW_SHAPES, Tracer
from stillflow.engines.native.tracing import Tracing
from stillflow.engines.numpy.interpreter import Action, Shortcut, Slots
from stillflow.engines.staging import Compiled, Stretch, host_reason
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop, all_steps


class NativeBackend:
    to_host = None

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        asked = resources.config.intra_op_parallelism_threads if resources.config is not None else 0
        self._threads = min(asked, target.usable_cores()) if asked > 0 else target.usable_cores()

    def compile(self, stretch: Stretch, inputs: Sequence[Any]) -> Compiled:
        tracer = Tracer(target.host(), self._threads, inputs, stretch.compiled >= FEW_SHAPES)
        actions = Tracing(self._resources, tracer)
        traced = [actions.input(place, value) for place, value in enumerate(inputs)]
        outputs = stretch.trace(actions, traced, lambda value: type(value) is Traced)
        return Compiled(Program(tracer, outputs), list(tracer.cells), tracer.probed)

    def repeater(self, loop: Loop, header: Action, constants: Slots) -> Shortcut | None:
        if any(map(host_reason, all_steps([loop]))):
            return None
        return Repeater(loop, header, constants, self._resources, self._threads)
