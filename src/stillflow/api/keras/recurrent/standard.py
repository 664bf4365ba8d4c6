"""The layers that bring their own cell: SimpleRNN, GRU and LSTM."""

from __future__ import annotations

import inspect
from operator import attrgetter
from typing import Any, ClassVar, Self

from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.recurrent.cells import GRUCell, LSTMCell, SimpleRNNCell
from stillflow.api.keras.recurrent.rnn import RNN
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, Identifier, Nest

_LOOP_OPTIONS = ("return_sequences", "return_state", "go_backwards", "stateful", "unroll")
_LAYER_KEYS = ("name", "trainable", "dtype")


def _settings_of(cell_class: type) -> list[str]:
    return [name for name in inspect.signature(cell_class).parameters if name != "kwargs"]


class OwnCellRNN(RNN):
    """A recurrent layer that makes its cell, and shows the cell's settings as its own."""

    _cell_class: ClassVar[type]
    _config = (*RNN._config, "activity_regularizer")

    def __init_subclass__(cls, cell: type | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cell is not None:
            cls._cell_class = cell
            for name in _settings_of(cell):
                setattr(cls, name, property(attrgetter(f"cell.{name}"), doc=f"The cell's `{name}`."))

    def __init__(self, arguments: dict[str, Any], rank: int = 3) -> None:
        kwargs = arguments["kwargs"]
        settings = {name: arguments[name] for name in _settings_of(self._cell_class)}
        options = {name: arguments[name] for name in _LOOP_OPTIONS if name in arguments}
        super().__init__(self._cell_class(**settings, dtype=kwargs.get("dtype")), **options, **kwargs)
        self.activity_regularizer = tf.keras.regularizers.get(arguments["activity_regularizer"])
        self.input_spec = [InputSpec(ndim=rank)]

    def call(  # type: ignore[override]
        self, inputs: Nest, mask: Nest = None, training: BoolLike | None = None, initial_state: Nest = None
    ) -> Nest:
        return super().call(inputs, mask, training, initial_state)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return config | {key: value for key, value in config.pop("cell")["config"].items() if key not in _LAYER_KEYS}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:  # type: ignore[override]
        # Keras 2.0 had an implementation 0, which gives the results of 1.
        if config.get("implementation") == 0:
            config = {**config, "implementation": 1}
        return cls(**config)


class SimpleRNN(OwnCellRNN, cell=SimpleRNNCell):
    """A fully connected recurrent layer."""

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
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        recurrent_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        **kwargs: Any,
    ) -> None:
        kwargs.pop("implementation", None)  # Keras 2.0 had several, with equal results.
        super().__init__(locals())


class GRU(OwnCellRNN, cell=GRUCell):
    """A layer of gated recurrent units."""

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
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        recurrent_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        reset_after: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())


class LSTM(OwnCellRNN, cell=LSTMCell):
    """A long short-term memory layer."""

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
        activity_regularizer: Identifier | None = None,
        kernel_constraint: Identifier | None = None,
        recurrent_constraint: Identifier | None = None,
        bias_constraint: Identifier | None = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())
