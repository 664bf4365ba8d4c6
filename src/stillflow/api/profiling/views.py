"""Measured ops, arranged as a tree, filtered, and written as a message and as text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from stillflow.api.profiling.measures import FIELDS, Measured
from stillflow.api.profiling.options import Options
from stillflow.core import errors
from stillflow.core.origin import printable
from stillflow.core.shapes import Shape
from stillflow.formats import protos
from stillflow.formats.tensor_proto import write_shape

_ROOT = "_TFProfRoot"
_UNITS = {
    "bytes": ("B", "KB", "MB"),
    "micros": ("us", "ms", "sec"),
    "params": (" params", "k params", "m params", "b params"),
    "ops": (" flops", "k flops", "m flops", "b flops"),
}


@dataclass
class Entry:
    """A line of the report. `ops` are those of its own that are counted."""

    name: str
    ops: list[Measured] = field(default_factory=list)
    children: list[Entry] = field(default_factory=list)
    own: Counter[str] = field(default_factory=Counter)
    total: Counter[str] = field(default_factory=Counter)

    def add_up(self) -> None:
        self.total = Counter(self.own)
        for child in self.children:
            self.total.update(child.total)


def _scopes(each: Measured) -> list[str]:
    name = each.op.name
    return [name[: slash.start()] for slash in re.finditer("/", name)] + [name]


def _line(each: Measured) -> list[str]:
    origin = each.op.origin
    return [f"{origin.file}:{origin.line}:{origin.code.co_name}" if origin else "imported"]


# For each view, the entries that lead to an op.
_PATHS: dict[str, Callable[[Measured], list[str]]] = {
    "scope": _scopes,
    "graph": lambda each: [each.op.name],
    "op": lambda each: [each.op.type],
    "code": _line,
}


def _matches(options: Options, use: str, *texts: str) -> bool:
    return any(re.fullmatch(pattern, text) for pattern in options.get(f"{use}_regexes", ()) for text in texts)


def _downwards(root: Entry) -> Iterator[tuple[Entry, int]]:
    """Each entry before its children, which may be changed meanwhile, with its level."""
    waiting = [(root, 0)]
    while waiting:
        entry, level = waiting.pop()
        yield entry, level
        waiting += [(child, level + 1) for child in reversed(entry.children)]


def _upwards(root: Entry) -> list[Entry]:
    return [entry for entry, _ in _downwards(root)][::-1]


def _tree(view: str, measured: list[Measured], options: Options) -> Entry:
    root, entries = Entry(_ROOT), dict[str, Entry]()
    for each in measured:
        if _matches(options, "account_type", *each.kinds):
            entry = root
            for name in _PATHS[view](each):
                if name not in entries:
                    entries[name] = Entry(name)
                    entry.children.append(entries[name])
                entry = entries[name]
            entry.ops.append(each)
            entry.own.update(each.amounts)
    for entry in _upwards(root):
        entry.add_up()
    return root


def _starts(root: Entry, options: Options) -> list[Entry]:
    found, waiting = [], list(root.children)
    for entry in waiting:
        if _matches(options, "start_name", entry.name):
            found.append(entry)
        else:
            waiting += entry.children
    return found


def _is_shown(entry: Entry, options: Options, view: str) -> bool:
    # A scope has no parameters and no operations of its own, so asking for some hides it and shows its ops.
    amounts = {**entry.total, "params": entry.own["params"], "float_ops": entry.own["float_ops"]}
    amounts["occurrence"] = entry.own["occurrence" if view == "op" else "runs"]
    is_enough = all(amounts.get(name, 0) >= options.get(f"min_{name}", 0) for name in (*FIELDS, "occurrence"))
    return is_enough and _matches(options, "show_name", entry.name) and not _matches(options, "hide_name", entry.name)


def arranged(view: str, measured: list[Measured], options: Options) -> Entry:
    """The root of the entries that the options show."""
    order = options.get("order_by", "name")
    if view not in _PATHS or order not in ("name", "depth", "occurrence", *FIELDS):
        raise errors.invalid(
            f"cmd is one of {list(_PATHS)} and order_by name or one of {list(FIELDS)}: {view}, {order}."
        )
    root, deepest = _tree(view, measured, options), options.get("max_depth", 10)
    root.children = _starts(root, options)
    for entry, level in _downwards(root):
        if level + 1 >= deepest or _matches(options, "trim_name", entry.name):
            entry.children = []
    for entry in _upwards(root):
        shown = (
            each
            for child in entry.children
            for each in ([child] if _is_shown(child, options, view) else child.children)
        )
        entry.children = sorted(shown, key=lambda each: (-each.total[order], each.name))
    for entry in _upwards(root) if options.get("account_displayed_op_only") else ():
        entry.add_up()
    return root


def _fill(message: Any, name: str, own: Counter[str], total: Counter[str]) -> None:
    message.name = name
    for measure, attribute in FIELDS.items():
        setattr(message, attribute, own[measure])
        setattr(message, f"total_{attribute}", total[measure])


def _fill_node(message: Any, entry: Entry) -> None:
    _fill(message, entry.name, entry.own, entry.total)
    message.run_count, message.total_run_count = entry.own["runs"], entry.total["runs"]
    message.total_definition_count = entry.total["occurrence"]
    for each in entry.ops:
        message.devices.extend(sorted(each.devices))
        for index, shape in enumerate(each.input_shapes):
            write_shape(message.input_shapes[index], shape)


def as_message(view: str, root: Entry) -> Any:
    """A GraphNodeProto, or a MultiGraphNodeProto. In the op view, each type is the only child of the one before."""
    if view in ("scope", "graph"):
        parents = [protos.GraphNodeProto()]
        for entry, level in _downwards(root):
            parents[level:] = [parents[level - 1].children.add() if level else parents[0]]
            _fill_node(parents[-1], entry)
        return parents[0]
    whole = parent = protos.MultiGraphNodeProto()
    _fill(whole, root.name, root.own, root.total)
    rest = Counter(root.total)
    for entry in root.children:
        message = parent.children.add()
        _fill(message, entry.name, entry.own, rest if view == "op" else entry.total)
        for each in entry.ops:
            _fill_node(message.graph_nodes.add(), Entry(each.op.name, [each], [], each.amounts, each.amounts))
        rest.subtract(entry.own)
        parent = message if view == "op" else whole
    return whole


def amount_text(measure: str, amount: int) -> str:
    """With a unit, as in 1.25ms."""
    units = _UNITS[measure.rpartition("_")[2]]
    power = min((len(str(amount)) - 1) // 3, len(units) - 1)
    return f"{amount / 1000**power:.2f}{units[power]}" if power else f"{amount}{units[0]}"


def _shape_text(shape: Shape) -> str:
    return "unknown" if shape is None else "x".join("?" if each is None else str(each) for each in shape) or "1"


def _columns(entry: Entry, select: list[str]) -> Iterator[str]:
    only = entry.ops[0] if len(entry.ops) == 1 else None
    if only and "params" in select:
        yield _shape_text(only.shape)
    for measure in filter(select.__contains__, FIELDS):
        own = amount_text(measure, entry.own[measure]).partition(" ")[0] if entry.ops else "--"
        yield f"{own}/{amount_text(measure, entry.total[measure])}"
    if "occurrence" in select:
        yield f"{entry.total['runs']} runs of {entry.total['occurrence']} ops"
    if "device" in select:
        yield "|".join(sorted({device for each in entry.ops for device in each.devices}))
    if "op_types" in select:
        yield "|".join(sorted({kind for each in entry.ops for kind in each.kinds}))
    if only and "input_shapes" in select:
        yield "|".join(f"{index}:{_shape_text(shape)}" for index, shape in enumerate(only.input_shapes))


def as_text(root: Entry, options: Options) -> str:
    """One indented line for each entry, with its own amounts and the totals below it."""
    select = list(options.get("select", ()))
    if unknown := set(select) - {*FIELDS, "occurrence", "device", "op_types", "input_shapes"}:
        raise errors.invalid(f"Stillflow's profiler has no column {unknown.pop()!r}.")
    lines = (
        "  " * level + printable(f"{entry.name} ({', '.join(filter(None, _columns(entry, select)))})")
        for entry, level in _downwards(root)
    )
    return "\n".join([f"name (own/total {', '.join(select)})", *lines, ""])
