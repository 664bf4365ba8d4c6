"""`keras.layers.RNN`: any cell, run over time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.calls import has_arg
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.recurrent import cell_base
from stillflow.api.keras.recurrent.loop import Step, rnn
from stillflow.api.public import tf
from stillflow.api.tracking.trackable import no_automatic_dependency_tracking
from stillflow.core import nest
from stillflow.core.kinds import BoolLike, Nest
from stillflow.core.shapes import TensorShape, as_shape


def split_arguments(inputs: Nest, initial_state: Nest, constants: Nest, constant_count: int) -> tuple[Any, Any, Any]:
    """The sequence, and lists of states and constants or None. A list of inputs holds all three, in that order."""
    if isinstance(inputs, list):
        cut = len(inputs) - (constant_count or 0)
        inputs, initial_state, constants = inputs[0], inputs[1:cut] or initial_state, inputs[cut:] or constants
    listed = (
        None if each is None else list(each) if isinstance(each, list | tuple) else [each]
        for each in (initial_state, constants)
    )
    return inputs, next(listed), next(listed)


def call_with_states(layer: Any, call: Callable[..., Any], inputs: Any, states: Any, constants: Any, **kw: Any) -> Any:
    """Calls a layer. States and constants that come from other layers become inputs, so that a model sees them."""
    others = [*(states or ()), *(constants or ())]
    from_layers = {K.is_keras_tensor(each) for each in nest.flatten(others)}
    if len(from_layers) > 1:
        raise ValueError(
            f"Some of the initial states and constants of {layer.name} come from Keras layers and some do not. "
            "Wrap the plain tensors in Input(tensor=...), or pass only plain ones."
        )
    if True not in from_layers:
        given = {"initial_state": states, "constants": constants}
        return call(inputs, **{key: value for key, value in given.items() if value is not None}, **kw)
    specs = layer.input_spec or [nest.map_structure(lambda _: None, inputs)]
    layer.input_spec = [specs[0], *[None] * len(nest.flatten(others))]
    try:
        return call([inputs, *others], **kw)
    finally:
        layer.input_spec = layer.input_spec[:1]


def _map_shapes(function: Callable[[list[Any]], Any], shapes: Any) -> Any:
    """Applies a function to a shape, or to each in a structure of them."""
    parts = shapes.values() if isinstance(shapes, dict) else shapes if nest.is_nested(shapes) else ()
    if not any(nest.is_nested(each) or isinstance(each, TensorShape) for each in parts):
        return function(as_shape(shapes).as_list())
    if isinstance(shapes, dict):
        return {key: _map_shapes(function, each) for key, each in shapes.items()}
    return nest.sequence_like(shapes, [_map_shapes(function, each) for each in shapes])


def sequence_shapes(input_shape: Any) -> Any:
    """Leaves out the shapes of states and constants, which follow the sequence's in a list."""
    is_listed = isinstance(input_shape, list) and isinstance(input_shape[0], TensorShape | tuple | list | dict)
    return input_shape[0] if is_listed else input_shape


class RNN(Layer):
    """Runs a cell, or a list of cells as a stack, over the time axis of its input.

    A cell has `state_size` and `call(inputs, states)`, which gives its output and its new states. A stateful layer
    starts each batch from the states in which the batch before left it.
    """

    _config: tuple[str, ...] = ("return_sequences", "return_state", "go_backwards", "stateful", "unroll", "time_major")
    _bounds_its_loop = False

    def __init__(
        self,
        cell: Any,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        time_major: bool = False,
        **kwargs: Any,
    ) -> None:
        cell = cell_base.StackedRNNCells(cell) if isinstance(cell, list | tuple) else cell
        cell_base.check_cell(cell)
        zero_output_for_mask = kwargs.pop("zero_output_for_mask", False)
        if "input_dim" in kwargs or "input_length" in kwargs:
            kwargs.setdefault("input_shape", (kwargs.pop("input_length", None), kwargs.pop("input_dim", None)))
        super().__init__(**kwargs)
        self.cell, self.return_sequences, self.return_state = cell, return_sequences, return_state
        self.go_backwards, self.stateful, self.unroll, self.time_major = go_backwards, stateful, unroll, time_major
        self.zero_output_for_mask, self.supports_masking = zero_output_for_mask, True
        self.input_spec: Any = None
        self.state_spec: Any = None
        self.constants_spec: Any = None
        self._num_constants = 0
        self.states = None

    @property
    def states(self) -> Nest:
        """A stateful layer's variables, or else None for each state."""
        if self._states is not None:
            return self._states
        blank = nest.map_structure(lambda _: None, self.cell.state_size)
        return blank if nest.is_nested(blank) else [blank]

    @states.setter
    @no_automatic_dependency_tracking
    def states(self, states: Any) -> None:
        self._states = states

    def _first_shape(self, input_shape: Any) -> list[Any]:
        return nest.flatten(_map_shapes(TensorShape, sequence_shapes(input_shape)))[0].as_list()

    def _step_shape(self, shape: list[Any]) -> tuple[Any, ...]:
        return (shape[1 if self.time_major else 0], *shape[2:])

    def _state_extents(self, step_shape: Any) -> list[TensorShape]:
        """The shape of each state, without the batch."""
        return [as_shape(size) for size in nest.flatten(cell_base.state_sizes(self.cell))]

    def _output_extents(self, step_shape: Any) -> list[TensorShape]:
        return [as_shape(size) for size in nest.flatten(cell_base.output_size(self.cell))]

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        whole = self._first_shape(input_shape)
        step = self._step_shape(whole)
        leading, batch = TensorShape(whole[:2] if self.return_sequences else step[:1]), TensorShape(step[:1])
        shapes = [leading.concatenate(each) for each in self._output_extents(step)]
        if self.return_state:
            shapes += [batch.concatenate(each) for each in self._state_extents(step)]
        return shapes[0] if len(shapes) == 1 else shapes

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Nest:
        mask = nest.flatten(mask)[0] if self.return_sequences else None
        return [mask, *[None] * len(nest.flatten(self.states))] if self.return_state else mask

    def _spec_for(self, shape: list[Any]) -> InputSpec:
        batch = self._step_shape(shape)[0] if self.stateful else None
        return InputSpec(shape=(*((None, batch) if self.time_major else (batch, None)), *shape[2:]))

    def _build_cell(self, step_shape: Any) -> None:
        if isinstance(self.cell, Layer) and not self.cell.built:
            self.cell.build(step_shape)

    def build(self, input_shape: Nest) -> None:
        shapes = sequence_shapes(input_shape)
        self.input_spec = [_map_shapes(self._spec_for, shapes), *(self.input_spec or [None])[1:]]
        self._build_cell(_map_shapes(self._step_shape, shapes))
        extents = self._state_extents(self._step_shape(self._first_shape(shapes)))
        if self.state_spec is None:
            self.state_spec = [InputSpec(shape=[None, *each.as_list()]) for each in extents]
        given = [TensorShape(spec.shape)[1:] for spec in nest.flatten(self.state_spec)]
        if len(given) != len(extents) or not all(map(TensorShape.is_compatible_with, given, extents)):
            raise ValueError(
                f"The initial_state of {self.name} must have the shapes {', '.join(map(str, extents))} after the "
                f"batch, as its cell's state_size says, but has {', '.join(map(str, given))}."
            )
        if self.stateful:
            self.reset_states()
        self.built = True

    def get_initial_state(self, inputs: Nest) -> list[Any]:
        """The states from which a batch of sequences starts."""
        first = nest.flatten(inputs)[0]
        states = cell_base.first_state(self.cell, None, tf.shape(first)[int(self.time_major)], first.dtype)
        return list(states) if nest.is_nested(states) else [states]

    def _expect(self, states: list[Any] | None, constants: list[Any] | None) -> None:
        """Notes the shapes of the states and constants that the layer is about to get."""
        if states is not None:
            self.state_spec = [InputSpec(shape=K.int_shape(each)) for each in nest.flatten(states)]
        if constants is not None:
            self.constants_spec = [InputSpec(shape=K.int_shape(each)) for each in constants]
            self._num_constants = len(constants)

    def __call__(self, inputs: Nest, initial_state: Nest = None, constants: Nest = None, **kwargs: Any) -> Nest:
        inputs, initial_state, constants = split_arguments(inputs, initial_state, constants, self._num_constants)
        self._expect(initial_state, constants)
        return call_with_states(self, super().__call__, inputs, initial_state, constants, **kwargs)

    def _process_inputs(self, inputs: Any, initial_state: Any, constants: Any) -> tuple[Any, Any, Any]:
        inputs, states, constants = split_arguments(inputs, initial_state, constants, self._num_constants)
        if states is None:
            states = self.states if self.stateful else self.get_initial_state(inputs)
        flat, wanted = nest.flatten(states), len(nest.flatten(self.states))
        if len(flat) != wanted:
            raise ValueError(f"{self.name} has {wanted} states, but was given {len(flat)} initial ones.")
        # A model that is loaded gives a stack's states in one flat list.
        return (
            inputs,
            states if len(states) == len(self.states) else nest.pack_sequence_as(self.states, flat),
            constants,
        )

    def _step_function(self, training: Any, constant_count: int) -> Step:
        options = {"training": training} if has_arg(self.cell.call, "training") else {}
        if constant_count and not has_arg(self.cell.call, "constants"):
            raise ValueError(f"{self.name} was given constants, but its cell's `call` has no argument of that name.")

        def step(inputs: Any, carried: Any) -> tuple[Any, Any]:
            cut = len(carried) - constant_count
            constants = {"constants": carried[cut:]} if constant_count else {}
            output, states = cell_base.call_cell(self.cell, inputs, carried[:cut], **constants, **options)
            return output, states if nest.is_nested(states) else [states]

        return step

    def call(
        self,
        inputs: Nest,
        mask: Nest = None,
        training: BoolLike | None = None,
        initial_state: Nest = None,
        constants: Nest = None,
    ) -> Nest:
        inputs, states, constants = self._process_inputs(inputs, initial_state, constants)
        steps = K.int_shape(nest.flatten(inputs)[0])[int(not self.time_major)] if self._bounds_its_loop else None
        with cell_base.one_sequence(self.cell):
            last, outputs, states = rnn(
                self._step_function(training, len(constants or ())),
                inputs,
                states,
                go_backwards=self.go_backwards,
                mask=nest.flatten(mask)[0],
                constants=constants,
                unroll=self.unroll,
                input_length=steps,
                time_major=self.time_major,
                zero_output_for_mask=self.zero_output_for_mask,
            )
        if self.stateful:
            self.add_update([tf.assign(*pair) for pair in zip(nest.flatten(self.states), nest.flatten(states))])
        output = outputs if self.return_sequences else last
        return [*(output if isinstance(output, list) else [output]), *states] if self.return_state else output

    def reset_states(self, states: Nest = None) -> None:
        """Sets a stateful layer's states to zeros, or to the given arrays."""
        if not self.stateful:
            raise AttributeError(f"{self.name} keeps no states between batches; make it with stateful=True.")
        spec = nest.flatten(self.input_spec)[0]
        step = self._step_shape(list(spec.shape)) if spec and spec.shape else (None,)
        shapes = [(step[0], *each.as_list()) for each in self._state_extents(step)] if step[0] else [step]
        if any(None in shape for shape in shapes):
            raise ValueError(
                f"{self.name} is stateful, so its batch size and its states' sizes must be fixed. Give the first "
                "layer a batch_input_shape, or the Input a batch_shape."
            )
        if nest.flatten(self.states)[0] is None:
            self.states = nest.pack_sequence_as(self.states, [K.zeros(shape, self.dtype) for shape in shapes])
            if states is None:
                return
        values = [np.zeros(shape) for shape in shapes] if states is None else nest.flatten(states)
        if (given := [np.shape(each) for each in values]) != shapes:
            raise ValueError(f"The states of {self.name} have the shapes {shapes}, but the values have {given}.")
        K.batch_set_value(zip(nest.flatten(self.states), values))

    def get_config(self) -> dict[str, Any]:
        unusual = {"num_constants": self._num_constants, "zero_output_for_mask": self.zero_output_for_mask}
        config = super().get_config() | {key: value for key, value in unusual.items() if value}
        return config | {"cell": {"class_name": type(self.cell).__name__, "config": self.cell.get_config()}}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        config = config | {"cell": tf.keras.layers.deserialize(config["cell"], custom_objects)}
        constant_count = config.pop("num_constants", None) or 0
        layer = cls(**config)
        layer._num_constants = constant_count
        return layer
