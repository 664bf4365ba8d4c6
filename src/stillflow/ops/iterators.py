"""Iterators, and the other ops that take elements out of a dataset."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors, forks
from stillflow.core.attrs import FunctionRef
from stillflow.core.dtypes import DType
from stillflow.core.shapes import TensorShape
from stillflow.formats import records
from stillflow.formats.paths import local_path
from stillflow.ops.context import Context
from stillflow.ops.datasets import positions
from stillflow.ops.datasets.definition import dataset_op, declared_shapes
from stillflow.ops.datasets.nodes import Dataset, Reading, Stream, elements_of
from stillflow.ops.datasets.runs import Element, tensors
from stillflow.ops.elements import acquire, held
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, only, scalar


class Iterator:
    def __init__(self, ctx: Context, factory: Callable[[], list[Any]] | None = None) -> None:
        self.name, self.types = ctx.op.name, ctx.op.attrs["output_types"]
        self.shapes = ctx.op.attrs["output_shapes"]
        self._pass: tuple[Dataset, Reading, Stream] | None = None
        self._resources, self._factory, self._lock = ctx.resources, factory, threading.Lock()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def start(self, dataset: Dataset) -> None:
        reading = Reading()
        self._pass = dataset, reading, dataset.start(reading)

    def _started(self) -> tuple[Dataset, Reading, Stream]:
        if self._pass is None and self._factory:
            self.start(held(self._factory()[0]))
        if (started := self._pass) is None:
            raise errors.FailedPreconditionError.of(
                f"The iterator {self.name} has not been initialized. Run its initializer first."
            )
        return started

    def next(self) -> Element | None:
        lock = acquire(self._lock, self._resources)
        try:
            run = self._started()[2].take(1)
            return tensors(run[0]) if run else None
        finally:
            lock.release()

    def save(self) -> bytes:
        lock = acquire(self._lock, self._resources)
        try:
            return positions.saved(*self._started())
        finally:
            lock.release()

    def restore(self, position: bytes) -> None:
        lock = acquire(self._lock, self._resources)
        try:
            dataset = self._started()[0]
            self._pass = dataset, *positions.restored(dataset, position)
        finally:
            lock.release()

    def close(self) -> None:
        self._pass = None


_HANDLE: dict[str, Any] = {"shape": scalars, "handle": True}


@host_op("IteratorV2", "-> handle: resource", **_HANDLE)
def iterator(
    xp: Arrays,
    *,
    ctx: Context,
    shared_name: str,
    container: str,
    output_types: Sequence[DType],
    output_shapes: Sequence[TensorShape],
) -> Array:
    return scalar(ctx.shared("iterator", lambda: Iterator(ctx)))


host_op("Iterator", "-> handle: resource", **_HANDLE)(iterator.kernel)


@host_op("OneShotIterator", "-> handle: resource", **_HANDLE)
def one_shot_iterator(
    xp: Arrays,
    *,
    ctx: Context,
    dataset_factory: FunctionRef,
    output_types: Sequence[DType],
    output_shapes: Sequence[TensorShape],
    container: str = "",
    shared_name: str = "",
) -> Array:
    return scalar(ctx.shared("iterator", lambda: Iterator(ctx, lambda: ctx.function(dataset_factory)())))


@host_op("MakeIterator", "dataset: variant, iterator: resource ->", stateful=True)
def make_iterator(xp: Arrays, dataset: Any, handle: Any) -> None:
    held(handle).start(held(dataset))


@host_op("SerializeIterator", "resource_handle: resource -> serialized: variant", shape=scalars, stateful=True)
def serialize_iterator(xp: Arrays, handle: Any) -> Array:
    return scalar(held(handle).save())


@host_op("DeserializeIterator", "resource_handle: resource, serialized: variant ->", stateful=True)
def deserialize_iterator(xp: Arrays, handle: Any, serialized: Array) -> None:
    held(handle).restore(only(serialized, "position"))


_NEXT = "iterator: resource -> components: *output_types"


@host_op("IteratorGetNext", _NEXT, shape=declared_shapes, stateful=True)
def get_next(xp: Arrays, handle: Any, *, output_shapes: Sequence[TensorShape]) -> Element:
    element = held(handle).next()
    if element is None:
        raise errors.OutOfRangeError.of("End of sequence")
    return element


host_op("IteratorGetNextSync", _NEXT, shape=declared_shapes, stateful=True)(get_next.kernel)


@dataset_op("IteratorGetNextAsOptional", "iterator: resource -> optional: variant")
def get_next_as_optional(ctx: Context, source: Iterator) -> Array:
    return scalar(source.next())


def _string_handles(ctx: Context) -> dict[bytes, Iterator]:
    return ctx.resources.get("string handles of iterators", dict)


@host_op("IteratorToStringHandle", "resource_handle: resource -> string_handle: string", shape=scalars, stateful=True)
def to_string_handle(xp: Arrays, handle: Any, *, ctx: Context) -> Array:
    source: Iterator = held(handle)
    text = f"{source.name}@{id(source):x}".encode()
    _string_handles(ctx)[text] = source
    return scalar(text)


_FROM_STRING = "string_handle: string -> resource_handle: resource"


@host_op("IteratorFromStringHandleV2", _FROM_STRING, shape=scalars, stateful=True)
def from_string_handle(
    xp: Arrays,
    text: Array,
    *,
    ctx: Context,
    output_types: Sequence[DType] = (),
    output_shapes: Sequence[TensorShape] = (),
) -> Array:
    source = _string_handles(ctx).get(only(text, "string handle"))
    if source is None:
        raise errors.invalid("The handle is no iterator's; feed the result of running string_handle() in this session.")
    if output_types and output_types != source.types:
        raise errors.invalid(f"The iterator {source.name} gives {list(source.types)}, not {list(output_types)}.")
    if not all(map(TensorShape.is_compatible_with, output_shapes, source.shapes)):
        found, wanted = (", ".join(map(str, each)) for each in (source.shapes, output_shapes))
        raise errors.invalid(f"The iterator {source.name} gives the shapes {found}, not {wanted}.")
    return scalar(source)


host_op("IteratorFromStringHandle", _FROM_STRING, shape=scalars, stateful=True)(from_string_handle.kernel)


@dataset_op("DatasetToSingleElement", "dataset: variant -> components: *output_types")
def single_element(ctx: Context, source: Dataset) -> Element:
    elements = list(islice(elements_of(source), 2))
    if len(elements) != 1:
        raise errors.invalid(f"The dataset must have one element, but it has {'more' if elements else 'none'}.")
    return elements[0]


@dataset_op("DatasetCardinality", "input_dataset: variant -> cardinality: int64", structure=(), experimental=True)
def cardinality(ctx: Context, source: Dataset) -> Array:
    return np.array(source.size, np.int64)


@dataset_op(
    "DatasetToTFRecord",
    "input_dataset: variant, filename: string, compression_type: string ->",
    structure=(),
    experimental=True,
)
def write_records(ctx: Context, source: Dataset, filename: bytes, compression: bytes) -> None:
    writer = records.RecordWriter(local_path(filename), compression)
    try:
        for (record,) in elements_of(source):
            writer.write(only(record, "record"))
    finally:
        writer.close()


@dataset_op("OptionalFromValue", "components: *Toutput_types -> optional: variant", structure=())
def optional_from_value(ctx: Context, components: list[Array]) -> Array:
    return scalar(components)


@dataset_op("OptionalNone", "-> optional: variant", structure=())
def optional_none(ctx: Context) -> Array:
    return scalar(None)


@dataset_op("OptionalHasValue", "optional: variant -> has_value: bool", structure=())
def optional_has_value(ctx: Context, element: Element | None) -> Array:
    return np.array(element is not None)


@dataset_op("OptionalGetValue", "optional: variant -> components: *output_types")
def optional_get_value(ctx: Context, element: Element | None) -> Element:
    if element is None:
        raise errors.invalid("The optional has no value; check has_value() first.")
    return element
