"""A function in a graph's library."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stillflow.core.graph import Graph
    from stillflow.core.operation import Operation
    from stillflow.core.tensor import Tensor


class Function:
    """A graph of its own, called by feeding `inputs` (placeholders) and fetching `outputs` and `effects`."""

    def __init__(
        self,
        name: str,
        graph: Graph,
        inputs: list[Tensor],
        outputs: list[Tensor],
        effects: list[Operation],
        proto: Any = None,
    ) -> None:
        self.name, self.graph, self.inputs, self.outputs, self.effects = name, graph, inputs, outputs, effects
        # The FunctionDef that it was read from, so that it is written back whole.
        self.proto = proto
