"""Opens, renames and removes files that others may hold open, which only Windows minds.

There a file can be renamed or removed only if all who hold it allow that, and cannot be replaced while it is held.
Our readers allow it, so their file is moved aside. Other programs, such as virus scanners, are waited for.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TypeVar

LOCK = ".stillflow-lock"
SET_ASIDE = ".stillflow-replaced-"
_SECONDS_OF_PATIENCE = 10.0
_SECONDS_BETWEEN_TRIES = 0.01

_Result = TypeVar("_Result")

if sys.platform == "win32":
    import _winapi
    import msvcrt

    _SHARE_ALL, _SHARE_NOTHING, _OPEN_ALWAYS, _DELETE_ON_CLOSE = 7, 0, 4, 0x04000000

    def _descriptor(path: str, sharing: int, disposition: int, flags: int = 0) -> int:
        try:
            handle = _winapi.CreateFile(path, _winapi.GENERIC_READ, sharing, 0, disposition, flags, 0)
        except OSError as error:
            error.filename = path
            raise
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

    def open_movable(path: str) -> BinaryIO:
        return open(path, "rb", opener=lambda *_: _descriptor(path, _SHARE_ALL, _winapi.OPEN_EXISTING))

    def lock(path: str) -> int:
        """A descriptor to close afterwards. The lock's file goes with it, also if the process dies."""
        return _descriptor(path + LOCK, _SHARE_NOTHING, _OPEN_ALWAYS, _DELETE_ON_CLOSE)

else:

    def open_movable(path: str) -> BinaryIO:
        return open(path, "rb")


def patiently(action: Callable[..., _Result], *arguments: Any) -> _Result:
    """Tries again while Windows refuses. It gives the same error for a held file as for a forbidden one."""
    end = time.monotonic() + _SECONDS_OF_PATIENCE
    while sys.platform == "win32" and time.monotonic() < end:
        with contextlib.suppress(PermissionError):
            return action(*arguments)
        time.sleep(_SECONDS_BETWEEN_TRIES)
    return action(*arguments)


@contextlib.contextmanager
def _set_aside(path: str) -> Iterator[None]:
    """Frees a name. A file that is merely removed may keep its own until its last reader is done."""
    aside = os.path.join(os.path.dirname(path), SET_ASIDE + os.urandom(4).hex())
    patiently(os.rename, path, aside)
    try:
        yield
    except BaseException:
        patiently(os.rename, aside, path)
        raise
    with contextlib.suppress(OSError):  # The next save into this folder tries again.
        os.remove(aside)


def _may_be_held(path: str) -> bool:
    return sys.platform == "win32" and os.path.isfile(path) and os.access(path, os.W_OK)


def replace(source: str, target: str) -> None:
    """As `os.replace`. If Windows has the target open for a reader, then for a moment no file has its name."""
    try:
        os.replace(source, target)
    except PermissionError:
        with _set_aside(target) if _may_be_held(target) else contextlib.nullcontext():
            patiently(os.replace, source, target)


def remove(path: str) -> None:
    if not _may_be_held(path):
        return os.remove(path)
    with _set_aside(path):
        pass
