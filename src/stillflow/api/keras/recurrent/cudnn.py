"""The layers that TensorFlow runs only with cuDNN. Here they are ordinary ops, with weights in cuDNN's layout."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, ClassVar, Self

from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.recurrent.cell_base import WEIGHT_SETTINGS, add_gate_weight, affine, forget_bias_initializer
from stillflow.api.keras.recurrent.loop import Step
from stillflow.api.keras.recurrent.rnn import RNN
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, Identifier, Nest
from stillflow.core.tensor import Tensor

_LOOP_OPTIONS = ("return_sequences", "return_state", "go_backwards", "stateful")


class _CuDNNRNN(RNN):
    _config = (*_LOOP_OPTIONS, "time_major", "units", *WEIGHT_SETTINGS, "activity_regularizer")
    _gates: ClassVar[int]

    def __init__(self, arguments: dict[str, Any], state_size: Nest) -> None:
        # The weights belong to the layer, as checkpoints expect, so the cell only has sizes.
        cell = SimpleNamespace(state_size=state_size, call=None)
        super().__init__(cell, *(arguments[name] for name in _LOOP_OPTIONS), **arguments["kwargs"])
        self._keep(arguments)
        self.units, self.supports_masking, self.input_spec = arguments["units"], False, [InputSpec(ndim=3)]

    def _bias_initializer(self) -> Any:
        return None

    def _build_cell(self, step_shape: Any) -> None:
        columns = self._gates * self.units
        self.kernel = add_gate_weight(self, "kernel", (step_shape[-1], columns))
        self.recurrent_kernel = add_gate_weight(self, "recurrent", (self.units, columns))
        self.bias = add_gate_weight(self, "bias", (2 * columns,), self._bias_initializer())

    def _plain(self, kernel: Any) -> Tensor:
        """cuDNN reads each gate's block of a kernel as a matrix with one row for each unit."""
        rows = int(kernel.shape[0])
        blocks = tf.transpose(tf.reshape(kernel, [rows, self._gates, self.units]), [1, 0, 2])
        return tf.transpose(tf.reshape(blocks, [self._gates * self.units, rows]))

    def _advance(self, driven: Tensor, recalled: Tensor, states: Any) -> list[Tensor]:
        raise NotImplementedError

    def _step_function(self, training: Any, constant_count: int) -> Step:
        kernel, recurrent_kernel = self._plain(self.kernel), self._plain(self.recurrent_kernel)
        bias, recurrent_bias = tf.split(self.bias, 2)

        def step(x: Tensor, states: Any) -> tuple[Tensor, list[Tensor]]:
            states = self._advance(affine(x, kernel, bias), affine(states[0], recurrent_kernel, recurrent_bias), states)
            return states[0], states

        return step

    def call(  # type: ignore[override]
        self, inputs: Nest, mask: Nest = None, training: BoolLike | None = None, initial_state: Nest = None
    ) -> Nest:
        if (mask[0] if isinstance(mask, list) else mask) is not None:
            raise ValueError(f"{type(self).__name__} takes no mask. Use {type(self).__name__[5:]}, which does.")
        return super().call(inputs, None, training, initial_state)

    def get_config(self) -> dict[str, Any]:
        return Layer.get_config(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:  # type: ignore[override]
        return cls(**config)


class CuDNNGRU(_CuDNNRNN):
    """A GRU with sigmoid gates, whose reset gate follows the product."""

    _gates = 3

    def __init__(
        self,
        units: int,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier | None = None,
        recurrent_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        recurrent_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals(), units)

    def _advance(self, driven: Tensor, recalled: Tensor, states: Any) -> list[Tensor]:
        x, h = tf.split(driven, 3, 1), tf.split(recalled, 3, 1)
        update, reset = tf.sigmoid(x[0] + h[0]), tf.sigmoid(x[1] + h[1])
        return [update * states[0] + (1 - update) * tf.tanh(x[2] + reset * h[2])]


class CuDNNLSTM(_CuDNNRNN):
    """An LSTM with sigmoid gates and two biases."""

    _config = (*_CuDNNRNN._config, "unit_forget_bias")
    _gates = 4

    def __init__(
        self,
        units: int,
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
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals(), (units, units))
        self.unit_forget_bias = unit_forget_bias

    def _bias_initializer(self) -> Any:
        return forget_bias_initializer(self, self.units, gates_before=5)

    def _advance(self, driven: Tensor, recalled: Tensor, states: Any) -> list[Tensor]:
        admit, keep, candidate, reveal = tf.split(driven + recalled, 4, 1)
        memory = tf.sigmoid(keep) * states[1] + tf.sigmoid(admit) * tf.tanh(candidate)
        return [tf.sigmoid(reveal) * tf.tanh(memory), memory]
