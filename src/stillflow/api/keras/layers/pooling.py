"""Max and average pooling layers, over windows or over everything, in one to three dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.layers import arguments
from stillflow.api.public import tf
from stillflow.core.kinds import Nest, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class Pooling(Layer):
    """Reduces each window to one value. The windows are side by side unless `strides` says otherwise."""

    _config: tuple[str, ...] = ("pool_size", "padding", "strides", "data_format")
    rank: int
    _mode: str

    def __init__(
        self,
        pool_size: int | Sequence[int] = 2,
        strides: int | Sequence[int] | None = None,
        padding: str = "valid",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.pool_size = arguments.normalize_tuple(pool_size, self.rank, "pool_size")
        self.strides = arguments.normalize_tuple(pool_size if strides is None else strides, self.rank, "strides")
        self.padding = arguments.normalize_padding(padding)
        self.data_format = arguments.normalize_data_format(data_format or ("channels_last" if self.rank == 1 else None))
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """Each spatial extent becomes the number of windows."""
        extents = TensorShape(input_shape).as_list()
        axes = arguments.spatial_axes(self.data_format, self.rank)
        for axis, window, stride in zip(axes, self.pool_size, self.strides):
            extents[axis] = arguments.conv_output_length(extents[axis], window, self.padding, stride)
        return TensorShape(extents)


class Pooling1D(Pooling):
    """Pools sequences."""

    rank, _config = 1, ("strides", "pool_size", "padding", "data_format")

    def call(self, inputs: Tensor) -> Tensor:
        """Pools them as images of one column."""
        axis = arguments.spatial_axes(self.data_format, 2)[-1]
        window, strides = (*self.pool_size, 1), (*self.strides, 1)
        column = K.pool2d(tf.expand_dims(inputs, axis), window, strides, self.padding, self.data_format, self._mode)
        return tf.squeeze(column, axis)


class Pooling2D(Pooling):
    """Pools images."""

    rank = 2

    def call(self, inputs: Tensor) -> Tensor:
        """Pools them in their own format."""
        window, strides = (arguments.arrange(self.data_format, 1, each, 1) for each in (self.pool_size, self.strides))
        pool = tf.nn.max_pool if self._mode == "max" else tf.nn.avg_pool
        return pool(inputs, window, strides, self.padding.upper(), arguments.convert_data_format(self.data_format, 4))


class Pooling3D(Pooling):
    """Pools volumes."""

    rank = 3

    def call(self, inputs: Tensor) -> Tensor:
        """Pools them with the channels last."""
        return K.pool3d(inputs, self.pool_size, self.strides, self.padding, self.data_format, self._mode)


class MaxPooling1D(Pooling1D):
    """The maximum of each window of steps."""

    _mode = "max"


class MaxPooling2D(Pooling2D):
    """The maximum of each window of pixels."""

    _mode = "max"


class MaxPooling3D(Pooling3D):
    """The maximum of each window of voxels."""

    _mode = "max"


class AveragePooling1D(Pooling1D):
    """The mean of each window of steps."""

    _mode = "avg"


class AveragePooling2D(Pooling2D):
    """The mean of each window of pixels."""

    _mode = "avg"


class AveragePooling3D(Pooling3D):
    """The mean of each window of voxels."""

    _mode = "avg"


class _GlobalPooling(Layer):
    _config = ("data_format",)
    rank: int
    _mode: str

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = arguments.normalize_data_format(data_format or ("channels_last" if self.rank == 1 else None))
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def call(self, inputs: Tensor) -> Tensor:
        """Reduces the spatial axes."""
        axes = list(arguments.spatial_axes(self.data_format, self.rank))
        return (K.max if self._mode == "max" else K.mean)(inputs, axes if self.rank > 1 else axes[0])

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The batch and the channels are left."""
        shape = TensorShape(input_shape)
        return TensorShape([shape[0], shape[1 if self.data_format == "channels_first" else -1]])


class GlobalAveragePooling1D(_GlobalPooling):
    """The mean over the steps that are not masked."""

    rank, _mode = 1, "avg"

    def __init__(self, data_format: str | None = "channels_last", **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.supports_masking = True

    def call(self, inputs: Tensor, mask: Nest = None) -> Tensor:
        """Averages."""
        if mask is None:
            return super().call(inputs)
        (axis,) = arguments.spatial_axes(self.data_format, 1)
        weights = tf.expand_dims(tf.cast(mask, inputs.dtype), 3 - axis)
        return tf.reduce_sum(inputs * weights, axis) / tf.reduce_sum(weights, axis)

    def compute_mask(self, inputs: Tensor, mask: Nest = None) -> None:
        """No steps are left to mask."""


class GlobalAveragePooling2D(_GlobalPooling):
    """The mean of each channel of an image."""

    rank, _mode = 2, "avg"


class GlobalAveragePooling3D(_GlobalPooling):
    """The mean of each channel of a volume."""

    rank, _mode = 3, "avg"


class GlobalMaxPooling1D(_GlobalPooling):
    """The maximum of each channel of a sequence."""

    rank, _mode = 1, "max"


class GlobalMaxPooling2D(_GlobalPooling):
    """The maximum of each channel of an image."""

    rank, _mode = 2, "max"


class GlobalMaxPooling3D(_GlobalPooling):
    """The maximum of each channel of a volume."""

    rank, _mode = 3, "max"
