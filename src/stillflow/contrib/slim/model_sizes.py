"""Counts the elements of variables and of ops' outputs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from stillflow.core.graph import Graph

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable


def tensor_description(var: Any) -> str:
    """A tensor's type and static shape as text, such as "(float32 3x3x64)"."""
    return f"({var.dtype.name} {'x'.join(map(str, var.shape))})"


def _size(tensor: Any) -> int:
    return tensor.shape.num_elements() or 0


def _print_table(heading: str, rows: list[str]) -> None:
    print("-" * 9, heading, "-" * 9, *rows, sep="\n")


def analyze_ops(graph: Graph, print_info: bool = False) -> int:
    """The total number of elements in the outputs of all ops. `print_info` prints a line for each op."""
    sizes = {op: sum(map(_size, op.outputs)) for op in graph.get_operations()}
    if print_info:
        shapes = {op: ", ".join(tensor_description(each) for each in op.outputs if each.shape) for op in sizes}
        rows = [f"{op.name} \t-> {shapes[op]} [{size}]" for op, size in sizes.items()]
        _print_table("Operations: name -> (type shapes) [size]", rows)
    return sum(sizes.values())


def analyze_vars(variables: Iterable[Variable], print_info: bool = False) -> tuple[int, int]:
    """The number of elements and of bytes."""
    measured = [(each, _size(each), _size(each) * each.dtype.size) for each in variables]
    elements, total = sum(each[1] for each in measured), sum(each[2] for each in measured)
    if print_info:
        rows = [f"{var.name} {tensor_description(var)} [{size}, bytes: {count}]" for var, size, count in measured]
        totals = [f"Total size of variables: {elements}", f"Total bytes of variables: {total}"]
        _print_table("Variables: name (type shape) [size]", rows + totals)
    return elements, total
