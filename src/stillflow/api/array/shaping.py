"""A tensor's shape, and ops that rearrange or pad its elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.array import packing
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.composites import is_sparse, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import AxesLike, DTypeLike, Ints, ShapeLike, SparseLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, is_static
from stillflow.core.tensor import Operators, Tensor
from stillflow.ops import raw, shape_rules


def identity(input: TensorLike, name: str | None = None) -> Tensor:
    """The same value as a new tensor, which can bear a name or control dependencies.

    That of a ref variable is an alias, and is read only when its consumer runs.
    """
    return raw.Identity(input, name=name)


def stop_gradient(input: TensorLike, name: str | None = None) -> Tensor:
    """The same value, which gradients treat as a constant."""
    return raw.StopGradient(input, name=name)


def shape(input: TensorLike | SparseLike, name: str | None = None, out_type: DTypeLike = dtypes.int32) -> Tensor:
    """The extents in a run, as an integer vector. `input.shape` is what is known of them while building."""
    return shape_internal(input, name, out_type=out_type)


def shape_internal(
    input: TensorLike | SparseLike, name: str | None = None, optimize: bool = True, out_type: DTypeLike = dtypes.int32
) -> Tensor:
    """`shape`. With `optimize`, a fully known shape becomes a constant."""
    with name_scope(name, "Shape", [input]) as scope:
        if is_sparse(input):
            return raw.Cast(input.dense_shape, DstT=out_type)
        extents = convert_to_tensor(input).extents
        if optimize and is_static(extents):
            return constant(extents, out_type, name=scope)
        return raw.Shape(input, out_type=out_type, name=scope)


def shape_n(input: Sequence[TensorLike], out_type: DTypeLike = dtypes.int32, name: str | None = None) -> list[Tensor]:
    """The shape of each of several tensors of one dtype, from one op."""
    return raw.ShapeN(input, out_type=out_type, name=name)


def size(input: TensorLike | SparseLike, name: str | None = None, out_type: DTypeLike = dtypes.int32) -> Tensor:
    """The number of elements, as a scalar tensor. For a sparse tensor the zeros count too."""
    with name_scope(name, "Size", [input]) as scope:
        if is_sparse(input):
            return raw.Prod(raw.Cast(input.dense_shape, DstT=out_type), 0, name=scope)
        extents: Any = convert_to_tensor(input).extents
        if is_static(extents) or 0 in (extents or ()):
            return constant(math.prod(extent or 0 for extent in extents), out_type, name=scope)
        return raw.Size(input, out_type=out_type, name=scope)


def rank(input: TensorLike | SparseLike, name: str | None = None) -> Tensor:
    """The number of axes, as an int32 scalar tensor."""
    with name_scope(name, "Rank", [input]) as scope:
        if is_sparse(input):
            return raw.Size(input.dense_shape, name=scope)
        extents = convert_to_tensor(input).extents
        return raw.Rank(input, name=scope) if extents is None else constant(len(extents), name=scope)


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Tensor:
    """The shape that two shapes broadcast to, with all three as integer vectors."""
    return raw.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: TensorShape, shape_y: TensorShape) -> TensorShape:
    """The shape that two static shapes broadcast to. Raises ValueError if they cannot."""
    return TensorShape(shape_rules.broadcast(shape_x.extents, shape_y.extents))


def broadcast_to(input: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """Repeats `input` along missing leading axes and those of extent 1, until it has `shape`."""
    return raw.BroadcastTo(input, shape, name=name)


def ensure_shape(x: TensorLike, shape: ShapeLike | None, name: str | None = None) -> Tensor:
    """`x` with more known of its static shape. Unlike `set_shape`, this checks the shape in every run."""
    return raw.EnsureShape(x, shape=TensorShape(shape), name=name)


def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """The same elements, in row-major order, in a new shape. One extent may be -1, and takes what is left."""
    return raw.Reshape(tensor, shape, name=name)


def expand_dims(
    input: TensorLike, axis: AxesLike | None = None, name: str | None = None, dim: AxesLike | None = None
) -> Tensor:
    """Inserts an axis of extent 1, so that it is the result's `axis`; -1 appends it."""
    axis = renamed("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("tf.expand_dims needs an axis: where the new dimension goes.")
    return raw.ExpandDims(input, axis, name=name)


def squeeze(
    input: TensorLike, axis: Ints | None = None, name: str | None = None, squeeze_dims: Ints | None = None
) -> Tensor:
    """Drops the given axes, which must have an extent of 1, or by default all that do."""
    axis = renamed("axis", axis, "squeeze_dims", squeeze_dims)
    return raw.Squeeze(input, squeeze_dims=[axis] if np.isscalar(axis) else axis, name=name)


def transpose(
    a: TensorLike, perm: TensorLike | None = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """Reorders the axes: the result's axis i is `perm[i]` of `a`. By default their order is reversed."""
    with name_scope(name, "transpose", [a]) as scope:
        if perm is None:
            a = convert_to_tensor(a, name="a")
            if a.extents:
                perm = np.arange(len(a.extents))[::-1]
            else:
                count = raw.Rank(a)
                perm = (count - 1) - raw.Range(0, count, 1)
        if conjugate:
            a = a if isinstance(a, Operators) else convert_to_tensor(a, name="a")
            if a.dtype.is_complex:
                return raw.ConjugateTranspose(a, perm, name=scope)
        return raw.Transpose(a, perm, name=scope)


def matrix_transpose(a: TensorLike, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Swaps the last two axes: [..., m, n] becomes [..., n, m]."""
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


def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Tensor:
    """Repeats the whole tensor `multiples[i]` times along each axis i."""
    return raw.Tile(input, multiples, name=name)


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: TensorLike = 0,
) -> Tensor:
    """Extends each axis by its [before, after] pair in `paddings`, which is [rank, 2].

    "CONSTANT" adds `constant_values`; "REFLECT" mirrors without repeating the edge, and "SYMMETRIC" repeats it.
    """
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return raw.MirrorPad(tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"The padding mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode}.")
    if is_tensor(constant_values) or constant_values != 0:
        return raw.PadV2(tensor, paddings, constant_values, name=name)
    return raw.Pad(tensor, paddings, name=name)


def reverse(tensor: TensorLike, axis: AxesLike, name: str | None = None) -> Tensor:
    """Reverses the order of the elements along each of the axes in the vector `axis`."""
    return raw.ReverseV2(tensor, axis, name=name)


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """Reverses the first `seq_lengths[i]` steps of each batch entry i along `seq_axis`, but not the padding."""
    seq_axis = renamed("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch_axis = renamed("batch_axis", batch_axis, "batch_dim", batch_dim)
    return raw.ReverseSequence(input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis, name=name)


def roll(input: TensorLike, shift: AxesLike, axis: AxesLike, name: str | None = None) -> Tensor:
    """Moves the elements `shift` places up along `axis`, wrapping around. Both may be vectors of one length."""
    return raw.Roll(input, shift, axis, name=name)
