"""V1 checkpoints: each file is a table of slices as protobuf messages, and its first row lists them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from stillflow.core import errors
from stillflow.formats import damage, protos, slices, staging, tables, tensor_proto
from stillflow.formats.slices import Checkpoint, Item, Slice, Stored

_ROLE = "checkpoint"


class V1Checkpoint(Checkpoint):
    """Reads the files of one V1 checkpoint."""

    def __init__(self, path: str, shards: Sequence[str]) -> None:
        super().__init__(path)
        self._homes: dict[tuple[str, Slice], tuple[str, tables.Table]] = {}
        for shard in shards:
            with damage.reported(shard, _ROLE):
                self._files.append(open(shard, "rb"))  # noqa: SIM115
                self._list(shard, tables.Table(self._files[-1]))

    def _list(self, shard: str, table: tables.Table) -> None:
        first = protos.SavedTensorSlices.FromString(table.get(b"") or b"")
        if not first.HasField("meta"):
            raise ValueError("it does not list its tensors")
        for listed in first.meta.tensor:
            described = Stored(slices.stored_dtype(listed.type), tensor_proto.static_shape(listed.shape), [])
            stored = self.tensors.setdefault(listed.name, described)
            if stored[:2] != described[:2]:
                raise ValueError(f"it and another shard disagree on the type or shape of {listed.name}")
            for part in map(slices.slice_from_proto, listed.slice):
                slices.ranges(part, stored.shape)
                stored.parts.append(part)
                self._homes[listed.name, part] = shard, table

    def _read_part(self, name: str, part: Slice) -> np.ndarray:
        stored, (shard, table) = self.tensors[name], self._homes[name, part]
        with damage.reported(shard, _ROLE):
            row = table.get(slices.slice_key(name, part))
            if row is None:
                raise ValueError(f"it lists {name} but does not hold it")
            values = tensor_proto.read_values(protos.SavedTensorSlices.FromString(row).data.data, stored.dtype)
            return values.reshape(slices.part_shape(part, stored.shape))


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

    with staging.replacing(path) as staged, open(staged, "wb") as file:
        tables.write_table(file, encoded())
