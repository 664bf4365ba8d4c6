"""Lookup tables, in the resource form and the older reference form."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from itertools import islice, repeat
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, TensorShape, merge
from stillflow.formats import paths, text_files
from stillflow.ops.context import Context
from stillflow.ops.elements import handle_shape, held, in_both_forms
from stillflow.ops.key_index import KeyIndex
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, items, only, scalar, shape_of, shown, vector
from stillflow.ops.text_numbers import from_text

WHOLE_LINE, LINE_NUMBER = -2, -1
_SCALAR = TensorShape(())
# A fixed table is indexed once so many keys have come in long vectors, which is when compiling pays.
_LONG_VECTOR, _WORTH_INDEXING = 128, 300_000


class Table:
    """Values are Python scalars, or nested lists of them. A fixed table has no entries until it is filled, once."""

    def __init__(self, name: str, keys: DType, values: DType, value_shape: Any, fixed: bool) -> None:
        self.name, self.types, self.value_shape, self.fixed = name, (keys.numpy, values.numpy), value_shape, fixed
        self.stored: dict[Any, Any] | None = None if fixed else {}
        self._keys_sought = 0

    @property
    def entries(self) -> dict[Any, Any]:
        if self.stored is None:
            raise errors.FailedPreconditionError.of(
                f"Table not initialized: {self.name}. Run tf.tables_initializer() first."
            )
        return self.stored

    @cached_property
    def _indexed(self) -> tuple[KeyIndex, Array]:
        entries = self.entries
        keys = np.fromiter(entries, self.types[0], len(entries))
        return KeyIndex(keys), np.fromiter(entries.values(), self.types[1], len(entries))

    def batch_shape(self, keys: Array) -> tuple[int, ...]:
        return shape_of(keys)

    def keys_in(self, keys: Array) -> list[Any]:
        return items(keys)

    def find(self, keys: Array, default: Array) -> Array:
        """The values for the keys, one after the other."""
        entries, dtype, keys = self.entries, self.types[1], vector(keys)
        if self.fixed and entries and len(keys) >= _LONG_VECTOR and keys.dtype.kind in "iO":
            self._keys_sought += len(keys)
            if self._keys_sought >= _WORTH_INDEXING:
                index, values = self._indexed
                places = index.places(keys)
                return np.where(places < 0, default, values.take(places))
        found = map(entries.get, keys.tolist(), repeat(default.tolist()))
        return np.array(list(found), dtype) if self.value_shape else np.fromiter(found, dtype, len(keys))

    def check_types(self, *tensors: Array) -> None:
        given = tuple(getattr(each, "dtype", np.dtype(object)) for each in tensors)
        if given != self.types[: len(given)]:
            raise errors.invalid(f"The table {self.name} maps {self.types[0]} to {self.types[1]}, but got {given}.")

    def pairs(self, keys: Array, values: Array) -> Iterable[tuple[Any, Any]]:
        self.check_types(keys, values)
        if np.shape(values) != (expected := self.batch_shape(keys) + self.value_shape):
            raise errors.invalid(f"Expected values of shape {expected}, not {np.shape(values)}.")
        return zip(self.keys_in(keys), np.asarray(values, self.types[1]).reshape(-1, *self.value_shape).tolist())

    def insert(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        self.entries.update(pairs)

    def remove(self, keys: Iterable[Any]) -> None:
        for key in keys:
            self.entries.pop(key, None)

    def exported(self) -> tuple[Array, Array]:
        entries = self.entries.copy()
        values = np.array(list(entries.values()), self.types[1])
        return np.array(list(entries), self.types[0]), values.reshape(len(entries), *self.value_shape)

    def restore(self, keys: Array, values: Array) -> None:
        self.fill(self.pairs(keys, values))

    def fill(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        pairs = list(pairs)
        entries = dict(pairs)
        firsts: dict[Any, Any] = {}
        for key, value in pairs if self.fixed and len(entries) < len(pairs) else ():
            if key in firsts and firsts[key] != value:
                raise errors.FailedPreconditionError.of(
                    f"The key {shown(key)} is given twice, with the values {shown(firsts[key])} and {shown(value)}."
                )
            firsts[key] = value
        if self.fixed and self.stored not in (None, entries):
            raise errors.FailedPreconditionError.of(f"The table {self.name} is already initialized with other data.")
        self.stored = entries


def _table(ctx: Context, keys: DType, values: DType, shape: Any = (), fixed: bool = False) -> Array:
    return scalar(ctx.shared("table", lambda: Table(ctx.op.name, keys, values, shape, fixed)))


@in_both_forms("HashTable", "HashTableV2", "-> table_handle: @", shape=handle_shape, handle=True)
@in_both_forms("MutableHashTable", "MutableHashTableV2", "-> table_handle: @", shape=handle_shape, handle=True)
def table_of_scalars(
    xp: Arrays,
    *,
    ctx: Context,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    key_dtype: DType,
    value_dtype: DType,
) -> Array:
    return _table(ctx, key_dtype, value_dtype, fixed=ctx.op.type.startswith("HashTable"))


@in_both_forms(
    "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "-> table_handle: @", shape=handle_shape, handle=True
)
def table_of_tensors(
    xp: Arrays,
    *,
    ctx: Context,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: TensorShape = _SCALAR,
) -> Array:
    if value_shape.rank != 1:
        raise errors.invalid(f"A table's values are scalars or vectors, not of the shape {value_shape}.")
    return _table(ctx, key_dtype, value_dtype, value_shape.extents)


def _key_rank(op: Operation) -> int | None:
    """That of a dense table's keys, and None for another table."""
    source = op.inputs[0].op
    return len(source.inputs[0].extents or ()) if source.type == "MutableDenseHashTableV2" else None


def _found_shape(op: Operation) -> Shape:
    _, keys, default = (tensor.extents for tensor in op.inputs)
    return None if keys is None or default is None else keys[: len(keys) - (_key_rank(op) or 0)] + default


@in_both_forms(
    "LookupTableFind",
    "LookupTableFindV2",
    "table_handle: @, keys: Tin, default_value: Tout -> values: Tout",
    shape=_found_shape,
    differentiable=False,
)
def find(xp: Arrays, handle: Any, keys: Array, default_value: Array) -> Array:
    table: Table = held(handle)
    table.check_types(keys, default_value)
    values = table.find(keys, np.asarray(default_value, table.types[1]).reshape(table.value_shape))
    return values.reshape(table.batch_shape(keys) + table.value_shape)


@in_both_forms("LookupTableSize", "LookupTableSizeV2", "table_handle: @ -> size: int64", shape=scalars)
def size(xp: Arrays, handle: Any) -> Array:
    return np.array(len(held(handle).stored or ()), np.int64)


@in_both_forms(
    "LookupTableExport",
    "LookupTableExportV2",
    "table_handle: @ -> keys: Tkeys, values: Tvalues",
    shape=lambda op: [(None,) if _key_rank(op) is None else (None, None), None],
)
def export(xp: Arrays, handle: Any) -> Any:
    return held(handle).exported()


@in_both_forms(
    "InitializeTable",
    "InitializeTableV2",
    "table_handle: @, keys: Tkey, values: Tval ->",
    shape=lambda op: merge(op.inputs[1].extents, op.inputs[2].extents),
)
@in_both_forms("LookupTableImport", "LookupTableImportV2", "table_handle: @, keys: Tin, values: Tout ->")
def fill(xp: Arrays, handle: Any, keys: Array, values: Array) -> None:
    held(handle).restore(keys, values)


def _changeable(handle: Any) -> Table:
    table: Table = held(handle)
    if table.fixed:
        raise errors.UnimplementedError.of(f"The table {table.name} cannot change; use a MutableHashTable.")
    return table


@in_both_forms("LookupTableInsert", "LookupTableInsertV2", "table_handle: @, keys: Tin, values: Tout ->")
def insert(xp: Arrays, handle: Any, keys: Array, values: Array) -> None:
    table = _changeable(handle)
    table.insert(table.pairs(keys, values))


@host_op("LookupTableRemoveV2", "table_handle: resource, keys: Tin ->", stateful=True)
def remove(xp: Arrays, handle: Any, keys: Array) -> None:
    table = _changeable(handle)
    table.check_types(keys)
    table.remove(table.keys_in(keys))


def _vocabulary_lines(path: str, count: int) -> list[bytes]:
    lines = list(islice(text_files.lines(path), None if count < 0 else count))
    while lines and not lines[-1]:
        lines.pop()
    if b"" in lines:
        raise errors.invalid(f"Line {lines.index(b'') + 1} of {path} is empty, which would shift every id; remove it.")
    if len(lines) < count:
        raise errors.invalid(f"vocab_size is {count}, but {path} has only {len(lines)} lines.")
    return lines


@in_both_forms("InitializeTableFromTextFile", "InitializeTableFromTextFileV2", "table_handle: @, filename: string ->")
def fill_from_file(
    xp: Arrays,
    handle: Any,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: bytes = b"\t",
) -> None:
    table: Table = held(handle)
    if table.stored is not None:
        return
    path = paths.local_path(os.fsdecode(only(filename, "filename")))
    lines = _vocabulary_lines(path, vocab_size)

    def entry(number: int, line: bytes, index: int, dtype: Any) -> Any:
        if index != WHOLE_LINE:
            fields = line.split(delimiter)
            if index >= len(fields):
                raise errors.invalid(
                    f"Line {number} of {path} has no column {index} when split at {shown(delimiter)}: {shown(line)}."
                )
            line = fields[index]
        return line if dtype.kind == "O" else from_text(line, dtype, f"Line {number} of {path}").item()

    def column(index: int, dtype: Any) -> Iterable[Any]:
        if index == LINE_NUMBER:
            return range(len(lines))
        if index == WHOLE_LINE and dtype.kind == "O":
            return lines
        return (entry(number, line, index, dtype) for number, line in enumerate(lines, 1))

    table.fill(zip(*map(column, (key_index, value_index), table.types)))
