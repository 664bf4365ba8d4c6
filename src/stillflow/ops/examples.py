"""Parsing serialized Example and SequenceExample messages."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_text
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, TensorShape
from stillflow.formats import example_maps, protos
from stillflow.formats.example_scanner import ABSENT, TAGS, Column, Scanner
from stillflow.ops.shape_rules import same_shape, with_rank
from stillflow.ops.string_tensors import host_op, items, only, ragged_indices, shape_of, shown, strings, vector

# The keys of some features, each with its NumPy type.
Wanted: TypeAlias = tuple[tuple[str, Any], ...]


def wanted_features(keys: Sequence[str], types: Sequence[DType], defaults: Sequence[Array] = ()) -> Wanted:
    dense = [dtypes.string.numpy if type(each) is bytes else each.dtype for each in defaults]
    return tuple(zip(keys, [each.numpy for each in types] + dense))


@lru_cache(256)
def _scanner(features: Wanted, lists: Wanted | None) -> Scanner:
    for key, dtype in features + (lists or ()):
        if dtype not in TAGS:
            raise errors.invalid(f"The feature {key!r} is parsed as {dtype}, but must be float32, int64 or string.")
    return Scanner(features, lists)


def _rewritten(record: bytes, features: Wanted, lists: Wanted | None) -> bytes:
    from google.protobuf.message import DecodeError

    try:
        return example_maps.rewritten(record, features, lists)
    except DecodeError:
        name = "Example" if lists is None else "SequenceExample"
        raise errors.invalid(f"Could not parse {shown(record)} as a tf.train.{name}.") from None


def scanned(records: Array, features: Wanted, lists: Wanted | None = None) -> list[Column]:
    scanner = _scanner(features, lists)
    if (columns := scanner.columns(records)) is None:
        columns = scanner.columns(strings([_rewritten(each, features, lists) for each in records]))
        assert columns is not None
    return columns


def _sparse(column: Column) -> tuple[Array, Array, Array]:
    indices, shape = ragged_indices(np.maximum(column.counts, 0))
    return indices, column.values, shape


def _padded(values: Array, lengths: Array, item: Sequence[int], padding: Array) -> Array:
    """A batch whose rows have these numbers of items."""
    longest = int(lengths.max(initial=0))
    shape = (len(lengths), longest, *item)
    if values.size == math.prod(shape):
        return values.reshape(shape)
    batch = np.empty(shape, values.dtype)
    batch[...] = padding
    batch[np.arange(longest) < lengths[:, None]] = values.reshape(-1, *item)
    return batch


def fixed_feature(column: Column, key: str, shape: Any, default: Array, in_lists: bool = False) -> Array:
    size, counts = math.prod(shape), column.counts
    if column.common_count == size:
        return column.values.reshape(len(counts), *shape)
    is_absent = counts == ABSENT
    sizes = np.where(is_absent, default.size, counts)
    for at in np.flatnonzero(sizes != size)[:1]:
        index = ragged_indices(np.maximum(column.steps, 0))[0][at, 1] if in_lists else at
        if is_absent[at] and not default.size:
            raise errors.invalid(f"Item {index} lacks the required feature {key}; check its name or give a default.")
        raise errors.invalid(
            f"The feature {key!r} has {sizes[at]} values in item {index}, but its shape {list(shape)} needs {size}."
        )
    batch = np.empty((len(counts), size), default.dtype)
    if batch.size:
        batch[is_absent], batch[~is_absent] = default.ravel(), column.values.reshape(-1, size)
    return batch.reshape(len(counts), *shape)


def _dense(column: Column, key: str, shape: Any, default: Array) -> Array:
    if shape[:1] != (None,):
        return fixed_feature(column, key, shape, default)
    counts, size = np.maximum(column.counts, 0), math.prod(shape[1:])
    if size != 1 and (counts % size if size else counts).any():
        raise errors.invalid(f"The values of the feature {key!r} do not make whole items of shape {list(shape[1:])}.")
    return _padded(column.values, counts // max(size, 1), shape[1:], default)


def _features(
    columns: list[Column], dense_keys: Sequence[str], dense_shapes: Sequence[TensorShape], defaults: list[Array]
) -> list[list[Array]]:
    """The sparse indices, values and shapes, and the dense values, from the sparse columns and then the dense."""
    count = len(columns) - len(dense_keys)
    sparse = [_sparse(each) for each in columns[:count]]
    dense = [
        _dense(column, key, shape.extents, np.asarray(default, column.values.dtype))
        for column, key, shape, default in zip(columns[count:], dense_keys, dense_shapes, defaults)
    ]
    return [*([parts[index] for parts in sparse] for index in range(3)), dense]


def first_only(parsed: list[list[Array]]) -> list[list[Array]]:
    indices, values, shapes, dense = parsed[:4]
    return [[each[:, 1:] for each in indices], values, [each[1:] for each in shapes], [each[0, ...] for each in dense]]


def key_names(tensors: list[Array]) -> list[str]:
    return [to_text(only(each, "key")) for each in tensors]


def _shapes(rank: int, sparse: int, leading: tuple[Any, ...], dense: Sequence[TensorShape]) -> list[Shape]:
    parts: list[Shape] = [(None, rank), (None,), (rank,)]
    return [part for part in parts for _ in range(sparse)] + [
        None if each.extents is None else leading + each.extents for each in dense
    ]


def _batch_shapes(op: Operation) -> list[Shape]:
    return _shapes(2, op.attrs["Nsparse"], with_rank(op.inputs[0].extents, 1), op.attrs["dense_shapes"])


def _outputs(prefix: str, count: str, dense_types: str) -> str:
    return (
        f"{prefix}sparse_indices: {count}*int64, {prefix}sparse_values: *{prefix}sparse_types, "
        f"{prefix}sparse_shapes: {count}*int64, {prefix}dense_values: *{dense_types}"
    )


@host_op(
    "ParseExample",
    "serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string, "
    f"dense_defaults: *Tdense -> {_outputs('', 'Nsparse', 'Tdense')}",
    shape=_batch_shapes,
)
def parse_example(
    xp: Arrays,
    serialized: Array,
    names: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    defaults: list[Array],
    *,
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[TensorShape],
) -> Any:
    if np.ndim(serialized) != 1:
        raise errors.invalid("parse_example needs a vector of records; use parse_single_example for one.")
    if np.size(names) not in (0, len(serialized)):
        raise errors.invalid(f"Got {np.size(names)} example names for {len(serialized)} records; give one for each.")

    sparse, dense = key_names(sparse_keys), key_names(dense_keys)
    wanted = wanted_features(sparse + dense, sparse_types, defaults)

    def parse(records: Array) -> Any:
        return _features(scanned(records, wanted), dense, dense_shapes, defaults)

    try:
        return parse(serialized)
    except errors.InvalidArgumentError as error:
        # Only a failed run pays for finding the name of the first bad record.
        for name, record in zip(items(names), items(serialized)):
            try:
                parse(vector(record))
            except errors.InvalidArgumentError as own:
                raise errors.invalid(f"Name: {name.decode(errors='replace')}, {own.message}") from None
        raise error


def _single_shapes(op: Operation) -> list[Shape]:
    with_rank(op.inputs[0].extents, 0)
    return _shapes(1, op.attrs["num_sparse"], (), op.attrs["dense_shapes"])


@host_op(
    "ParseSingleExample",
    f"serialized: string, dense_defaults: *Tdense -> {_outputs('', 'num_sparse', 'Tdense')}",
    shape=_single_shapes,
)
def parse_single_example(
    xp: Arrays,
    serialized: Array,
    defaults: list[Array],
    *,
    sparse_keys: Sequence[str],
    dense_keys: Sequence[str],
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[TensorShape],
) -> Any:
    wanted = wanted_features([*sparse_keys, *dense_keys], sparse_types, defaults)
    columns = scanned(vector(only(serialized, "record")), wanted)
    return first_only(_features(columns, dense_keys, dense_shapes, defaults))


def _sequence_shapes(op: Operation) -> list[Shape]:
    attrs, rank = op.attrs, int(op.type == "ParseSequenceExample")
    batch = with_rank(op.inputs[0].extents, rank)
    return [
        *_shapes(rank + 1, attrs["Ncontext_sparse"], batch, attrs["context_dense_shapes"]),
        *_shapes(rank + 2, attrs["Nfeature_list_sparse"], (*batch, None), attrs["feature_list_dense_shapes"]),
        *[batch] * (rank * attrs["Nfeature_list_dense"]),
    ]


_SEQUENCE_OUTPUTS = (
    f"{_outputs('context_', 'Ncontext_sparse', 'Tcontext_dense')}, "
    f"{_outputs('feature_list_', 'Nfeature_list_sparse', 'feature_list_dense_types')}"
)


def _sequences(
    columns: list[Column], dense_keys: Sequence[str], dense_shapes: Sequence[TensorShape], optional: Collection[str]
) -> list[list[Array]]:
    """The feature lists' sparse indices, values and shapes, dense values, and lengths."""
    parsed: list[list[Array]] = [[], [], [], [], []]
    count = len(columns) - len(dense_keys)
    for column in columns[:count]:
        places, outer = ragged_indices(np.maximum(column.steps, 0))
        indices, values, inner = _sparse(column)
        parsed[0].append(np.column_stack([places[indices[:, 0]], indices[:, 1]]))
        parsed[1].append(values)
        parsed[2].append(np.append(outer, inner[1]))
    for column, key, shape in zip(columns[count:], dense_keys, dense_shapes):
        if key not in optional and ABSENT in column.steps:
            raise errors.invalid(f"The feature list {key!r} is required but could not be found; or set allow_missing.")
        dtype, lengths, item = column.values.dtype, np.maximum(column.steps, 0), shape.as_list()
        values = fixed_feature(column, key, item, np.empty(0, dtype), in_lists=True)
        parsed[3].append(_padded(values, lengths, item, np.array(b"" if dtype.hasobject else 0, dtype)))
        parsed[4].append(lengths)
    return parsed


@host_op(
    "ParseSequenceExample",
    f"serialized: string, debug_name: string, context_dense_defaults: *Tcontext_dense -> {_SEQUENCE_OUTPUTS}, "
    "feature_list_dense_lengths: Nfeature_list_dense*int64",
    shape=_sequence_shapes,
)
def parse_sequence_example(
    xp: Arrays,
    serialized: Array,
    debug_name: Array,
    defaults: list[Array],
    *,
    feature_list_dense_missing_assumed_empty: Sequence[str],
    context_sparse_keys: Sequence[str],
    context_dense_keys: Sequence[str],
    feature_list_sparse_keys: Sequence[str],
    feature_list_dense_keys: Sequence[str],
    Ncontext_sparse: int = 0,
    Ncontext_dense: int = 0,
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    context_sparse_types: Sequence[DType] = (),
    Tcontext_dense: Sequence[DType] = (),
    feature_list_dense_types: Sequence[DType] = (),
    context_dense_shapes: Sequence[TensorShape] = (),
    feature_list_sparse_types: Sequence[DType] = (),
    feature_list_dense_shapes: Sequence[TensorShape] = (),
) -> Any:
    context = wanted_features([*context_sparse_keys, *context_dense_keys], context_sparse_types, defaults)
    lists = wanted_features(
        [*feature_list_sparse_keys, *feature_list_dense_keys], [*feature_list_sparse_types, *feature_list_dense_types]
    )
    columns, optional = scanned(vector(serialized), context, lists), feature_list_dense_missing_assumed_empty
    return _features(columns[: len(context)], context_dense_keys, context_dense_shapes, defaults) + _sequences(
        columns[len(context) :], feature_list_dense_keys, feature_list_dense_shapes, optional
    )


@host_op(
    "ParseSingleSequenceExample",
    "serialized: string, feature_list_dense_missing_assumed_empty: string, "
    "context_sparse_keys: Ncontext_sparse*string, context_dense_keys: Ncontext_dense*string, "
    "feature_list_sparse_keys: Nfeature_list_sparse*string, feature_list_dense_keys: Nfeature_list_dense*string, "
    f"context_dense_defaults: *Tcontext_dense, debug_name: string -> {_SEQUENCE_OUTPUTS}",
    shape=_sequence_shapes,
)
def parse_single_sequence_example(
    xp: Arrays,
    serialized: Array,
    optional: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    sparse_list_keys: list[Array],
    dense_list_keys: list[Array],
    defaults: list[Array],
    debug_name: Array,
    *,
    Ncontext_sparse: int = 0,
    Ncontext_dense: int = 0,
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    Tcontext_dense: Sequence[DType] = (),
    context_sparse_types: Sequence[DType] = (),
    feature_list_dense_types: Sequence[DType] = (),
    context_dense_shapes: Sequence[TensorShape] = (),
    feature_list_sparse_types: Sequence[DType] = (),
    feature_list_dense_shapes: Sequence[TensorShape] = (),
) -> Any:
    context = wanted_features(key_names(sparse_keys + dense_keys), context_sparse_types, defaults)
    lists = wanted_features(
        key_names(sparse_list_keys + dense_list_keys), [*feature_list_sparse_types, *feature_list_dense_types]
    )
    columns = scanned(vector(only(serialized, "record")), context, lists)
    features = _features(columns[: len(context)], key_names(dense_keys), context_dense_shapes, defaults)
    steps = _sequences(
        columns[len(context) :], key_names(dense_list_keys), feature_list_dense_shapes, key_names(items(optional))
    )
    return first_only(features) + first_only(steps)


@host_op("DecodeJSONExample", "json_examples: string -> binary_examples: string", shape=same_shape)
def from_json(xp: Arrays, json_examples: Array) -> Array:
    from google.protobuf import json_format

    try:
        examples = [json_format.Parse(text, protos.Example()).SerializeToString() for text in items(json_examples)]
    except (json_format.ParseError, UnicodeDecodeError) as error:
        raise errors.invalid(f"This is not an Example in JSON: {error}") from None
    return np.array(examples, object).reshape(shape_of(json_examples))
