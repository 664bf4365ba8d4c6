"""`tf.gfile` and `tf.io.gfile`, for local files. Failures have TensorFlow's error classes."""

from __future__ import annotations

import contextlib
import filecmp as comparing
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from stillflow.core import errors
from stillflow.core.attrs import to_bytes
from stillflow.core.kinds import PathLike
from stillflow.formats import damage, held_files, staging
from stillflow.formats.paths import glob, local_path

# A path that a session or an export gives back is bytes.
Location: TypeAlias = "PathLike | bytes"


@contextlib.contextmanager
def _using(path: Any) -> Iterator[str]:
    with damage.os_errors(local := local_path(path)):
        yield local


class FileIO:
    """A file that opens on first use. Without "b" in the mode it gives text, decoded as UTF-8."""

    _reader: BinaryIO | None = None
    _writer: BinaryIO | None = None

    def __init__(self, name: Location, mode: str) -> None:
        self.name, self.mode = name, mode
        self._access = mode.replace("b", "")
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.invalid(f"The mode must be one of r, w, a, r+, w+ and a+, with or without b, not {mode!r}.")

    def _for_reading(self) -> BinaryIO:
        if self._reader is None:
            if not self.readable():
                raise errors.PermissionDeniedError.of(f"{self.name!s} isn't open for reading.")
            with _using(self.name) as path:
                self._reader = open(path, "rb")  # noqa: SIM115
        return self._reader

    def _for_writing(self) -> BinaryIO:
        if self._writer is None:
            if not self.writable():
                raise errors.PermissionDeniedError.of(f"{self.name!s} isn't open for writing.")
            with _using(self.name) as path:
                self._writer = open(path, "ab" if "a" in self._access else "wb")  # noqa: SIM115
        return self._writer

    def _given(self, content: bytes) -> Any:
        if "b" in self.mode:
            return content
        try:
            return content.decode()
        except UnicodeDecodeError as error:
            error.reason += f" in {self.name!s}; open a binary file with the mode 'rb'"
            raise

    def readable(self) -> bool:
        """Whether the mode allows reading."""
        return self._access not in ("w", "a")

    def writable(self) -> bool:
        """Whether the mode allows writing."""
        return self._access != "r"

    def seekable(self) -> bool:
        """Always true, although only the position for reading can move."""
        return True

    def size(self) -> int:
        """The length of the file on disk, in bytes."""
        return stat(self.name).length

    def write(self, file_content: str | bytes) -> None:
        """Writes bytes, or text as UTF-8, whatever the mode. The first call creates or empties the file, or appends."""
        try:
            self._for_writing().write(to_bytes(file_content) if isinstance(file_content, str) else file_content)
        except OSError as error:
            raise errors.from_os_error(OSError(error.errno, error.strerror, self.name)) from None

    def read(self, n: int | None = -1) -> Any:
        """The next `n` bytes, or all the rest, decoded unless the mode has "b"."""
        return self._given(self._for_reading().read(-1 if n is None else n))

    def readline(self) -> Any:
        """The next line with its newline, or nothing at the end. As in TensorFlow, carriage returns are dropped."""
        return self._given(self._for_reading().readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        """All remaining lines, as `readline` gives them."""
        return list(self)

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        """Moves the position for reading to `offset` bytes from the start (0), from here (1) or from the end (2)."""
        if (offset is None) == (position is None):
            raise TypeError("seek() needs exactly one of offset and position.")
        if whence not in (0, 1, 2):
            raise errors.invalid(f"whence must be 0, 1 or 2, not {whence}.")
        with _using(self.name):
            self._for_reading().seek(offset or position or 0, whence)

    def tell(self) -> int:
        """The position in bytes: that for reading if the mode allows it, or else that for writing."""
        return (self._for_reading() if self.readable() else self._for_writing()).tell()

    def flush(self) -> None:
        """Hands what has been written to the operating system."""
        if self._writer is not None:
            with _using(self.name):
                self._writer.flush()

    def close(self) -> None:
        """Flushes and closes the file. Using it again opens it anew."""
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
        """The next line, as `readline` gives it; StopIteration at the end."""
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__


class GFile(FileIO):
    """Like `open`, for local files only, but opens on first use and raises `tf.errors`. Text is UTF-8."""

    def __init__(self, name: Location, mode: str = "r") -> None:
        super().__init__(name, mode)


class FastGFile(GFile):
    """The same as `GFile`."""


class FileStatistics(NamedTuple):
    """A file's length in bytes, the time of its last change in nanoseconds, and whether it is a folder."""

    length: int
    mtime_nsec: int
    is_directory: bool


def exists(path: Location) -> bool:
    """Whether there is a file or a folder at this local path."""
    return os.path.exists(local_path(path))


def isdir(path: Location) -> bool:
    """Whether this local path is a folder, or a link to one."""
    return os.path.isdir(local_path(path))


def stat(path: Location) -> FileStatistics:
    """The file's `length`, `mtime_nsec` and `is_directory`. Raises NotFoundError if there is none."""
    with _using(path) as local:
        found = os.stat(local)
    return FileStatistics(found.st_size, found.st_mtime_ns, isdir(path))


def listdir(path: Location) -> list[str]:
    """The names in a folder, without its path and in no fixed order. Raises NotFoundError if there is none."""
    if not isdir(path):
        raise errors.NotFoundError.of(f"Could not find directory {path!s}")
    with _using(path) as local:
        return os.listdir(local)


def walk(
    top: Location, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """`(folder, subfolders, files)` for `top` and each folder below it, as in `os.walk`, but following links."""
    report = (lambda error: onerror(errors.from_os_error(error))) if onerror else None
    return os.walk(local_path(top), topdown, report, followlinks=True)


def mkdir(path: Location) -> None:
    """Creates one folder, unless it is there already. Its parent must exist."""
    with _using(path) as local, contextlib.suppress(FileExistsError):
        os.mkdir(local or ".")


def makedirs(path: Location) -> None:
    """Creates a folder and any missing parents, unless it is there already."""
    with _using(path) as local, contextlib.suppress(FileExistsError):
        os.makedirs(local or ".")


def remove(path: Location) -> None:
    """Deletes one file. Raises NotFoundError if there is none."""
    with _using(path) as local:
        held_files.remove(local)


def rmtree(path: Location) -> None:
    """Deletes a folder and all that is in it. Of a link, only the link is deleted."""
    with _using(path) as local:
        if os.path.islink(local):
            os.remove(local)
        else:
            shutil.rmtree(local)


def _target(dst: Any, overwrite: bool) -> str:
    if not overwrite and exists(dst):
        raise errors.AlreadyExistsError.of(f"{dst} already exists; pass overwrite=True to replace it.")
    return local_path(dst)


def copy(src: Location, dst: Location, overwrite: bool = False) -> None:
    """Copies a file's contents. Raises AlreadyExistsError if the target exists, unless `overwrite` is set."""
    with _using(src) as local, contextlib.suppress(shutil.SameFileError):
        shutil.copyfile(local, _target(dst, overwrite))


def rename(src: Location, dst: Location, overwrite: bool = False) -> None:
    """Moves a file or a folder. Raises AlreadyExistsError if the target exists, unless `overwrite` is set."""
    with _using(src) as local:
        held_files.replace(local, _target(dst, overwrite))


def read_file_to_string(filename: Location, binary_mode: bool = False) -> Any:
    """A whole file, as text decoded from UTF-8 or, with `binary_mode`, as bytes."""
    with FileIO(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: Location, file_content: str | bytes) -> None:
    """Replaces the file's contents with bytes, or with text as UTF-8."""
    with FileIO(filename, "w") as file:
        file.write(file_content)


def atomic_write_string_to_file(filename: Location, contents: str | bytes, overwrite: bool = True) -> None:
    """Writes a file under another name and then renames it, so that no reader sees a part of it."""
    staging.write_file(_target(filename, overwrite), to_bytes(contents))


def filecmp(filename_a: Location, filename_b: Location) -> bool:
    """Whether two files hold the same bytes."""
    with _using(filename_a) as local:
        return comparing.cmp(local, local_path(filename_b), shallow=False)


# tf.gfile has the same functions with other names for their parameters.


def Exists(filename: Location) -> bool:
    """Whether there is a file or a folder at this local path."""
    return exists(filename)


def IsDirectory(dirname: Location) -> bool:
    """Whether this local path is a folder, or a link to one."""
    return isdir(dirname)


def Stat(filename: Location) -> FileStatistics:
    """The file's `length`, `mtime_nsec` and `is_directory`. Raises NotFoundError if there is none."""
    return stat(filename)


def ListDirectory(dirname: Location) -> list[str]:
    """The names in a folder, without its path and in no fixed order. Raises NotFoundError if there is none."""
    return listdir(dirname)


def Walk(top: Location, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """`(folder, subfolders, files)` for `top` and each folder below it; parents first if `in_order`."""
    return walk(top, in_order)


def Glob(filename: Location | Sequence[Location]) -> list[str]:
    """The paths that match a pattern with `*`, `?` and `[...]`, or any of a list of patterns."""
    return glob(filename)


def MkDir(dirname: Location) -> None:
    """Creates one folder, unless it is there already. Its parent must exist."""
    mkdir(dirname)


def MakeDirs(dirname: Location) -> None:
    """Creates a folder and any missing parents, unless it is there already."""
    makedirs(dirname)


def Remove(filename: Location) -> None:
    """Deletes one file. Raises NotFoundError if there is none."""
    remove(filename)


def DeleteRecursively(dirname: Location) -> None:
    """Deletes a folder and all that is in it. Of a link, only the link is deleted."""
    rmtree(dirname)


def Copy(oldpath: Location, newpath: Location, overwrite: bool = False) -> None:
    """Copies a file's contents. Raises AlreadyExistsError if the target exists, unless `overwrite` is set."""
    copy(oldpath, newpath, overwrite)


def Rename(oldname: Location, newname: Location, overwrite: bool = False) -> None:
    """Moves a file or a folder. Raises AlreadyExistsError if the target exists, unless `overwrite` is set."""
    rename(oldname, newname, overwrite)
