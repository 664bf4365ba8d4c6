"""Reading a tensor's shape, and giving its elements another shape or order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors, roles
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, TensorShape, compatible, format_shape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.known_values import known_shape, known_value
from stillflow.ops.shape_rules import (
    merge_extents,
    normal_axis,
    same_shape,
    scalars,
    with_rank,
)


def _shape_vectors(op: Operation) -> list[Shape]:
    return [(None if each.extents is None else len(each.extents),) for each in op.inputs]


@op("Shape", "input: T -> output: out_type", shape=_shape_vectors, role=roles.SHAPE, differentiable=False)
def shape(xp: Arrays, input: Array, *, out_type: DType = dtypes.int32) -> Array:
    return xp.sizes(input.shape, out_type.numpy)


@op("ShapeN", "input: N*T -> output: N*out_type", shape=_shape_vectors, differentiable=False)
def shape_n(xp: Arrays, input: list[Array], *, out_type: DType = dtypes.int32) -> list[Array]:
    return [xp.sizes(each.shape, out_type.numpy) for each in input]


@op("Size", "input: T -> output: out_type", shape=scalars, differentiable=False)
def size(xp: Arrays, input: Array, *, out_type: DType = dtypes.int32) -> Array:
    return xp.sizes(input.size, out_type.numpy)


@op("Rank", "input: T -> output: int32", shape=scalars, differentiable=False)
def rank(xp: Arrays, input: Array) -> Array:
    return np.array(input.ndim, np.int32)


def _ensured_shape(op: Operation) -> Shape:
    return merge(op.inputs[0].extents, op.attrs["shape"].extents)


@op("EnsureShape", "input: T -> output: T", shape=_ensured_shape)
def ensure_shape(xp: Arrays, input: Array, *, shape: TensorShape) -> Array:
    if not compatible(input.shape, shape.extents):
        raise errors.invalid(f"The shape {input.shape} is not compatible with the expected shape {shape}.")
    return input


ensure_shape.gradient(lambda op, grad: grad)


@op("GuaranteeConst", "input: T -> output: T", shape=same_shape)
def guarantee_const(xp: Arrays, input: Array, *, T: DType) -> Array:
    if T is dtypes.resource:
        raise errors.invalid("A variable's handle cannot be promised to be constant; pass its value.")
    return input


def _reshaped(op: Operation) -> Shape:
    source: Any = op.inputs[0].extents
    target = known_shape(op.inputs[1])
    if len(op.inputs[1].extents or ()) > 1:
        raise ValueError("The new shape must be a vector")
    if target is None or not is_static(source) or target.count(None) > 1:
        return target
    count, given = math.prod(source), math.prod(extent for extent in target if extent is not None)
    if count != given if None not in target else given and count % given:
        raise ValueError(f"Cannot reshape {count} elements to {format_shape(target)}: the counts do not agree.")
    return tuple(count // given if extent is None and given else extent for extent in target)


@op("Reshape", "tensor: T, shape#: Tshape=int32 -> output: T", shape=_reshaped, types={"Tshape": dtypes.INDICES})
def reshape(xp: Arrays, tensor: Array, shape: Array) -> Array:
    extents = shape.reshape(-1).tolist()
    if 0 in extents and -1 in extents:
        # Zeros on both sides are left out of the count, which settles an otherwise free extent.
        count, given = (math.prod(n for n in each if n > 0) for each in (tensor.shape, extents))
        extents[extents.index(-1)] = count // given
    if any(extent < -1 for extent in extents):
        raise errors.invalid(f"The extents of a shape must be at least 0, or -1 for one of them, not {extents}.")
    return xp.reshape(tensor, extents)


def _with_new_axis(shape: Any, axis: Any) -> tuple[Any, ...]:
    axis = normal_axis(axis, len(shape) + 1)
    return (*shape[:axis], 1, *shape[axis:])


def _expanded(op: Operation) -> Shape:
    shape, axis = op.inputs[0].extents, known_value(op.inputs[1])
    return None if shape is None or axis is None else _with_new_axis(shape, axis.item())


@op("ExpandDims", "input: T, dim!: Tdim=int32 -> output: T", shape=_expanded, types={"Tdim": dtypes.INDICES})
def expand_dims(xp: Arrays, input: Array, dim: Array) -> Array:
    return xp.reshape(input, _with_new_axis(input.shape, dim.item()))


def _squeezed(shape: Shape, axes: Sequence[int]) -> Any:
    if shape is None or (not axes and None in shape):
        return None
    dropped = {normal_axis(axis, len(shape)) for axis in axes} or {i for i, n in enumerate(shape) if n == 1}
    for axis in dropped:
        if shape[axis] not in (1, None):
            raise ValueError(f"Can not squeeze dim[{axis}], expected a dimension of 1, got {shape[axis]}")
    return tuple(extent for axis, extent in enumerate(shape) if axis not in dropped)


@op("Squeeze", "input: T -> output: T", shape=lambda op: _squeezed(op.inputs[0].extents, op.attrs["squeeze_dims"]))
def squeeze(xp: Arrays, input: Array, *, squeeze_dims: Sequence[int] = ()) -> Array:
    return xp.reshape(input, _squeezed(input.shape, squeeze_dims))


def reshape_like(tensor: Any, model: Tensor) -> Tensor:
    """Uses a constant shape where it can, so that `model`'s value need not be kept."""
    extents = model.extents
    if extents is not None and extents.count(None) == 1 and 0 not in extents:
        return raw.Reshape(tensor, [-1 if extent is None else extent for extent in extents])
    return raw.Reshape(tensor, shape_argument(model))


@reshape.gradient
@expand_dims.gradient
@squeeze.gradient
def _reshape_gradient(op: Operation, grad: Tensor) -> list[Any]:
    return [reshape_like(grad, op.inputs[0]), None][: len(op.inputs)]


def _permutation(axes: Array, rank: int) -> list[int]:
    order = axes.tolist()
    if axes.ndim != 1 or sorted(order) != list(range(rank)):
        raise ValueError(f"{order} must hold each of the {rank} numbers from 0 once")
    return order


def _transposed(op: Operation) -> Shape:
    shape, perm = op.inputs[0].extents, known_value(op.inputs[1])
    rank = merge_extents(None if shape is None else len(shape), with_rank(op.inputs[1].extents, 1)[0])
    if shape is None and rank == 1:
        # TensorFlow lets a scalar pass with one axis.
        return None
    if rank is None or perm is None:
        return None if rank is None else (None,) * rank
    if not all(0 <= axis < rank for axis in perm.tolist()):
        raise ValueError(f"{perm.tolist()} must hold each of the {rank} numbers from 0 once")
    return tuple(with_rank(shape, rank)[axis] for axis in perm.tolist())


@op("Transpose", "x: T, perm!: Tperm=int32 -> y: T", shape=_transposed)
def transpose(xp: Arrays, x: Array, perm: Array) -> Array:
    return xp.transpose(x, _permutation(perm, x.ndim))


@op("ConjugateTranspose", "x: T, perm!: Tperm=int32 -> y: T", shape=_transposed)
def conjugate_transpose(xp: Arrays, x: Array, perm: Array) -> Array:
    return transpose(xp, xp.conjugate(x) if x.dtype.kind == "c" else x, perm)


@transpose.gradient
@conjugate_transpose.gradient
def _transpose_gradient(op: Operation, grad: Tensor) -> list[Any]:
    perm = known_value(op.inputs[1])
    inverse = raw.InvertPermutation(op.inputs[1]) if perm is None else np.argsort(perm)
    return [getattr(raw, op.type)(grad, inverse), None]


@op("InvertPermutation", "x!: T=int32 -> y: T", shape=lambda op: with_rank(same_shape(op), 1), differentiable=False)
def invert_permutation(xp: Arrays, x: Array) -> Array:
    inverse = np.full(x.size, -1, x.dtype)
    if x.ndim == 1 and ((x >= 0) & (x < x.size)).all():
        inverse[x] = np.arange(x.size)
    if x.ndim != 1 or (inverse < 0).any():
        raise ValueError(f"{x} must hold each of the {x.size} numbers from 0 once")
    return inverse


def _tiled(op: Operation) -> Shape:
    shape, multiples = op.inputs[0].extents, known_shape(op.inputs[1])
    with_rank(op.inputs[1].extents, 1)
    if multiples is None:
        return None if shape is None else (None,) * len(shape)
    pairs = zip(with_rank(shape, len(multiples)), multiples)
    return tuple(0 if 0 in (n, m) else None if n is None or m is None else n * m for n, m in pairs)


def _interleaved(outer: Sequence[int], inner: Sequence[int]) -> list[int]:
    return [extent for pair in zip(outer, inner, strict=True) for extent in pair]


@op("Tile", "input: T, multiples#: Tmultiples=int32 -> output: T", shape=_tiled)
def tile(xp: Arrays, input: Array, multiples: Array) -> Array:
    if multiples.shape != (input.ndim,) or (multiples < 0).any():
        raise errors.invalid(f"Tile needs one multiple, 0 or more, for each of {input.ndim} axes, not {multiples}.")
    times = multiples.tolist()
    spread = xp.reshape(input, _interleaved([1] * input.ndim, input.shape))
    copies = xp.broadcast_to(spread, tuple(_interleaved(times, input.shape)))
    return xp.reshape(copies, [count * extent for count, extent in zip(times, input.shape)])


@tile.gradient
def _tile_gradient(op: Operation, grad: Tensor) -> list[Any]:
    source, multiples = op.inputs
    pairs = raw.Reshape(raw.Pack([multiples, raw.Shape(source, out_type=multiples.dtype)], axis=1), [-1])
    summed = raw.Sum(raw.Reshape(grad, pairs), raw.Range(0, raw.Size(pairs), 2))
    summed.set_shape(source.extents)
    return [summed, None]


@op("TileGrad", "input: T, multiples!: int32 -> output: T")
def tile_grad(xp: Arrays, input: Array, multiples: Array) -> Array:
    copies = xp.reshape(input, _interleaved(multiples.tolist(), (input.shape // multiples).tolist()))
    return xp.sum(copies, tuple(range(0, copies.ndim, 2)))


def _broadcast_to_shape(op: Operation) -> Shape:
    source, target = op.inputs[0].extents, known_shape(op.inputs[1])
    if source is None or target is None:
        return target
    if len(source) > len(target):
        raise ValueError(f"Cannot broadcast {format_shape(source)} to the lower rank of {format_shape(target)}")
    return merge(target, (None,) * (len(target) - len(source)) + tuple(None if n == 1 else n for n in source))


@op("BroadcastTo", "input: T, shape#: Tidx=int32 -> output: T", shape=_broadcast_to_shape)
def broadcast_to(xp: Arrays, input: Array, shape: Array) -> Array:
    return xp.broadcast_to(input, tuple(shape.tolist()))


@broadcast_to.gradient
def _broadcast_to_gradient(op: Operation, grad: Tensor) -> list[Any]:
    source, target = op.inputs
    axes = raw.BroadcastGradientArgs(raw.Shape(source, out_type=target.dtype), target).r0
    return [reshape_like(raw.Sum(grad, axes), source), None]


def _recast_shape(shape: Shape, old_size: int, new_size: int) -> Any:
    if shape is None or old_size == new_size:
        return shape
    if old_size > new_size:
        return (*shape, old_size // new_size)
    if not shape or shape[-1] not in (None, new_size // old_size):
        raise ValueError(f"A bitcast to this wider type needs a last extent of {new_size // old_size}")
    return shape[:-1]


@op(
    "Bitcast",
    "input: T -> output: type",
    shape=lambda op: _recast_shape(op.inputs[0].extents, op.attrs["T"].size, op.attrs["type"].size),
    types=dict.fromkeys(("T", "type"), dtypes.NUMBERS | dtypes.QUANTIZED_DTYPES),
    host=True,
)
def bitcast(xp: Arrays, input: Array, *, type: DType) -> Array:
    extents = _recast_shape(input.shape, input.dtype.itemsize, type.size)
    return np.ascontiguousarray(input).reshape(-1).view(type.numpy).reshape(extents)
