"""Matrix and vector products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import NUMBERS, REALS, float32
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, format_shape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import conj
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.shape_rules import broadcast, merge_extents, merged_inputs, with_rank


def split_matrices(shape: Shape, transposed: bool = False) -> tuple[Shape, int | None, int | None]:
    """The batch shape, rows and columns of a stack of matrices."""
    if shape is None:
        return None, None, None
    if len(shape) < 2:
        raise ValueError(f"Shape must be at least rank 2 but is rank {len(shape)}, {format_shape(shape)},")
    return (shape[:-2], shape[-1], shape[-2]) if transposed else (shape[:-2], shape[-2], shape[-1])


def stacked(batch: Shape, *extents: int | None) -> Shape:
    return None if batch is None else (*batch, *extents)


def swap_last_axes(xp: Arrays, x: Array) -> Array:
    return xp.transpose(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def adjoint(xp: Arrays, x: Array) -> Array:
    return swap_last_axes(xp, xp.conjugate(x) if x.dtype.kind == "c" else x)


def _product_shape(a: Shape, b: Shape, flip_a: bool, flip_b: bool, combine: Callable[[Shape, Shape], Shape]) -> Shape:
    (batch_a, rows, inner_a), (batch_b, inner_b, columns) = split_matrices(a, flip_a), split_matrices(b, flip_b)
    merge_extents(inner_a, inner_b)
    return stacked(combine(batch_a, batch_b), rows, columns)


def _matrix_shape(op: Operation) -> Shape:
    a, b = (with_rank(each.extents, 2) for each in op.inputs)
    return _product_shape(a, b, op.attrs["transpose_a"], op.attrs["transpose_b"], merge)


def _batch_shape(combine: Callable[[Shape, Shape], Shape]) -> Callable[[Operation], Shape]:
    return lambda op: _product_shape(
        op.inputs[0].extents, op.inputs[1].extents, op.attrs["adj_x"], op.attrs["adj_y"], combine
    )


def _multiply(xp: Arrays, a: Array, b: Array) -> Array:
    if a.shape[-1] != b.shape[-2]:
        raise errors.invalid(f"Matrix size-incompatible: In[0]: {list(a.shape)}, In[1]: {list(b.shape)}")
    return xp.matmul(a, b)


def _factor_gradients(product: Callable[..., Tensor], grad: Tensor, a: Tensor, b: Tensor, *flips: bool) -> list[Any]:
    """`product(a, b, flip_a, flip_b)` builds the op that is being differentiated."""
    flip_a, flip_b = flips
    return [
        product(b, grad, flip_b, True) if flip_a else product(grad, b, False, not flip_b),
        product(grad, a, True, flip_a) if flip_b else product(a, grad, not flip_a, False),
    ]


@op("MatMul", "a: T, b: T -> product: T", shape=_matrix_shape, types=NUMBERS)
def mat_mul(xp: Arrays, a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    if a.ndim != 2 or b.ndim != 2:
        raise errors.invalid(f"MatMul needs two matrices, but the shapes are {list(a.shape)} and {list(b.shape)}")
    return _multiply(xp, xp.transpose(a, (1, 0)) if transpose_a else a, xp.transpose(b, (1, 0)) if transpose_b else b)


@op("SparseMatMul", "a: Ta=float32, b: Tb=float32 -> product: float32", shape=_matrix_shape)
def sparse_mat_mul(
    xp: Arrays,
    a: Array,
    b: Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
) -> Array:
    """The `is_sparse` attrs only hint that a dense matrix holds many zeros."""
    return mat_mul(xp, xp.cast(a, np.float32), xp.cast(b, np.float32), transpose_a=transpose_a, transpose_b=transpose_b)


def _mat_mul(a: Tensor, b: Tensor, flip_a: bool, flip_b: bool) -> Tensor:
    return raw.MatMul(a, b, transpose_a=flip_a, transpose_b=flip_b)


@mat_mul.gradient
def _mat_mul_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    a, b = map(conj, op.inputs)
    return _factor_gradients(_mat_mul, to_tensor(grad), a, b, op.attrs["transpose_a"], op.attrs["transpose_b"])


@sparse_mat_mul.gradient
def _sparse_mat_mul_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    a, b = (raw.Cast(each, DstT=float32) for each in op.inputs)
    found = _factor_gradients(_mat_mul, to_tensor(grad), a, b, op.attrs["transpose_a"], op.attrs["transpose_b"])
    return [raw.Cast(each, DstT=factor.dtype) for each, factor in zip(found, op.inputs)]


@op("BatchMatMulV2", "x: T, y: T -> output: T", shape=_batch_shape(broadcast), types=NUMBERS)
def batch_mat_mul_v2(xp: Arrays, x: Array, y: Array, *, adj_x: bool = False, adj_y: bool = False) -> Array:
    shape: Any = _product_shape(x.shape, y.shape, adj_x, adj_y, broadcast)
    x, y = adjoint(xp, x) if adj_x else x, adjoint(xp, y) if adj_y else y
    if y.ndim == 2 and x.size:
        # One tall product is much faster than many small ones.
        return xp.reshape(xp.matmul(xp.reshape(x, (-1, x.shape[-1])), y), shape)
    return xp.matmul(x, y)


@op("BatchMatMul", "x: T, y: T -> output: T", shape=_batch_shape(merge), types=NUMBERS)
def batch_mat_mul(xp: Arrays, x: Array, y: Array, *, adj_x: bool = False, adj_y: bool = False) -> Array:
    merge(x.shape[:-2], y.shape[:-2])
    return batch_mat_mul_v2(xp, x, y, adj_x=adj_x, adj_y=adj_y)


def batch_product(x: Tensor, y: Tensor, adj_x: bool = False, adj_y: bool = False) -> Tensor:
    return raw.BatchMatMulV2(x, y, adj_x=adj_x, adj_y=adj_y)


@batch_mat_mul.gradient
def _batch_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    x, y = op.inputs
    return _factor_gradients(batch_product, to_tensor(grad), x, y, op.attrs["adj_x"], op.attrs["adj_y"])


def _summed_over_batches(grad: Tensor, factor: Tensor, other: Tensor) -> Tensor:
    own, facing = split_matrices(factor.extents)[0], split_matrices(other.extents)[0]
    if facing == () or (is_static(own) and own == facing):
        return grad
    shape = shape_argument(factor)
    summed = raw.Reshape(raw.Sum(grad, raw.BroadcastGradientArgs(shape, raw.Shape(grad)).r0), shape)
    summed.set_shape(factor.extents)
    return summed


@batch_mat_mul_v2.gradient
def _broadcast_batch_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    (x, y), grad = op.inputs, to_tensor(grad)
    for_x, for_y = _batch_gradient(op, grad)
    widths = y.extents or ()
    if len(widths) == 2 and all(widths) and not (op.attrs["adj_x"] or op.attrs["adj_y"]):
        # A weight matrix that all batches share: one product, in place of one for each batch and their sum.
        rows, row_grads = (raw.Reshape(each, [-1, width]) for each, width in zip((x, grad), widths))
        return [for_x, _mat_mul(conj(rows), row_grads, True, False)]
    return [_summed_over_batches(for_x, x, y), _summed_over_batches(for_y, y, x)]


@op("Cross", "a: T, b: T -> product: T", shape=merged_inputs, types=REALS)
def cross(xp: Arrays, a: Array, b: Array) -> Array:
    if a.shape != b.shape or a.shape[-1:] != (3,):
        raise errors.invalid(f"A cross product needs equal shapes that end in 3, not {a.shape} and {b.shape}")
    parts = [a[..., i, None] * b[..., j, None] - a[..., j, None] * b[..., i, None] for i, j in ((1, 2), (2, 0), (0, 1))]
    return xp.concatenate(parts, a.ndim - 1)


@cross.gradient
def _cross_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return [raw.Cross(op.inputs[1], grad), raw.Cross(grad, op.inputs[0])]
