"""Stopping a group of threads together, and passing on the first failure among them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from stillflow.core import errors

_POLL_SECONDS = 0.1


class Coordinator:
    """Lets threads stop together, and carries the first exception among them to `join`.

    The exceptions in `clean_stop_exception_types`, by default OutOfRangeError, count as a normal end.
    """

    def __init__(self, clean_stop_exception_types: Iterable[type[BaseException]] | None = None) -> None:
        kinds = clean_stop_exception_types
        self._clean_stop_exception_types = (errors.OutOfRangeError,) if kinds is None else tuple(kinds)
        self._lock, self._stop_event = threading.Lock(), threading.Event()
        self._threads: set[threading.Thread] = set()
        self._failure: BaseException | None = None
        self.joined = False

    def request_stop(self, ex: Any = None) -> None:
        """`ex` is an exception or the result of `sys.exc_info()`; `join` raises the first that is reported."""
        failure = ex[1] if isinstance(ex, tuple) else ex
        if isinstance(failure, self._clean_stop_exception_types):
            failure = None
        elif not isinstance(failure, BaseException | None):
            failure = ValueError(f"request_stop takes an exception or sys.exc_info(), not {ex!r}.")
        with self._lock:
            if self.joined and failure is not None:
                raise failure
            if not self.should_stop():
                self._failure = failure
                self._stop_event.set()

    def clear_stop(self) -> None:
        """Takes back the request to stop, and forgets its exception."""
        with self._lock:
            self.joined, self._failure = False, None
            self._stop_event.clear()

    def should_stop(self) -> bool:
        """Whether any thread has asked to stop."""
        return self._stop_event.is_set()

    @contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """A `with` block whose exception goes to `request_stop` instead of being raised."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Waits for a request to stop. Gives False if `timeout` seconds pass first."""
        return self._stop_event.wait(timeout)

    def register_thread(self, thread: threading.Thread) -> None:
        """Adds a thread to those that `join` waits for."""
        with self._lock:
            self._threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits for `threads` and the registered ones, then raises the exception that stopped them, if any.

        Threads that outlive a request to stop by the grace period cause a RuntimeError, unless `ignore_live_threads` is
        set.
        """
        with self._lock:
            waited_for = self._threads.union(threads or ())
        for thread in waited_for:
            while thread.is_alive() and not self.should_stop():
                thread.join(_POLL_SECONDS)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in waited_for:
            if thread.is_alive():
                thread.join(deadline - time.monotonic())
        with self._lock:
            self.joined, self._threads = True, set()
        self.raise_requested_exception()
        if not ignore_live_threads and (alive := sorted(each.name for each in waited_for if each.is_alive())):
            raise RuntimeError(f"Coordinator stopped with threads still running: {' '.join(alive)}")

    def raise_requested_exception(self) -> None:
        """Raises the exception that was given to `request_stop`, if any."""
        if self._failure is not None:
            raise self._failure


class LooperThread(threading.Thread):
    """Calls `run_loop` again and again, at an interval or at once, until the coordinator stops."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"coord must be a Coordinator, not {coord!r}.")
        if not target and (args or kwargs):
            raise ValueError("args and kwargs need a target.")
        super().__init__(daemon=True)
        self._coord, self._timer_interval_secs = coord, timer_interval_secs
        self._call = (target, args or (), kwargs or {})
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Starts and gives a thread that calls `target` every `timer_interval_secs` until `coord` stops."""
        thread = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        thread.start()
        return thread

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._timer_interval_secs or 0
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """For subclasses: called once, before the first iteration."""

    def stop_loop(self) -> None:
        """For subclasses: called once, after the last iteration."""

    def run_loop(self) -> None:
        """One round of the work: calls `target`, unless a subclass does something else."""
        target, args, kwargs = self._call
        if target:
            target(*args, **kwargs)
