"""Computes recorded nodes with JAX, inside `jax.jit`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from stillflow.arrays.primitives import Array
from stillflow.engines.xla.jax_arrays import JAX
from stillflow.engines.xla.rolling import Operand, Repetition
from stillflow.ir.nodes import Node


def compact(constant: np.ndarray) -> np.ndarray:
    """Without the repeats of a broadcast."""
    return constant[(*(slice(None) if stride else slice(1) for stride in constant.strides), ...)]


class _Row(NamedTuple):
    whole: Array
    number: int


class Lowering:
    """`values` holds the sources that are arguments. A row of an array is cut out only if it is needed alone."""

    def __init__(self, values: dict[Node, Array]) -> None:
        self._values = values
        self._rows: dict[Node, _Row] = {}

    def value(self, node: Node) -> Array:
        if node not in self._values:
            if row := self._rows.get(node):
                self._values[node] = lax.index_in_dim(row.whole, row.number, keepdims=False)
            else:
                self._values[node] = jnp.broadcast_to(compact(node.known), node.shape)
        return self._values[node]

    def run(self, nodes: list[Node], repetitions: Sequence[Repetition]) -> None:
        needed = set(nodes)
        scans = {node: each for each in repetitions for iteration in each.iterations for node in iteration}
        for node in nodes:
            if not node.args or node in self._rows:
                continue
            if node in scans:
                self._scan(
                    scans[node], [place for place, each in enumerate(scans[node].iterations[0]) if each in needed]
                )
            elif node.primitive == "row":
                self._rows[node] = _Row(self.value(node.args[0]), int(node.args[1].known))
            elif node.primitive == "stack":
                self._values[node] = self.stacked(node.args)
            elif node.primitive == "block":
                starts = node.args[1].known
                self._values[node] = lax.slice(
                    self.value(node.args[0]), starts.tolist(), (starts + node.shape).tolist()
                )
            else:
                self._values[node] = getattr(JAX, node.primitive)(*map(self.value, node.args), *node.attrs)

    def stacked(self, nodes: Sequence[Node]) -> Array:
        """Neighbouring rows of one array, in either direction, are taken in one slice."""
        if all(node.primitive == "constant" for node in nodes):
            return jnp.broadcast_to(np.stack([node.known for node in nodes]), (len(nodes), *nodes[0].shape))
        runs: list[tuple[Array, list[int]]] = []
        for node in nodes:
            whole, number = self._rows.get(node) or (self.value(node)[None], 0)
            if runs and runs[-1][0] is whole and abs(number - runs[-1][1][-1]) == 1 and number not in runs[-1][1][-2:]:
                runs[-1][1].append(number)
            else:
                runs.append((whole, [number]))
        pieces = [(whole[min(numbers) : max(numbers) + 1], numbers[0] > numbers[-1]) for whole, numbers in runs]
        return jnp.concatenate([piece[::-1] if falls else piece for piece, falls in pieces])

    def _falls(self, nodes: Sequence[Node]) -> bool:
        rows = [self._rows[node] for node in nodes if node in self._rows]
        return len(rows) > 1 and rows[0].number > rows[1].number

    def _scan(self, repetition: Repetition, positions: list[int]) -> None:
        iterations = repetition.iterations
        operands = list(dict.fromkeys(each for position in positions for each in repetition.operands[position]))
        fixed, carried, scanned = (
            [each for each in operands if each.kind == kind] for kind in ("fixed", "carried", "scanned")
        )
        invariants = {each: self.value(each.nodes[0]) for each in fixed}
        # A gradient's loop reads the forward loop's rows from the last to the first, which needs no reversed copy.
        order = -1 if any(self._falls(each.nodes) for each in scanned) else 1

        def iteration(state: list[Array], rows: list[Array]) -> tuple[list[Array], list[Array]]:
            given: dict[Operand, Any] = invariants | dict(zip(carried, state)) | dict(zip(scanned, rows))
            made: dict[int, Array] = {}
            for position in positions:
                node = iterations[0][position]
                args = [
                    made[each.position] if each.kind == "own" else given[each] for each in repetition.operands[position]
                ]
                made[position] = getattr(JAX, node.primitive)(*args, *node.attrs)
            # JAX drops the results that nothing uses.
            return [made[each.position] for each in carried], list(made.values())

        initial, xs = (
            [self.value(each.nodes[0]) for each in carried],
            [self.stacked(each.nodes[::order]) for each in scanned],
        )
        finals, results = lax.scan(iteration, initial, xs, len(iterations), reverse=order < 0)
        for position, whole in zip(positions, results):
            self._rows.update(
                (nodes[position], _Row(whole, number)) for number, nodes in enumerate(iterations[::order])
            )
        self._values.update((iterations[-1][each.position], final) for each, final in zip(carried, finals))
