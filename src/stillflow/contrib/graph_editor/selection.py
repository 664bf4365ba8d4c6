"""Finding ops and tensors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


def listed(given: Any) -> list[Any]:
    if isinstance(given, Graph):
        return given.get_operations()
    return [given] if isinstance(given, Operation | Tensor) else list(given or ())


def listed_ops(given: Any) -> list[Operation]:
    ops = listed(given.ops if isinstance(given, SubGraphView) else given)
    for each in ops:
        if not isinstance(each, Operation):
            raise TypeError(f"Expected operations, not {each!r}; a tensor's is its .op.")
    return ops


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def filter_ops(ops: Any, positive_filter: Any) -> list[Operation]:
    return [op for op in listed_ops(ops) if positive_filter is True or positive_filter(op)]


def filter_ops_from_regex(ops: Any, regex: Any) -> list[Operation]:
    return filter_ops(ops, lambda op: re.search(regex, op.name))


def filter_ts(ops: Any, positive_filter: Any) -> list[Tensor]:
    ops = listed_ops(ops)
    tensors = _distinct([*(each for op in ops for each in op.inputs), *(each for op in ops for each in op.outputs)])
    return [each for each in tensors if positive_filter is True or positive_filter(each)]


def filter_ts_from_regex(ops: Any, regex: Any) -> list[Tensor]:
    return filter_ts(ops, lambda tensor: re.search(regex, tensor.name))


def select_ops(*args: Any, **kwargs: Any) -> list[Operation]:
    """Each argument is a pattern for names in `graph=`, or ops. Tensors among them are passed over."""
    if unknown := kwargs.keys() - {"graph", "positive_filter", "restrict_ops_regex", "restrict_ts_regex"}:
        raise ValueError(f"select_ops takes no keyword {', '.join(sorted(unknown))}.")
    found = []
    for given in args:
        if not isinstance(given, str | re.Pattern):
            found += listed_ops([each for each in listed(given) if not isinstance(each, Tensor)])
            continue
        if kwargs.get("graph") is None:
            raise ValueError("To select ops by name, pass graph= too.")
        pattern = re.compile(given).pattern
        if not pattern.startswith("(?#ts)") and (pattern.startswith("(?#ops)") or not kwargs.get("restrict_ops_regex")):
            found += filter_ops_from_regex(kwargs["graph"], given)
    return filter_ops(_distinct(found), kwargs.get("positive_filter") or True)


def _walk(
    seeds: list[Operation],
    neighbours: Callable[[Operation], Iterable[Operation]],
    inclusive: bool,
    within: Any,
    keeps: Any,
) -> list[Operation]:
    allowed = set(listed_ops(within))
    found = _distinct(op for op in seeds if not allowed or op in allowed)
    seen, count = set(found), len(found)
    for op in found:
        for each in neighbours(op):
            if each not in seen and (not allowed or each in allowed) and (keeps is None or keeps(each)):
                seen.add(each)
                found.append(each)
    return found if inclusive else found[count:]


def get_backward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: Any = None,
    stop_at_ts: Any = (),
    control_inputs: bool = False,
) -> list[Operation]:
    stops = set(listed(stop_at_ts))

    def sources(op: Operation) -> list[Operation]:
        return [each.op for each in op.inputs if each not in stops] + (op.control_inputs if control_inputs else [])

    seeds = [each.op if isinstance(each, Tensor) else each for each in listed(seed_ops)]
    return _walk(seeds, sources, inclusive, within_ops, within_ops_fn)


def get_forward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: Any = None,
    stop_at_ts: Any = (),
    control_outputs: Any = None,
) -> list[Operation]:
    stops = set(listed(stop_at_ts))

    def users(op: Operation) -> list[Operation]:
        followers = control_outputs.get(op) if control_outputs is not None else []
        return [user for each in op.outputs if each not in stops for user in each.uses] + list(followers)

    seeds = [op for each in listed(seed_ops) for op in (each.uses if isinstance(each, Tensor) else [each])]
    return _walk(seeds, users, inclusive, within_ops, within_ops_fn)


class ControlOutputs:
    """For each op, the ops that have it as a control input."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._followers: dict[Operation, list[Operation]] = {}
        self.update()

    def update(self) -> ControlOutputs:
        self._followers = {}
        for op in self.graph.get_operations():
            for source in op.control_inputs:
                self._followers.setdefault(source, []).append(op)
        return self

    def get_all(self) -> dict[Operation, list[Operation]]:
        return self._followers

    def get(self, op: Operation) -> list[Operation]:
        return self._followers.get(op, [])


class SubGraphView:
    """Some ops, with the tensors that enter and leave them."""

    def __init__(self, inside_ops: Any = (), passthrough_ts: Any = ()) -> None:
        self.ops = listed_ops(inside_ops)
        inside = set(self.ops)
        entering = _distinct(each for op in self.ops for each in op.inputs if each.op not in inside)
        self.passthroughs = [each for each in listed(passthrough_ts) if each.op not in inside and each not in entering]
        self.inputs = entering + self.passthroughs
        given = (each for op in self.ops for each in op.outputs)
        self.outputs = [each for each in given if not (each.uses and inside.issuperset(each.uses))] + self.passthroughs
        self.graph = next((each.graph for each in [*self.ops, *self.passthroughs]), None)


def make_view(*args: Any, **kwargs: Any) -> SubGraphView:
    if len(args) == 1 and isinstance(args[0], SubGraphView):
        return args[0]
    given = [each for arg in args if not isinstance(arg, str | re.Pattern) for each in listed(arg)]
    return SubGraphView(select_ops(*args, **kwargs), [each for each in given if isinstance(each, Tensor)])
