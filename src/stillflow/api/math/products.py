"""Matrix and tensor products."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import elementwise, reductions
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product `a @ b`: [..., m, k] and [..., k, n] give [..., m, n], with the batch axes broadcast.

    The flags transpose or adjoint an operand first. `a_is_sparse` and `b_is_sparse` are hints about dense matrices.
    """
    with name_scope(name, "MatMul", [a, b]) as name:
        if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
            raise ValueError("A matrix can be transposed or adjoint, but not both.")
        if hasattr(a, "solvevec") and hasattr(a, "matmul") and not (transpose_a or transpose_b):  # a linear operator
            return a.matmul(b, adjoint_a, adjoint_b)
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
        is_hinted = a_is_sparse or b_is_sparse
        if not is_hinted and any(each.extents is None or len(each.extents) > 2 for each in (a, b)):
            a, b = elementwise.conj(a) if transpose_a else a, elementwise.conj(b) if transpose_b else b
            return raw.BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b, name=name)
        a, b = elementwise.conj(a) if adjoint_a else a, elementwise.conj(b) if adjoint_b else b
        kinds = {a.dtype, b.dtype}
        if (is_hinted or len(kinds) > 1) and kinds <= {dtypes.bfloat16, dtypes.float32}:
            hints = {"a_is_sparse": a_is_sparse, "b_is_sparse": b_is_sparse}
            product = raw.SparseMatMul(a, b, transpose_a=flip_a, transpose_b=flip_b, name=name, **hints)
            return product if dtypes.float32 in kinds else elementwise.cast(product, dtypes.bfloat16)
        return raw.MatMul(a, b, transpose_a=flip_a, transpose_b=flip_b, name=name)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Matrices [..., m, n] times vectors [..., n], which gives [..., m]."""
    with name_scope(name, "MatVec", [a, b]):
        column = matmul(a, shaping.expand_dims(b, -1), transpose_a, False, adjoint_a, False, a_is_sparse, b_is_sparse)
        return shaping.squeeze(column, -1)


def _contracted_axes(a: Tensor, axes: Any) -> tuple[Any, Any]:
    if isinstance(axes, Integral):
        count, rank = int(axes), a.shape.ndims
        if count < 0 or (rank is not None and count > rank):
            raise ValueError(f"Cannot contract the last {count} axes of a tensor of shape {a.shape}.")
        if rank is not None:
            return list(range(rank - count, rank)), list(range(count))
        end = shaping.rank(a)
        return creation.range(end - count, end, dtype=dtypes.int32), creation.range(count, dtype=dtypes.int32)
    if not isinstance(axes, list | tuple):
        axes = convert_to_tensor(axes, dtypes.int32, "axes")
        return axes[0], axes[1]
    lists = [[each] if isinstance(each, Integral) else each for each in axes]
    if len(lists) != 2 or len(lists[0]) != len(lists[1]):
        raise ValueError(f"axes must be a number, or two lists of axes of the same length, not {axes}.")
    return lists[0], lists[1]


def _as_matrix(x: Tensor, axes: Any, step: int) -> tuple[Tensor, Any, list[Any] | None]:
    """`x` as [free, contracted], or reversed if `step` is -1, with its free extents and what is known of them."""
    extents: Any = x.extents
    if extents is not None and isinstance(axes, list | tuple):
        axes = [axis if axis >= 0 else axis + len(extents) for axis in axes]
        free: Any = [axis for axis in range(len(extents)) if axis not in axes]
        known = [extents[axis] for axis in free]
        if is_static(extents):
            groups = [free, axes][::step]
            sizes = [math.prod(extents[axis] for axis in group) for group in groups]
            return shaping.reshape(shaping.transpose(x, groups[0] + groups[1]), sizes), known, known
        axes, free = convert_to_tensor(axes, dtypes.int32, "axes"), convert_to_tensor(free, dtypes.int32, "free")
        shape = shaping.shape(x)
    else:
        known, shape, rank = None, shaping.shape(x), shaping.rank(x)
        axes = convert_to_tensor(axes, dtypes.int32, "axes")
        axes = gathering.where(axes >= 0, axes, axes + rank)
        free = raw.ListDiff(creation.range(rank), axes).out
    parts = [gathering.gather(shape, group) for group in (free, axes)]
    sizes = [reductions.reduce_prod(part) for part in parts]
    order, matrix_shape = packing.concat([free, axes][::step], 0), packing.stack(sizes[::step])
    return shaping.reshape(shaping.transpose(x, order), matrix_shape), parts[0], known


def tensordot(a: TensorLike, b: TensorLike, axes: TensorLike, name: str | None = None) -> Tensor:
    """Sums the products over pairs of axes, which leaves the other axes of `a`, followed by those of `b`.

    `axes` is two lists of axes, or a number n for the last n of `a` and the first n of `b`.
    """
    with name_scope(name, "Tensordot", [a, b, axes]) as name:
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        a_axes, b_axes = _contracted_axes(a, axes)
        (a, a_free, a_known), (b, b_free, b_known) = _as_matrix(a, a_axes, 1), _as_matrix(b, b_axes, -1)
        product = matmul(a, b)
        if isinstance(a_free, list) and isinstance(b_free, list):
            return shaping.reshape(product, a_free + b_free, name=name)
        shape = packing.concat([convert_to_tensor(each, dtypes.int32) for each in (a_free, b_free)], 0)
        product = shaping.reshape(product, shape, name=name)
        if a_known is not None and b_known is not None:
            product.set_shape(a_known + b_known)
        return product
