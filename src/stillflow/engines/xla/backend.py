"""The xla engine as the staging layer sees it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.engines import profiling, staging, tracing
from stillflow.engines.numpy.interpreter import Action, Shortcut, Slots
from stillflow.engines.staging import Compiled, Stretch
from stillflow.engines.xla import hardware
from stillflow.engines.xla.jax_arrays import settings
from stillflow.engines.xla.nodes import Traced
from stillflow.engines.xla.program import Program
from stillflow.engines.xla.repeating import Repeater
from stillflow.engines.xla.tracer import Tracer
from stillflow.engines.xla.tracing import Tracing
from stillflow.ops.context import Resources
from stillflow.plan.steps import Loop, all_steps


def _timed(program: Program, stretch: Stretch, profile: profiling.Profile) -> staging.Program:
    ops = [step.op for step in all_steps(stretch.steps)]

    def run(inputs: Sequence[Any]) -> list[Any] | None:
        start = time.perf_counter()
        outputs = program(inputs)
        profile.add_kernel(ops, time.perf_counter() - start)
        return outputs

    return run


class XlaBackend:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._device = resources, hardware.device_for(resources.config)
        # Each with the array that it came from, whose memory must not be reused while its address is a key.
        self._uploads: dict[Any, tuple[np.ndarray, Array]] = {}

    @staticmethod
    def to_host(value: Any) -> Any:
        return np.array(value) if isinstance(value, jax.Array) else value

    def _upload(self, constant: np.ndarray) -> Array:
        """One copy of a frozen weight serves all the programs of a plan."""
        key = (constant.ctypes.data, constant.shape, constant.strides, constant.dtype)
        if key not in self._uploads:
            self._uploads[key] = constant, jax.device_put(constant, self._device)
        return self._uploads[key][1]

    def compile(self, stretch: Stretch, inputs: Sequence[Any]) -> Compiled:
        tracer = Tracer(inputs)
        actions = Tracing(self._resources, tracer)
        traced = [actions.input(place, value) for place, value in enumerate(inputs)]
        with settings():
            outputs = stretch.trace(actions, traced, lambda value: type(value) is Traced)
            program = Program(tracer, actions.loops, outputs, self._device, self._upload)
        timed = profiling.active and _timed(program, stretch, profiling.active)
        return Compiled(timed or program, list(tracer.cells), tracer.probed)

    def repeater(self, loop: Loop, header: Action, constants: Slots) -> Shortcut | None:
        return Repeater(loop, header, constants, self._resources, self._device) if tracing.is_plain(loop) else None
