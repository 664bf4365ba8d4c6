"""Combining the embeddings of each row of a sparse tensor of ids."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import elementwise, reductions
from stillflow.api.nn.embeddings import embedding_lookup, shards_of
from stillflow.api.sparse import layout
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_UNWEIGHTED = {"sum": "SparseSegmentSum", "mean": "SparseSegmentMean", "sqrtn": "SparseSegmentSqrtN"}


def _as_column(values: Tensor, rows: Tensor) -> Tensor:
    """A vector shaped to broadcast along the first axis of `rows`."""
    ones = creation.ones_like(shaping.shape(rows)[1:]) if rows.extents is None else [1] * (len(rows.extents) - 1)
    return shaping.reshape(values, packing.concat([[-1], ones], 0) if isinstance(ones, Tensor) else [-1, *ones])


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Any = None,
) -> Tensor:
    combiner = combiner or "mean"
    if combiner not in _UNWEIGHTED:
        raise ValueError(f'combiner must be "mean", "sqrtn" or "sum", not {combiner!r}.')
    if not isinstance(sp_ids, SparseTensor) or not isinstance(sp_weights, SparseTensor | None):
        raise TypeError("sp_ids must be a SparseTensor, and sp_weights one or None.")
    with name_scope(name, "embedding_lookup_sparse", [*shards_of(params), sp_ids]) as scope:
        segments = elementwise.cast(sp_ids.indices[:, 0], dtypes.int32)
        ids, places = gathering.unique(sp_ids.values)
        rows = embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)
        if rows.dtype in (dtypes.float16, dtypes.bfloat16):
            rows = elementwise.cast(rows, dtypes.float32)
        if sp_weights is None:
            return getattr(raw, _UNWEIGHTED[combiner])(rows, places, segments, name=scope)
        weights = _as_column(elementwise.cast(sp_weights.values, rows.dtype), rows)
        weighted = gathering.gather(rows, places) * weights
        if combiner == "sum":
            return raw.SegmentSum(weighted, segments, name=scope)
        if combiner == "mean":
            size = raw.SegmentSum(weights, segments)
        else:
            size = elementwise.sqrt(raw.SegmentSum(weights * weights, segments))
        return raw.RealDiv(raw.SegmentSum(weighted, segments), size, name=scope)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
) -> Tensor:
    """Negative ids are skipped, and a row without ids gives the embedding of `default_id`, or zeros."""
    with name_scope(name, "embedding_lookup", [*shards_of(embedding_weights), sparse_ids]):
        shape, valid, weights = sparse_ids.dense_shape, sparse_ids.values >= 0, None
        ids = layout.sparse_reshape(sparse_ids, [reductions.reduce_prod(shape[:-1]), shape[-1]])
        if sparse_weights is not None:
            valid = valid if combiner == "sum" else valid & (sparse_weights.values > 0)
            weights = layout.sparse_retain(SparseTensor(ids.indices, sparse_weights.values, ids.dense_shape), valid)
            weights = layout.sparse_fill_empty_rows(weights, 1.0)[0]
        ids, empty = layout.sparse_fill_empty_rows(layout.sparse_retain(ids, valid), default_id or 0)
        rows = embedding_lookup_sparse(embedding_weights, ids, weights, partition_strategy, None, combiner, max_norm)
        if default_id is None:
            rows = gathering.where(empty, creation.zeros_like(rows), rows)
        outer = elementwise.cast(shape[:-1], dtypes.int32)
        return shaping.reshape(rows, packing.concat([outer, shaping.shape(rows)[1:]], 0))
