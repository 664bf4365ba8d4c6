"""A tensor's shape, and ops that rearrange or pad its elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.api.array import packing
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.composites import is_sparse, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw, shape_rules


def identity(input: Any, name: str | None = None) -> Tensor:
    return raw.Identity(input, name=name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    return raw.StopGradient(input, name=name)


def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    return shape_internal(input, name, out_type=out_type)


def shape_internal(input: Any, name: str | None = None, optimize: bool = True, out_type: Any = dtypes.int32) -> Tensor:
    with name_scope(name, "Shape", [input]) as scope:
        if is_sparse(input):
            return raw.Cast(input.dense_shape, DstT=out_type)
        extents = convert_to_tensor(input).extents
        if optimize and is_static(extents):
            return constant(extents, out_type, name=scope)
        return raw.Shape(input, out_type=out_type, name=scope)


def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    return raw.ShapeN(input, out_type=out_type, name=name)


def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    with name_scope(name, "Size", [input]) as scope:
        if is_sparse(input):
            return raw.Prod(raw.Cast(input.dense_shape, DstT=out_type), 0, name=scope)
        extents: Any = convert_to_tensor(input).extents
        if is_static(extents) or 0 in (extents or ()):
            return constant(math.prod(extent or 0 for extent in extents), out_type, name=scope)
        return raw.Size(input, out_type=out_type, name=scope)


def rank(input: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Rank", [input]) as scope:
        if is_sparse(input):
            return raw.Size(input.dense_shape, name=scope)
        extents = convert_to_tensor(input).extents
        return raw.Rank(input, name=scope) if extents is None else constant(len(extents), name=scope)


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    return raw.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: TensorShape, shape_y: TensorShape) -> TensorShape:
    return TensorShape(shape_rules.broadcast(shape_x.extents, shape_y.extents))


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    return raw.BroadcastTo(input, shape, name=name)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    return raw.EnsureShape(x, shape=TensorShape(shape), name=name)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    return raw.Reshape(tensor, shape, name=name)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    axis = renamed("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("tf.expand_dims needs an axis: where the new dimension goes.")
    return raw.ExpandDims(input, axis, name=name)


def squeeze(input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    axis = renamed("axis", axis, "squeeze_dims", squeeze_dims)
    return raw.Squeeze(input, squeeze_dims=[axis] if np.isscalar(axis) else axis, name=name)


def transpose(a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False) -> Tensor:
    with name_scope(name, "transpose", [a]) as scope:
        if perm is None:
            a = convert_to_tensor(a, name="a")
            if a.extents:
                perm = np.arange(len(a.extents))[::-1]
            else:
                count = raw.Rank(a)
                perm = (count - 1) - raw.Range(0, count, 1)
        build = raw.ConjugateTranspose if conjugate and a.dtype.is_complex else raw.Transpose
        return build(a, perm, name=scope)


def matrix_transpose(a: Any, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    with name_scope(name, values=[a]):
        a = convert_to_tensor(a, name="a")
        perm: Any
        if a.extents is None:
            count = rank(a)
            perm = packing.concat([raw.Range(0, count - 2, 1), [count - 1, count - 2]], 0)
        elif len(a.extents) < 2:
            raise ValueError(f"Only a matrix or a batch of them can be transposed, not the shape {a.shape}.")
        else:
            *batch, rows, columns = range(len(a.extents))
            perm = [*batch, columns, rows]
        return transpose(a, perm, conjugate=conjugate)


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    return raw.Tile(input, multiples, name=name)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: Any = 0
) -> Tensor:
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return raw.MirrorPad(tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"The padding mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode}.")
    if is_tensor(constant_values) or constant_values != 0:
        return raw.PadV2(tensor, paddings, constant_values, name=name)
    return raw.Pad(tensor, paddings, name=name)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    return raw.ReverseV2(tensor, axis, name=name)


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    seq_axis = renamed("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch_axis = renamed("batch_axis", batch_axis, "batch_dim", batch_dim)
    return raw.ReverseSequence(input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis, name=name)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    return raw.Roll(input, shift, axis, name=name)
