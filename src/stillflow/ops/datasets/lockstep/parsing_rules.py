"""The rules of the ops that turn one string into a varying number of values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core.shapes import TensorShape
from stillflow.formats.example_scanner import ABSENT, Column
from stillflow.ops import examples
from stillflow.ops.datasets.lockstep.rules import Call, rule
from stillflow.ops.datasets.lockstep.values import Irregular, Ragged, Stack, Value, spans
from stillflow.ops.string_tensors import items, scalar


def _one_each(call: Call, shape: tuple[int, ...] = ()) -> np.ndarray:
    texts = call.inputs[0].stack()
    if texts.shape[1:] != shape:
        raise Irregular
    return texts.ravel()


@rule("StringSplit StringSplitV2")
def _split(call: Call) -> Any:
    texts = _one_each(call, (1,))
    indices, words, _ = call.again(texts)
    lengths = np.bincount(indices[:, 0], minlength=len(texts))
    indices[:, 0] = 0
    return [Ragged(indices, lengths), Ragged(words, lengths), Stack(np.stack([np.ones_like(lengths), lengths], 1))]


@rule("DecodeRaw")
def _decode_raw(call: Call) -> Any:
    texts = _one_each(call).tolist()
    lengths, left = np.divmod(np.fromiter(map(len, texts), np.int64), np.dtype(call.output_type).itemsize)
    return None if left.any() else [Ragged(call.kernel(scalar(b"".join(texts))), lengths)]


def _sparse(column: Column) -> list[Value]:
    counts = np.maximum(column.counts, 0).astype(np.int64)
    return [Ragged(spans(0 * counts, counts)[:, None], counts), Ragged(column.values, counts), Stack(counts[:, None])]


def _sparse_list(column: Column) -> list[Value]:
    counts, steps = (np.maximum(each, 0).astype(np.int64) for each in (column.counts, column.steps))
    records, lengths, widest = np.repeat(np.arange(len(steps)), steps), 0 * steps, 0 * steps
    np.add.at(lengths, records, counts)
    np.maximum.at(widest, records, counts)
    indices = np.stack([np.repeat(spans(0 * steps, steps), counts), spans(0 * counts, counts)], 1)
    return [Ragged(indices, lengths), Ragged(column.values, lengths), Stack(np.stack([steps, widest], 1))]


def _dense(column: Column, key: str, shape: TensorShape, default: Array) -> Value:
    extents: Any = shape.extents
    if extents[:1] != (None,):
        return Stack(examples.fixed_feature(column, key, extents, np.asarray(default, column.values.dtype)))
    lengths, left = np.divmod(np.maximum(column.counts, 0), math.prod(extents[1:]))
    if left.any():
        raise Irregular
    return Ragged(column.values.reshape(-1, *extents[1:]), lengths)


def _by_output(sparse: Sequence[list[Value]]) -> list[Value]:
    return [parts[index] for index in range(3) for parts in sparse]


def _features(columns: list[Column], keys: Sequence[str], shapes: Sequence[TensorShape], defaults: Any) -> list[Value]:
    count = len(columns) - len(keys)
    return [*_by_output(list(map(_sparse, columns[:count]))), *map(_dense, columns[count:], keys, shapes, defaults)]


@rule("ParseSingleExample")
def _example(call: Call) -> Any:
    attrs, defaults = call.attrs, [each.same for each in call.inputs[1:]]
    wanted = examples.wanted_features([*attrs["sparse_keys"], *attrs["dense_keys"]], attrs["sparse_types"], defaults)
    columns = examples.scanned(_one_each(call), wanted)
    return _features(columns, attrs["dense_keys"], attrs["dense_shapes"], defaults)


@rule("ParseSingleSequenceExample")
def _sequence_example(call: Call) -> Any:
    attrs, given = call.attrs, iter([each.same for each in call.inputs[1:]])
    optional = examples.key_names(items(next(given)))
    sparse, dense, sparse_lists, dense_lists = (
        examples.key_names([next(given) for _ in range(attrs[count])])
        for count in ("Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense")
    )
    defaults = [next(given) for _ in dense]
    context = examples.wanted_features(sparse + dense, attrs["context_sparse_types"], defaults)
    kinds = [*attrs["feature_list_sparse_types"], *attrs["feature_list_dense_types"]]
    columns = examples.scanned(_one_each(call), context, examples.wanted_features(sparse_lists + dense_lists, kinds))
    lists = columns[len(context) :]
    outputs = _features(columns[: len(context)], dense, attrs["context_dense_shapes"], defaults)
    outputs += _by_output(list(map(_sparse_list, lists[: len(sparse_lists)])))
    for column, key, shape in zip(lists[len(sparse_lists) :], dense_lists, attrs["feature_list_dense_shapes"]):
        if key not in optional and ABSENT in column.steps:
            return None
        values = examples.fixed_feature(column, key, shape.as_list(), np.empty(0, column.values.dtype), in_lists=True)
        outputs.append(Ragged(values, np.maximum(column.steps, 0)))
    return outputs
