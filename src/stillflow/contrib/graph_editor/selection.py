"""Finding ops and tensors, by name or by walking the graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.contrib.graph_editor.elements import (
    ControlOutputs,
    Elements,
    distinct,
    listed,
    make_list_of_op,
    make_list_of_t,
)
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

Pattern = str | re.Pattern[str]
Keeps = Callable[[Any], object]


def can_be_regex(obj: object) -> bool:
    """Whether it is a string or a compiled pattern."""
    return isinstance(obj, str | re.Pattern)


def make_regex(obj: Pattern) -> re.Pattern[str]:
    """The compiled pattern."""
    if not can_be_regex(obj):
        raise ValueError(f"Expected a string or a compiled pattern, not {obj!r}.")
    return re.compile(obj)


def filter_ops(ops: Elements, positive_filter: Keeps | bool) -> list[Operation]:
    """The ops that a function accepts; True accepts all."""
    return [op for op in make_list_of_op(ops) if not callable(positive_filter) or positive_filter(op)]


def filter_ops_from_regex(ops: Elements, regex: Pattern) -> list[Operation]:
    """The ops in whose names a pattern is found."""
    return filter_ops(ops, lambda op: make_regex(regex).search(op.name))


def filter_ts(ops: Elements, positive_filter: Keeps | bool) -> list[Tensor]:
    """The inputs and outputs of the ops that a function accepts; True accepts all."""
    ops = make_list_of_op(ops)
    tensors = distinct([*(each for op in ops for each in op.inputs), *(each for op in ops for each in op.outputs)])
    return [each for each in tensors if not callable(positive_filter) or positive_filter(each)]


def filter_ts_from_regex(ops: Elements, regex: Pattern) -> list[Tensor]:
    """The inputs and outputs of the ops in whose names a pattern is found."""
    return filter_ts(ops, lambda tensor: make_regex(regex).search(tensor.name))


def get_name_scope_ops(ops: Elements, scope: str) -> list[Operation]:
    """The ops in a scope, and the one that has its name."""
    return filter_ops_from_regex(ops, f"^{scope.removesuffix('/')}(/.*)?$")


def _selected(kind: str, args: Iterable[Any], options: dict[str, Any]) -> list[Any]:
    if unknown := options.keys() - {"graph", "positive_filter", "restrict_ops_regex", "restrict_ts_regex"}:
        raise ValueError(f"Selecting takes no keyword {', '.join(sorted(unknown))}.")
    graph, found = options.get("graph"), list[Any]()
    if not isinstance(graph, Graph | None):
        raise TypeError(f"graph must be a graph, not {graph!r}.")
    for given in args:
        if not can_be_regex(given):
            found += make_list_of_op(given, ignore_ts=True) if kind == "ops" else make_list_of_t(given, ignore_ops=True)
        elif graph is None:
            raise ValueError("To select by name, pass graph= too.")
        else:
            marked = re.match(r"\(\?#(ops|ts)\)", make_regex(given).pattern)
            if marked[1] == kind if marked else not options.get(f"restrict_{kind}_regex"):
                found += filter_ops_from_regex(graph, given) if kind == "ops" else filter_ts_from_regex(graph, given)
    return list(filter(options.get("positive_filter") or (lambda _: True), distinct(found)))


def select_ops(*args: Any, **kwargs: Any) -> list[Operation]:
    """Each argument is ops, or a pattern for names in `graph=`. Tensors and (?#ts) patterns are passed over."""
    return _selected("ops", args, kwargs)


def select_ts(*args: Any, **kwargs: Any) -> list[Tensor]:
    """Each argument is tensors, or a pattern for names in `graph=`. Ops and (?#ops) patterns are passed over."""
    return _selected("ts", args, kwargs)


def select_ops_and_ts(*args: Any, **kwargs: Any) -> tuple[list[Operation], list[Tensor]]:
    """Both selections. A pattern is for ops unless it begins with (?#ts)."""
    return select_ops(*args, **kwargs), select_ts(*args, restrict_ts_regex=True, **kwargs)


def check_cios(
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> tuple[bool, ControlOutputs | None]:
    """Whether to follow control edges backwards, and what follows them forwards. `control_ios` stands for both."""
    if not all(isinstance(each, ControlOutputs | None) for each in (control_outputs, control_ios)):
        raise TypeError("control_outputs and control_ios must be ControlOutputs(graph).")
    if control_ios and control_outputs:
        raise ValueError("Give control_ios or control_outputs, not both.")
    followers = control_ios or control_outputs
    return control_inputs or bool(control_ios), followers and followers.update()


def _sources(op: Operation, controls: bool, stops: Iterable[Tensor] = ()) -> list[Operation]:
    return [each.op for each in op.inputs if each not in stops] + (op.control_inputs if controls else [])


def _users(op: Operation, followers: ControlOutputs | None, stops: Iterable[Tensor] = ()) -> list[Operation]:
    return [user for each in op.outputs if each not in stops for user in each.uses] + (
        followers.get(op) if followers else []
    )


def get_ops_ios(
    ops: Elements,
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> list[Operation]:
    """The ops that are one edge away from any of these."""
    backwards, followers = check_cios(control_inputs, control_outputs, control_ios)
    return distinct(each for op in make_list_of_op(ops) for each in _sources(op, backwards) + _users(op, followers))


def compute_boundary_ts(ops: Elements) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    """The tensors that enter a group of ops, those that leave it or go unused, and those that pass within it."""
    ops = make_list_of_op(ops)
    inside, taken = set(ops), distinct(each for op in ops for each in op.inputs)
    leaving = [each for op in ops for each in op.outputs if not (each.uses and inside.issuperset(each.uses))]
    return [each for each in taken if each.op not in inside], leaving, [each for each in taken if each.op in inside]


def _walk(
    seeds: list[Operation],
    neighbours: Callable[[Operation], Iterable[Operation]],
    inclusive: bool = True,
    within: Elements | None = None,
    keeps: Keeps | None = None,
) -> list[Operation]:
    allowed = set(make_list_of_op(within or ()))
    found = distinct(op for op in seeds if not allowed or op in allowed)
    seen, count = set(found), len(found)
    for op in found:
        for each in neighbours(op):
            if each not in seen and (not allowed or each in allowed) and (keeps is None or keeps(each)):
                seen.add(each)
                found.append(each)
    return found if inclusive else found[count:]


def get_within_boundary_ops(
    ops: Elements,
    seed_ops: Elements,
    boundary_ops: Elements = (),
    inclusive: bool = True,
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> list[Operation]:
    """Those of `ops` that the seeds reach, in either direction, without crossing the boundary."""
    controls = check_cios(control_inputs, control_outputs, control_ios)
    seeds, boundary = make_list_of_op(seed_ops, allow_graph=False), set(make_list_of_op(boundary_ops))
    if not boundary.isdisjoint(seeds):
        raise ValueError("A seed cannot be part of the boundary.")
    reached = set(_walk(seeds, lambda op: () if op in boundary else get_ops_ios(op, *controls)))
    return filter_ops(ops, lambda op: op in reached and (inclusive or op not in boundary))


def get_backward_walk_ops(
    seed_ops: Elements,
    inclusive: bool = True,
    within_ops: Elements | None = None,
    within_ops_fn: Keeps | None = None,
    stop_at_ts: Elements = (),
    control_inputs: bool = False,
) -> list[Operation]:
    """The ops that some ops or tensors are computed from."""
    stops = set(listed(stop_at_ts))
    seeds = make_list_of_op(each.op if isinstance(each, Tensor) else each for each in listed(seed_ops))
    return _walk(seeds, lambda op: _sources(op, control_inputs, stops), inclusive, within_ops, within_ops_fn)


def get_forward_walk_ops(
    seed_ops: Elements,
    inclusive: bool = True,
    within_ops: Elements | None = None,
    within_ops_fn: Keeps | None = None,
    stop_at_ts: Elements = (),
    control_outputs: ControlOutputs | None = None,
) -> list[Operation]:
    """The ops that are computed from some ops or tensors."""
    stops, (_, followers) = set(listed(stop_at_ts)), check_cios(False, control_outputs)
    seeds = make_list_of_op(
        op for each in listed(seed_ops) for op in (each.uses if isinstance(each, Tensor) else [each])
    )
    return _walk(seeds, lambda op: _users(op, followers, stops), inclusive, within_ops, within_ops_fn)


def _joining_walks(join: Callable[[list[Operation], list[Operation]], Iterable[Operation]], summary: str) -> Any:
    def walks(
        forward_seed_ops: Elements,
        backward_seed_ops: Elements,
        forward_inclusive: bool = True,
        backward_inclusive: bool = True,
        within_ops: Elements | None = None,
        within_ops_fn: Keeps | None = None,
        control_inputs: bool = False,
        control_outputs: ControlOutputs | None = None,
        control_ios: ControlOutputs | None = None,
    ) -> list[Operation]:
        backwards, followers = check_cios(control_inputs, control_outputs, control_ios)
        after = get_forward_walk_ops(forward_seed_ops, forward_inclusive, within_ops, within_ops_fn, (), followers)
        before = get_backward_walk_ops(backward_seed_ops, backward_inclusive, within_ops, within_ops_fn, (), backwards)
        return distinct(join(after, before))

    walks.__doc__ = summary
    return walks


get_walks_intersection_ops = _joining_walks(
    lambda after, before: filter(set(before).__contains__, after), "The ops between the two kinds of seeds."
)
get_walks_union_ops = _joining_walks(list.__add__, "The ops after the forward seeds, or before the backward ones.")
