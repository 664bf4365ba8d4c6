"""Looking rows up in an embedding, which may be split into shards."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any, TypeAlias

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import clipping, elementwise, reductions
from stillflow.core import dtypes
from stillflow.core.composites import convert_to_tensor_or_indexed_slices
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import FloatLike, TensorLike
from stillflow.core.scopes import colocate_with, name_scope
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

# One table, a list of its shards, or a partitioned variable.
Embedding: TypeAlias = "TensorLike | Iterable[TensorLike]"


def shards_of(params: Any) -> list[Any]:
    if params is None or (isinstance(params, list | tuple) and not params):
        raise ValueError("An embedding needs at least one tensor or variable.")
    return list(params) if isinstance(params, list) or hasattr(params, "_get_variable_list") else [params]


def is_resource(shard: Any) -> bool:
    """Such a variable gathers its own rows, without being read whole."""
    return hasattr(shard, "sparse_read") and not shard.dtype.is_ref


def _clipped(rows: Tensor, ids: Tensor, max_norm: Any) -> Tensor:
    if max_norm is None:
        return rows
    first, end = (each.shape.rank or shaping.rank(each) for each in (ids, rows))
    axes = list(range(first, end)) if isinstance(first, int) and isinstance(end, int) else creation.range(first, end)
    return clipping.clip_by_norm(rows, max_norm, axes=axes)


def _in_blocks(ids: Tensor, shards: list[Any]) -> tuple[Tensor, Tensor]:
    """Each id's shard and row when shards hold consecutive ids, the first few of them one more than the rest."""
    lengths = [shard.shape[0].value for shard in shards]
    if None in lengths:
        lengths = [shaping.shape(shard)[0] if known is None else known for known, shard in zip(lengths, shards)]
        total = reductions.reduce_sum(elementwise.cast(packing.stack(lengths), ids.dtype))
    else:
        total = constant(sum(lengths), ids.dtype)
    length, longer = total // len(shards), total % len(shards)
    shard = elementwise.maximum(ids // (length + 1), (ids - longer) // length)
    return shard, gathering.where(shard < longer, ids % (length + 1), (ids - longer) % length)


def embedding_lookup(
    params: Embedding,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: FloatLike | None = None,
) -> Tensor:
    """The rows of `params` at `ids`: [vocabulary, ...] gives [*ids.shape, ...], each clipped to `max_norm` if given.

    `params` may be a list of shards, among which ids are dealt in turn ("mod") or in consecutive blocks ("div"). Ids
    are always checked, whatever `validate_indices` says.
    """
    shards = shards_of(params)
    with name_scope(name, "embedding_lookup", [*shards, ids]) as scope:
        if not any(map(is_resource, shards)):
            shards = [convert_to_tensor_or_indexed_slices(each, name=f"params_{i}") for i, each in enumerate(shards)]
        ids, count = convert_to_tensor(ids, name="ids"), len(shards)
        if count == 1:
            with colocate_with(shards[0]):
                rows = _clipped(gathering.gather(shards[0], ids, name=scope), ids, max_norm)
            return shaping.identity(rows)
        if partition_strategy not in ("mod", "div"):
            raise ValueError(f'partition_strategy must be "mod" or "div", not {partition_strategy!r}.')
        flat = shaping.reshape(ids, [-1])
        order = creation.range(shaping.size(flat))
        homes, local = (flat % count, flat // count) if partition_strategy == "mod" else _in_blocks(flat, shards)
        homes = elementwise.cast(homes, dtypes.int32)
        wanted, places = (gathering.dynamic_partition(each, homes, count) for each in (local, order))
        found = [gathering.gather(shard, each) for shard, each in zip(shards, wanted)]
        rows = raw.ParallelDynamicStitch(places, found, name=scope)
        row_shape = reduce(TensorShape.merge_with, (shard.shape[1:] for shard in shards))
        row_extents = row_shape if row_shape.is_fully_defined() else shaping.shape(shards[0])[1:]
        rows = shaping.reshape(rows, packing.concat([shaping.shape(ids), row_extents], 0))
        rows.set_shape(ids.shape.concatenate(row_shape))
        return _clipped(rows, ids, max_norm)
