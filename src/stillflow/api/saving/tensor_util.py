"""`make_tensor_proto` and `make_ndarray`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.core.dtypes import as_dtype
from stillflow.core.kinds import DTypeLike, Message, TensorLike
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.values import to_array
from stillflow.formats import protos, tensor_proto


def _unwrapped(values: Any) -> Any:
    if isinstance(values, list):
        return list(map(_unwrapped, values))
    if not isinstance(values, tuple) or len(values) != 1:
        raise TypeError(f"A quantized value is a tuple of one integer, or part of a NumPy array, not {values!r}.")
    return values[0]


def make_tensor_proto(
    values: TensorLike,
    dtype: DTypeLike | None = None,
    shape: TensorShape | Sequence[int | Dimension] | None = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Message:
    """A TensorProto for an array, a scalar or nested lists, with types and shapes as `constant` takes them."""
    if verify_shape and allow_broadcast:
        raise ValueError("allow_broadcast and verify_shape are not both allowed.")
    if protos.is_message(values, "TensorProto"):
        return protos.adopt(values, protos.TensorProto)
    dtype = None if dtype is None else as_dtype(dtype).base_dtype
    if dtype and dtype.is_quantized and not isinstance(values, np.ndarray | np.generic):
        values = np.array(_unwrapped(values), dtype.numpy)
    if dtype is None and isinstance(values, list | tuple) and any(isinstance(each, Dimension) for each in values):
        raise TypeError("A Dimension is not a number; use its .value, or give a dtype.")
    array = to_array(values, dtype)
    dtype = dtype or as_dtype(array.dtype)
    extents = array.shape if shape is None else tuple(int(extent) for extent in shape)
    fits = array.size == math.prod(extents)
    if (verify_shape and extents != array.shape) or (allow_broadcast and not fits and array.shape not in ((), (1,))):
        raise TypeError(f"Expected Tensor's shape: {extents}, got {array.shape}.")
    if fits:
        return tensor_proto.array_to_proto(array.reshape(extents), dtype)
    if array.size > math.prod(extents):
        raise ValueError(f"{array.size} values do not fit the shape {list(extents)}. Give fewer, or a larger shape.")
    proto = protos.TensorProto(dtype=int(dtype), tensor_shape=tensor_proto.shape_to_proto(extents))
    tensor_proto.write_values(proto, array, dtype)
    return proto


def make_ndarray(tensor: Message) -> np.ndarray:
    """The value of a TensorProto, as a new array."""
    try:
        return np.array(tensor_proto.proto_to_array(tensor), order="C")
    except ValueError as error:
        raise ValueError(f"Cannot read the TensorProto: {error}.") from None
