"""The native engine as segments and loops see it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from stillflow.core.cores import thread_count
from stillflow.engines.compiling import host_reason, show
from stillflow.engines.loops import CompiledLoop
from stillflow.engines.native.loops import NativeLoop
from stillflow.engines.native.lower.halves import is_half
from stillflow.engines.native.pipeline import Pipeline
from stillflow.engines.native.prepared import Preparations
from stillflow.engines.native.program import Program
from stillflow.engines.native.runtime.pool import Arenas
from stillflow.engines.numpy.interpreter import Action
from stillflow.engines.segments import Partitioner
from stillflow.ir.dims import Size
from stillflow.ir.nodes import Graph
from stillflow.ir.passes import run_passes
from stillflow.jit import target
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop, all_steps

_TYPES = frozenset(np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split())  # noqa: SIM905


class NativeBackend:
    to_host = None
    has_symbols = True
    most_plain_iterations = 64

    def __init__(self, resources: Resources) -> None:
        self._threads = thread_count(resources.config)
        self._arenas, self._preparations = resources.get(Arenas, Arenas), resources.get(Preparations, Preparations)

    def has_type(self, dtype: np.dtype[Any]) -> bool:
        return dtype in _TYPES or (is_half(dtype) and (dtype != np.float16 or target.host().converts_float16))

    def is_array(self, value: Any) -> bool:
        return isinstance(value, np.ndarray | np.generic) and self.has_type(value.dtype)

    def compile(
        self, graph: Graph, steady_inputs: Collection[int] = (), repeats: bool = False, following: Sequence[Size] = ()
    ) -> Program:
        arguments = target.host(), self._threads, self._preparations, steady_inputs, repeats, following
        show(run_passes(graph))
        return Program(Pipeline(graph, *arguments), self._arenas)

    def loop(self, partitioner: Partitioner, step: Loop, header: Action) -> CompiledLoop | None:
        return None if any(map(host_reason, all_steps([step]))) else NativeLoop(partitioner, step, header)
