"""Decoders, the loop that runs them, and the loss of what they say."""

from __future__ import annotations

from collections import namedtuple
from contextlib import suppress
from typing import Any

from stillflow.api.layers.base import Layer
from stillflow.api.public import tf
from stillflow.api.rnn import stepping
from stillflow.api.rnn.base import assert_like_rnncell, zero_state_tensors
from stillflow.contrib.seq2seq.feeding import Helper, of_rank
from stillflow.core import nest
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import constant_value

BasicDecoderOutput = namedtuple("BasicDecoderOutput", "rnn_output sample_id")


class Decoder:
    """Subclasses also give `batch_size`, `output_size` and `output_dtype`."""

    batch_size: Any
    output_size: Any
    output_dtype: Any

    @property
    def tracks_own_finished(self) -> bool:
        """Whether a finished row can become unfinished, as when beams change places."""
        return False

    def initialize(self, name: str | None = None) -> Any:
        """Gives (finished, first inputs, first state)."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize.")

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        """Gives (outputs, next state, next inputs, finished)."""
        raise NotImplementedError(f"{type(self).__name__} must define step.")

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Any:
        return outputs, final_state


class CellDecoder(Decoder):
    """A decoder made of a cell and perhaps a layer after it."""

    def __init__(self, cell: Any, output_layer: Any) -> None:
        assert_like_rnncell("cell", cell)
        if not (output_layer is None or isinstance(output_layer, Layer)):
            raise TypeError(f"output_layer must be a Layer, such as tf.layers.Dense, not {output_layer!r}.")
        self._cell, self._output_layer = cell, output_layer

    def _rnn_output_size(self) -> Any:
        if self._output_layer is None:
            return self._cell.output_size
        batched = nest.map_structure(TensorShape([None]).concatenate, self._cell.output_size)
        return nest.map_structure(lambda shape: shape[1:], self._output_layer.compute_output_shape(batched))


class BasicDecoder(CellDecoder):
    def __init__(self, cell: Any, helper: Any, initial_state: Any, output_layer: Any = None) -> None:
        super().__init__(cell, output_layer)
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a Helper, not {helper!r}.")
        self._helper, self._initial_state = helper, initial_state

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    @property
    def output_size(self) -> Any:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> Any:
        dtype = nest.flatten(self._initial_state)[0].dtype
        return BasicDecoderOutput(
            nest.map_structure(lambda _: dtype, self._rnn_output_size()), self._helper.sample_ids_dtype
        )

    def initialize(self, name: str | None = None) -> Any:
        return *self._helper.initialize(), self._initial_state

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        with tf.name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            if self._output_layer is not None:
                outputs = self._output_layer(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(time=time, outputs=outputs, state=state, sample_ids=ids)
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
    **kwargs: Any,
) -> tuple[Any, Any, Tensor]:
    if not isinstance(decoder, Decoder) or kwargs:
        raise TypeError(
            f"dynamic_decode takes a Decoder and no further keywords, not {decoder!r} and {sorted(kwargs)}."
        )

    def sink(size: Any, dtype: Any) -> Any:
        shape = None
        if isinstance(size, TensorShape) and size.rank != 0:
            rows = constant_value(tf.convert_to_tensor(decoder.batch_size, name="batch_size"))
            shape = TensorShape([rows]).concatenate(size)
        return tf.TensorArray(dtype, 0, True, element_shape=shape)

    def step(time: Tensor, sinks: Any, state: Any, inputs: Any, finished: Tensor, lengths: Tensor) -> Any:
        outputs, reached, inputs, ended = decoder.step(time, inputs, state)
        if not decoder.tracks_own_finished:
            ended = tf.logical_or(ended, finished)
        lengths = tf.where(tf.logical_not(finished), tf.fill(tf.shape(lengths), time + 1), lengths)
        if impute_finished:
            outputs, reached = stepping.unless_finished(finished, (zeros, state), (outputs, reached))
        sinks = nest.map_structure(lambda array, each: array.write(time, each), sinks, outputs)
        return time + 1, sinks, reached, inputs, ended, lengths

    with stepping.recurrent_scope(scope, "decoder"):
        if maximum_iterations is not None:
            maximum_iterations = of_rank(maximum_iterations, (0,), "maximum_iterations", tf.int32)
        finished, inputs, state = decoder.initialize()
        sizes, kinds, batch_size = decoder.output_size, decoder.output_dtype, decoder.batch_size
        zeros = nest.map_structure(lambda size, kind: zero_state_tensors(size, batch_size, kind), sizes, kinds)
        if maximum_iterations is not None:
            finished = tf.logical_or(finished, maximum_iterations <= 0)
        lengths = tf.zeros_like(finished, tf.int32)
        _, sinks, state, _, _, lengths = tf.while_loop(
            lambda *variables: tf.logical_not(tf.reduce_all(variables[4])),
            step,
            (tf.constant(0), nest.map_structure(sink, sizes, kinds), state, inputs, finished, lengths),
            parallel_iterations=parallel_iterations,
            maximum_iterations=maximum_iterations,
            swap_memory=swap_memory,
        )
        outputs = nest.map_structure(lambda array: array.stack(), sinks)
        with suppress(NotImplementedError):
            outputs, state = decoder.finalize(outputs, state, lengths)
        return (
            outputs if output_time_major else nest.map_structure(stepping.transpose_batch_time, outputs),
            state,
            lengths,
        )


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Tensor:
    if [len(each.shape) for each in (logits, targets, weights)] != [3, 2, 2]:
        raise ValueError("logits must be [batch, time, classes], and targets and weights [batch, time].")
    if (average_across_timesteps and sum_over_timesteps) or (average_across_batch and sum_over_batch):
        raise ValueError("An axis is averaged or summed, not both: set its average_across_ argument to False.")
    averaged = [axis for axis, on in enumerate((average_across_batch, average_across_timesteps)) if on]
    axes = averaged or [axis for axis, on in enumerate((sum_over_batch, sum_over_timesteps)) if on]
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        rows, labels = tf.reshape(logits, [-1, tf.shape(logits)[2]]), tf.reshape(targets, [-1])
        losses = (softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits)(labels=labels, logits=rows)
        losses *= tf.reshape(weights, [-1])
        if len(axes) < 2:
            losses = tf.reshape(losses, tf.shape(logits)[0:2])
        if not axes:
            return losses
        axis = axes if len(axes) == 1 else None
        total = tf.reduce_sum(losses, axis)
        size = tf.reduce_sum(weights, axis) if averaged else tf.cast(tf.count_nonzero(weights, axis), total.dtype)
        return tf.div_no_nan(total, size)
