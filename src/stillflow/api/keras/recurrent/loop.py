"""`keras.backend.rnn`: a step function run over time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.api.random.seeds import uncounted
from stillflow.core import nest
from stillflow.core.kinds import Nest
from stillflow.core.tensor import Tensor

Step = Callable[[Any, Any], tuple[Any, Any]]
Results = tuple[Any, Any, Any]


def _swap_batch_and_time(x: Tensor) -> Tensor:
    return tf.transpose(x, [1, 0, *range(2, len(x.shape))])


def _where_kept(mask: Tensor, new: Tensor, old: Tensor, shared_axes: int = 1) -> Tensor:
    for _ in range(len(new.shape) - len(mask.shape)):
        mask = tf.expand_dims(mask, -1)
    sizes = new.shape.as_list()
    repeats = [tf.shape(new)[axis] if sizes[axis] is None else sizes[axis] for axis in range(shared_axes, len(sizes))]
    return tf.where(tf.tile(mask, [1] * shared_axes + repeats), new, old)


def _each_where_kept(mask: Tensor, new: Any, old: Any) -> list[Tensor]:
    return [_where_kept(mask, *pair) for pair in zip(nest.flatten(new), nest.flatten(old))]


def _unrolled(step: Step, inputs: Any, states: Any, mask: Any, backwards: bool, zeroes_masked: bool) -> Results:
    order = slice(None, None, -1 if backwards else 1)
    moments = zip(*(tf.unstack(each)[order] for each in nest.flatten(inputs)))
    masks = None if mask is None else tf.unstack(mask)[order]
    history: list[Any] = []
    for time, moment in enumerate(moments):
        output, reached = step(nest.pack_sequence_as(inputs, moment), states)
        if masks:
            earlier = history[-1] if history else nest.map_structure(K.zeros_like, output)
            output = nest.pack_sequence_as(output, _each_where_kept(masks[time], output, earlier))
            reached = nest.pack_sequence_as(list(reached), _each_where_kept(masks[time], reached, states))
        states = reached
        history.append(output)
    last, outputs = history[-1], nest.map_structure(lambda *each: tf.stack(each), *history)
    if masks and zeroes_masked:
        with uncounted():
            mask = K.reverse(mask, 0) if backwards else mask
        last = nest.map_structure(lambda each: _where_kept(masks[-1], each, K.zeros_like(each)), last)
        outputs = nest.map_structure(lambda each: _where_kept(mask, each, K.zeros_like(each), 2), outputs)
    return last, outputs, states


def _looped(
    step: Step, inputs: Any, states: Any, mask: Any, backwards: bool, zeroes_masked: bool, steps: Tensor, most: Any
) -> Results:
    flat_inputs = nest.flatten(inputs)
    sources = [tf.TensorArray(x.dtype, steps, tensor_array_name=f"input_ta_{i}") for i, x in enumerate(flat_inputs)]
    sources = [source.unstack(K.reverse(x, 0) if backwards else x) for source, x in zip(sources, flat_inputs)]
    # A step outside the loop gives the outputs' types and shapes, and makes what all steps share, such as dropout.
    example, _ = step(nest.pack_sequence_as(inputs, [x[0] for x in flat_inputs]), states)
    sinks = [
        tf.TensorArray(each.dtype, steps, element_shape=each.shape, tensor_array_name=f"output_ta_{i}")
        for i, each in enumerate(nest.flatten(example))
    ]
    start, zeros = tf.constant(0, name="time"), []
    if mask is not None:
        if not states:
            raise ValueError("A mask needs a state to carry past the masked steps, but initial_states is empty.")
        mask = K.reverse(mask, 0) if backwards else mask
        masks = tf.TensorArray(tf.bool, steps, tensor_array_name="mask_ta").unstack(mask)
        zeros = [tf.zeros_like(each) for each in nest.flatten(example)]

    def advance(time: Tensor, sinks: list[Any], earlier: list[Tensor], *carried: Any) -> Any:
        moment = nest.pack_sequence_as(inputs, [source.read(time) for source in sources])
        kept = None if mask is None else masks.read(time)
        output, reached = map(nest.flatten, step(moment, carried))
        for old, new in zip(nest.flatten(carried), reached):
            if isinstance(new, Tensor):
                new.set_shape(old.shape)
        if kept is not None:
            earlier = output = _each_where_kept(kept, output, zeros if zeroes_masked else earlier)
            reached = _each_where_kept(kept, reached, carried)
        sinks = [sink.write(time, each) for sink, each in zip(sinks, output)]
        return time + 1, sinks, earlier, *nest.pack_sequence_as(carried, reached)

    _, filled, _, *final = tf.while_loop(
        lambda time, *_: time < steps,
        advance,
        (start, sinks, zeros, *states),
        maximum_iterations=most,
        parallel_iterations=32,
        swap_memory=True,
        return_same_structure=True,
    )
    outputs = nest.pack_sequence_as(example, [sink.stack() for sink in filled])
    return nest.map_structure(lambda each: each[-1], outputs), outputs, tuple(final)


def rnn(
    step_function: Step,
    inputs: Nest,
    initial_states: Sequence[Any],
    go_backwards: bool = False,
    mask: Tensor | None = None,
    constants: Sequence[Tensor] | None = None,
    unroll: bool = False,
    input_length: int | None = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
) -> Results:
    """Gives the last output, all outputs and the last states of `step_function(input, states + constants)`.

    Where `mask` is false, the states stay, and the output is the one before, or zeros with `zero_output_for_mask`.
    """
    if not time_major:
        inputs = nest.map_structure(_swap_batch_and_time, inputs)
    first = nest.flatten(inputs)[0]
    for each in nest.flatten(inputs):
        each.shape.with_rank_at_least(3)
    steps = tf.shape(first)[0]
    if mask is not None:
        mask = mask if mask.dtype == tf.bool else tf.cast(mask, tf.bool)
        mask = K.expand_dims(mask) if len(mask.shape) == 2 else mask
        mask = mask if time_major else _swap_batch_and_time(mask)

    def step(moment: Any, states: Any) -> tuple[Any, Any]:
        return step_function(moment, (*states, *(constants or ())))

    arguments = step, inputs, tuple(initial_states), mask, go_backwards, zero_output_for_mask
    if unroll and not first.shape[0].value:
        raise ValueError("Unrolling needs a fixed number of steps. Give the inputs one, or pass unroll=False.")
    last, outputs, states = _unrolled(*arguments) if unroll else _looped(*arguments, steps, input_length)
    for each in nest.flatten(outputs):
        each.set_shape(first.shape[:2].concatenate(each.shape[2:]))
    return last, outputs if time_major else nest.map_structure(_swap_batch_and_time, outputs), states
