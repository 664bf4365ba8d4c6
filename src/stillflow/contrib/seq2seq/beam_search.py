"""Beam search, with the length and coverage penalties of Wu and others (2016)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.api.public import tf
from stillflow.api.rnn.base import RNNCell, extent_of
from stillflow.contrib.seq2seq.attending import AttentionWrapperState
from stillflow.contrib.seq2seq.decoding import CellDecoder
from stillflow.contrib.seq2seq.feeding import as_embedding_function, of_rank
from stillflow.core import nest
from stillflow.core.kinds import FloatLike, IntLike, Nest, TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value


class BeamSearchDecoderState(NamedTuple):
    """Where a search stands. Each tensor starts with [batch, beam]."""

    cell_state: Nest
    log_probs: Tensor
    finished: Tensor
    lengths: Tensor
    accumulated_attention_probs: Nest


class BeamSearchDecoderOutput(NamedTuple):
    """One step of a search, each part [batch, beam]: the scores, the ids, and the beams that they continue."""

    scores: Nest
    predicted_ids: Nest
    parent_ids: Nest


class FinalBeamSearchDecoderOutput(NamedTuple):
    """The ids of whole beams, [batch, time, beam] with the best first, and the steps that they were traced from."""

    predicted_ids: Tensor
    beam_search_decoder_output: BeamSearchDecoderOutput


def _regrouped(x: Tensor, replaced: int, leading: list[Any]) -> Tensor:
    """`x` with `leading` in place of its first `replaced` axes."""
    if x.shape.rank is None or x.shape.rank < replaced:
        raise ValueError(f"Beam search needs the rank of {x} to be known, and at least {replaced}.")
    return tf.reshape(x, leading + [extent_of(x, axis) for axis in range(replaced, x.shape.rank)])


def tile_batch(t: Nest, multiplier: IntLike, name: str | None = None) -> Nest:
    """Repeats each example of each tensor in `t` `multiplier` times in a row, as a beam search needs its memory."""

    def repeated(value: Any) -> Tensor:
        x = tf.convert_to_tensor(value, name="t")
        if not x.shape.rank:
            raise ValueError(f"tile_batch needs a known rank of at least 1, not the shape {x.shape}.")
        tiled = tf.tile(tf.expand_dims(x, 1), [1, multiplier] + [1] * (x.shape.rank - 1))
        return _regrouped(tiled, 2, [extent_of(x, 0) * multiplier])

    with tf.name_scope(name, "tile_batch", nest.flatten(t)):
        return nest.map_structure(repeated, t)


def _on_batched(function: Any, values: Any) -> Any:
    """Scalars and tensor arrays are shared by all beams."""
    return nest.map_structure(
        lambda x: x if isinstance(x, tf.TensorArray) or x.shape.rank == 0 else function(x), values
    )


def _mean_alignments(state: Any) -> Tensor:
    parts = [state] if isinstance(state, AttentionWrapperState) or not isinstance(state, tuple) else state
    layers = [nest.flatten(each.alignments) for each in parts if isinstance(each, AttentionWrapperState)]
    if not layers:
        raise ValueError("coverage_penalty_weight must be 0.0 for a cell without attention.")
    return tf.add_n([tf.add_n(heads) / len(heads) for heads in layers]) / len(layers)


class BeamSearchDecoder(CellDecoder):
    """Its state is shaped [batch, beam, ...]; the cell sees the two axes as one."""

    def __init__(
        self,
        cell: RNNCell,
        embedding: TensorLike | Callable[[Tensor], Tensor],
        start_tokens: TensorLike,
        end_token: IntLike,
        initial_state: Nest,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: FloatLike = 0.0,
        coverage_penalty_weight: FloatLike = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        super().__init__(cell, output_layer)
        self._embedding_fn, self._beam_width = as_embedding_function(embedding), beam_width
        self._length_penalty_weight, self._coverage_penalty_weight = length_penalty_weight, coverage_penalty_weight
        self._reorder_tensor_arrays = reorder_tensor_arrays
        start_tokens = of_rank(start_tokens, (1,), "start_tokens", tf.int32)
        self._end_token = of_rank(end_token, (0,), "end_token", tf.int32)
        self._batch_size, self._rows = tf.size(start_tokens), extent_of(start_tokens, 0)
        self._initial_cell_state = _on_batched(self._split, initial_state)
        self._start_tokens = tf.tile(tf.expand_dims(start_tokens, 1), [1, beam_width])
        self._start_inputs = self._embedding_fn(self._start_tokens)

    batch_size = property(
        lambda self: self._batch_size, doc="The number of examples, each of which has `beam_width` beams."
    )

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @property
    def output_size(self) -> Nest:
        """The shape of one example's scores, ids and parents at one step: [beam_width] each."""
        return BeamSearchDecoderOutput(*[TensorShape([self._beam_width])] * 3)

    @property
    def output_dtype(self) -> Nest:
        """The types of the scores, ids and parents."""
        return BeamSearchDecoderOutput(nest.flatten(self._initial_cell_state)[0].dtype, tf.int32, tf.int32)

    def _split(self, x: Tensor) -> Tensor:
        if isinstance(self._rows, int) and x.shape[0].value not in (None, self._rows * self._beam_width):
            raise ValueError(f"{x} needs {self._rows} * {self._beam_width} rows: repeat the state with tile_batch.")
        return _regrouped(x, 1, [self._rows, self._beam_width])

    def _merge(self, x: Tensor) -> Tensor:
        return _regrouped(x, 2, [self._rows * self._beam_width])

    def _follow(self, x: Tensor, choices: Tensor, count: Any) -> Tensor:
        """From `x`, [batch, count, ...], the entries that each row of `choices` names."""
        starts = tf.expand_dims(tf.range(self._rows) * count, 1)
        return tf.gather(_regrouped(x, 2, [self._rows * count]), choices + starts)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nest, Nest]:
        # Only the first beam is alive at the start, or all would make the same choice.
        first, dtype, state = tf.zeros([self._rows], tf.int32), self.output_dtype.scores, self._initial_cell_state
        finished = tf.one_hot(first, self._beam_width, False, True, dtype=tf.bool)
        log_probs = tf.one_hot(first, self._beam_width, tf.constant(0, dtype), tf.constant(-math.inf, dtype))
        lengths = tf.zeros([self._rows, self._beam_width], tf.int64)
        covered = () if constant_value(self._coverage_penalty_weight) == 0 else _mean_alignments(state)
        return finished, self._start_inputs, BeamSearchDecoderState(state, log_probs, finished, lengths, covered)

    def _penalized(self, totals: Tensor, state: Any, is_end: Tensor, covered: Any) -> Tensor:
        scores, dtype = totals, totals.dtype
        if constant_value(self._length_penalty_weight) != 0:
            grows = tf.expand_dims(tf.cast(~state.finished, dtype), 2) * tf.cast(~is_end, dtype)
            lengths = tf.expand_dims(tf.cast(state.lengths, dtype), 2) + grows
            scores /= ((5.0 + lengths) / 6.0) ** tf.cast(self._length_penalty_weight, dtype)
        if isinstance(covered, Tensor):
            # Padding gets no attention at all, and is not to count as neglected.
            neglect = tf.log(tf.minimum(tf.where(tf.equal(covered, 0), tf.ones_like(covered), covered), 1.0))
            penalty = tf.reduce_sum(neglect, 2) * tf.cast(state.finished, dtype) * self._coverage_penalty_weight
            scores += tf.expand_dims(penalty, 2)
        return scores

    def _extend(self, logits: Tensor, cell_state: Any, state: Any) -> tuple[Any, Any]:
        width, dtype, vocabulary, covered = self._beam_width, logits.dtype, extent_of(logits, 2), state[-1]
        is_end = tf.equal(tf.range(vocabulary), self._end_token)
        # A finished beam can only say the end token again, at no cost.
        padding = tf.cast(~is_end, dtype) * dtype.min
        totals = tf.expand_dims(state.log_probs, 2) + tf.where_v2(
            tf.expand_dims(state.finished, 2), padding, tf.nn.log_softmax(logits)
        )
        if isinstance(covered, Tensor):
            covered += _mean_alignments(cell_state) * tf.expand_dims(tf.cast(~state.finished, dtype), 2)
        flat = [self._rows, width * vocabulary]
        scores, best = tf.nn.top_k(tf.reshape(self._penalized(totals, state, is_end, covered), flat), width)
        parents, tokens = best // vocabulary, best % vocabulary
        cell_state, ended, lengths, covered = _on_batched(
            lambda x: self._follow(x, parents, width), (cell_state, state.finished, state.lengths, covered)
        )
        log_probs = self._follow(tf.reshape(totals, flat), best, width * vocabulary)
        finished, lengths = ended | tf.equal(tokens, self._end_token), lengths + tf.cast(~ended, tf.int64)
        reached = BeamSearchDecoderState(cell_state, log_probs, finished, lengths, covered)
        for new, old in zip(nest.flatten(reached), nest.flatten(state)):
            if isinstance(new, Tensor):
                new.set_shape(old.shape)
        return BeamSearchDecoderOutput(scores, tokens, parents), reached

    def step(self, time: IntLike, inputs: Nest, state: Nest, name: str | None = None) -> Any:
        with tf.name_scope(name, "BeamSearchDecoderStep"):
            logits, cell_state = _on_batched(
                self._split, tuple(self._cell(*_on_batched(self._merge, (inputs, state.cell_state))))
            )
            outputs, state = self._extend(
                self._output_layer(logits) if self._output_layer else logits, cell_state, state
            )
            return outputs, state, self._embedding_fn(outputs.predicted_ids), state.finished

    def _in_final_order(self, array: Any, parents: Tensor, lengths: Tensor) -> Any:
        """A history with an entry for each beam, stacked so that each column follows one finished hypothesis."""
        shape, width = array.element_shape, self._beam_width
        if not shape.rank:
            return array
        history, steps = array.stack(), tf.shape(parents)[0]
        places = tf.zeros_like(parents) + tf.range(width)
        traced = raw.GatherTree(places, parents, tf.cast(tf.reduce_max(lengths, 1), tf.int32), width + 1)
        places = tf.where(tf.transpose(tf.sequence_mask(lengths, steps), [2, 0, 1]), traced, places)
        starts = tf.reshape(tf.range(steps * self._rows) * width, [steps, self._rows, 1])
        entries = tf.reshape(history, [steps * self._rows * width, -1])
        return tf.reshape(tf.gather(entries, places + starts), tf.shape(history))

    def finalize(self, outputs: Nest, final_state: Nest, sequence_lengths: TensorLike) -> Any:
        parents, lengths = outputs.parent_ids, final_state.lengths
        tokens = raw.GatherTree(
            outputs.predicted_ids, parents, tf.cast(tf.reduce_max(lengths, 1), tf.int32), self._end_token
        )
        if self._reorder_tensor_arrays:
            ordered = nest.map_structure(
                lambda x: self._in_final_order(x, parents, lengths) if isinstance(x, tf.TensorArray) else x,
                final_state.cell_state,
            )
            final_state = final_state._replace(cell_state=ordered)
        return FinalBeamSearchDecoderOutput(tokens, outputs), final_state
