"""Convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from stillflow.api.array import shaping
from stillflow.api.nn import windows
from stillflow.api.nn.windows import for_each_axis
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import Ints, Symbolic, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

Padding: TypeAlias = str | Sequence[Sequence[int]]

_ONES = [1, 1, 1, 1]
_SOLID_ONES = [1, 1, 1, 1, 1]


def _planar_attrs(
    strides: Any, padding: Any, use_cudnn_on_gpu: Any, data_format: Any, dilations: Any
) -> dict[str, Any]:
    explicit = isinstance(padding, list | tuple)
    if padding == "EXPLICIT" or (explicit and [np.shape(pair) for pair in padding] != [(2,)] * 4):
        raise ValueError(f"Explicit padding is given as four [before, after] pairs, not as {padding!r}.")
    return {
        "strides": for_each_axis(strides, 2, data_format, "strides"),
        "padding": "EXPLICIT" if explicit else padding,
        "explicit_paddings": [amount for pair in padding for amount in pair] if explicit else (),
        "use_cudnn_on_gpu": use_cudnn_on_gpu,
        "data_format": data_format,
        "dilations": for_each_axis(dilations, 2, data_format, "dilations"),
    }


def conv2d(
    input: TensorLike,
    filter: TensorLike | None = None,
    strides: Ints | None = None,
    padding: Padding | None = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Ints | None = _ONES,
    name: str | None = None,
    filters: TensorLike | None = None,
) -> Tensor:
    """Slides filters [height, width, in, out] over images [batch, height, width, in], to [batch, rows, columns, out].

    `strides` and `dilations` are 1, 2 or 4 numbers. `padding` is "SAME", "VALID" or four [before, after] pairs. Unlike
    in 1.15, "NCHW", grouped and dilated convolutions and their gradients also run on the CPU.
    """
    attrs = _planar_attrs(strides, padding, use_cudnn_on_gpu, data_format, dilations)
    return raw.Conv2D(input, renamed("filters", filters, "filter", filter), name=name, **attrs)


def conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Ints,
    padding: Padding,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Ints = _ONES,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` for its filter, of shape `filter_sizes`, given that for its output."""
    attrs = _planar_attrs(strides, padding, use_cudnn_on_gpu, data_format, dilations)
    return raw.Conv2DBackpropFilter(input, filter_sizes, out_backprop, name=name, **attrs)


def conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike | None = None,
    out_backprop: TensorLike | None = None,
    strides: Ints | None = None,
    padding: Padding | None = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Ints | None = _ONES,
    name: str | None = None,
    filters: TensorLike | None = None,
) -> Tensor:
    """The gradient of `conv2d` for its input, of shape `input_sizes`, given that for its output."""
    filters = renamed("filters", filters, "filter", filter)
    attrs = _planar_attrs(strides, padding, use_cudnn_on_gpu, data_format, dilations)
    return raw.Conv2DBackpropInput(input_sizes, filters, out_backprop, name=name, **attrs)


def conv1d(
    value: TensorLike | None = None,
    filters: TensorLike | None = None,
    stride: Ints | None = None,
    padding: str | None = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """Slides filters [width, in, out] over sequences [batch, steps, in], to [batch, new steps, out].

    `padding` is "SAME" or "VALID", and `data_format` "NWC" or "NCW".
    """
    value = renamed("input", input, "value", value)
    planar, axis = windows.as_planar(data_format)
    strides, gaps = (
        [1, *for_each_axis(stride, 1, planar, "stride")],
        [1, *for_each_axis(dilations, 1, planar, "dilations")],
    )
    with name_scope(name, "conv1d", [value, filters]) as scope:
        pair = shaping.expand_dims(value, axis), raw.ExpandDims(filters, 0)
        return shaping.squeeze(conv2d(*pair, strides, padding, use_cudnn_on_gpu, planar, gaps, scope), [axis])


def conv3d(
    input: TensorLike,
    filter: TensorLike | None = None,
    strides: Sequence[int] | None = None,
    padding: str | None = None,
    data_format: str | None = "NDHWC",
    dilations: Sequence[int] = _SOLID_ONES,
    name: str | None = None,
    filters: TensorLike | None = None,
) -> Tensor:
    """Slides filters [depth, height, width, in, out] over volumes [batch, depth, height, width, in].

    `strides` and `dilations` have five numbers each, with 1 for the batch and the channels.
    """
    filters = renamed("filters", filters, "filter", filter)
    return raw.Conv3D(
        input, filters, strides=strides, padding=padding, data_format=data_format, dilations=dilations, name=name
    )


def _spatial_rank(input_shape: TensorShape, filter_shape: TensorShape) -> int:
    rank = input_shape.rank or filter_shape.rank
    if rank not in (3, 4, 5) or filter_shape.rank not in (None, rank):
        raise ValueError(
            f"The input and the filter must share a rank of 3, 4 or 5, not {input_shape} and {filter_shape}."
        )
    return rank - 2


def _undilated(count: int, x: Any, filters: Any, strides: Any, padding: Any, data_format: Any, name: Any) -> Tensor:
    strides = for_each_axis(strides, count, data_format, "strides")
    function: Any = (conv1d, conv2d, conv3d)[count - 1]
    return function(x, filters, strides, padding, data_format=data_format, name=name)


class Convolution:
    """A convolution of any rank, checked and prepared for given shapes and then called any number of times."""

    def __init__(
        self,
        input_shape: TensorShape,
        filter_shape: TensorShape,
        padding: str,
        strides: Ints | None = None,
        dilation_rate: Ints | None = None,
        name: str | None = None,
        data_format: str | None = None,
    ) -> None:
        self._count = count = _spatial_rank(input_shape, filter_shape)
        channels = input_shape[1 if windows.is_channels_first(data_format) else count + 1]
        if not channels.is_compatible_with(filter_shape[count]):
            raise ValueError(f"The input has {channels} channels, but the filter expects {filter_shape[count]}.")
        self.strides, self.dilation_rate = windows.strides_and_rates(count, strides, dilation_rate)
        self.name, self.padding, self.data_format = name, padding, data_format
        self._dilation = windows.Dilation(self.dilation_rate, padding, filter_shape, None, data_format)

    def __call__(self, inp: TensorLike, filter: TensorLike) -> Tensor:
        return self._dilation(
            inp,
            lambda x, padding: _undilated(self._count, x, filter, self.strides, padding, self.data_format, self.name),
        )


def convolution(
    input: Symbolic | np.ndarray,
    filter: Symbolic | np.ndarray,
    padding: str,
    strides: Ints | None = None,
    dilation_rate: Ints | None = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: Symbolic | np.ndarray | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """Slides filters [*window, in, out] over [batch, *space, in], for one to three spatial axes.

    `strides` and `dilation_rate` have a number for each spatial axis, and only one of the two may exceed 1.
    """
    filters = renamed("filters", filters, "filter", filter)
    shapes = as_shape(input.shape), as_shape(filters.shape)
    count = _spatial_rank(*shapes)
    rates = for_each_axis(
        renamed("dilations", dilations, "dilation_rate", dilation_rate), count, data_format, "dilations"
    )
    with name_scope(name, "convolution", [input, filters]) as scope:
        if set(rates) == {1}:
            return _undilated(count, input, filters, strides, padding, data_format, scope)
        strides, axes = for_each_axis(strides, count, data_format, "strides"), windows.spatial_axes(count, data_format)
        strides, rates = [strides[axis] for axis in axes], [rates[axis] for axis in axes]
        return Convolution(*shapes, padding, strides, rates, scope, data_format)(input, filters)


def atrous_conv2d(
    value: Symbolic | np.ndarray, filters: Symbolic | np.ndarray, rate: Ints, padding: str, name: str | None = None
) -> Tensor:
    """`conv2d` with a stride of 1, and with the filter's taps `rate` pixels apart."""
    return convolution(value, filters, padding, dilation_rate=np.broadcast_to(rate, 2).tolist(), name=name)


def _depthwise(
    input: Tensor, filter: Tensor, strides: Any, padding: str, rate: Any, data_format: Any, name: str
) -> Tensor:
    def slide(x: Tensor, _: int, padding: str) -> Tensor:
        return raw.DepthwiseConv2dNative(
            x, filter, strides=strides, padding=padding, data_format=data_format, name=name
        )

    rate = [1, 1] if rate is None else rate
    return windows.with_space_to_batch(input, rate, padding, slide, shaping.shape(filter), data_format=data_format)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Sequence[int],
    padding: str,
    rate: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """Filters each channel on its own: [batch, h, w, in] and filters [height, width, in, m] give `in * m` channels.

    `strides` has four numbers, and `rate`, the dilation, two.
    """
    rate = renamed("dilations", dilations, "rate", rate)
    with name_scope(name, "depthwise", [input, filter]) as scope:
        input, filter = convert_to_tensor(input, name="tensor_in"), convert_to_tensor(filter, name="filter_in")
        return _depthwise(input, filter, strides, padding, rate, data_format, scope)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Sequence[int],
    padding: str,
    rate: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """`depthwise_conv2d` by [height, width, in, m], and then a 1 x 1 convolution by [1, 1, in * m, out]."""
    rate = renamed("dilations", dilations, "rate", rate)
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        input = convert_to_tensor(input, name="tensor_in")
        depthwise_filter = convert_to_tensor(depthwise_filter, name="depthwise_filter")
        pointwise_filter = convert_to_tensor(pointwise_filter, name="pointwise_filter")
        pointwise_filter.shape.assert_is_compatible_with([1, 1, None, None])
        filtered = _depthwise(input, depthwise_filter, strides, padding, rate, data_format, "depthwise")
        return conv2d(filtered, pointwise_filter, 1, "VALID", data_format=data_format, name=scope)


def dilation2d(
    input: TensorLike,
    filter: TensorLike | None = None,
    strides: Sequence[int] | None = None,
    rates: Sequence[int] | None = None,
    padding: str | None = None,
    name: str | None = None,
    filters: TensorLike | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """Greyscale dilation: for each channel and window of NHWC images, the maximum of `input + filter`.

    The filter is [height, width, channels]; `strides` and `rates` are [1, down, across, 1].
    """
    filters, rates = renamed("filters", filters, "filter", filter), renamed("dilations", dilations, "rates", rates)
    return raw.Dilation2D(input, filters, strides=strides, rates=rates, padding=padding, name=name)


def erosion2d(
    value: TensorLike,
    kernel: TensorLike,
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """Greyscale erosion: for each channel and window of NHWC images, the minimum of `value` minus the flipped kernel.

    The kernel is [height, width, channels]; `strides` and `rates` are [1, down, across, 1].
    """
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        return raw.Neg(dilation2d(raw.Neg(value), raw.ReverseV2(kernel, [0, 1]), strides, rates, padding, scope))
