"""Connectionist temporal classification. Inputs are logits, [time, batch, classes]; the last class is the blank."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.ctc_paths import alignments, likeliest_labellings
from stillflow.ops.shape_rules import merge_extents, with_rank
from stillflow.ops.softmax import log_softmax


def _check_sequences(inputs: Array, lengths: Array) -> None:
    if inputs.ndim != 3 or lengths.shape != inputs.shape[1:2]:
        raise errors.invalid(
            f"inputs must be [time, batch, classes] and lengths [batch], not {inputs.shape} and {lengths.shape}."
        )
    if ((lengths < 0) | (lengths > len(inputs))).any():
        raise errors.invalid(f"Each sequence_length must lie between 0 and the {len(inputs)} steps of the inputs.")


def _sequences(inputs: Array, lengths: Array) -> np.ndarray:
    """The inputs as [batch, time, classes], in double precision."""
    _check_sequences(inputs, lengths)
    return np.ascontiguousarray(inputs.transpose(1, 0, 2), np.float64)


def _collapsed(labels: Sequence[int]) -> list[int]:
    return [label for label, _ in groupby(labels)]


def _targets(rows: Array, labels: Array, batch: int, blank: int, collapses: bool) -> tuple[Array, Array]:
    """The labels by sequence, and how many each has. Labels at or past the blank pad a sequence's end."""
    order = rows.argsort(kind="stable")
    rows, labels = rows[order], labels[order]
    kept, follows = labels < blank, rows[1:] == rows[:-1]
    wrong = labels < 0
    wrong[1:] |= follows & kept[1:] & ~kept[:-1]
    if wrong.any():
        row = rows[wrong.argmax()]
        raise errors.invalid(
            f"The labels of sequence {row} must be in [0, {blank}); class {blank} is the blank: "
            f"{labels[rows == row].tolist()}"
        )
    if collapses:
        kept[1:] &= ~follows | (labels[1:] != labels[:-1])
    return labels[kept], np.bincount(rows[kept], minlength=batch)


def _batch_size(op: Operation) -> int | None:
    return merge_extents(with_rank(op.inputs[0].extents, 3)[1], with_rank(op.inputs[-1].extents, 1)[0])


def _loss_shapes(op: Operation) -> list[Shape]:
    steps, _, classes = with_rank(op.inputs[0].extents, 3)
    return [(_batch_size(op),), (steps, _batch_size(op), classes)]


@op(
    "CTCLoss",
    "inputs: T=float32, labels_indices: int64, labels_values: int32, sequence_length: int32 -> loss: T, gradient: T",
    shape=_loss_shapes,
    host=True,
)
def ctc_loss(
    xp: Arrays,
    inputs: Array,
    labels_indices: Array,
    labels_values: Array,
    sequence_length: Array,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> tuple[Array, Array]:
    xp.check(np.array(sequence_length.size > 0), "The batch is empty.")
    sequences, blank, rows = _sequences(inputs, sequence_length), inputs.shape[-1] - 1, labels_indices[:, 0]
    xp.check(
        (rows >= 0) & (rows < len(sequences)), f"The labels must have no more rows than the batch, {len(sequences)}."
    )
    labels, counts = _targets(rows, labels_values, len(sequences), blank, preprocess_collapse_repeated)
    is_short = (counts > sequence_length) & (sequence_length > 0)
    if is_short.any() and not ignore_longer_outputs_than_inputs:
        row = is_short.argmax()
        raise errors.invalid(
            f"The labels of example {row} need {counts[row]} steps, but its input has only "
            f"{sequence_length[row]}. Pass ignore_longer_outputs_than_inputs=True to skip such sequences."
        )
    lengths, chances = np.where(is_short, 0, sequence_length), log_softmax(xp, sequences)
    loss, shares = alignments(chances, lengths, labels, np.append(0, counts.cumsum()), ctc_merge_repeated)
    gradient = np.subtract(np.exp(chances, out=chances), shares, out=shares)
    gradient[np.arange(len(inputs)) >= lengths[:, None]] = 0
    return loss.astype(inputs.dtype), np.ascontiguousarray(gradient.transpose(1, 0, 2), inputs.dtype)


@ctc_loss.gradient
def _ctc_loss_gradient(op: Operation, grad: Tensor, _: Any) -> Any:
    slope = raw.PreventGradient(op.outputs[1], message="ctc_loss has no second derivative.")
    return raw.ExpandDims(grad, -1) * slope, None, None, None


def _as_sparse(labels: Any, counts: Any) -> tuple[Array, Array, Array]:
    """From the labels of one sequence after another, and how many each has."""
    counts = np.asarray(counts, np.int64)
    places = np.argwhere(np.arange(counts.max(initial=0)) < counts[:, None])
    return places, np.asarray(labels, np.int64), np.array([len(counts), counts.max(initial=0)], np.int64)


def _decoded_shapes(op: Operation) -> list[Shape]:
    paths = op.attrs.get("top_paths", 1)
    return [(None, 2)] * paths + [(None,)] * paths + [(2,)] * paths + [(_batch_size(op), paths)]


_DECODING = "inputs: T=float32, sequence_length: int32 -> decoded_indices: {0}, decoded_values: {0}, decoded_shape: {0}, log_probability: T"  # noqa: E501
_DECODER: dict[str, Any] = {"shape": _decoded_shapes, "host": True, "differentiable": False}


@op("CTCGreedyDecoder", _DECODING.format("int64"), **_DECODER)
def greedy_decoder(xp: Arrays, inputs: Array, sequence_length: Array, *, merge_repeated: bool = False) -> Any:
    _check_sequences(inputs, sequence_length)
    best = inputs.argmax(2)
    scores = np.take_along_axis(inputs, best[..., None], 2)[..., 0]
    is_live = np.arange(len(inputs))[:, None] < sequence_length
    kept = is_live & (best != inputs.shape[-1] - 1)
    if merge_repeated:
        kept[1:] &= best[1:] != best[:-1]
    totals = -np.where(is_live, scores, 0).sum(0, np.float64).astype(inputs.dtype)
    return *_as_sparse(best.T[kept.T], kept.sum(0)), totals[:, None]


@op("CTCBeamSearchDecoder", _DECODING.format("top_paths*int64"), **_DECODER)
def beam_search_decoder(
    xp: Arrays, inputs: Array, sequence_length: Array, *, beam_width: int, top_paths: int, merge_repeated: bool = True
) -> Any:
    sequences = zip(_sequences(inputs, sequence_length), sequence_length)
    found = [likeliest_labellings(log_softmax(xp, each[:length]), beam_width, top_paths) for each, length in sequences]
    if any(len(each) < top_paths for each in found):
        raise errors.invalid(f"A sequence has fewer than top_paths = {top_paths} labellings within the beam.")
    tidy: Any = _collapsed if merge_repeated else list
    ranks = [[tidy(each[rank][0]) for each in found] for rank in range(top_paths)]
    decoded = [_as_sparse([*chain(*rows)], [*map(len, rows)]) for rows in ranks]
    return *zip(*decoded), np.array([[score for _, score in each] for each in found], inputs.dtype).reshape(
        -1, top_paths
    )
