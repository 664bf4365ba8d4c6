"""Layers that a network makes for itself: for plain ops on Keras tensors, and for added losses and metrics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.layer import OLDEST_INPUT, Layer
from stillflow.api.keras.engine.nodes import Node, has_history
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core import errors, nest, scopes
from stillflow.core.kinds import DTypeLike, Message, Nest
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

_PREFIX = "tf_op_layer_"


class TensorFlowOpLayer(Layer):
    """Repeats one op. `constants` holds, by position, those of its inputs that are not Keras tensors."""

    def __init__(
        self,
        node_def: Message,
        name: str,
        constants: Mapping[Any, Any] | None = None,
        trainable: bool = True,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(trainable, _PREFIX + name, dtype, autocast=False)
        if isinstance(node_def, dict):
            from google.protobuf import json_format

            self.node_def = json_format.ParseDict(node_def, tf.NodeDef())
        else:
            self.node_def = tf.NodeDef.FromString(tf.compat.as_bytes(node_def))
        self.constants = self._no_dependency({int(position): value for position, value in (constants or {}).items()})
        self.built = True

    def _constant_types(self) -> list[Any]:
        """The type of each input of the op. A config holds constants as plain numbers, which have lost theirs."""
        from stillflow.core import late, registry

        definition = registry.lookup(self.node_def.op)
        if definition is None:
            raise NotImplementedError(
                f"The layer {self.name!r} needs the op {self.node_def.op!r}, which Stillflow lacks."
            )
        attrs = {key: late.attr_from_proto(value) for key, value in self.node_def.attr.items()}
        return list(definition.dtypes_of(definition.inputs, definition.complete_attrs(attrs)))

    def call(self, inputs: Nest) -> Nest:
        """Builds the op on these inputs."""
        operands, types = nest.flatten(inputs), self._constant_types()
        graph = operands[0].graph
        name = graph.unique_name(self.node_def.name)
        for position, value in sorted(self.constants.items()):  # type: ignore[attr-defined]
            if not isinstance(value, Tensor):
                value = tf.constant(value, types[position], name=self.node_def.input[position].partition(":")[0])
            operands.insert(position, value)
        attrs = {key: value for key, value in self.node_def.attr.items() if key != "_class"}
        outputs = graph.create_op(self.node_def.op, operands, name=name + "/", attrs=attrs).outputs
        return outputs[0] if len(outputs) == 1 else list(outputs)

    def get_config(self) -> Config:
        """The op as a NodeDef in JSON's form, and the constants' values."""
        from google.protobuf import json_format

        constants = self.constants.items()  # type: ignore[attr-defined]
        return super().get_config() | {
            "name": self.name.removeprefix(_PREFIX),
            "node_def": json_format.MessageToDict(self.node_def),
            "constants": {position: K.get_value(value) for position, value in constants},
        }


def _frozen(tensor: Tensor) -> Tensor | np.ndarray:
    """The tensor's value now, or the tensor itself if it has none without a feed."""
    try:
        with scopes.init_scope():
            return K.function([], tensor)([])
    except (errors.InvalidArgumentError, errors.FailedPreconditionError, ValueError):
        return tensor


def _layer_for(op: Operation) -> Layer:
    constants = {position: _frozen(each) for position, each in enumerate(op.inputs) if not has_history(each)}
    layer = TensorFlowOpLayer(op.node_def.SerializeToString(), op.name, constants)
    Node(layer, list(filter(has_history, op.inputs)), list(op.outputs)).mark_outputs()
    return layer


def _is_settled(tensor: Tensor, oldest: int) -> bool:
    return has_history(tensor) or tensor.op.id < oldest or hasattr(tensor, "_keras_history_checked")


def create_keras_history(tensors: Nest) -> list[Layer]:
    """Makes a layer of each op that lies between Keras tensors and these tensors, and gives the new layers."""
    made: list[Layer] = []
    wanted = [each for each in nest.flatten(tensors) if isinstance(each, Tensor)]
    oldest = wanted[0].graph.attachments.get(OLDEST_INPUT, np.inf) if wanted else 0
    pending = [(each.op, False) for each in reversed(wanted) if not _is_settled(each, oldest)]
    opened: set[Operation] = set()
    while pending:
        op, is_leaving = pending.pop()
        if not is_leaving:
            if op not in opened:
                opened.add(op)
                pending.append((op, True))
                pending += [(each.op, False) for each in reversed(op.inputs) if not _is_settled(each, oldest)]
        elif any(map(has_history, op.inputs)):
            made.append(_layer_for(op))
        else:
            for output in op.outputs:
                output._keras_history_checked = True  # type: ignore[attr-defined]
    return made


def adopt_outputs(outputs: list[Any]) -> None:
    """Makes Keras tensors of a network's outputs, even of those that no input leads to."""
    create_keras_history(outputs)
    for tensor in outputs:
        if isinstance(tensor, Tensor) and not has_history(tensor):
            _layer_for(tensor.op)


class AddLoss(Layer):
    """Makes a loss of its input, in each call of the network that it belongs to."""

    _config = ("unconditional",)

    def __init__(self, unconditional: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._autocast = False
        self.unconditional = unconditional

    def call(self, inputs: Nest) -> Nest:
        """Adds the loss, and passes it on."""
        self.add_loss(inputs, None if self.unconditional else inputs)
        return inputs


class AddMetric(Layer):
    """Makes a metric of its input, in each call of the network that it belongs to."""

    _config = ("aggregation", "metric_name")

    def __init__(self, aggregation: str | None = None, metric_name: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.aggregation, self.metric_name = aggregation, metric_name

    def call(self, inputs: Nest) -> Nest:
        """Adds the metric, and passes its input on."""
        self.add_metric(inputs, self.aggregation, self.metric_name)
        return inputs
