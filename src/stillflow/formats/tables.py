"""Sorted key-value tables in LevelDB's layout, which hold a V2 checkpoint's index and the whole of a V1 checkpoint.

A table is data blocks, an index block with the last key and the place of each, and a footer with the place of that.
"""

from __future__ import annotations

import bisect
import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from stillflow.formats.coding import crc32c, mask, read_varints, varint

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER = struct.Struct("<BI")
_BLOCK_BYTES = 1 << 18
_RAW, _SNAPPY = 0, 1
_MAX_SNAPPY_RATIO = 32


def _inflate(block: bytes) -> bytes:
    import cramjam

    try:
        if cramjam.snappy.decompress_raw_len(block) <= _MAX_SNAPPY_RATIO * len(block):
            return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        pass
    raise ValueError("a compressed block in it is corrupted")


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    # The block ends with offsets for seeking, and their count; reading in order needs none of them.
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    position, key = 0, b""
    while position < end:
        (shared, unshared, size), start = read_varints(block, 3, position)
        position = start + unshared + size
        if shared > len(key) or position > end:
            break
        key = key[:shared] + block[start : start + unshared]
        yield key, block[start + unshared : position]
    if position != end:
        raise ValueError("a block in it is corrupted")


class Table:
    """Reads a table from an open file. Damage is a ValueError that gives the cause."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        file.seek(max(self._size - _FOOTER_BYTES, 0))
        footer = file.read()
        if len(footer) < _FOOTER_BYTES or not footer.endswith(_MAGIC):
            raise ValueError("it does not end as a checkpoint does, so it is cut short or is another kind of file")
        (_, _, offset, size), _ = read_varints(footer, 4)
        index = list(_entries(self._block(offset, size)))
        self._last_keys = [key for key, _ in index]
        self._places = [read_varints(place, 2)[0] for _, place in index]

    def _block(self, offset: int, size: int) -> bytes:
        if offset + size + _TRAILER.size > self._size:
            raise ValueError("a block lies past its end, so it is corrupted")
        self._file.seek(offset)
        block, trailer = self._file.read(size), self._file.read(_TRAILER.size)
        if len(trailer) < _TRAILER.size:
            raise ValueError("it was cut short while being read")
        compression, checksum = _TRAILER.unpack(trailer)
        if checksum != mask(crc32c(trailer[:1], crc32c(block))) or compression not in (_RAW, _SNAPPY):
            raise ValueError(f"the block at byte {offset} is corrupted (its checksum does not match)")
        return _inflate(block) if compression == _SNAPPY else block

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        for place in self._places:
            yield from _entries(self._block(*place))

    def get(self, key: bytes) -> bytes | None:
        position = bisect.bisect_left(self._last_keys, key)
        if position == len(self._places):
            return None
        return next((value for found, value in _entries(self._block(*self._places[position])) if found == key), None)


def _write_block(file: BinaryIO, entries: list[tuple[bytes, bytes]]) -> bytes:
    """Writes whole keys, each a point to seek to, and returns the block's place."""
    block, starts = bytearray(), []
    for key, value in entries:
        starts.append(len(block))
        block += b"\0" + varint(len(key)) + varint(len(value)) + key
        block += value
    starts = starts or [0]
    block += struct.pack(f"<{len(starts) + 1}I", *starts, len(starts))
    place = varint(file.tell()) + varint(len(block))
    file.write(block)
    file.write(_TRAILER.pack(_RAW, mask(crc32c(bytes([_RAW]), crc32c(bytes(block))))))
    return place


def write_table(file: BinaryIO, items: Iterable[tuple[bytes, bytes]]) -> None:
    """Writes items that come sorted by key."""
    index, block, size = [], [], 0
    for key, value in items:
        block.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES:
            index.append((key, _write_block(file, block)))
            block, size = [], 0
    if block:
        index.append((block[-1][0], _write_block(file, block)))
    places = _write_block(file, []) + _write_block(file, index)
    file.write(places.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC)
