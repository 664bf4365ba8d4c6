"""Readers: each takes file names from a queue and gives the records in those files, with a key for each."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, count, islice, repeat
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors, forks
from stillflow.formats import coding, records, text_files
from stillflow.formats.paths import local_path
from stillflow.ops.context import Context
from stillflow.ops.elements import POLL_SECONDS, acquire, handle_shape, held, in_both_forms
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, only, scalar, strings

Keyed: TypeAlias = Iterator[tuple[bytes, bytes]]
_RECORD_FRAMING = 16


class Reader:
    """`whole` says that a name gives exactly one record, so that the counts are all the state there is."""

    def __init__(self, read: Callable[[bytes], Keyed], whole: bool) -> None:
        self._read, self.whole, self._lock = read, whole, threading.Lock()
        self.reset()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def reset(self) -> None:
        self._current: Keyed | None = None
        self._returned: deque[tuple[bytes, bytes]] = deque()
        self.completed = self.produced = 0
        self.last_key = b""

    def close(self) -> None:
        self._current = None

    def read(self, queue: Any, most: int) -> list[tuple[bytes, bytes]]:
        """At least one record, all from the same file."""
        if list(queue.types) != [dtypes.string]:
            raise errors.invalid(f"A reader needs a queue of single strings, which {queue.name} is not.")
        lock = acquire(self._lock, queue.resources)
        try:
            if self._returned:
                self.produced += 1
                return [self._returned.popleft()]
            while True:
                current = self._current = self._current or self._read(only(queue.take(1)[0][0], "file name"))
                found = list(islice(current, most))
                self.produced += len(found)
                if len(found) < most or self.whole:
                    self._current = None
                    self.completed += 1
                if found:
                    self.last_key = found[-1][0]
                    return found
                queue.resources.check_running()
        finally:
            lock.release()

    def take_ready(self, most: int) -> list[tuple[bytes, bytes]]:
        """Records of the file that is open. Its end, or an error in it, is left for `read` to meet."""
        found: list[tuple[bytes, bytes]] = []
        # A thread that has the lock may be waiting for a file's name.
        if not self._returned and self._lock.acquire(timeout=POLL_SECONDS):
            try:
                found.extend(islice(self._current or (), most))
            except (errors.OpError, OSError) as error:
                self._current = _failing(error)
            finally:
                self.produced += len(found)
                self._lock.release()
        return found

    def give_back(self, found: list[tuple[bytes, bytes]]) -> None:
        self._returned.extend(found)
        self.produced -= len(found)


def _failing(error: Exception) -> Keyed:
    yield from ()
    raise error


def _reader(ctx: Context, read: Callable[[bytes], Keyed], whole: bool = False) -> Array:
    return scalar(ctx.shared("reader", lambda: Reader(read, whole)))


def _numbered(name: bytes, values: Iterator[bytes], first: int) -> Keyed:
    return zip(map(b"%b:%d".__mod__, zip(repeat(name), count(first))), values)


_MAKER: dict[str, Any] = {"shape": handle_shape, "handle": True}


@in_both_forms("TextLineReader", "TextLineReaderV2", "-> reader_handle: @", **_MAKER)
def text_line_reader(
    xp: Arrays, *, ctx: Context, skip_header_lines: int = 0, container: str = "", shared_name: str = ""
) -> Array:
    def read(name: bytes) -> Keyed:
        lines = chain.from_iterable(text_files.line_runs(local_path(name)))
        return islice(_numbered(name, lines, 1), skip_header_lines, None)

    return _reader(ctx, read)


@in_both_forms("WholeFileReader", "WholeFileReaderV2", "-> reader_handle: @", **_MAKER)
def whole_file_reader(xp: Arrays, *, ctx: Context, container: str = "", shared_name: str = "") -> Array:
    def read(name: bytes) -> Keyed:
        with open(local_path(name), "rb") as file:
            return iter([(name, file.read())])

    return _reader(ctx, read, whole=True)


@in_both_forms("IdentityReader", "IdentityReaderV2", "-> reader_handle: @", **_MAKER)
def identity_reader(xp: Arrays, *, ctx: Context, container: str = "", shared_name: str = "") -> Array:
    return _reader(ctx, lambda name: iter([(name, name)]), whole=True)


@in_both_forms("TFRecordReader", "TFRecordReaderV2", "-> reader_handle: @", **_MAKER)
def record_reader(
    xp: Arrays, *, ctx: Context, container: str = "", shared_name: str = "", compression_type: str = ""
) -> Array:
    def read(name: bytes) -> Keyed:
        offset = 0
        for record in records.read_records(local_path(name), compression_type):
            yield b"%b:%d" % (name, offset), record
            offset += len(record) + _RECORD_FRAMING

    return _reader(ctx, read)


@host_op("FixedLengthRecordReaderV2", "-> reader_handle: resource", **_MAKER)
def fixed_length_reader(
    xp: Arrays,
    *,
    ctx: Context,
    header_bytes: int = 0,
    record_bytes: int,
    footer_bytes: int = 0,
    hop_bytes: int = 0,
    container: str = "",
    shared_name: str = "",
    encoding: str = "",
) -> Array:
    layout = (header_bytes, record_bytes, footer_bytes, hop_bytes, encoding)
    return _reader(ctx, lambda name: _numbered(name, text_files.fixed_records(local_path(name), *layout), 0))


@host_op("FixedLengthRecordReader", "-> reader_handle: ref string", **_MAKER)
def old_fixed_length_reader(
    xp: Arrays,
    *,
    ctx: Context,
    header_bytes: int = 0,
    record_bytes: int,
    footer_bytes: int = 0,
    hop_bytes: int = 0,
    container: str = "",
    shared_name: str = "",
) -> Array:
    return fixed_length_reader(
        xp,
        ctx=ctx,
        header_bytes=header_bytes,
        record_bytes=record_bytes,
        footer_bytes=footer_bytes,
        hop_bytes=hop_bytes,
    )


@in_both_forms(
    "ReaderRead",
    "ReaderReadV2",
    "reader_handle: @, queue_handle: @ -> key: string, value: string",
    shape=scalars,
    blocking=True,
)
def read(xp: Arrays, reader: Any, queue: Any) -> Any:
    ((key, value),) = held(reader).read(held(queue), 1)
    return scalar(key), scalar(value)


@in_both_forms(
    "ReaderReadUpTo",
    "ReaderReadUpToV2",
    "reader_handle: @, queue_handle: @, num_records: int64 -> keys: string, values: string",
    shape=lambda op: [(None,), (None,)],
    blocking=True,
)
def read_up_to(xp: Arrays, reader: Any, queue: Any, num_records: Array) -> Any:
    most = only(num_records, "num_records")
    found = held(reader).read(held(queue), most) if most > 0 else []
    return strings([key for key, _ in found]), strings([value for _, value in found])


@in_both_forms(
    "ReaderNumRecordsProduced",
    "ReaderNumRecordsProducedV2",
    "reader_handle: @ -> records_produced: int64",
    shape=scalars,
)
def records_produced(xp: Arrays, reader: Any) -> Array:
    return np.array(held(reader).produced, np.int64)


@in_both_forms(
    "ReaderNumWorkUnitsCompleted",
    "ReaderNumWorkUnitsCompletedV2",
    "reader_handle: @ -> units_completed: int64",
    shape=scalars,
)
def units_completed(xp: Arrays, reader: Any) -> Array:
    return np.array(held(reader).completed, np.int64)


@in_both_forms("ReaderReset", "ReaderResetV2", "reader_handle: @ ->")
def reset(xp: Arrays, reader: Any) -> None:
    held(reader).reset()


def _serializable(handle: Any) -> Reader:
    if not held(handle).whole:
        raise errors.UnimplementedError.of("Only WholeFileReader and IdentityReader can save their state.")
    return held(handle)


# The state is a message with these tags: files started, files finished and records produced; then the last name.
_STATE_TAGS, _NAME_TAG = (8, 16, 24), 34


def _state(counts: list[int], name: bytes) -> bytes:
    fields = zip((*_STATE_TAGS, _NAME_TAG), (*counts, len(name)))
    return b"".join(bytes([tag]) + coding.varint(number) for tag, number in fields) + name


@in_both_forms("ReaderSerializeState", "ReaderSerializeStateV2", "reader_handle: @ -> state: string", shape=scalars)
def serialize_state(xp: Arrays, handle: Any) -> Array:
    reader = _serializable(handle)
    return scalar(_state([reader.produced] * len(_STATE_TAGS), reader.last_key) if reader.produced else b"")


@in_both_forms("ReaderRestoreState", "ReaderRestoreStateV2", "reader_handle: @, state: string ->")
def restore_state(xp: Arrays, handle: Any, state: Array) -> None:
    reader, data = _serializable(handle), only(state, "state")
    numbers, end = coding.read_varints(data, 8) if data else ([0] * 8, 0)
    if data and data != _state(list(numbers[1:6:2]), data[end:]):
        raise errors.invalid("The string is not a reader's serialized state.")
    reader.completed = reader.produced = numbers[5]
    reader.last_key = data[end:]
