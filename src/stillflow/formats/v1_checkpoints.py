"""V1 checkpoints: each file is a table of slices as protobuf messages, and its first row lists them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from stillflow.core import errors
from stillflow.formats import damage, held_files, protos, slices, staging, tables, tensor_proto
from stillflow.formats.slices import Checkpoint, Item, Slice, Stored

_ROLE = "checkpoint"


# Old graphs restore each variable with an op of its own, and every one opens the checkpoint.
@functools.lru_cache(maxsize=8)
def _read_listing(row: bytes) -> dict[str, Stored]:
    first = protos.SavedTensorSlices.FromString(row)
    if not first.HasField("meta"):
        raise ValueError("it does not list its tensors")
    return {each.name: slices.stored_from_protos(each.type, each.shape, each.slice) for each in first.meta.tensor}


class V1Checkpoint(Checkpoint):
    """Reads the files of one V1 checkpoint."""

    def __init__(self, path: str, shards: Sequence[str]) -> None:
        super().__init__(path)
        self._shards: list[tuple[str, tables.Table, dict[str, Stored]]] = []
        for shard in shards:
            with damage.reported(shard, _ROLE):
                self._files.append(held_files.open_movable(shard))
                self._add_shard(shard, tables.Table(self._files[-1]))

    def _add_shard(self, shard: str, table: tables.Table) -> None:
        listing = _read_listing(table.get(b"") or b"")
        self._shards.append((shard, table, listing))
        for name, stored in listing.items():
            held = self.tensors.setdefault(name, stored)
            if held is not stored:
                if held[:2] != stored[:2]:
                    raise ValueError(f"it and another shard disagree on the type or shape of {name}")
                self.tensors[name] = held._replace(parts=held.parts + stored.parts)

    def _read_part(self, name: str, part: Slice) -> np.ndarray:
        stored = self.tensors[name]
        shard, table, _ = next(each for each in self._shards if name in each[2] and part in each[2][name].parts)
        with damage.reported(shard, _ROLE):
            row = table.get(slices.slice_key(name, part))
            if row is None:
                raise ValueError(f"it lists {name} but does not hold it")
            values = tensor_proto.read_values(protos.SavedTensorSlices.FromString(row).data.data, stored.dtype)
            return np.array(values.reshape(slices.part_shape(part, stored.shape)))


def write_v1_checkpoint(path: str, items: Sequence[Item]) -> None:
    first = protos.SavedTensorSlices(meta={"versions": {"producer": 1}})
    listings, rows = {}, {}
    for item in items:
        shape, part = item.spec or (item.value.shape, slices.whole(item.value.ndim))
        if item.name not in listings:
            listings[item.name] = first.meta.tensor.add(name=item.name, type=item.dtype.as_datatype_enum)
            tensor_proto.write_shape(listings[item.name].shape, shape)
        slices.write_slice(listings[item.name].slice.add(), part)
        if item.value.nbytes > tensor_proto.MAX_MESSAGE_BYTES:
            raise errors.invalid(f"{item.name} is over 2 GB, too large for a V1 checkpoint. Use SaverDef.V2.")
        rows[slices.slice_key(item.name, part)] = item, part
    if len(rows) < len(items):
        raise errors.invalid("Two tensors are saved under the same key.")

    def encoded() -> Iterator[tuple[bytes, bytes]]:
        yield b"", first.SerializeToString()
        for key, (item, part) in sorted(rows.items()):
            row = protos.SavedTensorSlices(data={"name": item.name, "data": {}})
            slices.write_slice(row.data.slice, part)
            tensor_proto.write_values(row.data.data, item.value, item.dtype)
            yield key, row.SerializeToString()

    with staging.replacing(path, is_checkpoint=True) as staged, open(staged, "wb") as file:
        tables.write_table(file, encoded())
