"""Parsing Examples, CSV and raw bytes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from stillflow.api.array import shaping
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import DTypeLike, ShapeLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class VarLenFeature(NamedTuple):
    """Asks for a feature with any number of values, which is parsed to a SparseTensor."""

    dtype: DTypeLike


class SparseFeature(NamedTuple):
    """Asks for a SparseTensor of the extents `size`, whose indices and values are stored as separate features."""

    index_key: str | Sequence[str]
    value_key: str
    dtype: DTypeLike
    size: int | Sequence[int]
    already_sorted: bool = False


class FixedLenFeature(NamedTuple):
    """Asks for a dense feature of a fully known `shape`. Without `default_value`, every example must have it."""

    shape: ShapeLike
    dtype: DTypeLike
    default_value: TensorLike | None = None


class FixedLenSequenceFeature(NamedTuple):
    """Asks for any number of steps of one `shape`, padded to the longest in the batch.

    In a plain Example it needs `allow_missing=True`, and pads with `default_value`.
    """

    shape: ShapeLike
    dtype: DTypeLike
    allow_missing: bool = False
    default_value: TensorLike | None = None


Features: TypeAlias = Mapping[str, VarLenFeature | SparseFeature | FixedLenFeature | FixedLenSequenceFeature]

_EXAMPLE_KINDS = (VarLenFeature, SparseFeature, FixedLenFeature, FixedLenSequenceFeature)


def _index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


def _op_name(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9_./-]", "_", key)


class _Layout:
    """A dict of features as the parsing ops take it: sparse and dense keys, each in sorted order."""

    def __init__(self, features: Mapping[str, Any] | None, kinds: tuple[type, ...] = _EXAMPLE_KINDS) -> None:
        self.features: dict[str, Any] = dict(sorted((features or {}).items()))
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, Any] = {}
        self.shapes: list[TensorShape] = []
        for key, feature in self.features.items():
            if not isinstance(feature, kinds):
                raise ValueError(f"The feature {key!r} must be a {' or '.join(k.__name__ for k in kinds)}: {feature!r}")
            self._add(key, feature, in_example=kinds is _EXAMPLE_KINDS)
        if both := self.sparse.keys() & self.dense.keys():
            raise ValueError(f"The keys {sorted(both)} are parsed both as dense and as sparse features.")

    def _add(self, key: str, feature: Any, in_example: bool) -> None:
        if not feature.dtype or getattr(feature, "shape", ()) is None:
            raise ValueError(f"The feature {key!r} lacks its type or its shape.")
        dtype = dtypes.as_dtype(feature.dtype)
        if dtype not in (dtypes.float32, dtypes.int64, dtypes.string):
            raise TypeError(f"The feature {key!r} is {dtype.name}; parse it as float32, int64 or string, then cast.")
        if isinstance(feature, VarLenFeature):
            self._add_sparse(key, dtype)
        elif isinstance(feature, SparseFeature):
            for index_key in sorted(_index_keys(feature)):
                self._add_sparse(index_key, dtypes.int64)
            self._add_sparse(feature.value_key, dtype)
        else:
            shape, open_ended = as_shape(feature.shape), in_example and isinstance(feature, FixedLenSequenceFeature)
            if not shape.is_fully_defined():
                raise ValueError(
                    f"The shape of {key!r} must be fully known; use a FixedLenSequenceFeature for {shape}."
                )
            if open_ended and not feature.allow_missing:
                raise ValueError(f"In an Example, the FixedLenSequenceFeature {key!r} needs allow_missing=True.")
            self.dense[key] = feature
            self.shapes.append(TensorShape([None]).concatenate(shape) if open_ended else shape)

    def _add_sparse(self, key: str, dtype: DType) -> None:
        if self.sparse.setdefault(key, dtype) is not dtype:
            raise ValueError(f"The feature {key!r} is parsed both as {self.sparse[key].name} and as {dtype.name}.")

    def defaults(self, reshape: bool = True) -> list[Tensor]:
        tensors = []
        for (key, feature), shape in zip(self.dense.items(), self.shapes):
            value, dtype, pads = feature.default_value, feature.dtype, not shape.is_fully_defined()
            if value is None:
                value = constant(("" if dtype == dtypes.string else 0) if pads else [], dtype)
            elif pads or not isinstance(value, Tensor):
                name = ("padding_" if pads else "key_") + _op_name(key)
                value = convert_to_tensor(value, dtype, name)
                value = shaping.reshape(value, [] if pads else shape.as_list()) if reshape else value
            tensors.append(value)
        return tensors

    def arguments(self, prefix: str = "") -> dict[str, Any]:
        return {
            f"{prefix}sparse_keys": list(self.sparse),
            f"{prefix}sparse_types": list(self.sparse.values()),
            f"{prefix}dense_keys": list(self.dense),
            f"{prefix}dense_shapes": self.shapes,
        }

    def results(self, outputs: Sequence[Any]) -> dict[str, Any]:
        sparse = [SparseTensor(*parts) for parts in zip(*outputs[:3])]
        return dict(zip([*self.sparse, *self.dense], [*sparse, *outputs[3]]))

    def merged(self, parsed: dict[str, Any]) -> dict[str, Any]:
        """With each SparseFeature assembled from its parts."""
        for key, feature in self.features.items():
            if isinstance(feature, SparseFeature):
                from stillflow.api.sparse.layout import sparse_merge

                ids = [parsed[each] for each in _index_keys(feature)]
                parsed[key] = sparse_merge(
                    ids[0] if isinstance(feature.index_key, str) else ids,
                    parsed[feature.value_key],
                    feature.size,
                    already_sorted=feature.already_sorted,
                )
        return {key: value for key, value in parsed.items() if key in self.features}


def _check_given(*features: Any) -> None:
    if not any(features):
        raise ValueError("Give at least one feature to parse.")


def _parse_batch(layout: _Layout, serialized: Any, names: Any, name: str | None) -> dict[str, Any]:
    with name_scope(name, "ParseExample", [serialized, names]):
        outputs = raw.ParseExample(serialized, names, dense_defaults=layout.defaults(), name=name, **layout.arguments())
        return layout.results(outputs)


def parse_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike | None = None
) -> dict[str, Any]:
    """Parses a vector of serialized Examples to a dict with the keys of `features`; each value gains a batch axis.

    A feature is float32, int64 or string.
    """
    _check_given(features)
    layout = _Layout(features)
    return layout.merged(_parse_batch(layout, serialized, [] if example_names is None else example_names, name))


def _parse_named(layout: _Layout, serialized: Any, example_name: Any, name: str | None) -> dict[str, Any]:
    """Only the op for batches takes names, which label its errors, so this parses a batch of one."""
    with name_scope(name, "ParseSingleExample", [serialized, example_name]):
        batch = []
        for given in (serialized, example_name):
            tensor = convert_to_tensor(given)
            tensor.shape.assert_has_rank(0)
            batch.append(shaping.expand_dims(tensor, 0))
        parsed = _parse_batch(layout, batch[0], batch[1], name)
        for key in layout.dense:
            parsed[key] = shaping.squeeze(parsed[key], [0], f"Squeeze_{_op_name(key)}")
        for key in layout.sparse:
            indices = raw.Slice(parsed[key].indices, [0, 1], [-1, -1], name=f"Slice_Indices_{_op_name(key)}")
            shape = raw.Slice(parsed[key].dense_shape, [1], [-1], name=f"Squeeze_Shape_{_op_name(key)}")
            parsed[key] = SparseTensor(indices, parsed[key].values, shape)
        return parsed


def parse_single_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike | None = None
) -> dict[str, Any]:
    """Parses one serialized Example to a dict with the keys of `features`. A feature is float32, int64 or string."""
    _check_given(features)
    layout = _Layout(features)
    if example_names is not None:
        return layout.merged(_parse_named(layout, serialized, example_names, name))
    with name_scope(name, "ParseSingleExample", [serialized]):
        serialized = convert_to_tensor(serialized, name="serialized")
        outputs = raw.ParseSingleExample(
            serialized, layout.defaults(), num_sparse=len(layout.sparse), name=name, **layout.arguments()
        )
        parsed = layout.results(outputs)
    return layout.merged(parsed)


def _sequence_layouts(context_features: Any, sequence_features: Any) -> tuple[_Layout, _Layout, dict[str, Any]]:
    _check_given(context_features, sequence_features)
    context = _Layout(context_features, (VarLenFeature, FixedLenFeature))
    lists = _Layout(sequence_features, (VarLenFeature, FixedLenSequenceFeature))
    if any(feature.default_value is not None for feature in lists.dense.values()):
        raise ValueError("A feature list cannot have a default_value; use allow_missing=True.")
    arguments = context.arguments("context_") | lists.arguments("feature_list_")
    arguments["feature_list_dense_types"] = [feature.dtype for feature in lists.dense.values()]
    arguments["feature_list_dense_missing_assumed_empty"] = [k for k, each in lists.dense.items() if each.allow_missing]
    for prefix, layout in (("Ncontext", context), ("Nfeature_list", lists)):
        arguments |= {f"{prefix}_sparse": len(layout.sparse), f"{prefix}_dense": len(layout.dense)}
    return context, lists, arguments


def parse_single_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: TensorLike | None = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Parses one serialized SequenceExample to two dicts: its context, and its feature lists with time as axis 0."""
    context, lists, arguments = _sequence_layouts(context_features, sequence_features)
    arguments["debug_name"] = "" if example_name is None else example_name
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        defaults = context.defaults()
        outputs = raw.ParseSingleSequenceExample(serialized, context_dense_defaults=defaults, name=name, **arguments)
        return context.results(outputs[:4]), lists.results(outputs[4:])


def parse_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: TensorLike | None = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Parses a vector of serialized SequenceExamples to three dicts: contexts, feature lists, and dense lists' lengths.

    The lists are [batch, time, ...], padded to the longest.
    """
    context, lists, arguments = _sequence_layouts(context_features, sequence_features)
    with name_scope(name, "ParseSequenceExample", [serialized]):
        names, defaults = [] if example_names is None else example_names, context.defaults(reshape=False)
        outputs = raw.ParseSequenceExample(serialized, names, defaults, name=name, **arguments)
        return context.results(outputs[:4]), lists.results(outputs[4:]), dict(zip(lists.dense, outputs[8]))


def decode_raw(
    input_bytes: TensorLike | None = None,
    out_type: DTypeLike | None = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: TensorLike | None = None,
) -> Tensor:
    """Reads the bytes of each string as numbers of `out_type`, along a new last axis. All must be equally long."""
    if out_type is None:
        raise ValueError("decode_raw needs an out_type.")
    input_bytes = renamed("input_bytes", input_bytes, "bytes", bytes)
    return raw.DecodeRaw(input_bytes, out_type=out_type, little_endian=little_endian, name=name)


def check_selection(select_cols: Sequence[int] | None, record_defaults: Sequence[Any]) -> None:
    if select_cols is not None and (
        list(select_cols) != sorted(set(select_cols)) or len(select_cols) != len(record_defaults) or select_cols[0] < 0
    ):
        raise ValueError("select_cols must be rising column numbers, one for each of record_defaults.")


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """One tensor for each column of the CSV lines in `records`, in their shape.

    Each of `record_defaults` gives a column's type and its value for an empty field; an empty default makes it
    required.
    """
    check_selection(select_cols, record_defaults)
    return raw.DecodeCSV(
        records,
        record_defaults,
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=select_cols,
        name=name,
    )
