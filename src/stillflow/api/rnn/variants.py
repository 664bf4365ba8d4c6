"""Further cells of `tf.contrib.rnn`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.math.elementwise import sigmoid, tanh
from stillflow.api.public import tf
from stillflow.api.rnn.base import LayerRNNCell, LSTMSizes, LSTMStateTuple, RNNCell, UnitSizes, input_depth
from stillflow.api.rnn.projections import project
from stillflow.core.kinds import FloatLike, InitializerLike, Nest, Reuse, ScopeLike, TensorFunction
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class LayerNormBasicLSTMCell(LSTMSizes, RNNCell):
    """`input_size` is a leftover: the inputs' own shape decides."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: object = None,
        activation: TensorFunction = tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: FloatLike = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Reuse | None = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_starts = layer_norm, {"gamma": norm_gain, "beta": norm_shift}
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def _norm(self, x: Tensor, scope: str) -> Tensor:
        if not self._layer_norm:
            return x
        with tf.variable_scope(scope):
            for name, start in self._norm_starts.items():
                tf.get_variable(name, x.shape[-1:], x.dtype, tf.constant_initializer(start))
        return tf.contrib.layers.layer_norm(x, reuse=True, scope=scope)

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        joined, width = tf.concat([inputs, state[1]], 1), 4 * self._num_units
        totals = tf.matmul(joined, tf.get_variable("kernel", [joined.shape[-1], width], joined.dtype))
        if not self._layer_norm:
            totals = tf.nn.bias_add(totals, tf.get_variable("bias", [width], joined.dtype))
        admit, new, keep, emit = map(self._norm, tf.split(totals, 4, 1), ("input", "transform", "forget", "output"))
        new = self._activation(new)
        if not isinstance(self._keep_prob, float) or self._keep_prob < 1:
            new = tf.nn.dropout(new, self._keep_prob, seed=self._seed)
        memory = self._norm(state[0] * sigmoid(keep + self._forget_bias) + sigmoid(admit) * new, "state")
        output = self._activation(memory) * sigmoid(emit)
        return output, LSTMStateTuple(memory, output)


class NASCell(LSTMSizes, LayerRNNCell):
    """The cell that Zoph and Le's architecture search found: a tree over eight gates."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Reuse | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units, self._num_proj, self._use_bias = num_units, num_proj, use_bias

    def build(self, inputs_shape: Nest) -> None:
        width = 8 * self._num_units
        self.recurrent_kernel = self.add_variable("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_variable("kernel", [input_depth(inputs_shape), width])
        if self._use_bias:
            self.bias = self.add_variable("bias", [width], initializer=tf.zeros_initializer())
        if self._num_proj:
            self.projection_weights = self.add_variable("projection_weights", [self._num_units, self._num_proj])
        self.built = True

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        past, present = tf.matmul(state[1], self.recurrent_kernel), tf.matmul(inputs, self.kernel)
        past = tf.split(tf.nn.bias_add(past, self.bias) if self._use_bias else past, 8, 1)
        squashes = (sigmoid, tf.nn.relu) * 2 + (tanh, sigmoid) * 2
        gates = [
            squash(x * h if index == 3 else x + h)
            for index, (squash, x, h) in enumerate(zip(squashes, tf.split(present, 8, 1), past))
        ]
        a, b = tanh(gates[0] * gates[1]), tanh(gates[2] + gates[3])
        c, d = tanh(gates[4] * gates[5]), sigmoid(gates[6] + gates[7])
        memory = tanh(a + state[0]) * b
        output = tanh(memory * tanh(c + d))
        if self._num_proj:
            output = tf.matmul(output, self.projection_weights)
        return output, LSTMStateTuple(memory, output)


class UGRNNCell(UnitSizes, RNNCell):
    """A plain cell with one gate, which chooses between the old state and the new."""

    def __init__(
        self,
        num_units: int,
        initializer: InitializerLike | None = None,
        forget_bias: float = 1.0,
        activation: TensorFunction = tanh,
        reuse: Reuse | None = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._initializer = num_units, initializer
        self._forget_bias, self._activation = forget_bias, activation

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        with tf.variable_scope(tf.get_variable_scope(), initializer=self._initializer):
            keep, new = tf.split(project(self, "_gates", tf.concat([inputs, state], 1), 2 * self._num_units), 2, 1)
            new, keep = self._activation(new), sigmoid(keep + self._forget_bias)
            output = keep * state + (1.0 - keep) * new
        return output, output


class ConvLSTMCell(RNNCell):
    """An LSTM whose gates are convolutions."""

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        if conv_ndims != len(input_shape) - 1 or initializers is not None:
            raise ValueError(
                f"input_shape needs {conv_ndims + 1} entries, and initializers come from the variable scope."
            )
        self._input_shape, self._channels, self._kernel_shape = list(input_shape), output_channels, list(kernel_shape)
        self._use_bias, self._skip_connection, self._forget_bias = use_bias, skip_connection, forget_bias

    @property
    def state_size(self) -> Nest:
        return LSTMStateTuple(*[TensorShape([*self._input_shape[:-1], self._channels])] * 2)

    @property
    def output_size(self) -> Nest:
        return TensorShape([*self._input_shape[:-1], self._channels + self._input_shape[-1] * self._skip_connection])

    def call(self, inputs: Nest, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        axis, width = len(self._input_shape), 4 * self._channels
        depth = inputs.shape[-1].value + state[1].shape[-1].value
        kernel = tf.get_variable("kernel", [*self._kernel_shape, depth, width], inputs.dtype)
        convolve = (tf.nn.conv1d, tf.nn.conv2d, tf.nn.conv3d)[axis - 2]
        totals = convolve(tf.concat([inputs, state[1]], axis), kernel, [1] * (axis + 1), "SAME")
        if self._use_bias:
            totals += tf.get_variable("biases", [width], inputs.dtype, tf.constant_initializer(0.0))
        admit, new, keep, emit = tf.split(totals, 4, axis)
        memory = sigmoid(keep + self._forget_bias) * state[0] + sigmoid(admit) * tanh(new)
        output = tanh(memory) * sigmoid(emit)
        if self._skip_connection:
            output = tf.concat([output, inputs], -1)
        return output, LSTMStateTuple(memory, output)


class Conv1DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` for steps of the shape [batch, width, channels]."""

    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` for steps of the shape [batch, height, width, channels]."""

    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` for steps of the shape [batch, depth, height, width, channels]."""

    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
