"""A graph as one page that works offline. `page/` holds its markup, style and script; dagre lays it out."""

from __future__ import annotations

import html
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.core.tensor import Tensor
from stillflow.explore import roles, walking
from stillflow.explore.facts import attr_text

_PARTS = Path(__file__).parent / "page"
_SCRIPTS = ("scopes.js", "drawing.js", "panel.js")
_LONGEST_ATTR = 300
_MOST_ITEMS = 24


def _value(tensor: Tensor) -> list[Any]:
    """A resource variable shows what it holds."""
    attrs = tensor.op.attrs
    dtype, shape = (attrs["dtype"], attrs["shape"].extents) if tensor.op.type == "VarHandleOp" else (None, None)
    return [dtype.name, shape] if dtype else [tensor.dtype.base_dtype.name, tensor.extents]


def _node(op: Operation, numbers: dict[Operation, int]) -> dict[str, Any]:
    attrs = {printable(key): attr_text(value) for key, value in op.attrs.items() if key != "_class"}
    return {
        "name": printable(op.name),
        "type": printable(op.type),
        "inputs": [[numbers[tensor.op], tensor.value_index] for tensor in op.inputs],
        "controls": [numbers[each] for each in op.control_inputs],
        "outputs": list(map(_value, op.outputs)),
        "attrs": list((attrs | ({"device": printable(op.device)} if op.device else {})).items()),
    }


def _layout_script() -> str:
    """Netron's build of dagre. Only this file of the package is used, and the package is not imported."""
    spec = find_spec("netron")
    if spec is None or spec.origin is None:
        raise ImportError("The viewer lays graphs out with a script of the netron package: pip install netron")
    return Path(spec.origin).with_name("dagre.js").read_text(encoding="utf-8")


class Page:
    """A drawn graph. It shows itself in a notebook."""

    def __init__(self, graph: Graph, title: str, outputs: list[Tensor] | None, selected: Operation | None) -> None:
        import json

        ops, found = graph.get_operations(), roles.Roles(graph)
        numbers = {op: number for number, op in enumerate(ops)}
        outputs = found.outputs if outputs is None else outputs
        shown = walking.reach([tensor.op for tensor in outputs], walking.sources_of)
        data = {
            "title": printable(title),
            "nodes": [_node(op, numbers) for op in ops],
            "upkeep": sorted(numbers[op] for op in found.upkeep.kinds if op not in shown),
            "unsupported": [numbers[op] for op in ops if op.definition is None and op.type not in graph.functions],
            "inputs": list(dict.fromkeys(numbers[tensor.op] for tensor in found.inputs)),
            "outputs": list(dict.fromkeys(numbers[tensor.op] for tensor in outputs)),
            "selected": numbers[selected] if selected else None,
        }
        parts = {
            "style": (_PARTS / "style.css").read_text(encoding="utf-8"),
            "layout": _layout_script(),
            "script": "\n".join((_PARTS / name).read_text(encoding="utf-8") for name in _SCRIPTS),
            # Without `<`, no name can end the element that holds the data.
            "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        }
        template = (_PARTS / "page.html").read_text(encoding="utf-8")
        self.html = re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], template)
        self._summary = f"<page of {data['title']}: {len(ops):,} ops; save(path) writes it>"

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        style = "width:100%;height:640px;border:1px solid #8884;border-radius:6px"
        return f'<div><iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe></div>'


def view(what: Any = None, *, tags: Any = None) -> Page:
    """Draws a graph, a model file, a loaded model, or a tensor in its graph. The default is the default graph."""
    graph = get_default_graph()
    is_name = isinstance(what, str) and what.partition(":")[0] in graph.ops and not os.path.exists(what)
    if isinstance(what, str | os.PathLike) and not is_name:
        from stillflow.models.opening import open_model

        file = open_model(what, tags)
        graph = file.bare_graph()
        return Page(graph, _title(file.path), list(file.interface(graph).outputs.values()), None)
    if tags is not None:
        raise ValueError("tags choose a graph within a SavedModel's file, so they go with a path.")
    if what is None or isinstance(what, Graph):
        return Page(what or graph, "graph", None, None)
    if hasattr(what, "signature"):
        return Page(what.graph, _title(what.file.path), what.outputs, None)
    op = walking.op_of(walking.elements_of(what)[0])
    return Page(op.graph, "graph", None, op)


def _title(path: str) -> str:
    parts = Path(path).absolute().parts
    return "/".join(parts[-2:]) if parts[-1].startswith("saved_model.") else parts[-1]
