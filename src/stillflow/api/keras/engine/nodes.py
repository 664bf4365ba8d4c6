"""The record of each call of a layer on Keras tensors, from which networks learn their structure."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from stillflow.api.keras.engine.shapes import tuple_shape
from stillflow.api.keras.serialization import Config
from stillflow.core import nest
from stillflow.core.kinds import Nest

if TYPE_CHECKING:
    from stillflow.api.keras.engine.layer import Layer


class KerasHistory(NamedTuple):
    """Which output of which call of which layer a tensor is."""

    layer: Any
    node_index: int
    tensor_index: int

    @property
    def node(self) -> Node:
        """That call."""
        return self.layer._inbound_nodes[self.node_index]


def has_history(value: object) -> bool:
    """Whether this is a Keras tensor: an input, or a layer's output for Keras tensors."""
    return getattr(value, "_keras_history", None) is not None


def mask_of(tensor: object) -> Any:
    """The mask that travels with a tensor, or None."""
    return getattr(tensor, "_keras_mask", None)


class Node:
    """One call of a layer. The first node of an input layer or a network is a source: no layer leads to it."""

    def __init__(
        self,
        outbound_layer: Layer,
        input_tensors: Nest,
        output_tensors: Nest,
        arguments: dict[str, Any] | None = None,
        is_source: bool = False,
    ) -> None:
        self.outbound_layer, self.arguments = outbound_layer, arguments
        # Copies, since programs go on to change the lists that they passed.
        self.input_tensors, self.output_tensors = (
            nest.map_structure(lambda tensor: tensor, each) for each in (input_tensors, output_tensors)
        )
        self.input_shapes = nest.map_structure(tuple_shape, input_tensors)
        self.output_shapes = nest.map_structure(tuple_shape, output_tensors)
        sources = [] if is_source else input_tensors
        self.origins: list[KerasHistory] = [tensor._keras_history for tensor in nest.flatten(sources)]
        self.argument_origins: list[KerasHistory] = [
            value._keras_history for value in nest.flatten(arguments) if has_history(value)
        ]
        self.inbound_layers, self.node_indices, self.tensor_indices = (
            nest.pack_sequence_as(sources, [origin[field] for origin in self.origins]) for field in range(3)
        )
        for origin in self.origins:
            origin.layer._outbound_nodes.append(self)
        self.index = len(outbound_layer._inbound_nodes)
        outbound_layer._inbound_nodes.append(self)

    def mark_outputs(self) -> None:
        """Makes Keras tensors of the outputs."""
        for position, tensor in enumerate(nest.flatten(self.output_tensors)):
            if tensor is not None:
                tensor._keras_history = KerasHistory(self.outbound_layer, self.index, position)

    @property
    def parents(self) -> list[Node]:
        """The calls whose outputs this one takes, as inputs or as other arguments."""
        return [origin.node for origin in self.origins + self.argument_origins]

    def iterate_inbound(self, include_arguments: bool = False) -> list[tuple[Any, int, int, Any]]:
        """Each input's layer, node index and tensor index, and the tensor."""
        tensors = nest.flatten(self.input_tensors) + list(filter(has_history, nest.flatten(self.arguments)))
        origins = self.origins + self.argument_origins * include_arguments
        return [(*origin, tensor) for origin, tensor in zip(origins, tensors)]

    def get_config(self) -> Config:
        """The node's connections, with layers given by name."""
        return {
            "outbound_layer": self.outbound_layer.name,
            "inbound_layers": nest.map_structure(lambda layer: layer.name, self.inbound_layers),
            "node_indices": self.node_indices,
            "tensor_indices": self.tensor_indices,
        }


class Connections:
    """What a layer can tell of the calls that it has had."""

    name: Any

    _inbound_nodes = cached_property(lambda self: list[Node]())
    _outbound_nodes = cached_property(lambda self: list[Node]())

    @property
    def inbound_nodes(self) -> list[Node]:
        """A node for each call of this layer."""
        return self._inbound_nodes

    @property
    def outbound_nodes(self) -> list[Node]:
        """A node for each call of another layer that reads this one's output."""
        return self._outbound_nodes

    def _from_node(self, index: int, field: str, error: type[Exception] = RuntimeError) -> Any:
        if not self._inbound_nodes:
            raise error(f"The layer {self.name!r} has no {field}: it was never called on a tensor from tf.keras.Input.")
        if index >= len(self._inbound_nodes):
            raise ValueError(f"The layer {self.name!r} has {len(self._inbound_nodes)} nodes, so no node {index}.")
        value = getattr(self._inbound_nodes[index], field)
        return value[0] if isinstance(value, list) and len(value) == 1 else value

    def _agreed_shapes(self, field: str) -> Any:
        self._from_node(0, field, AttributeError)
        first, *others = (getattr(node, field) for node in self._inbound_nodes)
        if any(other != first for other in others):
            raise AttributeError(f"The calls of the layer {self.name!r} differ in {field}; use get_{field[:-1]}_at.")
        return first

    def get_input_at(self, node_index: int) -> Nest:
        """The inputs of one call."""
        return self._from_node(node_index, "input_tensors")

    def get_output_at(self, node_index: int) -> Nest:
        """The outputs of one call."""
        return self._from_node(node_index, "output_tensors")

    def get_input_shape_at(self, node_index: int) -> Nest:
        """The shapes of the inputs of one call."""
        return self._from_node(node_index, "input_shapes")

    def get_output_shape_at(self, node_index: int) -> Nest:
        """The shapes of the outputs of one call."""
        return self._from_node(node_index, "output_shapes")

    def get_input_mask_at(self, node_index: int) -> Nest:
        """The masks of the inputs of one call."""
        return nest.map_structure(mask_of, self.get_input_at(node_index))

    def get_output_mask_at(self, node_index: int) -> Nest:
        """The masks of the outputs of one call."""
        return nest.map_structure(mask_of, self.get_output_at(node_index))

    @property
    def input(self) -> Nest:
        """The tensor, or the structure of them, that the first call took."""
        return self._from_node(0, "input_tensors", AttributeError)

    @property
    def output(self) -> Nest:
        """The tensor, or the structure of them, that the first call gave."""
        return self._from_node(0, "output_tensors", AttributeError)

    @property
    def input_mask(self) -> Nest:
        """The mask of each tensor in `input`, or None where there is none."""
        return nest.map_structure(mask_of, self.input)

    @property
    def output_mask(self) -> Nest:
        """The mask of each tensor in `output`, or None where there is none."""
        return nest.map_structure(mask_of, self.output)

    @property
    def input_shape(self) -> Nest:
        """The inputs' shapes as tuples, if all calls agree on them."""
        return self._agreed_shapes("input_shapes")

    @property
    def output_shape(self) -> Nest:
        """The outputs' shapes as tuples, if all calls agree on them."""
        return self._agreed_shapes("output_shapes")
