"""The lock of a critical section. Within one run, the schedule already keeps sections apart."""

from __future__ import annotations

import threading
from typing import Any

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import roles
from stillflow.ops.context import Context
from stillflow.ops.elements import held, wait_until
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, scalar


class _Mutex:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.holder: int | None = None

    def release(self) -> None:
        with self.changed:
            if self.holder == threading.get_ident():
                self.holder = None
                self.changed.notify()


@host_op("MutexV2", "-> resource: resource", shape=scalars, handle=True)
def mutex(xp: Arrays, *, ctx: Context, container: str = "", shared_name: str = "") -> Array:
    return scalar(ctx.shared("mutex", _Mutex))


@host_op("MutexLock", "mutex: resource -> mutex_lock: variant", shape=scalars, stateful=True, role=roles.LOCK)
def lock(xp: Arrays, mutex: Any, *, ctx: Context) -> Array:
    wanted, thread = held(mutex), threading.get_ident()
    with wanted.changed:
        wait_until(wanted.changed, lambda: wanted.holder in (None, thread), ctx.resources)
        wanted.holder = thread
    ctx.resources.mutexes.add(wanted)
    return scalar(wanted)


@host_op("ConsumeMutexLock", "mutex_lock: variant ->", stateful=True)
def unlock(xp: Arrays, mutex_lock: Any) -> None:
    held(mutex_lock).release()
