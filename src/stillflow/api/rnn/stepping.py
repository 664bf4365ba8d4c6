"""What the loops over time share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.flow.tensor_array import TensorArray
from stillflow.api.rnn.base import batched_shape
from stillflow.api.variables import scopes
from stillflow.core import nest
from stillflow.core.graph import get_default_graph
from stillflow.core.tensor import Tensor


@contextmanager
def recurrent_scope(scope: Any, default_name: str | None = None) -> Iterator[Any]:
    """A variable scope whose variables are read once, ahead of the steps, unless that is itself inside a loop."""
    with scopes.variable_scope(scope, default_name) as opened:
        context = get_default_graph().building.flow_context
        if opened.caching_device is None and (context is None or context.loop is None):
            opened.set_caching_device(lambda op: op.device)
        yield opened


def transpose_batch_time(x: Tensor) -> Tensor:
    """Swaps the first two axes. A tensor with fewer stays as it is."""
    extents = x.extents
    if extents is not None and len(extents) < 2:
        return x
    swapped = shaping.transpose(x, packing.concat(([1, 0], creation.range(2, shaping.rank(x))), 0))
    swapped.set_shape(extents and (extents[1], extents[0], *extents[2:]))
    return swapped


def best_effort_input_batch_size(flat_input: Any) -> Any:
    """The second extent of time-major inputs: a number if any of them knows it."""
    known = (each.shape.with_rank_at_least(2)[1].value for each in flat_input)
    size = next((each for each in known if each is not None), None)
    return shaping.shape(flat_input[0])[1] if size is None else size


def first_state(cell: Any, given: Any, batch_size: Any, dtype: Any) -> Any:
    if given is not None:
        return given
    if not dtype:
        raise ValueError("The zero state needs a type: pass dtype=tf.float32, or an initial_state.")
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def output_dtype(given: Any, state: Any) -> Any:
    if given is not None:
        return given
    kinds = {each.dtype.base_dtype for each in nest.flatten(state)}
    if len(kinds) != 1:
        raise ValueError("The state's parts do not share one type, so the outputs' must be given as dtype.")
    return kinds.pop()


def zero_outputs(cell: Any, batch_size: Any, dtype: Any) -> Any:
    return nest.map_structure(
        lambda size: creation.zeros(packing.stack(batched_shape(batch_size, size)), dtype), cell.output_size
    )


def check_lengths(sequence_length: Tensor) -> Tensor:
    if sequence_length.shape.rank not in (None, 1):
        raise ValueError(f"sequence_length must have one entry for each sequence, not shape {sequence_length.shape}.")
    return sequence_length


def unless_finished(finished: Tensor, old: Any, new: Any) -> Any:
    """`new`, with the rows of `old` for the sequences that have ended. Scalars and tensor arrays have no rows."""

    def choose(before: Any, after: Any) -> Any:
        if isinstance(before, TensorArray) or before.shape.rank == 0:
            return after
        chosen = gathering.where(finished, before, after)
        chosen.set_shape(before.shape)
        return chosen

    nest.assert_same_structure(old, new)
    return nest.pack_sequence_as(old, list(map(choose, nest.flatten(old), nest.flatten(new))))


def advance(cell: Any, inputs: Any, state: Any) -> Any:
    """The cell's output and next state. A Keras cell takes and gives even a single state in a list."""
    if hasattr(cell, "zero_state") or nest.is_nested(state):
        return cell(inputs, state)
    output, states = cell(inputs, [state] if hasattr(cell, "get_config") else state)
    return output, nest.pack_sequence_as(state, nest.flatten(states))
