"""A graph as one page that works offline. `page/` holds its markup, style and script; dagre lays it out."""

from __future__ import annotations

import html
import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.origin import printable
from stillflow.explore import page_data, timings, walking
from stillflow.explore.facts import Ends, Facts
from stillflow.formats import staging
from stillflow.models.example_features import features_of

if TYPE_CHECKING:
    from stillflow.models.loading import Model
    from stillflow.models.opening import ModelFile

_PARTS = Path(__file__).parent / "page"
_SCRIPTS = ("graph", "scopes", "drawing", "camera", "snippets", "rows", "panel", "navigation")


def _layout_script() -> str:
    from importlib.resources import files

    return (files("xstatic.pkg.dagre") / "data" / "dagre.min.js").read_text(encoding="utf-8")


class Page:
    """A drawn graph. It shows itself in a notebook, and `html` is its text."""

    def __init__(self, data: Facts) -> None:
        parts = {
            "style": (_PARTS / "style.css").read_text(encoding="utf-8"),
            "layout": _layout_script(),
            "script": "\n".join((_PARTS / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS),
            # Without `<`, no name can end the element that holds the data.
            "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        }
        template = (_PARTS / "page.html").read_text(encoding="utf-8")
        self.html = re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], template)
        self._summary = f"<page of {printable(data['title'])}: {len(data['nodes']):,} ops; save(path) writes it>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page as one HTML file."""
        staging.write_file(os.fspath(path), self.html.encode())

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        style = "box-sizing:border-box;width:100%;height:640px;border:1px solid #8884;border-radius:6px"
        return f'<div><iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe></div>'


def _opening_data(file: ModelFile, path: str, checkpoint: str | None = None) -> Facts:
    """How code and commands open this model again."""
    tags = ",".join(file.meta_graph.meta_info_def.tags) if len(file.tag_sets) > 1 else None
    options = {key: value for key, value in {"tags": tags, "checkpoint": checkpoint}.items() if value}
    words = [f"./{path}" if path.startswith("-") else path, *(f"--{key}={value}" for key, value in options.items())]
    return {
        "path": path,
        "options": options,
        "words": subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words),
        "hasGraph": file.meta_graph is not None,
        "lacksWeights": not (file.checkpoint or file.weights),
    }


def _title(path: str) -> str:
    parts = Path(path).absolute().parts
    return "/".join(parts[-2:]) if parts[-1].startswith("saved_model.") else parts[-1]


def _page(
    graph: Graph,
    profile: str | os.PathLike[str] | None,
    chosen: Ends | None = None,
    signatures: Mapping[str, Ends] | None = None,
    **settings: Any,
) -> Page:
    times = None if profile is None else timings.read_timings(profile, graph).ops
    data = page_data.graph_data(graph, chosen, signatures or {})
    inputs = (graph.get_tensor_by_name(each["name"]) for each in data["inputs"])
    features = {tensor.name: [each.facts() for each in found] for tensor in inputs if (found := features_of(tensor))}
    return Page({"title": "graph", "times": times, "features": features, **data, **settings})


def _model_page(model: Model, profile: str | os.PathLike[str] | None) -> Page:
    file = model.file
    is_beside = file.checkpoint is None or file.checkpoint + ".meta" == file.path
    is_inside = file.kind == "SavedModel" and file.checkpoint == os.path.join(file.folder, "variables", "variables")
    opening = _opening_data(file, file.path, None if is_beside or is_inside else file.checkpoint)
    return _page(model.graph, profile, model.signature, model.signatures, title=_title(file.path), file=opening)


def view(
    what: Any = None,
    *,
    tags: Iterable[str] | str | None = None,
    signature: str | None = None,
    profile: str | os.PathLike[str] | None = None,
) -> Page:
    """Draws a model file, a loaded or Keras model, tensors in their graph, or a graph: by default, the default one.

    Args:
        tags, signature: choose within a SavedModel's file.
        profile: a file that `stillflow run --profile` recorded, to colour ops by their time. Without `what`, the
            graph is the one that ran.
    """
    graph = get_default_graph()
    is_name = isinstance(what, str) and what.partition(":")[0] in graph.ops and not os.path.exists(what)
    if isinstance(what, str | os.PathLike) and not is_name:
        from stillflow.models.opening import open_model

        file = open_model(what, tags)
        if file.lack:
            raise ValueError(file.lack)
        graph, opening = file.bare_graph(), _opening_data(file, os.fspath(what))
        chosen, signatures = file.interface(graph, signature), file.signatures(graph)
        return _page(graph, profile, chosen, signatures, title=_title(file.path), file=opening)
    if tags is not None or signature is not None:
        raise ValueError("tags and signature choose within a SavedModel's file, so they go with its path.")
    if what is None and profile is not None:
        recorded = timings.read_timings(profile)
        return _page(recorded.graph(), None, title=Path(profile).name, times=recorded.ops)
    if what is None or isinstance(what, Graph):
        return _page(what or graph, profile)
    if hasattr(what, "signature"):
        return _model_page(what, profile)
    if hasattr(what, "layers") and getattr(what, "outputs", None):
        inputs, outputs = ({each.name: each for each in side} for side in (what.inputs, what.outputs))
        return _page(what.outputs[0].graph, profile, (inputs, outputs), title=what.name)
    elements = walking.elements_of(what)
    if not elements:
        raise ValueError("There is nothing to view in an empty list; give a graph, tensors or a model.")
    return _page(elements[0].graph, profile, selected=[each.name for each in elements])
