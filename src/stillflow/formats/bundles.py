"""V2 checkpoints: PREFIX.index is a table that says where each tensor lies in the PREFIX.data-* shards."""

from __future__ import annotations

import contextlib
import functools
import io
import math
import os
import struct
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_bytes, to_text
from stillflow.formats import coding, damage, held_files, protos, slices, staging, tables, tensor_proto
from stillflow.formats.slices import Checkpoint, Item, Slice, Stored

INDEX = ".index"
_VERSION = 1
_MAX_SHARDS = 99_999


def shard_suffix(shard: int, count: int) -> str:
    return f".data-{shard:05d}-of-{count:05d}"


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _lengths_crc(lengths: Sequence[int]) -> int:
    # The checksum covers the lengths as fixed-size numbers, though the file holds them as varints.
    return coding.crc32c(b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths))


def _read_rows(content: bytes) -> tuple[int, dict[bytes, Any]]:
    """The number of shards, and the entries."""
    rows = dict(tables.Table(io.BytesIO(content)).items())
    header = protos.BundleHeaderProto.FromString(rows.pop(b"", b""))
    if not 0 < header.num_shards <= _MAX_SHARDS:
        raise ValueError("it has no valid header")
    if header.version.min_consumer > _VERSION or header.endianness != header.LITTLE:
        raise ValueError("it is of a later format, or comes from a big-endian machine")
    return header.num_shards, {key: protos.BundleEntryProto.FromString(value) for key, value in rows.items()}


# Many graphs restore each variable with an op of its own, and every one opens the checkpoint.
@functools.lru_cache(maxsize=2)
def _read_index(content: bytes) -> tuple[int, set[int], dict[bytes, Any], dict[str, Stored]]:
    count, entries = _read_rows(content)
    tensors = {
        to_text(key): slices.stored_from_protos(entry.dtype, entry.shape, entry.slices)
        for key, entry in entries.items()
        if not key.startswith(b"\0")
    }
    return count, {entry.shard_id for entry in entries.values()}, entries, tensors


def _write_index(prefix: str, shard_count: int, entries: dict[bytes, Any]) -> None:
    header = protos.BundleHeaderProto(num_shards=shard_count, version={"producer": _VERSION})
    with open(prefix + INDEX, "wb") as file:
        tables.write_table(
            file, ((key, row.SerializeToString()) for key, row in sorted({b"": header, **entries}.items()))
        )


class Bundle(Checkpoint):
    """Reads a V2 checkpoint. A missing shard is an error only for the tensors in it."""

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        with damage.reported(prefix + INDEX, "checkpoint index"):
            while not self._open_files():
                continue

    def _open_files(self) -> bool:
        """False if a save replaced the checkpoint meanwhile, so that the files might not belong together."""
        with staging.open_current(self.path, INDEX) as index:
            self._shard_count, used, self._entries, self.tensors = _read_index(index.read())
            self._shards: dict[int, BinaryIO] = {}
            for shard in used:
                with contextlib.suppress(FileNotFoundError):
                    self._shards[shard] = staging.open_current(self.path, shard_suffix(shard, self._shard_count))
                    self._files.append(self._shards[shard])
            with staging.open_current(self.path, INDEX) as again:
                return os.path.sameopenfile(index.fileno(), again.fileno())

    def _read_part(self, name: str, part: Slice) -> np.ndarray:
        stored, entry = self.tensors[name], self._entries[to_bytes(name)]
        if entry.slices:
            entry = self._entries.get(slices.slice_key(name, part))
        if entry is None:
            raise errors.DataLossError.of(f"The checkpoint index {self.path + INDEX} lacks a slice of {name}.")
        path = self.path + shard_suffix(entry.shard_id, self._shard_count)
        if entry.shard_id not in self._shards:
            raise errors.NotFoundError.of(f"{path} is missing: the checkpoint's index says that {name} is in it.")
        with damage.reported(path, "checkpoint data file"):
            return _read_tensor(
                self._shards[entry.shard_id], name, entry, stored, slices.part_shape(part, stored.shape)
            )


def _read_tensor(file: BinaryIO, name: str, entry: Any, stored: Stored, shape: tuple[int, ...]) -> np.ndarray:
    count, size = math.prod(shape), os.fstat(file.fileno()).st_size
    fits = entry.size > count if stored.dtype is dtypes.string else entry.size == count * stored.dtype.size
    if entry.offset < 0 or not fits:
        raise ValueError(f"the index gives {name} {entry.size} bytes, which does not fit its shape {list(shape)}")
    if entry.offset + entry.size > size:
        raise ValueError(f"it is cut short at {size} bytes, and {name} ends at byte {entry.offset + entry.size}")
    corrupted = f"the bytes of {name} are corrupted (their checksum does not match), or belong to another checkpoint"
    file.seek(entry.offset)
    if stored.dtype is dtypes.string:
        data = file.read(entry.size)
        try:
            lengths, start = coding.read_varints(data, count)
            array = coding.split_strings(data, start + 4, lengths).reshape(shape)
            crc = coding.crc32c(data[start:], _lengths_crc(lengths))
        except ValueError:
            raise ValueError(corrupted) from None
    else:
        array = np.empty(shape, stored.dtype.numpy)
        file.readinto(_bytes_of(array))  # type: ignore[attr-defined]
        crc = coding.crc32c(_bytes_of(array))
    if coding.mask(crc) != entry.crc32c:
        raise ValueError(corrupted)
    return array


def _write_tensor(file: BinaryIO, item: Item) -> Any:
    entry = protos.BundleEntryProto(dtype=item.dtype.as_datatype_enum, offset=file.tell())
    tensor_proto.write_shape(entry.shape, item.value.shape)
    if item.dtype is dtypes.string:
        strings = [to_bytes(string) for string in item.value.flat]
        lengths = list(map(len, strings))
        file.write(b"".join(map(coding.varint, lengths)))
        crc = _lengths_crc(lengths)
        data: Any = b"".join([struct.pack("<I", coding.mask(crc)), *strings])
    elif item.dtype.is_numpy_compatible:
        crc, data = 0, _bytes_of(np.ascontiguousarray(item.value, item.dtype.numpy))
    else:
        raise errors.UnimplementedError.of(f"{item.name} is a {item.dtype.name}, which cannot be saved.")
    file.write(data)
    entry.size, entry.crc32c = file.tell() - entry.offset, coding.mask(coding.crc32c(data, crc))
    return entry


def _add_entry(entries: dict[bytes, Any], key: bytes, entry: Any) -> None:
    """Adds a row to an index. Rows that list slices of the same tensor join."""
    held = entries.setdefault(key, entry)
    if held is entry:
        return
    if not (held.slices and entry.slices and held.dtype == entry.dtype and held.shape == entry.shape):
        raise errors.invalid(f"Two different tensors are saved under the key {to_text(key)!r}.")
    held.slices.extend(entry.slices)


def write_bundle(prefix: str, items: Iterable[Item]) -> None:
    entries: dict[bytes, Any] = {}
    with damage.os_errors(prefix):
        os.makedirs(os.path.dirname(prefix) or ".", exist_ok=True)
    with staging.replacing(prefix, is_checkpoint=True) as staged:
        with open(staged + shard_suffix(0, 1), "wb") as file:
            for item in items:
                key = to_bytes(item.name)
                if not key:
                    raise errors.invalid("A tensor cannot be saved under an empty key.")
                if item.spec and item.value.shape != item.spec.shape:
                    listing = protos.BundleEntryProto(dtype=item.dtype.as_datatype_enum)
                    tensor_proto.write_shape(listing.shape, item.spec.shape)
                    slices.write_slice(listing.slices.add(), item.spec.part)
                    _add_entry(entries, key, listing)
                    key = slices.slice_key(item.name, item.spec.part)
                _add_entry(entries, key, _write_tensor(file, item))
        _write_index(staged, 1, entries)


def merge_bundles(sources: Sequence[str], prefix: str) -> None:
    """Makes one checkpoint of several, whose data files become its shards."""
    entries: dict[bytes, Any] = {}
    shards: list[str] = []
    for source in sources:
        with damage.reported(source + INDEX, "checkpoint index"), open(source + INDEX, "rb") as file:
            count, rows = _read_rows(file.read())
        for key, entry in rows.items():
            entry.shard_id += 0 if entry.slices else len(shards)
            _add_entry(entries, key, entry)
        shards += [source + shard_suffix(shard, count) for shard in range(count)]
    with damage.os_errors(prefix):
        os.makedirs(os.path.dirname(prefix) or ".", exist_ok=True)
    with staging.replacing(prefix, is_checkpoint=True) as staged:
        _write_index(staged, len(shards), entries)
        for shard, path in enumerate(shards):
            held_files.replace(path, staged + shard_suffix(shard, len(shards)))
    for source in set(sources) - {prefix}:
        with contextlib.suppress(OSError):
            held_files.remove(source + INDEX)
