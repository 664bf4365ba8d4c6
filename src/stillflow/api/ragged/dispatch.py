"""What an op means when an input is ragged, for the ops that usually follow the splitting of text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.public import tf
from stillflow.api.ragged.slicing import gathered
from stillflow.api.ragged.tensor import RaggedTensor, value_by_value
from stillflow.api.ragged.value import is_ragged
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.datasets.batching_rules import BROADCASTING, ELEMENTWISE
from stillflow.ops.known_values import known_value

Build = Callable[..., Any]
_VALUE_BY_VALUE = {*ELEMENTWISE.split(), *BROADCASTING.split(), "Substr", "UnicodeScript", "UnicodeTranscode"} - {
    "DecodeCSV"
}
_REDUCTIONS = ("Sum", "Prod", "Max", "Min", "Mean", "ReduceJoin")


def _axes(axis: Any, rank: int) -> list[int]:
    known = known_value(axis) if isinstance(axis, Tensor) else np.asarray(axis)
    if known is None or np.any((known < -rank) | (known >= rank)):
        raise ValueError(f"For a RaggedTensor, an axis must be a constant from {-rank} to {rank - 1}, not {axis}.")
    return sorted({int(each) % rank for each in known.ravel()})


def _of_each_row(op_type: str, rows: RaggedTensor, attrs: dict[str, Any]) -> Tensor:
    segments = rows.values, rows.value_rowids(), rows.nrows()
    if op_type == "ReduceJoin":
        return raw.UnsortedSegmentJoin(*segments, separator=attrs.get("separator"))
    if op_type == "Mean":
        return raw.UnsortedSegmentSum(*segments) / raw.UnsortedSegmentSum(tf.ones_like(rows.values), *segments[1:])
    return getattr(raw, f"UnsortedSegment{op_type}")(*segments)


def _reduced(op_type: str, build: Build, ragged: RaggedTensor, axis: Any, attrs: dict[str, Any]) -> Any:
    last, axes = ragged.ragged_rank, _axes(axis, len(ragged.shape))
    if attrs.get("keep_dims"):
        raise ValueError("A reduction of a RaggedTensor cannot keep its dimensions.")
    if len(axes) == len(ragged.shape):
        return build(ragged.flat_values, list(range(len(axes) - last))[::-1])
    if axes and axes[0] < last:
        raise NotImplementedError(
            "A RaggedTensor is reduced as a whole, or along its innermost ragged axis and later ones."
        )
    inner = ragged.with_flat_values(
        build(ragged.flat_values, np.array([each - last for each in axes if each > last], np.int32))
    )
    if last not in axes:
        return inner
    *outer, splits = inner.nested_row_splits
    found = _of_each_row(op_type, RaggedTensor(inner.flat_values, splits, True), attrs)
    return RaggedTensor.from_nested_row_splits(found, outer, validate=False)


def _one_below_another(parts: Sequence[Any]) -> Any:
    if not any(map(is_ragged, parts)):
        return tf.concat(list(parts), 0)
    rows = [each if is_ragged(each) else RaggedTensor.from_tensor(each) for each in parts]
    lengths = tf.concat([tf.cast(each.row_lengths(), tf.int64) for each in rows], 0)
    return RaggedTensor.from_row_lengths(_one_below_another([each.values for each in rows]), lengths, validate=False)


def _joined(parts: Sequence[Any], axis: Any) -> RaggedTensor:
    first = next(filter(is_ragged, parts))
    (at,), stacked = _axes(axis, len(first.shape)), _one_below_another(parts)
    if at > 1:
        raise NotImplementedError("Ragged tensors are joined only along their first or second axis.")
    if at == 0:
        return stacked
    counts = [each.nrows(tf.int64) if is_ragged(each) else tf.shape(each, out_type=tf.int64)[0] for each in parts]
    with tf.control_dependencies([tf.assert_equal(counts, counts[0], message="The parts must have as many rows.")]):
        in_turns = gathered(
            stacked, tf.reshape(tf.transpose(tf.reshape(tf.range(stacked.nrows()), [len(parts), -1])), [-1])
        )
    return RaggedTensor(in_turns.values, in_turns.row_splits[:: len(parts)], True)


def applied(op_type: str, build: Build, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
    """`build` makes the op from dense inputs. A type that has no ragged form is refused."""
    if op_type in _VALUE_BY_VALUE:
        return value_by_value(build, *inputs)
    if op_type in _REDUCTIONS:
        return _reduced(op_type, build, inputs[0], inputs[1], attrs)
    if op_type == "ConcatV2":
        return _joined(*inputs)
    if op_type == "GatherV2" and not attrs.get("batch_dims") and _axes(inputs[2], 254) == [0]:
        params, indices, _ = inputs
        if is_ragged(indices):
            return indices.with_flat_values(tf.gather(params, indices.flat_values))
        indices = tf.convert_to_tensor(indices)
        return params[indices] if indices.shape.with_rank_at_most(1).rank == 0 else gathered(params, indices)
    return tf.convert_to_tensor(next(each for each in tf.nest.flatten(list(inputs)) if is_ragged(each)))
