"""The threads of one stage of a pipeline."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from stillflow.core import forks
from stillflow.core.cores import this_thread, usable_cores
from stillflow.ops.context import Context, Resources
from stillflow.ops.datasets.definition import at_least

AUTOTUNE = -1
_IDLE_SECONDS = 0.5
# Quicker work is done by the thread that wants it, since passing the GIL to and fro would cost more than it saves.
_WORTH_A_THREAD = 3e-3


class Pace:
    """How long a stage takes for an element, lately. The elements do not depend on it."""

    def __init__(self) -> None:
        self._seconds = _WORTH_A_THREAD

    def timed(self, function: Callable[[Any], Any], argument: Any, elements: int | None = None) -> Any:
        """Unless told of how many `elements`, the result is a run of them."""
        start = time.perf_counter()
        result = function(argument)
        # The cap lets it soon forget a pause, as for compiling.
        seconds = min((time.perf_counter() - start) / (elements or len(result) or 1), 4 * _WORTH_A_THREAD)
        self._seconds += (seconds - self._seconds) / 8
        return result

    def is_quick(self, elements: int) -> bool:
        return self._seconds * elements < _WORTH_A_THREAD


def threads_for(asked: int) -> int:
    if asked == AUTOTUNE:
        return usable_cores()
    at_least(1, num_parallel_calls=asked)
    return min(asked, usable_cores())


def _serve(tasks: SimpleQueue[Any], resources: Resources, is_one_of_several: bool) -> None:
    this_thread.works_alone = is_one_of_several
    while not resources.closed:
        try:
            task = tasks.get(timeout=_IDLE_SECONDS)
        except Empty:
            continue
        if task is None:
            tasks.put(None)
            return
        task()
        del task


class Workers:
    """Its threads start with the first task, and end when it is dropped or the session closes.

    The standard library's pool will not do: it takes no work once the main thread has ended, nor after a fork.
    """

    def __init__(self, ctx: Context, count: int) -> None:
        self._ctx, self.count = ctx, count
        self.after_fork()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self._tasks: SimpleQueue[Any] = SimpleQueue()
        self._started = 0
        weakref.finalize(self, self._tasks.put, None).atexit = False

    def submit(self, task: Callable[[], None]) -> None:
        """The task must raise nothing."""
        self._tasks.put(task)
        if self._started < self.count:
            arguments = (self._tasks, self._ctx.resources, self.count > 1)
            threading.Thread(None, _serve, f"tf.data {self._ctx.op.name}", arguments, daemon=True).start()
            self._started += 1
