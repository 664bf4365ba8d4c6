"""Transforms that remove, rename and reorder nodes, and leave the arithmetic as it is."""

from __future__ import annotations

import itertools
import string
from collections import defaultdict
from collections.abc import Sequence

from stillflow.api.saving.graph_util import node_name
from stillflow.api.transforms.draft import Draft, Node, control_inputs, data_inputs, new_node
from stillflow.core import dtypes, errors, registry
from stillflow.core.shapes import TensorShape
from stillflow.formats.graph_proto import attr_from_proto, write_attr

_DIGITS = string.digits + string.ascii_letters
_ARRAY_USES = ("Write", "Read", "Gather", "Scatter", "Concat", "Split", "Size", "Close")


def strip_unused_nodes(
    draft: Draft,
    *,
    type: str = "float",
    shape: str = "",
    name: Sequence[str] = (),
    type_for_name: Sequence[str] = (),
    shape_for_name: Sequence[str] = (),
) -> None:
    """Makes the inputs placeholders, and removes all that the outputs then do not need."""
    if {len(type_for_name), len(shape_for_name)} - {0, len(name)}:
        raise errors.invalid("Give one type_for_name and one shape_for_name for each name.")
    for each in draft.inputs:
        if each in draft.nodes and draft.nodes[each].op != "Placeholder":
            kind = dict(zip(name, type_for_name)).get(each, type)
            listing = dict(zip(name, shape_for_name)).get(each, shape)
            try:
                extents = [None if int(text) < 0 else int(text) for text in listing.split(",")] if listing else None
                draft.nodes[each] = new_node(
                    each, "Placeholder", dtype=dtypes.as_dtype(kind), shape=TensorShape(extents)
                )
            except (TypeError, ValueError):
                raise errors.invalid(
                    f'Expected a type such as float and a shape such as "1,8,8,3", not {kind!r} and {listing!r}.'
                ) from None
    draft.drop_unneeded()


def _in_execution_order(draft: Draft) -> list[Node]:
    """A Merge needs only one of its data inputs, so loops have an order too."""
    followers, waiting = defaultdict(list), {}
    for node in draft.nodes.values():
        waiting[node.name] = len(control_inputs(node)) + 1 if node.op in ("Merge", "RefMerge") else len(node.input)
        for text in node.input:
            followers[node_name(text)].append(node)
    ready, ordered = [node for node in draft.nodes.values() if not node.input], []
    while ready:
        ordered.append(ready.pop())
        for node in followers[ordered[-1].name]:
            waiting[node.name] -= 1
            if not waiting[node.name]:
                ready.append(node)
    if stuck := [name for name, count in waiting.items() if count > 0]:
        raise errors.invalid(f"The graph has a cycle, which leads to {stuck[0]!r}.")
    return ordered


def sort_by_execution_order(draft: Draft) -> None:
    """Lists each node after its inputs."""
    draft.nodes = {node.name: node for node in _in_execution_order(draft)}


def remove_nodes(draft: Draft, *, op: Sequence[str], max_inputs: int = 1) -> None:
    """Removes nodes of these types. What read one reads its first input instead."""
    removed, replacements = [], dict[str, str]()
    for node in _in_execution_order(draft):
        if node.op in op and 0 < len(node.input) <= max_inputs and node.name not in draft.ends:
            first = replacements.get(node.input[0].removesuffix(":0"), node.input[0])
            replacements |= {node.name: first, f"^{node.name}": f"^{node_name(first)}"}
            removed.append(node.name)
    draft.redirect(replacements)
    draft.drop(removed)


def _renamed(text: str, names: dict[str, str]) -> str:
    old = node_name(text)
    return text.replace(old, names.get(old, old), 1)


def merge_duplicate_nodes(draft: Draft) -> None:
    """Keeps one of each group of nodes that compute the same from the same inputs."""
    first_of, twins = dict[bytes, str](), dict[str, str]()
    for node in _in_execution_order(draft):
        definition = registry.lookup(node.op)
        if definition and not definition.stateful and node.name not in draft.ends and "Placeholder" not in node.op:
            form = new_node("", node.op, (_renamed(text, twins).removesuffix(":0") for text in node.input), **node.attr)
            form.device = node.device
            if (first := first_of.setdefault(form.SerializeToString(deterministic=True), node.name)) != node.name:
                twins[node.name] = first
    for node in draft.nodes.values():
        node.input[:] = [_renamed(text, twins) for text in node.input]
    draft.drop(twins)


def obfuscate_names(draft: Draft) -> None:
    """Gives all nodes but the inputs and outputs short names without a meaning."""
    words = ("".join(word) for size in itertools.count(1) for word in itertools.product(_DIGITS, repeat=size))
    free = (word for word in words if word not in draft.ends and (word == "0" or word[0] != "0"))
    names = {name: next(free) for name in draft.nodes if name not in draft.ends}
    for node in draft.nodes.values():
        node.name, node.input[:] = names.get(node.name, node.name), [_renamed(text, names) for text in node.input]
        if "_class" in node.attr:
            groups = node.attr["_class"].list.s
            groups[:] = [f"loc:@{_renamed(each.decode().removeprefix('loc:@'), names)}".encode() for each in groups]
    draft.nodes = {node.name: node for node in draft.nodes.values()}


def remove_control_dependencies(draft: Draft) -> None:
    """Removes every control input."""
    for node in draft.nodes.values():
        node.input[:] = data_inputs(node)


def set_device(draft: Draft, *, device: str = "", if_default: bool = False) -> None:
    """Places all nodes, or only those that have no device."""
    for node in draft.nodes.values():
        node.device = node.device if if_default and node.device else device


def remove_device(draft: Draft) -> None:
    """Clears every node's device."""
    set_device(draft)


def _having(draft: Draft, attr: str, op_type: str) -> list[Node]:
    return [node for node in draft.nodes.values() if op_type in ("*", node.op) and attr in node.attr]


def remove_attribute(draft: Draft, *, attribute_name: str, op_name: str = "*") -> None:
    """Removes an attr from all nodes, or from those of one type."""
    for node in _having(draft, attribute_name, op_name):
        del node.attr[attribute_name]


def rename_attribute(draft: Draft, *, old_attribute_name: str, new_attribute_name: str, op_name: str = "*") -> None:
    """Renames an attr in all nodes, or in those of one type."""
    for node in _having(draft, old_attribute_name, op_name) if old_attribute_name != new_attribute_name else ():
        node.attr[new_attribute_name].CopyFrom(node.attr[old_attribute_name])
        del node.attr[old_attribute_name]


def rename_op(draft: Draft, *, old_op_name: str, new_op_name: str) -> None:
    """Gives the nodes of one op type another."""
    for node in draft.of_type(old_op_name):
        node.op = new_op_name


def add_default_attributes(draft: Draft) -> None:
    """Writes out the attrs that nodes leave at their defaults."""
    for node in draft.nodes.values():
        definition = registry.lookup(node.op)
        for name, value in definition.defaults.items() if definition else ():
            if name not in node.attr:
                write_attr(node.attr[name], value)


def backport_concatv2(draft: Draft) -> None:
    """Writes ConcatV2 as Concat, which takes the axis first."""
    for node in draft.of_type("ConcatV2"):
        *values, axis = data_inputs(node)
        draft.become(node, "Concat", [axis, *values], N=len(values), T=node.attr["T"])


def backport_tensor_array_v3(draft: Draft) -> None:
    """Writes the V3 ops of tensor arrays as V2, whose arrays have no flow of their own."""
    makers = draft.of_type("TensorArrayV3", "TensorArrayGradV3")
    draft.redirect({f"{node.name}:1": draft.add_constant(f"{node.name}/replacement_flow_node", 1) for node in makers})
    for node in makers + draft.of_type(*(f"TensorArray{use}V3" for use in _ARRAY_USES)):
        node.op = node.op.replace("V3", "V2")
        node.attr.pop("identical_element_shapes", None)


def insert_logging(
    draft: Draft,
    *,
    op: Sequence[str] = (),
    prefix: Sequence[str] = (),
    message: str = "",
    show_name: bool = False,
    show_op: bool = False,
    first_n: int = -1,
    summarize: int = 1024,
) -> None:
    """Prints the outputs of the nodes that have one of these types and prefixes."""
    used: dict[str, set[int]] = defaultdict(set)
    for text in (text for node in draft.nodes.values() for text in data_inputs(node)):
        used[node_name(text)].add(int(text.partition(":")[2] or 0))
    printers = {}
    for node in draft.nodes.values():
        definition = registry.lookup(node.op)
        if (
            definition
            and node.name in used
            and node.op in (op or [node.op])
            and node.name.startswith(tuple(prefix) or "")
        ):
            attrs = definition.complete_attrs({name: attr_from_proto(value) for name, value in node.attr.items()})
            kinds = [each.base_dtype for each in definition.dtypes_of(definition.outputs, attrs)]
            name, ports = draft.free_name(f"{node.name}__print__"), sorted(used[node.name])
            printers[node.name] = new_node(
                name,
                "Print",
                [f"{node.name}:{port}" for port in (0, *ports)],
                T=kinds[0],
                U=tuple(kinds[port] for port in ports),
                message=f";{node.op};" * show_op + f";{name};" * show_name + message,
                first_n=first_n,
                summarize=summarize,
            )
    draft.redirect({name: f"{printer.name}:0" for name, printer in printers.items()})
    draft.nodes |= {printer.name: printer for printer in printers.values()}
