"""Placeholders, and tensors made from a shape or a rule."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Sequence
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np

from stillflow.api.array import packing, shaping
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.kinds import DTypeLike, FloatLike, IntLike, ShapeLike, Symbolic, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import Dimension, TensorShape, is_static, plain_shape
from stillflow.core.tensor import Operators, Tensor
from stillflow.ops import raw

_SMALLEST_FILL = 1000
_RANGE_TYPES = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]


def placeholder(dtype: DTypeLike, shape: ShapeLike | None = None, name: str | None = None) -> Tensor:
    """An input of the graph, which every run that needs it must feed.

    None in `shape` allows any extent; no shape at all allows any rank too.
    """
    return raw.Placeholder(dtype=dtype, shape=shape, name=name)


def placeholder_with_default(input: TensorLike, shape: ShapeLike | None, name: str | None = None) -> Tensor:
    """An input that gives the value of `input` in runs that do not feed it."""
    return raw.PlaceholderWithDefault(input, shape=TensorShape(shape), name=name)


def sparse_placeholder(
    dtype: DTypeLike, shape: ShapeLike | Tensor | None = None, name: str | None = None
) -> SparseTensor:
    """A sparse input, fed with a `SparseTensorValue` or a tuple of indices, values and dense shape."""
    rank = None if shape is None else shape.shape[0] if isinstance(shape, Tensor) else len(shape)
    if isinstance(shape, Tensor) or is_static(plain_shape(shape)):
        dense_shape = convert_to_tensor(shape, dtypes.int64, name and f"{name}/shape")
    else:
        dense_shape = placeholder(dtypes.int64, [rank], name and f"{name}/shape")
    values = placeholder(dtype, [None], name and f"{name}/values")
    return SparseTensor(placeholder(dtypes.int64, [None, rank], name and f"{name}/indices"), values, dense_shape)


def fill(dims: TensorLike, value: TensorLike, name: str | None = None) -> Tensor:
    """A tensor of shape `dims` with the scalar `value` everywhere. Both may be computed in the run."""
    return raw.Fill(dims, value, name=name)


def _filled(value: Any, shape: Any, dtype: DType, name: str) -> Tensor:
    if isinstance(shape, list | tuple) and any(isinstance(extent, Operators) for extent in shape):
        # TensorFlow's test for a small shape leaves these ops behind, and op seeds derive from the op count.
        operator.lt(reduce(operator.mul, shape), _SMALLEST_FILL)
    elif not isinstance(shape, Operators):
        if isinstance(shape, list | tuple):
            # Programs written for Python 2 divide extents with `/`, and TensorFlow rounds the result down.
            shape = [int(extent) if isinstance(extent, float) else extent for extent in shape]
        extents: Any = plain_shape(shape)
        if not is_static(extents):
            kind = ValueError if isinstance(shape, TensorShape) else TypeError
            raise kind(f"The shape {shape} is partly unknown; use tf.shape(x) instead of x.shape.")
        if math.prod(extents) < _SMALLEST_FILL and not isinstance(shape, Integral | Dimension):
            return constant(value, dtype, extents, name)
        shape = convert_to_tensor(TensorShape(extents))
    if not isinstance(shape, Tensor):
        shape = convert_to_tensor(shape, dtypes.int32)
    if not shape.extents:
        shape = shaping.reshape(shape, [-1])
    return fill(shape, constant(value, dtype), name)


def zeros(shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of zeros, false values or empty strings. `shape` may be or hold tensors, but not None."""
    dtype = as_dtype(dtype).base_dtype
    with name_scope(name, "zeros", [shape]) as scope:
        return _filled("" if dtype is dtypes.string else False if dtype.is_bool else 0, shape, dtype, scope)


def ones(shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of ones or true values. `shape` may be or hold tensors, but not None."""
    dtype = as_dtype(dtype).base_dtype
    with name_scope(name, "ones", [shape]) as scope:
        return _filled(True if dtype.is_bool else 1, shape, dtype, scope)


def zeros_like(
    tensor: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Zeros in the shape of `tensor`, and by default in its dtype. `optimize` uses the static shape if it is known."""
    with name_scope(name, "zeros_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        if optimize and is_static(tensor.extents) and tensor.dtype is not dtypes.variant:
            return zeros(tensor.shape.as_list(), dtype or tensor.dtype, scope)
        if dtype is not None and as_dtype(dtype) not in (tensor.dtype, dtypes.variant):
            return zeros(shaping.shape_internal(tensor, optimize=optimize), dtype, scope)
        return raw.ZerosLike(tensor, name=scope)


def ones_like(
    tensor: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Ones in the shape of `tensor`, and by default in its dtype. `optimize` uses the static shape if it is known."""
    with name_scope(name, "ones_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        result = ones(shaping.shape_internal(tensor, optimize=optimize), dtype or tensor.dtype, scope)
        result.set_shape(tensor.extents)
        return result


def range(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = "range",
) -> Tensor:
    """A vector from `start` in steps of `delta`, ending before `limit`; `range(n)` counts from 0.

    Without `dtype`, it has the widest type among the arguments.
    """
    given = {"start": 0, "limit": start} if limit is None else {"start": start, "limit": limit}
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        bounds = [convert_to_tensor(value, dtype, role) for role, value in (given | {"delta": delta}).items()]
        if dtype is None:
            kinds = [each.dtype.base_dtype for each in bounds]
            if not all(kind in _RANGE_TYPES for kind in kinds):
                raise TypeError(f"tf.range takes int32, int64, float32 or float64, not {kinds}; use tf.cast.")
            widest = max(kinds, key=_RANGE_TYPES.index)
            bounds = [each if kind is widest else raw.Cast(each, DstT=widest) for each, kind in zip(bounds, kinds)]
        return raw.Range(*bounds, name=scope)


def linspace(start: FloatLike, stop: FloatLike, num: IntLike, name: str | None = None) -> Tensor:
    """A vector of `num` evenly spaced floats, with `start` first and `stop` last."""
    return raw.LinSpace(start, stop, num, name=name)


def one_hot(
    indices: TensorLike,
    depth: IntLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Adds an axis of extent `depth`, by default the last, with `on_value` at each index and `off_value` elsewhere.

    Those are 1 and 0 in float32, unless the arguments say otherwise. An index outside [0, depth) gives only
    `off_value`.
    """
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        kinds = {convert_to_tensor(value).dtype.base_dtype for value in (on_value, off_value) if value is not None}
        kinds |= set() if dtype is None else {as_dtype(dtype).base_dtype}
        if len(kinds) > 1:
            raise TypeError(f"on_value, off_value and dtype must agree in type, but they have {kinds}.")
        dtype = kinds.pop() if kinds else dtypes.float32
        on_value = convert_to_tensor(1, dtype, "on_value") if on_value is None else on_value
        off_value = convert_to_tensor(0, dtype, "off_value") if off_value is None else off_value
        return raw.OneHot(indices, depth, on_value, off_value, axis=axis, name=scope)


def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    batch_shape: Sequence[int] | Tensor | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Identity matrices, [*batch_shape, num_rows, num_columns]. They are square by default."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        sides: list[Any] = [num_rows, num_rows if num_columns is None else num_columns]
        batch = [] if batch_shape is None else batch_shape
        if any(isinstance(side, Tensor) for side in sides):
            is_square, length = num_columns is None, raw.Minimum(*sides)
        elif all(isinstance(side, Integral) for side in sides):
            is_square, length = sides[0] == sides[1], min(sides)
        else:
            raise TypeError(f"num_rows and num_columns must be integers or tensors, not {sides}.")
        tails = [[length]] if is_square else [[length], sides]
        shapes: list[Any]
        if isinstance(batch, Tensor) or isinstance(length, Tensor):
            batch = convert_to_tensor(batch, dtypes.int32, "shape")
            shapes = [packing.concat([batch, tail], 0) for tail in tails]
        else:
            shapes = [[*batch, *tail] for tail in tails]
        diagonal = ones(shapes[0], dtype)
        if is_square:
            return raw.MatrixDiag(diagonal, name="diag")
        return raw.MatrixSetDiag(zeros(shapes[1], dtype), diagonal, name="set_diag")


def sequence_mask(
    lengths: TensorLike, maxlen: IntLike | None = None, dtype: DTypeLike | None = dtypes.bool, name: str | None = None
) -> Tensor:
    """[*lengths.shape, maxlen], true at the first `length` places of each row. `maxlen` defaults to the longest."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            longest = raw.Max(lengths, all_axes(lengths))
            maxlen = raw.Maximum(constant(0, longest.dtype), longest)
        maxlen = convert_to_tensor(maxlen)
        if maxlen.extents:
            raise ValueError(f"maxlen must be a scalar, but has the shape {maxlen.shape}.")
        positions = raw.Range(constant(0, maxlen.dtype), maxlen, constant(1, maxlen.dtype))
        mask = raw.Less(positions, raw.Cast(shaping.expand_dims(lengths, -1), DstT=maxlen.dtype))
        return mask if dtype is None or as_dtype(dtype).is_bool else raw.Cast(mask, DstT=dtype)


def all_axes(tensor: Tensor | SparseTensor) -> Tensor:
    if tensor.shape.ndims is None:
        return raw.Range(0, shaping.rank(tensor), 1)
    return constant(builtins.range(tensor.shape.ndims), dtypes.int32)


def meshgrid(*args: Sequence[TensorLike] | Symbolic | np.ndarray, **kwargs: str) -> list[Tensor]:
    """For N vectors, N tensors of rank N that hold the coordinates of each point of their grid.

    The default `indexing="xy"` swaps the first two axes, as in NumPy; "ij" keeps the vectors' order.
    """
    indexing, name = kwargs.pop("indexing", "xy"), kwargs.pop("name", "meshgrid")
    if kwargs:
        raise TypeError(f"meshgrid takes the keywords indexing and name, not {', '.join(kwargs)}.")
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}.")

    def along(vector: Any, axis: int) -> Tensor:
        return shaping.reshape(vector, [-1 if each == axis else 1 for each in builtins.range(len(args))])

    with name_scope(name, "meshgrid", args):
        lines = [along(packing.stack(vector), axis) for axis, vector in enumerate(args)]
        extents = [shaping.size(vector) for vector in args]
        dtype = convert_to_tensor(args[0]).dtype
        if indexing == "xy" and len(args) > 1:
            lines[:2], extents[:2] = [along(lines[0], 1), along(lines[1], 0)], extents[1::-1]
        grid = ones(extents, dtype)
        return [line * grid for line in lines]
