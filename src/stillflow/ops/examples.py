"""Parsing serialized Example and SequenceExample messages."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_text
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, TensorShape
from stillflow.formats.example_maps import feature_maps, is_sound
from stillflow.ops.elements import padded
from stillflow.ops.shape_rules import with_rank
from stillflow.ops.string_tensors import host_op, items, only, ragged_indices, shown

FIELDS = {dtypes.float32.numpy: "float_list", dtypes.int64.numpy: "int64_list", dtypes.string.numpy: "bytes_list"}
# A feature's values in each example, or None where it is absent.
Rows: TypeAlias = list[Any]


@contextlib.contextmanager
def _maps(records: list[bytes], keys: list[str], sequences: bool = False) -> Iterator[tuple[list[Any], list[Any]]]:
    """The records' features and feature lists, which may turn out damaged only when they are looked at."""
    from google.protobuf.message import DecodeError

    try:
        yield feature_maps(records, keys, sequences)
    except DecodeError:
        culprit = next((record for record in records if not is_sound(record, keys, sequences)), records[0])
        raise errors.invalid(
            f"Could not parse {shown(culprit)} as a tf.train.{'Sequence' * sequences}Example."
        ) from None


def _values(feature: Any, key: str, dtype: Any) -> Any:
    field = feature and feature.WhichOneof("kind")
    if field and field != FIELDS.get(dtype):
        raise errors.invalid(f"The feature {key!r} holds a {field}, but is parsed as a {FIELDS.get(dtype, dtype)}.")
    return getattr(feature, field).value[:] if field else None


def _rows(maps: list[Any], key: str, dtype: Any) -> Rows:
    return [_values(features.get(key), key, dtype) for features in maps]


def _sparse(rows: Rows, dtype: Any) -> tuple[Array, Array, Array]:
    indices, shape = ragged_indices([len(row or ()) for row in rows])
    return indices, np.array(list(chain.from_iterable(filter(None, rows))), dtype), shape


def _fixed(rows: Rows, key: str, shape: Any, default: Array) -> Array:
    size = math.prod(shape)
    for index, row in enumerate(rows):
        if row is None and (size and not default.size):
            raise errors.invalid(
                f"Feature: {key} is required but could not be found in item {index}; check its name or give a default."
            )
        if row is None:
            rows[index] = row = items(default)
        if len(row) != size:
            raise errors.invalid(
                f"The feature {key!r} has {len(row)} values in item {index}, but its shape {list(shape)} needs {size}."
            )
    return np.array(rows, default.dtype).reshape(len(rows), *shape)


def _dense(maps: list[Any], key: str, shape: Any, default: Array) -> Array:
    rows = _rows(maps, key, default.dtype)
    if shape[:1] != (None,):
        return _fixed(rows, key, shape, default)
    if any(len(row) % math.prod(shape[1:]) for row in rows if row):
        raise errors.invalid(f"The values of the feature {key!r} do not make whole items of shape {list(shape[1:])}.")
    return padded([np.array(row or (), default.dtype).reshape(-1, *shape[1:]) for row in rows], shape, default)


def _features(
    maps: list[Any],
    sparse_keys: Sequence[str],
    sparse_types: Sequence[DType],
    dense_keys: Sequence[str],
    dense_shapes: Sequence[TensorShape],
    defaults: list[Array],
) -> list[list[Array]]:
    """The sparse indices, values and shapes, and the dense values, each with a row for every map of features."""
    sparse = [_sparse(_rows(maps, key, kind.numpy), kind.numpy) for key, kind in zip(sparse_keys, sparse_types)]
    dense = [
        _dense(maps, key, shape.extents, np.asarray(default, object if type(default) is bytes else None))
        for key, shape, default in zip(dense_keys, dense_shapes, defaults)
    ]
    return [*([parts[index] for parts in sparse] for index in range(3)), dense]


def first_only(parsed: list[list[Array]]) -> list[list[Array]]:
    indices, values, shapes, dense = parsed[:4]
    return [[each[:, 1:] for each in indices], values, [each[1:] for each in shapes], [each[0, ...] for each in dense]]


def _keys(tensors: list[Array]) -> list[str]:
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

    sparse, dense = _keys(sparse_keys), _keys(dense_keys)

    def parse(records: list[bytes]) -> Any:
        with _maps(records, sparse + dense) as (maps, _):
            return _features(maps, sparse, sparse_types, dense, dense_shapes, defaults)

    try:
        return parse(items(serialized))
    except errors.InvalidArgumentError as error:
        # Only a failed run pays for finding the name of the first bad record.
        for name, record in zip(items(names), items(serialized)):
            try:
                parse([record])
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
    with _maps([only(serialized, "record")], [*sparse_keys, *dense_keys]) as (maps, _):
        return first_only(_features(maps, sparse_keys, sparse_types, dense_keys, dense_shapes, defaults))


def _steps(lists: Any, key: str, dtype: Any) -> Rows:
    found = lists.get(key)
    return [_values(feature, key, dtype) for feature in found.feature] if found else []


def _dense_steps(lists: Any, key: str, dtype: Any, shape: TensorShape, optional: Collection[str]) -> Array:
    if key not in optional and lists.get(key) is None:
        raise errors.invalid(f"The feature list {key!r} is required but could not be found; or set allow_missing.")
    return _fixed(_steps(lists, key, dtype), key, shape.extents, np.empty(0, dtype))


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
    examples: list[Any],
    sparse_keys: Sequence[str],
    sparse_types: Sequence[DType],
    dense: Sequence[tuple[str, DType, TensorShape]],
    optional: Collection[str],
) -> list[list[Array]]:
    """The feature lists' sparse indices, values and shapes, dense values, and lengths."""
    parsed: list[list[Array]] = [[], [], [], [], []]
    for key, kind in zip(sparse_keys, sparse_types):
        steps = [_steps(example, key, kind.numpy) for example in examples]
        places, outer = ragged_indices([len(each) for each in steps])
        indices, values, inner = _sparse(list(chain.from_iterable(steps)), kind.numpy)
        parsed[0].append(np.column_stack([places[indices[:, 0]], indices[:, 1]]))
        parsed[1].append(values)
        parsed[2].append(np.append(outer, inner[1]))
    for key, kind, shape in dense:
        tensors = [_dense_steps(example, key, kind.numpy, shape, optional) for example in examples]
        zero = np.array(b"" if kind is dtypes.string else 0, kind.numpy)
        parsed[3].append(padded(tensors, [None, *shape.as_list()], zero))
        parsed[4].append(np.array([len(each) for each in tensors], np.int64))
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
    keys = [*context_sparse_keys, *context_dense_keys, *feature_list_sparse_keys, *feature_list_dense_keys]
    dense = list(zip(feature_list_dense_keys, feature_list_dense_types, feature_list_dense_shapes))
    with _maps(items(serialized), keys, sequences=True) as (maps, lists):
        return _features(
            maps, context_sparse_keys, context_sparse_types, context_dense_keys, context_dense_shapes, defaults
        ) + _sequences(
            lists, feature_list_sparse_keys, feature_list_sparse_types, dense, feature_list_dense_missing_assumed_empty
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
    keys = _keys([*sparse_keys, *dense_keys, *sparse_list_keys, *dense_list_keys])
    dense = list(zip(_keys(dense_list_keys), feature_list_dense_types, feature_list_dense_shapes))
    with _maps([only(serialized, "record")], keys, sequences=True) as (maps, lists):
        context = _features(
            maps, _keys(sparse_keys), context_sparse_types, _keys(dense_keys), context_dense_shapes, defaults
        )
        steps = _sequences(lists, _keys(sparse_list_keys), feature_list_sparse_types, dense, _keys(items(optional)))
    return first_only(context) + first_only(steps)
