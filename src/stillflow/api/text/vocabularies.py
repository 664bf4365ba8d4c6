"""Tables between words and ids, as `lookup_ops` and `tf.contrib.lookup` build them."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.math import elementwise
from stillflow.api.text.table_initializers import (
    KeyValueTensorInitializer,
    TextFileIdTableInitializer,
    TextFileIndex,
    TextFileStringTableInitializer,
)
from stillflow.api.text.tables import FastHashSpec, HasherSpec, IdTableWithHashBuckets, StaticHashTable
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import PathLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor


def _stored_type(dtype: DType) -> DType:
    if not dtype.is_integer and dtype.base_dtype is not dtypes.string:
        raise TypeError(f"A vocabulary holds integers or strings, not {dtype.name}.")
    return dtypes.int64 if dtype.is_integer else dtypes.string


def _with_buckets(table: StaticHashTable, count: int, hasher_spec: HasherSpec, dtype: DType) -> Any:
    if count < 0:
        raise ValueError(f"num_oov_buckets must be at least 0, not {count}.")
    return IdTableWithHashBuckets(table, count, hasher_spec, key_dtype=dtype) if count else table


def _ids_of(words: Tensor) -> Tensor:
    return elementwise.cast(creation.range(shaping.size(words)), dtypes.int64)


def index_table_from_file(
    vocabulary_file: PathLike | Tensor | None = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: DType = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> StaticHashTable | IdTableWithHashBuckets:
    """A table from each line of a file to its number, from 0.

    Run `tables_initializer()` before using it. An unknown word gets one of `num_oov_buckets` further ids by its hash,
    or else `default_value`.
    """
    layout = (key_column_index, value_column_index, vocab_size, delimiter)
    with name_scope(name, "string_to_index"), name_scope("hash_table"):
        initializer = TextFileIdTableInitializer(vocabulary_file, *layout, "table_init", _stored_type(key_dtype))
        return _with_buckets(StaticHashTable(initializer, default_value), num_oov_buckets, hasher_spec, key_dtype)


def index_table_from_tensor(
    vocabulary_list: TensorLike,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DType = dtypes.string,
    name: str | None = None,
) -> StaticHashTable | IdTableWithHashBuckets:
    """A table from each word of a vector to its position.

    Run `tables_initializer()` before using it. An unknown word gets one of `num_oov_buckets` further ids by its hash,
    or else `default_value`.
    """
    stored = _stored_type(dtype)
    with name_scope(name, "string_to_index"):
        words = convert_to_tensor(vocabulary_list)
        if (dtypes.int64 if words.dtype.is_integer else words.dtype.base_dtype) is not stored:
            raise ValueError(f"The vocabulary holds {words.dtype.name}, but dtype is {dtype.name}.")
        ids = _ids_of(words)
        with name_scope("hash_table"):
            initializer = KeyValueTensorInitializer(elementwise.cast(words, stored), ids, name="table_init")
            return _with_buckets(StaticHashTable(initializer, default_value), num_oov_buckets, hasher_spec, dtype)


def index_to_string_table_from_file(
    vocabulary_file: PathLike | Tensor,
    vocab_size: int | None = None,
    default_value: str = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    """A table from int64 line numbers to the lines of a file, and from other ids to `default_value`."""
    layout = (key_column_index, value_column_index, vocab_size, delimiter)
    with name_scope(name, "index_to_string"):
        return StaticHashTable(TextFileStringTableInitializer(vocabulary_file, *layout, "table_init"), default_value)


def index_to_string_table_from_tensor(
    vocabulary_list: TensorLike, default_value: str = "UNK", name: str | None = None
) -> StaticHashTable:
    """A table from int64 positions to the words of a vector, and from other ids to `default_value`."""
    with name_scope(name, "index_to_string"):
        words = convert_to_tensor(vocabulary_list, dtypes.string)
        return StaticHashTable(KeyValueTensorInitializer(_ids_of(words), words, name="table_init"), default_value)


def index_table_from_mapping(
    mapping: TensorLike,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DType = dtypes.string,
    name: str | None = None,
) -> StaticHashTable | IdTableWithHashBuckets:
    """A table from each word of the vector `mapping` to its position.

    An unknown word gets one of `num_oov_buckets` further ids by its hash, or else `default_value`.
    """
    return index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, dtype, name)


def index_to_string_table_from_mapping(
    mapping: TensorLike, default_value: str = "UNK", name: str | None = None
) -> StaticHashTable:
    """A table from int64 positions to the words of the vector `mapping`, and from other ids to `default_value`."""
    return index_to_string_table_from_tensor(mapping, default_value, name)


def string_to_index_table_from_file(
    vocabulary_file: PathLike | Tensor | None = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    name: str | None = None,
) -> StaticHashTable | IdTableWithHashBuckets:
    """The older name of `index_table_from_file`: a table from each line of a file to its number."""
    return index_table_from_file(vocabulary_file, num_oov_buckets, vocab_size, default_value, hasher_spec, name=name)


def string_to_index_table_from_tensor(
    mapping: TensorLike,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    name: str | None = None,
) -> StaticHashTable | IdTableWithHashBuckets:
    """The older name of `index_table_from_tensor`: a table from each word of `mapping` to its position."""
    with name_scope(name, "string_to_index") as scope:
        mapping = convert_to_tensor(mapping)
    return index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, name=scope)


def string_to_index(
    tensor: Tensor | SparseTensor, mapping: TensorLike, default_value: int = -1, name: str | None = None
) -> Tensor | SparseTensor:
    """Each word's position in `mapping`, or `default_value`. It builds a table, so run `tables_initializer()` first."""
    return index_table_from_tensor(mapping, default_value=default_value, name=name).lookup(tensor)


def index_to_string(
    tensor: Tensor | SparseTensor, mapping: TensorLike, default_value: str = "UNK", name: str | None = None
) -> Tensor | SparseTensor:
    """The word of `mapping` at each int64 id, or `default_value`.

    It builds a table, so run `tables_initializer()` first.
    """
    return index_to_string_table_from_tensor(mapping, default_value, name).lookup(tensor)
