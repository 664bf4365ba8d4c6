"""Sums, products and reductions of sparse tensors."""

from __future__ import annotations

from collections.abc import Callable

from stillflow.api.array import creation
from stillflow.api.math.elementwise import Builder, named
from stillflow.api.renamed import renamed
from stillflow.api.sparse.conversion import as_sparse, parts
from stillflow.core.composites import SparseTensor, is_sparse
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import AxesLike, FloatLike, SparseLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def sparse_add(
    a: SparseLike | TensorLike,
    b: SparseLike | TensorLike,
    threshold: FloatLike | None = None,
    thresh: FloatLike | None = None,
) -> Tensor | SparseTensor:
    """`a + b` for one shape: sparse if both are, and dense if one is.

    Sparse indices must be in row-major order. Of two sparse tensors, sums whose magnitude is below `threshold` are left
    out.
    """
    threshold = renamed("threshold", threshold, "thresh", thresh)
    if not (is_sparse(a) and is_sparse(b)):
        sparse, dense = (b, a) if is_sparse(b) else (a, b)
        return raw.SparseTensorDenseAdd(*parts(sparse), dense)
    a, b = as_sparse(a), as_sparse(b)
    threshold = convert_to_tensor(0 if threshold is None else threshold, a.dtype.real_dtype.base_dtype, "threshold")
    indices, values, shape = raw.SparseAdd(*parts(a), *parts(b), threshold)
    extents = merge(a.shape.extents, b.shape.extents)
    return SparseTensor(indices, values, extents if is_static(extents) else shape)


def sparse_dense_cwise_add(sp_t: SparseTensor, dense_t: TensorLike) -> SparseTensor:
    """Adds the broadcast `dense_t` to the stored entries only, so the result has the same indices."""
    return SparseTensor(sp_t.indices, raw.SparseDenseCwiseAdd(*parts(sp_t), dense_t), sp_t.dense_shape)


def sparse_tensor_dense_matmul(
    sp_a: SparseLike, b: TensorLike, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """A sparse [m, k] matrix times a dense [k, n] one, which gives a dense [m, n]."""
    a = as_sparse(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [a, b]):
        return raw.SparseTensorDenseMatMul(
            *parts(a), convert_to_tensor(b, name="b"), adjoint_a=adjoint_a, adjoint_b=adjoint_b
        )


def sparse_softmax(sp_input: SparseTensor, name: str | None = None) -> SparseTensor:
    """The softmax over the stored entries of each row along the last axis; missing ones take no part.

    Unlike in 1.15, each value stays with its index if the indices are not sorted.
    """
    with name_scope(name, "SparseSoftmax", [sp_input]):
        return SparseTensor(sp_input.indices, raw.SparseSoftmax(*parts(sp_input)), sp_input.dense_shape)


def _extreme(op_type: str, called: str, which: str) -> Callable[..., SparseTensor]:
    def build(sp_a: SparseTensor, sp_b: SparseTensor, name: str | None = None) -> SparseTensor:
        with name_scope(name, op_type, [sp_a, sp_b]) as scope:
            indices, values = getattr(raw, op_type)(*parts(sp_a), *parts(sp_b), name=scope)
        return SparseTensor(indices, values, sp_a.dense_shape)

    docstring = f"The {which} value at each place of two ordered sparse tensors of one shape. A missing entry is 0."
    return named(build, called, docstring)


def _reduction(op_type: str, called: str, docstring: str) -> Builder:
    def build(
        sp_input: SparseTensor,
        axis: AxesLike | None = None,
        keepdims: bool | None = None,
        reduction_axes: AxesLike | None = None,
        keep_dims: bool | None = None,
    ) -> Tensor | SparseTensor:
        axis = renamed("axis", axis, "reduction_axes", reduction_axes)
        keep = bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))
        result = getattr(raw, op_type)(
            *parts(sp_input), creation.all_axes(sp_input) if axis is None else axis, keep_dims=keep
        )
        return result if isinstance(result, Tensor) else SparseTensor(*result)

    return named(build, called, docstring)


sparse_maximum = _extreme("SparseSparseMaximum", "sparse_maximum", "larger")
sparse_minimum = _extreme("SparseSparseMinimum", "sparse_minimum", "smaller")
sparse_reduce_sum: Callable[..., Tensor] = _reduction(
    "SparseReduceSum", "sparse_reduce_sum", "The sums along `axis`, or of all entries, as a dense tensor."
)
sparse_reduce_sum_sparse: Callable[..., SparseTensor] = _reduction(
    "SparseReduceSumSparse", "sparse_reduce_sum_sparse", "The sums along `axis`, or of all entries, as a sparse tensor."
)
sparse_reduce_max: Callable[..., Tensor] = _reduction(
    "SparseReduceMax", "sparse_reduce_max", "The largest stored values along `axis`, dense, and 0 where there is none."
)
sparse_reduce_max_sparse: Callable[..., SparseTensor] = _reduction(
    "SparseReduceMaxSparse", "sparse_reduce_max_sparse", "The largest stored values along `axis`, as a sparse tensor."
)
