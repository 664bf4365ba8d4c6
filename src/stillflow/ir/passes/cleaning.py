"""Passes that only take nodes out."""

from __future__ import annotations

from typing import Any

from stillflow.ir.nodes import SOURCES, Graph, Node


def fold_known(graph: Graph) -> None:
    """A node whose value the trace looked at becomes that value."""
    for node in graph.nodes:
        if node.known is not None:
            node.become_source(node.known)
    graph.nodes = [node for node in graph.nodes if node.primitive not in SOURCES]


def remove_dead(graph: Graph) -> None:
    needed = set(graph.roots)
    for node in reversed(graph.nodes):
        if node in needed:
            needed.update(node.args)
    graph.nodes = [node for node in graph.nodes if node in needed]


def merge_duplicates(graph: Graph) -> None:
    firsts: dict[Any, Node] = {}
    merged: dict[Node, Node] = {}
    for node in graph.nodes:
        if merged:
            node.args = tuple([merged.get(each, each) for each in node.args])
        # What lies at an address may change, and a fill of -0.0 equals one of 0.0.
        if node.primitive not in ("load", "put", "embed"):
            first = firsts.setdefault((node.primitive, node.args, node.attrs), node)
            if first is not node:
                merged[node] = first

    def kept(value: Any) -> Any:
        return merged.get(value, value) if type(value) is Node else value

    graph.nodes = [node for node in graph.nodes if node not in merged]
    graph.outputs, graph.effects = list(map(kept, graph.outputs)), list(dict.fromkeys(map(kept, graph.effects)))
    graph.writes = {cell: kept(value) for cell, value in graph.writes.items()}
