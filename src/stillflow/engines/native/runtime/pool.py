"""The process's worker threads, and the arenas of runs. Workers are plain system threads that never touch Python."""

from __future__ import annotations

import ctypes
import os
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.core.cores import usable_cores
from stillflow.engines.native.runtime import pool_source as words
from stillflow.jit.compiler import Kernel, compiler_for
from stillflow.jit.target import CACHE_LINE, Target

_HUGE_PAGE = 1 << 21
_MOST_IDLE_ARENAS = 2


def aligned(size: int) -> np.ndarray:
    """Bytes that start on a pair of cache lines. Many bytes get huge pages, which NumPy asks for from 4 MB on."""
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE // 4 else 2 * CACHE_LINE
    memory = np.empty(size + -size % boundary + 2 * boundary, np.uint8)
    start = boundary - memory.ctypes.data % boundary
    return memory[start : start + size]


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Arenas:
    """Programs leave nothing in an arena, so all of a session's share a few. A run takes one and gives it back."""

    def __init__(self) -> None:
        self._idle: deque[np.ndarray] = deque(maxlen=_MOST_IDLE_ARENAS)
        self.give_back = self._idle.append

    def take(self, size: int) -> np.ndarray:
        try:
            arena = self._idle.pop()
        except IndexError:
            return aligned(size)
        if len(arena) >= size:
            return arena
        del arena
        # Pages cost nothing until they are touched, and sizes that have risen will rise again.
        return aligned(size + size // 2)

    def close(self) -> None:
        self._idle.clear()


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Pool:
    """It starts when the first program is loaded, so that its own code is compiled along with that."""

    # Takes the place of a list of calls and a tuple of arrays, and gives whether a check failed. It frees the GIL.
    run: Callable[[int, tuple[np.ndarray, ...]], int]
    resolve: Callable[[np.ndarray], None]

    def __init__(self, target: Target) -> None:
        self._target, self._kernels = target, list(map(Kernel, words.pool_sources(target)))
        # Programs point here, so that they find the new pool after a fork.
        self.current = np.zeros(1, np.int64)
        # Programs set memory aside for each thread, so there are never more than at first.
        self.most_threads = usable_cores()

    def load(self, kernels: list[Kernel], threads: int) -> None:
        compiler = compiler_for(self._target)
        with compiler.lock:
            compiler.load([*self._kernels, *kernels], threads)
            if not self.current[0]:
                run, self._work, resolve = (each.address for each in self._kernels)
                self.run = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.py_object)(run)
                self.resolve = ctypes.PYFUNCTYPE(None, ctypes.py_object)(resolve)
                self._start()
                if hasattr(os, "register_at_fork"):
                    os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        threads, pointer = min(usable_cores(), self.most_threads), ctypes.c_void_p
        state = aligned(8 * (words.FIRST_THREAD + threads * words.ROW)).view(np.int64)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(state))
        acquire = _python_api("PyThread_acquire_lock", ctypes.c_int, pointer, ctypes.c_int)
        give_way = ctypes.windll.kernel32.SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
        state[:] = 0
        state[: words.YIELD + 1] = threads, *map(_address, (acquire, ctypes.pythonapi.PyThread_release_lock, give_way))
        for number, row in enumerate(state[words.FIRST_THREAD :].reshape(threads, -1)[1:], 1):
            lock = _python_api("PyThread_allocate_lock", pointer)()
            acquire(lock, 1)
            row[[words.LOCK, words.NUMBER, words.POOL]] = lock, number, state.ctypes.data
            _python_api("PyThread_start_new_thread", ctypes.c_ulong, pointer, pointer)(self._work, row.ctypes.data)
        self.current[0] = state.ctypes.data


_pools: dict[Target, Pool] = {}


def pool_for(target: Target) -> Pool:
    """Threads that ask at once get the same one, which `functools.cache` does not promise."""
    return _pools.get(target) or _pools.setdefault(target, Pool(target))
