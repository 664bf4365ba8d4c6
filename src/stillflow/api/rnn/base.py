"""What every recurrent cell shares."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

from stillflow.api.array import creation, packing, shaping
from stillflow.api.layers.base import Layer
from stillflow.api.tracking.containers import distinct
from stillflow.api.variables import scopes
from stillflow.core import dtypes, nest
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import DTypeLike, IntLike, Nest, ScopeLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import constant_value


class LSTMStateTuple(namedtuple("LSTMStateTuple", "c h")):
    """An LSTM's memory `c` and its output `h`."""

    __slots__ = ()

    @property
    def dtype(self) -> dtypes.DType:
        """The type that `c` and `h` share. Raises TypeError if they differ."""
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"The state's parts have different types: {self.c.dtype.name} and {self.h.dtype.name}.")
        return self.c.dtype


def assert_like_rnncell(cell_name: str, cell: RNNCell) -> None:
    """Raises TypeError unless `cell` can be called, and has the sizes and the zero state of a cell."""
    lacking = [name for name in ("output_size", "state_size", "__call__") if not hasattr(cell, name)]
    if not (hasattr(cell, "zero_state") or hasattr(cell, "get_initial_state")):
        lacking.append("zero_state")
    if lacking:
        raise TypeError(f"The argument {cell_name!r} ({cell}) is not an RNNCell: it has no {', '.join(lacking)}.")


def extent_of(x: Any, axis: int) -> Any:
    """A number if it is static, or else a tensor."""
    return x.shape[axis].value or shaping.shape(x)[axis]


def static_size(size: Any) -> TensorShape:
    """What is known of a size, which is a number, a shape, or a tensor that holds either."""
    return as_shape(constant_value(size) if isinstance(size, Tensor) else size)


def _as_vector(size: Any) -> Tensor:
    if not isinstance(size, Tensor):
        if not as_shape(size).is_fully_defined():
            raise ValueError(f"A batch or state size must be fully known, or a tensor, but is {size}.")
        return constant(as_shape(size).as_list(), dtypes.int32)
    if size.shape.rank not in (0, 1):
        raise ValueError(f"A batch or state size must be a scalar or a vector, not {size}.")
    return size if size.shape.rank else shaping.expand_dims(size, 0)


def batched_shape(batch_size: Any, size: Any) -> Tensor:
    return packing.concat((_as_vector(batch_size), _as_vector(size)), 0)


def static_batched_shape(batch_size: Any, size: Any) -> TensorShape:
    for each in (batch_size, size):
        if isinstance(each, Tensor) or as_shape(each).is_fully_defined():
            _as_vector(each)  # TensorFlow builds and drops this, and later ops' names and seeds count it
    return static_size(batch_size).concatenate(static_size(size))


def zero_state_tensors(state_size: Nest, batch_size: IntLike, dtype: DTypeLike) -> Nest:
    """Zeros of the shape [batch_size, ...] for each size in the structure `state_size`."""

    def zeros(size: Any) -> Tensor:
        result = creation.zeros(batched_shape(batch_size, size), dtype)
        result.set_shape(static_batched_shape(batch_size, size))
        return result

    return nest.map_structure(zeros, state_size)


class RNNCell(Layer):
    """One step of a recurrent network: `cell(inputs, state)` gives the output and the next state."""

    # Where a cell without a scope of its own was first called, and where it goes on finding its variables.
    _home: Any = None
    # Tells Keras's RNN layer that the state is not always a list.
    _is_tf_rnn_cell = True

    def __init__(
        self, trainable: bool = True, name: str | None = None, dtype: DTypeLike | None = None, **kwargs: Any
    ) -> None:
        super().__init__(trainable, name, dtype, **kwargs)

    def __call__(self, inputs: Nest, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        if scope is None:
            self._home = self._home or scopes.get_variable_scope()
        with scopes.variable_scope(self._home if scope is None else scope, custom_getter=self._claim) as opened:
            return super().__call__(inputs, state, scope=None if scope is None else opened)

    def _claim(self, getter: Any, *args: Any, **kwargs: Any) -> Any:
        """Counts a variable that `call` asks for among the cell's own."""
        variable = getter(*args, **kwargs)
        self._add_own_weight(variable, trainable=True)
        return variable

    def _gather_weights(self, kind: str) -> list[Any]:
        """The cell's own variables of a kind, then those of the layers that it holds."""
        held = [
            each for value in vars(self).values() for each in (value if isinstance(value, list | tuple) else [value])
        ]
        inner = [each for layer in held if isinstance(layer, Layer) for each in getattr(layer, kind)]
        return distinct(getattr(self, "_" + kind) + inner)

    @property
    def trainable_weights(self) -> list[Any]:
        return self._gather_weights("trainable_weights") if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Any]:
        frozen = [] if self.trainable else self._gather_weights("trainable_weights")
        return frozen + self._gather_weights("non_trainable_weights")

    @property
    def state_size(self) -> Nest:
        """The size of one example's state: an int, a TensorShape, or a structure of them."""
        raise NotImplementedError(f"{type(self).__name__} must define the property state_size.")

    @property
    def output_size(self) -> Nest:
        """The size of one example's output at one step."""
        raise NotImplementedError(f"{type(self).__name__} must define the property output_size.")

    def get_initial_state(
        self, inputs: Nest = None, batch_size: IntLike | None = None, dtype: DTypeLike | None = None
    ) -> Nest:
        """The zero state, as Keras asks for it: for the batch size and type of `inputs`, or for the given ones."""
        if inputs is None:
            if batch_size is None or dtype is None:
                raise ValueError("An initial state needs inputs, or both batch_size and dtype.")
            return self.zero_state(batch_size, dtype)
        example = convert_to_tensor(inputs, name="inputs")
        rows_agree = batch_size is None or constant_value(batch_size, partial=True) == example.shape[0].value
        if not rows_agree or not (dtype is None or example.dtype == dtype):
            raise ValueError(f"batch_size={batch_size} and dtype={dtype} do not fit {example}. Pass only the inputs.")
        return self.zero_state(extent_of(example, 0), example.dtype)

    def _zero_state_scope(self, batch_size: Any) -> name_scope:
        return name_scope(type(self).__name__ + "ZeroState", values=[batch_size])

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        """A state of zeros, with the structure of `state_size` and `batch_size` rows."""
        state_size = self.state_size
        with self._zero_state_scope(batch_size):
            return zero_state_tensors(state_size, batch_size, dtype)


class LayerRNNCell(RNNCell):
    """A cell that makes its variables in `build`, as layers do."""

    def __call__(
        self, inputs: Nest, state: Nest, scope: ScopeLike | None = None, *args: Any, **kwargs: Any
    ) -> tuple[Nest, Nest]:
        return Layer.__call__(self, inputs, state, *args, scope=scope, **kwargs)


class UnitSizes:
    """For a cell whose state and output are `_num_units` wide."""

    _num_units: int

    @property
    def state_size(self) -> Nest:
        return self._num_units

    @property
    def output_size(self) -> Nest:
        return self._num_units


class LSTMSizes(UnitSizes):
    """For a cell with a memory beside its output, which may be projected to another width."""

    _num_proj: int | None = None
    _state_is_tuple = True

    @property
    def state_size(self) -> Nest:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Nest:
        return self._num_proj or self._num_units


def input_depth(inputs_shape: Any) -> int:
    depth = as_shape(inputs_shape)[-1].value
    if depth is None:
        raise ValueError(f"The last dimension of a cell's inputs must be known, but their shape is {inputs_shape}.")
    return depth


def cell_config(cell: Any) -> dict[str, Any]:
    """A cell as part of the config of another."""
    return {"class_name": type(cell).__name__, "config": cell.get_config()}


def cell_from(config: Any, custom_objects: Any) -> Any:
    """Undoes `cell_config`. A cell stays as it is."""
    from stillflow.api.keras.layers.registry import deserialize

    return deserialize(config, custom_objects) if isinstance(config, dict) else config
