"""`constant` and `convert_to_tensor`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.core import dtypes, late
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import DTypeLike
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.tensor import Tensor
from stillflow.core.values import HoldsTensors, fit_shape, to_array

Conversion = Callable[..., Any]
_CONVERSIONS: list[tuple[int, Any, Conversion]] = []


def constant(
    value: Any,
    dtype: DTypeLike | None = None,
    shape: TensorShape | Sequence[int | Dimension] | None = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """A tensor whose value is stored in the graph.

    Python floats become float32, and ints int32 if they fit. With `shape`, the elements are laid out in row order, and
    the last fills any that are left.
    """
    dtype = None if dtype is None else as_dtype(dtype).base_dtype
    if dtype is None and type(value) is np.ndarray and value.dtype.names:
        dtype = as_dtype(value.dtype)
    array = to_array(value, dtype)
    if shape is not None:
        extents = tuple(int(extent) for extent in shape)
        if verify_shape and array.shape != extents:
            raise TypeError(f"Expected Tensor's shape: {extents}, got {array.shape}.")
        array = fit_shape(array, extents)
    array.flags.writeable = False
    dtype = dtype or as_dtype(array.dtype)
    graph = get_default_graph()
    name = graph.scoped_name(name or "Const")
    return graph.add_op("Const", [], [dtype], name, {"dtype": dtype, "value": array}).outputs[0]


def register_tensor_conversion_function(
    base_type: type | tuple[type, ...], conversion_func: Conversion, priority: int = 100
) -> None:
    """Lets values of `base_type` serve as tensors. Functions with a lower `priority` are tried first.

    `conversion_func` takes the value and the keywords `dtype`, `name` and `as_ref`, and may give NotImplemented.
    """
    if not all(isinstance(kind, type) for kind in (base_type if isinstance(base_type, tuple) else [base_type])):
        raise TypeError(f"base_type takes a class, or several in a tuple, not {base_type!r}.")
    if not callable(conversion_func):
        raise TypeError("conversion_func must be callable.")
    _CONVERSIONS.append((priority, base_type, conversion_func))
    _CONVERSIONS.sort(key=lambda entry: entry[0])


def _convert(value: Any, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    for _, kind, conversion in _CONVERSIONS:
        if isinstance(value, kind):
            tensor = conversion(value, dtype=dtype, name=name, as_ref=as_ref)
            if tensor is not NotImplemented:
                return tensor
    try:
        return constant(value, dtype, name=name)
    except HoldsTensors:
        if not isinstance(value, list | tuple):
            raise
    return late.pack_nested(value, dtype, name or "packed")


def to_tensor(
    value: Any,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    as_ref: bool = False,
    preferred_dtype: DTypeLike | None = None,
) -> Tensor:
    """`convert_to_tensor`, which can also ask a variable for its reference."""
    if dtype is not None:
        dtype = as_dtype(dtype)
    if not isinstance(value, Tensor):
        if dtype is None and preferred_dtype is not None:
            try:
                return _convert(value, as_dtype(preferred_dtype), name, as_ref)
            except (TypeError, ValueError):
                pass
        value = _convert(value, dtype, name, as_ref)
    if dtype is not None and dtype.base_dtype is not value.dtype.base_dtype:
        raise ValueError(f"Tensor conversion requested dtype {dtype.name} for {value!r}; use tf.cast to change a type.")
    return value


def convert_to_tensor(
    value: Any,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
) -> Tensor:
    """A tensor for a tensor, a variable, an array, a number, a string or nested lists of them.

    It never casts a tensor: another `dtype` is an error. `dtype_hint`, or `preferred_dtype`, is used only if the value
    fits it.
    """
    if preferred_dtype is not None and dtype_hint is not None:
        raise ValueError("Cannot specify both 'dtype_hint' and 'preferred_dtype'")
    return to_tensor(value, dtype, name, preferred_dtype=preferred_dtype or dtype_hint)


def convert_n_to_tensor(
    values: Sequence[Any],
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
) -> list[Tensor]:
    """A list with a tensor for each of `values`."""
    return [
        to_tensor(value, dtype, name and f"{name}_{index}", preferred_dtype=preferred_dtype)
        for index, value in enumerate(values)
    ]


def _from_shape(value: TensorShape | Dimension, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    is_shape = isinstance(value, TensorShape)
    if not TensorShape(value).is_fully_defined():
        raise ValueError(
            f"Cannot convert the partly unknown {value!r} to a tensor; use tf.shape(x) instead of x.shape."
        )
    if dtype not in (None, dtypes.int32, dtypes.int64):
        raise TypeError(f"Cannot convert a {type(value).__name__} to dtype: {dtype}")
    extents = TensorShape(value).as_list()
    is_wide = is_shape and max(extents, default=0) >= 2**31
    if is_wide and dtype is dtypes.int32:
        raise ValueError(f"The shape {value} does not fit int32; convert it to int64.")
    dtype = dtype or (dtypes.int64 if is_wide else dtypes.int32)
    return constant(extents if is_shape else extents[0], dtype, name=name or "shape_as_tensor")


register_tensor_conversion_function((TensorShape, Dimension), _from_shape)
