"""Decoders, which say what one step of generating a sequence does, and the loop that takes the steps."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

from stillflow.api.layers.base import Layer
from stillflow.api.public import tf
from stillflow.api.rnn import stepping
from stillflow.api.rnn.base import RNNCell, assert_like_rnncell, zero_state_tensors
from stillflow.contrib.seq2seq.feeding import Helper, of_rank
from stillflow.core import nest
from stillflow.core.kinds import Nest, ScopeLike, TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import constant_value


class Decoder:
    """What `dynamic_decode` drives. `output_size` and `output_dtype` describe one row of what a step emits."""

    batch_size: Any
    output_size: Any
    output_dtype: Any

    @property
    def tracks_own_finished(self) -> bool:
        """Normally a row that has ended stays so. Beams change rows, so their decoder alone knows which have."""
        return False

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any, Any]:
        """Which rows have ended before they begin, the first input, and the first state."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize.")

    def step(self, time: Tensor, inputs: Nest, state: Nest, name: str | None = None) -> tuple[Any, Any, Any, Tensor]:
        """What the step emits, the next state, the next input, and which rows end here."""
        raise NotImplementedError(f"{type(self).__name__} must define step.")

    def finalize(self, outputs: Nest, final_state: Nest, sequence_lengths: Tensor) -> tuple[Any, Any]:
        """May rework the time-major outputs and the last state, once all steps are known."""
        return outputs, final_state


class CellDecoder(Decoder):
    """A decoder whose scores come from a recurrent cell, and perhaps a layer after it."""

    def __init__(self, cell: RNNCell, output_layer: Any) -> None:
        assert_like_rnncell("cell", cell)
        if not isinstance(output_layer, Layer | None):
            raise TypeError(f"output_layer must be a Layer, such as tf.layers.Dense, not {output_layer!r}.")
        self._cell, self._output_layer = cell, output_layer

    def _rnn_output_size(self) -> Any:
        sizes, layer = self._cell.output_size, self._output_layer
        if layer is not None:
            with_rows = layer.compute_output_shape(nest.map_structure(TensorShape([None]).concatenate, sizes))
            sizes = nest.map_structure(lambda shape: shape[1:], with_rows)
        return sizes


class BasicDecoderOutput(NamedTuple):
    """A step's scores, and the choice that was made from them."""

    rnn_output: Any
    sample_id: Any


class BasicDecoder(CellDecoder):
    """Follows one sequence for each row. The helper chooses from the scores, and says what is fed next."""

    def __init__(self, cell: RNNCell, helper: Helper, initial_state: Nest, output_layer: Any = None) -> None:
        super().__init__(cell, output_layer)
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a Helper, not {helper!r}.")
        self._helper, self._initial_state = helper, initial_state

    batch_size = property(lambda self: self._helper.batch_size, doc="The helper's number of examples.")
    output_size = property(
        lambda self: BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape),
        doc="The sizes of one example's logits and sample at one step.",
    )

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        """The scores are taken to have the type of the state."""
        sizes, (first, *_) = self._rnn_output_size(), nest.flatten(self._initial_state)
        kinds = nest.pack_sequence_as(sizes, [first.dtype] * len(nest.flatten(sizes)))
        return BasicDecoderOutput(kinds, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any, Any]:
        """The helper's beginning, with the initial state."""
        ended, first_input = self._helper.initialize()
        return ended, first_input, self._initial_state

    def _scored(self, time: Tensor, inputs: Any, state: Any) -> dict[str, Any]:
        """What a helper is told of a step, by the keywords that its methods take."""
        raw_scores, after = self._cell(inputs, state)
        return {
            "time": time,
            "outputs": raw_scores if self._output_layer is None else self._output_layer(raw_scores),
            "state": after,
        }

    def step(self, time: Tensor, inputs: Nest, state: Nest, name: str | None = None) -> tuple[Any, Any, Any, Tensor]:
        """Runs the cell once, and asks the helper."""
        with tf.name_scope(name, "BasicDecoderStep"):
            told = self._scored(time, inputs, state)
            emitted = BasicDecoderOutput(told["outputs"], self._helper.sample(**told))
            ends, fed, carried = self._helper.next_inputs(sample_ids=emitted.sample_id, **told)
            return emitted, carried, fed, ends


class _Progress(NamedTuple):
    """What the loop carries. The order of the fields numbers the loop's ops."""

    steps: Tensor
    records: Any  # a growing tensor array for each part of what is emitted
    state: Any
    fed: Any
    ended: Tensor
    lengths: Tensor

    def has_open_rows(self) -> Tensor:
        return tf.logical_not(tf.reduce_all(self.ended))


class _Generation:
    """One run of a decoder. With `freezes_ended`, a row that has ended emits zeros and keeps its state."""

    def __init__(self, decoder: Decoder, limit: Tensor | None, freezes_ended: bool) -> None:
        self._decoder, self._freezes_ended = decoder, freezes_ended
        ended, fed, state = decoder.initialize()
        layout, rows = (decoder.output_size, decoder.output_dtype), decoder.batch_size
        self._silence = nest.map_structure(lambda size, kind: zero_state_tensors(size, rows, kind), *layout)
        ended = ended if limit is None else tf.logical_or(ended, limit <= 0)
        lengths = tf.zeros_like(ended, tf.int32)
        self.start = _Progress(
            tf.constant(0), nest.map_structure(self._empty_record, *layout), state, fed, ended, lengths
        )

    def _empty_record(self, size: Any, kind: Any) -> Any:
        if not isinstance(size, TensorShape) or size.rank == 0:
            return tf.TensorArray(kind, 0, dynamic_size=True)
        rows = constant_value(tf.convert_to_tensor(self._decoder.batch_size, name="batch_size"))
        return tf.TensorArray(kind, 0, dynamic_size=True, element_shape=TensorShape([rows]).concatenate(size))

    def after(self, now: _Progress) -> _Progress:
        emitted, state, fed, ends = self._decoder.step(now.steps, now.fed, now.state)
        ended = ends if self._decoder.tracks_own_finished else tf.logical_or(ends, now.ended)
        # The step at which a row ends is still part of it.
        was_open = tf.logical_not(now.ended)
        lengths = tf.where(was_open, tf.fill(tf.shape(now.lengths), now.steps + 1), now.lengths)
        if self._freezes_ended:
            emitted, state = stepping.unless_finished(now.ended, (self._silence, now.state), (emitted, state))
        records = nest.map_structure(lambda record, part: record.write(now.steps, part), now.records, emitted)
        return _Progress(now.steps + 1, records, state, fed, ended, lengths)

    def outcome(self, end: _Progress) -> tuple[Any, Any]:
        """The time-major outputs, and the last state."""
        found = nest.map_structure(lambda record: record.stack(), end.records), end.state
        # Subclasses that have nothing to rework may say so by raising.
        with suppress(NotImplementedError):
            found = self._decoder.finalize(*found, end.lengths)
        return found


def dynamic_decode(
    decoder: Decoder,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: TensorLike | None = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: ScopeLike | None = None,
    **kwargs: Any,
) -> tuple[Any, Any, Tensor]:
    """Takes steps until every row has ended, or up to a limit. Gives the outputs, the last state and the lengths."""
    if kwargs or not isinstance(decoder, Decoder):
        raise TypeError(
            f"dynamic_decode takes a Decoder and no further keywords, not {decoder!r} and {sorted(kwargs)}."
        )
    with stepping.recurrent_scope(scope, "decoder"):
        limit = (
            None if maximum_iterations is None else of_rank(maximum_iterations, (0,), "maximum_iterations", tf.int32)
        )
        generation = _Generation(decoder, limit, impute_finished)
        hints = {"parallel_iterations": parallel_iterations, "swap_memory": swap_memory}
        (end,) = tf.while_loop(
            _Progress.has_open_rows,
            lambda now: [generation.after(now)],
            [generation.start],
            maximum_iterations=limit,
            return_same_structure=True,
            **hints,
        )
        outputs, state = generation.outcome(end)
        arranged = outputs if output_time_major else nest.map_structure(stepping.transpose_batch_time, outputs)
    return arranged, state, end.lengths
