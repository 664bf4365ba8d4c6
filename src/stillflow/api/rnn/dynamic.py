"""Running a cell over time in a `while_loop`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import creation, packing, shaping
from stillflow.api.flow import assertions, loops
from stillflow.api.flow.tensor_array import TensorArray
from stillflow.api.math import elementwise, reductions
from stillflow.api.rnn import stepping
from stillflow.api.rnn.base import RNNCell, assert_like_rnncell, batched_shape, static_batched_shape, static_size
from stillflow.api.variables import scopes
from stillflow.core import dtypes, nest
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import DTypeLike, Nest, ScopeLike, TensorLike
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _with_batch_checked(lengths: Tensor, batch_size: Any) -> Tensor:
    found, expected = shaping.shape(lengths), packing.stack([batch_size])
    told = [f"Expected shape for Tensor {lengths.name} is ", expected, " but saw shape: ", found]
    with control_dependencies([assertions.Assert(reductions.reduce_all(elementwise.equal(found, expected)), told)]):
        return shaping.identity(lengths, name="CheckSeqLen")


def _static_steps_and_batch(inputs: list[Tensor]) -> TensorShape:
    for each in inputs:
        if each.shape.rank is None or each.shape.rank < 3 or not each.shape[2:].is_fully_defined():
            raise ValueError(
                f"Inputs must be [batch, time, depth, ...] with a known depth; time-major, one is {each.shape}."
            )
        if each.shape[:2].as_list() != inputs[0].shape[:2].as_list():
            raise ValueError(f"All inputs must share their time and batch sizes, unlike {inputs[0]} and {each}.")
    return inputs[0].shape[:2]


def _loop(cell: Any, inputs: Any, state: Any, lengths: Any, dtype: Any, **loop_options: Any) -> tuple[Any, Any]:
    flat_inputs, sizes = nest.flatten(inputs), nest.flatten(cell.output_size)
    steps = shaping.shape(flat_inputs[0])[0]
    batch_size, static = stepping.best_effort_input_batch_size(flat_inputs), _static_steps_and_batch(flat_inputs)
    dtype = stepping.output_dtype(dtype, state)
    zeros, longest = stepping.zero_outputs(cell, batch_size, dtype), steps
    if lengths is not None:
        reductions.reduce_min(lengths)  # unused, as in TensorFlow, where later ops' seeds count it
        longest = reductions.reduce_max(lengths)
    start = constant(0, name="time")
    with name_scope("dynamic_rnn") as prefix:
        pass

    def array(name: str, kind: Any, shape: TensorShape) -> TensorArray:
        return TensorArray(kind, steps, element_shape=shape, tensor_array_name=prefix + name)

    sinks = tuple(
        array(f"output_{i}", dtype, static[1:].concatenate(static_size(size))) for i, size in enumerate(sizes)
    )
    sources = [array(f"input_{i}", each.dtype, each.shape[1:]) for i, each in enumerate(flat_inputs)]
    sources = [source.unstack(each) for source, each in zip(sources, flat_inputs)]

    def step(time: Tensor, sinks: Any, state: Any) -> Any:
        current = nest.pack_sequence_as(inputs, [source.read(time) for source in sources])
        finished = None if lengths is None else time >= lengths
        result = stepping.advance(cell, current, state)
        output, state = (
            result if finished is None else stepping.unless_finished(finished, (zeros, state), tuple(result))
        )
        sinks = tuple(sink.write(time, each) for sink, each in zip(sinks, nest.flatten(output)))
        return time + 1, sinks, state

    bound = elementwise.minimum(steps, elementwise.maximum(1, longest))
    _, sinks, state = loops.while_loop(
        lambda time, *_: time < bound, step, (start, sinks, state), maximum_iterations=steps, **loop_options
    )
    outputs = [sink.stack() for sink in sinks]
    for output, size in zip(outputs, sizes):
        output.set_shape(static_batched_shape(static, size))
    return nest.pack_sequence_as(cell.output_size, outputs), state


def dynamic_rnn(
    cell: RNNCell,
    inputs: Nest,
    sequence_length: TensorLike | None = None,
    initial_state: Nest = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: ScopeLike | None = None,
) -> tuple[Any, Any]:
    """Runs `cell` over `inputs` [batch, time, depth] in a loop, and gives (outputs [batch, time, size], last state).

    `time_major` swaps the first two axes of both. Past its `sequence_length`, an example's outputs are zero and its
    state stays. Give either `initial_state` or `dtype`.
    """
    assert_like_rnncell("cell", cell)
    with stepping.recurrent_scope(scope or "rnn"):
        inputs = nest.map_structure(convert_to_tensor, inputs)
        if not time_major:
            inputs = nest.map_structure(stepping.transpose_batch_time, inputs)
        lengths = sequence_length
        if lengths is not None:
            lengths = shaping.identity(
                stepping.check_lengths(elementwise.cast(lengths, dtypes.int32)), "sequence_length"
            )
        batch_size = stepping.best_effort_input_batch_size(nest.flatten(inputs))
        state = stepping.first_state(cell, initial_state, batch_size, dtype)
        if lengths is not None:
            lengths = _with_batch_checked(lengths, batch_size)
        outputs, state = _loop(
            cell, inputs, state, lengths, dtype, parallel_iterations=parallel_iterations or 32, swap_memory=swap_memory
        )
        return outputs if time_major else nest.map_structure(stepping.transpose_batch_time, outputs), state


def reversed_in_time(values: Any, lengths: Any, time_axis: int) -> Any:
    if lengths is None:
        return nest.map_structure(lambda each: shaping.reverse(each, [time_axis]), values)
    return nest.map_structure(lambda each: shaping.reverse_sequence(each, lengths, time_axis, 1 - time_axis), values)


def bidirectional_dynamic_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Nest,
    sequence_length: TensorLike | None = None,
    initial_state_fw: Nest = None,
    initial_state_bw: Nest = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: ScopeLike | None = None,
) -> tuple[Any, Any]:
    """`dynamic_rnn` in both directions: ((forward outputs, backward outputs), (forward state, backward state)).

    Each example is reversed within its `sequence_length`, and the backward outputs are in the order of the inputs.
    """
    options, time_axis = (dtype, parallel_iterations, swap_memory, time_major), int(not time_major)
    with scopes.variable_scope(scope or "bidirectional_rnn"):
        with scopes.variable_scope("fw") as inner:
            forward, state_fw = dynamic_rnn(cell_fw, inputs, sequence_length, initial_state_fw, *options, inner)
        with scopes.variable_scope("bw") as inner:
            backward = reversed_in_time(inputs, sequence_length, time_axis)
            backward, state_bw = dynamic_rnn(cell_bw, backward, sequence_length, initial_state_bw, *options, inner)
    return (forward, reversed_in_time(backward, sequence_length, time_axis)), (state_fw, state_bw)


def raw_rnn(
    cell: RNNCell,
    loop_fn: Callable[..., Any],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: ScopeLike | None = None,
) -> tuple[Any, Any, Any]:
    """`loop_fn(time, output, state, loop_state)` gives (finished, next input, next state, emitted, loop state)."""
    assert_like_rnncell("cell", cell)
    if not callable(loop_fn):
        raise TypeError("loop_fn must be callable.")
    with stepping.recurrent_scope(scope or "rnn"):
        start = constant(0)
        finished, inputs, state, emitted, own_state = loop_fn(start, None, None, None)
        carried, first_input = constant(0) if own_state is None else own_state, nest.flatten(inputs)[0]
        batch_size = first_input.shape[0].value or shaping.shape(first_input)[0]
        nest.assert_same_structure(state, cell.state_size)
        state = nest.map_structure(convert_to_tensor, state)
        if emitted is None:
            emitted = cell.output_size
            kinds = [(size, nest.flatten(state)[0].dtype) for size in nest.flatten(emitted)]
        else:
            kinds = [
                (each.shape if each.shape.is_fully_defined() else shaping.shape(each), each.dtype)
                for each in nest.flatten(emitted)
            ]
        rows = first_input.shape[:1]
        sinks = [
            TensorArray(kind, 0, True, element_shape=rows.concatenate(static_size(size)), name=f"rnn_output_{index}")
            for index, (size, kind) in enumerate(kinds)
        ]
        zeros = nest.pack_sequence_as(
            emitted, [creation.zeros(batched_shape(batch_size, n), kind) for n, kind in kinds]
        )

        def step(time: Tensor, finished: Tensor, inputs: Any, sinks: Any, state: Any, carried: Any) -> Any:
            output, reached = cell(inputs, state)
            later = time + 1
            ended, inputs, reached, emitted, kept = loop_fn(later, output, reached, carried)
            emitted, state = stepping.unless_finished(finished, (zeros, state), (emitted, reached))
            sinks = nest.map_structure(lambda sink, each: sink.write(time, each), sinks, emitted)
            return later, raw.LogicalOr(finished, ended), inputs, sinks, state, carried if kept is None else kept

        *_, filled, state, carried = loops.while_loop(
            lambda time, finished, *_: raw.LogicalNot(reductions.reduce_all(finished)),
            step,
            [start, finished, inputs, nest.pack_sequence_as(emitted, sinks), state, carried],
            parallel_iterations=parallel_iterations or 32,
            swap_memory=swap_memory,
        )
        return filled, state, None if own_state is None else carried
