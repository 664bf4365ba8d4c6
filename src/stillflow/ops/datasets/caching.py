"""Datasets that keep their elements from the first whole pass on."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from stillflow.core import errors
from stillflow.formats import held_files, protos, records, tensor_proto
from stillflow.formats.paths import local_path
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import INPUT, dataset_op
from stillflow.ops.datasets.nodes import (
    Dataset,
    OneForOne,
    State,
    Stream,
)
from stillflow.ops.datasets.runs import (
    Element,
    Run,
    tensors,
)


class _Remembering(Stream):
    """Without a `filling` stream, it reads what an earlier pass kept."""

    saved = ("filling", "kept", "position")

    def open(self) -> None:
        complete = self.node.complete
        self.filling = self.node.source.start(self.reading) if complete is None else None
        self.kept, self.position = complete or [], 0

    def reopen(self, state: State) -> None:
        self.filling = state["filling"] and (self.filling or self.node.source.start(self.reading))
        self.kept, self.node.complete = [], None if self.filling else state["kept"]

    def read(self, most: int) -> Run:
        if self.filling is None:
            run = self.kept[self.position : self.position + most]
            self.position += len(run)
        elif run := self.filling.take(most):
            self.kept.extend(run)
        elif self.node.complete is None:
            self.node.complete = self.kept
        return run


class MemoryCache(OneForOne):
    complete: list[Any] | None = None
    stream = _Remembering


def _discard(writer: records.RecordWriter, process: int) -> None:
    if process == os.getpid():
        try:
            writer.close()
        finally:
            held_files.remove(writer.path)


class _Recording(Stream):
    """One record for each tensor. The file gets its name only once it is whole."""

    saved = ("filling", "position")

    def open(self) -> None:
        self.filling: Stream | None = None
        self._writer: records.RecordWriter | None = None
        self._cached: Iterator[Element] | None = None
        self.position = 0
        if not os.path.exists(self.node.path):
            self._writer = records.RecordWriter(f"{self.node.path}.{os.urandom(4).hex()}.partial")
            self._discard = weakref.finalize(self, _discard, self._writer, os.getpid())
            self.filling = self.node.source.start(self.reading)

    def reopen(self, state: State) -> None:
        """A pass that begins in the middle cannot make a whole file, so it leaves that to the next."""
        self.filling = state["filling"] and (self.filling or self.node.source.start(self.reading))
        if self._writer and (state["position"] or not self.filling):
            self._discard()
            self._writer = None

    def read(self, most: int) -> Run:
        run = self.filling.take(most) if self.filling else self._read_file()
        self.position += len(run)
        if self._writer:
            for tensor in tensors(list(chain.from_iterable(run))):
                self._writer.write(tensor_proto.array_to_proto(tensor).SerializeToString())
            if not run:
                self._writer.close()
                held_files.patiently(os.replace, self._writer.path, self.node.path)
                self._discard.detach()
        return run

    def _read_file(self) -> Run:
        if self._cached is None:
            stored = islice(records.read_records(self.node.path), self.position * self.node.width, None)
            values = map(tensor_proto.proto_to_array, map(protos.TensorProto.FromString, stored))
            self._cached = zip(*[values] * self.node.width)
        return list(islice(self._cached, 1))


@dataclass(eq=False)
class FileCache(OneForOne):
    path: str
    width: int
    stream = _Recording


@dataset_op("CacheDataset", f"{INPUT}, filename: string")
def cache(ctx: Context, source: Dataset, filename: bytes) -> Dataset:
    if not filename:
        return source.reordered(lambda each: MemoryCache(ctx, each))
    types = ctx.op.attrs["output_types"]
    if any(each.name == "variant" for each in types):
        raise errors.UnimplementedError.of("Sparse tensors and windows can be cached only in memory.")
    return FileCache(ctx, source, local_path(filename) + ".cache", len(types))
