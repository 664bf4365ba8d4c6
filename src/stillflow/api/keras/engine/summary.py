"""The table that `Model.summary` prints."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from stillflow.api.keras.engine.network_config import own_nodes
from stillflow.api.tracking.containers import distinct
from stillflow.core.origin import printable


def count_params(weights: Iterable[Any]) -> int:
    """The number of elements in these weights, each counted once."""
    return sum(weight.shape.num_elements() for weight in distinct(weights))


def _is_chain(model: Any) -> bool:
    if not model._is_graph_network or type(model).__name__ == "Sequential":
        return True
    alone = all(len(nodes) == 1 and len(nodes[0].origins) <= 1 for nodes in model._nodes_by_depth.values())
    return alone and len(model._ordered_nodes) == len(model.layers)


def _row(cells: Sequence[Any], ends: Sequence[int]) -> str:
    line = ""
    for cell, end in zip(cells, ends):
        # A cell that fills its column loses its last character to the gap.
        line = ((line and line[:-1] + " ") + printable(str(cell)))[:end].ljust(end)
    return line


def _lines(model: Any, width: int | None, ends: Sequence[Any] | None) -> Iterator[str]:
    is_chain = _is_chain(model)
    width = width or (65 if is_chain else 98)
    ends = ends or ([0.45, 0.85, 1] if is_chain else [0.33, 0.55, 0.67, 1])
    ends = [int(end * width if ends[-1] <= 1 else end) for end in ends][: 3 if is_chain else 4]
    yield from (f'Model: "{printable(model.name)}"', "_" * width)
    yield from (_row(["Layer (type)", "Output Shape", "Param #", "Connected to"], ends), "=" * width)
    nodes, layers = {} if is_chain else own_nodes(model), model.layers
    for layer in layers:
        origins = (origin for node in nodes.get(layer, ()) for origin in node.origins)
        first, *others = [f"{source.name}[{node}][{tensor}]" for source, node, tensor in origins] or [""]
        shape = getattr(layer, "output_shape", "multiple")
        yield _row([f"{layer.name} ({type(layer).__name__})", shape, layer.count_params(), first], ends)
        yield from (_row(["", "", "", other], ends) for other in others)
        yield ("=" if layer is layers[-1] else "_") * width
    # A compiled model trains the weights that were trainable then.
    compiled = getattr(model, "_collected_trainable_weights", None)
    trained = count_params(model.trainable_weights if compiled is None else compiled)
    fixed = count_params(model.non_trainable_weights)
    yield from (f"Total params: {trained + fixed:,}", f"Trainable params: {trained:,}")
    yield from (f"Non-trainable params: {fixed:,}", "_" * width)


def print_summary(
    model: Any,
    line_length: int | None = None,
    positions: Sequence[float] | None = None,
    print_fn: Callable[[str], Any] | None = None,
) -> None:
    """Prints the table. `positions` are where the columns end, in characters or as shares of the line."""
    for line in _lines(model, line_length, positions):
        (print_fn or print)(line)
