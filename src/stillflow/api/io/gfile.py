"""`tf.gfile` and `tf.io.gfile`, for local files. Failures have TensorFlow's error classes."""

from __future__ import annotations

import contextlib
import filecmp as comparing
import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from stillflow.core import errors
from stillflow.core.attrs import to_bytes
from stillflow.formats import damage, held_files, staging
from stillflow.formats.paths import glob, local_path


@contextlib.contextmanager
def _using(path: Any) -> Iterator[str]:
    with damage.os_errors(local := local_path(path)):
        yield local


class FileIO:
    """A file that opens on first use. Without "b" in the mode it gives text, decoded as UTF-8."""

    _reader: BinaryIO | None = None
    _writer: BinaryIO | None = None

    def __init__(self, name: Any, mode: str) -> None:
        self.name, self.mode = name, mode
        self._access = mode.replace("b", "")
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.invalid(f"The mode must be one of r, w, a, r+, w+ and a+, with or without b, not {mode!r}.")

    def _for_reading(self) -> BinaryIO:
        if self._reader is None:
            if not self.readable():
                raise errors.PermissionDeniedError.of(f"{self.name} isn't open for reading.")
            with _using(self.name) as path:
                self._reader = open(path, "rb")  # noqa: SIM115
        return self._reader

    def _for_writing(self) -> BinaryIO:
        if self._writer is None:
            if not self.writable():
                raise errors.PermissionDeniedError.of(f"{self.name} isn't open for writing.")
            with _using(self.name) as path:
                self._writer = open(path, "ab" if "a" in self._access else "wb")  # noqa: SIM115
        return self._writer

    def _given(self, content: bytes) -> Any:
        if "b" in self.mode:
            return content
        try:
            return content.decode()
        except UnicodeDecodeError as error:
            error.reason += f" in {self.name}; open a binary file with the mode 'rb'"
            raise

    def readable(self) -> bool:
        return self._access not in ("w", "a")

    def writable(self) -> bool:
        return self._access != "r"

    def seekable(self) -> bool:
        return True

    def size(self) -> int:
        return stat(self.name).length

    def write(self, file_content: Any) -> None:
        try:
            self._for_writing().write(to_bytes(file_content) if isinstance(file_content, str) else file_content)
        except OSError as error:
            raise errors.from_os_error(OSError(error.errno, error.strerror, self.name)) from None

    def read(self, n: int | None = -1) -> Any:
        return self._given(self._for_reading().read(-1 if n is None else n))

    def readline(self) -> Any:
        """As in TensorFlow, carriage returns are dropped, so lines from Windows read like any others."""
        return self._given(self._for_reading().readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        if (offset is None) == (position is None):
            raise TypeError("seek() needs exactly one of offset and position.")
        if whence not in (0, 1, 2):
            raise errors.invalid(f"whence must be 0, 1 or 2, not {whence}.")
        with _using(self.name):
            self._for_reading().seek(offset or position or 0, whence)

    def tell(self) -> int:
        return (self._for_reading() if self.readable() else self._for_writing()).tell()

    def flush(self) -> None:
        if self._writer is not None:
            with _using(self.name):
                self._writer.flush()

    def close(self) -> None:
        files, self._reader, self._writer = (self._reader, self._writer), None, None
        for file in filter(None, files):
            with _using(self.name):
                file.close()

    __del__ = close

    def __enter__(self) -> FileIO:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> FileIO:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__


class GFile(FileIO):
    def __init__(self, name: Any, mode: str = "r") -> None:
        super().__init__(name, mode)


class FastGFile(GFile):
    """The same as `GFile`."""


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def exists(path: Any) -> bool:
    return os.path.exists(local_path(path))


def isdir(path: Any) -> bool:
    return os.path.isdir(local_path(path))


def stat(path: Any) -> FileStatistics:
    with _using(path) as local:
        found = os.stat(local)
    return FileStatistics(found.st_size, found.st_mtime_ns, isdir(path))


def listdir(path: Any) -> list[str]:
    if not isdir(path):
        raise errors.NotFoundError.of(f"Could not find directory {path}")
    with _using(path) as local:
        return os.listdir(local)


def walk(top: Any, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None) -> Iterator[Any]:
    report = (lambda error: onerror(errors.from_os_error(error))) if onerror else None
    return os.walk(local_path(top), topdown, report, followlinks=True)


def mkdir(path: Any) -> None:
    with _using(path) as local, contextlib.suppress(FileExistsError):
        os.mkdir(local or ".")


def makedirs(path: Any) -> None:
    with _using(path) as local, contextlib.suppress(FileExistsError):
        os.makedirs(local or ".")


def remove(path: Any) -> None:
    with _using(path) as local:
        held_files.remove(local)


def rmtree(path: Any) -> None:
    with _using(path) as local:
        if os.path.islink(local):
            os.remove(local)
        else:
            shutil.rmtree(local)


def _target(dst: Any, overwrite: bool) -> str:
    if not overwrite and exists(dst):
        raise errors.AlreadyExistsError.of(f"{dst} already exists; pass overwrite=True to replace it.")
    return local_path(dst)


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    with _using(src) as local, contextlib.suppress(shutil.SameFileError):
        shutil.copyfile(local, _target(dst, overwrite))


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    with _using(src) as local:
        held_files.replace(local, _target(dst, overwrite))


def read_file_to_string(filename: Any, binary_mode: bool = False) -> Any:
    with FileIO(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: Any, file_content: str | bytes) -> None:
    with FileIO(filename, "w") as file:
        file.write(file_content)


def atomic_write_string_to_file(filename: Any, contents: str | bytes, overwrite: bool = True) -> None:
    staging.write_file(_target(filename, overwrite), to_bytes(contents))


def filecmp(filename_a: Any, filename_b: Any) -> bool:
    with _using(filename_a) as local:
        return comparing.cmp(local, local_path(filename_b), shallow=False)


# tf.gfile has the same functions with other names for their parameters.


def Exists(filename: Any) -> bool:
    return exists(filename)


def IsDirectory(dirname: Any) -> bool:
    return isdir(dirname)


def Stat(filename: Any) -> FileStatistics:
    return stat(filename)


def ListDirectory(dirname: Any) -> list[str]:
    return listdir(dirname)


def Walk(top: Any, in_order: bool = True) -> Iterator[Any]:
    return walk(top, in_order)


def Glob(filename: Any) -> list[str]:
    return glob(filename)


def MkDir(dirname: Any) -> None:
    mkdir(dirname)


def MakeDirs(dirname: Any) -> None:
    makedirs(dirname)


def Remove(filename: Any) -> None:
    remove(filename)


def DeleteRecursively(dirname: Any) -> None:
    rmtree(dirname)


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    copy(oldpath, newpath, overwrite)


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    rename(oldname, newname, overwrite)
