"""1.15's layers with arguments or ranks that they gained later."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.later.operations import TFOpLambda
from stillflow.api.keras.layers.convolution import Conv1D, _Transposed
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


class Conv1DTranspose(_Transposed, Conv1D):
    """The transposed convolution of a sequence, as that of an image with one row."""

    _config = (*Conv1D._config, "output_padding")

    def __init__(self, output_padding: Any = None, **config: Any) -> None:
        super().__init__(**config)
        self._set_output_padding(output_padding)

    def call(self, inputs: Tensor) -> Tensor:
        row, sizes = 1 + (self.data_format == "channels_first"), self._output_extents(tf.shape(inputs), self.filters)
        shape = tf.stack([*sizes[:row], 1, *sizes[row:]])
        options = (1, *self.strides), self.padding, self.data_format, (1, *self.dilation_rate)
        image = K.conv2d_transpose(tf.expand_dims(inputs, row), self.kernel[None], shape, *options)
        outputs = tf.squeeze(self._biased(image), row)
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return self._activate(outputs)


def _keeping_axes(pooling: Any) -> type:
    class KeepingAxes(pooling):
        def __init__(self, keepdims: bool, **config: Any) -> None:
            super().__init__(**config)

        def call(self, inputs: Any, mask: Any = None) -> Any:
            pooled = super().call(inputs) if mask is None else super().call(inputs, mask)
            for _ in range(K.ndim(inputs) - 2):
                pooled = tf.expand_dims(pooled, 1 if self.data_format == "channels_last" else -1)
            return pooled

        def get_config(self) -> Config:
            return super().get_config() | {"keepdims": True}

    return type(pooling.__name__, (KeepingAxes,), {})


def _in_groups(convolution: Any) -> type:
    class InGroups(convolution):
        def __init__(self, groups: int, **config: Any) -> None:
            super().__init__(**config)
            self.groups = groups

        def _fix_channels(self, input_shape: Any) -> int:
            return super()._fix_channels(input_shape) // self.groups

        def _convolution_for(self, input_shape: Any) -> Any:
            axis, sizes = -1 if self.data_format == "channels_last" else 1, input_shape.as_list()
            sizes[axis] //= self.groups
            convolve = super()._convolution_for(tf.TensorShape(sizes))
            return lambda x, kernel: tf.concat(
                list(map(convolve, tf.split(x, self.groups, axis), tf.split(kernel, self.groups, -1))), axis
            )

        def get_config(self) -> Config:
            return super().get_config() | {"groups": self.groups}

    return type(convolution.__name__, (InGroups,), {})


def _calling(function: Callable[..., Any]) -> type:
    return type("TFOpLambda", (TFOpLambda,), {"_function": lambda self: function})


def choose_variant(layer: Config, custom: dict[str, Any]) -> None:
    """Points a layer that has an argument which 1.15's class lacks at a class that honours it."""
    kind, config = layer["class_name"], layer["config"]
    if re.fullmatch(r"Global(Average|Max)Pooling[123]D", kind) and config.get("keepdims"):
        variant = _keeping_axes(getattr(tf.keras.layers, kind))
    elif re.fullmatch(r"Conv[123]D", kind) and "groups" in config:
        variant = _in_groups(getattr(tf.keras.layers, kind))
    elif kind == "TFOpLambda" and str(config.get("name")) in custom:
        variant = _calling(custom[config["name"]])
    else:
        return
    layer["class_name"] = f"{kind} {len(custom)}"
    custom[layer["class_name"]] = variant
