"""Linear-chain conditional random fields. Scores are [batch, time, tags]; transitions are [from, to]."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.api.public import tf
from stillflow.api.rnn.base import RNNCell, UnitSizes, extent_of
from stillflow.core.kinds import Nest, ScopeLike, Symbolic, TensorLike
from stillflow.core.tensor import Tensor


def _total_within(values: Tensor, lengths: Any) -> Tensor:
    return tf.reduce_sum(tf.where(tf.sequence_mask(lengths, tf.shape(values)[1]), values, tf.zeros_like(values)), 1)


def crf_unary_score(tag_indices: TensorLike, sequence_lengths: TensorLike, inputs: TensorLike) -> Tensor:
    """The sum of the scores in `inputs` [batch, time, tags] of the tags [batch, time], within each length: [batch]."""
    inputs = tf.convert_to_tensor(inputs)
    return _total_within(
        tf.reduce_sum(inputs * tf.one_hot(tag_indices, extent_of(inputs, 2), dtype=inputs.dtype), 2), sequence_lengths
    )


def crf_binary_score(tag_indices: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike) -> Tensor:
    """The sum of `transition_params[from, to]` over neighbouring tags [batch, time], within each length: [batch]."""
    tags, transitions = tf.cast(tag_indices, tf.int32), tf.convert_to_tensor(transition_params)
    pairs = tags[:, :-1] * extent_of(transitions, 0) + tags[:, 1:]
    return _total_within(tf.gather(tf.reshape(transitions, [-1]), pairs), tf.convert_to_tensor(sequence_lengths) - 1)


def crf_sequence_score(
    inputs: TensorLike, tag_indices: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike
) -> Tensor:
    """The unnormalized score of each sequence of tags, [batch]: that of its tags plus that of its transitions."""
    own = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return own + crf_binary_score(tag_indices, sequence_lengths, transition_params)


class _TrellisCell(UnitSizes, RNNCell):
    def __init__(self, transition_params: TensorLike) -> None:
        super().__init__()
        self._transition_params = tf.expand_dims(transition_params, 0)
        self._num_units = self._transition_params.shape[1].value

    def _moves(self, state: Tensor) -> Tensor:
        return tf.expand_dims(state, 2) + self._transition_params


class CrfForwardRnnCell(_TrellisCell):
    """The log of the total score of all paths to each tag."""

    def __call__(self, inputs: Symbolic, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        state = inputs + tf.reduce_logsumexp(self._moves(state), [1])
        return state, state


class CrfDecodeForwardRnnCell(_TrellisCell):
    """The best path's score to each tag as the state, and the tag before as the output."""

    def __call__(self, inputs: Symbolic, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        moves = self._moves(state)
        return tf.argmax(moves, 1, output_type=tf.int32), inputs + tf.reduce_max(moves, [1])


class CrfDecodeBackwardRnnCell(UnitSizes, RNNCell):
    """Follows back pointers."""

    _num_units = 1

    def __init__(self, num_tags: int) -> None:
        super().__init__()
        self._num_tags = num_tags

    def __call__(self, inputs: Symbolic, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        tags = tf.reduce_sum(inputs * tf.one_hot(state[:, 0], self._num_tags, dtype=inputs.dtype), 1, keepdims=True)
        return tags, tags


def _sweep(cell: Any, scores: Any, lengths: Tensor, dtype: Any = None) -> tuple[Tensor, Tensor]:
    """Runs from the second step on. One step of padding keeps the loop from being empty."""
    scores = tf.convert_to_tensor(scores)
    later = tf.pad(scores[:, 1:], [[0, 0], [0, 1], [0, 0]])
    return tf.nn.dynamic_rnn(cell, later, tf.maximum(lengths - 1, 0), scores[:, 0], dtype)


def crf_log_norm(inputs: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike) -> Tensor:
    """The log of the sum of `exp(score)` over all sequences of tags, [batch], for `inputs` [batch, time, tags]."""
    lengths = tf.cast(sequence_lengths, tf.int32)
    total = tf.reduce_logsumexp(_sweep(CrfForwardRnnCell(transition_params), inputs, lengths)[1], [1])
    return tf.where(lengths > 0, total, tf.zeros_like(total))


def crf_multitag_sequence_score(
    inputs: TensorLike, tag_bitmap: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike
) -> Tensor:
    """`crf_log_norm` over only the sequences that `tag_bitmap` [batch, time, tags] allows."""
    return crf_log_norm(tf.where_v2(tag_bitmap, inputs, -math.inf), sequence_lengths, transition_params)


def crf_log_likelihood(
    inputs: Symbolic, tag_indices: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike | None = None
) -> tuple[Tensor, Any]:
    """(The log-probability of each sequence of tags [batch], the transition scores [tags, tags]).

    `inputs` is [batch, time, tags]. Without `transition_params`, it makes the variable "transitions".
    """
    if transition_params is None:
        transition_params = tf.get_variable("transitions", [inputs.shape[2]] * 2)
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(
    potentials: TensorLike, transition_params: TensorLike, sequence_length: TensorLike
) -> tuple[Tensor, Tensor]:
    """(The best tags [batch, time], their score [batch]) for `potentials` [batch, time, tags], by Viterbi's method."""
    lengths, forward = tf.cast(sequence_length, tf.int32), CrfDecodeForwardRnnCell(transition_params)
    pointers, scores = _sweep(forward, potentials, lengths, tf.int32)
    moves, last = tf.maximum(lengths - 1, 0), tf.expand_dims(tf.argmax(scores, 1, output_type=tf.int32), 1)
    backward = CrfDecodeBackwardRnnCell(forward.state_size)
    earlier, _ = tf.nn.dynamic_rnn(backward, tf.reverse_sequence(pointers, moves, 1), moves, last)
    return tf.reverse_sequence(tf.concat([last, earlier[:, :-1, 0]], 1), lengths, 1), tf.reduce_max(scores, 1)


def viterbi_decode(score: np.ndarray, transition_params: np.ndarray) -> tuple[list[Any], Any]:
    """The best tags for one sequence and their score, in NumPy."""
    best, pointers = score[0], []
    for row in score[1:]:
        moves = best[:, None] + transition_params
        pointers.append(moves.argmax(0))
        best = (row + moves.max(0)).astype(score.dtype)
    tags = [np.argmax(best)]
    for before in reversed(pointers):
        tags.append(before[tags[-1]])
    return tags[::-1], best.max()
