"""Tells what must be computed in every run from what stays the same while the variables that it reads do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from stillflow.engines.native.trace.nodes import SOURCES, Node


def changing_nodes(nodes: Sequence[Node], given: Iterable[Node]) -> set[Node]:
    """The `given` ones, the inputs, all that follows from those, and what is not worth keeping."""
    changing, weighty = set(given), set[Node]()
    for node in nodes:
        read = [each.node for each in node.args]
        if node.op == "input" or not changing.isdisjoint(read):
            changing.add(node)
        if (node.op in ("variable", "constant") and node.size > 1) or not weighty.isdisjoint(read):
            weighty.add(node)
    # A fill, a broadcast or a piece of a changing whole is quicker to redo than to keep.
    for node in reversed(nodes):
        if node.target in changing:
            changing.add(node)
        if node in changing:
            changing.update(each.node for each in node.args if each.node not in weighty and each.node.op not in SOURCES)
    return changing
