"""Bidirectional layers on top of one another, and cells that take a whole sequence at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.array import packing
from stillflow.api.rnn import dynamic, unrolled
from stillflow.api.variables import scopes
from stillflow.core.kinds import DTypeLike, Nest, ScopeLike, TensorLike

if TYPE_CHECKING:
    from stillflow.api.rnn.base import RNNCell


def _stack(run: Any, cells: tuple[Any, Any], inputs: Any, states: tuple[Any, Any], scope: Any) -> tuple[Any, ...]:
    columns = [*cells, *([None] * len(cells[0] or ()) if each is None else each for each in states)]
    if not all(isinstance(each, list) and each and len(each) == len(columns[0]) for each in columns):
        raise ValueError("The cells, and any initial states, must be lists with one entry for each layer.")
    reached = []
    with scopes.variable_scope(scope or "stack_bidirectional_rnn"):
        for index, (cell_fw, cell_bw, *initial) in enumerate(zip(*columns)):
            with scopes.variable_scope(f"cell_{index}") as inner:
                inputs, *final = run(cell_fw, cell_bw, inputs, initial, inner)
                reached.append(final)
    return inputs, *zip(*reached)


def stack_bidirectional_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: Nest,
    initial_states_fw: Nest = None,
    initial_states_bw: Nest = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    scope: ScopeLike | None = None,
) -> tuple[Any, ...]:
    """Layers of `static_bidirectional_rnn`, each reading both directions of the one below.

    `inputs` is a list of [batch, depth] steps. Gives (outputs, forward states, backward states).
    """

    def run(cell_fw: Any, cell_bw: Any, x: Any, initial: Any, inner: Any) -> Any:
        return unrolled.static_bidirectional_rnn(
            cell_fw, cell_bw, x, initial[0], initial[1], dtype, sequence_length, inner
        )

    return _stack(run, (cells_fw, cells_bw), inputs, (initial_states_fw, initial_states_bw), scope)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: Nest,
    initial_states_fw: Nest = None,
    initial_states_bw: Nest = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike | None = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: ScopeLike | None = None,
    swap_memory: bool = False,
) -> tuple[Any, ...]:
    """Layers of `bidirectional_dynamic_rnn`, each reading both directions of the one below.

    Gives (outputs joined along the last axis, forward states, backward states).
    """

    def run(cell_fw: Any, cell_bw: Any, x: Any, initial: Any, _: Any) -> Any:
        options: Any = (*initial, dtype, parallel_iterations, swap_memory, time_major)
        outputs, states = dynamic.bidirectional_dynamic_rnn(cell_fw, cell_bw, x, sequence_length, *options)
        return packing.concat(outputs, 2), *states

    return _stack(run, (cells_fw, cells_bw), inputs, (initial_states_fw, initial_states_bw), scope)


class FusedRNNCell:
    """Takes all steps at once, as a time-major tensor or a list, and gives the outputs and the last state."""

    def __call__(
        self,
        inputs: Nest,
        initial_state: Nest = None,
        dtype: DTypeLike | None = None,
        sequence_length: TensorLike | None = None,
        scope: ScopeLike | None = None,
    ) -> tuple[Nest, Nest]:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")


class FusedRNNCellAdaptor(FusedRNNCell):
    """Makes a cell for one step into one that takes a whole sequence, [time, batch, depth]."""

    def __init__(self, cell: RNNCell, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._use_dynamic_rnn = cell, use_dynamic_rnn

    def __call__(
        self,
        inputs: Nest,
        initial_state: Nest = None,
        dtype: DTypeLike | None = None,
        sequence_length: TensorLike | None = None,
        scope: ScopeLike | None = None,
    ) -> tuple[Nest, Nest]:
        is_list = isinstance(inputs, list)
        if self._use_dynamic_rnn:
            x = packing.stack(inputs) if is_list else inputs
            y, state = dynamic.dynamic_rnn(
                self._cell, x, sequence_length, initial_state, dtype, time_major=True, scope=scope
            )
            return packing.unstack(y) if is_list else y, state
        steps = inputs if is_list else packing.unstack(inputs)
        y, state = unrolled.static_rnn(self._cell, steps, initial_state, dtype, sequence_length, scope)
        return y if is_list else packing.stack(y), state


class TimeReversedFusedRNN(FusedRNNCell):
    """Runs a fused cell from the end of each sequence. The outputs are in the order of the inputs."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Nest,
        initial_state: Nest = None,
        dtype: DTypeLike | None = None,
        sequence_length: TensorLike | None = None,
        scope: ScopeLike | None = None,
    ) -> tuple[Nest, Nest]:
        def turned(x: Any) -> Any:
            return x[::-1] if isinstance(x, list) else dynamic.reversed_in_time(x, sequence_length, 0)

        outputs, state = self._cell(
            turned(inputs), initial_state=initial_state, dtype=dtype, sequence_length=sequence_length, scope=scope
        )
        return turned(outputs), state
