"""Collects the time of each stage of a pipeline, for `stillflow run --profile`."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from stillflow.core.operation import Operation


class _Nested(threading.local):
    """The time that the current stage has spent in other stages, or waiting."""

    seconds = 0.0


class StageTimes:
    def __init__(self) -> None:
        self.seconds: dict[Operation, float] = defaultdict(float)
        self._nested, self._lock = _Nested(), threading.Lock()

    def timed(self, op: Operation | None, work: Callable[..., Any], *arguments: Any) -> Any:
        """Without an op, the time is nobody's."""
        nested, start = self._nested, time.perf_counter()
        outer, nested.seconds = nested.seconds, 0.0
        try:
            return work(*arguments)
        finally:
            whole = time.perf_counter() - start
            if op is not None:
                with self._lock:
                    self.seconds[op] += whole - nested.seconds
            nested.seconds = outer + whole


active: StageTimes | None = None


def charged(op: Operation | None, work: Callable[..., Any], *arguments: Any) -> Any:
    return work(*arguments) if active is None else active.timed(op, work, *arguments)
