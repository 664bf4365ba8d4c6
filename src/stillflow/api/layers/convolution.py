"""Plain, transposed and separable convolution layers, in one to three dimensions."""

from __future__ import annotations

from stillflow.api.keras.layers import arguments, separable
from stillflow.api.keras.layers import convolution as keras
from stillflow.api.layers.base import Layer
from stillflow.api.layers.signatures import constructor, function_of


class Conv1D(keras.Conv1D, Layer):
    """A convolution over sequences."""

    __init__ = constructor(keras.Conv1D, keras.Conv)


class Conv2D(keras.Conv2D, Layer):
    """A convolution over images."""

    __init__ = constructor(keras.Conv2D, keras.Conv)


class Conv3D(keras.Conv3D, Layer):
    """A convolution over volumes."""

    __init__ = constructor(keras.Conv3D, keras.Conv)


class Conv2DTranspose(keras.Conv2DTranspose, Layer):
    """A transposed convolution over images."""

    __init__ = constructor(keras.Conv2DTranspose, keras.Conv, without=("dilation_rate",))


class Conv3DTranspose(keras.Conv3DTranspose, Layer):
    """A transposed convolution over volumes."""

    __init__ = constructor(keras.Conv3DTranspose, keras.Conv, without=("dilation_rate",))


class SeparableConv1D(separable.SeparableConv1D, Layer):
    """A separable convolution over sequences."""

    __init__ = constructor(separable.SeparableConv1D, separable.SeparableConv)


class SeparableConv2D(separable.SeparableConv2D, Layer):
    """A separable convolution over images."""

    __init__ = constructor(separable.SeparableConv2D, separable.SeparableConv)


conv1d = function_of(Conv1D, "conv1d")
conv2d = function_of(Conv2D, "conv2d")
conv3d = function_of(Conv3D, "conv3d")
conv2d_transpose = function_of(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = function_of(Conv3DTranspose, "conv3d_transpose")
separable_conv1d = function_of(SeparableConv1D, "separable_conv1d")
separable_conv2d = function_of(SeparableConv2D, "separable_conv2d")


def deconv_output_length(input_length: int | None, filter_size: int, padding: str, stride: int) -> int | None:
    """The length of one axis after a transposed convolution."""
    return arguments.deconv_output_length(input_length, filter_size, padding, stride=stride)
