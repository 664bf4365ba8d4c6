"""Ragged tensors: flat values, and for each ragged axis the splits: where each row starts, and the last ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import broadcast_inputs
from stillflow.ops.string_tensors import host_op, scalar

_MOST_ELEMENTS = 2**31 - 1


def check_splits(nested: Sequence[Array], count: int) -> None:
    """The innermost splits divide `count` values, and each of the others the rows of the next."""
    for splits in reversed(nested):
        if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != count or np.any(splits[1:] < splits[:-1]):
            raise errors.invalid(f"Row splits must rise from 0 to the number of values, {count}, but are {splits}.")
        count = len(splits) - 1


def splits_of(lengths: Any, dtype: Any = np.int64) -> Array:
    """From the rows' lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]).astype(dtype)


def _columns(splits: Array) -> Array:
    """Each value's place in its row."""
    return np.arange(splits[-1]) - np.repeat(splits[:-1], np.diff(splits))


def _coordinates(nested: Sequence[Array], rows: int) -> list[Array]:
    found = [np.arange(rows)]
    for splits in nested:
        found = [np.repeat(each, np.diff(splits)) for each in found] + [_columns(splits)]
    return found


def _flat_shape(values: Tensor) -> Shape:
    return values.extents and (None, *values.extents[1:])


@host_op(
    "RaggedRange",
    "starts: T=int32, limits: T, deltas: T -> rt_nested_splits: Tsplits, rt_dense_values: T",
    shape=lambda op: [tuple(None if each is None else each + 1 for each in _row_count(op)), (None,)],
    differentiable=False,
)
def ragged_range(xp: Arrays, *inputs: Array, Tsplits: DType = dtypes.int64) -> Any:
    starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, inputs))
    if starts.ndim > 1 or not deltas.all():
        raise errors.invalid("starts, limits and deltas must be scalars or vectors, and no delta may be 0.")
    lengths = np.maximum(np.ceil((limits.astype(np.float64) - starts) / deltas), 0)
    if not lengths.sum() <= _MOST_ELEMENTS:
        raise errors.invalid(f"The ranges would hold {lengths.sum():g} numbers, past the limit of {_MOST_ELEMENTS}.")
    splits = splits_of(lengths.astype(np.int64), Tsplits.numpy)
    starts, deltas = (np.repeat(each, np.diff(splits)) for each in (starts, deltas))
    return splits, starts + _columns(splits).astype(starts.dtype) * deltas


def _row_count(op: Operation) -> tuple[int | None, ...]:
    shape = broadcast_inputs(op)
    return (None,) if shape is None else shape or (1,)


@host_op(
    "RaggedGather",
    "params_nested_splits: PARAMS_RAGGED_RANK*Tsplits=int64, params_dense_values: Tvalues, indices: Tindices"
    " -> output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues",
    shape=lambda op: [(None,)] * (len(op.outputs) - 1) + [_flat_shape(op.inputs[-2])],
)
def ragged_gather(xp: Arrays, nested: list[Array], values: Array, indices: Array) -> Any:
    check_splits(nested, len(values))
    chosen, kind, shape = indices.ravel(), nested[0].dtype, indices.shape
    if np.any((chosen < 0) | (chosen >= len(nested[0]) - 1)):
        raise errors.invalid(f"The indices must be in [0, {len(nested[0]) - 1}), but are {indices}.")
    found = [np.arange(np.prod(shape[:axis]) + 1, dtype=kind) * shape[axis] for axis in range(1, len(shape))]
    for splits in nested:
        lengths = np.diff(splits)[chosen]
        found.append(splits_of(lengths, kind))
        chosen = np.repeat(splits[chosen], lengths) + _columns(found[-1])
    return found[not shape :], values[chosen]


@ragged_gather.gradient
def _gather_gradient(op: Operation, *grads: Tensor) -> list[Tensor | None]:
    *nested, values, indices = op.inputs
    count = raw.Shape(values)[0]
    ranks = {"OUTPUT_RAGGED_RANK": op.attrs["OUTPUT_RAGGED_RANK"]}
    sources = raw.build(ragged_gather, nested, raw.Range(0, count, 1), indices, **ranks)[1]
    return [*[None] * len(nested), raw.UnsortedSegmentSum(grads[-1], sources, count), None]


def _sparse_shapes(op: Operation) -> list[Shape]:
    rank = None if op.inputs[-1].extents is None else len(op.inputs[-1].extents) + len(op.inputs) - 1
    return [(None, rank), (None,), (rank,)]


@host_op(
    "RaggedTensorToSparse",
    "rt_nested_splits: RAGGED_RANK*Tsplits=int64, rt_dense_values: T"
    " -> sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
    shape=_sparse_shapes,
)
def to_sparse(xp: Arrays, nested: list[Array], values: Array) -> Any:
    check_splits(nested, len(values))
    first, *inner = np.indices(values.shape).reshape(values.ndim, -1)
    outer = [each[first] for each in _coordinates(nested, len(nested[0]) - 1)]
    shape = [len(nested[0]) - 1, *(np.diff(each).max(initial=0) for each in nested), *values.shape[1:]]
    return np.stack(outer + inner, 1).astype(np.int64), values.ravel(), np.array(shape, np.int64)


@to_sparse.gradient
def _sparse_gradient(op: Operation, *grads: Tensor) -> list[Tensor | None]:
    return [*[None] * (len(op.inputs) - 1), raw.Reshape(grads[1], raw.Shape(op.inputs[-1]))]


def _as_splits(partitions: Sequence[Array], kinds: Sequence[str]) -> list[Array]:
    nested, rows = [], None
    for partition, kind in zip(partitions, kinds, strict=True):
        if kind == "FIRST_DIM_SIZE":
            rows = int(partition.item())
            continue
        if kind == "VALUE_ROWIDS" and rows is not None:
            if np.any(np.diff(partition, prepend=0) < 0) or rows > _MOST_ELEMENTS:
                raise errors.invalid(f"The rows of the values must not be negative, and must not fall: {partition}.")
            partition = splits_of(np.bincount(partition, minlength=rows))
        elif kind != "ROW_SPLITS":
            raise errors.invalid(f"Rows are given as ROW_SPLITS, or as VALUE_ROWIDS after FIRST_DIM_SIZE, not {kinds}.")
        nested.append(partition)
        rows = int(partition[-1])
    return nested


def _dense_shape(op: Operation) -> Shape:
    wanted, values = known_shape(op.inputs[0]), op.inputs[1].extents
    if values is None:
        return wanted
    ragged_rank = sum(kind != "FIRST_DIM_SIZE" for kind in op.attrs["row_partition_types"])
    natural = (None,) * (ragged_rank + 1) + values[1:]
    return natural if wanted is None else tuple(b if a is None else a for a, b in zip(wanted, natural))


@host_op(
    "RaggedTensorToTensor",
    "shape: Tshape, values: T, default_value: T, row_partition_tensors: num_row_partition_tensors*Tindex -> result: T",
    shape=_dense_shape,
)
def to_dense(
    xp: Arrays,
    shape: Array,
    values: Array,
    default: Array,
    partitions: list[Array],
    *,
    row_partition_types: Sequence[str],
) -> Array:
    """An extent of -1 is the least that holds all the values. A smaller one cuts rows off."""
    nested = _as_splits(partitions, row_partition_types)
    check_splits(nested, len(values))
    natural = [len(nested[0]) - 1, *(np.diff(each).max(initial=0) for each in nested), *values.shape[1:]]
    extents = np.where(shape < 0, natural, shape)
    result = np.full(extents, default, values.dtype)
    places = _coordinates(nested, natural[0])
    kept = np.all([each < extent for each, extent in zip(places, extents)], 0)
    inner = tuple(map(slice, np.minimum(extents, natural)[len(places) :]))
    result[(*(each[kept] for each in places), *inner)] = values[(kept, *inner)]
    return result


def _dense_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    shape, values, _, *partitions = op.inputs
    size, kinds = raw.Size(values), op.attrs["row_partition_types"]
    numbers = raw.Reshape(raw.Range(0, size, 1), raw.Shape(values))
    sources = raw.build(to_dense, shape, numbers, -1, partitions, row_partition_types=kinds)
    return [
        None,
        raw.Reshape(raw.UnsortedSegmentSum(grad, sources, size), raw.Shape(values)),
        *[None] * (len(partitions) + 1),
    ]


to_dense.gradient(_dense_gradient)


@dataclass
class _Packed:
    """A ragged tensor inside a variant. It is no sequence, which NumPy would take apart."""

    nested: list[Array]
    values: Array

    def rows(self, start: int, stop: int) -> _Packed:
        nested = []
        for splits in self.nested[1:]:
            nested.append(splits[start : stop + 1] - splits[start])
            start, stop = splits[start], splits[stop]
        return _Packed(nested, self.values[start:stop])


def _variant_shape(op: Operation) -> Shape:
    splits = op.inputs[0].extents
    return (splits[0] - 1 if splits and splits[0] else None,) if op.attrs["batched_input"] else ()


@host_op(
    "RaggedTensorToVariant",
    "rt_nested_splits: RAGGED_RANK*Tsplits=int64, rt_dense_values: Tvalues -> encoded_ragged: variant",
    shape=_variant_shape,
)
def to_variant(xp: Arrays, nested: list[Array], values: Array, *, batched_input: bool) -> Array:
    whole = _Packed(nested, values)
    if not batched_input:
        return scalar(whole)
    check_splits(nested, len(values))
    return np.fromiter((whole.rows(*ends) for ends in pairwise(nested[0].tolist())), object)


@host_op(
    "RaggedTensorFromVariant",
    "encoded_ragged: variant -> output_nested_splits: output_ragged_rank*Tsplits, output_dense_values: Tvalues",
    shape=lambda op: [(None,)] * (len(op.outputs) - 1) + [None],
)
def from_variant(
    xp: Arrays, encoded: Array, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType
) -> Any:
    encoded = np.asarray(encoded, object)
    parts, shape, kind = encoded.ravel().tolist(), encoded.shape, Tsplits.numpy
    inner_rank = output_ragged_rank - encoded.ndim
    if input_ragged_rank not in (-1, inner_rank) or any(
        not isinstance(each, _Packed) or len(each.nested) != inner_rank or each.values.dtype != Tvalues.numpy
        for each in parts
    ):
        raise errors.invalid(f"Expected ragged tensors of {Tvalues.name} with {inner_rank} ragged axes.")
    if not shape:
        return [each.astype(kind) for each in parts[0].nested], parts[0].values
    nested = [np.arange(np.prod(shape[:axis]) + 1, dtype=kind) * shape[axis] for axis in range(1, len(shape))]
    nested.append(splits_of([len(each.nested[0]) - 1 if inner_rank else len(each.values) for each in parts], kind))
    for level in range(inner_rank):
        nested.append(
            splits_of(np.concatenate([[], *(np.diff(each.nested[level]) for each in parts)]).astype(kind), kind)
        )
    return nested, np.concatenate([each.values for each in parts] or [np.empty(0, Tvalues.numpy)])
