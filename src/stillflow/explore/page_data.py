"""A graph as the data of its page. What each op is, is decided here; the page only follows edges."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from stillflow.core import roles as op_roles
from stillflow.core.function import Function
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.explore import facts, roles, timings, walking
from stillflow.explore.facts import Ends, Facts
from stillflow.explore.upkeep import calls_of
from stillflow.plan.frames import MOST_NESTED_LOOPS

# These hand their last inputs to the function that they call.
_PASSING_TYPES = ("If", "Case", "While", "PartitionedCall")


def _value(tensor: Tensor) -> list[Any]:
    """A resource variable shows what it holds."""
    attrs = tensor.op.attrs
    dtype, shape = (attrs["dtype"], attrs["shape"].extents) if tensor.op.type == "VarHandleOp" else (None, None)
    return [dtype.name, shape] if dtype else [tensor.dtype.base_dtype.name, tensor.extents]


def _attrs(op: Operation) -> list[tuple[str, str]]:
    texts = {key: facts.attr_text(value) for key, value in op.attrs.items() if key != "_class"}
    if texts.pop(timings.LEFT_OUT, None):
        texts["value"] = "not recorded in the profile"
    return list((texts | ({"device": op.device} if op.device else {})).items())


def _loops_in(graph: Graph) -> dict[Operation, tuple[str, ...]]:
    """The frames that each op's outputs lie in, outermost first. Ops outside any loop may be left out."""
    followers = walking.followers_in(graph)
    found: dict[Operation, tuple[str, ...]] = {}
    for entry in graph.get_operations():
        pending: list[tuple[Operation, tuple[str, ...]]] = [(entry, ())] if entry.role is op_roles.ENTER else []
        for op, outer in pending:
            if op not in found:
                inner = (*outer, facts.attr_text(op.attrs.get("frame_name"))) if op.role is op_roles.ENTER else outer
                found[op] = inner[:-1] if op.role is op_roles.EXIT else inner[:MOST_NESTED_LOOPS]
                pending += ((each, found[op]) for each in followers(op) if found[op])
    return found


class _Nodes:
    """Numbers and describes the ops of a graph, and then those of its functions."""

    def __init__(self, graph: Graph, aside: Mapping[Operation, str]) -> None:
        self._library = graph.functions
        self.nodes: list[Facts] = []
        self.functions: dict[str, Facts] = {}
        self.numbers: dict[Operation, int] = {}
        self._loops: dict[str, int] = {}
        self._add_graph(graph, aside, "")
        # A function is drawn beside its first caller, so the model's own calls come first.
        self._add_called([op for op in self.numbers if op not in aside], None)
        for op, kind in aside.items():
            self._add_called([op], kind)
        for name in [name for name in self._library if name not in self.functions]:
            if name not in self.functions:
                self._add_called(self._add_function(self._library[name], None, "unused functions"), "unused functions")

    def port(self, tensor: Tensor) -> list[int]:
        return [self.numbers[tensor.op], tensor.value_index]

    def _add_graph(self, graph: Graph, aside: Mapping[Operation, str], function: str) -> None:
        ops, loops = graph.get_operations(), _loops_in(graph)
        self.numbers.update((op, len(self.nodes) + index) for index, op in enumerate(ops))
        for op in ops:
            frames = [self._loops.setdefault(function + each, len(self._loops)) for each in loops.get(op, ())]
            marks = {"aside": aside.get(op), "within": function, "loops": frames, **dict(self._marks(op))}
            self.nodes.append(
                {
                    "name": f"{function}/{op.name}" if function else op.name,
                    "type": op.type,
                    "inputs": list(map(self.port, op.inputs)),
                    "controls": [self.numbers[each] for each in op.control_inputs],
                    "outputs": list(map(_value, op.outputs)),
                    "attrs": _attrs(op),
                    **{key: value for key, value in marks.items() if value},
                }
            )

    def _marks(self, op: Operation) -> Iterator[tuple[str, Any]]:
        yield "isVariable", walking.is_variable_op(op)
        yield "isPlaceholder", op.type in walking.PLACEHOLDER_TYPES
        yield "isBackEdge", op.role is op_roles.NEXT_ITERATION
        yield "isUnsupported", op.definition is None and op.type not in self._library
        if (fillers := roles.fillers_of(op)) is not None:
            yield "pipeline", {"fillers": [self.numbers[each] for each in fillers]}
        passes = op.type in self._library or op.type.endswith(_PASSING_TYPES)
        yield "calls", [{"attr": key, "name": name, "passes": passes} for key, name in calls_of(op)]
        if op.origin:
            yield "origin", f"{os.path.basename(op.origin.file)}:{op.origin.line}"

    def _add_function(self, function: Function, caller: Operation | None, kind: str | None) -> list[Operation]:
        entry = self.functions[function.name] = {"name": function.name, "inputs": [], "outputs": [], "effects": []}
        try:
            ops = function.graph.get_operations()
        except ValueError as error:
            entry["error"] = str(error)
            return []
        if function.proto:  # The line that opened a file is not where its ops were built.
            for op in ops:
                op.origin = None
        self._add_graph(function.graph, dict.fromkeys(ops, kind) if kind else {}, function.name)
        entry["caller"] = self.numbers[caller] if caller else None
        entry["inputs"] = [self.numbers[each.op] for each in function.inputs]
        entry["outputs"] = list(map(self.port, function.outputs))
        entry["effects"] = [self.numbers[each] for each in function.effects]
        return ops

    def _add_called(self, callers: list[Operation], kind: str | None) -> None:
        for op in callers:
            for _, name in calls_of(op):
                if name not in self.functions:
                    callers += self._add_function(op.graph.functions[name], op, kind)


def graph_data(graph: Graph, chosen: Ends | None, signatures: Mapping[str, Ends]) -> Facts:
    """The ops and functions of a graph, and its ends as `inspect` reports them. `chosen` None takes the likely ones."""
    found = roles.Roles(graph)
    if chosen is None:
        chosen = {}, {each.name: each for each in found.outputs}
    ends = [tensor.op for _, outputs in (chosen, *signatures.values()) for tensor in outputs.values()]
    nodes = _Nodes(graph, found.upkeep.aside_from(ends))
    interface = facts.interface_facts(found, chosen, signatures)
    for each in interface["inputs"]:
        each["remark"] = facts.input_remark(each)
    for signature in interface["signatures"].values():
        for each in signature["inputs"].values():
            each["remark"] = facts.signature_remark(each)
    return {"nodes": nodes.nodes, "functions": list(nodes.functions.values()), **interface}
