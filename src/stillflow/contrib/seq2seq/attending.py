"""A cell that attends to a memory at every step."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import Any, Self

from stillflow.api.public import tf
from stillflow.api.rnn import stepping
from stillflow.api.rnn.base import RNNCell, assert_like_rnncell, extent_of, zero_state_tensors
from stillflow.contrib.seq2seq.attention import AttentionMechanism
from stillflow.core import nest
from stillflow.core.kinds import DTypeLike, IntLike, Nest
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor

_BATCH_MISMATCH = (
    "The memory and the decoder have different batch sizes. For beam search, repeat the memory, its lengths and the "
    "initial state with tf.contrib.seq2seq.tile_batch, and give zero_state batch_size * beam_width."
)


class AttentionWrapperState(
    namedtuple("AttentionWrapperState", "cell_state attention time alignments alignment_history attention_state")
):
    """The state of an AttentionWrapper: that of its cell, the last attention and alignments, and the step's number."""

    def clone(self, **kwargs: Any) -> Self:
        """A copy with some fields replaced, each tensor by one that must have its shape."""

        def with_old_shape(old: Any, new: Any) -> Any:
            if new is old or not (isinstance(old, Tensor) and isinstance(new, Tensor)):
                return new
            if not (old.shape.is_fully_defined() and new.shape.is_fully_defined()):
                with tf.control_dependencies([tf.assert_equal(tf.shape(old), tf.shape(new), message=_BATCH_MISMATCH)]):
                    new = tf.identity(new)
            new.set_shape(old.shape)
            return new

        return nest.map_structure(with_old_shape, self, self._replace(**kwargs))


def compute_attention(mechanism: Any, cell_output: Tensor, attention_state: Nest, layer: Any) -> tuple[Any, Any, Any]:
    """(attention [batch, depth], alignments [batch, time], next state) of one mechanism for a cell's output.

    With a `layer`, the attention is that layer of the output and the context side by side.
    """
    alignments, attention_state = mechanism(cell_output, state=attention_state)
    context = tf.squeeze(tf.matmul(tf.expand_dims(alignments, 1), mechanism.values), [1])
    return context if layer is None else layer(tf.concat([cell_output, context], 1)), alignments, attention_state


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


class AttentionWrapper(RNNCell):
    """A cell that attends to a memory after each step of `cell`, and feeds the result in with the next input.

    Its output is the attention, or that of `cell` without `output_attention`. Set a first state with
    `zero_state(...).clone(cell_state=...)`.
    """

    def __init__(
        self,
        cell: RNNCell,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[..., Any] | None = None,
        output_attention: bool = True,
        initial_cell_state: Nest = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Callable[..., Any] | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        assert_like_rnncell("cell", cell)
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        self._attention_mechanisms = mechanisms = _listed(attention_mechanism)
        if not all(isinstance(each, AttentionMechanism) for each in mechanisms):
            raise TypeError(f"attention_mechanism must be one or more AttentionMechanisms, not {attention_mechanism}.")
        if attention_layer_size is not None:
            if attention_layer is not None:
                raise ValueError("Give attention_layer_size or attention_layer, not both.")
            dense = {"name": "attention_layer", "use_bias": False, "dtype": mechanisms[0].dtype}
            attention_layer = [tf.layers.Dense(size, **dense) for size in _listed(attention_layer_size)]
        self._attention_layers = layers = None if attention_layer is None else _listed(attention_layer)
        widths = [each.values.shape[-1].value for each in mechanisms]
        if layers is not None:
            if len(layers) != len(mechanisms):
                raise ValueError(f"There are {len(layers)} attention layers for {len(mechanisms)} mechanisms.")
            widths = [
                each.compute_output_shape([None, cell.output_size + n])[-1].value for each, n in zip(layers, widths)
            ]
        self._cell, self._attention_layer_size = cell, sum(widths)
        self._attention_fn = attention_fn or compute_attention
        self._cell_input_fn = cell_input_fn or (lambda inputs, attention: tf.concat([inputs, attention], -1))
        self._output_attention, self._alignment_history = output_attention, alignment_history
        self._initial_cell_state = None
        with tf.name_scope(name, "AttentionWrapperInit"):
            if initial_cell_state is not None:
                batch_size = extent_of(nest.flatten(initial_cell_state)[-1], 0)
                self._initial_cell_state = self._checked(initial_cell_state, batch_size, "check_initial_cell_state")

    def _batch_size_checks(self, batch_size: Any, error_message: str) -> list[Any]:
        return [
            tf.assert_equal(batch_size, each.batch_size, message=error_message) for each in self._attention_mechanisms
        ]

    def _checked(self, values: Any, batch_size: Any, name: str) -> Any:
        with tf.control_dependencies(self._batch_size_checks(batch_size, _BATCH_MISMATCH)):
            return nest.map_structure(lambda each: tf.identity(each, name), values)

    def _item_or_tuple(self, seq: Iterable[Any]) -> Any:
        return tuple(seq) if self._is_multi else next(iter(seq))

    @property
    def output_size(self) -> Nest:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> Nest:
        widths = [each.alignments_size for each in self._attention_mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            TensorShape([]),
            self._item_or_tuple(widths),
            self._item_or_tuple(width if self._alignment_history else () for width in widths),
            self._item_or_tuple(each.state_size for each in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        with self._zero_state_scope(batch_size):
            inner = stepping.first_state(self._cell, self._initial_cell_state, batch_size, dtype)
            inner = self._checked(inner, batch_size, "checked_cell_state")
            alignments = [each.initial_alignments(batch_size, dtype) for each in self._attention_mechanisms]
            return AttentionWrapperState(
                cell_state=inner,
                time=tf.zeros([], tf.int32),
                attention=zero_state_tensors(self._attention_layer_size, batch_size, dtype),
                alignments=self._item_or_tuple(alignments),
                attention_state=self._item_or_tuple(
                    each.initial_state(batch_size, dtype) for each in self._attention_mechanisms
                ),
                alignment_history=self._item_or_tuple(
                    tf.TensorArray(dtype, 0, True, element_shape=each.shape) if self._alignment_history else ()
                    for each in alignments
                ),
            )

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(
                f"The state must be an AttentionWrapperState, not {type(state).__name__}. "
                "Use zero_state(batch_size, dtype).clone(cell_state=encoder_state)."
            )
        output, inner = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        output = self._checked(output, extent_of(output, 0), "checked_cell_output")
        kept = state.attention_state, state.alignment_history
        rows = []
        for index, (previous, history) in enumerate(zip(*kept) if self._is_multi else [kept]):
            layer = self._attention_layers[index] if self._attention_layers else None
            attention, alignments, reached = self._attention_fn(
                self._attention_mechanisms[index], output, previous, layer
            )
            rows.append(
                (
                    attention,
                    alignments,
                    history.write(state.time, alignments) if self._alignment_history else (),
                    reached,
                )
            )
        attentions, *columns = zip(*rows)
        attention = tf.concat(attentions, 1)
        state = AttentionWrapperState(inner, attention, state.time + 1, *map(self._item_or_tuple, columns))
        return attention if self._output_attention else output, state
