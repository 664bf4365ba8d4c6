"""Finds the turns of a written-out loop that record the same primitives, so that they can become one `lax.scan`.

Tensor arrays, stacks and counters exist only while tracing, so the scan needs none of them: an operand of a turn is
made in that turn, or by the turn before, or before the loop.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from stillflow.engines.xla.nodes import Node

_FEWEST_TURNS = 4


class Operand(NamedTuple):
    """`kind` is "own" or "carried", from the node at `position` of a turn; or "fixed" or "scanned", from outside."""

    kind: str
    position: int
    # What it is in each turn; only in the first, unless it is scanned.
    nodes: tuple[Node, ...]


class Repetition(NamedTuple):
    turns: list[list[Node]]
    # For each position in a turn.
    operands: list[list[Operand]]


def _signature(turn: list[Node]) -> list[Any]:
    start = turn[0].index if turn else 0
    return [
        (
            node.op,
            node.params,
            [each.index - start if each.index >= start else (each.shape, each.dtype) for each in node.args],
        )
        for node in turn
    ]


def _operand(turns: list[list[Node]], column: tuple[Node, ...]) -> Operand | None:
    start, width = turns[0][0].index, len(turns[0])
    if column[0].index >= start:
        return Operand("own", column[0].index - start, ())
    if all(each is column[0] for each in column):
        return Operand("fixed", -1, column[:1])
    if all(each.index < start for each in column):
        return Operand("scanned", -1, column)
    position = column[1].index - start
    if 0 <= position < width and all(each is turn[position] for each, turn in zip(column[1:], turns)):
        return Operand("carried", position, column[:1])
    return None


def _repetition(turns: list[list[Node]]) -> Repetition | None:
    operands = []
    for nodes in zip(*turns):
        found = [_operand(turns, column) for column in zip(*(node.args for node in nodes))]
        if None in found:
            return None
        operands.append([each for each in found if each])
    return Repetition(turns, operands)


def repetitions(nodes: list[Node], loops: Sequence[list[int]]) -> Iterator[Repetition]:
    """Each loop is the number of nodes at each test of its predicate, outer loops first. Results do not overlap."""
    taken: list[range] = []
    for marks in loops:
        if any(marks[0] in span for span in taken):
            continue
        for signature, group in groupby((nodes[start:end] for start, end in pairwise(marks)), _signature):
            turns = list(group)
            if signature and len(turns) >= _FEWEST_TURNS and (found := _repetition(turns)):
                taken.append(range(turns[0][0].index, turns[-1][-1].index + 1))
                yield found
