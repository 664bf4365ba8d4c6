"""Max and average pooling layers, in one to three dimensions."""

from __future__ import annotations

from typing import Any

from stillflow.api.layers import arguments
from stillflow.api.layers.base import Layer
from stillflow.api.layers.functional import function_of
from stillflow.api.layers.input_spec import InputSpec
from stillflow.api.public import tf
from stillflow.core.shapes import TensorShape


class _Pooling(Layer):
    rank: int
    _function: str  # its name in tf.nn

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = arguments.normalize_tuple(pool_size, self.rank, "pool_size")
        self.strides = arguments.normalize_tuple(strides, self.rank, "strides")
        self.padding = arguments.normalize_padding(padding)
        self.data_format = arguments.normalize_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _pool(self, inputs: Any, data_format: str) -> Any:
        extra = [1] * (self.rank == 1)
        window, strides = (
            arguments.arrange(data_format, 1, [*each, *extra], 1) for each in (self.pool_size, self.strides)
        )
        op_format = arguments.convert_data_format(data_format, len(window))
        return getattr(tf.nn, self._function)(inputs, window, strides, self.padding.upper(), op_format)

    def call(self, inputs: Any) -> Any:
        if self.rank == 1:
            axis = arguments.spatial_axes(self.data_format, 2)[-1]
            return tf.squeeze(self._pool(tf.expand_dims(inputs, axis), self.data_format), axis)
        if self.rank == 3 and self.data_format == "channels_first":
            return tf.transpose(self._pool(tf.transpose(inputs, (0, 2, 3, 4, 1)), "channels_last"), (0, 4, 1, 2, 3))
        return self._pool(inputs, self.data_format)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        extents = TensorShape(input_shape).as_list()
        for axis, window, stride in zip(
            arguments.spatial_axes(self.data_format, self.rank), self.pool_size, self.strides
        ):
            extents[axis] = arguments.conv_output_length(extents[axis], window, self.padding, stride)
        return TensorShape(extents)


class MaxPooling1D(_Pooling):
    rank, _function = 1, "max_pool"


class MaxPooling2D(_Pooling):
    rank, _function = 2, "max_pool"


class MaxPooling3D(_Pooling):
    rank, _function = 3, "max_pool3d"


class AveragePooling1D(_Pooling):
    rank, _function = 1, "avg_pool"


class AveragePooling2D(_Pooling):
    rank, _function = 2, "avg_pool"


class AveragePooling3D(_Pooling):
    rank, _function = 3, "avg_pool3d"


max_pooling1d = function_of(MaxPooling1D, "max_pooling1d", has_variables=False)
max_pooling2d = function_of(MaxPooling2D, "max_pooling2d", has_variables=False)
max_pooling3d = function_of(MaxPooling3D, "max_pooling3d", has_variables=False)
average_pooling1d = function_of(AveragePooling1D, "average_pooling1d", has_variables=False)
average_pooling2d = function_of(AveragePooling2D, "average_pooling2d", has_variables=False)
average_pooling3d = function_of(AveragePooling3D, "average_pooling3d", has_variables=False)
