"""TFRecord files, plain or compressed: each record is its length and its bytes, both with a checksum."""

from __future__ import annotations

import io
import os
import struct
import zlib
from collections.abc import Generator
from typing import Any

import numpy as np

from stillflow.core import errors
from stillflow.core.attrs import to_text
from stillflow.formats import damage
from stillflow.formats.coding import masked_crc, masked_crcs
from stillflow.jit.scalar import scalar_kernel, word

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_CHUNK = 1 << 20
_MOST_AT_ONCE = 512
_GZIP_BITS = 16
_FLUSH_MARK = b"\0\0\xff\xff"


def window_bits_for(compression: str | bytes | None, bits: int = zlib.MAX_WBITS) -> int | None:
    name = to_text(compression or "").upper()
    if name not in ("", "ZLIB", "GZIP"):
        raise errors.invalid(f"The compression type must be 'GZIP', 'ZLIB' or '', not {compression!r}.")
    return None if not name else bits % _GZIP_BITS + (_GZIP_BITS if name == "GZIP" else 0)


class _Inflater(io.RawIOBase):
    """Reads one or more concatenated zlib or gzip streams, and ignores any padding after them."""

    def __init__(self, file: io.BufferedReader, window_bits: int, may_be_unfinished: bool) -> None:
        self._file, self._window_bits, self._may_be_unfinished = file, window_bits, may_be_unfinished
        self._stream: Any = None
        self._last_bytes, self._has_ended = b"", False

    def _read(self) -> bytes:
        data = self._file.read(_CHUNK >> 4)
        self._last_bytes = (self._last_bytes + data[-len(_FLUSH_MARK) :])[-len(_FLUSH_MARK) :]
        return data

    def _starts_a_stream(self, data: bytes) -> bool:
        if self._window_bits > _GZIP_BITS:
            return data.startswith(b"\x1f\x8b")
        return len(data) > 1 and data[0] & 0x8F == zlib.DEFLATED and int.from_bytes(data[:2]) % 31 == 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._has_ended:
            if self._stream is None or self._stream.eof:
                data = self._stream.unused_data if self._stream else b""
                data += self._read() if len(data) < 2 else b""
                if not data or (self._stream and not self._starts_a_stream(data)):
                    self._has_ended = True
                    return 0
                self._stream = zlib.decompressobj(self._window_bits)
            else:
                data = self._stream.unconsumed_tail or self._read()
            try:
                inflated = self._stream.decompress(data, len(buffer))
            except zlib.error as error:
                cause = f"it is corrupted, or not compressed in the way given ({error})"
                raise errors.DataLossError.of(f"Cannot decompress {self._file.name}: {cause}.") from None
            if inflated:
                buffer[: len(inflated)] = inflated
                return len(inflated)
            if not data and not self._stream.eof:
                if self._may_be_unfinished or self._last_bytes == _FLUSH_MARK:
                    return 0
                raise errors.DataLossError.of(f"Cannot decompress {self._file.name}: it is cut short.")
        return 0

    def close(self) -> None:
        self._file.close()
        super().close()


def open_compressed(
    path: Any, compression: str | bytes | None = None, may_be_unfinished: bool = False
) -> io.BufferedReader:
    """The bytes of a file that is compressed as 'GZIP' or 'ZLIB', or not at all.

    A stream may stop where its writer flushed it, or anywhere if it `may_be_unfinished`.
    """
    window_bits = window_bits_for(compression)
    with damage.os_errors(path):
        file = open(os.fsdecode(path), "rb")  # noqa: SIM115
    return (
        file if window_bits is None else io.BufferedReader(_Inflater(file, window_bits, may_be_unfinished), _CHUNK >> 4)
    )


def read_up_to(file: io.BufferedReader, size: int) -> bytes:
    """Reads in pieces, so that a false length takes no more memory than the file can fill."""
    pieces = []
    while size and (piece := file.read(min(size, _CHUNK << 4))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


@scalar_kernel(cost=1)
def _unframe(data: bytes, at: int, pieces: Any, checksums: Any) -> int:
    """Takes lengths and records by turns, while they are whole. Returns how many pieces that makes."""
    count = 0
    while count < len(pieces) and at + 12 <= len(data):
        length = word(data, at, 8)
        pieces[count], checksums[count] = data[at : at + 8], word(data, at + 8, 4)
        if not 0 <= length <= len(data) - at - 16:
            return count + 1
        pieces[count + 1], checksums[count + 1] = data[at + 12 : at + 12 + length], word(data, at + 12 + length, 4)
        at, count = at + length + 16, count + 2
    return count


def read_record_blocks(path: Any, compression: str | bytes | None = None) -> Generator[list[bytes], None, None]:
    """Yields the records in lists, none empty. A damaged one is a DataLossError, after all the good ones before it."""
    path = os.fsdecode(path)
    offset = 0

    def damaged(state: str) -> errors.OpError:
        cause = f"the record at byte {offset} is {state}"
        if offset == 0 and not compression:
            return errors.DataLossError.of(damage.describe(path, "record file", cause))
        return errors.DataLossError.of(f"Cannot read the record file {path}: {cause}.")

    # A file that is still being written stops anywhere. As in TensorFlow, a record counts once its header is whole.
    with open_compressed(path, compression, may_be_unfinished=True) as file:
        data, lacking = b"", 0
        # Damage to a compressed stream loses the whole piece that was asked for.
        step = _CHUNK >> (4 if compression else 2)
        while more := read_up_to(file, lacking) if lacking > step else file.read1(step):
            data, at, count = data + more, 0, 2 * _MOST_AT_ONCE
            while count == 2 * _MOST_AT_ONCE:
                room, checksums = np.empty(count, object), np.empty(count, np.int64)
                count = _unframe(data, at, room, checksums, size=min(count, len(data) >> 6))
                pieces = room[:count].tolist()
                wrong = np.flatnonzero(masked_crcs(pieces) != checksums[:count])
                if block := pieces[1 : wrong[0] if len(wrong) else count : 2]:
                    size = sum(map(len, block)) + len(block) * (_HEADER.size + _CHECKSUM.size)
                    at, offset = at + size, offset + size
                    yield block
                if len(wrong):
                    raise damaged("corrupted")
            data = data[at:]
            lacking = _HEADER.size + _HEADER.unpack_from(data)[0] + _CHECKSUM.size - len(data) if count % 2 else 0
        if lacking:
            raise damaged("cut short")


def read_records(path: Any, compression: str | bytes | None = None) -> Generator[bytes, None, None]:
    """The records of `read_record_blocks`, one at a time."""
    for block in read_record_blocks(path, compression):
        yield from block


def frame(record: bytes) -> bytes:
    """One record as it lies in a file."""
    length = len(record).to_bytes(8, "little")
    return b"".join((length, _CHECKSUM.pack(masked_crc(length)), record, _CHECKSUM.pack(masked_crc(record))))


class RecordWriter:
    """Writes a record file. `tuning` takes the keywords of `zlib.compressobj`."""

    _file: Any = None

    def __init__(self, path: Any, compression: str | bytes | None = None, **tuning: int) -> None:
        window_bits = window_bits_for(compression, tuning.pop("wbits", zlib.MAX_WBITS))
        options: dict[str, Any] = {"wbits": window_bits, **tuning}
        self._deflater = None if window_bits is None else zlib.compressobj(**options)
        self.path = os.fsdecode(path)
        with damage.os_errors(self.path):
            self._file = open(self.path, "wb")  # noqa: SIM115

    def _open_file(self) -> io.BufferedWriter:
        if self._file is None:
            raise errors.FailedPreconditionError.of(f"The writer of {self.path} is closed.")
        return self._file

    def write(self, record: bytes) -> None:
        file, framed = self._open_file(), frame(record)
        with damage.os_errors(self.path):
            file.write(self._deflater.compress(framed) if self._deflater else framed)

    def flush(self) -> None:
        """Hands the records written so far to the operating system."""
        file = self._open_file()
        with damage.os_errors(self.path):
            file.write(self._deflater.flush(zlib.Z_SYNC_FLUSH) if self._deflater else b"")
            file.flush()

    def close(self) -> None:
        """Finishes the file. Closing it again does nothing."""
        file, self._file = self._file, None
        if file is not None:
            with damage.os_errors(self.path), file:
                file.write(self._deflater.flush() if self._deflater else b"")

    # Many programs never close their writer.
    __del__ = close
