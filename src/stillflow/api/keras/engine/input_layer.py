"""Where a network's data comes in."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.layer import OLDEST_INPUT, Layer
from stillflow.api.keras.engine.nodes import Node, has_history
from stillflow.api.keras.engine.shapes import tuple_shape
from stillflow.api.keras.engine.topology import ancestry
from stillflow.api.keras.serialization import Config
from stillflow.api.tracking.containers import distinct
from stillflow.core import nest
from stillflow.core.composites import is_tensor
from stillflow.core.kinds import DTypeLike, Nest, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class InputLayer(Layer):
    """Makes a placeholder, or takes an existing tensor, as an input of a network."""

    def __init__(
        self,
        input_shape: Nest = None,
        batch_size: int | None = None,
        dtype: DTypeLike | None = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
        ragged: bool = False,
        **kwargs: Any,
    ) -> None:
        shape = kwargs.pop("batch_input_shape", None)
        if kwargs:
            raise ValueError(f"An input has no argument called {next(iter(kwargs))!r}.")
        if shape and input_shape:
            raise ValueError("Give an input's shape either with the batch axis or without it, not both ways.")
        if ragged:
            raise NotImplementedError("Stillflow has no ragged tensors; pad the rows, and use a Masking layer.")
        if shape is None and input_shape is not None:
            shape = (batch_size, *TensorShape(input_shape).as_list())
        if input_tensor is not None:
            if not is_tensor(input_tensor):
                raise ValueError(f"An input's tensor must be a tensor or a variable, not {input_tensor!r}.")
            if dtype and input_tensor.dtype.base_dtype != dtype:
                raise ValueError(f"The tensor {input_tensor} does not have the input's dtype, {dtype}.")
            dtype = input_tensor.dtype.base_dtype
        super().__init__(name=name or f"input_{K.get_uid('input')}", dtype=dtype or K.floatx())
        self.built = self.supports_masking = True
        self.sparse, self.ragged = sparse, ragged
        self.batch_size = shape[0] if shape else batch_size
        self.is_placeholder = input_tensor is None
        if input_tensor is None:
            self._batch_input_shape = None if shape is None else tuple(TensorShape(shape).as_list())
            input_tensor = K.placeholder(self._batch_input_shape, dtype=self.dtype, sparse=sparse, name=self.name)
        else:
            self._batch_input_shape = tuple_shape(input_tensor)
        input_tensor._keras_mask = None
        Node(self, [input_tensor], [input_tensor], is_source=True).mark_outputs()
        noted, number = input_tensor.graph.attachments, input_tensor.op.id
        noted[OLDEST_INPUT] = min(number, noted.get(OLDEST_INPUT, number))

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        """The same shape."""
        return input_shape

    def get_config(self) -> Config:
        """The placeholder's shape, type and name."""
        described = {name: getattr(self, name) for name in ("dtype", "sparse", "ragged", "name")}
        return {"batch_input_shape": self._batch_input_shape, **described}


def Input(
    shape: ShapeLike | None = None,
    batch_size: int | None = None,
    name: str | None = None,
    dtype: DTypeLike | None = None,
    sparse: bool = False,
    tensor: Tensor | None = None,
    ragged: bool = False,
    **kwargs: Any,
) -> Nest:
    """A Keras tensor to call layers on. `shape` leaves out the batch axis; `batch_shape` has it."""
    if "batch_shape" in kwargs:
        kwargs.setdefault("batch_input_shape", kwargs.pop("batch_shape"))
    if shape is None and tensor is None and not kwargs.get("batch_input_shape"):
        raise ValueError("An Input needs a shape (without the batch axis) or a tensor.")
    return InputLayer(shape, batch_size, dtype, tensor, sparse, name, ragged, **kwargs).output


def get_source_inputs(tensor: Nest, layer: Layer | None = None, node_index: int | None = None) -> Nest:
    """The inputs that a Keras tensor, or one node of a layer, is computed from."""
    if not has_history(tensor):
        return tensor
    last = tensor._keras_history.node if layer is None or node_index is None else layer._inbound_nodes[node_index]
    sources = [node for node in ancestry([last])[0] if not node.origins]
    return distinct(each for node in sources for each in nest.flatten(node.input_tensors))


def declared_input(layer: Any) -> tuple[tuple[int | None, ...] | None, str | None]:
    """The batch shape and type that a layer, or the first layer inside a model, was told to expect."""
    while layer._is_graph_network or hasattr(type(layer), "_is_sequential"):
        if not layer.layers:
            raise ValueError(f"The model {layer.name!r} is empty, so it cannot serve as a layer.")
        layer = layer._layers[0]
    shape = getattr(layer, "_batch_input_shape", None)
    return shape, layer.dtype if shape else None
