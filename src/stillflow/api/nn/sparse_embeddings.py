"""Combining the embeddings of each row of a sparse tensor of ids."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import elementwise, reductions
from stillflow.api.nn.embeddings import Embedding, embedding_lookup, shards_of
from stillflow.api.sparse import layout
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.kinds import FloatLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_UNWEIGHTED = {"sum": "SparseSegmentSum", "mean": "SparseSegmentMean", "sqrtn": "SparseSegmentSqrtN"}


def _as_column(values: Tensor, rows: Tensor) -> Tensor:
    """A vector shaped to broadcast along the first axis of `rows`."""
    ones = creation.fill(shaping.expand_dims(shaping.rank(rows) - 1, 0), 1)
    column = shaping.reshape(values, packing.concat([shaping.shape(values), ones], 0))
    if rows.extents is not None:
        column.set_shape(values.shape.concatenate([1] * (len(rows.extents) - 1)))
    return column


def embedding_lookup_sparse(
    params: Embedding,
    sp_ids: SparseTensor,
    sp_weights: SparseTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: FloatLike | None = None,
) -> Tensor:
    """One embedding for each row of the 2-D `sp_ids`: the weighted "sum", "mean" or "sqrtn" of those of its ids.
    "sqrtn" divides by the weights' L2 norm.

    Empty rows need `safe_embedding_lookup_sparse`.
    """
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
        weights, rows = elementwise.cast(sp_weights.values, rows.dtype), gathering.gather(rows, places)
        weights = _as_column(weights, rows)
        weighted = rows * weights
        if combiner == "sum":
            return raw.SegmentSum(weighted, segments, name=scope)
        totals = raw.SegmentSum(weighted, segments)
        if combiner == "mean":
            size = raw.SegmentSum(weights, segments)
        else:
            size = elementwise.sqrt(raw.SegmentSum(elementwise.pow(weights, 2), segments))
        return raw.RealDiv(totals, size, name=scope)


def _usable_entries(ids: SparseTensor, weights: SparseTensor | None, combiner: str | None) -> tuple[Any, Any]:
    """Leaves out negative ids and, where the weights are to be divided by, those that are not positive."""
    valid = raw.GreaterEqual(ids.values, 0)
    if weights is None:
        return layout.sparse_retain(ids, valid), None
    valid = raw.LogicalAnd(valid, creation.ones_like(weights.values, dtypes.bool))
    ids, weights = (layout.sparse_retain(each, valid) for each in (ids, weights))
    if combiner != "sum":
        valid = raw.Greater(weights.values, 0)
        ids, weights = (layout.sparse_retain(each, valid) for each in (ids, weights))
    return ids, weights


def safe_embedding_lookup_sparse(
    embedding_weights: Embedding,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: FloatLike | None = None,
) -> Tensor:
    """`embedding_lookup_sparse` along the last axis of ids of any rank, where rows may be empty.

    Negative ids are skipped, and a row without ids gives the embedding of `default_id`, or zeros.
    """
    shards = shards_of(embedding_weights)
    typed = (each.dtype.base_dtype for each in shards if isinstance(each, Tensor))
    if sparse_weights is not None and (other := next((each for each in typed if each != sparse_weights.dtype), None)):
        raise ValueError(f"The embedding is {other.name}, but the weights are {sparse_weights.dtype.name}.")
    with name_scope(name, "embedding_lookup", [*shards, sparse_ids]) as scope:
        shape = sparse_ids.dense_shape
        rank = (shape.extents and shape.extents[0]) or shaping.size(shape)
        row_count = reductions.reduce_prod(raw.Slice(shape, [0], [rank - 1]))
        ids = layout.sparse_reshape(sparse_ids, [row_count, gathering.gather(shape, rank - 1)])
        weights = None if sparse_weights is None else SparseTensor(ids.indices, sparse_weights.values, ids.dense_shape)
        ids, weights = _usable_entries(ids, weights, combiner)
        ids, empty = layout.sparse_fill_empty_rows(ids, default_id or 0)
        weights = None if weights is None else layout.sparse_fill_empty_rows(weights, 1.0)[0]
        inner_name = None if default_id is None else scope
        rows = embedding_lookup_sparse(
            embedding_weights, ids, weights, partition_strategy, inner_name, combiner, max_norm
        )
        if default_id is None:
            empty = shaping.tile(shaping.reshape(empty, [-1, 1]), packing.stack([1, shaping.shape(rows)[1]]))
            rows = gathering.where(empty, creation.zeros_like(rows), rows, name=scope)
        outer = raw.Slice(elementwise.cast(shape, dtypes.int32), [0], [rank - 1])
        result = shaping.reshape(rows, packing.concat([outer, raw.Slice(shaping.shape(rows), [1], [-1])], 0))
        if isinstance(rank, int) and rows.extents is not None:
            result.set_shape([None] * (rank - 1) + list(rows.extents[1:]))
        return result
