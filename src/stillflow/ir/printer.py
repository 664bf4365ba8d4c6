"""A graph as text."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.spans import Span
from stillflow.core.origin import printable
from stillflow.ir.nodes import Graph, Node

_MOST_SHOWN_ELEMENTS = 8


def _type(value: Any) -> str:
    kind = "bool" if value.dtype == bool else f"{value.dtype.kind}{8 * value.dtype.itemsize}"
    return f"{value.dtype.name if value.dtype.kind == 'V' else kind}[{', '.join(map(str, value.shape))}]"


def _attribute(value: Any) -> str:
    if isinstance(value, Span):
        return f"{value.start}:+{value.count}" + f":{value.step}" * (value.step != 1)
    if isinstance(value, tuple):
        return f"[{', '.join(map(_attribute, value))}]"
    if isinstance(value, np.ndarray | np.generic):
        return str(value.tolist()) if value.size <= _MOST_SHOWN_ELEMENTS else "..."
    return printable(value.name) if isinstance(value, Cell | np.dtype) else str(value)


def text_of(graph: Graph) -> str:
    """One line for each guard, node and result. A slice reads start:+count."""
    nodes = [*graph.sources, *graph.nodes]
    names = {node: f"%{number}" for number, node in enumerate(nodes)}

    def name(value: Any) -> str:
        if type(value) is Node:
            return names[value]
        return _attribute(value) if isinstance(value, np.ndarray | np.generic | Cell) else type(value).__name__

    lines = [f"guard {each} >= 0" for each in graph.sizes.guards]
    for node in nodes:
        attrs = (node.known,) if node.primitive in ("constant", "sizes") else node.attrs
        arguments = ", ".join([*map(name, node.args), *map(_attribute, attrs)])
        line = f"{names[node]}: {_type(node)} = {node.primitive}({arguments})"
        lines.append(f"{line}  # {printable(node.origin.name)}" if node.origin and node.index >= 0 else line)
    lines += (f"write {_attribute(where)} = {name(value)}" for where, value in graph.writes.items())
    return "\n".join([*lines, f"return {', '.join(map(name, graph.outputs))}".rstrip()])
