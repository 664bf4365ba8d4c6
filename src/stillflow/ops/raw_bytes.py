"""Ops on whole files, and on strings that hold binary data."""

from __future__ import annotations

import os
import zlib
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.formats import paths, protos, records, staging, tensor_proto
from stillflow.ops.context import Context
from stillflow.ops.known_values import known_int
from stillflow.ops.shape_rules import same_shape, scalars, with_rank
from stillflow.ops.string_tensors import each, host_op, items, only, scalar, shape_of, shown, strings


def _decoded_shape(op: Operation) -> Shape:
    shape, length = op.inputs[0].extents, known_int(op.inputs[1]) if len(op.inputs) > 1 else None
    return None if shape is None else (*shape, length and length // op.attrs["out_type"].size)


@host_op("DecodeRaw", "bytes: string -> output: out_type", shape=_decoded_shape)
def decode_raw(xp: Arrays, data: Array, *, out_type: DType, little_endian: bool = True) -> Array:
    texts, dtype = items(data), out_type.numpy
    lengths = set(map(len, texts)) or {0}
    if len(lengths) > 1 or max(lengths) % dtype.itemsize:
        raise errors.invalid(
            f"To be read as {out_type.name}, the strings need one length that is a multiple of {dtype.itemsize}, "
            f"but they have {sorted(lengths)[:8]} bytes."
        )
    values = np.frombuffer(b"".join(texts), dtype).reshape(*shape_of(data), max(lengths) // dtype.itemsize)
    return values.copy() if little_endian else values.byteswap()


@host_op("DecodePaddedRaw", "input_bytes: string, fixed_length: int32 -> output: out_type", shape=_decoded_shape)
def decode_padded_raw(xp: Arrays, data: Array, length: Array, *, out_type: DType, little_endian: bool = True) -> Array:
    size = only(length, "fixed_length")
    if size < 1:
        raise errors.invalid(f"fixed_length must be positive, not {size}.")
    fitted = each(lambda text: text[:size].ljust(size, b"\0"), data)
    return decode_raw(xp, fitted, out_type=out_type, little_endian=little_endian)


@host_op("DecodeCompressed", "bytes: string -> output: string", shape=same_shape)
def decode_compressed(xp: Arrays, data: Array, *, compression_type: str = "") -> Array:
    bits = records.window_bits_for(compression_type)
    try:
        return data if bits is None else each(lambda text: zlib.decompress(text, bits), data)
    except zlib.error as error:
        raise errors.DataLossError.of(f"The data is not compressed as {compression_type}: {error}.") from None


@host_op("SerializeTensor", "tensor: T -> serialized: string", shape=scalars)
def serialize_tensor(xp: Arrays, tensor: Array, *, ctx: Context) -> Array:
    dtype = ctx.op.attrs["T"]
    tensor, proto = np.asarray(tensor, dtype.numpy), protos.TensorProto(dtype=dtype.as_datatype_enum)
    tensor_proto.write_shape(proto.tensor_shape, tensor.shape)
    if tensor.dtype == object:
        proto.string_val.extend(items(tensor))
    else:
        proto.tensor_content = tensor.tobytes()
    return scalar(proto.SerializeToString())


@host_op("ParseTensor", "serialized: string -> output: out_type")
def parse_tensor(xp: Arrays, serialized: Array, *, out_type: DType) -> Array:
    from google.protobuf.message import DecodeError

    data = only(serialized, "serialized tensor")
    try:
        proto = protos.TensorProto.FromString(data)
    except DecodeError:
        raise errors.invalid(f"Could not parse {shown(data)} as a TensorProto.") from None
    if proto.dtype != out_type.as_datatype_enum:
        raise errors.invalid(f"The serialized tensor is a {protos.DataType.Name(proto.dtype)}, not {out_type.name}.")
    return tensor_proto.proto_to_array(proto)


def _content_shape(op: Operation) -> Any:
    return with_rank(op.inputs[0].extents, 0)


# Stateful, unlike in TensorFlow, so that no engine takes a file for a constant.
@host_op("ReadFile", "filename: string -> contents: string", shape=_content_shape, stateful=True)
def read_file(xp: Arrays, filename: Array) -> Array:
    with open(paths.local_path(only(filename, "filename")), "rb") as file:
        return scalar(file.read())


@host_op("WriteFile", "filename: string, contents: string ->", stateful=True)
def write_file(xp: Arrays, filename: Array, contents: Array) -> None:
    path = paths.local_path(only(filename, "filename"))
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    staging.write_file(path, only(contents, "contents"))


@host_op("MatchingFiles", "pattern: string -> filenames: string", shape=lambda op: (None,), stateful=True)
def matching_files(xp: Arrays, pattern: Array) -> Array:
    return strings(sorted(map(os.fsencode, paths.glob(items(pattern)))))
