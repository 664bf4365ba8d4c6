"""Walks a graph in both directions. Names are looked up in `graph`, or else in the default graph."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from stillflow.core import nest
from stillflow.core.composites import IndexedSlices, SparseTensor
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.explore.listing import Listing
from stillflow.plan.frames import needed_ops

Element: TypeAlias = Tensor | Operation
Neighbours: TypeAlias = Callable[[Operation], Iterable[Operation]]

VARIABLE_TYPES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
PLACEHOLDER_TYPES = frozenset({"Placeholder", "PlaceholderV2"})


def _is_variable(item: Any) -> bool:
    return hasattr(item, "initializer") and isinstance(getattr(item, "op", None), Operation)


def is_variable_op(op: Operation) -> bool:
    """Whether an op holds a variable, of either kind."""
    return op.type in VARIABLE_TYPES


def _parts(item: Any) -> list[Any]:
    if isinstance(item, SparseTensor | IndexedSlices):
        return [part for part in (item.indices, item.values, item.dense_shape) if part is not None]
    # Not its read, which is only one of the ops that use it.
    return [item.op.outputs[0] if _is_variable(item) and item.op.outputs else item]


def elements_of(items: Any, graph: Graph | None = None) -> list[Element]:
    """Any nesting of tensors, operations, variables and names, as a flat list of elements of one graph."""
    flat = [part for item in nest.flatten(items) for part in _parts(item)]
    graph = graph or next((item.graph for item in flat if hasattr(item, "graph")), None) or get_default_graph()
    return [graph.as_graph_element(item) for item in flat]


def pair_of(a: Any, b: Any, graph: Graph | None) -> tuple[Element, Element]:
    found = elements_of([a, b], graph)
    if len(found) != 2:
        raise TypeError("Give one tensor, operation, variable or name for each end.")
    return found[0], found[1]


def op_of(element: Element) -> Operation:
    return element.op if isinstance(element, Tensor) else element


def sources_of(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in op.inputs] + op.control_inputs


def followers_in(graph: Graph) -> Callable[[Element], list[Operation]]:
    """What gives the ops that read a tensor, or that read or wait for an operation."""
    waiting: dict[Operation, list[Operation]] = {}
    for op in graph.get_operations():
        for source in op.control_inputs:
            waiting.setdefault(source, []).append(op)

    def followers(element: Element) -> list[Operation]:
        if isinstance(element, Tensor):
            return element.uses
        return [op for tensor in element.outputs for op in tensor.uses] + waiting.get(element, [])

    return followers


def reach(
    starts: Iterable[Operation], neighbours: Neighbours, steps: int | None = None
) -> dict[Operation, Operation | None]:
    """The ops at most `steps` from `starts`, nearest first, each with the op that it was reached from."""
    came_from: dict[Operation, Operation | None] = dict.fromkeys(starts)
    level, taken = list(came_from), 0
    while level and taken != steps:
        previous, level, taken = level, [], taken + 1
        for op in previous:
            for other in neighbours(op):
                if other not in came_from:
                    came_from[other] = op
                    level.append(other)
    return came_from


def _around(first: Iterable[Operation], neighbours: Neighbours, depth: int | None) -> Listing[Operation]:
    if depth is not None and not (isinstance(depth, int) and depth >= 0):
        raise ValueError(f"depth counts edges, so it must be None or an integer of at least 0, not {depth!r}.")
    return Listing(() if depth == 0 else reach(first, neighbours, None if depth is None else depth - 1))


def upstream(x: Nest, depth: int | None = None, *, graph: Graph | None = None) -> Listing[Operation]:
    """The operations that `x` is computed from or waits for, nearest first, up to `depth` edges away."""
    return _around((source for each in elements_of(x, graph) for source in sources_of(op_of(each))), sources_of, depth)


def downstream(x: Nest, depth: int | None = None, *, graph: Graph | None = None) -> Listing[Operation]:
    """The operations that use `x` or wait for it, nearest first, up to `depth` edges away."""
    elements = elements_of(x, graph)
    followers = followers_in(elements[0].graph if elements else Graph())
    return _around((op for each in elements for op in followers(each)), followers, depth)


def path(a: Nest, b: Nest, *, graph: Graph | None = None) -> Listing[Operation]:
    """A shortest chain of operations from `a` down to `b`, both included. It is empty if `a` does not lead to `b`."""
    start, end = pair_of(a, b, graph)
    followers, first = followers_in(start.graph), op_of(start)
    came_from = reach([first], lambda op: followers(start if op is first else op))
    chain = [op_of(end)] if op_of(end) in came_from else []
    while chain and (previous := came_from[chain[-1]]):
        chain.append(previous)
    return Listing(reversed(chain))


def _matcher(pattern: str | re.Pattern[str]) -> Callable[[str], Any]:
    if isinstance(pattern, re.Pattern):
        return pattern.search
    if not isinstance(pattern, str):
        raise TypeError(f"A pattern is text or a compiled regular expression, not {type(pattern).__name__}.")
    # None of these can be in a name, so they say which kind of pattern is meant.
    if re.search(r"[\^$|(\\+{]|\.[*?]", pattern):
        return re.compile(pattern, re.IGNORECASE).search
    pattern = re.sub(r":\d+$", "", pattern)
    return re.compile(fnmatch.translate(pattern if re.search("[*?[]", pattern) else f"*{pattern}*"), re.I).match


def find(
    pattern: str | re.Pattern[str] = "", type: str | Iterable[str] | None = None, *, graph: Graph | None = None
) -> Listing[Operation]:
    """The operations whose name matches, in creation order, optionally only those of some op types.

    `pattern` is a part of the name, a wildcard pattern for all of it, or a regular expression. Case is ignored.
    """
    types = None if type is None else {each.lower() for each in ([type] if isinstance(type, str) else type)}
    if hasattr(pattern, "graph"):
        ops = [op_of(each) for each in elements_of(pattern, graph)]
    else:
        matches = _matcher(pattern)
        ops = [op for op in (graph or get_default_graph()).get_operations() if matches(op.name)]
    return Listing(op for op in ops if types is None or op.type.lower() in types)


def in_creation_order(ops: Iterable[Operation]) -> list[Operation]:
    return sorted(ops, key=lambda op: op.id)


def ops_to_run(fetches: Iterable[Element], fed: Iterable[Element] = ()) -> list[Operation]:
    given = {each if isinstance(each, Tensor) else each.outputs[0] for each in fed}
    return in_creation_order(needed_ops((op_of(each) for each in fetches if each not in given), given))


def required_feeds(fetches: Nest, fed: Nest = (), *, graph: Graph | None = None) -> Listing[Tensor]:
    """The placeholders that must be fed to run `fetches`, besides the tensors in `fed`, in creation order."""
    elements = elements_of(fetches, graph)
    given = elements_of(list(fed) if isinstance(fed, dict) else fed, elements[0].graph if elements else graph)
    return Listing(op.outputs[0] for op in ops_to_run(elements, given) if op.type in PLACEHOLDER_TYPES)


def variables_of(tensor: Nest, name: str | None = None, *, graph: Graph | None = None) -> Listing[Any]:
    """The variables that `tensor` depends on, in creation order; with `name`, those whose name contains it.

    A variable that is in no collection, as in an imported GraphDef, has no `tf.Variable`, so its tensor is given.
    """
    behind = reach(map(op_of, elements_of(tensor, graph)), sources_of)
    ops = in_creation_order(op for op in behind if is_variable_op(op) and (name or "") in op.outputs[0].name)
    collected = [item for key in ops[0].graph.collections for item in ops[0].graph.get_collection(key)] if ops else []
    objects = {item.op: item for item in collected if _is_variable(item)}
    return Listing(objects.get(op, op.outputs[0]) for op in ops)
