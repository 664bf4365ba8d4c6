"""Says what is wrong with a file that could not be read."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from stillflow.core import errors

_HEAD_BYTES = 128
_IMPOSTORS = (
    (rb"\Z", "it is empty"),
    (
        rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)",
        "it is a Git LFS pointer, not the file itself; run `git lfs pull` in its repository",
    ),
    (rb"[./]*(git/)?annex/objects/", "it is a git-annex pointer, not the file itself; run `git annex get`"),
    (rb"(?i)\s*<(!doctype html|html)", "it is a web page; download the raw file instead"),
    (rb"PK\x03\x04", "it is a zip archive; unpack it first"),
    (rb"\x1f\x8b\x08", "it is compressed with gzip"),
    (rb"\x89HDF\r\n", "it is an HDF5 file, as Keras writes"),
    (rb"(?s)....TFL3", "it is a TensorFlow Lite model"),
)


def impostor(content: bytes) -> str | None:
    """What the content is instead, if it is one of the things often found in a model file's place."""
    return next((cause for pattern, cause in _IMPOSTORS if re.match(pattern, content[:_HEAD_BYTES])), None)


def describe(path: str, role: str, cause: object) -> str:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        cause = impostor(file.read(_HEAD_BYTES)) or cause
    return f"Cannot read the {role} {path}: {cause}."


@contextlib.contextmanager
def os_errors(path: str) -> Iterator[None]:
    """Raises TensorFlow's class in place of an OSError."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or path
        raise errors.from_os_error(error) from None


@contextlib.contextmanager
def reported(path: str, role: str) -> Iterator[None]:
    """Turns a parser's failure into a DataLossError that names the file."""
    from google.protobuf.message import DecodeError

    try:
        with os_errors(path):
            yield
    except DecodeError:
        raise errors.DataLossError.of(describe(path, role, "an entry in it is corrupted")) from None
    except ValueError as error:
        raise errors.DataLossError.of(describe(path, role, error)) from None
