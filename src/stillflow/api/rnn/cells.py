"""The plain, gated and LSTM cells, and a stack of cells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from stillflow.api.array import packing, slicing
from stillflow.api.keras import activations as named_activations
from stillflow.api.keras.engine.calls import parameters_of
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.serialization import serialize_keras_object
from stillflow.api.math import clipping, elementwise, products
from stillflow.api.math.elementwise import add, multiply, sigmoid
from stillflow.api.nn import activations
from stillflow.api.rnn.base import (
    LayerRNNCell,
    LSTMSizes,
    LSTMStateTuple,
    RNNCell,
    UnitSizes,
    cell_config,
    cell_from,
    input_depth,
)
from stillflow.api.variables import initializers, partitions, scopes
from stillflow.core import dtypes, nest
from stillflow.core.conversion import constant
from stillflow.core.kinds import DTypeLike, InitializerLike, IntLike, Nest, Reuse, TensorFunction
from stillflow.core.tensor import Tensor


class _DenseCell(LayerRNNCell):
    def __init__(
        self,
        num_units: int,
        activation: TensorFunction | None,
        reuse: Reuse | None,
        name: str | None,
        dtype: DTypeLike | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype, **kwargs)
        self.input_spec = InputSpec(ndim=2)
        self._num_units = num_units
        self._activation = named_activations.get(activation) if activation else elementwise.tanh

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments, each of which is kept under its name with an underscore."""
        config = super().get_config()
        for name in parameters_of(type(self).__init__).names[1:]:
            if name not in config and hasattr(self, f"_{name}"):
                value = getattr(self, f"_{name}")
                config[name] = serialize_keras_object(value) if callable(value) else value
        return config

    def _add_dense(
        self, prefix: str, rows: int, gates: int, kernel: Any = None, bias: Any = None, partitioner: Any = None
    ) -> tuple[Any, Any]:
        if self.dtype and dtypes.as_dtype(self.dtype) not in dtypes.INEXACT:
            raise ValueError(f"A cell takes floating point inputs, not {self.dtype}. Embed or cast them first.")
        width = gates * self._num_units
        return (
            self.add_variable(prefix + "kernel", [rows, width], initializer=kernel, partitioner=partitioner),
            self.add_variable(prefix + "bias", [width], initializer=initializers.Zeros() if bias is None else bias),
        )


def _dense(inputs: Tensor, state: Tensor, kernel: Any, bias: Any) -> Tensor:
    return activations.bias_add(products.matmul(packing.concat([inputs, state], 1), kernel), bias)


class BasicRNNCell(UnitSizes, _DenseCell):
    """The plain cell: `activation([inputs, state] @ kernel + bias)` is both output and state, [batch, num_units]."""

    def __init__(
        self,
        num_units: int,
        activation: TensorFunction | None = None,
        reuse: Reuse | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)

    def build(self, inputs_shape: Nest) -> None:
        self._kernel, self._bias = self._add_dense("", input_depth(inputs_shape) + self._num_units, 1)
        self.built = True

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        output = self._activation(_dense(inputs, state, self._kernel, self._bias))
        return output, output


class GRUCell(UnitSizes, _DenseCell):
    """A gated recurrent unit, whose output is its state, [batch, num_units]. The reset gate acts before the product."""

    def __init__(
        self,
        num_units: int,
        activation: TensorFunction | None = None,
        reuse: Reuse | None = None,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer

    def build(self, inputs_shape: Nest) -> None:
        rows, kernel, bias = (
            input_depth(inputs_shape) + self._num_units,
            self._kernel_initializer,
            self._bias_initializer,
        )
        open_gates = initializers.Constant(1.0) if bias is None else bias
        self._gate_kernel, self._gate_bias = self._add_dense("gates/", rows, 2, kernel, open_gates)
        self._candidate_kernel, self._candidate_bias = self._add_dense("candidate/", rows, 1, kernel, bias)
        self.built = True

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        reset, keep = packing.split(sigmoid(_dense(inputs, state, self._gate_kernel, self._gate_bias)), 2, 1)
        candidate = self._activation(_dense(inputs, reset * state, self._candidate_kernel, self._candidate_bias))
        output = keep * state + (1 - keep) * candidate
        return output, output


class BasicLSTMCell(LSTMSizes, _DenseCell):
    """An LSTM without peepholes, clipping or projection.

    The state is (c, h), each [batch, num_units], and the output is h. `forget_bias` is added at each step, and is not
    part of the stored bias.
    """

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: TensorFunction | None = None,
        reuse: Reuse | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    def build(self, inputs_shape: Nest) -> None:
        self._kernel, self._bias = self._add_dense("", input_depth(inputs_shape) + self._num_units, 4)
        self.built = True

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        axis = constant(1)
        memory, output = state if self._state_is_tuple else packing.split(state, 2, axis)
        admit, new, keep, emit = packing.split(_dense(inputs, output, self._kernel, self._bias), 4, axis)
        kept = multiply(memory, sigmoid(add(keep, constant(self._forget_bias, keep.dtype))))
        memory = add(kept, multiply(sigmoid(admit), self._activation(new)))
        output = multiply(self._activation(memory), sigmoid(emit))
        return output, LSTMStateTuple(memory, output) if self._state_is_tuple else packing.concat([memory, output], 1)


def _clipped(x: Tensor, limit: Any) -> Tensor:
    return x if limit is None else clipping.clip_by_value(x, -limit, limit)


def _in_shards(count: int | None) -> Any:
    return None if count is None else partitions.fixed_size_partitioner(count)


class LSTMCell(LSTMSizes, _DenseCell):
    """An LSTM with optional peepholes, clipping and projection."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: TensorFunction | None = None,
        reuse: Reuse | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._use_peepholes, self._cell_clip, self._initializer = use_peepholes, cell_clip, initializer
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._num_unit_shards, self._num_proj_shards = num_unit_shards, num_proj_shards
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple
        # Subclasses in real programs read and replace these two.
        self._output_size = super().output_size
        self._state_size = super().state_size

    @property
    def state_size(self) -> Nest:
        """The widths of (c, h), or their sum without `state_is_tuple`."""
        return self._state_size

    @property
    def output_size(self) -> int:
        """`num_proj` if there is a projection, and otherwise `num_units`."""
        return self._output_size

    def build(self, inputs_shape: Nest) -> None:
        rows, initializer = input_depth(inputs_shape) + super().output_size, self._initializer
        self._kernel, self._bias = self._add_dense("", rows, 4, initializer, None, _in_shards(self._num_unit_shards))
        if self._use_peepholes:
            self._w_f_diag, self._w_i_diag, self._w_o_diag = (
                self.add_variable(f"w_{gate}_diag", [self._num_units], initializer=initializer) for gate in "fio"
            )
        if self._num_proj:
            shape, partitioner = [self._num_units, self._num_proj], _in_shards(self._num_proj_shards)
            self._proj_kernel = self.add_variable(
                "projection/kernel", shape, None, initializer, partitioner=partitioner
            )
        self.built = True

    def _gate(self, total: Tensor, which: str, memory: Tensor) -> Tensor:
        return sigmoid(total + getattr(self, f"_w_{which}_diag") * memory if self._use_peepholes else total)

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        if not self._state_is_tuple:
            spans = (0, self._num_units), (self._num_units, super().output_size)
            state = [slicing.slice(state, [0, start], [-1, width]) for start, width in spans]
        memory, output = state
        admit, new, keep, emit = packing.split(_dense(inputs, output, self._kernel, self._bias), 4, 1)
        kept = self._gate(keep + self._forget_bias, "f", memory) * memory
        memory = _clipped(kept + self._gate(admit, "i", memory) * self._activation(new), self._cell_clip)
        output = self._gate(emit, "o", memory) * self._activation(memory)
        if self._num_proj:
            output = _clipped(products.matmul(output, self._proj_kernel), self._proj_clip)
        return output, LSTMStateTuple(memory, output) if self._state_is_tuple else packing.concat([memory, output], 1)


class MultiRNNCell(RNNCell):
    """Cells in a stack, each fed the output of the one before."""

    def __init__(self, cells: Sequence[RNNCell], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not cells:
            raise ValueError("MultiRNNCell got no cells. Pass a list with a cell for each layer.")
        if not nest.is_nested(cells):
            raise TypeError(f"cells must be a list or a tuple, not {cells}.")
        if not state_is_tuple and any(nest.is_nested(cell.state_size) for cell in cells):
            raise ValueError("Some of the cells have tuples for states, which needs state_is_tuple=True.")
        self._cells, self._state_is_tuple = cells, state_is_tuple

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"cells": list(map(cell_config, self._cells)), "state_is_tuple": self._state_is_tuple}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> MultiRNNCell:
        """Undoes `get_config`."""
        return cls([cell_from(each, custom_objects) for each in config["cells"]], config["state_is_tuple"])

    def _checkpoint_children(self) -> dict[str, Any]:
        return {f"cell-{index}": cell for index, cell in enumerate(self._cells)}

    @property
    def state_size(self) -> Nest:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Nest:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        with self._zero_state_scope(batch_size):
            if self._state_is_tuple:
                return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)
            return super().zero_state(batch_size, dtype)

    def call(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        if self._state_is_tuple and not nest.is_nested(state):
            raise ValueError(
                f"The state must be a tuple with an entry for each of {len(self._cells)} cells, not {state}."
            )
        states, start = [], 0
        for index, cell in enumerate(self._cells):
            with scopes.variable_scope(f"cell_{index}"):
                if self._state_is_tuple:
                    own = state[index]
                else:
                    own, start = slicing.slice(state, [0, start], [-1, cell.state_size]), start + cell.state_size
                inputs, own = cell(inputs, own)
                states.append(own)
        return inputs, tuple(states) if self._state_is_tuple else packing.concat(states, 1)
