"""Cells that are one op for a step, or for a whole sequence."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.layers.base import Layer
from stillflow.api.public import tf
from stillflow.api.rnn.base import LayerRNNCell, LSTMSizes, LSTMStateTuple, UnitSizes, extent_of, input_depth
from stillflow.core.kinds import DTypeLike, Nest, Reuse, TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class _BlockLSTM(Layer):
    """The variables are those of an `LSTMCell`."""

    def __init__(
        self, rank: int, units: int, forget_bias: float, cell_clip: float | None, use_peephole: bool, **rest: Any
    ) -> None:
        super().__init__(**rest)
        self.input_spec, self._num_units = InputSpec(ndim=rank), units
        clip = -1 if cell_clip is None else cell_clip
        self._attrs = {"forget_bias": forget_bias, "cell_clip": clip, "use_peephole": use_peephole}

    def build(self, inputs_shape: Nest) -> None:
        units, gates = self._num_units, "ifo" if self._attrs["use_peephole"] else ""
        self._kernel = self.add_variable("kernel", [input_depth(inputs_shape) + units, 4 * units])
        self._bias = self.add_variable("bias", [4 * units], initializer=tf.constant_initializer(0.0))
        self._peepholes = [self.add_variable(f"w_{gate}_diag", [units]) for gate in gates]
        self.built = True

    def _parameters(self) -> list[Any]:
        return [self._kernel, *(self._peepholes or [tf.zeros([self._num_units], self.dtype)] * 3), self._bias]


class LSTMBlockCell(LSTMSizes, _BlockLSTM, LayerRNNCell):
    """An LSTM step as a single op, with the variables of `LSTMCell` and no projection. The state is (c, h)."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: DTypeLike | None = None,
        reuse: Reuse | None = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(2, num_units, forget_bias, cell_clip, use_peephole, _reuse=reuse, dtype=dtype, name=name)

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        memory, output = state
        step = raw.LSTMBlockCell(inputs, memory, output, *self._parameters(), **self._attrs)
        return step.h, LSTMStateTuple(step.cs, step.h)


class LSTMBlockFusedCell(_BlockLSTM):
    """Takes a whole time-major sequence."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Reuse | None = None,
        dtype: DTypeLike | None = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(3, num_units, forget_bias, cell_clip, use_peephole, _reuse=reuse, dtype=dtype, name=name)

    @property
    def num_units(self) -> int:
        """The width of the output and of each part of the state."""
        return self._num_units

    def call(
        self,
        inputs: Nest,
        initial_state: Nest = None,
        dtype: DTypeLike | None = None,
        sequence_length: TensorLike | None = None,
    ) -> tuple[Nest, Nest]:
        rows, steps = extent_of(inputs, 1), extent_of(inputs, 0)
        if initial_state is None:
            if dtype is None:
                raise ValueError("The zero state needs a type: pass dtype=tf.float32, or an initial_state.")
            initial_state = [tf.zeros(tf.stack([rows, self._num_units]), dtype)] * 2
        # The seeds of later ops count these, so they are TensorFlow's, in its order.
        lengths = None if sequence_length is None else tf.convert_to_tensor(sequence_length)
        longest, parameters = extent_of(inputs, 0), self._parameters()
        longest = tf.cast(longest if lengths is None else tf.reduce_max(lengths), tf.int64)
        run = raw.BlockLSTM(longest, inputs, *initial_state, *parameters, **self._attrs)
        if lengths is None:
            return run.h, LSTMStateTuple(run.cs[-1], run.h[-1])
        mask = tf.transpose(tf.sequence_mask(lengths, steps, run.h.dtype), [1, 0])
        outputs = run.h * tf.tile(tf.expand_dims(mask, [-1]), [1, 1, self._num_units])
        pairs = zip(initial_state, (run.cs, outputs))
        histories = [tf.concat([tf.expand_dims(first, [0]), rest], 0) for first, rest in pairs]
        last = (tf.gather_nd(each, tf.stack([tf.cast(lengths, tf.int32), tf.range(rows)], 1)) for each in histories)
        return outputs, LSTMStateTuple(*last)


class GRUBlockCell(UnitSizes, LayerRNNCell):
    """A GRU step as a single op. `cell_size` is the older name of `num_units`."""

    _names = (("w_ru", "b_ru"), ("w_c", "b_c"))

    def __init__(
        self, num_units: Any = None, cell_size: Any = None, reuse: Reuse | None = None, name: str = "gru_cell"
    ) -> None:
        super().__init__(_reuse=reuse, name=name)
        if (num_units is None) == (cell_size is None):
            raise ValueError("Give num_units, or its old name cell_size, but not both.")
        self.input_spec, self._num_units = InputSpec(ndim=2), num_units or cell_size

    def build(self, input_shape: Any) -> None:
        rows, self._kernels, self._biases = input_depth(input_shape) + self._num_units, [], []
        for (kernel, bias), width, start in zip(self._names, (2 * self._num_units, self._num_units), (1.0, 0.0)):
            self._kernels.append(self.add_variable(kernel, [rows, width]))
            self._biases.append(self.add_variable(bias, [width], initializer=tf.constant_initializer(start)))
        self.built = True

    def call(self, inputs: Nest, h_prev: Tensor) -> tuple[Nest, Nest]:
        output = raw.GRUBlockCell(inputs, h_prev, *self._kernels, *self._biases).h
        return output, output


class GRUBlockCellV2(GRUBlockCell):
    """The variables are those of a `GRUCell`."""

    _names = (("gates/kernel", "gates/bias"), ("candidate/kernel", "candidate/bias"))
