"""Sparse tensors that wait in a session under integer keys, while the keys pass through a queue."""

from __future__ import annotations

from itertools import count
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.ops import sparse_storage
from stillflow.ops.context import Context
from stillflow.ops.string_tensors import host_op, items

_PARTS = "sparse_indices: int64, sparse_values: T, sparse_shape: int64"
_KEYS = count()


def _waiting(ctx: Context) -> dict[int, Array]:
    return ctx.shared("sparse tensors", dict)


def _store(ctx: Context, stored: Array) -> int:
    key = next(_KEYS)
    _waiting(ctx)[key] = stored
    return key


@host_op("AddSparseToTensorsMap", f"{_PARTS} -> sparse_handle: int64", shape=lambda op: (), stateful=True)
def add(xp: Arrays, *parts: Array, ctx: Context, container: str = "", shared_name: str = "") -> Array:
    return np.array(_store(ctx, sparse_storage.serialize(xp, *parts, out_type=dtypes.variant)), np.int64)


@host_op("AddManySparseToTensorsMap", f"{_PARTS} -> sparse_handles: int64", shape=lambda op: (None,), stateful=True)
def add_many(xp: Arrays, *parts: Array, ctx: Context, container: str = "", shared_name: str = "") -> Array:
    rows = sparse_storage.serialize_many(xp, *parts, out_type=dtypes.variant)
    return np.array([_store(ctx, row) for row in rows], np.int64)


@host_op(
    "TakeManySparseFromTensorsMap",
    "sparse_handles: int64 -> sparse_indices: int64, sparse_values: dtype, sparse_shape: int64",
    shape=lambda op: [(None, None), (None,), (None,)],
    stateful=True,
)
def take_many(
    xp: Arrays, keys: Array, *, ctx: Context, dtype: DType, container: str = "", shared_name: str = ""
) -> Any:
    waiting = _waiting(ctx)
    try:
        return sparse_storage.deserialize(xp, np.stack([waiting.pop(key) for key in items(keys)]), dtype=dtype)
    except KeyError as error:
        raise errors.invalid(f"No sparse tensor waits under the key {error}.") from None
