"""Runs steps on the native engine's traced arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.engines import tracing
from stillflow.engines.native.trace.recorder import COMPILED_TYPES
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.native.trace.tracer import Tracer


class Tracing(tracing.Tracing):
    traced_type = Traced


def traced_input(tracer: Tracer, place: int, value: Any) -> Any:
    if value is None or (type(value) is Cell and (value.value is None or _is_compiled(value.value))):
        return value
    return tracer.source("input", value, place) if _is_compiled(value) else tracing.HostValue()


def _is_compiled(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype in COMPILED_TYPES
