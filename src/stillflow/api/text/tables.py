"""Lookup tables."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple, overload

from stillflow.api.array import gathering
from stillflow.api.math import elementwise
from stillflow.api.saving.saveables import SaveableObject, SaveSpec
from stillflow.api.text.table_initializers import TableInitializerBase, outside_control_flow
from stillflow.api.tracking.trackable import Trackable
from stillflow.core import dtypes, scopes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys, name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class LookupInterface(Trackable):
    """A map from keys of `key_dtype` to values of `value_dtype`, which lives in a session."""

    name: str
    resource_handle: Any

    def __init__(self, key_dtype: DTypeLike, value_dtype: DTypeLike) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries, as an int64 scalar."""
        with self._scope(name, "Size"):
            return raw.LookupTableSizeV2(self.resource_handle)

    def lookup(self, keys: Tensor, name: str | None = None) -> Tensor:
        """Each key's value, in the shape of `keys`."""
        raise NotImplementedError(f"{type(self).__name__} must define lookup().")

    def _scope(self, name: str | None, action: str) -> name_scope:
        return name_scope(name, f"{self.name}_{action}", [self.resource_handle])

    def _hold(self, handle: Tensor) -> None:
        self.resource_handle, self.name = handle, handle.op.name.rpartition("/")[2]

    def _exported(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        keys, values = raw.LookupTableExportV2(
            self.resource_handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype, name=name
        )
        return keys, values

    def _on_values(self, keys: Any, find: Callable[[Any], Tensor]) -> Any:
        if keys.dtype.base_dtype is not self.key_dtype:
            raise TypeError(f"The table's keys are {self.key_dtype.name}, not {keys.dtype.name}; use tf.cast.")
        if isinstance(keys, SparseTensor):
            return SparseTensor(keys.indices, find(keys.values), keys.dense_shape)
        return find(keys)


class InitializableLookupTableBase(LookupInterface):
    """A table that its `initializer` op fills once, and that does not change afterwards."""

    def __init__(self, default_value: TensorLike, initializer: TableInitializerBase) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype)
        self.default_value = convert_to_tensor(default_value, self.value_dtype)
        self.default_value.shape.assert_has_rank(0)
        with scopes.init_scope():
            self._hold(self._create_resource())
        with outside_control_flow():
            self.initializer = self.init = initializer.initialize(self)

    def _create_resource(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _create_resource().")

    @overload
    def lookup(self, keys: Tensor, name: str | None = None) -> Tensor: ...
    @overload
    def lookup(self, keys: SparseTensor, name: str | None = None) -> SparseTensor: ...
    def lookup(self, keys: Tensor | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
        """Each key's value, or the default if it has none.

        `keys` must be a tensor; a sparse one gives a sparse result.
        """

        def find(dense: Any) -> Tensor:
            with self._scope(name, "Lookup"):
                return raw.LookupTableFindV2(self.resource_handle, dense, self.default_value)

        return self._on_values(keys, find)


class HashTable(InitializableLookupTableBase):
    """A fixed table that gives `default_value` for unknown keys. Run `tables_initializer()` before using it."""

    def __init__(
        self,
        initializer: TableInitializerBase,
        default_value: TensorLike,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self._attrs = {"shared_name": shared_name, "name": name or "hash_table"}
        super().__init__(default_value, initializer)

    def _create_resource(self) -> Tensor:
        return raw.HashTableV2(key_dtype=self.key_dtype, value_dtype=self.value_dtype, **self._attrs)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All keys and their values, as two vectors."""
        with self._scope(name, "Export") as scope:
            keys, values = self._exported(None if isinstance(self, StaticHashTable) else scope)
        values.set_shape(keys.shape)
        return keys, values


class StaticHashTable(HashTable):
    """A fixed table that gives `default_value` for unknown keys. Run `tables_initializer()` before using it."""

    def __init__(self, initializer: TableInitializerBase, default_value: TensorLike, name: str | None = None) -> None:
        shared_name = initializer._shared_name or f"hash_table_{os.urandom(16).hex()}"
        super().__init__(initializer, default_value, shared_name, name)


class HasherSpec(NamedTuple):
    """The hash that puts unknown keys in buckets: "fasthash", "legacy", or "stronghash" with a `key`."""

    hasher: str
    key: Sequence[int] | None


FastHashSpec = HasherSpec("fasthash", None)
_HASH_OPS = {"fasthash": "Fast", "legacy": "", "stronghash": "Strong"}


class StrongHashSpec(HasherSpec):
    """Puts unknown keys in buckets by a keyed hash, whose `key` is two integers."""

    def __new__(cls, key: Sequence[int]) -> StrongHashSpec:
        if len(key) != 2:
            raise ValueError(f"The key must be two integers, not {len(key)}.")
        if not all(isinstance(part, Integral) for part in key):
            raise TypeError(f"The key must be two integers, not {key!r}.")
        return super().__new__(cls, "stronghash", key)


class IdTableWithHashBuckets(LookupInterface):
    """Gives a key that `table` lacks one of `num_oov_buckets` further ids, by its hash."""

    def __init__(
        self,
        table: InitializableLookupTableBase | None,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(key_dtype or (table.key_dtype if table else dtypes.string), dtypes.int64)
        stored = dtypes.int64 if self.key_dtype.is_integer else dtypes.string
        if not self.key_dtype.is_integer and self.key_dtype is not stored:
            raise TypeError(f"Keys must be integers or strings, not {self.key_dtype.name}.")
        if table and (table.key_dtype, table.value_dtype) != (stored, dtypes.int64):
            raise TypeError(f"The table must map {stored.name} to int64.")
        if not table and num_oov_buckets <= 0:
            raise ValueError("Without a table, num_oov_buckets must be positive.")
        if not isinstance(hasher_spec, HasherSpec):
            raise TypeError(f"hasher_spec must be a HasherSpec, not {hasher_spec!r}.")
        self._table, self._bucket_count, self._hasher = table, num_oov_buckets, hasher_spec
        self.resource_handle = table.resource_handle if table else None
        self.name = (name or (table.name if table else "hash_bucket")).rstrip("/").rpartition("/")[2]

    @property
    def initializer(self) -> Operation:
        """The op that fills the inner table, or does nothing if there is none."""
        if self._table:
            return self._table.initializer
        with name_scope("init"):
            return raw.NoOp()

    init = initializer

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, with the buckets, as an int64 scalar."""
        with self._scope(name, "Size"):
            return (self._table.size() if self._table else convert_to_tensor(0, dtypes.int64)) + self._bucket_count

    @overload
    def lookup(self, keys: Tensor, name: str | None = None) -> Tensor: ...
    @overload
    def lookup(self, keys: SparseTensor, name: str | None = None) -> SparseTensor: ...
    def lookup(self, keys: Tensor | SparseTensor, name: str | None = None) -> Tensor | SparseTensor:
        """Each key's int64 id. That of an unknown key is its bucket plus the size of the inner table."""
        return self._on_values(keys, lambda dense: self._ids(dense, name))

    def _ids(self, keys: Tensor, name: str | None) -> Tensor:
        table, (hasher, key) = self._table, self._hasher
        if table and keys.dtype.is_integer:
            keys = elementwise.cast(keys, dtypes.int64)
        if table and not self._bucket_count:
            return table.lookup(keys, name=name)
        if hasher not in _HASH_OPS:
            raise ValueError(f"The hasher must be one of {', '.join(_HASH_OPS)}, not {hasher!r}.")
        with self._scope(name, "Lookup"):
            texts = raw.AsString(keys) if keys.dtype.is_integer else keys
            build = getattr(raw, f"StringToHashBucket{_HASH_OPS[hasher]}")
            buckets = build(texts, num_buckets=self._bucket_count, key=key, name="hash_bucket")
            if not table:
                return buckets
            ids = table.lookup(keys)
            buckets = raw.Add(buckets, table.size())
            return gathering.where_v2(raw.NotEqual(ids, table.default_value), ids, buckets)


class StaticVocabularyTable(IdTableWithHashBuckets):
    """A fixed table of int64 ids, which hashes unknown keys to `num_oov_buckets` ids after the vocabulary's."""

    def __init__(
        self,
        initializer: TableInitializerBase | None,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be positive, not {num_oov_buckets}.")
        table = StaticHashTable(initializer, -1) if initializer else None
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


class MutableHashTable(LookupInterface):
    """A table that runs can change.

    Its values have the shape of `default_value`, a scalar or a vector. With `checkpoint`, a `Saver` saves and restores
    its contents.
    """

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: TensorLike,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        self._default = default = convert_to_tensor(default_value, value_dtype)
        attrs = {"key_dtype": key_dtype, "value_dtype": value_dtype, "use_node_name_sharing": checkpoint}
        if default.extents == ():
            self._hold(raw.MutableHashTableV2(name=name, **attrs))
        else:
            self._hold(raw.MutableHashTableOfTensorsV2(value_shape=default.shape, name=name, **attrs))
        self._offer_to_savers(name, checkpoint)

    def _offer_to_savers(self, name: str, checkpoint: bool) -> None:
        if checkpoint:
            self.saveable = _SaveableTable(self, name)
            scopes.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self.saveable)

    def lookup(self, keys: TensorLike, name: str | None = None) -> Tensor:
        """Each key's value, or the default if it has none: [*keys.shape, *default_value.shape]."""
        with self._scope(name, "lookup_table_find"):
            keys = convert_to_tensor(keys, self.key_dtype, "keys")
            return raw.LookupTableFindV2(self.resource_handle, keys, self._default)

    def insert(self, keys: TensorLike, values: TensorLike, name: str | None = None) -> Operation:
        """An op that stores the `values` under the `keys`, in place of any that were there."""
        with self._scope(name, "lookup_table_insert"):
            keys = convert_to_tensor(keys, self.key_dtype, "keys")
            values = convert_to_tensor(values, self.value_dtype, "values")
            return raw.LookupTableInsertV2(self.resource_handle, keys, values)

    def remove(self, keys: TensorLike, name: str | None = None) -> Operation:
        """An op that deletes the entries of those `keys` that the table has."""
        with self._scope(name, "lookup_table_remove"):
            return raw.LookupTableRemoveV2(self.resource_handle, convert_to_tensor(keys, self.key_dtype, "keys"))

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All keys as a vector, and their values along the first axis of a second tensor."""
        with self._scope(name, "lookup_table_export_values"):
            return self._exported()

    def _gather_saveables_for_checkpoint(self) -> dict[str, Any]:
        return {"table": lambda name: _SaveableTable(self, name)}


class DenseHashTable(MutableHashTable):
    """A mutable table whose keys may be vectors. `empty_key` and `deleted_key` mark buckets, and cannot be keys."""

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: TensorLike,
        empty_key: TensorLike,
        deleted_key: TensorLike,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        LookupInterface.__init__(self, key_dtype, value_dtype)
        self._default = convert_to_tensor(default_value, value_dtype, "default_value")
        handle = raw.MutableDenseHashTableV2(
            convert_to_tensor(empty_key, key_dtype, "empty_key"),
            convert_to_tensor(deleted_key, key_dtype, "deleted_key"),
            use_node_name_sharing=checkpoint,
            value_dtype=value_dtype,
            value_shape=self._default.shape,
            initial_num_buckets=initial_num_buckets,
            name=name,
        )
        self._hold(handle)
        self._offer_to_savers(name, checkpoint)

    insert_or_assign, erase = MutableHashTable.insert, MutableHashTable.remove


class _SaveableTable(SaveableObject):
    def __init__(self, table: MutableHashTable, name: str) -> None:
        keys, values = table.export()
        super().__init__(table, [SaveSpec(keys, "", f"{name}-keys"), SaveSpec(values, "", f"{name}-values")], name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        with name_scope(f"{self.op.name}_table_restore"):
            return raw.LookupTableImportV2(self.op.resource_handle, *restored_tensors)
