"""The ready-made models of `keras.experimental`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.keras import activations
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.model import Model
from stillflow.api.keras.layers import registry
from stillflow.api.public import tf
from stillflow.core import nest
from stillflow.core.kinds import Identifier, Nest
from stillflow.core.tensor import Tensor


class LinearModel(Model):
    """The sum of a linear map of each input and one bias, and then `activation`."""

    _config: tuple[str, ...] = ("units", "activation", "use_bias", "kernel_initializer", "bias_initializer")
    _config += ("kernel_regularizer", "bias_regularizer")
    activation: Any
    kernel_initializer: Any
    kernel_regularizer: Any
    bias_initializer: Any
    bias_regularizer: Any

    def __init__(
        self,
        units: int = 1,
        activation: Identifier | None = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.use_bias = units, use_bias
        self._keep(locals())

    def build(self, input_shape: Nest) -> None:
        settings = {"kernel_initializer": self.kernel_initializer, "kernel_regularizer": self.kernel_regularizer}
        count = len(input_shape) if isinstance(input_shape, list) else 1
        self.dense_layers = [tf.keras.layers.Dense(self.units, use_bias=False, **settings) for _ in range(count)]
        if self.use_bias:
            size: Any = self.units  # A bare size builds as many ops as in TensorFlow, so later seeds agree.
            self.bias = self.add_weight("bias", size, None, self.bias_initializer, self.bias_regularizer)

    def call(self, inputs: Nest) -> Tensor:  # type: ignore[override]
        first, *others = (layer(x) for layer, x in zip(self.dense_layers, nest.flatten(inputs), strict=True))
        total = sum(others, first)
        return self.activation(tf.nn.bias_add(total, self.bias) if self.use_bias else total)

    def get_config(self) -> dict[str, Any]:
        return Layer.get_config(self)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> LinearModel:
        with tf.keras.utils.custom_object_scope(custom_objects or {}):
            return cls(**config)


class WideDeepModel(Model):
    """The mean of two models' outputs. It takes one input for both or a pair, and one optimizer or a pair."""

    def __init__(
        self, linear_model: Model, dnn_model: Model, activation: Identifier | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.linear_model, self.dnn_model, self.activation = linear_model, dnn_model, activations.get(activation)

    def call(self, inputs: Nest) -> Tensor:  # type: ignore[override]
        wide, deep = inputs if isinstance(inputs, list | tuple) and len(inputs) == 2 else (inputs, inputs)
        return self.activation(0.5 * (self.linear_model(wide) + self.dnn_model(deep)))

    def _optimizer_updates(self) -> list[Any]:
        optimizers = self.optimizer if isinstance(self.optimizer, list) else [self.optimizer] * 2
        pairs = zip(optimizers, (self.linear_model, self.dnn_model), strict=True)
        return [op for each, part in pairs for op in each.get_updates(self.total_loss, part._unique_trainable_weights)]

    def get_config(self) -> dict[str, Any]:
        parts = {name: registry.serialize(getattr(self, name)) for name in ("linear_model", "dnn_model")}
        return Layer.get_config(self) | parts | {"activation": activations.serialize(self.activation)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> WideDeepModel:
        with tf.keras.utils.custom_object_scope(custom_objects or {}):
            return cls(**config | {name: registry.deserialize(config[name]) for name in ("linear_model", "dnn_model")})
