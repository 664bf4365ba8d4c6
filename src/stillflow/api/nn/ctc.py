"""Connectionist temporal classification: its loss and decoders."""

from __future__ import annotations

from collections.abc import Sequence

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.flow import functional
from stillflow.api.math import elementwise, reductions
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def ctc_loss(
    labels: SparseTensor,
    inputs: TensorLike | None = None,
    sequence_length: TensorLike | None = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: TensorLike | None = None,
) -> Tensor:
    """The CTC loss [batch] of logits [time, batch, classes] for sparse int32 `labels`. The last class is the blank."""
    if not isinstance(labels, SparseTensor):
        raise TypeError(f"The labels, which come first, must be a SparseTensor, not {labels!r}.")
    logits = renamed("logits", logits, "inputs", inputs)
    return raw.CTCLoss(
        logits if time_major else shaping.transpose(logits, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    ).loss


def ctc_loss_v2(
    labels: TensorLike | SparseTensor,
    logits: TensorLike,
    label_length: TensorLike | None,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    unique: Sequence[Tensor] | None = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    """The CTC loss [batch] of logits [time, batch, classes], for dense padded labels or sparse ones.

    The blank is class 0 by default; sparse labels need `blank_index`. `unique` only ever saved work, and changes no
    result.
    """
    with name_scope(name, "ctc_loss"):
        if not isinstance(labels, SparseTensor):
            if label_length is None:
                raise ValueError("Dense labels need label_length, which says where each row's padding starts.")
            labels = elementwise.cast(labels, dtypes.int32)
            places = gathering.where(creation.sequence_mask(label_length, shaping.shape(labels)[1]))
            labels = SparseTensor(
                places, gathering.gather_nd(labels, places), shaping.shape(labels, out_type=dtypes.int64)
            )
        elif blank_index is None:
            raise ValueError("With a SparseTensor for labels, blank_index must be given.")
        logits = convert_to_tensor(logits)
        blank = (blank_index or 0) % (logits.shape[2].value or shaping.shape(logits)[2])
        blank_last = packing.concat([logits[..., :blank], logits[..., blank + 1 :], logits[..., blank : blank + 1]], 2)
        moved = labels.values - elementwise.cast(labels.values > blank, dtypes.int32)
        labels, lengths = (
            SparseTensor(labels.indices, moved, labels.dense_shape),
            elementwise.cast(logit_length, dtypes.int32),
        )
        return ctc_loss(labels, blank_last, lengths, time_major=logits_time_major)


def ctc_greedy_decoder(
    inputs: TensorLike, sequence_length: TensorLike, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """Takes the best class at each step of logits [time, batch, classes], merges repeats, and drops the blanks.

    The blank is the last class. Gives a list of one sparse tensor of labels, and the negated sums
    [batch, 1] of the chosen logits.
    """
    *parts, scores = raw.CTCGreedyDecoder(inputs, sequence_length, merge_repeated=merge_repeated)
    return [SparseTensor(*parts)], scores


def ctc_beam_search_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    """The `top_paths` best labellings of logits [time, batch, classes], as sparse tensors, and their log scores.

    The scores are [batch, top_paths]. `merge_repeated` also merges equal labels that a blank kept apart.
    """
    *parts, scores = raw.CTCBeamSearchDecoder(
        inputs, sequence_length, beam_width=beam_width, top_paths=top_paths, merge_repeated=merge_repeated
    )
    return list(map(SparseTensor, *parts)), scores


def ctc_beam_search_decoder_v2(
    inputs: TensorLike, sequence_length: TensorLike, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """`ctc_beam_search_decoder` with `merge_repeated=False`, so that a labelling can have a label twice in a row."""
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)


def collapse_repeated(labels: TensorLike, seq_length: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Each run of equal labels as one, padded with zeros, and the new lengths."""
    with name_scope(name, "collapse_repeated_labels", [labels, seq_length]):
        labels, seq_length = convert_to_tensor(labels, name="labels"), convert_to_tensor(seq_length, name="seq_length")
        changes = shaping.pad(
            elementwise.not_equal(labels[:, 1:], labels[:, :-1]), [[0, 0], [1, 0]], constant_values=True
        )
        kept = changes & creation.sequence_mask(seq_length, shaping.shape(labels)[1])
        lengths = reductions.reduce_sum(elementwise.cast(kept, seq_length.dtype), 1)
        filled = creation.sequence_mask(lengths)
        shape = shaping.shape(filled, out_type=dtypes.int64)
        return gathering.scatter_nd(gathering.where(filled), gathering.boolean_mask(labels, kept), shape), lengths


def ctc_unique_labels(labels: TensorLike, name: str | None = None) -> list[Tensor]:
    """Each row's distinct labels, padded with zeros, and where each label is among them."""

    def distinct(row: Tensor) -> list[Tensor]:
        values, places = gathering.unique(elementwise.cast(row, dtypes.int64))
        return [shaping.pad(values, [[0, shaping.size(places) - shaping.size(values)]]), places]

    with name_scope(name, "ctc_unique_labels", [labels]):
        return functional.map_fn(distinct, convert_to_tensor(labels, name="labels"), [dtypes.int64, dtypes.int32])
