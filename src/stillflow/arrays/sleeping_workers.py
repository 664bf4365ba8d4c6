"""Threads that share pieces of work done outside the GIL. They never spin, and one that wakes late delays nothing."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from queue import SimpleQueue
from typing import Any

_requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
_workers: list[threading.Thread] = []


def share(pieces: Iterable[Callable[[], Any]], threads: int) -> None:
    """Calls each piece once, on this thread and up to `threads - 1` others."""
    left, failures = deque(pieces), list[Exception]()

    def work() -> None:
        while True:
            try:
                piece = left.popleft()
            except IndexError:
                return
            piece()

    def assist(busy: threading.Lock) -> None:
        with busy:
            try:
                work()
            except Exception as error:
                failures.append(error)

    _hire(threads - 1)
    locks = [threading.Lock() for _ in range(min(threads - 1, len(_workers)))]
    try:
        for lock in locks:
            _requests.put(partial(assist, lock))
        work()
    finally:
        # Also after Ctrl-C: a process that exits under a running product crashes.
        left.clear()
        for lock in locks:
            with lock:
                pass
    if failures:
        raise failures[0]


def _hire(count: int) -> None:
    while len(_workers) < count:
        worker = threading.Thread(None, _serve, "stillflow products", (_requests,), daemon=True)
        try:
            worker.start()
        except RuntimeError:
            # The system allows no more threads, and the caller can do all the pieces itself.
            return
        _workers.append(worker)


def _serve(requests: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        requests.get()()


def _forget_in_child() -> None:
    global _requests
    _requests = SimpleQueue()
    _workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_child)
