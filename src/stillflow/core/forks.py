"""Makes `os.fork` wait for a moment at which each session's variables are those of whole steps, and unlocked."""

from __future__ import annotations

import os
import threading
import time
import weakref
from typing import Any, Protocol

# A run may wait for the very thread that forks, or never end.
PATIENCE_SECONDS = 10.0
_POLL_SECONDS = 0.001
_LOCK_SECONDS = 0.1


class Shared(Protocol):
    """State that threads change while they hold its lock."""

    lock: Any

    def forget_other_threads(self) -> None:
        """Called in the child of a process that had other threads."""


class Run(Protocol):
    def has_written(self) -> bool: ...

    def abandon(self) -> None:
        """Called in a child that lacks the run's thread."""


# Each thread's innermost run of a plan that writes variables.
runs: dict[int, Run] = {}
# Not empty while a fork is under way. Such runs then wait at the gate, or a busy session would never be at rest.
under_way: list[int] = []
gate = threading.RLock()

_shared: weakref.WeakValueDictionary[int, Shared] = weakref.WeakValueDictionary()
_renewed: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_held: list[Any] = []


def protect(shared: Shared) -> None:
    _shared[id(shared)] = shared


def renew_in_child(owner: Any) -> None:
    """Has the child call `owner.after_fork()`, to replace locks, threads and open files. The fork waits for nothing."""
    _renewed[id(owner)] = owner


def _alive() -> list[Shared]:
    return [shared for reference in _shared.valuerefs() if (shared := reference()) is not None]


def _lock_all() -> bool:
    for shared in _alive():
        if not shared.lock.acquire(timeout=_LOCK_SECONDS):
            return False
        _held.append(shared.lock)
    return True


def _unlock_all() -> None:
    while _held:
        _held.pop().release()


def _before() -> None:
    gate.acquire()
    under_way.append(threading.active_count())
    if len(under_way) > 1:
        return
    end, own = time.monotonic() + PATIENCE_SECONDS, threading.get_ident()
    while True:
        # Under the locks, a run that has written nothing yet cannot begin to.
        if _lock_all() and not any(run.has_written() for thread, run in runs.copy().items() if thread != own):
            return
        if time.monotonic() > end:
            return
        _unlock_all()
        time.sleep(_POLL_SECONDS)


def _after() -> None:
    if len(under_way) == 1:
        _unlock_all()
    under_way.pop()
    gate.release()


def _in_child() -> None:
    if len(under_way) == 1:
        for thread in runs.keys() - {threading.get_ident()}:
            runs.pop(thread).abandon()
        for shared in _alive():
            if shared.lock not in _held:
                shared.lock._at_fork_reinit()
            if under_way[0] > 1:
                shared.forget_other_threads()
        for reference in _renewed.valuerefs():
            if (owner := reference()) is not None:
                owner.after_fork()
    _after()


def go_first() -> None:
    """Puts this wait ahead of the fork handlers registered so far, which may take a lock that a run needs to end."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_in_child)


go_first()
