"""Ops between a sparse tensor and a dense one. Their shapes do not depend on values, so they compile."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.filling import zeros
from stillflow.ops.gathering import gather_nd, row_numbers, scatter_slices
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import (
    broadcast,
    merge_extents,
    shape_given_by_input,
    with_rank,
)
from stillflow.ops.shaping import reshape_like


@op(
    "SparseToDense",
    "sparse_indices: Tindices, output_shape#: Tindices, sparse_values: T, default_value: T -> dense: T",
    shape=shape_given_by_input(1),
    types={"Tindices": dtypes.INDICES},
)
def sparse_to_dense(
    xp: Arrays,
    sparse_indices: Array,
    output_shape: Array,
    sparse_values: Array,
    default_value: Array,
    *,
    validate_indices: bool = True,
) -> Array:
    indices = xp.reshape(sparse_indices, (*sparse_indices.shape, 1, 1)[: max(sparse_indices.ndim, 2)])
    if indices.shape[1:] != output_shape.shape or sparse_values.shape not in ((), indices.shape[:1]):
        raise errors.invalid(
            f"Indices of shape {sparse_indices.shape} and values of shape {sparse_values.shape} do not describe a "
            f"tensor of shape {output_shape}: it takes a row of coordinates for each value."
        )
    if default_value.ndim:
        raise errors.invalid(f"default_value is one number, not a tensor of shape {default_value.shape}.")
    shape = tuple(output_shape.tolist())
    rows, flat = row_numbers(xp, indices, shape)
    if validate_indices:
        xp.check(rows[1:] > rows[:-1], "The indices are out of order or repeated; sort them with tf.sparse.reorder.")
    background = xp.broadcast_to(xp.reshape(default_value, ()), flat)
    return xp.reshape(xp.scatter(background, rows, xp.broadcast_to(sparse_values, rows.shape), "replace"), shape)


@sparse_to_dense.gradient
def _to_dense_gradient(op: Operation, grad: Tensor) -> list[Any]:
    indices, shape, values, _ = op.inputs
    picked = raw.GatherNd(grad, raw.Reshape(indices, [-1, raw.Size(shape)]))
    total = raw.Sum(picked, 0)
    return [None, None, total if values.extents == () else picked, raw.Sum(raw.Reshape(grad, [-1]), 0) - total]


def _product_shape(a: Shape, b: Shape, adjoint_a: bool, adjoint_b: bool) -> tuple[Any, ...]:
    rows, inner = with_rank(a, 2)[:: -1 if adjoint_a else 1]
    other, columns = with_rank(b, 2)[:: -1 if adjoint_b else 1]
    merge_extents(inner, other)
    return rows, columns


@op(
    "SparseTensorDenseMatMul",
    "a_indices: Tindices=int64, a_values: T, a_shape#: int64, b: T -> product: T",
    shape=lambda op: _product_shape(
        known_shape(op.inputs[2]), op.inputs[3].extents, op.attrs["adjoint_a"], op.attrs["adjoint_b"]
    ),
)
def sparse_matmul(
    xp: Arrays,
    a_indices: Array,
    a_values: Array,
    a_shape: Array,
    b: Array,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Array:
    shape = _product_shape(tuple(a_shape.tolist()), b.shape, adjoint_a, adjoint_b)
    merge(a_indices.shape, (a_values.size, 2))
    if b.dtype.kind == "c":
        a_values, b = xp.conjugate(a_values) if adjoint_a else a_values, xp.conjugate(b) if adjoint_b else b
    terms = xp.take(xp.transpose(b, (1, 0)) if adjoint_b else b, a_indices[:, 1 - adjoint_a], 0) * a_values[:, None]
    return xp.scatter(zeros(xp, shape, b.dtype), a_indices[:, int(adjoint_a)], terms, "add")


@sparse_matmul.gradient
def _matmul_gradient(op: Operation, grad: Tensor) -> list[Any]:
    indices, values, shape, b = op.inputs
    adjoint_a, adjoint_b = op.attrs["adjoint_a"], op.attrs["adjoint_b"]
    if b.dtype.is_complex:
        raise NotImplementedError("A sparse product of complex numbers has no gradient; use tf.sparse.to_dense.")
    b_grad = raw.SparseTensorDenseMatMul(indices, values, shape, grad, adjoint_a=not adjoint_a)
    if adjoint_b:
        b, b_grad = raw.Transpose(b, [1, 0]), raw.Transpose(b_grad, [1, 0])
    terms = raw.GatherV2(grad, indices[:, int(adjoint_a)], 0) * raw.GatherV2(b, indices[:, 1 - adjoint_a], 0)
    return [None, raw.Sum(terms, 1), None, b_grad]


@op(
    "SparseTensorDenseAdd",
    "a_indices: Tindices, a_values: T, a_shape#: Tindices, b: T -> output: T",
    shape=lambda op: op.inputs[3].extents,
)
def sparse_dense_add(xp: Arrays, a_indices: Array, a_values: Array, a_shape: Array, b: Array) -> Array:
    merge(tuple(a_shape.tolist()), b.shape)
    return scatter_slices(xp, b, a_indices, a_values, "add")


sparse_dense_add.gradient(lambda op, grad: [None, raw.GatherNd(grad, op.inputs[0]), None, grad])


def _facing(xp: Arrays, indices: Array, shape: Array, dense: Array) -> Array:
    """The element of `dense`, broadcast to `shape`, at each index."""
    extents = tuple(shape.tolist())
    if broadcast(extents, dense.shape) != extents:
        raise errors.invalid(f"The dense shape {dense.shape} does not broadcast to the sparse shape {extents}.")
    varies = np.array([extent != 1 for extent in dense.shape], np.int64)
    return gather_nd(xp, dense, indices[:, len(extents) - dense.ndim :] * varies)


def _cwise(op_type: str, combine: Callable[[Arrays, Array, Array], Array], partials: Callable[..., Any]) -> None:
    @op(
        op_type,
        "sp_indices: int64, sp_values: T, sp_shape#: int64, dense: T -> output: T",
        shape=lambda op: with_rank(op.inputs[0].extents, 2)[:1],
    )
    def kernel(xp: Arrays, sp_indices: Array, sp_values: Array, sp_shape: Array, dense: Array) -> Array:
        return combine(xp, sp_values, _facing(xp, sp_indices, sp_shape, dense))

    @kernel.gradient
    def gradient(op: Operation, grad: Tensor) -> list[Any]:
        indices, values, shape, dense = op.inputs
        count = raw.Size(dense)
        numbers = raw.Reshape(raw.Range(0, count, 1), raw.Shape(dense))
        sources = raw.SparseDenseCwiseAdd(indices, raw.Fill(raw.Shape(values), 0), shape, numbers)
        sparse_grad, faced_grad = partials(grad, values, raw.GatherV2(raw.Reshape(dense, [-1]), sources, 0))
        return [None, sparse_grad, None, reshape_like(raw.UnsortedSegmentSum(faced_grad, sources, count), dense)]


def _quotient(xp: Arrays, x: Array, y: Array) -> Array:
    if x.dtype.kind not in "iu":
        return x / y
    xp.check(y != 0, "Integer division by zero")
    return xp.floor_divide(x - xp.fmod(x, y), y)


_cwise("SparseDenseCwiseAdd", lambda xp, x, y: x + y, lambda grad, x, y: (grad, grad))
_cwise("SparseDenseCwiseMul", lambda xp, x, y: x * y, lambda grad, x, y: (grad * y, grad * x))
_cwise("SparseDenseCwiseDiv", _quotient, lambda grad, x, y: (grad / y, -grad * x / (y * y)))
