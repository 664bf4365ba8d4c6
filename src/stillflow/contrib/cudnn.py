"""`tf.contrib.cudnn_rnn`: its layers, which here need no GPU, and the cells that read their checkpoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from stillflow.api.layers.base import Layer
from stillflow.api.public import tf
from stillflow.api.rnn.base import input_depth
from stillflow.api.rnn.blocks import LSTMBlockCell
from stillflow.api.rnn.cells import GRUCell
from stillflow.api.saving.saveables import SaveableObject, SaveSpec
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, InitializerLike, IntLike, Reuse, ScopeLike, ShapeLike, TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.cudnn_layers import DIRECTIONS, Layout

CUDNN_RNN_UNIDIRECTION, CUDNN_RNN_BIDIRECTION = DIRECTIONS
CUDNN_LSTM, CUDNN_GRU, CUDNN_RNN_RELU, CUDNN_RNN_TANH = "lstm", "gru", "rnn_relu", "rnn_tanh"
CUDNN_INPUT_LINEAR_MODE = "linear_input"

_Cell = tuple[str, dict[str, tuple[tuple[int, ...], tuple[int, ...]]]]
_BASIC: _Cell = "basic_rnn_cell", {"": ((0,), (0, 1))}
# For each mode, its cell's name, and for each of the cell's kernels the gates in it and the sides that it takes: the
# input (0), the state (1) or both. With both, the two biases are one.
_CELLS: dict[str, _Cell] = {
    CUDNN_LSTM: ("cudnn_compatible_lstm_cell", {"": ((0, 2, 1, 3), (0, 1))}),
    CUDNN_GRU: (
        "cudnn_compatible_gru_cell",
        {
            "gates/": ((0, 1), (0, 1)),
            "candidate/input_projection/": ((2,), (0,)),
            "candidate/hidden_projection/": ((2,), (1,)),
        },
    ),
    CUDNN_RNN_TANH: _BASIC,
    CUDNN_RNN_RELU: _BASIC,
}


class CudnnCompatibleLSTMCell(LSTMBlockCell):
    """One layer and direction of a `CudnnLSTM`, under the names that its checkpoints have."""

    def __init__(self, num_units: int, reuse: Reuse | None = None) -> None:
        super().__init__(num_units, forget_bias=0, reuse=reuse, name=_CELLS[CUDNN_LSTM][0])


class CudnnCompatibleGRUCell(GRUCell):
    """One layer and direction of a `CudnnGRU`, whose reset gate acts after the product with the state."""

    def __init__(
        self, num_units: int, reuse: Reuse | None = None, kernel_initializer: InitializerLike | None = None
    ) -> None:
        super().__init__(num_units, reuse=reuse, kernel_initializer=kernel_initializer)

    def build(self, inputs_shape: ShapeLike) -> None:
        """Makes the variables."""
        depth, units, (gates, *parts) = input_depth(inputs_shape), self._num_units, _CELLS[CUDNN_GRU][1]
        kernel = self._kernel_initializer
        self._gates = [
            self.add_variable(f"{gates}kernel", [depth + units, 2 * units], initializer=kernel),
            self.add_variable(f"{gates}bias", [2 * units], initializer=tf.constant_initializer(1.0)),
        ]
        self._kernels = [
            self.add_variable(f"{part}kernel", [rows, units], initializer=kernel)
            for part, rows in zip(parts, (depth, units))
        ]
        self._biases = [self.add_variable(f"{part}bias", [units], initializer=tf.zeros_initializer()) for part in parts]
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One step."""
        reset, keep = tf.split(tf.sigmoid(tf.nn.xw_plus_b(tf.concat([inputs, state], 1), *self._gates)), 2, 1)
        fed, remembered = map(tf.nn.xw_plus_b, (inputs, state), self._kernels, self._biases)
        output = keep * state + (1 - keep) * tf.tanh(fed + reset * remembered)
        return output, output


class Stack:
    """The ops of a stack of layers, for parameters that the caller keeps. Subclasses set `rnn_mode`."""

    rnn_mode: str

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_size: int,
        input_mode: str = CUDNN_INPUT_LINEAR_MODE,
        direction: str = CUDNN_RNN_UNIDIRECTION,
        dtype: DTypeLike = "float32",
        dropout: float = 0.0,
        seed: int | None = 0,
    ) -> None:
        self.layout = Layout.of(self.rnn_mode, input_mode, direction, num_layers, num_units, input_size)
        self.num_layers, self.num_units, self.input_size = self._sizes = self.layout[2:]
        self.input_mode, self.direction, self._dropout, self._seed = input_mode, direction, dropout, seed
        self._attrs = {"rnn_mode": self.rnn_mode, "input_mode": input_mode, "direction": direction}

    def params_size(self) -> Tensor:
        """The length of the vector of parameters."""
        return tf.constant(self.layout.size())

    def params_to_canonical(self, params: TensorLike) -> tuple[list[Tensor], list[Tensor]]:
        """Each gate's matrices, and its biases."""
        count = len(self.layout.matrices())
        return raw.CudnnRNNParamsToCanonical(*self._sizes, params, num_params=count, **self._attrs)

    def canonical_to_params(self, weights: Sequence[TensorLike], biases: Sequence[TensorLike]) -> Tensor:
        """Undoes `params_to_canonical`."""
        params = raw.CudnnRNNCanonicalToParams(*self._sizes, list(weights), list(biases), **self._attrs)
        params.set_shape([self.layout.size()])
        return params

    def run(
        self, x: TensorLike, *state_and_params: Any, is_training: bool, lengths: Any, time_major: bool
    ) -> list[Tensor]:
        """The outputs and the last state, from the inputs, h, an LSTM's c, and the parameters."""
        x, is_lstm = tf.convert_to_tensor(x), self.rnn_mode == CUDNN_LSTM
        h, *c, params = state_and_params
        inputs = x, h, c[0] if is_lstm else tf.zeros([], x.dtype), params
        if not isinstance(is_training, bool | int):
            raise TypeError(f"A cuDNN layer needs a Python bool to say whether it trains, not {is_training!r}.")
        seed, seed2 = tf.get_seed(self._seed)
        attrs = {
            "is_training": bool(is_training),
            "dropout": self._dropout,
            "seed": seed,
            "seed2": seed2,
            **self._attrs,
        }
        if lengths is None and time_major:
            return list(raw.CudnnRNN(*inputs, **attrs)[: 2 + is_lstm])
        lengths = tf.fill(tf.shape(x)[:1], tf.shape(x)[1]) if lengths is None else tf.cast(lengths, tf.int32)
        return list(raw.CudnnRNNV3(*inputs, lengths, time_major=time_major, **attrs)[: 2 + is_lstm])

    def __call__(
        self,
        input_data: TensorLike,
        input_h: TensorLike,
        params: TensorLike,
        is_training: bool = True,
        sequence_lengths: TensorLike | None = None,
        time_major: bool = True,
    ) -> list[Tensor]:
        return self.run(
            input_data, input_h, params, is_training=is_training, lengths=sequence_lengths, time_major=time_major
        )


class LSTMStack(Stack):
    """Its state has a second part, c."""

    rnn_mode = CUDNN_LSTM

    def __call__(  # type: ignore[override]
        self,
        input_data: TensorLike,
        input_h: TensorLike,
        input_c: TensorLike,
        params: TensorLike,
        sequence_lengths: TensorLike | None = None,
        time_major: bool = True,
        is_training: bool = True,
    ) -> list[Tensor]:
        given = input_data, input_h, input_c, params
        return self.run(*given, is_training=is_training, lengths=sequence_lengths, time_major=time_major)


GRUStack, TanhStack, ReluStack = (
    type(f"{name}Stack", (Stack,), {"rnn_mode": mode, "__doc__": f"A `Stack` of {mode} layers."})
    for name, mode in (("GRU", CUDNN_GRU), ("Tanh", CUDNN_RNN_TANH), ("Relu", CUDNN_RNN_RELU))
)


class Saveable(SaveableObject):
    """Saves a vector of parameters as the variables of the compatible cells, and restores it from those."""

    stack_type: type[Stack]

    def __init__(
        self,
        opaque_params: Any,
        num_layers: int,
        num_units: int,
        input_size: int,
        input_mode: str = CUDNN_INPUT_LINEAR_MODE,
        direction: str = CUDNN_RNN_UNIDIRECTION,
        scope: ScopeLike | None = None,
        name: str = "cudnn_rnn_saveable",
    ) -> None:
        self._variable, self._stack = (
            opaque_params,
            self.stack_type(num_layers, num_units, input_size, input_mode, direction),
        )
        (matrices, biases), scope = self._stack.params_to_canonical(opaque_params), getattr(scope, "name", scope)
        specs = []
        for key, places in self._kernels():
            key = f"{scope}/{key}" if scope else key
            kernel = tf.concat([tf.concat([matrices[at] for at in side], 0) for side in places], 1)
            bias = tf.add_n([tf.concat([biases[at] for at in side], 0) for side in places])
            specs += [SaveSpec(tf.transpose(kernel), "", f"{key}kernel"), SaveSpec(bias, "", f"{key}bias")]
        super().__init__(tf.identity(opaque_params), specs, name)

    def _kernels(self) -> Iterator[tuple[str, list[list[int]]]]:
        """The name of each, and for each of its sides the places of its gates among cuDNN's matrices."""
        layout, (cell, kernels) = self._stack.layout, _CELLS[self._stack.rnn_mode]
        for index in range(layout.layers * layout.directions):
            both_ways = f"stack_bidirectional_rnn/cell_{index // 2}/bidirectional_rnn/{('fw', 'bw')[index % 2]}"
            scope = both_ways if layout.directions == 2 else f"rnn/multi_rnn_cell/cell_{index}"
            for part, (gates, sides) in kernels.items():
                yield (
                    f"{scope}/{cell}/{part}",
                    [[(2 * index + side) * layout.gates + x for x in gates] for side in sides],
                )

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Any] | None) -> Tensor:
        """A bias that was the sum of two is shared between them."""
        shapes, matrices, biases = self._stack.layout.matrices(), dict[int, Tensor](), dict[int, Tensor]()
        for (_, places), kernel, bias in zip(self._kernels(), restored_tensors[::2], restored_tensors[1::2]):
            for side, rows in zip(places, tf.split(kernel, [shapes[side[0]][1] for side in places])):
                matrices.update(zip(side, tf.split(tf.transpose(rows), len(side))))
                biases.update(zip(side, tf.split(bias / len(places), len(side))))
        ordered = ([found[at] for at in sorted(found)] for found in (matrices, biases))
        return tf.assign(self._variable, self._stack.canonical_to_params(*ordered), validate_shape=False)


CudnnLSTMSaveable, CudnnGRUSaveable, CudnnRNNTanhSaveable, CudnnRNNReluSaveable = (
    type(kind.__name__.replace("Stack", "Saveable"), (Saveable,), {"stack_type": kind, "__doc__": Saveable.__doc__})
    for kind in (LSTMStack, GRUStack, TanhStack, ReluStack)
)


class _StackLayer(Layer):
    """Takes [time, batch, features]. Its one variable, `opaque_kernel`, is also saved as the cells' variables."""

    _saveable_type: Any

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_mode: str = CUDNN_INPUT_LINEAR_MODE,
        direction: str = CUDNN_RNN_UNIDIRECTION,
        dropout: float = 0.0,
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype, name=name)
        self.rnn_mode, self.input_mode, self.direction = self._saveable_type.stack_type.rnn_mode, input_mode, direction
        self.num_dirs = Layout.of(self.rnn_mode, input_mode, direction, num_layers, num_units, 0).directions
        self.num_layers, self.num_units, self._dropout, self._seed = num_layers, num_units, dropout, seed
        self._kernel_initializer = kernel_initializer or tf.glorot_uniform_initializer(seed)
        self._bias_initializer = bias_initializer or tf.zeros_initializer()
        self.saveable: Saveable | None = None

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the variable, and what saves it."""
        self.input_size = tf.TensorShape(input_shape).with_rank(3)[2].value
        if self.input_size is None:
            raise ValueError(f"The last extent of the inputs must be known, but their shape is {input_shape}.")
        sizes = self.num_layers, self.num_units, self.input_size, self.input_mode, self.direction
        self._stack = stack = self._saveable_type.stack_type(*sizes, dropout=self._dropout, seed=self._seed)
        self.canonical_weight_shapes = stack.layout.matrices()
        self.canonical_bias_shapes = [[self.num_units]] * len(self.canonical_weight_shapes)

        def first_values(shape: Any, dtype: Any, partition_info: Any = None) -> Tensor:
            weights = [self._kernel_initializer(each, dtype=dtype) for each in self.canonical_weight_shapes]
            biases = [self._bias_initializer(each, dtype=dtype) for each in self.canonical_bias_shapes]
            return stack.canonical_to_params(weights, biases)

        self.kernel = self.add_weight("opaque_kernel", [stack.layout.size()], initializer=first_values)
        scope, name = self.kernel.op.name.rpartition("/")[0], f"{self.kernel.op.name}_saveable"
        known = tf.get_collection_ref(tf.GraphKeys.SAVEABLE_OBJECTS)
        self.saveable = next((each for each in known if each.name == name), None)
        if self.saveable is None:
            with tf.init_scope():
                self.saveable = self._saveable_type(self.kernel, *sizes, scope, name)
            known.append(self.saveable)
        self.built = True

    def state_shape(self, batch_size: IntLike) -> tuple[list[Any], ...]:
        """The shape of h, and of an LSTM's c."""
        return ([self.num_layers * self.num_dirs, batch_size, self.num_units],) * (1 + (self.rnn_mode == CUDNN_LSTM))

    def call(
        self,
        inputs: TensorLike,
        initial_state: tuple[TensorLike, ...] | None = None,
        sequence_lengths: TensorLike | None = None,
        time_major: bool = True,
        training: bool = True,
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Gives the outputs and the last state. Unless `time_major`, the batch comes first in the states too."""
        if initial_state is None:
            shapes = self.state_shape(tf.shape(inputs)[int(time_major)])
            initial_state = tuple(tf.zeros(x if time_major else [x[1], x[0], x[2]], self.dtype) for x in shapes)
        if not isinstance(initial_state, tuple) or len(initial_state) != len(self.state_shape(1)):
            raise TypeError(f"initial_state is a tuple: (h, c) for an LSTM and otherwise (h,). Got {initial_state!r}.")
        given = inputs, *initial_state, self.kernel
        outputs, *state = self._stack.run(*given, is_training=training, lengths=sequence_lengths, time_major=time_major)
        return outputs, tuple(state)


class CudnnLSTM(_StackLayer):
    """A stack of LSTM layers. The state is (h, c)."""

    _saveable_type = CudnnLSTMSaveable


class CudnnGRU(_StackLayer):
    """A stack of GRU layers."""

    _saveable_type = CudnnGRUSaveable


class CudnnRNNTanh(_StackLayer):
    """A stack of plain recurrent layers with tanh."""

    _saveable_type = CudnnRNNTanhSaveable


class CudnnRNNRelu(_StackLayer):
    """A stack of plain recurrent layers with a rectifier."""

    _saveable_type = CudnnRNNReluSaveable
