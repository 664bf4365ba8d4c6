"""Turns a sum of many small matrix products into one large one.

The gradient of a recurrent layer's weights is such a sum, with a product for each iteration. Done one by one, each
reads and writes the whole result; with the operands laid end to end, the sums stay in registers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

from stillflow.engines.native.lower.stages import Access, Stage, ancestors
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import hint

_FEWEST_PRODUCTS = 4
# A product with a sum this long is already efficient.
_LONG_SUM = 256


def regroup_products(xp: Any, roots: Sequence[Stage]) -> None:
    if len(xp.products) < _FEWEST_PRODUCTS:
        return
    stages = ancestors(roots)
    uses = Counter([*roots, *(each.stage for stage in stages for each in stage.args)])
    absorbed: set[Stage] = set()
    for root in reversed(stages):
        if root.op != "add" or root in absorbed:
            continue
        products: list[tuple[View, View]] = []
        others, pending = [], list(root.args)
        while pending:
            term = pending.pop()
            is_private = term.is_identity and uses[term.stage] == 1
            factors = xp.products.get(term.stage) if is_private else None
            if is_private and term.stage.op == "add" and not factors:
                absorbed.add(term.stage)
                pending += term.stage.args
            elif (
                factors
                and hint(factors[1].shape[0]) < _LONG_SUM
                and (not products or _shape(factors) == _shape(products[0]))
            ):
                products.append(factors)
            else:
                others.append(term)
        if len(products) >= _FEWEST_PRODUCTS:
            _replace(xp, root, products[::-1], others)


def _shape(factors: tuple[View, View]) -> Any:
    return factors[0].shape[0], factors[1].shape[1]


def _replace(xp: Any, root: Stage, products: list[tuple[View, View]], others: list[Access]) -> None:
    xp.forget_stages()
    first, xp.current_op = xp.made, products[0][0].stage.origin or root.origin
    left = xp.concatenate([a.permuted((1, 0)) for a, _ in products], 0)
    total = xp.dense(xp.matmul(left.permuted((1, 0)), xp.concatenate([b for _, b in products], 0))).access
    total = reduce(lambda a, b: xp.new_stage("add", (a, b), root.dtype, root.size).whole, others, total)
    root.op, root.args = "copy", (total,)
    # The new stages go just before the sum, except that each operand is laid down as soon as it exists.
    made, pending = {total.stage}, [total.stage]
    while pending:
        fresh = {each.stage for each in pending.pop().args if each.stage.index > first} - made
        made |= fresh
        pending += fresh
    for stage in sorted(made, key=lambda stage: stage.index):
        share = (stage.index - first) / (xp.made - first + 1)
        is_operand = stage.op == "store" and stage.args[0].stage not in made
        stage.index = stage.args[0].stage.index + share / 1e4 if is_operand else root.index - (1 - share) / 2
