"""What makes a graph valid."""

from __future__ import annotations

from stillflow.ir.dims import substituted
from stillflow.ir.nodes import SOURCES, Graph, Node
from stillflow.ir.rules import RULES


class InvalidGraph(Exception):
    """A fault in the tracer or in a pass."""


def _fault(node: Node, made: set[Node]) -> str | None:
    if node.primitive not in RULES:
        return "is not a primitive"
    if any(each not in made and each.primitive not in SOURCES for each in node.args):
        return "reads a node that does not come before it"
    try:
        dtype, shape = RULES[node.primitive](*node.args, *node.attrs)
    except (TypeError, ValueError) as error:
        return f"has operands that do not fit: {error}"
    if (dtype, substituted(shape)) != (node.dtype, substituted(node.shape)):
        return f"should give {dtype} {shape}, not {node.dtype} {node.shape}"
    if 0 in substituted(shape) and node.primitive != "broadcast_to":
        return "is empty, which only a broadcast may be"
    return None


def verify(graph: Graph) -> None:
    """Raises InvalidGraph. Symbolic shapes are compared at the example, since guards hold them equal elsewhere."""
    made: set[Node] = set()
    for node in graph.nodes:
        if fault := _fault(node, made):
            raise InvalidGraph(f"The {node.primitive} of {node.origin.name if node.origin else 'no op'} {fault}.")
        made.add(node)
    if any(each not in made and each.primitive not in SOURCES for each in graph.roots):
        raise InvalidGraph("A result is not among the nodes.")
    for node in graph.sources:
        if node.args or (node.known is not None and substituted(node.shape) != node.known.shape):
            raise InvalidGraph(
                f"A source, the {node.primitive} {node.shape}, has operands or a value of another shape."
            )
    if any(each.example < 0 for each in graph.sizes.guards):
        raise InvalidGraph("The example fails a guard.")
