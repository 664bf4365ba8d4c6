"""Collects where a program's time goes, for `stillflow run --profile`."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from stillflow.core.operation import Operation


class StepTimes:
    """The runs of one combination of fetches and feeds."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.seconds = self.processor_seconds = self.input_seconds = 0.0
        # By how they ran: "compiled", "partly compiled" or "NumPy".
        self.runs: Counter[str] = Counter()


class _Seen(threading.local):
    """What the current run has used."""

    numpy = compiled = False
    input_seconds = 0.0


class Profile:
    def __init__(self) -> None:
        self.steps: dict[str, StepTimes] = {}
        self.on_numpy: dict[Operation, float] = {}
        self.compiled: dict[Operation, float] = {}
        # The processor time of all threads that passed while each op ran, in either way.
        self.processor: dict[Operation, float] = {}
        self.reasons: dict[Operation, str] = {}
        self.compiling_seconds = 0.0
        self._seen = _Seen()

    def timed_step(self, label: str, run: Callable[[Any], Any]) -> Callable[[Any], Any]:
        times, seen = self.steps.setdefault(label, StepTimes(label)), self._seen

        def timed(fed: Any) -> Any:
            outer, start = (seen.numpy, seen.compiled), time.perf_counter()
            seen.numpy = seen.compiled = False
            input_before, used = seen.input_seconds, time.process_time()
            try:
                return run(fed)
            finally:
                times.seconds += time.perf_counter() - start
                times.processor_seconds += time.process_time() - used
                times.input_seconds += seen.input_seconds - input_before
                times.runs["NumPy" if not seen.compiled else "partly compiled" if seen.numpy else "compiled"] += 1
                seen.numpy, seen.compiled = outer

        return timed

    def timed_op(self, op: Operation, action: Callable[[Any], None]) -> Callable[[Any], None]:
        takes_input = op.type.startswith(("IteratorGetNext", "QueueDequeue"))

        def timed(slots: Any) -> None:
            used, start = time.process_time(), time.perf_counter()
            action(slots)
            seconds = time.perf_counter() - start
            self.processor[op] = self.processor.get(op, 0) + time.process_time() - used
            self.on_numpy[op] = self.on_numpy.get(op, 0) + seconds
            self._seen.input_seconds += seconds * takes_input
            self._seen.numpy = True

        return timed

    def timed_program(self, program: Any, ops: Sequence[Operation]) -> Any:
        """For an engine that does not time its own kernels, and whose programs do their work as they start."""
        untimed = program.start

        def start(*arguments: Any) -> Any:
            used, before = time.process_time(), time.perf_counter()
            finish = untimed(*arguments)
            self.add_kernel(ops, time.perf_counter() - before, time.process_time() - used)
            return finish

        program.start = start
        return program

    def add_kernel(self, ops: Sequence[Operation], seconds: float, processor_seconds: float) -> None:
        """Fused ops share their kernel's time evenly."""
        self._seen.compiled = True
        for op in ops:
            self.compiled[op] = self.compiled.get(op, 0) + seconds / len(ops)
            self.processor[op] = self.processor.get(op, 0) + processor_seconds / len(ops)


active: Profile | None = None


@contextmanager
def compiling() -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        if active:
            active.compiling_seconds += time.perf_counter() - start
