"""Reading a stream ahead on another thread."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from dataclasses import dataclass

from stillflow.core import errors, forks
from stillflow.ops.context import Context
from stillflow.ops.datasets import timing
from stillflow.ops.datasets.definition import INPUT, at_least, dataset_op
from stillflow.ops.datasets.nodes import (
    Dataset,
    Encode,
    OneForOne,
    Reading,
    State,
    Stream,
)
from stillflow.ops.datasets.runs import (
    Outcome,
    Run,
    pop_run,
)
from stillflow.ops.datasets.workers import Pace, Workers
from stillflow.ops.elements import acquire, wait_until

_AUTOMATIC_SIZE = 4
# The reader gets nothing of a run until all of it is made.
_LONGEST_FILL = 64


class _Buffer:
    """What the reader shares with the filling thread, which must not keep the reader alive."""

    def __init__(self, source: Stream, size: int) -> None:
        self.source, self.size = source, size
        self.outcomes: deque[Outcome] = deque()
        self.count, self.pace = 0, Pace()
        self.changed = threading.Condition()
        # Held from the start of a read until its outcome is in the buffer.
        self.lock = threading.RLock()
        self.is_scheduled = self.is_stopped = False
        self._reader: int | None = None
        forks.renew_in_child(self)
        # Other work may be waiting for the very thread that forks.
        if source.node.is_pure:
            forks.protect(self)

    def fill(self) -> None:
        while True:
            with self.changed:
                room = self.size - self.count
                if room <= 0 or self.is_stopped or self.source.resources.closed:
                    self.is_scheduled = False
                    return
            with self.lock:
                self._reader = threading.get_ident()
                try:
                    outcome: Outcome = self.pace.timed(self.source.take, min(room, _LONGEST_FILL))
                except BaseException as error:
                    outcome = error
                self.add(outcome)
                self._reader = None

    def add(self, outcome: Outcome) -> None:
        with self.changed:
            self.outcomes.append(outcome)
            self.count += 1 if isinstance(outcome, BaseException) else len(outcome)
            self.is_stopped = self.is_stopped or not (isinstance(outcome, BaseException) or outcome)
            self.changed.notify()

    def stop(self) -> None:
        self.is_stopped = True

    def forget_other_threads(self) -> None:
        """`after_fork` does that."""

    def after_fork(self) -> None:
        self.changed, self.is_scheduled = threading.Condition(), False
        if self._reader not in (None, threading.get_ident()):
            self.lock, self._reader = threading.RLock(), None
            cause = "The process forked while a thread was reading ahead. Initialize the iterator again in the child."
            self.add(errors.FailedPreconditionError.of(cause))
            self.add(())


class ReadAhead(Stream):
    """Nothing is read before the first request, since tables and variables may be initialized after the iterator."""

    saved = ("input", "buffered")

    def __init__(self, node: Dataset, source: Stream, size: int, workers: Workers, least_room: int = 1) -> None:
        self.input, self._workers, self._least_room = source, workers, least_room
        self._buffer = _Buffer(source, size)
        weakref.finalize(self, self._buffer.stop)
        super().__init__(node, source.reading)

    def open(self) -> None:
        self.buffered: list[Outcome] = []

    def schedule(self) -> None:
        buffer = self._buffer
        if not (buffer.is_scheduled or buffer.is_stopped) and buffer.size - buffer.count >= self._least_room:
            buffer.is_scheduled = True
            self._workers.submit(buffer.fill)

    def read(self, most: int) -> Run:
        buffer, run = self._buffer, None
        is_quick = self.input.node.is_pure and buffer.pace.is_quick(most)
        if is_quick and not (buffer.is_scheduled or buffer.outcomes or buffer.is_stopped):
            return buffer.pace.timed(self.input.take, most)
        with buffer.changed:
            if not buffer.outcomes:
                self.schedule()
                timing.charged(None, wait_until, buffer.changed, buffer.outcomes.__len__, self.resources)
            try:
                run = pop_run(buffer.outcomes, most)
                return run
            finally:
                buffer.count -= 1 if run is None else len(run)
                if not is_quick:
                    self.schedule()

    def save(self, encode: Encode) -> State:
        lock = acquire(self._buffer.lock, self.resources)
        try:
            self.buffered = list(self._buffer.outcomes)
            return super().save(encode)
        finally:
            self.buffered = []
            lock.release()

    def restore(self, state: State) -> None:
        super().restore(state)
        for outcome in self.buffered:
            self._buffer.add(outcome)
        self.buffered = []


@dataclass(eq=False)
class Prefetch(OneForOne):
    buffer_size: int

    def start(self, reading: Reading) -> Stream:
        return ReadAhead(self, self.source.start(reading), self.buffer_size, Workers(self.ctx, 1))


@dataset_op("PrefetchDataset", f"{INPUT}, buffer_size: int64", slack_period=0, legacy_autotune=True)
def prefetch(ctx: Context, source: Dataset, size: int) -> Dataset:
    at_least(-1, buffer_size=size)
    return Prefetch(ctx, source, size if size > 0 else _AUTOMATIC_SIZE) if size else source
