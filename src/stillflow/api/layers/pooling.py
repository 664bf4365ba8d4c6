"""Max and average pooling layers, in one to three dimensions."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras.layers import pooling as keras
from stillflow.api.layers.base import Layer
from stillflow.api.layers.signatures import function_of
from stillflow.core.kinds import Ints


class _Strided(keras.Pooling, Layer):
    def __init__(
        self,
        pool_size: Ints,
        strides: Ints,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        if strides is None:
            raise ValueError("`strides` must be an integer or a tuple of integers, not None.")
        super().__init__(pool_size, strides, padding, data_format, name=name, **kwargs)


class MaxPooling1D(keras.MaxPooling1D, _Strided):
    """The maximum of each window of steps."""


class MaxPooling2D(keras.MaxPooling2D, _Strided):
    """The maximum of each window of pixels."""


class MaxPooling3D(keras.MaxPooling3D, _Strided):
    """The maximum of each window of voxels."""


class AveragePooling1D(keras.AveragePooling1D, _Strided):
    """The mean of each window of steps."""


class AveragePooling2D(keras.AveragePooling2D, _Strided):
    """The mean of each window of pixels."""


class AveragePooling3D(keras.AveragePooling3D, _Strided):
    """The mean of each window of voxels."""


max_pooling1d = function_of(MaxPooling1D, "max_pooling1d", has_variables=False)
max_pooling2d = function_of(MaxPooling2D, "max_pooling2d", has_variables=False)
max_pooling3d = function_of(MaxPooling3D, "max_pooling3d", has_variables=False)
average_pooling1d = function_of(AveragePooling1D, "average_pooling1d", has_variables=False)
average_pooling2d = function_of(AveragePooling2D, "average_pooling2d", has_variables=False)
average_pooling3d = function_of(AveragePooling3D, "average_pooling3d", has_variables=False)
