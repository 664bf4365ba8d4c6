"""A part of a graph, with numbered inputs and outputs."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, Self

from stillflow.contrib.graph_editor import elements, selection
from stillflow.contrib.graph_editor.elements import Elements, distinct
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

Choices = Iterable[int | Tensor]


def _chosen(tensors: list[Tensor], choices: Choices) -> list[Tensor]:
    places = [each if isinstance(each, int) else tensors.index(each) for each in choices]
    if wrong := [each for each in places if not 0 <= each < len(tensors)]:
        raise ValueError(f"There is no number {wrong[0]} among {len(tensors)} tensors.")
    return [tensors[each] for each in places]


class SubGraphView:
    """Some ops, with the tensors that enter and leave them. A passthrough does both, and meets none of the ops.

    Remapping gives a new view, and never changes the graph.
    """

    def __init__(self, inside_ops: Elements = (), passthrough_ts: Elements = ()) -> None:
        self.ops, given = elements.make_list_of_op(inside_ops), elements.make_list_of_t(passthrough_ts)
        self.graph: Any = elements.check_one_graph([*self.ops, *given])
        entering, leaving, within = selection.compute_boundary_ts(self.ops)
        met = {*entering, *leaving, *within}
        self.passthroughs = [each for each in given if each not in met]
        self.inputs, self.outputs = entering + self.passthroughs, leaving + self.passthroughs

    def _with(self, **lists: list[Any]) -> Self:
        view = copy.copy(self)
        vars(view).update({name: list(value) for name, value in vars(self).items() if name != "graph"}, **lists)
        return view

    def copy(self) -> Self:
        """Another view of the same ops."""
        return self._with()

    @property
    def connected_inputs(self) -> list[Tensor]:
        """The inputs that are no passthroughs."""
        return [each for each in self.inputs if each not in self.passthroughs]

    @property
    def connected_outputs(self) -> list[Tensor]:
        """The outputs that are no passthroughs."""
        return [each for each in self.outputs if each not in self.passthroughs]

    def remap_inputs(self, new_input_indices: Choices) -> Self:
        """Shows only these inputs, in this order."""
        inputs = _chosen(self.inputs, new_input_indices)
        if len(set(inputs)) < len(inputs):
            raise ValueError("An input can be listed only once.")
        return self._with(inputs=inputs)

    def remap_outputs(self, new_output_indices: Choices) -> Self:
        """Shows only these outputs, in this order; one may repeat."""
        return self._with(outputs=_chosen(self.outputs, new_output_indices))

    def remap(self, new_input_indices: Choices | None = None, new_output_indices: Choices | None = None) -> Self:
        """Both remappings; None leaves a side as it is."""
        view = self.copy() if new_input_indices is None else self.remap_inputs(new_input_indices)
        return view if new_output_indices is None else view.remap_outputs(new_output_indices)

    def remap_default(self, remove_input_map: bool = True, remove_output_map: bool = True) -> Self:
        """Undoes remappings."""
        plain = SubGraphView(self.ops, self.passthroughs)
        sides = {"inputs": remove_input_map, "outputs": remove_output_map}
        return self._with(**{side: getattr(plain, side) for side, is_undone in sides.items() if is_undone})

    def remap_outputs_make_unique(self) -> Self:
        """Shows each output once."""
        return self._with(outputs=distinct(self.outputs))

    def remap_outputs_to_consumers(self) -> Self:
        """Shows each output once for each use of it."""
        return self._with(outputs=[each for each in distinct(self.outputs) for _ in each.uses])

    def remove_unused_ops(self, control_inputs: bool = True) -> Self:
        """Leaves out the ops that are tied to no shown input or output."""
        ends = self.connected_inputs, self.connected_outputs
        used = set(selection.get_walks_union_ops(*ends, within_ops=self.ops, control_inputs=control_inputs))
        return self._with(ops=[op for op in self.ops if op in used])

    def find_op_by_name(self, op_name: str) -> Operation:
        """The view's op of this name."""
        if (found := next((op for op in self.ops if op.name == op_name), None)) is None:
            raise ValueError(f"The view has no op {op_name!r}.")
        return found

    def op(self, op_id: int) -> Operation:
        """The op at a position."""
        return self.ops[op_id]

    def is_passthrough(self, t: Tensor) -> bool:
        """Whether the tensor is both an input and an output."""
        return t in self.passthroughs

    def input_index(self, t: Tensor) -> int:
        """The position of an input."""
        return self.inputs.index(t)

    def output_index(self, t: Tensor) -> int:
        """The position of an output."""
        return self.outputs.index(t)

    def consumers(self) -> list[Operation]:
        """The ops outside that take an output."""
        inside = set(self.ops)
        return [op for op in elements.get_consuming_ops(self.outputs) if op not in inside]

    def __bool__(self) -> bool:
        return self.graph is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """A `with` block only gives the view a name."""

    def __str__(self) -> str:
        parts = ("ops", "inputs", "outputs", "passthroughs")
        return "\n  ".join(["SubGraphView", *(f"{part}: {[x.name for x in getattr(self, part)]}" for part in parts)])


def make_view(*args: Any, **kwargs: Any) -> SubGraphView:
    """A view of what `select_ops_and_ts` selects. A view is given back as it is."""
    is_view = len(args) == 1 and isinstance(args[0], SubGraphView)
    view = args[0] if is_view else SubGraphView(*selection.select_ops_and_ts(*args, **kwargs))
    if view and kwargs.get("graph") not in (None, view.graph):
        raise ValueError("These ops belong to another graph than the one given.")
    return view


def make_view_from_scope(scope: str, graph: Graph) -> SubGraphView:
    """A view of the ops in a name scope."""
    return SubGraphView(selection.get_name_scope_ops(graph, scope))
