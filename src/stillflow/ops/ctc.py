"""Connectionist temporal classification. Inputs are logits, [time, batch, classes]; the last class is the blank."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.shape_rules import merge_extents, with_rank
from stillflow.ops.softmax import log_softmax


def _sequences(inputs: Array, lengths: Array) -> list[np.ndarray]:
    if inputs.ndim != 3 or lengths.shape != inputs.shape[1:2]:
        raise errors.invalid(
            f"inputs must be [time, batch, classes] and lengths [batch], not {inputs.shape} and {lengths.shape}."
        )
    if ((lengths < 0) | (lengths > len(inputs))).any():
        raise errors.invalid(f"Each sequence_length must lie between 0 and the {len(inputs)} steps of the inputs.")
    return [inputs[:length, row].astype(np.float64) for row, length in enumerate(lengths)]


def _collapsed(labels: Sequence[int]) -> list[int]:
    return [label for label, _ in groupby(labels)]


def _arrivals(emitted: np.ndarray, states: np.ndarray, merges: bool) -> np.ndarray:
    """The log chance of reaching each state at each step, before that step's own emission. Even states are blanks."""
    is_label = np.arange(len(states)) % 2 == 1
    stay = np.where(~is_label | merges, 0, -np.inf)
    skip = np.where(is_label[2:] & ((states[2:] != states[:-2]) | (not merges)), 0, -np.inf)
    result = np.full(emitted.shape, -np.inf)
    result[0, :2] = 0
    for before, now, emission in zip(result, result[1:], emitted):
        before = before + emission
        now[:] = before + stay
        now[1:] = np.logaddexp(now[1:], before[:-1])
        now[2:] = np.logaddexp(now[2:], before[:-2] + skip)
    return result


def _target(labels: list[int], blank: int, row: int) -> list[int]:
    """Labels at or past the blank pad a sequence's end."""
    target = [label for label in labels if label < blank]
    if target != labels[: len(target)] or min(target, default=0) < 0:
        raise errors.invalid(
            f"The labels of sequence {row} must be in [0, {blank}); class {blank} is the blank: {labels}"
        )
    return target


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
    sequences, blank, rows = _sequences(inputs, sequence_length), inputs.shape[-1] - 1, labels_indices[:, 0]
    xp.check(
        (rows >= 0) & (rows < len(sequences)), f"The labels must have no more rows than the batch, {len(sequences)}."
    )
    loss, gradient = np.zeros(len(sequences), inputs.dtype), np.zeros_like(inputs)
    for row, logits in enumerate(sequences):
        labels = labels_values[rows == row].tolist()
        target = _target(_collapsed(labels) if preprocess_collapse_repeated else labels, blank, row)
        if len(target) > len(logits) > 0 and not ignore_longer_outputs_than_inputs:
            raise errors.invalid(
                f"Not enough time for target transition sequence {row} (required: {len(target)}, available: "
                f"{len(logits)}). Pass ignore_longer_outputs_than_inputs=True to skip such sequences."
            )
        if len(logits) < max(len(target), 1):
            continue
        states = np.full(2 * len(target) + 1, blank)
        states[1::2] = target
        log_chances = log_softmax(xp, logits)
        emitted = log_chances[:, states]
        onward = _arrivals(emitted[::-1, ::-1], states[::-1], ctc_merge_repeated)[::-1, ::-1]
        through = _arrivals(emitted, states, ctc_merge_repeated) + emitted + onward
        total, slope = np.logaddexp.reduce(through[0]), np.exp(log_chances)
        if total > -np.inf:
            np.subtract.at(slope.T, states, np.exp(through - total).T)
        loss[row], gradient[: len(logits), row] = -total, slope
    return loss, gradient


@ctc_loss.gradient
def _ctc_loss_gradient(op: Operation, grad: Tensor, _: Any) -> Any:
    slope = raw.PreventGradient(op.outputs[1], message="ctc_loss has no second derivative.")
    return raw.ExpandDims(grad, -1) * slope, None, None, None


def _as_sparse(rows: Sequence[Sequence[int]]) -> tuple[Array, Array, Array]:
    places = [(row, column) for row, labels in enumerate(rows) for column in range(len(labels))]
    values, shape = [label for labels in rows for label in labels], [len(rows), max(map(len, rows), default=0)]
    return np.array(places, np.int64).reshape(-1, 2), np.array(values, np.int64), np.array(shape, np.int64)


def _decoded_shapes(op: Operation) -> list[Shape]:
    paths = op.attrs.get("top_paths", 1)
    return [(None, 2)] * paths + [(None,)] * paths + [(2,)] * paths + [(_batch_size(op), paths)]


_DECODING = "inputs: T=float32, sequence_length: int32 -> decoded_indices: {0}, decoded_values: {0}, decoded_shape: {0}, log_probability: T"  # noqa: E501
_DECODER: dict[str, Any] = {"shape": _decoded_shapes, "host": True, "differentiable": False}


@op("CTCGreedyDecoder", _DECODING.format("int64"), **_DECODER)
def greedy_decoder(xp: Arrays, inputs: Array, sequence_length: Array, *, merge_repeated: bool = False) -> Any:
    sequences, blank = _sequences(inputs, sequence_length), inputs.shape[-1] - 1
    paths = [(_collapsed if merge_repeated else list)(logits.argmax(1).tolist()) for logits in sequences]
    scores = np.array([-logits.max(1).sum() for logits in sequences], inputs.dtype).reshape(-1, 1)
    return *_as_sparse([[label for label in path if label != blank] for path in paths]), scores


def _prefix_search(log_chances: np.ndarray, width: int) -> list[tuple[tuple[int, ...], float]]:
    """The likeliest labellings, best first. Each has a chance of having ended in a blank, and one in its last label."""
    prefixes: list[tuple[int, ...]] = [()]
    in_blank, in_label = np.zeros(1), np.full(1, -np.inf)
    for step in log_chances:
        either, places = np.logaddexp(in_blank, in_label), {prefix: at for at, prefix in enumerate(prefixes)}
        longer, repeats = either[:, None] + step[:-1], np.full(len(prefixes), -np.inf)
        ends = [(at, prefix[-1], places.get(prefix[:-1])) for at, prefix in enumerate(prefixes) if prefix]
        for at, last, _ in ends:
            longer[at, last], repeats[at] = in_blank[at] + step[last], in_label[at] + step[last]
        for at, last, parent in ends:
            if parent is not None:
                repeats[at], longer[parent, last] = np.logaddexp(repeats[at], longer[parent, last]), -np.inf
        in_label = np.concatenate([repeats, longer.ravel()])
        in_blank = np.concatenate([either + step[-1], np.full(longer.size, -np.inf)])
        totals, count = np.logaddexp(in_blank, in_label), len(prefixes)
        kept = [at for at in np.argsort(-totals, kind="stable")[:width].tolist() if totals[at] > -np.inf]
        origins = (divmod(at - count, len(step) - 1 or 1) for at in kept)
        prefixes = [prefixes[at] if at < count else (*prefixes[old], label) for at, (old, label) in zip(kept, origins)]
        in_blank, in_label = in_blank[kept], in_label[kept]
    return list(zip(prefixes, np.logaddexp(in_blank, in_label)))


@op("CTCBeamSearchDecoder", _DECODING.format("top_paths*int64"), **_DECODER)
def beam_search_decoder(
    xp: Arrays, inputs: Array, sequence_length: Array, *, beam_width: int, top_paths: int, merge_repeated: bool = True
) -> Any:
    found = [
        _prefix_search(log_softmax(xp, each), beam_width)[:top_paths] for each in _sequences(inputs, sequence_length)
    ]
    if any(len(each) < top_paths for each in found):
        raise errors.invalid(f"A sequence has fewer than top_paths = {top_paths} labellings within the beam.")
    tidy: Any = _collapsed if merge_repeated else list
    decoded = [_as_sparse([tidy(each[rank][0]) for each in found]) for rank in range(top_paths)]
    return *zip(*decoded), np.array([[score for _, score in each] for each in found], inputs.dtype).reshape(
        -1, top_paths
    )
