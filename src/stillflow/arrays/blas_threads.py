"""Limits the threads of the BLAS libraries while Stillflow calls them, and then gives the user's setting back.

BLAS's threads spin, while they wait for each other and long after a product. That wastes a busy machine, and takes the
cores from compiled steps. Environment variables cannot mend it, since NumPy may be loaded already.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from stillflow.core.cores import thread_count

Result = TypeVar("Result")

# NumPy's and SciPy's wheels each bring a BLAS of their own.
_NUMPY, _SCIPY = "numpy._core._multiarray_umath", "scipy.linalg._fblas"
# A factorization of a matrix with fewer elements ends too soon to gain from threads.
_ELEMENTS_WORTH_THREADS = 1 << 19

_config: ContextVar[Any] = ContextVar("config", default=None)


class _Library(NamedTuple):
    get: Callable[[], int]
    set: Callable[[int], Any]


def _openblas(path: str) -> _Library | None:
    """The OpenBLAS that a loaded file is or, except on Windows, links to."""
    try:
        library = ctypes.PyDLL(path)
    except OSError:
        return None
    for form in ("scipy_openblas_{}64_", "scipy_openblas_{}", "openblas_{}", "openblas_{}64_"):
        names = form.format("get_num_threads"), form.format("set_num_threads")
        if hasattr(library, names[0]):
            return _Library(*(getattr(library, name) for name in names))
    return None


@cache
def _libraries(with_scipy: bool) -> list[_Library]:
    # Importing threadpoolctl takes 10 ms, which the usual wheels need not pay.
    found = [_openblas(getattr(sys.modules[name], "__file__", "")) for name in (_NUMPY, _SCIPY)[: 1 + with_scipy]]
    if not all(found):
        import threadpoolctl

        # Its setter for OpenBLAS obeys only the first thread that called it.
        loaded = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
        found = [_openblas(each.filepath) or _Library(each.get_num_threads, each.set_num_threads) for each in loaded]
    return [each for each in found if each and each.get()]


_lock = threading.RLock()
# The limits in force, and each library with the user's setting. The setting is the process's, so threads share both.
_limits: dict[object, int] = {}
_settings: list[tuple[_Library, int]] = []


def _apply() -> None:
    if not _limits:
        while _settings:
            library, setting = _settings[-1]
            library.set(setting)
            _settings.pop()
        return
    if not _settings:
        for library in _libraries(_SCIPY in sys.modules):
            _settings.append((library, library.get()))
    limit = min(_limits.values())
    for library, setting in _settings:
        library.set(limit if limit < setting else setting)


def limited(threads: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls a function, during which BLAS uses at most that many threads."""
    key = object()
    try:
        with _lock:
            _limits[key] = threads
            _apply()
        return function(*arguments)
    finally:
        with _lock:
            _limits.pop(key, None)
            _apply()


def session_threads() -> int:
    """How many threads the running session's ops may use."""
    return thread_count(_config.get())


def allowed() -> int:
    """Inside `limited`: how many threads may call BLAS at once. A library that cannot be limited brings its own."""
    return min(session_threads(), _settings[0][1]) if _settings else 1


def configured(config: Any, function: Callable[..., Result]) -> Callable[..., Result]:
    """The function, whose products obey the `intra_op_parallelism_threads` of a session's config."""
    if config is None or config.intra_op_parallelism_threads <= 0:
        return function

    def run(*arguments: Any) -> Result:
        token = _config.set(config)
        try:
            return function(*arguments)
        finally:
            _config.reset(token)

    return run


def sparing(kernel: Callable[..., Result]) -> Callable[..., Result]:
    """For a kernel that calls LAPACK, whose work cannot be cut into pieces: only large matrices get its threads."""
    return partial(_call_sparing, kernel)


def _call_sparing(kernel: Callable[..., Result], *inputs: Any) -> Result:
    shapes = [each.shape for each in inputs if getattr(each, "ndim", 0) > 1]
    is_large = any(shape[-2] * shape[-1] >= _ELEMENTS_WORTH_THREADS for shape in shapes)
    return limited(thread_count(_config.get()) if is_large else 1, kernel, *inputs)


def _lift_in_child() -> None:
    global _lock
    _lock = threading.RLock()
    _limits.clear()
    _apply()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lift_in_child)
