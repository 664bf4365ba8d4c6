"""Sums, extremes and softmax over the entries of sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_value
from stillflow.ops.shape_rules import (
    normal_axis,
    with_rank,
)
from stillflow.ops.sparse_layout import (
    check_parts,
    check_shapes,
    distinct_rows,
    row_major,
    sparse_op,
    sparse_shapes,
    values_at,
)

_PAIR = "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64"
_REDUCED = "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32"


def _aligned(a: Sequence[Array], b: Sequence[Array]) -> tuple[Array, Array, Array]:
    """The indices at which either tensor has an entry, and the values of each there."""
    check_shapes(*a)
    check_shapes(*b)
    merge(tuple(a[2].tolist()), tuple(b[2].tolist()))
    # Graph networks add values over one set of edges.
    if np.array_equal(a[0], b[0]):
        return a[0], a[1], b[1]
    indices, numbers = distinct_rows(np.concatenate([a[0], b[0]]))
    first, second = np.zeros((2, len(indices)), a[1].dtype)
    np.add.at(first, numbers[: len(a[0])], a[1])
    np.add.at(second, numbers[len(a[0]) :], b[1])
    return indices, first, second


@sparse_op(
    "SparseAdd",
    f"{_PAIR}, thresh: Treal -> sum_indices: int64, sum_values: T, sum_shape: int64",
    shape=lambda op: sparse_shapes(with_rank(op.inputs[2].extents, 1)[0]),
)
def add(xp: Arrays, *inputs: Array) -> Any:
    a, b, threshold = inputs[:3], inputs[3:6], inputs[6]
    indices, first, second = _aligned(a, b)
    total = first + second
    if threshold <= 0 and not np.isnan(total).any():
        return indices, total, a[2]
    # The threshold drops only what is a sum of two entries.
    in_a, in_b = (values_at(indices, each[0], np.ones(len(each[0]), bool)) for each in (a, b))
    kept = ~(in_a & in_b) | (np.abs(total) >= threshold)
    return indices[kept], total[kept], a[2]


@sparse_op(
    "SparseAddGrad",
    "backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64 -> a_val_grad: T, b_val_grad: T",
    shape=lambda op: [with_rank(each.extents, 2)[:1] for each in op.inputs[1:3]],
    differentiable=False,
)
def add_grad(xp: Arrays, backprop_val_grad: Array, a_indices: Array, b_indices: Array, sum_indices: Array) -> Any:
    return [
        backprop_val_grad if np.array_equal(each, sum_indices) else values_at(each, sum_indices, backprop_val_grad)
        for each in (a_indices, b_indices)
    ]


@add.gradient
def _add_gradient(op: Operation, _: Any, grad: Tensor, __: Any) -> list[Any]:
    a_grad, b_grad = raw.SparseAddGrad(grad, op.inputs[0], op.inputs[3], op.outputs[0])
    return [None, a_grad, None, None, b_grad, None, None]


def _extreme(op_type: str, choose: np.ufunc) -> None:
    @sparse_op(op_type, f"{_PAIR} -> output_indices: int64, output_values: T", shape=lambda op: sparse_shapes()[:2])
    def kernel(xp: Arrays, *inputs: Array) -> Any:
        indices, first, second = _aligned(inputs[:3], inputs[3:])
        return indices, choose(first, second)


_extreme("SparseSparseMaximum", np.maximum)
_extreme("SparseSparseMinimum", np.minimum)


def _by_group(combine: np.ufunc, values: Array, numbers: Array, count: int) -> Array:
    order = numbers.argsort(kind="stable")
    return combine.reduceat(values[order], numbers[order].searchsorted(np.arange(count)), dtype=values.dtype)


def _remaining(shape: Array, axes: Array, keep_dims: bool) -> tuple[Array, Array]:
    """Which axes a reduction keeps, and the shape of its result."""
    kept = ~np.isin(np.arange(len(shape)), [normal_axis(axis, len(shape)) for axis in axes.reshape(-1)])
    return kept, np.where(kept, shape, 1) if keep_dims else shape[kept]


def _reduced_shape(op: Operation) -> Shape:
    shape, axes = known_value(op.inputs[2]), known_value(op.inputs[3])
    if shape is None or axes is None or not ((axes >= -len(shape)) & (axes < len(shape))).all():
        return None
    return tuple(_remaining(shape, axes, op.attrs["keep_dims"])[1].tolist())


def _reduction(dense_type: str, sparse_type: str, combine: np.ufunc) -> Any:
    @sparse_op(sparse_type, f"{_REDUCED} -> output_indices: int64, output_values: T, output_shape: int64")
    def to_sparse(
        xp: Arrays, indices: Array, values: Array, shape: Array, axes: Array, *, keep_dims: bool = False
    ) -> Any:
        check_parts(indices, values, shape)
        kept, remaining = _remaining(shape, axes, keep_dims)
        rows, numbers = distinct_rows(indices * kept if keep_dims else indices[:, kept])
        return rows, _by_group(combine, values, numbers, len(rows)), remaining

    @sparse_op(dense_type, f"{_REDUCED} -> output: T", shape=_reduced_shape)
    def to_dense(xp: Arrays, *inputs: Array, keep_dims: bool = False) -> Array:
        indices, values, shape = to_sparse(xp, *inputs, keep_dims=keep_dims)
        dense = np.zeros((1, *shape), values.dtype)
        dense[(np.zeros(len(indices), np.intp), *indices.T)] = values
        return dense[0, ...]

    return to_dense


reduce_sum = _reduction("SparseReduceSum", "SparseReduceSumSparse", np.add)
_reduction("SparseReduceMax", "SparseReduceMaxSparse", np.maximum)


@reduce_sum.gradient
def _sum_gradient(op: Operation, grad: Tensor) -> list[Any]:
    indices, values, shape, axes = op.inputs
    rank = raw.Size(shape)
    axes = raw.Reshape(axes, [-1]) % rank
    kept_shape = raw.DynamicStitch(
        [raw.Range(0, rank, 1), axes], [shape, raw.OnesLike(raw.Cast(axes, DstT=shape.dtype))]
    )
    return [
        None,
        raw.SparseDenseCwiseAdd(indices, raw.ZerosLike(values), shape, raw.Reshape(grad, kept_shape)),
        None,
        None,
    ]


@sparse_op(
    "SparseSoftmax",
    "sp_indices: int64, sp_values: T, sp_shape: int64 -> output: T",
    shape=lambda op: with_rank(op.inputs[1].extents, 1),
)
def softmax(xp: Arrays, sp_indices: Array, sp_values: Array, sp_shape: Array) -> Array:
    check_parts(sp_indices, sp_values, sp_shape)
    if len(sp_shape) < 2:
        raise errors.invalid(f"A sparse softmax needs a rank of 2 or more, not the shape {sp_shape}.")
    order = row_major(sp_indices[:, :-1])
    rows, values = sp_indices.take(order, 0), sp_values.take(order)
    is_first = np.arange(len(rows)) == 0
    for column in rows.T[:-1]:
        is_first[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=len(rows))
    powers = np.exp(values - np.maximum.reduceat(values, starts).repeat(sizes))
    values[order] = powers / np.add.reduceat(powers, starts).repeat(sizes)
    return values


@softmax.gradient
def _softmax_gradient(op: Operation, grad: Tensor) -> list[Any]:
    (indices, _, shape), (shares,) = op.inputs, op.outputs
    totals = raw.SparseReduceSum(indices, grad * shares, shape, [-1], keep_dims=True)
    return [None, raw.SparseDenseCwiseAdd(indices, grad, shape, -totals) * shares, None]
