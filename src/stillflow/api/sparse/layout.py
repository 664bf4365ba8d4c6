"""Rearranging the entries of sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.flow import assertions, grouping
from stillflow.api.math import elementwise, reductions
from stillflow.api.renamed import renamed
from stillflow.api.sparse.conversion import as_int64, as_sparse, parts, sparse_tensor_to_dense
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor, is_sparse, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import IntLike, SparseLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value, known_shape
from stillflow.ops.sparse_layout import resolved_shape


def sparse_reorder(sp_input: SparseLike, name: str | None = None) -> SparseTensor:
    """The same entries with their indices in row-major order, which most sparse ops expect."""
    sparse = as_sparse(sp_input)
    indices, values = raw.SparseReorder(*parts(sparse), name=name)
    shape = sparse.shape.extents
    return SparseTensor(indices, values, shape if is_static(shape) else shaping.identity(sparse.dense_shape))


def sparse_reshape(sp_input: SparseLike, shape: TensorLike, name: str | None = None) -> SparseTensor:
    """The same values, with the indices that they would have after a dense `reshape`. One extent may be -1."""
    sparse, shape = as_sparse(sp_input), as_int64(shape)
    with name_scope(name, "SparseReshape", [sparse]) as scope:
        indices, new_shape = raw.SparseReshape(sparse.indices, sparse.dense_shape, shape, name=scope)
        old, wanted = sparse.shape, known_shape(shape)
        listed = shape.op.inputs[0].op if shape.op.type == "Cast" else shape.op
        if wanted and listed.type == "Pack":
            # TensorFlow knows fewer of the sizes, and later seeds count on whether the constant below is made.
            wanted = tuple(None if constant_value(each) is None else n for each, n in zip(listed.inputs, wanted))
        if old.is_fully_defined() and wanted and (wanted.count(None) < 2 or constant_value(shape) is not None):
            extents = resolved_shape(old.as_list(), [-1 if extent is None else extent for extent in wanted])
            new_shape = constant(extents, dtypes.int64)
        return SparseTensor(indices, shaping.identity(sparse.values), new_shape)


def sparse_expand_dims(sp_input: SparseLike, axis: IntLike | None = None, name: str | None = None) -> SparseTensor:
    """Inserts an axis of extent 1 at `axis`, by default last."""
    indices, values, shape = parts(as_sparse(sp_input))
    with name_scope(name, "expand_dims", [sp_input]):
        axis = -1 if axis is None else axis
        if is_tensor(axis) or axis < 0:
            axis = axis + elementwise.cast(axis < 0, dtypes.int32) * (shaping.size(shape) + 1)
        column = creation.zeros_like(values, dtypes.int64)[:, None]
        indices = packing.concat([indices[:, :axis], column, indices[:, axis:]], 1)
        return SparseTensor(indices, values, packing.concat([shape[:axis], [1], shape[axis:]], 0))


def sparse_transpose(sp_input: SparseTensor, perm: TensorLike | None = None, name: str | None = None) -> SparseTensor:
    """Reorders the axes by `perm`, or reverses their order, and sorts the entries again."""
    with name_scope(name, "SparseTranspose", [sp_input]):
        if perm is None:
            rank = shaping.rank(sp_input)
            perm = (rank - 1) - creation.range(0, rank, 1)
        indices = shaping.transpose(gathering.gather(shaping.transpose(sp_input.indices), perm))
        order, extents = constant_value(convert_to_tensor(perm)), sp_input.shape
        is_known = order is not None and extents.is_fully_defined()
        shape = (
            [extents[int(axis)].value for axis in order] if is_known else gathering.gather(sp_input.dense_shape, perm)
        )
        return sparse_reorder(SparseTensor(indices, sp_input.values, shape))


def sparse_concat(
    axis: int | None,
    sp_inputs: Sequence[SparseLike],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """Joins sparse tensors end to end along `axis`, which comes first here.

    Their other extents must agree, unless `expand_nonconcat_dim` takes the largest.
    """
    axis = renamed("axis", axis, "concat_dim", concat_dim)
    if not isinstance(sp_inputs, list | tuple):
        raise TypeError(f"sp_inputs must be a list of SparseTensors, not {sp_inputs!r}.")
    if len(sp_inputs) == 1:
        return as_sparse(sp_inputs[0])
    indices, values, shapes = zip(*(parts(as_sparse(each)) for each in sp_inputs))
    if expand_nonconcat_dim or expand_nonconcat_dims:
        widest = reductions.reduce_max(packing.concat([shaping.reshape(each, [1, -1]) for each in shapes], 0), 0)
        shapes = tuple(
            packing.concat([widest[:axis], each[axis : axis + 1 or None], widest[axis + 1 :] if axis + 1 else []], 0)
            for each in shapes
        )
    joined_indices, joined_values, shape = raw.SparseConcat(indices, values, shapes, concat_dim=axis, name=name)
    known = [constant_value(each) for each in shapes]
    if all(each is not None for each in known):
        known[0][axis] = sum(each[axis] for each in known)
        shape = convert_to_tensor(known[0])
    return SparseTensor(joined_indices, joined_values, shape)


def sparse_split(
    keyword_required: object = None,
    sp_input: SparseLike | None = None,
    num_split: int | None = None,
    axis: IntLike | None = None,
    name: str | None = None,
    split_dim: IntLike | None = None,
) -> list[SparseTensor]:
    """Cuts along `axis` into `num_split` parts, the first ones longer by 1 if need be. Pass everything by keyword."""
    axis = renamed("axis", axis, "split_dim", split_dim)
    if keyword_required is not None or any(each is None for each in (sp_input, num_split, axis)):
        raise ValueError("tf.sparse_split needs sp_input, num_split and axis, each passed by keyword.")
    outputs = raw.SparseSplit(axis, *parts(as_sparse(sp_input)), num_split=num_split, name=name)
    return [SparseTensor(*each) for each in zip(*outputs)]


def sparse_slice(sp_input: SparseLike, start: TensorLike, size: TensorLike, name: str | None = None) -> SparseTensor:
    """The entries in the block that begins at `start` and has the extents `size`, with indices counted from there."""
    sparse = as_sparse(sp_input)
    bounds = [convert_to_tensor(each, dtypes.int64) for each in (start, size)]
    with name_scope(name, "SparseSlice", [sparse]) as scope:
        return SparseTensor(*raw.SparseSlice(*parts(sparse), *bounds, name=scope))


def sparse_retain(sp_input: SparseLike, to_retain: TensorLike) -> SparseTensor:
    """Only the entries whose element of the bool vector `to_retain` is true. The shape stays."""
    indices, values, shape = parts(as_sparse(sp_input))
    to_retain = convert_to_tensor(to_retain)
    to_retain.shape.with_rank(1).assert_is_compatible_with(values.shape)
    kept = shaping.reshape(gathering.where(to_retain), [-1])
    return SparseTensor(gathering.gather(indices, kept), gathering.gather(values, kept), shaping.identity(shape))


def sparse_reset_shape(sp_input: SparseLike, new_shape: TensorLike | None = None) -> SparseTensor:
    """The same entries in `new_shape`, which may not be smaller, or by default in the least shape that holds them."""
    sparse = as_sparse(sp_input)
    indices, values, old = map(shaping.identity, parts(sparse))
    if new_shape is None:
        last = reductions.reduce_max(indices, 0)
        return SparseTensor(
            indices, values, raw.Maximum(constant(0, dtypes.int64), raw.Add(last, creation.ones_like(old)))
        )
    new = as_int64(convert_to_tensor(new_shape))
    new.shape.with_rank(1).assert_is_compatible_with(old.shape)
    known = constant_value(new)
    if known is None or not sparse.shape.is_fully_defined():
        new = grouping.with_dependencies([assertions.assert_equal(shaping.shape(old), shaping.shape(new))], new)
        return SparseTensor(indices, values, grouping.with_dependencies([assertions.assert_less_equal(old, new)], new))
    if (known < sparse.shape.as_list()).any():
        raise ValueError(f"The new shape {known} must be at least the old one, {sparse.shape}, along each axis.")
    return SparseTensor(indices, values, known)


def sparse_fill_empty_rows(
    sp_input: SparseLike, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """A sparse matrix with `default_value` in column 0 of each row that was empty, and a bool vector of those rows."""
    sparse = as_sparse(sp_input)
    with name_scope(name, "SparseFillEmptyRows", [sparse]):
        indices, values, is_empty, _ = raw.SparseFillEmptyRows(
            *parts(sparse), convert_to_tensor(default_value, sparse.dtype)
        )
        return SparseTensor(indices, values, sparse.dense_shape), is_empty


def sparse_merge(
    sp_ids: SparseLike | Sequence[SparseLike],
    sp_values: SparseLike,
    vocab_size: IntLike | Sequence[IntLike],
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """Puts each of `sp_values` at its id along a last axis of extent `vocab_size`; both inputs have the same indices.

    Lists of ids and of sizes give one such axis each.
    """
    given: tuple[Any, Any] = ([sp_ids], [vocab_size]) if is_sparse(sp_ids) else (sp_ids, vocab_size)
    id_sets, vocabularies = given
    if not all(isinstance(size, Tensor | Integral) for size in vocabularies):
        raise TypeError(f"vocab_size must have an integer or a tensor for each of sp_ids, not {vocab_size}.")
    if len(id_sets) != len(vocabularies):
        raise ValueError(f"There are {len(id_sets)} sp_ids but {len(vocabularies)} vocabulary sizes.")
    with name_scope(name, "SparseMerge", [*id_sets, sp_values]):
        ids, values = [as_sparse(each) for each in id_sets], as_sparse(sp_values).values
        columns = [shaping.expand_dims(as_int64(each.values), 1) for each in ids]
        sizes = [as_int64(size) for size in vocabularies]
        indices = packing.concat([ids[0].indices[:, :-1], *columns], 1)
        merged = SparseTensor(indices, values, packing.concat([ids[0].dense_shape[:-1], sizes], 0))
        return merged if already_sorted else SparseTensor(*parts(sparse_reorder(merged))[:2], merged.dense_shape)


def sparse_to_indicator(sp_input: SparseLike, vocab_size: IntLike, name: str | None = None) -> Tensor:
    """Dense bools [..., vocab_size] that are true at the ids in each row along the last axis."""
    ids = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", [ids]) as scope:
        trues = creation.fill(shaping.expand_dims(shaping.shape(ids.indices)[0], 0), True)
        merged = sparse_merge(ids, SparseTensor(ids.indices, trues, ids.dense_shape), vocab_size, scope)
        return sparse_tensor_to_dense(merged, False, validate_indices=False, name=scope)
