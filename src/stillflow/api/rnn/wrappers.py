"""Cells that add dropout, a shortcut or a device to another."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Mapping
from typing import Any, Self

from stillflow.api.array import packing
from stillflow.api.flow.tensor_array import TensorArray
from stillflow.api.keras.engine.calls import parameters_of
from stillflow.api.math import elementwise
from stillflow.api.nn import activations
from stillflow.api.random import sampling
from stillflow.api.rnn.base import LSTMStateTuple, RNNCell, assert_like_rnncell, cell_config, cell_from
from stillflow.core import nest, scopes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import as_dtype
from stillflow.core.kinds import DeviceLike, DTypeLike, FloatLike, IntLike, Nest, ScopeLike
from stillflow.core.shapes import as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import constant_value


class Wrapper(RNNCell):
    """A cell with the sizes and the initial state of the one inside it."""

    def __init__(self, cell: RNNCell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        assert_like_rnncell("cell", cell)
        self.cell = cell

    _cell = property(lambda self: self.cell, lambda self, cell: setattr(self, "cell", cell))

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments. Functions among them are kept as they are."""
        names = parameters_of(type(self).__init__).names
        config = {name: getattr(self, f"_{name}") for name in names if f"_{name}" in vars(self)}
        return {"name": self.name, **config, "cell": cell_config(self.cell)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        """Undoes `get_config`."""
        return cls(**config | {"cell": cell_from(config["cell"], custom_objects)})

    @property
    def state_size(self) -> Nest:
        return self._cell.state_size

    @property
    def output_size(self) -> Nest:
        return self._cell.output_size

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        with self._zero_state_scope(batch_size):
            return self._cell.zero_state(batch_size, dtype)


def _all_but_memories(state: Any) -> Any:
    return LSTMStateTuple(False, True) if isinstance(state, LSTMStateTuple) else not isinstance(state, TensorArray)


def _chosen_parts(choose: Callable[[Any], Any], state: Any) -> Any:
    """Bools nested like the top of `state`. `choose` says False, True, or one of them for each child."""
    choice = choose(state)
    if choice is False or not nest.is_nested(state):
        return choice
    children = nest.flatten_up_to(nest.sequence_like(state, [None] * len(state)), state)
    choices = [True] * len(children) if choice is True else nest.flatten(choice)
    return nest.sequence_like(state, [on and _chosen_parts(choose, each) for on, each in zip(choices, children)])


def _probability(name: str, given: Any) -> Any:
    tensor = convert_to_tensor(given)
    known = constant_value(tensor)
    if known is not None and not 0 <= known <= 1:
        raise ValueError(f"Parameter {name}_keep_prob must be between 0 and 1, not {known}.")
    return tensor if known is None else float(known)


def _drops(keep: Any) -> bool:
    return not isinstance(keep, float) or keep < 1


class DropoutWrapper(Wrapper):
    """A cell that drops elements of the input, output and state of `cell`; an LSTM's `c` is spared by default.

    With `variational_recurrent`, all steps of a run share their masks, which needs `dtype`, and `input_size` if inputs
    are dropped.
    """

    def __init__(
        self,
        cell: RNNCell,
        input_keep_prob: FloatLike = 1.0,
        output_keep_prob: FloatLike = 1.0,
        state_keep_prob: FloatLike = 1.0,
        variational_recurrent: bool = False,
        input_size: Nest = None,
        dtype: DTypeLike | None = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[..., Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        self._dropout_state_filter, self._seed = dropout_state_filter_visitor or _all_but_memories, seed
        self._variational_recurrent, self._input_size = variational_recurrent, input_size
        self._dropout_state_filter_visitor = dropout_state_filter_visitor
        if not callable(self._dropout_state_filter):
            raise TypeError("dropout_state_filter_visitor must be callable.")
        with scopes.name_scope("DropoutWrapperInit"):
            self._input_keep_prob = _probability("input", input_keep_prob)
            self._state_keep_prob = _probability("state", state_keep_prob)
            self._output_keep_prob = _probability("output", output_keep_prob)
        # With variational dropout, every step uses the same noise.
        self._noise: dict[str, Any] = {}
        if variational_recurrent:
            sizes = {"input": input_size} if _drops(self._input_keep_prob) else {}
            if dtype is None or (sizes and input_size is None):
                raise ValueError("variational_recurrent needs dtype, and input_size too if the input is dropped.")
            for part, size in (sizes | {"state": cell.state_size, "output": cell.output_size}).items():
                noise = [self._draw(each, self._seed_for(part, i)) for i, each in enumerate(nest.flatten(size))]
                self._noise[part] = nest.pack_sequence_as(size, noise)

    @property
    def wrapped_cell(self) -> RNNCell:
        """The cell inside."""
        return self._cell

    def _draw(self, size: Any, seed: int | None) -> Tensor:
        shape = packing.concat(([1], as_shape(size).as_list()), 0)
        return sampling.random_uniform(shape, seed=seed, dtype=as_dtype(self.dtype))

    def _seed_for(self, part: str, index: int) -> int | None:
        digest = hashlib.md5(f"{self._seed}{part}_{index}".encode(), usedforsecurity=False).digest()
        return None if self._seed is None else int.from_bytes(digest[:4]) % 2**31

    def _dropout(self, part: str, values: Any) -> Any:
        keep, indices = getattr(self, f"_{part}_keep_prob"), itertools.count()
        if not _drops(keep):
            return values

        def drop(chosen: Any, value: Any, noise: Any = None) -> Any:
            seed = self._seed_for(part, next(indices))
            if chosen is False:
                return value
            if noise is None:
                return activations.dropout_v2(value, 1.0 - keep, seed=seed)
            mask = elementwise.floor(keep + noise)
            return elementwise.div(value, keep) * mask

        chosen = _chosen_parts(self._dropout_state_filter, values) if part == "state" else values
        return nest.map_structure_up_to(chosen, drop, chosen, values, *([self._noise[part]] if self._noise else []))

    def __call__(self, inputs: Nest, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        output, state = self._cell(self._dropout("input", inputs), state, scope=scope)
        state = self._dropout("state", state)
        return self._dropout("output", output), state


def _added(inputs: Tensor, outputs: Tensor) -> Tensor:
    inputs.shape.assert_is_compatible_with(outputs.shape)
    return inputs + outputs


class ResidualWrapper(Wrapper):
    """A cell that adds its input to the output of `cell`, or gives `residual_fn(input, output)`."""

    def __init__(self, cell: RNNCell, residual_fn: Callable[..., Any] | None = None, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn

    def __call__(self, inputs: Nest, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        outputs, state = self._cell(inputs, state, scope=scope)
        if self._residual_fn:
            return self._residual_fn(inputs, outputs), state
        return nest.map_structure(_added, inputs, outputs), state


class DeviceWrapper(Wrapper):
    """A cell that builds the ops of `cell` under `tf.device(device)`."""

    def __init__(self, cell: RNNCell, device: DeviceLike, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def zero_state(self, batch_size: IntLike, dtype: DTypeLike) -> Nest:
        with scopes.device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Nest, state: Nest, scope: ScopeLike | None = None) -> tuple[Nest, Nest]:
        with scopes.device(self._device):
            return self._cell(inputs, state, scope=scope)
