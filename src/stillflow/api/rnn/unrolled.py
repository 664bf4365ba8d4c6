"""Running a cell over a list of steps, with a copy of its ops for each."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, packing, shaping
from stillflow.api.flow import conditionals
from stillflow.api.math import elementwise, reductions
from stillflow.api.rnn import stepping
from stillflow.api.rnn.base import RNNCell, assert_like_rnncell, batched_shape, extent_of, static_batched_shape
from stillflow.api.variables import scopes
from stillflow.core import dtypes, nest
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, Nest, ScopeLike, TensorLike
from stillflow.core.scopes import control_dependencies
from stillflow.core.tensor import Tensor


def _check_steps(inputs: Any) -> None:
    if not nest.is_nested(inputs):
        raise TypeError("inputs must be a sequence with a tensor for each step; use tf.unstack, or dynamic_rnn.")
    if not inputs:
        raise ValueError("inputs must not be empty.")


def _within_lengths(cell: Any, lengths: Tensor, zeros: Any) -> Any:
    """A step that leaves ended sequences alone, and skips the cell once all have ended."""
    lengths = elementwise.cast(lengths, dtypes.int32)
    shortest, longest = reductions.reduce_min(lengths), reductions.reduce_max(lengths)

    def step(time: int, inputs: Any, state: Any) -> Any:
        finished, idle = time >= lengths, (zeros, state)

        def advance() -> Any:
            result = tuple(stepping.advance(cell, inputs, state))
            return conditionals.cond(
                time < shortest,
                lambda: nest.flatten(result),
                lambda: nest.flatten(stepping.unless_finished(finished, idle, result)),
            )

        flat = conditionals.cond(time >= longest, lambda: nest.flatten(idle), advance)
        for new, old in zip(flat, nest.flatten(idle)):
            if isinstance(new, Tensor):
                new.set_shape(old.shape)
        return nest.pack_sequence_as(idle, flat)

    return step


def static_rnn(
    cell: RNNCell,
    inputs: Nest,
    initial_state: Nest = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    scope: ScopeLike | None = None,
) -> tuple[list[Any], Any]:
    """Builds `cell` once for each [batch, depth] tensor in the list `inputs`, and gives (outputs, last state).

    Past its `sequence_length`, an example's outputs are zero and its state stays. Give either `initial_state` or
    `dtype`.
    """
    assert_like_rnncell("cell", cell)
    _check_steps(inputs)
    first, outputs, step = nest.flatten(inputs)[0], [], None
    with stepping.recurrent_scope(scope or "rnn") as opened:
        batch_size = extent_of(first, 0)
        state = stepping.first_state(cell, initial_state, batch_size, dtype)

        def zeros(size: Any) -> Tensor:
            result = creation.zeros(packing.stack(batched_shape(batch_size, size)), stepping.output_dtype(dtype, state))
            result.set_shape(static_batched_shape(first.shape[:1], size))
            return result

        if sequence_length is not None:
            lengths = stepping.check_lengths(convert_to_tensor(sequence_length, name="sequence_length"))
            step = _within_lengths(cell, lengths, nest.map_structure(zeros, cell.output_size))
        for time, current in enumerate(inputs):
            output, state = step(time, current, state) if step else stepping.advance(cell, current, state)
            outputs.append(output)
            if time + 1 < len(inputs):
                opened.reuse_variables()
    return outputs, state


def static_state_saving_rnn(
    cell: RNNCell,
    inputs: Nest,
    state_saver: Any,
    state_name: Nest,
    sequence_length: TensorLike | None = None,
    scope: ScopeLike | None = None,
) -> tuple[list[Any], Any]:
    """`static_rnn` that starts from `state_saver.state(name)`, and stores its last state with `save_state`."""
    names = nest.flatten(state_name)
    state = nest.pack_sequence_as(cell.state_size, [state_saver.state(name) for name in names])
    outputs, state = static_rnn(cell, inputs, state, sequence_length=sequence_length, scope=scope)
    with control_dependencies([state_saver.save_state(*pair) for pair in zip(names, nest.flatten(state))]):
        outputs[-1], state = nest.map_structure(shaping.identity, (outputs[-1], state))
    return outputs, state


def _reversed_steps(steps: Any, lengths: Any) -> list[Any]:
    if lengths is None:
        return list(reversed(steps))
    columns = zip(*map(nest.flatten, steps))
    turned = [packing.unstack(shaping.reverse_sequence(packing.stack(each), lengths, 0, 1)) for each in columns]
    return [nest.pack_sequence_as(step, row) for step, row in zip(steps, zip(*turned))]


def static_bidirectional_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Nest,
    initial_state_fw: Nest = None,
    initial_state_bw: Nest = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    scope: ScopeLike | None = None,
) -> tuple[list[Any], Any, Any]:
    """`static_rnn` in both directions: (outputs, forward state, backward state).

    Each step's output holds the forward one and the backward one side by side.
    """
    with scopes.variable_scope(scope or "bidirectional_rnn"):
        with scopes.variable_scope("fw") as inner:
            forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, sequence_length, inner)
        with scopes.variable_scope("bw") as inner:
            backward = _reversed_steps(inputs, sequence_length)
            backward, state_bw = static_rnn(cell_bw, backward, initial_state_bw, dtype, sequence_length, inner)
    backward = _reversed_steps(backward, sequence_length)
    return nest.map_structure(lambda *pair: packing.concat(pair, 1), forward, backward), state_fw, state_bw
