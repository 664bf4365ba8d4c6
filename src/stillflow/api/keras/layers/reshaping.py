"""Layers that rearrange, repeat, pad or crop values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.layers import arguments
from stillflow.api.public import tf
from stillflow.core.kinds import Ints, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class Reshape(Layer):
    """Gives each sample another shape, in which one extent may be -1."""

    _config = ("target_shape",)

    def __init__(self, target_shape: Sequence[Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_shape = tuple(target_shape)

    def call(self, inputs: Tensor) -> Tensor:
        """Reshapes."""
        return tf.reshape(inputs, (tf.shape(inputs)[0], *self.target_shape))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The target shape, with -1 worked out if it can be."""
        batch, *extents = TensorShape(input_shape).as_list()
        target, rest = [int(each) for each in self.target_shape], None
        if None not in extents:
            size, fixed = math.prod(extents), math.prod(each for each in target if each >= 0)
            rest = size // fixed if fixed and target.count(-1) == 1 else 1
            if rest * fixed != size or target.count(-1) > 1:
                raise ValueError(f"Samples of the shape {tuple(extents)} cannot be reshaped to {self.target_shape}.")
        return TensorShape([batch, *(rest if each < 0 else each for each in target)])


class Permute(Layer):
    """Reorders the axes after the batch axis, which `dims` counts from 1."""

    _config = ("dims",)

    def __init__(self, dims: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if sorted(dims) != list(range(1, len(dims) + 1)):
            raise ValueError(f"dims must hold each number from 1 to {len(dims)} once, unlike {dims}.")
        self.dims = tuple(dims)
        self.input_spec = InputSpec(ndim=len(dims) + 1)

    def call(self, inputs: Tensor) -> Tensor:
        """Transposes."""
        return tf.transpose(inputs, (0, *self.dims))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The extents in their new order."""
        return TensorShape([TensorShape(input_shape)[axis] for axis in (0, *self.dims)])


class Flatten(Layer):
    """Makes a vector of each sample. Channels that come first are moved last before that."""

    _config = ("data_format",)

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = arguments.normalize_data_format(data_format)
        self.input_spec = InputSpec(min_ndim=1)

    def call(self, inputs: Tensor) -> Tensor:
        """Flattens."""
        rank = len(inputs.shape)
        if self.data_format == "channels_first" and rank > 1:
            inputs = tf.transpose(inputs, [0, *range(2, rank), 1])
        outputs = tf.reshape(inputs, (inputs.shape[0].value or tf.shape(inputs)[0], -1))
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The batch's extent, and the product of the others."""
        batch, *rest = TensorShape(input_shape).as_list()
        return TensorShape([batch, math.prod(rest) if all(rest) else None])


class RepeatVector(Layer):
    """Makes a sequence of `n` equal steps from each vector."""

    _config = ("n",)

    def __init__(self, n: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n = n
        self.input_spec = InputSpec(ndim=2)

    def call(self, inputs: Tensor) -> Tensor:
        """Repeats."""
        return K.repeat(inputs, self.n)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """An axis of `n` goes in the middle."""
        batch, depth = TensorShape(input_shape).as_list()
        return TensorShape([batch, self.n, depth])


class _Resizing(Layer):
    """Changes the extents of the spatial axes alone."""

    rank: int

    def __init__(self, data_format: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = arguments.normalize_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _resized(self, extent: int, index: int) -> int:
        raise NotImplementedError

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The shape with its known spatial extents changed."""
        extents = TensorShape(input_shape).as_list()
        for index, axis in enumerate(arguments.spatial_axes(self.data_format, self.rank)):
            extents[axis] = None if extents[axis] is None else self._resized(extents[axis], index)
        return TensorShape(extents)


class UpSampling1D(_Resizing):
    """Repeats each step `size` times."""

    rank, _config = 1, ("size",)

    def __init__(self, size: int = 2, **kwargs: Any) -> None:
        super().__init__("channels_last", **kwargs)
        self.size = int(size)

    def _resized(self, extent: int, index: int) -> int:
        return extent * self.size

    def call(self, inputs: Tensor) -> Tensor:
        """Repeats."""
        return K.repeat_elements(inputs, self.size, 1)


class _UpSampling(_Resizing):
    def __init__(self, size: int | Sequence[int] = 2, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.size = arguments.normalize_tuple(size, self.rank, "size")

    def _resized(self, extent: int, index: int) -> int:
        return extent * self.size[index]


class UpSampling2D(_UpSampling):
    """Enlarges images by whole factors."""

    rank, _config = 2, ("size", "data_format", "interpolation")

    def __init__(
        self,
        size: int | Sequence[int] = (2, 2),
        data_format: str | None = None,
        interpolation: str = "nearest",
        **kwargs: Any,
    ) -> None:
        super().__init__(size, data_format, **kwargs)
        self.interpolation = arguments.one_of("interpolation", interpolation, "nearest", "bilinear")

    def call(self, inputs: Tensor) -> Tensor:
        """Enlarges."""
        return K.resize_images(inputs, self.size[0], self.size[1], self.data_format, self.interpolation)


class UpSampling3D(_UpSampling):
    """Enlarges volumes by whole factors."""

    rank, _config = 3, ("size", "data_format")

    def call(self, inputs: Tensor) -> Tensor:
        """Enlarges."""
        return K.resize_volumes(inputs, self.size[0], self.size[1], self.size[2], self.data_format)


def _margins(given: Any, rank: int, name: str) -> Any:
    """What goes before and after: one pair in one dimension, and otherwise a pair for each axis."""
    if rank == 1:
        return arguments.normalize_tuple(given, 2, name)
    each_axis = [given] * rank if hasattr(given, "__index__") and not hasattr(given, "__len__") else given
    if not hasattr(each_axis, "__len__") or len(each_axis) != rank:
        raise ValueError(f"`{name}` must be an integer, or {rank} integers or pairs of them, not {given!r}.")
    return tuple(arguments.normalize_tuple(each, 2, name) for each in each_axis)


class _ZeroPadding(_Resizing):
    _config: tuple[str, ...] = ("padding", "data_format")

    def __init__(self, padding: int | Sequence[Ints] = 1, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.padding = _margins(padding, self.rank, "padding")

    @property
    def _pairs(self) -> Any:
        return [self.padding] if self.rank == 1 else self.padding

    def _resized(self, extent: int, index: int) -> int:
        return extent + sum(self._pairs[index])

    def call(self, inputs: Tensor) -> Tensor:
        """Pads."""
        return tf.pad(inputs, arguments.arrange(self.data_format, (0, 0), self._pairs, (0, 0)))


class ZeroPadding1D(_ZeroPadding):
    """Adds steps of zeros before and after a sequence."""

    rank, _config = 1, ("padding",)

    def __init__(self, padding: Ints = 1, **kwargs: Any) -> None:
        super().__init__(padding, "channels_last", **kwargs)


class ZeroPadding2D(_ZeroPadding):
    """Adds a border of zeros to images."""

    rank = 2


class ZeroPadding3D(_ZeroPadding):
    """Adds a border of zeros to volumes."""

    rank = 3


class _Cropping(_Resizing):
    _config: tuple[str, ...] = ("cropping", "data_format")

    def __init__(self, cropping: int | Sequence[Ints] = 1, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.cropping = _margins(cropping, self.rank, "cropping")

    @property
    def _pairs(self) -> Any:
        return [self.cropping] if self.rank == 1 else self.cropping

    def _resized(self, extent: int, index: int) -> int:
        return max(extent - sum(self._pairs[index]), 0)

    def call(self, inputs: Tensor) -> Tensor:
        """Crops."""
        kept = [slice(before, -after or None) for before, after in self._pairs]
        return inputs[tuple(arguments.arrange(self.data_format, slice(None), kept, slice(None)))]


class Cropping1D(_Cropping):
    """Cuts steps off both ends of a sequence."""

    rank, _config = 1, ("cropping",)

    def __init__(self, cropping: Ints = (1, 1), **kwargs: Any) -> None:
        super().__init__(cropping, "channels_last", **kwargs)


class Cropping2D(_Cropping):
    """Cuts a border off images."""

    rank = 2

    def __init__(self, cropping: int | Sequence[Ints] = 0, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(cropping, data_format, **kwargs)


class Cropping3D(_Cropping):
    """Cuts a border off volumes."""

    rank = 3
