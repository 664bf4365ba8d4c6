"""`tf.contrib.legacy_seq2seq`: models unrolled over lists with a tensor for each step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stillflow.api.public import tf
from stillflow.api.rnn.base import RNNCell, extent_of
from stillflow.api.rnn.projections import EmbeddingWrapper, Linear, OutputProjectionWrapper, additive_context
from stillflow.api.rnn.unrolled import static_rnn
from stillflow.core import dtypes, nest
from stillflow.core.kinds import BoolLike, DTypeLike, Nest, ScopeLike, TensorLike
from stillflow.core.tensor import Tensor

Decoded = tuple[list[Any], Any]


def argmax_feedback(
    embedding: TensorLike | Callable[[Tensor], Tensor],
    output_projection: tuple[TensorLike, TensorLike] | None = None,
    update_embedding: bool = True,
) -> Any:
    """A loop function that feeds the embedding of the likeliest symbol."""

    def loop_function(previous: Tensor, _: int) -> Tensor:
        logits = previous if output_projection is None else tf.nn.xw_plus_b(previous, *output_projection)
        embedded = tf.nn.embedding_lookup(embedding, tf.argmax(logits, 1))
        return embedded if update_embedding else tf.stop_gradient(embedded)

    return loop_function


def _unroll(inputs: Any, state: Any, step: Any, loop_function: Any) -> Decoded:
    outputs: list[Any] = []
    for index, current in enumerate(inputs):
        if index:
            tf.get_variable_scope().reuse_variables()
            if loop_function is not None:
                with tf.variable_scope("loop_function"):
                    current = loop_function(outputs[-1], index)
        output, state = step(current, state)
        outputs.append(output)
    return outputs, state


def _check_projection(projection: Any, symbols: int, dtype: Any) -> None:
    for part, shape in zip(projection or (), ([None, symbols], [symbols])):
        tf.convert_to_tensor(part, dtype).shape.assert_is_compatible_with(shape)


def _either_way(feed_previous: Any, decode: Callable[[bool, bool], Decoded]) -> Decoded:
    """`decode(feed_previous, update_embedding)`. If a tensor decides, both forms are built on the same variables."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous, True)
    built = []

    def branch(feeds: bool) -> list[Tensor]:
        with tf.variable_scope(tf.get_variable_scope(), reuse=None if feeds else True):
            built.append(decode(feeds, False))
        return nest.flatten(built[-1])

    flat = tf.cond(feed_previous, lambda: branch(True), lambda: branch(False))
    return nest.pack_sequence_as(built[0], flat)


def _encode(cell: Any, inputs: Any, symbols: int, embedding_size: int) -> Decoded:
    return static_rnn(EmbeddingWrapper(cell, symbols, embedding_size), inputs, dtype=tf.get_variable_scope().dtype)


def rnn_decoder(
    decoder_inputs: Iterable[Tensor],
    initial_state: Nest,
    cell: RNNCell,
    loop_function: Callable[..., Any] | None = None,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Runs `cell` over a list of [batch, depth] inputs, and gives (outputs, last state).

    With `loop_function(previous output, step)`, only the first input is used.
    """
    with tf.variable_scope(scope or "rnn_decoder"):
        return _unroll(decoder_inputs, initial_state, cell, loop_function)


def basic_rnn_seq2seq(
    encoder_inputs: Sequence[Tensor],
    decoder_inputs: Sequence[Tensor],
    cell: RNNCell,
    dtype: DTypeLike = dtypes.float32,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Encodes with a copy of `cell`, and decodes from its last state: (outputs, state). Inputs are lists of steps."""
    with tf.variable_scope(scope or "basic_rnn_seq2seq"):
        return rnn_decoder(decoder_inputs, static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)[1], cell)


def tied_rnn_seq2seq(
    encoder_inputs: Sequence[Tensor],
    decoder_inputs: Sequence[Tensor],
    cell: RNNCell,
    loop_function: Callable[..., Any] | None = None,
    dtype: DTypeLike = dtypes.float32,
    scope: ScopeLike | None = None,
) -> Decoded:
    """`basic_rnn_seq2seq` in which the encoder and the decoder share their variables."""
    scope = scope or "tied_rnn_seq2seq"
    with tf.variable_scope("combined_tied_rnn_seq2seq") as outer:
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        outer.reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def embedding_rnn_decoder(
    decoder_inputs: Sequence[Tensor],
    initial_state: Nest,
    cell: RNNCell,
    num_symbols: int,
    embedding_size: int,
    output_projection: tuple[TensorLike, TensorLike] | None = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: ScopeLike | None = None,
) -> Decoded:
    """`rnn_decoder` for a list of [batch] ids.

    With `feed_previous`, later steps read the id that the last one chose.
    """
    with tf.variable_scope(scope or "embedding_rnn_decoder") as opened:
        _check_projection(output_projection, num_symbols, opened.dtype)
        embedding = tf.get_variable("embedding", [num_symbols, embedding_size])
        feedback = (
            argmax_feedback(embedding, output_projection, update_embedding_for_previous) if feed_previous else None
        )
        return rnn_decoder(
            (tf.nn.embedding_lookup(embedding, ids) for ids in decoder_inputs), initial_state, cell, feedback
        )


def embedding_rnn_seq2seq(
    encoder_inputs: Sequence[Tensor],
    decoder_inputs: Sequence[Tensor],
    cell: RNNCell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: tuple[TensorLike, TensorLike] | None = None,
    feed_previous: BoolLike = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
) -> Decoded:
    """An encoder and a decoder for lists of [batch] ids, each with its own embedding: (outputs, state).

    The outputs are logits, unless `output_projection` is given. `feed_previous` may be a tensor.
    """
    with tf.variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        given = (decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection)
        return _either_way(feed_previous, lambda feeds, updates: embedding_rnn_decoder(*given, feeds, updates))


def embedding_tied_rnn_seq2seq(
    encoder_inputs: Sequence[Tensor],
    decoder_inputs: Sequence[Tensor],
    cell: RNNCell,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: tuple[TensorLike, TensorLike] | None = None,
    feed_previous: BoolLike = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
) -> Decoded:
    """`embedding_rnn_seq2seq` in which both sides share one embedding and one cell."""
    with tf.variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as opened:
        _check_projection(output_projection, num_symbols, opened.dtype)
        embedding = tf.get_variable("embedding", [num_symbols, embedding_size])
        source, target = (
            [tf.nn.embedding_lookup(embedding, ids) for ids in side] for side in (encoder_inputs, decoder_inputs)
        )
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols or num_symbols)

        def decode(feeds: bool, updates: bool) -> Decoded:
            feedback = argmax_feedback(embedding, output_projection, updates) if feeds else None
            return tied_rnn_seq2seq(source, target, cell, feedback, opened.dtype)

        return _either_way(feed_previous, decode)


def one2many_rnn_seq2seq(
    encoder_inputs: Sequence[Tensor],
    decoder_inputs_dict: Any,
    enc_cell: RNNCell,
    dec_cells_dict: Any,
    num_encoder_symbols: int,
    num_decoder_symbols_dict: Any,
    embedding_size: int,
    feed_previous: BoolLike = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """`embedding_rnn_seq2seq` with one encoder and a dict of decoders: (outputs by name, states by name)."""
    if set(dec_cells_dict) != set(decoder_inputs_dict):
        raise ValueError("dec_cells_dict and decoder_inputs_dict must have the same keys.")

    def decoded(key: Any, state: Any) -> Decoded:
        symbols = num_decoder_symbols_dict[key]
        given = (
            decoder_inputs_dict[key],
            state,
            OutputProjectionWrapper(dec_cells_dict[key], symbols),
            symbols,
            embedding_size,
        )
        with tf.variable_scope(f"one2many_decoder_{key}"):
            return _either_way(feed_previous, lambda feeds, _: embedding_rnn_decoder(*given, feed_previous=feeds))

    with tf.variable_scope(scope or "one2many_rnn_seq2seq", dtype=dtype):
        _, state = _encode(enc_cell, encoder_inputs, num_encoder_symbols, embedding_size)
        results = {key: decoded(key, state) for key in decoder_inputs_dict}
    return {key: each[0] for key, each in results.items()}, {key: each[1] for key, each in results.items()}


def _mapped(args: Any, size: Any) -> Tensor:
    return Linear(args, size, True)(args)


def attention_decoder(
    decoder_inputs: Sequence[Tensor],
    initial_state: Nest,
    attention_states: Tensor,
    cell: RNNCell,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Callable[..., Any] | None = None,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`rnn_decoder` that attends to `attention_states` [batch, time, depth] with `num_heads` additive heads."""
    depth = attention_states.shape[2].value
    if not decoder_inputs or num_heads < 1 or depth is None:
        raise ValueError("An attention decoder needs inputs, a head, and attention_states of a known depth.")

    def attend(state: Any) -> list[Tensor]:
        query, found = tf.concat(nest.flatten(state), 1) if nest.is_nested(state) else state, []
        for index, (features, weights) in enumerate(heads):
            with tf.variable_scope(f"Attention_{index}"):
                found.append(additive_context(weights, features, _mapped(query, depth), memory, length))
        return found

    def step(inputs: Tensor, state: Any) -> Any:
        output, state = cell(_mapped([inputs, *contexts], inputs.shape.with_rank(2)[1]), state)
        if initial_state_attention and not opened.reuse:
            with tf.variable_scope(opened, reuse=True):
                contexts[:] = attend(state)
        else:
            contexts[:] = attend(state)
        with tf.variable_scope("AttnOutputProjection"):
            return _mapped([output, *contexts], output_size or cell.output_size), state

    with tf.variable_scope(scope or "attention_decoder", dtype=dtype) as opened:
        batch_size, length = tf.shape(decoder_inputs[0])[0], extent_of(attention_states, 1)
        memory, heads = tf.reshape(attention_states, [-1, length, 1, depth]), []
        for index in range(num_heads):
            features = tf.nn.conv2d(memory, tf.get_variable(f"AttnW_{index}", [1, 1, depth, depth]), 1, "SAME")
            heads.append((features, tf.get_variable(f"AttnV_{index}", [depth])))
        shape = tf.stack([batch_size, depth])
        contexts = [tf.zeros(shape, opened.dtype) for _ in heads]
        if initial_state_attention:
            contexts = attend(initial_state)
        return _unroll(decoder_inputs, initial_state, step, loop_function)


def embedding_attention_decoder(
    decoder_inputs: Sequence[Tensor],
    initial_state: Nest,
    attention_states: Tensor,
    cell: RNNCell,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: tuple[TensorLike, TensorLike] | None = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`attention_decoder` for a list of [batch] ids. With `feed_previous`, later steps read the last chosen id."""
    _check_projection(output_projection, num_symbols, dtype)
    with tf.variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        embedding = tf.get_variable("embedding", [num_symbols, embedding_size])
        feedback = (
            argmax_feedback(embedding, output_projection, update_embedding_for_previous) if feed_previous else None
        )
        inputs = [tf.nn.embedding_lookup(embedding, ids) for ids in decoder_inputs]
        given = (inputs, initial_state, attention_states, cell, output_size, num_heads, feedback)
        return attention_decoder(*given, initial_state_attention=initial_state_attention)


def embedding_attention_seq2seq(
    encoder_inputs: Sequence[Tensor],
    decoder_inputs: Sequence[Tensor],
    cell: RNNCell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: tuple[TensorLike, TensorLike] | None = None,
    feed_previous: BoolLike = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`embedding_rnn_seq2seq` whose decoder attends to the encoder's outputs."""
    with tf.variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        outputs, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        memory = tf.concat([tf.reshape(each, [-1, 1, cell.output_size]) for each in outputs], 1)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        given = (
            decoder_inputs,
            state,
            memory,
            cell,
            num_decoder_symbols,
            embedding_size,
            num_heads,
            None,
            output_projection,
        )
        return _either_way(
            feed_previous,
            lambda feeds, updates: embedding_attention_decoder(
                *given, feeds, updates, None, None, initial_state_attention
            ),
        )


def sequence_loss_by_example(
    logits: Sequence[Tensor],
    targets: Sequence[Tensor],
    weights: Sequence[Tensor],
    average_across_timesteps: bool = True,
    softmax_loss_function: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Tensor:
    """Each example's weighted cross-entropy, [batch], from lists of [batch, symbols] logits and [batch] targets.

    By default it is divided by the example's total weight.
    """
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            f"There are {len(logits)} logits, {len(targets)} targets and {len(weights)} weights; they must match."
        )

    def loss(labels: Any, logits: Any) -> Tensor:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(labels, [-1]), logits=logits)

    with tf.name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        steps = zip(logits, targets, weights)
        total = tf.add_n([(softmax_loss_function or loss)(labels=y, logits=x) * weight for x, y, weight in steps])
        return total / (tf.add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Sequence[Tensor],
    targets: Sequence[Tensor],
    weights: Sequence[Tensor],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Tensor:
    """The sum of `sequence_loss_by_example`, by default divided by the batch size."""
    with tf.name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        total = tf.reduce_sum(
            sequence_loss_by_example(logits, targets, weights, average_across_timesteps, softmax_loss_function)
        )
        return total / tf.cast(tf.shape(targets[0])[0], total.dtype) if average_across_batch else total


def model_with_buckets(
    encoder_inputs: Sequence[Tensor],
    decoder_inputs: Sequence[Tensor],
    targets: Sequence[Tensor],
    weights: Sequence[Tensor],
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[..., Any],
    softmax_loss_function: Callable[..., Any] | None = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """Builds `seq2seq` with shared variables for each (input length, output length): (outputs, losses) by bucket."""
    if len(encoder_inputs) < buckets[-1][0] or min(len(targets), len(weights)) < buckets[-1][1]:
        raise ValueError(f"The inputs, targets and weights must be as long as the last bucket, {buckets[-1]}.")
    loss: Any = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs, losses = [], []
    with tf.name_scope(name, "model_with_buckets", [*encoder_inputs, *decoder_inputs, *targets, *weights]):
        for index, (reads, writes) in enumerate(buckets):
            with tf.variable_scope(tf.get_variable_scope(), reuse=index > 0 or None):
                outputs.append(seq2seq(encoder_inputs[:reads], decoder_inputs[:writes])[0])
                losses.append(
                    loss(outputs[-1], targets[:writes], weights[:writes], softmax_loss_function=softmax_loss_function)
                )
    return outputs, losses
