"""Makes the places of slices operands, so that the iterations of a loop may differ in them and still become a scan."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from stillflow.arrays.fallback import Untraceable
from stillflow.ir.nodes import Graph, Node


def _constant(value: Any) -> Node:
    node = Node("constant", (), (), value.dtype, value.shape)
    node.known = value
    return node


def _only_row(node: Node) -> Node | None:
    if node.primitive == "constant":
        return _constant(node.known[0, ...])
    return node.args[0] if node.primitive == "reshape" and node.args[0].shape == node.shape[1:] else None


def _refusal(node: Node) -> str | None:
    if node.primitive == "sample" and node.attrs[0] == "truncated_normal":
        return "it draws until a number is accepted"
    is_dilated = node.primitive == "max_pool_grad" and max(node.attrs[0].dilations) > 1
    return "XLA has no gradient for a dilated pool" if is_dilated else None


def with_rows_and_blocks(graph: Graph) -> None:
    """Afterwards, each node names a method of `JaxArrays`. None is added or moved."""
    place = cache(lambda starts: _constant(np.array(starts, np.int32)))
    for node in graph.nodes:
        if reason := _refusal(node):
            refusal = Untraceable(reason)
            refusal.op = node.origin
            raise refusal
        first = node.args[0]
        if node.primitive == "slice" and all(each.step == 1 or each.count == 1 for each in node.attrs[0]):
            starts = place(tuple(each.start for each in node.attrs[0]))
            node.primitive, node.args, node.attrs = "block", (first, starts), (node.shape,)
        elif node.primitive == "reshape" and first.primitive == "block":
            whole, starts = first.args
            if node.shape == whole.shape[1:] and first.shape == (1, *node.shape):
                node.primitive, node.args, node.attrs = "row", (whole, place(int(starts.known[0]))), ()
        elif node.primitive == "concatenate" and node.attrs == (0,) and all(x.shape[0] == 1 for x in node.args):
            # As a stack, the rows that a scan made are seen to be its result already.
            rows = [row for row in map(_only_row, node.args) if row]
            if len(rows) == len(node.args):
                node.primitive, node.args, node.attrs = "stack", tuple(rows), ()
