"""Plain, transposed and separable convolution layers, in one to three dimensions."""

from __future__ import annotations

from typing import Any

from stillflow.api.layers import arguments
from stillflow.api.layers.dense import ZEROS, Weighted
from stillflow.api.layers.functional import function_of
from stillflow.api.layers.input_spec import InputSpec
from stillflow.api.public import tf
from stillflow.core.shapes import TensorShape


class _Windowed(Weighted):
    rank: int

    def _keep(self, given: dict[str, Any]) -> None:
        super()._keep(given)
        self.filters = int(given["filters"])
        self.kernel_size, self.strides, self.dilation_rate = (
            arguments.normalize_tuple(given.get(key, 1), self.rank, key)
            for key in ("kernel_size", "strides", "dilation_rate")
        )
        self.padding = arguments.one_of("padding", given["padding"], "valid", "same", *["causal"] * (self.rank == 1))
        self.data_format = arguments.normalize_data_format(given["data_format"])
        self.input_spec = InputSpec(ndim=self.rank + 2)
        self._op_padding = "SAME" if self.padding == "same" else "VALID"

    def _channels(self, input_shape: Any) -> int:
        """The inputs' channel count, which all later inputs must have too."""
        axis = 1 if self.data_format == "channels_first" else -1
        channels = TensorShape(input_shape).with_rank(self.rank + 2)[axis].value
        if channels is None:
            raise ValueError(
                f"The channel dimension of the inputs should be defined, but their shape is {input_shape}. "
                "Fix it with set_shape or tf.reshape."
            )
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={axis: channels})
        return channels

    def _op_format(self, rank: int) -> str:
        return arguments.convert_data_format(self.data_format, rank + 2)

    def _biased(self, outputs: Any) -> Any:
        return tf.nn.bias_add(outputs, self.bias, data_format=self._op_format(2)) if self.use_bias else outputs

    def _padded(self, inputs: Any) -> Any:
        if self.padding != "causal":
            return inputs
        past = self.dilation_rate[0] * (self.kernel_size[0] - 1)
        return tf.pad(inputs, arguments.arrange(self.data_format, [0, 0], [[past, 0]], [0, 0]))

    def _output_length(self, length: Any, axis: int) -> Any:
        window, stride, dilation = self.kernel_size[axis], self.strides[axis], self.dilation_rate[axis]
        return arguments.conv_output_length(length, window, self.padding, stride, dilation)

    def _output_extents(self, extents: Any) -> list[Any]:
        batch = extents[0]
        lengths = [extents[axis] for axis in arguments.spatial_axes(self.data_format, self.rank)]
        spatial = [self._output_length(length, axis) for axis, length in enumerate(lengths)]
        return arguments.arrange(self.data_format, batch, spatial, self.filters)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(self._output_extents(TensorShape(input_shape).as_list()))


class _Conv(_Windowed):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        self._keep(locals())

    def build(self, input_shape: Any) -> None:
        self.kernel = self._weight("kernel", (*self.kernel_size, self._channels(input_shape), self.filters))
        self._add_bias(self.filters)
        extents = TensorShape(input_shape).as_list()
        if self.padding == "causal":
            (axis,) = arguments.spatial_axes(self.data_format, 1)
            extents[axis] = extents[axis] and extents[axis] + self.dilation_rate[0] * (self.kernel_size[0] - 1)
        self._convolve = tf.python.ops.nn_ops.Convolution(
            TensorShape(extents),
            self.kernel.shape,
            self._op_padding,
            self.strides,
            self.dilation_rate,
            data_format=self._op_format(self.rank),
        )

    def call(self, inputs: Any) -> Any:
        outputs = self._convolve(self._padded(inputs), self.kernel)
        if self.use_bias and self._op_format(self.rank) == "NCW":
            return self._activate(outputs + tf.reshape(self.bias, (1, self.filters, 1)))
        return self._activate(self._biased(outputs))


class _ConvTranspose(_Windowed):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        self._keep(locals())

    def build(self, input_shape: Any) -> None:
        self.kernel = self._weight("kernel", (*self.kernel_size, self.filters, self._channels(input_shape)))
        self._add_bias(self.filters)

    def _output_length(self, length: Any, axis: int) -> Any:
        return arguments.deconv_output_length(length, self.kernel_size[axis], self.padding, self.strides[axis])

    def call(self, inputs: Any) -> Any:
        shape = tf.stack(self._output_extents(tf.shape(inputs)))
        if self.rank == 2:
            shape[0]  # TensorFlow builds this unused slice, and op seeds count it.
        transpose = tf.nn.conv2d_transpose if self.rank == 2 else tf.nn.conv3d_transpose
        strides = arguments.arrange(self.data_format, 1, self.strides, 1)
        outputs = transpose(inputs, self.kernel, shape, strides, self._op_padding, self._op_format(self.rank))
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return self._activate(self._biased(outputs))


class _SeparableConv(_Windowed):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        self._keep(locals())
        self.depth_multiplier = depth_multiplier

    def build(self, input_shape: Any) -> None:
        channels, multiplier = self._channels(input_shape), self.depth_multiplier
        self.depthwise_kernel = self._weight("depthwise_kernel", (*self.kernel_size, channels, multiplier))
        self.pointwise_kernel = self._weight(
            "pointwise_kernel", (*[1] * self.rank, channels * multiplier, self.filters)
        )
        self._add_bias(self.filters)

    def _convolve(self, inputs: Any, kernels: list[Any], strides: Any, rate: Any) -> Any:
        strides = arguments.arrange(self.data_format, 1, strides, 1)
        return self._biased(
            tf.nn.separable_conv2d(inputs, *kernels, strides, self._op_padding, rate, data_format=self._op_format(2))
        )

    def call(self, inputs: Any) -> Any:
        kernels = [self.depthwise_kernel, self.pointwise_kernel]
        if self.rank == 2:
            return self._activate(self._convolve(inputs, kernels, self.strides, self.dilation_rate))
        (axis,) = arguments.spatial_axes(self.data_format, 1)
        row = tf.expand_dims(self._padded(inputs), axis)
        kernels = [tf.expand_dims(kernel, 0) for kernel in kernels]
        outputs = self._convolve(row, kernels, self.strides * 2, (1, *self.dilation_rate))
        return self._activate(tf.squeeze(outputs, [axis]))


class Conv1D(_Conv):
    rank = 1


class Conv2D(_Conv):
    rank = 2


class Conv3D(_Conv):
    rank = 3


class Conv2DTranspose(_ConvTranspose):
    rank = 2


class Conv3DTranspose(_ConvTranspose):
    rank = 3


class SeparableConv1D(_SeparableConv):
    rank = 1


class SeparableConv2D(_SeparableConv):
    rank = 2


conv1d = function_of(Conv1D, "conv1d")
conv2d = function_of(Conv2D, "conv2d")
conv3d = function_of(Conv3D, "conv3d")
conv2d_transpose = function_of(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = function_of(Conv3DTranspose, "conv3d_transpose")
separable_conv1d = function_of(SeparableConv1D, "separable_conv1d")
separable_conv2d = function_of(SeparableConv2D, "separable_conv2d")
