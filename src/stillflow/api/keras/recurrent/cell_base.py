"""What Keras's recurrent cells share: zero states, stacking, dropout masks and gate weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.calls import has_arg
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.shapes import shape_type_conversion
from stillflow.api.public import tf
from stillflow.api.random.seeds import uncounted
from stillflow.core import nest
from stillflow.core.kinds import BoolLike, DTypeLike, IntLike, Nest, TensorLike
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor

Made = TypeVar("Made")


def check_cell(cell: object) -> None:
    """Refuses what cannot serve as a cell."""
    if lacking := [name for name in ("call", "state_size") if not hasattr(cell, name)]:
        raise ValueError(f"A recurrent cell needs `call` and `state_size`, but {cell!r} has no {' or '.join(lacking)}.")


def state_sizes(cell: Any) -> list[Any]:
    """The size of each of a cell's states."""
    size = cell.state_size
    return list(size) if hasattr(size, "__len__") and not isinstance(size, TensorShape) else [size]


def output_size(cell: Any) -> Any:
    """A cell that does not say gives its first state."""
    size = getattr(cell, "output_size", None)
    return state_sizes(cell)[0] if size is None else size


def zero_state(cell: Any, inputs: Tensor | None, batch_size: TensorLike | None, dtype: DTypeLike | None) -> Nest:
    """Zeros for each of a cell's states, with the batch size and type of `inputs` if they are given."""
    if inputs is not None:
        batch_size, dtype = tf.shape(inputs)[0], inputs.dtype
    if batch_size is None or dtype is None:
        raise ValueError("An initial state needs either inputs, or both batch_size and dtype.")
    return nest.map_structure(lambda size: tf.zeros([batch_size, *as_shape(size).as_list()], dtype), cell.state_size)


def first_state(cell: Any, inputs: Tensor | None, batch_size: TensorLike | None, dtype: DTypeLike | None) -> Any:
    """The cell's own initial state, or zeros."""
    if own := getattr(cell, "get_initial_state", None):
        return own(inputs=inputs, batch_size=batch_size, dtype=dtype)
    return zero_state(cell, inputs, batch_size, dtype)


def call_cell(cell: Any, inputs: Any, states: Any, **options: Any) -> tuple[Any, Any]:
    """One step. A cell of `tf.nn.rnn_cell` takes a single state bare, and Keras's take it in a list."""
    states = states if nest.is_nested(states) else [states]
    if len(states) == 1 and getattr(cell, "_is_tf_rnn_cell", None) is not None:
        states = states[0]
    return cell.call(inputs, states, **options)


def cells_in(cell: Any) -> list[Any]:
    """A cell, and those that it stacks."""
    return [cell, *(inner for each in getattr(cell, "cells", ()) for inner in cells_in(each))]


class AbstractRNNCell(Layer):
    """The base of a cell of your own, which defines `call`, `state_size` and `output_size`."""

    def call(self, inputs: Nest, states: Nest) -> Nest:
        """One step: gives the output and the new states."""
        raise NotImplementedError(f"{type(self).__name__} must define call(inputs, states).")

    @property
    def state_size(self) -> Nest:
        """The size or shape of each state, without the batch."""
        raise NotImplementedError(f"{type(self).__name__} must define state_size.")

    @property
    def output_size(self) -> Nest:
        """The size or shape of the output, without the batch."""
        raise NotImplementedError(f"{type(self).__name__} must define output_size.")

    def get_initial_state(
        self, inputs: Nest = None, batch_size: IntLike | None = None, dtype: DTypeLike | None = None
    ) -> Nest:
        """Zeros for each state."""
        return zero_state(self, inputs, batch_size, dtype)


class StackedRNNCells(Layer):
    """Several cells as one, each fed the output of the one before."""

    def __init__(self, cells: Sequence[Any], reverse_state_order: bool = False, **kwargs: Any) -> None:
        for cell in cells:
            check_cell(cell)
        super().__init__(**kwargs)
        self.cells, self.reverse_state_order = cells, reverse_state_order

    def _in_state_order(self) -> Sequence[Any]:
        return self.cells[::-1] if self.reverse_state_order else self.cells

    @property
    def state_size(self) -> tuple[Any, ...]:
        """Each cell's state size."""
        return tuple(cell.state_size for cell in self._in_state_order())

    @property
    def output_size(self) -> Nest:
        """The last cell's output size."""
        return output_size(self.cells[-1])

    def get_initial_state(
        self, inputs: Nest = None, batch_size: IntLike | None = None, dtype: DTypeLike | None = None
    ) -> Nest:
        """Each cell's initial state."""
        return tuple(first_state(cell, inputs, batch_size, dtype) for cell in self._in_state_order())

    @shape_type_conversion
    def build(self, input_shape: Nest) -> None:
        shape = input_shape[0] if isinstance(input_shape, list) else input_shape
        for cell in self.cells:
            if isinstance(cell, Layer) and not cell.built:
                cell.build(shape)
            shape = (shape[0], *as_shape(output_size(cell)).as_list())
        self.built = True

    def call(self, inputs: Nest, states: Nest, constants: Nest = None, **kwargs: Any) -> Nest:
        sizes, reached = tuple(cell.state_size for cell in self.cells), []
        for cell, own in zip(self.cells, nest.pack_sequence_as(sizes, nest.flatten(states))):
            taken = {"constants": constants} if has_arg(cell.call, "constants") else {}
            inputs, own = call_cell(cell, inputs, own, **taken, **kwargs)
            reached.append(own)
        return inputs, nest.pack_sequence_as(sizes, nest.flatten(reached))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"cells": [tf.keras.layers.serialize(cell) for cell in self.cells]}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> StackedRNNCells:
        cells = [tf.keras.layers.deserialize(each, custom_objects) for each in config["cells"]]
        return cls(cells, **{key: value for key, value in config.items() if key != "cells"})


class DropoutRNNCellMixin:
    """Gives a cell dropout masks that stay the same at every step, until they are reset."""

    dropout: float
    recurrent_dropout: float
    _dropout_mask: Any = None
    _recurrent_dropout_mask: Any = None

    def reset_dropout_mask(self) -> None:
        """The next step makes new masks for the inputs."""
        self._dropout_mask = None

    def reset_recurrent_dropout_mask(self) -> None:
        """The next step makes new masks for the state."""
        self._recurrent_dropout_mask = None

    def get_dropout_mask_for_cell(self, inputs: Tensor, training: BoolLike, count: int = 1) -> Any:
        """The inputs' mask, a list of `count` of them, or None without dropout."""
        if self.dropout and self._dropout_mask is None:
            self._dropout_mask = dropout_masks(tf.ones_like(inputs), self.dropout, training, count)
        return self._dropout_mask if self.dropout else None

    def get_recurrent_dropout_mask_for_cell(self, inputs: Tensor, training: BoolLike, count: int = 1) -> Any:
        """The state's mask, a list of `count` of them, or None without recurrent dropout."""
        if self.recurrent_dropout and self._recurrent_dropout_mask is None:
            self._recurrent_dropout_mask = dropout_masks(tf.ones_like(inputs), self.recurrent_dropout, training, count)
        return self._recurrent_dropout_mask if self.recurrent_dropout else None


def dropout_masks(ones: Tensor, rate: float, training: BoolLike | None = None, count: int = 1) -> Any:
    """One mask or a list of them, which are all ones outside training."""
    masks = [K.in_train_phase(lambda: K.dropout(ones, rate), ones, training=training) for _ in range(count)]
    return masks if count > 1 else masks[0]


def add_gate_weight(owner: Any, kind: str, shape: tuple[int, ...], initializer: Any = None) -> Any:
    """The "kernel", "recurrent" or "bias" weight of a cell or layer, made with its settings of that kind."""
    return owner.add_weight(
        "recurrent_kernel" if kind == "recurrent" else kind,
        shape,
        initializer=initializer or getattr(owner, f"{kind}_initializer"),
        regularizer=getattr(owner, f"{kind}_regularizer"),
        constraint=getattr(owner, f"{kind}_constraint"),
    )


def forget_bias_initializer(owner: Any, units: int, gates_before: int = 1) -> Any:
    """An LSTM's bias initializer, with ones for the forget gate if the layer asks for them."""

    def initialize(_: Any, *args: Any, **kwargs: Any) -> Tensor:
        usual = owner.bias_initializer
        parts = (usual, gates_before), (tf.keras.initializers.Ones(), 1), (usual, 2)
        return K.concatenate([make((gates * units,), *args, **kwargs) for make, gates in parts])

    return initialize if owner.unit_forget_bias else owner.bias_initializer


WEIGHT_SETTINGS = tuple(
    f"{weight}_{setting}"
    for setting in ("initializer", "regularizer", "constraint")
    for weight in ("kernel", "recurrent", "bias")
)


class GatedCell(DropoutRNNCellMixin, Layer):
    """The base of the built-in cells.

    TensorFlow's step multiplies by each gate's columns separately, and cuts them from the weights anew each time. A
    cell builds those ops, because the seeds and the names of later ops count them. What runs is an equal step built in
    `_faster`, with whole weights, or with columns that are cut once for all steps.
    """

    _config: tuple[str, ...] = ("activation", "use_bias", *WEIGHT_SETTINGS, "dropout", "recurrent_dropout")
    activation: Callable[[Tensor], Tensor]
    recurrent_activation: Callable[[Tensor], Tensor]
    kernel_initializer: Any
    _made_for_all_steps: dict[str, Any] | None = None

    def _set_up(self, arguments: dict[str, Any]) -> None:
        self._keep(arguments)
        self.use_bias = arguments["use_bias"]
        self.dropout, self.recurrent_dropout = (
            min(1.0, max(0.0, arguments[name])) for name in ("dropout", "recurrent_dropout")
        )

    def _add_weights(self, rows: tuple[int, ...], state_rows: tuple[int, ...], columns: int, **bias: Any) -> None:
        if None in rows:
            raise ValueError(f"{self.name} must know how many features its inputs have; give that axis a size.")
        self.kernel = add_gate_weight(self, "kernel", (*rows, columns))
        self.recurrent_kernel = add_gate_weight(self, "recurrent", (*state_rows, columns))
        self.bias = add_gate_weight(self, "bias", **{"shape": (columns,)} | bias) if self.use_bias else None
        self.built = True

    def _drops(self) -> bool:
        return bool(self.dropout or self.recurrent_dropout)

    def _dropped(self, inputs: Tensor, state: Tensor, training: Any, gates: int, used: int) -> list[list[Tensor]]:
        """The inputs and the state as each of the first `used` gates sees them."""
        masks = (
            self.get_dropout_mask_for_cell(inputs, training, gates),
            self.get_recurrent_dropout_mask_for_cell(state, training, gates),
        )
        return [
            [value * mask for mask in nest.flatten(own)[:used]] if 0 < rate < 1 else [value] * used
            for value, own, rate in zip((inputs, state), masks, (self.dropout, self.recurrent_dropout))
        ]

    @contextmanager
    def _faster(self) -> Iterator[None]:
        with uncounted(), tf.name_scope("fused"):
            yield

    def _once(self, make: Callable[[], Made]) -> Made:
        """What `make` gave at the sequence's first step."""
        made = {} if self._made_for_all_steps is None else self._made_for_all_steps
        if make.__name__ not in made:
            made[make.__name__] = make()
        return made[make.__name__]

    def get_initial_state(
        self, inputs: Nest = None, batch_size: IntLike | None = None, dtype: DTypeLike | None = None
    ) -> Nest:
        """Zeros for each state."""
        return zero_state(self, inputs, batch_size, dtype)


@contextmanager
def one_sequence(cell: Any) -> Iterator[None]:
    """The block in which a layer runs its cell over time. The steps share dropout masks and cut weights."""
    cells = cells_in(cell)
    gated = [each for each in cells if isinstance(each, GatedCell)]
    for each in cells:
        if isinstance(each, DropoutRNNCellMixin):
            each.reset_dropout_mask()
            each.reset_recurrent_dropout_mask()
    for each in gated:
        vars(each)["_made_for_all_steps"] = {}
    try:
        yield
    finally:
        for each in gated:
            vars(each)["_made_for_all_steps"] = None


def affine(x: Tensor, kernel: TensorLike, bias: TensorLike | None = None) -> Tensor:
    """`x` times the kernel, plus the bias if there is one."""
    return K.dot(x, kernel) if bias is None else K.bias_add(K.dot(x, kernel), bias)
