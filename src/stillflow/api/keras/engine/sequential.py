"""A model that is a stack of layers."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.keras.engine.calls import default, has_arg
from stillflow.api.keras.engine.input_layer import Input, InputLayer, declared_input, get_source_inputs
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.model import Model
from stillflow.api.keras.engine.network import refuse_legacy_layers
from stillflow.api.keras.engine.nodes import has_history, mask_of
from stillflow.api.keras.layers import registry
from stillflow.api.keras.serialization import Config
from stillflow.api.tracking.trackable import no_automatic_dependency_tracking
from stillflow.core import nest
from stillflow.core.kinds import BoolLike, Nest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def _only(outputs: Any, layer: Layer, error: type[Exception]) -> Any:
    tensors = nest.flatten(outputs)
    if len(tensors) != 1:
        raise error(
            f"Each layer of a Sequential has one output, but {layer.name} has {len(tensors)}; use tf.keras.Model."
        )
    return tensors[0]


class Sequential(Model):
    """Each layer takes the output of the one before. If the first knows its input's shape, all are built at once."""

    _is_sequential = True
    _build_input_shape: Any = None

    def __init__(self, layers: Iterable[Layer] | None = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self.supports_masking = self._compute_output_and_mask_jointly = True
        for layer in layers if isinstance(layers, list | tuple) else [] if layers is None else [layers]:
            self.add(layer)

    @property
    def layers(self) -> list[Any]:
        """The layers, without the input layer."""
        layers = super().layers
        return layers[1:] if layers and isinstance(layers[0], InputLayer) else layers

    input_spec = property(lambda self: self.layers[0].input_spec if self.layers else None)

    def _adopt(self, value: Any) -> None:
        """Only `add` puts a layer on the stack."""
        if type(self) is not Sequential:
            super()._adopt(value)

    def _numbered_layers(self) -> list[Any]:
        return super().layers

    @no_automatic_dependency_tracking
    def add(self, layer: Any) -> None:
        """Puts a layer on top."""
        if has_history(layer) and isinstance(layer._keras_history.layer, InputLayer):
            layer = layer._keras_history.layer
        if not isinstance(layer, Layer):
            raise TypeError(f"A Sequential is made of tf.keras layers, not of {layer!r}.")
        refuse_legacy_layers([layer])
        if self._is_graph_network:
            self._init_graph_network(self.inputs, [_only(layer(self.outputs[0]), layer, TypeError)])
        elif not self._layers and (output := self._first_output(layer)) is not None:
            self._init_graph_network(get_source_inputs(output), [output])
        else:
            self._layers.append(layer)
            if self.outputs:
                self.outputs = [_only(layer(self.outputs[0]), layer, TypeError)]
            self.built = bool(self.outputs)

    @staticmethod
    def _first_output(layer: Layer) -> Any:
        if isinstance(layer, InputLayer):
            return layer.output
        shape, dtype = declared_input(layer)
        if shape:
            return _only(layer(Input(batch_shape=shape, dtype=dtype, name=layer.name + "_input")), layer, ValueError)
        return None

    @no_automatic_dependency_tracking
    def pop(self) -> None:
        """Takes the top layer off."""
        if not self.layers:
            raise TypeError("The model has no layer to pop.")
        if self._is_graph_network:
            self._init_graph_network(self.inputs, self._output_coordinates[0].node.input_tensors)
        else:
            self._layers.pop()
        if not self.layers:
            self._layers.clear()
            self.inputs = self.outputs = None
            self.built = self._is_graph_network = False

    @default
    def build(self, input_shape: Nest = None) -> None:
        """Makes the weights for inputs of this shape, which has the batch axis."""
        if not self._is_graph_network:
            if input_shape is None:
                raise ValueError("build needs an input_shape, since the first layer was given none.")
            self._build_input_shape = tuple(input_shape)
        super().build(self._build_input_shape)

    def call(self, inputs: Nest, training: BoolLike | None = None, mask: Nest = None) -> Nest:
        """Calls the layers in turn."""
        if self._is_graph_network:
            return super().call(inputs, training, mask)
        for layer in self.layers:
            offered = {"mask": mask, "training": training}
            inputs = layer(inputs, **{name: value for name, value in offered.items() if has_arg(layer.call, name)})
            mask = mask_of(inputs)
        return inputs

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        """Asks each layer in turn."""
        for layer in self.layers:
            input_shape = layer.compute_output_shape(input_shape)
        return input_shape

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Nest:
        """The mask of the output, for which the layers are called again."""
        return mask_of(self.call(inputs, mask=mask))

    def predict_proba(self, x: ArrayLike, batch_size: int | None = 32, verbose: int = 0) -> np.ndarray:
        """`predict`, for a model whose outputs are probabilities."""
        return self.predict(x, batch_size, verbose)

    def predict_classes(self, x: ArrayLike, batch_size: int | None = 32, verbose: int = 0) -> np.ndarray:
        """The likeliest class of each sample; with a single output, whether that exceeds 0.5."""
        scores = self.predict(x, batch_size, verbose)
        return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype(np.int32)

    def get_config(self) -> Config:
        """The layers as plain data."""
        layers = copy.deepcopy([registry.serialize(layer) for layer in self.layers])
        if self._is_graph_network and layers:
            layers[0]["config"].setdefault("batch_input_shape", self._input_layers[0]._batch_input_shape)
        config = {"name": self.name, "layers": layers}
        return config | {"build_input_shape": self._build_input_shape} if self._build_input_shape else config

    @classmethod
    def from_config(cls, config: Any, custom_objects: Mapping[str, Any] | None = None) -> Sequential:
        """A new model, with new weights, from what `get_config` gave, or from a bare list of layers."""
        config = config if isinstance(config, Mapping) else {"layers": config}
        model = cls(name=config.get("name"))
        for described in config["layers"]:
            model.add(registry.deserialize(described, custom_objects))
        if config.get("build_input_shape") and not model.inputs:
            model.build(config["build_input_shape"])
        return model
