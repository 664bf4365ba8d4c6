# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.engine.input_spec import InputSpec as InputSpec
from stillflow.api.layers.base import Layer as Layer
from stillflow.api.layers.batch_normalization import (BatchNormalization as BatchNormalization,
    batch_normalization as batch_normalization)
from stillflow.api.layers.convolution import (Conv1D as Conv1D, Conv2DTranspose as Conv2DTranspose, Conv2D as Conv2D,
    Conv3DTranspose as Conv3DTranspose, Conv3D as Conv3D, SeparableConv1D as SeparableConv1D,
    SeparableConv2D as SeparableConv2D)
from stillflow.api.layers.dense import (Dense as Dense, Dropout as Dropout, Flatten as Flatten, dropout as dropout,
    flatten as flatten)
from stillflow.api.layers.pooling import (AveragePooling1D as AveragePooling1D, AveragePooling2D as AveragePooling2D,
    AveragePooling3D as AveragePooling3D, MaxPooling1D as MaxPooling1D, MaxPooling2D as MaxPooling2D,
    MaxPooling3D as MaxPooling3D)
from stillflow.core.kinds import Identifier, Ints
from stillflow.layers import experimental as experimental
from typing import Any
def average_pooling1d(inputs: Any, pool_size: Ints, strides: Ints, padding: str = 'valid',
        data_format: str = 'channels_last', name: Any = None) -> Any:
    """Makes a `AveragePooling1D` layer and applies it to `inputs`."""
def average_pooling2d(inputs: Any, pool_size: Ints, strides: Ints, padding: str = 'valid',
        data_format: str = 'channels_last', name: Any = None) -> Any:
    """Makes a `AveragePooling2D` layer and applies it to `inputs`."""
def average_pooling3d(inputs: Any, pool_size: Ints, strides: Ints, padding: str = 'valid',
        data_format: str = 'channels_last', name: Any = None) -> Any:
    """Makes a `AveragePooling3D` layer and applies it to `inputs`."""
def conv1d(inputs: Any, filters: Any, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
        data_format: str | None = 'channels_last', dilation_rate: Any = 1, activation: Identifier | None = None,
        use_bias: bool = True, kernel_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        kernel_regularizer: Identifier | None = None, bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None, kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `Conv1D` layer and applies it to `inputs`."""
def conv2d(inputs: Any, filters: Any, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
        data_format: str | None = 'channels_last', dilation_rate: Any = 1, activation: Identifier | None = None,
        use_bias: bool = True, kernel_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        kernel_regularizer: Identifier | None = None, bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None, kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `Conv2D` layer and applies it to `inputs`."""
def conv2d_transpose(inputs: Any, filters: Any, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
        data_format: str | None = 'channels_last', activation: Identifier | None = None, use_bias: bool = True,
        kernel_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        kernel_regularizer: Identifier | None = None, bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None, kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `Conv2DTranspose` layer and applies it to `inputs`."""
def conv3d(inputs: Any, filters: Any, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
        data_format: str | None = 'channels_last', dilation_rate: Any = 1, activation: Identifier | None = None,
        use_bias: bool = True, kernel_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        kernel_regularizer: Identifier | None = None, bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None, kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `Conv3D` layer and applies it to `inputs`."""
def conv3d_transpose(inputs: Any, filters: Any, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
        data_format: str | None = 'channels_last', activation: Identifier | None = None, use_bias: bool = True,
        kernel_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        kernel_regularizer: Identifier | None = None, bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None, kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `Conv3DTranspose` layer and applies it to `inputs`."""
def dense(inputs: Any, units: int, activation: Identifier | None = None, use_bias: bool = True,
        kernel_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        kernel_regularizer: Identifier | None = None, bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None, kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `Dense` layer and applies it to `inputs`."""
def max_pooling1d(inputs: Any, pool_size: Ints, strides: Ints, padding: str = 'valid',
        data_format: str = 'channels_last', name: Any = None) -> Any:
    """Makes a `MaxPooling1D` layer and applies it to `inputs`."""
def max_pooling2d(inputs: Any, pool_size: Ints, strides: Ints, padding: str = 'valid',
        data_format: str = 'channels_last', name: Any = None) -> Any:
    """Makes a `MaxPooling2D` layer and applies it to `inputs`."""
def max_pooling3d(inputs: Any, pool_size: Ints, strides: Ints, padding: str = 'valid',
        data_format: str = 'channels_last', name: Any = None) -> Any:
    """Makes a `MaxPooling3D` layer and applies it to `inputs`."""
def separable_conv1d(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
        data_format: str | None = 'channels_last', dilation_rate: Any = 1, depth_multiplier: int = 1,
        activation: Identifier | None = None, use_bias: bool = True, depthwise_initializer: Identifier | None = None,
        pointwise_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        depthwise_regularizer: Identifier | None = None, pointwise_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None, activity_regularizer: Identifier | None = None,
        depthwise_constraint: Identifier | None = None, pointwise_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `SeparableConv1D` layer and applies it to `inputs`."""
def separable_conv2d(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
        data_format: str | None = 'channels_last', dilation_rate: Any = 1, depth_multiplier: int = 1,
        activation: Identifier | None = None, use_bias: bool = True, depthwise_initializer: Identifier | None = None,
        pointwise_initializer: Identifier | None = None, bias_initializer: Identifier = 'zeros',
        depthwise_regularizer: Identifier | None = None, pointwise_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None, activity_regularizer: Identifier | None = None,
        depthwise_constraint: Identifier | None = None, pointwise_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None, trainable: Any = True, name: Any = None, reuse: Any = None) -> Any:
    """Makes a `SeparableConv2D` layer and applies it to `inputs`."""
