"""Rewrites of a graph. Each takes a valid one and leaves it valid."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from stillflow.ir import verify
from stillflow.ir.nodes import Graph
from stillflow.ir.passes.cleaning import fold_known, merge_duplicates, remove_dead

Pass = Callable[[Graph], None]

PASSES: tuple[Pass, ...] = (fold_known, remove_dead, merge_duplicates)
# The tests set this.
verifies = False


def run_passes(graph: Graph, passes: Sequence[Pass] = PASSES) -> Graph:
    for each in (None, *passes):
        if each:
            each(graph)
        if verifies:
            verify.verify(graph)
    return graph
