"""Layers that look through windows as convolutions do, with other weights at each position."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.layers import arguments
from stillflow.api.keras.layers.convolution import Conv, Extents
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class _LocallyConnected(Conv):
    """`implementation` says how the kernel is stored: 1 by window, 2 as a masked full matrix, 3 as a sparse one."""

    _config = (*(name for name in Conv._config if name != "dilation_rate"), "implementation")

    def __init__(
        self,
        filters: int,
        kernel_size: Extents,
        strides: Extents = 1,
        padding: str = "valid",
        data_format: str | None = None,
        activation: Identifier | None = None,
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        implementation: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(self.rank, filters, kernel_size, strides, padding, data_format, 1, **kwargs)
        if implementation not in (1, 2, 3):
            raise ValueError(f"implementation is 1, 2 or 3, not {implementation!r}.")
        if self.padding != "valid" and (implementation == 1 or self.padding != "same"):
            raise ValueError(f"padding is 'valid', or with implementation 2 or 3 also 'same', not {padding!r}.")
        self._keep(locals())
        self.use_bias, self.implementation = use_bias, implementation

    def _connections(self, lengths: list[int], channels: int) -> np.ndarray:
        """Whether each element of an input sample reaches each of an output sample: input axes, then output axes."""
        along_axes = []
        for axis, (length, window, stride) in enumerate(zip(lengths, self.kernel_size, self.strides)):
            starts = np.arange(self._positions[axis]) * stride - window // 2 * (self.padding == "same")
            offsets = np.arange(length)[:, None] - starts
            along_axes.append((offsets >= 0) & (offsets < window))
        spatial = reduce(np.logical_and.outer, along_axes).transpose(
            [*range(0, 2 * self.rank, 2), *range(1, 2 * self.rank, 2)]
        )
        is_first = self.data_format == "channels_first"
        linked = np.expand_dims(spatial, (0, self.rank + 1) if is_first else (self.rank, 2 * self.rank + 1))
        inputs = arguments.arrange(self.data_format, 1, lengths, channels)[1:]
        return np.broadcast_to(
            linked, (*inputs, *arguments.arrange(self.data_format, 1, self._positions, self.filters)[1:])
        )

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the kernel, and a bias for each position and filter."""
        channels, extents = self._fix_channels(input_shape), TensorShape(input_shape).as_list()
        lengths = [extents[axis] for axis in arguments.spatial_axes(self.data_format, self.rank)]
        if None in lengths:
            raise ValueError(f"A locally connected layer needs to know all spatial extents, unlike in {input_shape}.")
        self._positions = tuple(self._output_length(length, axis) for axis, length in enumerate(lengths))
        stored: tuple[int, ...] = (math.prod(self._positions), math.prod(self.kernel_size) * channels, self.filters)
        if self.implementation == 2:
            self.kernel_mask = self._connections(lengths, channels)
            stored = self.kernel_mask.shape
        self.kernel_shape = stored
        if self.implementation == 3:
            matrix = self._connections(lengths, channels).reshape(math.prod(lengths) * channels, -1).T
            self.kernel_idxs, self.kernel_shape = np.argwhere(matrix), matrix.shape
            stored = (len(self.kernel_idxs),)
        self.kernel = self._add_configured_weight("kernel", stored)
        self._add_bias(*self._positions, self.filters)

    def _by_matrix(self, inputs: Tensor) -> Tensor:
        rows = tf.reshape(inputs, (tf.shape(inputs)[0], -1))
        sample = self.compute_output_shape(inputs.shape).as_list()[1:]
        if self.implementation == 2:
            masked = self.kernel * self.kernel_mask.astype(self._compute_dtype)
            products = tf.matmul(rows, tf.reshape(masked, (-1, math.prod(sample))))
        else:
            matrix = tf.SparseTensor(self.kernel_idxs, self.kernel, self.kernel_shape)
            products = tf.transpose(tf.sparse_tensor_dense_matmul(matrix, rows, adjoint_b=True))
        return tf.reshape(products, [tf.shape(products)[0], *sample])

    def call(self, inputs: Tensor) -> Tensor:
        """Multiplies each window by its own weights."""
        if self.implementation == 1:
            outputs = K.local_conv(
                inputs, self.kernel, self.kernel_size, self.strides, self._positions, self.data_format
            )
        else:
            outputs = self._by_matrix(inputs)
        return self._activate(K.bias_add(outputs, self.bias, self.data_format) if self.use_bias else outputs)


class LocallyConnected1D(_LocallyConnected):
    """Like `Conv1D`, without sharing weights between steps."""

    rank = 1

    @property
    def output_length(self) -> int:
        """The number of steps in the output, once the layer is built."""
        return self._positions[0]


class LocallyConnected2D(_LocallyConnected):
    """Like `Conv2D`, without sharing weights between pixels."""

    rank = 2

    @property
    def output_row(self) -> int:
        """The height of the output, once the layer is built."""
        return self._positions[0]

    @property
    def output_col(self) -> int:
        """The width of the output, once the layer is built."""
        return self._positions[1]
