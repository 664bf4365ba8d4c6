"""Replaces the files that share a prefix all at once, so that a crash or a full disk leaves the old or the new.

The new files are written into a staging folder beside the old ones. Renaming that folder to PREFIX.stillflow-pending
commits them, and they then move out of it one by one. Readers look in the pending folder first. The next writer
finishes any such move, and deletes the staging folders of writers that died.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import sys
from collections.abc import Iterator
from typing import BinaryIO

from stillflow.core import errors
from stillflow.formats import damage, held_files

_STAGING = ".stillflow-staging-"
_PENDING = ".stillflow-pending"
_TAKEN = PermissionError if sys.platform == "win32" else BlockingIOError


def places(prefix: str, suffix: str = "") -> tuple[str, ...]:
    """Where the file `prefix + suffix` may be, in the order to look."""
    # Twice, since on Windows a save that commits after the first look may have moved the old file aside.
    return (os.path.join(prefix + _PENDING, os.path.basename(prefix) + suffix), prefix + suffix) * 2


def split_suffix(path: str) -> tuple[str, str]:
    """Unlike `os.path.splitext`, this also splits `folder/.meta`, which saving to `folder/` writes."""
    start = path.rfind(".", len(os.path.dirname(path)))
    return (path, "") if start < 0 else (path[:start], path[start:])


def locate(prefix: str, suffix: str = "") -> str | None:
    return next(filter(os.path.isfile, places(prefix, suffix)), None)


def open_current(prefix: str, suffix: str = "") -> BinaryIO:
    *earlier, last = places(prefix, suffix)
    for place in earlier:
        with contextlib.suppress(OSError):
            return held_files.open_movable(place)
    return held_files.open_movable(last)


def finish(prefix: str) -> None:
    """Moves committed files into place. Several processes may do so at once."""
    pending = prefix + _PENDING
    with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            # They take turns there, or one could move aside the new file that another has just put in place.
            os.stat(pending)
            stack.callback(os.close, held_files.patiently(held_files.lock, pending))
        # Programs take the index as the sign that a checkpoint is there, so it comes last.
        for name in sorted(os.listdir(pending), key=lambda name: name.endswith(".index")):
            with contextlib.suppress(FileNotFoundError):
                held_files.replace(os.path.join(pending, name), os.path.join(os.path.dirname(prefix), name))
        with contextlib.suppress(OSError):
            held_files.patiently(os.rmdir, pending)


@contextlib.contextmanager
def _claim(folder: str) -> Iterator[bool | None]:
    """Locks a folder until the block or the process ends. Gives False if it is taken, None where there are no locks."""
    with contextlib.ExitStack() as stack:
        claimed: bool | None = True
        try:
            if sys.platform == "win32":
                stack.callback(os.close, held_files.lock(folder))
            else:
                import fcntl

                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (_TAKEN, FileNotFoundError):
            claimed = False
        except OSError:
            claimed = None
        yield claimed


def _tidy(prefix: str) -> None:
    folder = os.path.dirname(prefix)
    for name in os.listdir(folder or "."):
        path = os.path.join(folder, name)
        if name.endswith(_PENDING):
            with contextlib.suppress(PermissionError):  # Another user's, in a shared folder.
                finish(path.removesuffix(_PENDING))
        elif name.startswith(held_files.SET_ASIDE):
            with contextlib.suppress(OSError):
                os.remove(path)
        elif _STAGING in name and not name.endswith(held_files.LOCK):
            with _claim(path) as claimed:
                if claimed or (claimed is None and name.startswith(os.path.basename(prefix) + _STAGING)):
                    shutil.rmtree(path, ignore_errors=True)


def _sync(path: str) -> None:
    if os.path.isdir(path) and sys.platform == "win32":
        return
    descriptor = held_files.patiently(os.open, path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems cannot sync.
            raise
    finally:
        os.close(descriptor)


def _commit(folder: str, prefix: str, is_checkpoint: bool) -> None:
    names = os.listdir(folder)
    for name in names:
        target = os.path.join(os.path.dirname(prefix), name)
        if os.path.isdir(target):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), target)
        _sync(os.path.join(folder, name))
    # Windows cannot replace a file in one step while it is open, and a checkpoint's reader may never close it.
    if len(names) == 1 and not (is_checkpoint and sys.platform == "win32"):
        held_files.patiently(os.replace, os.path.join(folder, names[0]), target)
    else:
        _sync(folder)
        while True:
            finish(prefix)
            try:
                held_files.patiently(os.rename, folder, prefix + _PENDING)
                break
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # These mean that another writer was first.
                    raise
        finish(prefix)
    _sync(os.path.dirname(prefix) or ".")


@contextlib.contextmanager
def replacing(prefix: str, is_checkpoint: bool = False) -> Iterator[str]:
    """Gives a prefix to write to instead. If the block completes, its files replace those of `prefix` together."""
    with damage.os_errors(prefix):
        if _STAGING in os.path.dirname(prefix):  # An outer block commits these files.
            yield prefix
            return
        _tidy(prefix)
        while True:
            folder = prefix + _STAGING + os.urandom(4).hex()
            os.mkdir(folder)
            with _claim(folder) as claimed:
                if claimed is False or not os.path.isdir(folder):  # Another writer took it for a dead one's.
                    continue
                staged = os.path.join(folder, os.path.basename(prefix))
                try:
                    yield staged
                    _commit(folder, prefix, is_checkpoint)
                except OSError as error:
                    error.filename = prefix  # The staging folder means nothing to the user.
                    raise
                except errors.OpError as error:
                    error.message = error.message.replace(staged, prefix)
                    error.args = (error.message,)
                    raise
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
                return


def write_file(path: str, content: bytes) -> None:
    """Replaces one file, whole or not at all."""
    with replacing(path) as staged, open(staged, "wb") as file:
        file.write(content)
