"""Finds the value of a node that a kernel looks at: a shape, an axis, a predicate or a loop's bound.

Arithmetic on sizes is done symbolically. Whatever else the value depends on is computed by a preview before each run.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from stillflow.arrays.fallback import NeedsValue
from stillflow.ir.dims import Dim, Size, example, is_static, maximum, minimum
from stillflow.ir.guards import Guards
from stillflow.ir.nodes import Node
from stillflow.ir.previews import Preview, cheap_recipe, computed
from stillflow.ir.rules import BOOL, REDUCTIONS

SIZE_TYPES = (np.dtype(np.int32), np.dtype(np.int64))
# The paddings of four axes are this many numbers.
MOST_SIZES = 8
_MOST_NODES = 256


def _dividing(function: Callable[[Size, Size], Size]) -> Any:
    return np.frompyfunc(lambda a, b: function(a, b) if b != 0 else 0, 2, 1)


def _extreme(function: Callable[[Size, Size], Size], x: np.ndarray, axes: tuple[int, ...], keepdims: bool) -> Any:
    folded = partial(np.frompyfunc(function, 2, 1).reduce, keepdims=True)
    result = reduce(folded, axes, x)
    return result if keepdims else result.squeeze(axes)


_ON_SIZES: dict[str, Callable[..., Any]] = {
    "maximum": np.frompyfunc(maximum, 2, 1),
    "minimum": np.frompyfunc(minimum, 2, 1),
    "max": partial(_extreme, maximum),
    "min": partial(_extreme, minimum),
    "floor_divide": _dividing(lambda a, b: a // b),
    "mod": _dividing(lambda a, b: a % b),
    "fmod": _dividing(lambda a, b: a % abs(b) if a >= 0 else -(-a % abs(b))),
    "cast": lambda x, dtype: x if dtype != BOOL else x != 0,
}
_SAME_ON_SIZES = frozenset(
    "add subtract multiply negative abs sum prod equal not_equal less less_equal greater greater_equal "  # noqa: SIM905
    "where reshape transpose broadcast_to slice concatenate embed take scatter".split()
)
_LOGIC = ("bitwise_and", "bitwise_or", "bitwise_xor", "invert")


def _is_short(node: Node) -> bool:
    return node.dtype in (*SIZE_TYPES, BOOL) and is_static(*node.shape) and node.size <= MOST_SIZES


def _is_arithmetic(node: Node) -> bool:
    """It can be computed from operands that hold symbols."""
    if node.primitive in ("take", "scatter") and node.args[1].primitive != "constant":
        return False
    has_form = node.primitive in _ON_SIZES or node.primitive in _SAME_ON_SIZES
    return (has_form or (node.primitive in _LOGIC and node.dtype == BOOL)) and all(map(_is_short, (node, *node.args)))


def follows_from_sizes(root: Node) -> bool:
    seen, pending = {root}, [root]
    while pending:
        node = pending.pop()
        if node.known is None:
            if not _is_arithmetic(node) or len(seen) > _MOST_NODES:
                return False
            pending += set(node.args) - seen
            seen.update(node.args)
    return True


def _compute(guards: Guards, node: Node) -> None:
    operands = [each.known for each in node.args]
    if any(each.dtype.hasobject for each in operands):
        indices = 1 if node.primitive in ("take", "scatter") else 0 if node.primitive == "where" else None
        operands = [x if place == indices else x.astype(object) for place, x in enumerate(operands)]
        function = _ON_SIZES.get(node.primitive)
        result = function(*operands, *node.attrs) if function else computed(node.primitive, operands, node.attrs)
    else:
        result = computed(node.primitive, operands, node.attrs)
    result = np.array(result, object)
    if is_static(*result.flat):
        node.known = result.astype(np.int64).astype(node.dtype)
    elif node.primitive not in ("add", "subtract", "multiply", "prod", "sum", "cast") or guards.fit(result, node.dtype):
        node.known = result
    else:
        _preview(guards, node, False)


def _preview(guards: Guards, node: Node, may_vary: bool) -> None:
    recipe = cheap_recipe(node)
    if not recipe:
        raise NeedsValue("it looks at a value that is computed in the same step")
    # Its own length may be a symbol, as that of a sparse placeholder's shape is.
    holds_sizes = node.dtype in SIZE_TYPES and example(node.size) <= MOST_SIZES
    node.known = guards.look_at(node, Preview(recipe), may_vary and holds_sizes)


def symbolic_value(guards: Guards, root: Node) -> np.ndarray:
    pending = [root]
    while pending:
        node = pending[-1]
        if node.known is not None:
            pending.pop()
        elif not _is_arithmetic(node) or (
            # One answer that sums up several fed numbers is likelier to recur than all of them.
            (node.dtype == BOOL or node.primitive in REDUCTIONS) and not follows_from_sizes(node)
        ):
            _preview(guards, node, True)
        elif unknown := [each for each in node.args if each.known is None]:
            pending += unknown
        else:
            _compute(guards, node)
    return root.known


def concrete_value(guards: Guards, node: Node) -> np.ndarray:
    if not follows_from_sizes(node):
        _preview(guards, node, False)
    value = symbolic_value(guards, node)
    if value.dtype.hasobject:
        return np.array([int(each) if type(each) is Dim else each for each in value.flat], node.dtype).reshape(
            node.shape
        )
    return value


def loop_bounds(predicate: Node) -> list[Node]:
    """The integers in a loop's test. Once they are known, so is the test of every later iteration."""
    needed, bounds = [predicate], []
    for node in needed:
        is_scalar = is_static(*node.shape) and node.size == 1
        if is_scalar and node.dtype.kind in "iu":
            bounds.append(node)
        elif node.known is None:
            if not (is_scalar and node.dtype == BOOL and node.args):
                raise NeedsValue("the number of its iterations depends on the data")
            needed += node.args
    return bounds
