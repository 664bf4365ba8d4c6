"""The table whose keys may be vectors, and whose checkpoints are TensorFlow's array of buckets."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import DType
from stillflow.core.shapes import TensorShape
from stillflow.ops.buckets import string_to_hash_bucket
from stillflow.ops.context import Context
from stillflow.ops.elements import handle_shape
from stillflow.ops.lookup import Table
from stillflow.ops.string_tensors import host_op, items, scalar, shape_of, vector

_WORD = 2**64
_SCALAR = TensorShape(())


def _hash(key: tuple[Any, ...], buckets: int) -> int:
    """The bucket at which TensorFlow starts to look for a key."""
    parts = list(key)
    if isinstance(key[0], bytes):
        # The hash comes only as a remainder. Those by two numbers with no common factor give all its 64 bits.
        low, odd = (string_to_hash_bucket(NUMPY, np.array(key, object), num_buckets=n).tolist() for n in (2**62, 5))
        parts = [next(x for x in range(a, _WORD, 2**62) if x % 5 == b) for a, b in zip(low, odd)]
    if len(parts) == 1:
        return parts[0] % buckets
    return reduce(lambda a, b: (a ^ (b + 0x9E3779B97F4A7800 + (a << 10) + (a >> 4))) % _WORD, parts, 0) % buckets


class _DenseTable(Table):
    """Entries are kept by tuples. Only an export lays them out in buckets."""

    def __init__(self, ctx: Context, empty: Array, deleted: Array) -> None:
        attrs = ctx.op.attrs
        super().__init__(
            ctx.op.name, ctx.op.inputs[0].dtype.base_dtype, attrs["value_dtype"], attrs["value_shape"].extents, False
        )
        self.key_shape, self._buckets, self._load = (
            shape_of(empty),
            attrs["initial_num_buckets"],
            attrs["max_load_factor"],
        )
        # These keep their buckets, marked as deleted, until the room is needed.
        self._removed: list[tuple[Any, Any]] = []
        self._empty, self._deleted = tuple(items(empty)), tuple(items(deleted))
        if len(self.key_shape) > 1 or len(self.value_shape) > 1 or shape_of(deleted) != self.key_shape:
            raise errors.invalid("Keys and values are scalars or vectors, and empty_key has the shape of deleted_key.")
        if self._empty == self._deleted:
            raise errors.invalid("empty_key and deleted_key must differ.")
        if self._buckets < 4 or self._buckets.bit_count() > 1 or not 0 < self._load < 1:
            raise errors.invalid("initial_num_buckets is a power of 2 from 4 up, and max_load_factor between 0 and 1.")

    def _rows(self, keys: Array) -> list[tuple[Any, ...]]:
        return list(map(tuple, vector(keys).reshape(-1, len(self._empty)).tolist()))

    def batch_shape(self, keys: Array) -> tuple[int, ...]:
        shape = shape_of(keys)
        if self.key_shape and shape[-1:] != self.key_shape:
            raise errors.invalid(
                f"The keys of {self.name} have the shape [..., {self.key_shape[0]}], not {list(shape)}."
            )
        return shape[: len(shape) - len(self.key_shape)]

    def keys_in(self, keys: Array) -> list[Any]:
        self.batch_shape(keys)
        rows = self._rows(keys)
        if self._empty in rows or self._deleted in rows:
            raise errors.invalid(f"The empty_key and the deleted_key of {self.name} cannot be used as keys.")
        return rows

    def find(self, keys: Array, default: Array) -> Array:
        missing = default.tolist()
        return np.array([self.entries.get(key, missing) for key in self.keys_in(keys)], self.types[1])

    def insert(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        pairs = list(pairs)
        if len(self.entries) + len(self._removed) + len(pairs) > self._buckets * self._load:
            self._removed.clear()
        while len(self.entries) + len(pairs) > self._buckets * self._load:
            self._buckets *= 2
        super().insert(pairs)

    def remove(self, keys: Iterable[Any]) -> None:
        self._removed += [(key, self.entries.pop(key)) for key in keys if key in self.entries]

    def exported(self) -> tuple[Array, Array]:
        size, entries = self._buckets, self.entries.copy()
        keys = np.array([self._empty], self.types[0]).repeat(size, 0)
        values = np.full([size, *(self.value_shape or [1])], b"" if self.types[1].hasobject else 0, self.types[1])
        taken: set[int] = set()
        for index, (key, value) in enumerate([*entries.items(), *self._removed]):
            first = _hash(key, size)
            place = next(at for step in count() if (at := (first + step * (step + 1) // 2) % size) not in taken)
            taken.add(place)
            keys[place], values[place] = key if index < len(entries) else self._deleted, value
        return keys, values

    def restore(self, keys: Array, values: Array) -> None:
        self.check_types(keys, values)
        rows = self._rows(keys)
        pairs = zip(rows, values.reshape(len(rows), *self.value_shape).tolist())
        self.stored = {key: value for key, value in pairs if key not in (self._empty, self._deleted)}
        self._removed.clear()
        self._buckets = max(4, 1 << (len(rows) - 1).bit_length())


@host_op(
    "MutableDenseHashTableV2",
    "empty_key: key_dtype, deleted_key: key_dtype -> table_handle: resource",
    shape=handle_shape,
    stateful=True,
)
def dense_table(
    xp: Arrays,
    empty_key: Array,
    deleted_key: Array,
    *,
    ctx: Context,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    value_dtype: DType,
    value_shape: TensorShape = _SCALAR,
    initial_num_buckets: int = 131072,
    max_load_factor: float = 0.8,
) -> Array:
    return scalar(ctx.shared("table", lambda: _DenseTable(ctx, empty_key, deleted_key)))
