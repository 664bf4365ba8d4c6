"""The gated recurrent layers with TensorFlow 2's defaults, which are those of cuDNN."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras.engine.calls import parameters_of
from stillflow.api.keras.recurrent import cells, standard

_DEFAULTS = {"recurrent_activation": "sigmoid", "implementation": 2, "reset_after": True}


def _with_defaults(kind: Any) -> Any:
    names = parameters_of(kind.__init__).names[1:]

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        defaults = {name: _DEFAULTS[name] for name in names[len(args) :] if name in _DEFAULTS}
        kind.__init__(self, *args, **defaults | kwargs)

    return type(kind.__name__, (kind,), {"__init__": __init__, "__doc__": kind.__doc__, "__module__": __name__})


GRU, GRUCell, LSTM, LSTMCell = map(_with_defaults, (standard.GRU, cells.GRUCell, standard.LSTM, cells.LSTMCell))
