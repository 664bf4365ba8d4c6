"""Runs steps on the xla engine's traced arrays."""

from __future__ import annotations

from typing import Any

from stillflow.engines import tracing
from stillflow.engines.numpy.interpreter import Action, Slots
from stillflow.engines.xla import probes
from stillflow.engines.xla.nodes import Traced
from stillflow.engines.xla.tracer import Tracer, is_compiled
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop


class Tracing(tracing.Tracing):
    traced_type = Traced
    most_plain_turns = 256

    def __init__(self, resources: Resources, tracer: Tracer, is_one_turn: bool = False) -> None:
        super().__init__(resources, tracer, is_one_turn)
        # For each loop that ran, how many nodes there were at each test of its predicate.
        self.loops: list[list[int]] = []
        self._open: list[list[int]] = []

    def turns(self, step: Loop, header: Action) -> Action:
        action = super().turns(step, header)

        def run(slots: Slots) -> None:
            self._open.append([])
            self.loops.append(self._open[-1])
            action(slots)
            self._open.pop()

        return run

    def goes_on(self, predicate: Any) -> bool:
        self._open[-1].append(self._tracer.made)
        return super().goes_on(predicate)

    def is_compiled(self, value: Any) -> bool:
        return is_compiled(value)

    def is_steady(self, value: Traced) -> bool:
        return not self.is_one_turn and probes.is_steady(value.node)
