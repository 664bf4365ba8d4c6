"""The simple, GRU and LSTM cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras.engine.shapes import shape_type_conversion
from stillflow.api.keras.recurrent.cell_base import GatedCell, affine, forget_bias_initializer
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, Identifier, Nest
from stillflow.core.tensor import Tensor

# A kernel and its bias, if it has one.
Affine = tuple[Any, Any]
StepResult = tuple[Tensor, list[Tensor]]


class SimpleRNNCell(GatedCell):
    """One step of a fully connected recurrence, whose output is its state."""

    _config = (*GatedCell._config, "units")

    def __init__(
        self,
        units: int,
        activation: Identifier | None = "tanh",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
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
        self.units = self.state_size = self.output_size = units

    @shape_type_conversion
    def build(self, input_shape: Nest) -> None:
        self._add_weights((input_shape[-1],), (self.units,), self.units)

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: BoolLike | None = None) -> StepResult:
        (x,), (h,) = self._dropped(inputs, states[0], training, 1, 1)
        output = self.activation(affine(x, self.kernel, self.bias) + affine(h, self.recurrent_kernel))
        return output, [output]


class GRUCell(GatedCell):
    """One step of a gated recurrent unit. With `reset_after`, the reset gate follows the product, as in cuDNN."""

    _config = (*GatedCell._config, "units", "recurrent_activation", "implementation", "reset_after")

    def __init__(
        self,
        units: int,
        activation: Identifier | None = "tanh",
        recurrent_activation: Identifier | None = "hard_sigmoid",
        use_bias: bool = True,
        kernel_initializer: Identifier = "glorot_uniform",
        recurrent_initializer: Identifier = "orthogonal",
        bias_initializer: Identifier = "zeros",
        kernel_regularizer: Identifier | None = None,
        recurrent_regularizer: Identifier | None = None,
        bias_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        recurrent_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        reset_after: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._set_up(locals())
        self.units = self.state_size = self.output_size = units
        self.implementation, self.reset_after = implementation, reset_after

    @shape_type_conversion
    def build(self, input_shape: Nest) -> None:
        columns = 3 * self.units
        self._add_weights((input_shape[-1],), (self.units,), columns, shape=(2,) * self.reset_after + (columns,))

    def _thirds(self, whole: Any) -> list[Any]:
        cuts = [slice(gate * self.units, (gate + 1) * self.units) for gate in range(3)]
        return [None if whole is None else whole[cut] if len(whole.shape) == 1 else whole[:, cut] for cut in cuts]

    def _whole_weights(self) -> list[Affine]:
        biases = tf.unstack(self.bias) if self.use_bias and self.reset_after else (self.bias, None)
        return list(zip((self.kernel, self.recurrent_kernel), biases))

    def _weights_by_gate(self) -> list[list[Affine]]:
        return [list(zip(*map(self._thirds, each))) for each in self._whole_weights()]

    def _joint_weights(self) -> list[Affine]:
        """Unless the reset gate follows the product, the candidate's columns must wait for it."""
        whole, cut = self._whole_weights(), 2 * self.units
        if self.reset_after:
            return whole
        return [whole[0], (self.recurrent_kernel[:, :cut], None), (self.recurrent_kernel[:, cut:], None)]

    def _mix(self, update: Tensor, state: Tensor, candidate: Tensor) -> Tensor:
        return update * state + (1 - update) * self.activation(candidate)

    def _step_by_gate(self, xs: list[Tensor], hs: list[Tensor], state: Tensor, weights: list[list[Affine]]) -> Tensor:
        driven, recurrent = [affine(x, *each) for x, each in zip(xs, weights[0])], weights[1]
        update, reset = (self.recurrent_activation(driven[g] + affine(hs[g], *recurrent[g])) for g in (0, 1))
        recalled = reset * affine(hs[2], *recurrent[2]) if self.reset_after else affine(reset * hs[2], *recurrent[2])
        return self._mix(update, state, driven[2] + recalled)

    def _joint_step(self, x: Tensor, h: Tensor, weights: list[Affine]) -> Tensor:
        driven, inner, units = self._thirds(affine(x, *weights[0])), affine(h, *weights[1]), self.units
        update, reset = (self.recurrent_activation(driven[g] + inner[:, g * units : (g + 1) * units]) for g in (0, 1))
        recalled = reset * inner[:, 2 * units :] if self.reset_after else affine(reset * h, *weights[2])
        return self._mix(update, h, driven[2] + recalled)

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: BoolLike | None = None) -> StepResult:
        by_gate = self.implementation == 1
        xs, hs = self._dropped(inputs, states[0], training, 3, 3 if by_gate else 1)
        if by_gate:
            self._step_by_gate(xs, hs, states[0], self._weights_by_gate())
        else:
            self._joint_step(xs[0], hs[0], self._joint_weights())
        with self._faster():
            if by_gate and self._drops():
                output = self._step_by_gate(xs, hs, states[0], self._once(self._weights_by_gate))
            else:
                output = self._joint_step(xs[0], hs[0], self._once(self._joint_weights))
        return output, [output]


class LSTMCell(GatedCell):
    """One step of a long short-term memory. Its states are the output and the memory."""

    _config = (*GatedCell._config, "units", "recurrent_activation", "unit_forget_bias", "implementation")

    def __init__(
        self,
        units: int,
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
        implementation: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._set_up(locals())
        self.units = self.output_size = units
        self.state_size = [units, units]
        self.unit_forget_bias, self.implementation = unit_forget_bias, implementation

    @shape_type_conversion
    def build(self, input_shape: Nest) -> None:
        initializer = forget_bias_initializer(self, self.units)
        self._add_weights((input_shape[-1],), (self.units,), 4 * self.units, initializer=initializer)

    def _weights_by_gate(self) -> list[tuple[Any, Any, Any]]:
        kernels, units = tf.split(self.kernel, 4, 1), self.units
        biases = tf.split(self.bias, 4) if self.use_bias else [None] * 4
        return list(zip(kernels, biases, [self.recurrent_kernel[:, g * units : (g + 1) * units] for g in range(4)]))

    def _sums_by_gate(self, xs: list[Tensor], hs: list[Tensor], weights: list[tuple[Any, Any, Any]]) -> list[Tensor]:
        return [affine(x, kernel, bias) + affine(h, inner) for x, h, (kernel, bias, inner) in zip(xs, hs, weights)]

    def _joint_sums(self, x: Tensor, h: Tensor) -> list[Tensor]:
        sums = affine(x, self.kernel) + affine(h, self.recurrent_kernel)
        return tf.split(tf.nn.bias_add(sums, self.bias) if self.use_bias else sums, 4, 1)

    def _compute_carry_and_output_fused(self, sums: list[Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        admit, keep = self.recurrent_activation(sums[0]), self.recurrent_activation(sums[1])
        return keep * memory + admit * self.activation(sums[2]), self.recurrent_activation(sums[3])

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: BoolLike | None = None) -> StepResult:
        xs, hs = self._dropped(inputs, states[0], training, 4, 4 if self.implementation == 1 else 1)
        if self.implementation == 1:
            self._sums_by_gate(xs, hs, self._weights_by_gate())
            with self._faster():
                if self._drops():
                    sums = self._sums_by_gate(xs, hs, self._once(self._weights_by_gate))
                else:
                    sums = self._joint_sums(inputs, states[0])
        else:
            sums = self._joint_sums(xs[0], hs[0])
        memory, reveal = self._compute_carry_and_output_fused(sums, states[1])
        output = reveal * self.activation(memory)
        return output, [output, memory]


class PeepholeLSTMCell(LSTMCell):
    """An LSTM cell whose gates also see the memory."""

    def build(self, input_shape: Nest) -> None:
        super().build(input_shape)
        self.input_gate_peephole_weights, self.forget_gate_peephole_weights, self.output_gate_peephole_weights = (
            self.add_weight(f"{gate}_gate_peephole_weights", (self.units,), initializer=self.kernel_initializer)
            for gate in ("input", "forget", "output")
        )

    def _compute_carry_and_output_fused(self, sums: list[Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        admit = self.recurrent_activation(sums[0] + self.input_gate_peephole_weights * memory)
        keep = self.recurrent_activation(sums[1] + self.forget_gate_peephole_weights * memory)
        memory = keep * memory + admit * self.activation(sums[2])
        return memory, self.recurrent_activation(sums[3] + self.output_gate_peephole_weights * memory)
