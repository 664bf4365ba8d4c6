"""`Sequence`, and the enqueuers that make batches ahead on threads or in processes."""

from __future__ import annotations

import itertools
import os
import random
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# A batch that is made faster than this costs less on the caller's thread than in sharing the GIL with another.
_SECONDS_WORTH_A_THREAD = 2e-3
_inherited: Any = None  # In a worker process: its copy of the sequence or generator.

_with_processes: weakref.WeakSet[SequenceEnqueuer] = weakref.WeakSet()


class Sequence:
    """Batches by number. A subclass writes `__getitem__` and `__len__`."""

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a method __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} needs a method __len__.")

    def on_epoch_end(self) -> None:
        """Called between one pass over the batches and the next."""

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


def iter_sequence_infinite(seq: Sequence) -> Iterator[Any]:
    """The batches in order, again and again."""
    while len(seq):
        yield from (seq[index] for index in range(len(seq)))


def _make(supply: Any, index: int | None) -> Any:
    """A batch, or `...` at the end of a generator."""
    supply = _inherited if supply is None else supply
    return next(supply, ...) if index is None else supply[index]


def _inherit(supply: Any, random_seed: int | None) -> None:
    global _inherited
    _inherited = supply
    if random_seed is not None:
        np.random.seed(random_seed + os.getpid())


class SequenceEnqueuer:
    """Makes batches ahead of their use, and hands them over in order."""

    random_seed: int | None = None

    def __init__(self, sequence: Any, use_multiprocessing: bool = False) -> None:
        self.sequence, self.use_multiprocessing = sequence, use_multiprocessing
        self.workers, self._most_ahead, self._slow_batches = 0, 1, 0
        self._executor: Executor | None = None

    def is_running(self) -> bool:
        """Whether this is between `start` and `stop`."""
        return self.workers > 0

    def start(self, workers: int = 1, max_queue_size: int = 10) -> None:
        """Lets `workers` threads or processes keep up to `max_queue_size` batches ready."""
        self.workers, self._most_ahead = workers, max(max_queue_size, 1)

    def stop(self, timeout: float | None = None) -> None:
        """Drops the waiting batches. It waits for those being made, unless there is a `timeout`."""
        self.workers = 0
        self._end_workers(timeout is None)

    def _end_workers(self, wait: bool = True) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(wait, cancel_futures=True)

    def _thread_count(self) -> int:
        return self.workers

    def _submit(self, index: int | None) -> Future[Any]:
        if self._executor is None:
            from concurrent import futures

            if self.use_multiprocessing:
                import multiprocessing

                # Only a fork can hand over a generator, or a class of the main script.
                context = multiprocessing.get_context("fork" if hasattr(os, "fork") else None)
                _with_processes.add(self)
                self._executor = futures.ProcessPoolExecutor(
                    self.workers, context, _inherit, (self.sequence, self.random_seed)
                )
            else:
                self._executor = futures.ThreadPoolExecutor(self._thread_count())
        return self._executor.submit(_make, None if self.use_multiprocessing else self.sequence, index)

    def _made(self, indices: Iterable[int | None]) -> Iterator[Any]:
        waiting: deque[Future[Any]] = deque()
        for index in indices:
            if not self.is_running():
                return
            if self.workers == 1 and not self.use_multiprocessing and self._slow_batches < 3:
                start = time.perf_counter()
                batch = _make(self.sequence, index)
                is_slow = time.perf_counter() - start > _SECONDS_WORTH_A_THREAD
                self._slow_batches = self._slow_batches + 1 if is_slow else 0
                yield batch
                continue
            waiting.append(self._submit(index))
            if len(waiting) > self._most_ahead:
                yield waiting.popleft().result()
        while waiting and self.is_running():
            yield waiting.popleft().result()

    def _batches(self, count: int) -> Iterator[Any]:
        raise NotImplementedError

    def take(self, count: int) -> Iterator[Any]:
        """The next `count` batches, or fewer if they end. Nothing beyond them is made. A None is no batch."""
        try:
            while count and self.is_running():
                for batch in self._batches(count):
                    if batch is ...:
                        return
                    if batch is not None:
                        count -= 1
                        yield batch
        except Exception:
            self.stop()
            raise

    def get(self) -> Iterator[Any]:
        """All batches, until they end or `stop` is called."""
        return self.take(2**62)


class OrderedEnqueuer(SequenceEnqueuer):
    """Goes over a `Sequence` again and again. With `shuffle`, Python's `random` reorders each pass."""

    def __init__(self, sequence: Sequence, use_multiprocessing: bool = False, shuffle: bool = False) -> None:
        super().__init__(sequence, use_multiprocessing)
        self.shuffle = shuffle
        self._order: list[int] = []
        self._position = 0

    def _batches(self, count: int) -> Iterator[Any]:
        if self._position == len(self._order):
            if self._order:
                self.sequence.on_epoch_end()
                if self.use_multiprocessing:
                    self._end_workers()  # Their copies of the sequence are out of date.
            if len(self._order) != len(self.sequence):
                self._order = list(range(len(self.sequence)))
            if self.shuffle:
                random.shuffle(self._order)
            self._position = 0
        chosen = self._order[self._position : self._position + count]
        self._position += len(chosen)
        return self._made(chosen) if chosen else iter([...])


class GeneratorEnqueuer(SequenceEnqueuer):
    """Reads a generator. Each process has a copy of it, and seeds NumPy from `random_seed` if that is given."""

    def __init__(
        self, sequence: Iterator[Any], use_multiprocessing: bool = False, random_seed: int | None = None
    ) -> None:
        super().__init__(sequence, use_multiprocessing)
        self.random_seed = random_seed

    def _thread_count(self) -> int:
        # Two threads cannot run one generator function at once.
        return 1 if hasattr(self.sequence, "gi_frame") else self.workers

    def _batches(self, count: int) -> Iterator[Any]:
        return self._made(itertools.repeat(None, count))


def terminate_keras_multiprocessing_pools(grace_period: float = 0.1, use_sigkill: bool = False) -> list[str]:
    """Ends the processes of all enqueuers that were left running, and describes those that survive."""
    enqueuers = list(_with_processes)
    processes = [each for enqueuer in enqueuers for each in getattr(enqueuer._executor, "_processes", {}).values()]
    for enqueuer in enqueuers:
        enqueuer.stop(grace_period)
    for process in processes:
        process.join(grace_period)
        (process.kill if use_sigkill else process.terminate)()
        process.join(grace_period)
    return [f"The worker with the process id {each.pid} is still running." for each in processes if each.is_alive()]
