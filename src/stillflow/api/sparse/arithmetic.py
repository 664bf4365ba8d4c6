"""Sums, products and reductions of sparse tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import creation
from stillflow.api.renamed import renamed
from stillflow.api.sparse.conversion import as_sparse, parts
from stillflow.core.composites import SparseTensor, is_sparse
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def sparse_add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Any:
    threshold = renamed("threshold", threshold, "thresh", thresh)
    if not (is_sparse(a) and is_sparse(b)):
        sparse, dense = (b, a) if is_sparse(b) else (a, b)
        return raw.SparseTensorDenseAdd(*parts(sparse), dense)
    a, b = as_sparse(a), as_sparse(b)
    threshold = convert_to_tensor(0 if threshold is None else threshold, a.dtype.real_dtype.base_dtype, "threshold")
    indices, values, shape = raw.SparseAdd(*parts(a), *parts(b), threshold)
    extents = merge(a.shape.extents, b.shape.extents)
    return SparseTensor(indices, values, extents if is_static(extents) else shape)


def sparse_dense_cwise_add(sp_t: Any, dense_t: Any) -> SparseTensor:
    return SparseTensor(sp_t.indices, raw.SparseDenseCwiseAdd(*parts(sp_t), dense_t), sp_t.dense_shape)


def sparse_tensor_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    a = as_sparse(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [a, b]):
        return raw.SparseTensorDenseMatMul(
            *parts(a), convert_to_tensor(b, name="b"), adjoint_a=adjoint_a, adjoint_b=adjoint_b
        )


def sparse_softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    with name_scope(name, "SparseSoftmax", [sp_input]):
        return SparseTensor(sp_input.indices, raw.SparseSoftmax(*parts(sp_input)), sp_input.dense_shape)


def _extreme(op_type: str) -> Callable[..., SparseTensor]:
    def build(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
        with name_scope(name, op_type, [sp_a, sp_b]) as scope:
            indices, values = getattr(raw, op_type)(*parts(sp_a), *parts(sp_b), name=scope)
        return SparseTensor(indices, values, sp_a.dense_shape)

    return build


def _reduction(op_type: str) -> Callable[..., Any]:
    def build(
        sp_input: Any, axis: Any = None, keepdims: Any = None, reduction_axes: Any = None, keep_dims: Any = None
    ) -> Any:
        axis = renamed("axis", axis, "reduction_axes", reduction_axes)
        keep = bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))
        result = getattr(raw, op_type)(
            *parts(sp_input), creation.all_axes(sp_input) if axis is None else axis, keep_dims=keep
        )
        return result if isinstance(result, Tensor) else SparseTensor(*result)

    return build


sparse_maximum = _extreme("SparseSparseMaximum")
sparse_minimum = _extreme("SparseSparseMinimum")
sparse_reduce_sum = _reduction("SparseReduceSum")
sparse_reduce_sum_sparse = _reduction("SparseReduceSumSparse")
sparse_reduce_max = _reduction("SparseReduceMax")
sparse_reduce_max_sparse = _reduction("SparseReduceMaxSparse")
