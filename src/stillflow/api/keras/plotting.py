"""A model's layers as a Graphviz drawing."""

from __future__ import annotations

import os
import re
import sys
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.core import nest

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model


def _text(value: object) -> str:
    """Layer names come from files, and must not open or close a field of the drawing."""
    return re.sub(r'[\\{}|<>"]', r"\\\g<0>", str(value))


def _shapes(layer: Any, attribute: str) -> str:
    try:
        return _text(getattr(layer, attribute)).replace("None", "?")
    except AttributeError:
        return "multiple"


def _label(layer: Any, show_shapes: bool, show_layer_names: bool) -> str:
    inner = getattr(layer, "layer", None)
    kind = type(layer).__name__ + (f"({type(inner).__name__})" if inner is not None else "")
    label = _text(f"{layer.name}: {kind}" if show_layer_names else kind)
    if show_shapes:
        label += f"\\n|{{input:|output:}}|{{{{{_shapes(layer, 'input_shape')}}}|{{{_shapes(layer, 'output_shape')}}}}}"
    return f'"{label}"'


def _connections(model: Any) -> list[tuple[Any, Any]]:
    if not model._is_graph_network:
        return list(zip(model.layers, model.layers[1:])) if isinstance(model, tf.keras.Sequential) else []
    calls = [(node.input_tensors, node.outbound_layer) for node in model._ordered_nodes]
    pairs = [(tensor._keras_history[0], layer) for inputs, layer in calls for tensor in nest.flatten(inputs)]
    return [(source, layer) for source, layer in dict.fromkeys(pairs) if source is not layer]


def model_to_dot(
    model: Model,
    show_shapes: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 96,
    subgraph: bool = False,
) -> Any:
    """A `pydot` graph with a box for each layer. With `expand_nested`, an inner model shows its own layers."""
    try:
        import pydot
    except ImportError:
        raise ImportError(
            "Drawing a model needs Graphviz and `pip install pydot`; `stillflow view` needs neither."
        ) from None

    def opened(layer: Any) -> bool:
        return expand_nested and isinstance(layer, tf.keras.Model) and layer._is_graph_network

    def ends(layer: Any, side: str) -> list[Any]:
        if not opened(layer):
            return [layer]
        return [end for tensor in getattr(layer, side) for end in ends(tensor._keras_history[0], side)]

    def fill(drawing: Any, network: Any) -> Any:
        pairs = _connections(network)
        for layer in dict.fromkeys([*(source for source, _ in pairs), *network.layers]):
            if opened(layer):
                drawing.add_subgraph(fill(frame(layer), layer))
            else:
                drawing.add_node(pydot.Node(str(id(layer)), label=_label(layer, show_shapes, show_layer_names)))
        for source, layer in pairs:
            for start in ends(source, "outputs"):
                for end in ends(layer, "inputs"):
                    drawing.add_edge(pydot.Edge(str(id(start)), str(id(end))))
        return drawing

    def frame(network: Any) -> Any:
        return pydot.Cluster(str(id(network)), style="dashed", labeljust="l", label=f'"{_text(network.name)}"')

    top = frame(model) if subgraph else pydot.Dot(rankdir=rankdir, concentrate=True, dpi=dpi)
    top.set_node_defaults(shape="record")
    return fill(top, model)


def plot_model(
    model: Model,
    to_file: str | os.PathLike[str] = "model.png",
    show_shapes: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 96,
) -> Any:
    """Draws the model into a file, whose ending gives the format. In a notebook it also returns the picture."""
    from stillflow.formats import staging

    path = os.fspath(to_file)
    kind = os.path.splitext(path)[1][1:].lower() or "png"
    drawing = model_to_dot(model, show_shapes, show_layer_names, rankdir, expand_nested, dpi)
    staging.write_file(path, drawing.create(format=kind))
    display = sys.modules.get("IPython.display")
    return display.Image(filename=path) if display and kind in ("png", "jpg", "jpeg", "gif") else None
