"""The xla engine as segments and loops see it. XLA has no run-time sizes, so its graphs have no symbols."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.engines.compiling import show
from stillflow.engines.loops import CompiledLoop
from stillflow.engines.numpy.interpreter import Action
from stillflow.engines.segments import Partitioner
from stillflow.engines.tracing import is_plain
from stillflow.engines.xla import hardware
from stillflow.engines.xla.indexing import with_rows_and_blocks
from stillflow.engines.xla.jax_arrays import settings
from stillflow.engines.xla.loops import XlaLoop
from stillflow.engines.xla.program import Program
from stillflow.ir.nodes import Graph
from stillflow.ir.passes import run_passes
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop


class XlaBackend:
    has_symbols = False
    most_plain_iterations = 256

    def __init__(self, resources: Resources) -> None:
        self.device = hardware.device_for(resources.config)
        # Each with the array that it came from, whose memory must not be reused while its address is a key.
        self._uploads: dict[Any, tuple[np.ndarray, Array]] = {}

    @staticmethod
    def to_host(value: Any) -> Any:
        return np.array(value) if isinstance(value, jax.Array) else value

    def has_type(self, dtype: np.dtype[Any]) -> bool:
        return dtype.kind in "biufc" or dtype.name == "bfloat16"

    def is_array(self, value: Any) -> bool:
        return isinstance(value, np.ndarray | np.generic | jax.Array) and self.has_type(value.dtype)

    def _upload(self, constant: np.ndarray) -> Array:
        """One copy of a frozen weight serves all the programs of a plan."""
        key = (constant.ctypes.data, constant.shape, constant.strides, constant.dtype)
        if key not in self._uploads:
            self._uploads[key] = constant, jax.device_put(constant, self.device)
        return self._uploads[key][1]

    def prepare(self, graph: Graph) -> Graph:
        # XLA has passes of its own, and ours would make a loop's iterations differ.
        show(run_passes(graph, ()))
        with_rows_and_blocks(graph)
        return graph

    def compile(self, graph: Graph) -> Program:
        with settings():
            return Program(self.prepare(graph), self.device, self._upload)

    def loop(self, partitioner: Partitioner, step: Loop, header: Action) -> CompiledLoop | None:
        return XlaLoop(partitioner, step, header) if is_plain(step) else None
