"""Plain and transposed convolution layers, in one to three dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.layers import arguments
from stillflow.api.keras.layers.dense import Weighted
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor

# One number for all spatial axes, or one for each.
Extents = int | Sequence[int]


class Conv(Weighted):
    """Slides `filters` kernels over `rank` spatial axes."""

    _config: tuple[str, ...] = (
        *("filters", "kernel_size", "strides", "padding", "data_format", "dilation_rate"),
        *Weighted._config,
    )

    def __init__(
        self,
        rank: int,
        filters: Any,
        kernel_size: Extents,
        strides: Extents = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Extents = 1,
        activation: Identifier | None = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._keep(locals())
        self.rank, self.use_bias = rank, use_bias
        self.filters: Any = None if filters is None else int(filters)
        self.kernel_size = arguments.normalize_tuple(kernel_size, rank, "kernel_size")
        self.strides = arguments.normalize_tuple(strides, rank, "strides")
        self.dilation_rate = arguments.normalize_tuple(dilation_rate, rank, "dilation_rate")
        self.padding = arguments.one_of("padding", padding, "valid", "same", *["causal"] * (rank == 1))
        self.data_format = arguments.normalize_data_format(data_format)
        self.input_spec = InputSpec(ndim=rank + 2)

    @property
    def _op_padding(self) -> str:
        return "SAME" if self.padding == "same" else "VALID"

    def _op_format(self, rank: int) -> str:
        return arguments.convert_data_format(self.data_format, rank + 2)

    def _fix_channels(self, input_shape: ShapeLike) -> int:
        """The inputs' channel count, which all later inputs must have too."""
        axis = 1 if self.data_format == "channels_first" else -1
        channels = TensorShape(input_shape).with_rank(self.rank + 2)[axis].value
        if channels is None:
            raise ValueError(
                f"A convolution needs to know how many channels its inputs have, but their shape is {input_shape}. "
                "Fix it with set_shape or tf.reshape."
            )
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={axis: channels})
        return channels

    def _biased(self, outputs: Tensor) -> Tensor:
        return tf.nn.bias_add(outputs, self.bias, data_format=self._op_format(2)) if self.use_bias else outputs

    def _padded(self, inputs: Tensor) -> Tensor:
        if self.padding != "causal":
            return inputs
        past = self.dilation_rate[0] * (self.kernel_size[0] - 1)
        return tf.pad(inputs, arguments.arrange(self.data_format, [0, 0], [[past, 0]], [0, 0]))

    def _output_length(self, length: Any, axis: int) -> Any:
        window, stride, dilation = self.kernel_size[axis], self.strides[axis], self.dilation_rate[axis]
        return arguments.conv_output_length(length, window, self.padding, stride, dilation)

    def _output_extents(self, extents: Any, channels: int | None) -> list[Any]:
        batch = extents[0]
        lengths = [extents[axis] for axis in arguments.spatial_axes(self.data_format, self.rank)]
        spatial = [self._output_length(length, axis) for axis, length in enumerate(lengths)]
        return arguments.arrange(self.data_format, batch, spatial, channels)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The new spatial extents, with `filters` channels."""
        return TensorShape(self._output_extents(TensorShape(input_shape).as_list(), self.filters))

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the kernel and the bias."""
        channels = self._fix_channels(input_shape)
        self.kernel = self._add_configured_weight("kernel", (*self.kernel_size, channels, self.filters))
        self._add_bias(self.filters)
        self._built_for = TensorShape(input_shape)
        self._convolution_op = self._convolution_for(self._built_for)

    def _convolution_for(self, input_shape: TensorShape) -> Any:
        extents = input_shape.as_list()
        if self.padding == "causal":
            (axis,) = arguments.spatial_axes(self.data_format, 1)
            extents[axis] = extents[axis] and extents[axis] + self.dilation_rate[0] * (self.kernel_size[0] - 1)
        options = self._op_padding, self.strides, self.dilation_rate
        return tf.python.ops.nn_ops.Convolution(
            TensorShape(extents), self.kernel.shape, *options, data_format=self._op_format(self.rank)
        )

    def call(self, inputs: Tensor) -> Tensor:
        """Convolves."""
        convolve = self._convolution_op
        # A dilated convolution pads for the extents that it was made for.
        if max(self.dilation_rate) > 1 and not self._built_for[1:].is_compatible_with(inputs.shape[1:]):
            convolve = self._convolution_for(inputs.shape)
        outputs = convolve(self._padded(inputs), self.kernel)
        if self.use_bias and self._op_format(self.rank) == "NCW":
            return self._activate(outputs + tf.reshape(self.bias, (1, self.filters, 1)))
        return self._activate(self._biased(outputs))


class Conv1D(Conv):
    """A convolution over sequences. With `padding="causal"`, no output depends on a later step."""

    def __init__(
        self,
        filters: int,
        kernel_size: Extents,
        strides: Extents = 1,
        padding: str = "valid",
        data_format: str | None = "channels_last",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(1, filters, kernel_size, strides, padding, data_format, *args, **kwargs)


class Conv2D(Conv):
    """A convolution over images, with the arguments of `Conv` that follow `rank`."""

    def __init__(self, filters: int | None, kernel_size: Extents, *args: Any, **kwargs: Any) -> None:
        super().__init__(2, filters, kernel_size, *args, **kwargs)


class Conv3D(Conv):
    """A convolution over volumes, with the arguments of `Conv` that follow `rank`."""

    def __init__(self, filters: int, kernel_size: Extents, *args: Any, **kwargs: Any) -> None:
        super().__init__(3, filters, kernel_size, *args, **kwargs)


class _Transposed(Conv):
    def _set_output_padding(self, given: Extents | None) -> None:
        self.output_padding = None if given is None else arguments.normalize_tuple(given, self.rank, "output_padding")
        if any(extra >= stride for extra, stride in zip(self.output_padding or (), self.strides)):
            raise ValueError(f"output_padding {self.output_padding} must be less than the strides {self.strides}.")

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the kernel, whose output channels come before its input channels, and the bias."""
        channels = self._fix_channels(input_shape)
        self.kernel = self._add_configured_weight("kernel", (*self.kernel_size, self.filters, channels))
        self._add_bias(self.filters)

    def _output_length(self, length: Any, axis: int) -> Any:
        extra = self.output_padding[axis] if self.output_padding else None
        window, stride, dilation = self.kernel_size[axis], self.strides[axis], self.dilation_rate[axis]
        return arguments.deconv_output_length(length, window, self.padding, extra, stride, dilation)

    def call(self, inputs: Tensor) -> Tensor:
        """Spreads each input over a window of the output."""
        shape = tf.stack(self._output_extents(tf.shape(inputs), self.filters))
        if self.rank == 2:
            options = self.strides, self.padding, self.data_format, self.dilation_rate
            outputs = K.conv2d_transpose(inputs, self.kernel, shape, *options)
        else:
            strides = arguments.arrange(self.data_format, 1, self.strides, 1)
            outputs = tf.nn.conv3d_transpose(inputs, self.kernel, shape, strides, self._op_padding, self._op_format(3))
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return self._activate(self._biased(outputs))


class Conv2DTranspose(_Transposed, Conv2D):
    """The transpose of `Conv2D`, which enlarges images by the strides."""

    _config = (*Conv._config, "output_padding")

    def __init__(
        self,
        filters: int,
        kernel_size: Extents,
        strides: Extents = (1, 1),
        padding: str = "valid",
        output_padding: Extents | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(filters, kernel_size, strides, padding, *args, **kwargs)
        self._set_output_padding(output_padding)


class Conv3DTranspose(_Transposed, Conv3D):
    """The transpose of `Conv3D`, which enlarges volumes by the strides."""

    _config = tuple(name for name in Conv2DTranspose._config if name != "dilation_rate")

    def __init__(
        self,
        filters: int,
        kernel_size: Extents,
        strides: Extents = (1, 1, 1),
        padding: str = "valid",
        output_padding: Extents | None = None,
        data_format: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if arguments.normalize_tuple(kwargs.pop("dilation_rate", 1), 3, "dilation_rate") != (1, 1, 1):
            raise ValueError("Conv3DTranspose cannot be dilated; leave dilation_rate out.")
        super().__init__(filters, kernel_size, strides, padding, data_format, 1, *args, **kwargs)
        self._set_output_padding(output_padding)
