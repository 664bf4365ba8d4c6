"""A layer that is made of layers: a graph of them between inputs and outputs, or a subclass that calls them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any, Self

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine import topology
from stillflow.api.keras.engine.calls import call_context, default, has_arg, parameters_of
from stillflow.api.keras.engine.layer import Layer, give_history
from stillflow.api.keras.engine.nodes import Node, has_history, mask_of
from stillflow.api.keras.engine.shapes import convert_shapes
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.api.tracking.containers import distinct, has_weights, layers_in, leaves, weights_in
from stillflow.api.tracking.trackable import Trackable, no_automatic_dependency_tracking
from stillflow.core import errors, nest
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import BoolLike, Nest
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


def refuse_legacy_layers(layers: Iterable[Any]) -> None:
    """The layers of tf.layers keep their variables in scopes, which a network cannot copy or save."""
    if names := [layer.name for layer in layers if getattr(layer, "_is_legacy_layer", False)]:
        raise TypeError(f"A Keras model cannot be made of layers from tf.layers ({names}); use tf.keras.layers.")


def _unique_names(layers: list[Layer]) -> list[str]:
    names: list[str] = []
    for layer in layers:
        candidates = (f"{layer.name}_{number}" if number else layer.name for number in count())
        names.append(next(name for name in candidates if name not in names))
    return names


def _leaves_the_phase_open(options: dict[str, Any]) -> bool:
    """Whether a call was made without `training`, or with the learning phase, which is the default anyway."""
    given = options.get("training")
    return "training" not in options or (isinstance(given, Tensor) and given.op.name.startswith("keras_learning_phase"))


def _unwrapped(tensors: Any) -> Any:
    return tensors[0] if isinstance(tensors, list) and len(nest.flatten(tensors)) == 1 else tensors


class Network(Layer):
    """With `inputs` and `outputs`, the layers between them. Without, a subclass's `call` says what happens."""

    inputs: Any
    outputs: Any
    _scope = _reuse = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Subclasses often write `super().__init__(self)` by mistake, which TensorFlow lets pass.
        if len(args) == 1 and "outputs" not in kwargs and not any(map(has_history, nest.flatten(args))):
            args = ()
        ends = dict(zip(("inputs", "outputs"), args)) | {
            key: kwargs.pop(key) for key in ("inputs", "outputs") & kwargs.keys()
        }
        if len(ends) == 1 or len(args) > 3:
            raise TypeError("A model takes both inputs and outputs, or (in a subclass) neither.")
        if len(args) == 3:
            kwargs["name"] = args[2]
        if unknown := sorted(
            kwargs.keys() - {"name", "trainable", *(() if ends else ("dtype", "dynamic", "autocast"))}
        ):
            raise TypeError(f"{type(self).__name__} has no argument called {unknown[0]!r}.")
        super().__init__(**kwargs)
        vars(self).update(inputs=[], outputs=[], _graph=get_default_graph())
        if not hasattr(self, "optimizer"):
            self.optimizer = None
        if ends:
            self._init_graph_network(**ends)

    @no_automatic_dependency_tracking
    def _init_graph_network(self, inputs: Any, outputs: Any, name: str | None = None) -> None:
        self._name = name or self._name
        self._nested_inputs, self._nested_outputs = _unwrapped(inputs), _unwrapped(outputs)
        self.inputs, self.outputs = nest.flatten(inputs), nest.flatten(outputs)
        if not all(map(has_history, self.outputs)):
            from stillflow.api.keras.engine.op_layers import adopt_outputs

            adopt_outputs(self.outputs)
        self._check_ends()
        self._nodes_by_depth, self._layers = topology.map_network(self.inputs, self.outputs)
        refuse_legacy_layers(self._layers)
        self.built = self._is_graph_network = self._compute_output_and_mask_jointly = True
        self._expects_training_arg = self._expects_mask_arg = True
        self._autocast = False
        self._input_layers = [tensor._keras_history.layer for tensor in self.inputs]
        self._output_layers = [tensor._keras_history.layer for tensor in self.outputs]
        self._input_coordinates = [tensor._keras_history for tensor in self.inputs]
        self._output_coordinates = [tensor._keras_history for tensor in self.outputs]
        self.input_names = [layer.name for layer in self._input_layers]
        self.output_names = _unique_names(self._output_layers)
        fed = [layer for layer in self._input_layers if layer.is_placeholder]
        self._feed_input_names = [layer.name for layer in fed]
        self._feed_input_shapes = [layer._batch_input_shape for layer in fed]
        self._feed_inputs = [layer.input for layer in fed]
        self._inbound_nodes, self._outbound_nodes = [], []
        Node(self, self._nested_inputs, self._nested_outputs, is_source=True)

    def _check_ends(self) -> None:
        if len(distinct(self.inputs)) < len(self.inputs):
            raise ValueError(f"Each input of a model occurs once, unlike in {self.inputs}.")
        for tensor in self.inputs:
            if not has_history(tensor) or tensor._keras_history.node.origins:
                raise ValueError(f"The inputs of a model must come from tf.keras.Input, unlike {tensor!r}.")
        for tensor in self.outputs:
            if not has_history(tensor):
                raise ValueError(f"The outputs of a model must be tensors, unlike {tensor!r}.")
        sizes = {tensor._keras_history.layer._batch_input_shape[0] for tensor in self.inputs if tensor.shape.rank}
        if len(sizes - {None}) > 1:
            raise ValueError(f"The inputs of a model must agree on the batch size, but have {sizes - {None}}.")

    def __setattr__(self, name: str, value: Any) -> None:
        if "_graph" not in vars(self) and {has_weights(leaf) for _, leaf in leaves(value)} == {True}:
            raise RuntimeError(f"{type(self).__name__} must call super().__init__() before it assigns {name}.")
        super().__setattr__(name, value)
        if self._tracks_assignments and isinstance(value, Layer) and hasattr(value, "update_state"):
            self._metrics.append(value)

    @property
    def _ordered_nodes(self) -> list[Node]:
        """From the inputs to the outputs."""
        return [node for depth in sorted(self._nodes_by_depth, reverse=True) for node in self._nodes_by_depth[depth]]

    @property
    def layers(self) -> list[Any]:
        """The layers, from the inputs to the outputs, or in the order in which a subclass assigned them."""
        return layers_in(self._layers)

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """The layer at this index of `layers`, or else the one with this name."""
        layers = self.layers
        if index is not None:
            if index >= len(layers):
                raise ValueError(f"The model has {len(layers)} layers, so none at the index {index}.")
            return layers[index]
        if not name:
            raise ValueError("get_layer needs a name or an index.")
        for layer in layers:
            if layer.name == name:
                return layer
        raise ValueError(f"No such layer: {name}. The model has {[layer.name for layer in layers]}.")

    dynamic = property(lambda self: self._dynamic or any(layer.dynamic for layer in self.layers))
    stateful = property(
        lambda self: any(layer.stateful for layer in self.layers),
        doc="Whether any layer carries its state from one batch to the next.",
    )
    state_updates = property(
        lambda self: [each for layer in self.layers if layer.stateful for each in layer.updates],
        doc="The updates that carry the stateful layers' states on, which also run in prediction.",
    )
    input_spec = property(lambda self: None)

    def reset_states(self) -> None:
        """Resets the stateful layers."""
        for layer in self.layers:
            if layer.stateful and hasattr(layer, "reset_states"):
                layer.reset_states()

    def _assert_weights_created(self) -> None:
        if "build" in vars(type(self)) and not (self.built or self._is_graph_network or self.dynamic):
            raise ValueError(f"The model {self.name!r} has no weights until it is called, or built with build().")

    def _listed_weights(self, kind: str, own: list[Any]) -> list[Any]:
        """The weights of the layers come before the network's own."""
        self._assert_weights_created()
        inner = [each for part in self._layers for each in weights_in(part, kind)]
        known = set(map(id, inner))
        return inner + [each for each in own if id(each) not in known]

    @property
    def weights(self) -> list[Any]:
        """All weights, layer by layer."""
        return self._listed_weights("weights", self._trainable_weights + self._non_trainable_weights)

    @property
    def trainable_weights(self) -> list[Any]:
        """The weights that training changes."""
        weights = self._listed_weights("trainable_weights", self._trainable_weights)
        return weights if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Any]:
        """The other weights."""
        frozen = [] if self.trainable else self._listed_weights("trainable_weights", self._trainable_weights)
        return frozen + self._listed_weights("non_trainable_weights", self._non_trainable_weights)

    def _numbered_layers(self) -> list[Any]:
        """The layers that checkpoints know by their positions."""
        return self._layers if self._is_graph_network else []

    def _checkpoint_children(self) -> dict[str, Any]:
        children: dict[str, Any] = {}
        numbers = count()
        for position, layer in enumerate(self._numbered_layers()):
            names = [f"layer_with_weights-{next(numbers)}"] if layer.built and layer.weights else []
            # The first name goes into the keys. A model that is built late had no weights when it named its layers.
            names.insert(len(names) if self._is_graph_network else 0, f"layer-{position}")
            children |= dict.fromkeys(names, layer)
        children |= super()._checkpoint_children()
        if isinstance(self.optimizer, Trackable):
            children["optimizer"] = self.optimizer
        return children

    @cached_property
    def _trackable_saver(self) -> Any:
        from stillflow.api.saving.object_saver import TrackableSaver

        return TrackableSaver(self)

    @default
    def build(self, input_shape: Nest) -> None:
        """Makes a subclass's weights by calling it on floating-point placeholders of these shapes."""
        if not self._is_graph_network:
            if not isinstance(input_shape, tuple | list | TensorShape):
                raise ValueError(f"build takes a shape with the batch axis, or a list of them, not {input_shape!r}.")
            if input_shape and not self.inputs:
                self._call_on_placeholders(input_shape)
        self.built = True

    def _call_on_placeholders(self, input_shape: Any) -> None:
        parameters = parameters_of(self.call)
        if not parameters.names or set(parameters.required[1:]) - {"training"}:
            raise ValueError(f"build cannot supply the arguments {parameters.required} of `call`; call the model once.")
        shapes = convert_shapes(input_shape, to_tuples=False)
        inputs = nest.map_structure(lambda shape: tf.placeholder(K.floatx(), shape), shapes)
        try:
            self.call(inputs, **dict.fromkeys(parameters.required[1:], False))
        except (errors.InvalidArgumentError, TypeError) as error:
            raise ValueError(
                f"build tried floating-point inputs, which failed ({error}); call the model once."
            ) from error

    def call(self, inputs: Nest, training: BoolLike | None = None, mask: Nest = None) -> Nest:
        """Calls the layers again, in the same way, on other inputs."""
        if not self._is_graph_network:
            raise NotImplementedError(f"{type(self).__name__} was given no inputs and outputs, so it must define call.")
        tensors = nest.flatten(inputs)
        if len(tensors) < len(self.inputs):
            raise ValueError(f"The model {self.name!r} takes {len(self.inputs)} inputs, but got {len(tensors)}.")
        for tensor, its_mask in zip(tensors, [None] * len(tensors) if mask is None else nest.flatten(mask)):
            tensor._keras_mask = its_mask

        def call_again(node: Node, replace: Callable[[Any], Any]) -> Any:
            layer, options = node.outbound_layer, dict(node.arguments or {})
            if has_arg(layer.call, "training") and _leaves_the_phase_open(options):
                options["training"] = training
            return layer(nest.map_structure(replace, node.input_tensors), **nest.map_structure(replace, options))

        return self._propagate(tensors, call_again)

    def _propagate(self, values: list[Any], step: Callable[[Node, Callable[[Any], Any]], Any]) -> Any:
        """Takes a value for each input through the nodes. `step` is given a function from a tensor to its value."""
        known = dict(zip(map(id, self.inputs), values))

        def value_of(tensor: Any) -> Any:
            return known.get(id(tensor), tensor)

        # The deepest nodes are inputs.
        for node in self._ordered_nodes[len(self._nodes_by_depth[max(self._nodes_by_depth)]) :]:
            if nest.flatten(node.input_tensors):
                known.update(zip(map(id, nest.flatten(node.output_tensors)), nest.flatten(step(node, value_of))))
        return nest.map_structure(value_of, self._nested_outputs)

    def _masks_of(self, inputs: Any) -> Any:
        return super()._masks_of(inputs) if self._is_graph_network else None

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Nest:
        """The masks of the outputs, for which the layers are called again."""
        return nest.map_structure(mask_of, Network.call(self, inputs, mask=mask)) if self._is_graph_network else None

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        """Asks each layer in turn."""
        if not self._is_graph_network:
            return super().compute_output_shape(input_shape)
        shapes = nest.flatten(convert_shapes(input_shape, to_tuples=False))
        if len(shapes) != len(self.inputs):
            raise ValueError(f"The model {self.name!r} has {len(self.inputs)} inputs, so {input_shape} does not fit.")

        def ask(node: Node, shape_of: Callable[[Any], Any]) -> Any:
            given = convert_shapes(nest.map_structure(shape_of, node.input_tensors))
            try:
                return convert_shapes(node.outbound_layer.compute_output_shape(given), to_tuples=False)
            except NotImplementedError:
                # What held for the network's own inputs holds for any that fit them.
                if not all(own.shape.is_compatible_with(shape) for own, shape in zip(self.inputs, shapes)):
                    raise
                return nest.map_structure(lambda tensor: tensor.shape, node.output_tensors)

        return nest.map_structure(lambda each: getattr(each, "shape", each), self._propagate(shapes, ask))

    def _add_loss_tensor(self, loss: Tensor) -> None:
        from stillflow.api.keras.engine.op_layers import AddLoss

        if self._is_graph_network and not call_context().in_call:
            give_history(loss)
            if has_history(loss):
                return self._insert_nodes([AddLoss(unconditional=False)(loss)._keras_history.node])
        super()._add_loss_tensor(loss)

    def _add_metric_tensor(self, value: Any, aggregation: str | None, name: Any) -> None:
        from stillflow.api.keras.engine.op_layers import AddMetric

        if self._is_graph_network and not call_context().in_call:
            if hasattr(value, "_metric_obj"):
                raise ValueError(
                    "A functional model cannot add a Metric's result; pass a tensor and aggregation='mean'."
                )
            give_history(value)
            if has_history(value):
                return self._insert_nodes([AddMetric(aggregation, name)(value)._keras_history.node])
        super()._add_metric_tensor(value, aggregation, name)

    def _insert_nodes(self, last: list[Node], layers: list[Any] | None = None) -> None:
        """Takes in nodes that no output depends on, with all that lead to them. They come after the outputs."""
        ends = [tensor for node in last for tensor in nest.flatten(node.output_tensors)]
        depths = {node: depth for depth, nodes in self._nodes_by_depth.items() for node in nodes}
        added = topology.map_network(self.inputs, ends).layers
        merged = distinct(self._layers + (added if layers is None else layers))
        refuse_legacy_layers(merged)
        topology.check_names(merged)
        for node in topology.ancestry(last)[1]:
            if node not in depths:
                depths[node] = min([0, *(depths[parent] for parent in node.parents)]) - 1
                self._nodes_by_depth[depths[node]].append(node)
        self._layers = merged

    def get_config(self) -> Config:
        """The layers and their connections, as plain data."""
        from stillflow.api.keras.engine.network_config import describe

        if not self._is_graph_network:
            raise NotImplementedError(f"{type(self).__name__} is a subclassed model, so it must define get_config.")
        return describe(self)

    @classmethod
    def from_config(cls, config: Config, custom_objects: Mapping[str, Any] | None = None) -> Self:
        """A new network, with new weights, from what `get_config` gave."""
        from stillflow.api.keras.engine.network_config import rebuild
        from stillflow.api.keras.layers.registry import deserialize

        return rebuild(cls, config, lambda described: deserialize(described, custom_objects))

    def summary(
        self,
        line_length: int | None = None,
        positions: Sequence[float] | None = None,
        print_fn: Callable[[str], Any] | None = None,
    ) -> None:
        """Prints a table of the layers, with their output shapes and numbers of parameters."""
        from stillflow.api.keras.engine.summary import print_summary

        if not self.built:
            raise ValueError(
                "The model is not built yet. Give its first layer an input_shape, or call build() or fit()."
            )
        print_summary(self, line_length, positions, print_fn)
