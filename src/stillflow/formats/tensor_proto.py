"""Shapes and arrays as TensorShapeProto and TensorProto."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.core import dtypes
from stillflow.core.attrs import to_bytes
from stillflow.core.dtypes import DType
from stillflow.core.shapes import Shape, is_static, plain_shape
from stillflow.formats import coding, protos

MAX_MESSAGE_BYTES = 2**31 - 1
# One value repeated takes no memory until it runs, so it may describe more than a message could hold.
MAX_REPEATED_BYTES = 2**35
MAX_RANK = 64

# The field that lists each type's values, and the type of the numbers in it. All others are in int_val.
_VALUE_FIELDS = {
    dtypes.float32: ("float_val", "float32"),
    dtypes.float64: ("double_val", "float64"),
    dtypes.float16: ("half_val", "uint16"),
    dtypes.bfloat16: ("half_val", "uint16"),
    dtypes.complex64: ("scomplex_val", "float32"),
    dtypes.complex128: ("dcomplex_val", "float64"),
    dtypes.int64: ("int64_val", "int64"),
    dtypes.uint32: ("uint32_val", "uint32"),
    dtypes.uint64: ("uint64_val", "uint64"),
    dtypes.bool: ("bool_val", "bool"),
    dtypes.string: ("string_val", "object"),
}
_ALWAYS_LISTED = {dtypes.string, dtypes.bool, dtypes.float16, dtypes.bfloat16, dtypes.uint16, *dtypes.COMPLEX}


def _value_field(dtype: DType) -> tuple[str, Any]:
    if not dtype.is_numpy_compatible:
        raise TypeError(f"A tensor of type {dtype.name} cannot be stored as a constant.")
    return _VALUE_FIELDS.get(dtype, ("int_val", dtype.numpy))


def write_shape(proto: Any, shape: Shape) -> None:
    proto.SetInParent()
    if shape is None:
        proto.unknown_rank = True
    for extent in shape or ():
        proto.dim.add(size=-1 if extent is None else extent)


def shape_to_proto(shape: Shape) -> Any:
    proto = protos.TensorShapeProto()
    write_shape(proto, shape)
    return proto


def static_shape(proto: Any) -> tuple[int, ...]:
    """The extents of a stored tensor, which must all be known."""
    shape: Any = plain_shape(proto)
    if not is_static(shape):
        raise ValueError("its shape has an unknown extent")
    if len(shape) > MAX_RANK:
        raise ValueError(f"it has {len(shape)} dimensions, and the limit is {MAX_RANK}")
    return shape


def write_values(proto: Any, array: np.ndarray, dtype: DType) -> None:
    """Lists the elements of `array` in the typed field of a TensorProto."""
    field, storage = _value_field(dtype)
    flat = np.ascontiguousarray(array, dtype.numpy).reshape(-1)
    getattr(proto, field).extend(map(to_bytes, flat) if dtype is dtypes.string else flat.view(storage).tolist())


def write_tensor(proto: Any, array: np.ndarray, dtype: DType | None = None) -> None:
    """Fills an empty TensorProto, in the fields that TensorFlow would choose."""
    dtype = dtypes.as_dtype(dtype or array.dtype).base_dtype
    proto.dtype = dtype.as_datatype_enum
    write_shape(proto.tensor_shape, array.shape)
    if array.size == 0:
        return
    if all(stride == 0 or extent == 1 for stride, extent in zip(array.strides, array.shape)):
        write_values(proto, array.flat[:1], dtype)
    elif array.nbytes > MAX_MESSAGE_BYTES:
        raise ValueError("A constant cannot be larger than 2GB. Hold it in a variable, and feed its initial value.")
    elif dtype in _ALWAYS_LISTED:
        write_values(proto, array, dtype)
    else:
        proto.tensor_content = np.asarray(array, dtype.numpy).tobytes()


def array_to_proto(array: Any, dtype: DType | None = None) -> Any:
    proto = protos.TensorProto()
    write_tensor(proto, np.asarray(array, object if isinstance(array, bytes | str) else None), dtype)
    return proto


def read_values(proto: Any, dtype: DType) -> np.ndarray:
    """The elements that a TensorProto holds, flat."""
    field, storage = _value_field(dtype)
    content = proto.tensor_content
    if content and dtype is dtypes.string:
        return _packed_strings(content, math.prod(static_shape(proto.tensor_shape)))
    if content:
        if len(content) % dtype.size:
            raise ValueError(f"its {len(content)} bytes are no whole number of {dtype.name} values")
        return np.frombuffer(content, dtype.numpy)
    listed = getattr(proto, field)
    if dtype is dtypes.string:
        return np.fromiter(listed, object, len(listed))
    numbers = np.array(listed, np.int32 if field in ("int_val", "half_val") else storage)
    return numbers.astype(storage, copy=False).view(dtype.numpy)


def _packed_strings(content: bytes, count: int) -> np.ndarray:
    lengths, start = coding.read_varints(content, count)
    return coding.split_strings(content, start, lengths)


def padding_bytes(proto: Any) -> int:
    """The memory that reading a TensorProto takes beyond what the message holds."""
    dtype = dtypes.as_dtype(proto.dtype).base_dtype
    listed = len(getattr(proto, _value_field(dtype)[0])) // (2 if dtype.is_complex else 1)
    return (math.prod(static_shape(proto.tensor_shape)) - listed) * dtype.size if listed > 1 else 0


def proto_to_array(proto: Any) -> np.ndarray:
    """The read-only array that a TensorProto describes. Missing values repeat the last one given, or are zero."""
    dtype = dtypes.as_dtype(proto.dtype).base_dtype
    shape = static_shape(proto.tensor_shape)
    count = math.prod(shape)
    values = read_values(proto, dtype)
    if values.size == count:
        array = values.reshape(shape)
    elif count and (values.size > count or proto.tensor_content):
        raise ValueError(f"it holds {values.size} values, but its shape {list(shape)} has {count}")
    else:
        limit = MAX_REPEATED_BYTES if values.size <= 1 else MAX_MESSAGE_BYTES
        if count * dtype.size > limit:
            raise ValueError(
                f"its shape {list(shape)} declares {count * dtype.size / 2**30:,.0f} GiB of {dtype.name}, "
                f"and the limit for a constant is {limit / 2**30:.0f} GiB"
            )
        last = values[-1:] if values.size else np.array([b"" if dtype is dtypes.string else 0], dtype.numpy)
        array = np.broadcast_to(last.reshape(()), shape)
        if values.size > 1 and count:
            array = array.copy()
            array.reshape(-1)[: values.size] = values
    array.flags.writeable = False
    return array
