"""Turns a sum of many small matrix products into one large one.

The gradient of a recurrent layer's weights is such a sum, with a product for each turn. Done one by one, each reads
and writes the whole result; with the operands laid end to end, the sums stay in registers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

from stillflow.engines.native.trace.nodes import Access, Node, ancestors
from stillflow.engines.native.trace.traced import Traced

_FEWEST_PRODUCTS = 4
# A product with a sum this long is already efficient.
_LONG_SUM = 256


def regroup_products(xp: Any, roots: Sequence[Node]) -> None:
    if len(xp.products) < _FEWEST_PRODUCTS:
        return
    nodes = ancestors(roots)
    uses = Counter([*roots, *(each.node for node in nodes for each in node.args)])
    absorbed: set[Node] = set()
    for root in reversed(nodes):
        if root.op != "add" or root in absorbed:
            continue
        products: list[tuple[Traced, Traced]] = []
        others, pending = [], list(root.args)
        while pending:
            term = pending.pop()
            is_private = term.is_identity and uses[term.node] == 1
            factors = xp.products.get(term.node) if is_private else None
            if is_private and term.node.op == "add" and not factors:
                absorbed.add(term.node)
                pending += term.node.args
            elif factors and len(factors[1]) < _LONG_SUM and (not products or len(factors[0]) == len(products[0][0])):
                products.append(factors)
            else:
                others.append(term)
        if len(products) >= _FEWEST_PRODUCTS:
            _replace(xp, root, products[::-1], others)


def _replace(xp: Any, root: Node, products: list[tuple[Traced, Traced]], others: list[Access]) -> None:
    xp.forget_nodes()
    first, xp.current_op = xp.made, products[0][0].node.origin or root.origin
    left = xp.concatenate([a.permuted((1, 0)) for a, _ in products], 0)
    total = xp.dense(xp.matmul(left.permuted((1, 0)), xp.concatenate([b for _, b in products], 0))).access
    total = reduce(lambda a, b: xp.new_node("add", (a, b), root.dtype, root.size).whole, others, total)
    root.op, root.args = "copy", (total,)
    # The new nodes go just before the sum, except that each operand is laid down as soon as it exists.
    made, pending = {total.node}, [total.node]
    while pending:
        fresh = {each.node for each in pending.pop().args if each.node.index > first} - made
        made |= fresh
        pending += fresh
    for node in sorted(made, key=lambda node: node.index):
        share = (node.index - first) / (xp.made - first + 1)
        is_operand = node.op == "store" and node.args[0].node not in made
        node.index = node.args[0].node.index + share / 1e4 if is_operand else root.index - (1 - share) / 2
