"""Warns once about a loop that keeps adding ops to a graph between runs."""

from __future__ import annotations

import warnings
from itertools import islice
from typing import Any

from stillflow.core.graph import Graph
from stillflow.core.tensor import Tensor

_REPEATS_TO_WARN = 15


def _role(tensor: Tensor) -> Any:
    """What stays the same between iterations, even where each builds on the last one's result."""
    op = tensor.op
    while op.type in ("Identity", "ReadVariableOp") and op.inputs[0].op.type != "Identity":
        op = op.inputs[0].op
    return (op.origin, op.type) if op.inputs else op


class _Growth:
    def __init__(self, version: int) -> None:
        self.version, self.warned = version, False
        self.repeats: dict[Any, int] = {}


def overlook(graph: Graph) -> None:
    """Leaves the ops so far out of the count: a library has built them, once for each new variable."""
    graph.attachments.setdefault(_Growth, _Growth(graph.version)).version = graph.version


def note_new_plan(graph: Graph) -> None:
    """Counts how often one line has built on the same tensors. A loop over different variables is no mistake."""
    growth = graph.attachments.setdefault(_Growth, _Growth(graph.version))
    before, now = growth.version, graph.version
    growth.version = now
    if growth.warned or before >= now:
        return
    try:
        added = list(islice(reversed(graph.ops.values()), now - before))
    except RuntimeError:
        # Another thread has just added an op.
        return
    if not added or (origin := added[0].origin) is None:
        return
    key = origin, frozenset(_role(tensor) for op in added for tensor in op.inputs if tensor.op.id <= before)
    count = growth.repeats[key] = growth.repeats.get(key, 0) + 1
    if count == _REPEATS_TO_WARN:
        growth.warned, growth.repeats = True, {}
        message = (
            f"This line has added ops to the graph before each of {count} runs (the last is '{added[0].name}'), so "
            "memory grows and every run is planned anew. Build them once before the loop, and feed what changes; "
            "graph.finalize() makes any later addition an error."
        )
        warnings.warn_explicit(message, RuntimeWarning, origin.file, origin.line)
