"""An LSTM over sequences of images, whose products are convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.layers.arguments import (
    conv_output_length,
    normalize_data_format,
    normalize_padding,
    normalize_tuple,
)
from stillflow.api.keras.recurrent.cell_base import GatedCell, forget_bias_initializer, state_sizes
from stillflow.api.keras.recurrent.cells import StepResult
from stillflow.api.keras.recurrent.rnn import RNN
from stillflow.api.keras.recurrent.standard import OwnCellRNN
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, Identifier, Nest
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor


class ConvLSTM2DCell(GatedCell):
    """One step of `ConvLSTM2D`."""

    _config = (
        *GatedCell._config,
        *("filters", "kernel_size", "strides", "padding", "data_format", "dilation_rate"),
        *("recurrent_activation", "unit_forget_bias"),
    )

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] = (1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: int | Sequence[int] = (1, 1),
        activation: Identifier | None = "tanh",
        recurrent_activation: Identifier | None = "hard_sigmoid",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Identifier | None = None,
        recurrent_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        recurrent_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._set_up(locals())
        self.filters, self.state_size, self.unit_forget_bias = filters, (filters, filters), unit_forget_bias
        self.kernel_size = normalize_tuple(kernel_size, 2, "kernel_size")
        self.strides = normalize_tuple(strides, 2, "strides")
        self.dilation_rate = normalize_tuple(dilation_rate, 2, "dilation_rate")
        self.padding = normalize_padding(padding)
        self.data_format = normalize_data_format(data_format or K.image_data_format())

    def _channel_axis(self) -> int:
        return 1 if self.data_format == "channels_first" else 3

    def build(self, input_shape: Nest) -> None:
        rows, columns = (*self.kernel_size, as_shape(input_shape).as_list()[self._channel_axis()]), 4 * self.filters
        self.kernel_shape = (*rows, columns)
        initializer = forget_bias_initializer(self, self.filters)
        self._add_weights(rows, (*self.kernel_size, self.filters), columns, initializer=initializer)

    def input_conv(self, x: Tensor, w: Any, b: Any = None, padding: str = "valid") -> Tensor:
        """The convolution that the inputs go through."""
        sums = K.conv2d(x, w, self.strides, padding, self.data_format, self.dilation_rate)
        return sums if b is None else K.bias_add(sums, b, self.data_format)

    def recurrent_conv(self, x: Tensor, w: Any) -> Tensor:
        """The convolution that the state goes through, which keeps its size."""
        return K.conv2d(x, w, (1, 1), "same", self.data_format)

    def _sums(self, x: Tensor, h: Tensor, kernel: Any, recurrent_kernel: Any, bias: Any) -> Tensor:
        return self.input_conv(x, kernel, bias, self.padding) + self.recurrent_conv(h, recurrent_kernel)

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: BoolLike | None = None) -> StepResult:
        whole = self.kernel, self.recurrent_kernel, self.bias
        seen = self._dropped(inputs, states[0], training, 4, 4)
        quarters = [[None] * 4 if each is None else tf.split(each, 4, len(each.shape) - 1) for each in whole]
        sums = list(map(self._sums, *seen, *quarters))
        if not self._drops():
            with self._faster():
                sums = tf.split(self._sums(inputs, states[0], *whole), 4, self._channel_axis())
        admit, keep = self.recurrent_activation(sums[0]), self.recurrent_activation(sums[1])
        memory = keep * states[1] + admit * self.activation(sums[2])
        output = self.recurrent_activation(sums[3]) * self.activation(memory)
        return output, [output, memory]


class ConvRNN2D(RNN):
    """Runs a convolutional cell, whose `state_size` counts channels, over a sequence of images."""

    _bounds_its_loop = True

    def __init__(self, cell: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(cell, list | tuple):
            raise TypeError("Convolutional cells cannot be stacked in one layer; use one layer for each.")
        super().__init__(cell, *args, **kwargs)
        if self.unroll:
            raise TypeError("A convolutional recurrent layer cannot be unrolled; pass unroll=False.")

    def _state_extents(self, step_shape: Any) -> list[TensorShape]:
        cell, first = self.cell, self.cell.data_format == "channels_first"
        windows = zip(step_shape[2:] if first else step_shape[1:3], cell.kernel_size, cell.strides, cell.dilation_rate)
        image = [conv_output_length(size, width, cell.padding, stride, rate) for size, width, stride, rate in windows]
        return [TensorShape([channels, *image] if first else [*image, channels]) for channels in state_sizes(cell)]

    def _output_extents(self, step_shape: Any) -> list[TensorShape]:
        return self._state_extents(step_shape)[:1]

    def get_initial_state(self, inputs: Nest) -> list[Any]:
        """Zeros of the size that the inputs' convolution gives."""
        blank, cell = K.sum(K.zeros_like(inputs), axis=int(not self.time_major)), self.cell
        kernel = tf.zeros((*cell.kernel_shape[:-1], cell.filters), blank.dtype)
        return [cell.input_conv(blank, kernel, padding=cell.padding)] * len(state_sizes(cell))


class ConvLSTM2D(OwnCellRNN, ConvRNN2D, cell=ConvLSTM2DCell):
    """An LSTM over images, in which the inputs and the state are convolved."""

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] = (1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: int | Sequence[int] = (1, 1),
        activation: Identifier | None = "tanh",
        recurrent_activation: Identifier | None = "hard_sigmoid",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Identifier | None = None,
        recurrent_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        recurrent_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        return_sequences: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals(), rank=5)
