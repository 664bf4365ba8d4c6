"""A sparse tensor as three strings or variants, so that it can pass through queues and batching."""

from __future__ import annotations

from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.formats import protos, tensor_proto
from stillflow.ops.sparse_layout import check_parts, check_shapes, row_major, sparse_shapes
from stillflow.ops.string_tensors import host_op

_SERIALIZE = "sparse_indices: int64, sparse_values: T, sparse_shape: int64 -> serialized_sparse: out_type"
_RESTORED = "sparse_indices: int64, sparse_values: dtype, sparse_shape: int64"


@host_op("SerializeSparse", _SERIALIZE, shape=lambda op: (3,))
def serialize(xp: Arrays, *parts: Array, out_type: DType = dtypes.string) -> Array:
    stored = np.empty(3, object)
    for position, part in enumerate(parts):
        stored[position] = (
            tensor_proto.array_to_proto(part).SerializeToString() if out_type is dtypes.string else np.array(part)
        )
    return stored


@host_op("SerializeManySparse", _SERIALIZE, shape=lambda op: (None, 3))
def serialize_many(
    xp: Arrays, indices: Array, values: Array, shape: Array, *, out_type: DType = dtypes.string
) -> Array:
    check_parts(indices, values, shape)
    if len(shape) < 2:
        raise errors.invalid(f"A batch of sparse tensors needs a rank of 2 or more, not the shape {shape}.")
    order, stored = row_major(indices[:, :1]), np.empty((shape[0], 3), object)
    for row, (first, past) in enumerate(pairwise(indices[order, 0].searchsorted(np.arange(shape[0] + 1)))):
        entries = order[first:past]
        stored[row] = serialize(xp, indices[entries, 1:], values[entries], shape[1:], out_type=out_type)
    return stored


def _restored(item: Any) -> Array:
    if not isinstance(item, bytes):
        return item
    from google.protobuf.message import DecodeError

    try:
        return tensor_proto.proto_to_array(protos.TensorProto.FromString(item))
    except (DecodeError, TypeError):
        raise errors.invalid("The input is not what tf.serialize_sparse gives: a part is no TensorProto.") from None


@host_op("DeserializeSparse", f"serialized_sparse: Tserialized=string -> {_RESTORED}", shape=lambda op: sparse_shapes())
def deserialize(xp: Arrays, serialized_sparse: Array, *, dtype: DType) -> Any:
    if serialized_sparse.shape[-1:] != (3,) or not serialized_sparse.size:
        raise errors.invalid(f"Serialized sparse tensors have the shape [..., 3], not {serialized_sparse.shape}.")
    leading, parts = serialized_sparse.shape[:-1], serialized_sparse.reshape(-1, 3).T.tolist()
    if bytes in set(map(type, serialized_sparse.flat)):
        parts = [list(map(_restored, each)) for each in parts]
    if wrong := set(map(attrgetter("dtype"), parts[1])) - {np.dtype(dtype.numpy)}:
        raise errors.invalid(f"The sparse tensor holds {wrong.pop()}, but {dtype.name} was asked for.")
    if not leading:
        check_shapes(*(single := [each[0] for each in parts]))
        return single
    counts, shapes = list(map(len, parts[0])), np.array(parts[2])
    indices, values = map(np.concatenate, parts[:2])
    check_parts(indices, values, shapes.max(0))
    if counts != list(map(len, parts[1])) or (indices >= np.repeat(shapes, counts, 0)).any():
        for each in zip(*parts):
            check_parts(*each)
    places = np.repeat(np.indices(leading, np.int64).reshape(len(leading), len(counts)).T, counts, 0)
    return np.hstack([places, indices]), values, np.array([*leading, *shapes.max(0)], np.int64)


@host_op("DeserializeManySparse", f"serialized_sparse: string -> {_RESTORED}", shape=lambda op: sparse_shapes())
def deserialize_many(xp: Arrays, serialized_sparse: Array, *, dtype: DType) -> Any:
    return deserialize(xp, serialized_sparse, dtype=dtype)
