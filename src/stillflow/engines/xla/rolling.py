"""Finds the iterations of an unrolled loop that record the same primitives, so that they can become one `lax.scan`.

Tensor arrays, stacks and counters exist only while tracing, so the scan needs none of them: an operand of an iteration
is made in that iteration, or by the iteration before, or before the loop.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from stillflow.ir.nodes import Node

_FEWEST_ITERATIONS = 4


class Operand(NamedTuple):
    """`kind` is "own" or "carried", from an iteration's node at `position`; or "fixed" or "scanned", from outside."""

    kind: str
    position: int
    # What it is in each iteration; only in the first, unless it is scanned.
    nodes: tuple[Node, ...]


class Repetition(NamedTuple):
    iterations: list[list[Node]]
    # For each position in an iteration.
    operands: list[list[Operand]]


def _signature(iteration: list[Node]) -> list[Any]:
    start = iteration[0].index if iteration else 0
    return [
        (
            node.primitive,
            node.attrs,
            [each.index - start if each.index >= start else (each.shape, each.dtype) for each in node.args],
        )
        for node in iteration
    ]


def _operand(iterations: list[list[Node]], column: tuple[Node, ...]) -> Operand | None:
    start, width = iterations[0][0].index, len(iterations[0])
    if column[0].index >= start:
        return Operand("own", column[0].index - start, ())
    if all(each is column[0] for each in column):
        return Operand("fixed", -1, column[:1])
    if all(each.index < start for each in column):
        return Operand("scanned", -1, column)
    position = column[1].index - start
    if 0 <= position < width and all(each is iteration[position] for each, iteration in zip(column[1:], iterations)):
        return Operand("carried", position, column[:1])
    return None


def _repetition(iterations: list[list[Node]]) -> Repetition | None:
    operands = []
    for nodes in zip(*iterations):
        found = [_operand(iterations, column) for column in zip(*(node.args for node in nodes))]
        if None in found:
            return None
        operands.append([each for each in found if each])
    return Repetition(iterations, operands)


def repetitions(nodes: list[Node], loops: Sequence[list[int]]) -> Iterator[Repetition]:
    """Each loop is the number of nodes at each test of its predicate, outer loops first. Results do not overlap."""
    taken: list[range] = []
    for marks in loops:
        if any(marks[0] in span for span in taken):
            continue
        for signature, group in groupby((nodes[start:end] for start, end in pairwise(marks)), _signature):
            iterations = list(group)
            if signature and len(iterations) >= _FEWEST_ITERATIONS and (found := _repetition(iterations)):
                taken.append(range(iterations[0][0].index, iterations[-1][-1].index + 1))
                yield found
