"""What fills a lookup table: tensors, or the lines of a file."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from stillflow.api.flow import grouping
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import DTypeLike, PathLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys, name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.text.tables import InitializableLookupTableBase


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """An op that fills every lookup table built so far. Run it once in each session, before any lookup."""
    return grouping.group(*scopes.get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


def outside_control_flow() -> AbstractContextManager[Any]:
    return scopes.init_scope() if get_default_graph().building.flow_context else nullcontext()


class TextFileIndex:
    """Stand-ins for a column's number: the whole line, or the line's number from 0."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class TableInitializerBase:
    """The source of a table's contents. A subclass defines `initialize`."""

    _shared_name = ""

    def __init__(self, key_dtype: DTypeLike, value_dtype: DTypeLike) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    def initialize(self, table: InitializableLookupTableBase) -> Operation:
        """The op that fills `table`, which `tables_initializer` also runs."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize().")

    def _check_types(self, table: Any) -> None:
        own = (self.key_dtype.base_dtype, self.value_dtype.base_dtype)
        if own != (table.key_dtype, table.value_dtype):
            raise TypeError(f"The table maps {table.key_dtype!r} to {table.value_dtype!r}, but is given {own}.")


class KeyValueTensorInitializer(TableInitializerBase):
    """Fills a table from a vector of keys and a vector of their values."""

    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        with outside_control_flow():
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self._name = name
        super().__init__(self._keys.dtype.base_dtype, self._values.dtype.base_dtype)

    def initialize(self, table: InitializableLookupTableBase) -> Operation:
        """The op that puts the keys and values in `table`, which `tables_initializer` also runs."""
        self._check_types(table)
        with name_scope(self._name, "key_value_init", [table.resource_handle]):
            self._keys.shape.assert_is_compatible_with(self._values.shape)
            fill = raw.LookupTableImportV2(table.resource_handle, self._keys, self._values)
        scopes.add_to_collection(GraphKeys.TABLE_INITIALIZERS, fill)
        return fill


class TextFileInitializer(TableInitializerBase):
    """Fills a table with one entry for each line of a file, or for its first `vocab_size` lines.

    Each index is a column's number or a `TextFileIndex`. Unlike in 1.15, a BOM and blank lines at the end are dropped.
    """

    def __init__(
        self,
        filename: PathLike | Tensor | None,
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        if isinstance(filename, str | bytes | None) and not filename:
            raise ValueError("A vocabulary's file name must not be empty.")
        for role, index, dtype in (("key", key_index, self.key_dtype), ("value", value_index, self.value_dtype)):
            if index < TextFileIndex.WHOLE_LINE:
                raise ValueError(f"{role}_index must be a column, WHOLE_LINE or LINE_NUMBER, not {index}.")
            numbers = role == "key" and dtype.is_integer
            if index == TextFileIndex.WHOLE_LINE and dtype is not dtypes.string and not numbers:
                raise ValueError(f"A {role} that is a whole line must be a string, not {dtype.name}.")
            if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
                raise ValueError(f"A {role} that is a line number must be int64, not {dtype.name}.")
        if vocab_size is not None and vocab_size < 1:
            raise ValueError(f"vocab_size must be positive or None, not {vocab_size}.")
        self._name = name
        self._layout = dict(key_index=key_index, value_index=value_index, vocab_size=vocab_size, delimiter=delimiter)  # noqa: C408
        parts = [filename, *([vocab_size] if vocab_size else []), key_index, value_index]
        self._shared_name = "_".join(map(str, ["hash_table", *parts]))
        with scopes.init_scope(), scopes.device("CPU"):
            self._filename = convert_to_tensor(filename, dtypes.string, "asset_path")

    def initialize(self, table: InitializableLookupTableBase) -> Operation:
        """The op that reads the file into `table`. A constant file name becomes an asset of the graph."""
        self._check_types(table)
        with name_scope(self._name, "text_file_init", [table.resource_handle]):
            fill = raw.InitializeTableFromTextFileV2(table.resource_handle, self._filename, **self._layout)
        scopes.add_to_collection(GraphKeys.TABLE_INITIALIZERS, fill)
        if self._filename.op.type == "Const":
            scopes.add_to_collection(GraphKeys.ASSET_FILEPATHS, self._filename)
        return fill


class TextFileStringTableInitializer(TextFileInitializer):
    """Fills a table from int64 ids to strings: by default, from each line's number to its text."""

    def __init__(
        self,
        filename: PathLike | Tensor | None,
        key_column_index: int = TextFileIndex.LINE_NUMBER,
        value_column_index: int = TextFileIndex.WHOLE_LINE,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str = "text_file_string_table_init",
    ) -> None:
        super().__init__(
            filename, dtypes.int64, key_column_index, dtypes.string, value_column_index, vocab_size, delimiter, name
        )


class TextFileIdTableInitializer(TextFileInitializer):
    """Fills a table from words to int64 ids: by default, from each line's text to its number."""

    def __init__(
        self,
        filename: PathLike | Tensor | None,
        key_column_index: int = TextFileIndex.WHOLE_LINE,
        value_column_index: int = TextFileIndex.LINE_NUMBER,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str = "text_file_id_table_init",
        key_dtype: DTypeLike = dtypes.string,
    ) -> None:
        super().__init__(
            filename, key_dtype, key_column_index, dtypes.int64, value_column_index, vocab_size, delimiter, name
        )
