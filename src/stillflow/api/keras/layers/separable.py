"""Convolution layers that filter each channel by itself, and may then mix the channels."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.layers import arguments
from stillflow.api.keras.layers.convolution import Conv, Conv2D, Extents
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor

_KINDS = ("initializer", "regularizer", "constraint")


class SeparableConv(Conv):
    """A depthwise convolution with `depth_multiplier` outputs for each channel, then a pointwise one."""

    _config = (
        *Conv._config,
        "depth_multiplier",
        *(f"{role}wise_{kind}" for kind in _KINDS for role in ("depth", "point")),
    )

    def __init__(
        self,
        rank: int,
        filters: int,
        kernel_size: Extents,
        strides: Extents = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Extents = 1,
        depth_multiplier: int = 1,
        activation: Identifier | None = None,
        use_bias: bool = True,
        depthwise_initializer: Identifier = "glorot_uniform",
        pointwise_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        depthwise_regularizer: Identifier | None = None,
        pointwise_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        depthwise_constraint: Identifier | None = None,
        pointwise_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(rank, filters, kernel_size, strides, padding, data_format, dilation_rate, **kwargs)
        self._keep(locals())
        self.depth_multiplier, self.use_bias = depth_multiplier, use_bias

    def build(self, input_shape: ShapeLike) -> None:
        """Makes both kernels and the bias."""
        channels, multiplier = self._fix_channels(input_shape), self.depth_multiplier
        each_channel, mixing = (*self.kernel_size, channels, multiplier), (channels * multiplier, self.filters)
        self.depthwise_kernel = self._add_configured_weight("depthwise_kernel", each_channel, "depthwise")
        self.pointwise_kernel = self._add_configured_weight("pointwise_kernel", (1,) * self.rank + mixing, "pointwise")
        self._add_bias(self.filters)

    def _convolve(self, inputs: Tensor, kernels: list[Any], strides: Any, rate: Any) -> Tensor:
        strides = arguments.arrange(self.data_format, 1, strides, 1)
        return self._biased(
            tf.nn.separable_conv2d(inputs, *kernels, strides, self._op_padding, rate, data_format=self._op_format(2))
        )

    def call(self, inputs: Tensor) -> Tensor:
        """Convolves. A sequence is taken as an image of one row."""
        kernels = [self.depthwise_kernel, self.pointwise_kernel]
        if self.rank == 2:
            return self._activate(self._convolve(inputs, kernels, self.strides, self.dilation_rate))
        (axis,) = arguments.spatial_axes(self.data_format, 1)
        row = tf.expand_dims(self._padded(inputs), axis)
        kernels = [tf.expand_dims(kernel, 0) for kernel in kernels]
        outputs = self._convolve(row, kernels, self.strides * 2, (1, *self.dilation_rate))
        return self._activate(tf.squeeze(outputs, [axis]))


class SeparableConv1D(SeparableConv):
    """A separable convolution over sequences, with the arguments of `SeparableConv` that follow `rank`."""

    def __init__(self, filters: int, kernel_size: Extents, *args: Any, **kwargs: Any) -> None:
        super().__init__(1, filters, kernel_size, *args, **kwargs)


class SeparableConv2D(SeparableConv):
    """A separable convolution over images, with the arguments of `SeparableConv` that follow `rank`."""

    def __init__(self, filters: int, kernel_size: Extents, *args: Any, **kwargs: Any) -> None:
        super().__init__(2, filters, kernel_size, *args, **kwargs)


class DepthwiseConv2D(Conv2D):
    """Filters each channel of an image by itself, `depth_multiplier` times."""

    _config = (
        *(name for name in Conv._config if name not in ("filters", *(f"kernel_{kind}" for kind in _KINDS))),
        "depth_multiplier",
        *(f"depthwise_{kind}" for kind in _KINDS),
    )

    def __init__(
        self,
        kernel_size: Extents,
        strides: Extents = (1, 1),
        padding: str = "valid",
        depth_multiplier: int = 1,
        data_format: str | None = None,
        activation: Identifier | None = None,
        use_bias: bool = True,
        depthwise_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        depthwise_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        depthwise_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(None, kernel_size, strides, padding, data_format, use_bias=use_bias, **kwargs)
        self._keep(locals())
        self.depth_multiplier = depth_multiplier

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the kernel and the bias."""
        channels = self._fix_channels(input_shape)
        shape = (*self.kernel_size, channels, self.depth_multiplier)
        self.depthwise_kernel = self._add_configured_weight("depthwise_kernel", shape, "depthwise")
        self._add_bias(channels * self.depth_multiplier)

    def call(self, inputs: Tensor) -> Tensor:
        """Convolves."""
        options = self.strides, self.padding, self.data_format, self.dilation_rate
        outputs = K.depthwise_conv2d(inputs, self.depthwise_kernel, *options)
        return self._activate(K.bias_add(outputs, self.bias, self.data_format) if self.use_bias else outputs)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The new spatial extents, with `depth_multiplier` times the channels."""
        extents = TensorShape(input_shape).as_list()
        channels = extents[1 if self.data_format == "channels_first" else -1]
        return TensorShape(self._output_extents(extents, channels and channels * self.depth_multiplier))
