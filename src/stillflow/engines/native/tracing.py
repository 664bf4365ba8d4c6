"""Runs steps on the native engine's traced arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.engines import tracing
from stillflow.engines.native.trace import probes
from stillflow.engines.native.trace.recorder import COMPILED_TYPES
from stillflow.engines.native.trace.traced import Traced


class Tracing(tracing.Tracing):
    traced_type = Traced
    most_plain_turns = 64

    def is_compiled(self, value: Any) -> bool:
        return is_compiled(value)

    def is_steady(self, value: Traced) -> bool:
        nodes = probes.cheap_recipe(value.node)
        if self.is_one_turn:
            return bool(nodes) and all(
                node.op != "variable" or node.detail in self._tracer.invariants for node in nodes
            )
        return bool(nodes) and all(node.dtype.kind in "biu" for node in nodes)


def is_compiled(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype in COMPILED_TYPES
