"""The process-wide defaults of Keras, which start as `keras.json` in Keras's folder gives them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache

import numpy as np
import numpy.typing as npt

_FLOAT_TYPES = ("float16", "float32", "float64")
_DATA_FORMATS = ("channels_last", "channels_first")


@dataclass
class _Settings:
    floatx: str = "float32"
    epsilon: float = 1e-7
    image_data_format: str = "channels_last"


def keras_home() -> str:
    """The folder of Keras's settings: `$KERAS_HOME`, or `~/.keras`."""
    return os.path.expanduser(os.environ.get("KERAS_HOME", os.path.join("~", ".keras")))


def _one_of(what: str, value: object, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"Unknown {what}: {value!r}. Use one of {choices}.")
    return str(value)


@cache
def _current() -> _Settings:
    path, settings = os.path.join(keras_home(), "keras.json"), _Settings()
    if not os.path.isfile(path):
        return settings
    import json

    with open(path, "rb") as file:
        text = file.read()
    try:
        stored = vars(settings) | json.loads(text.strip() or b"{}")
        return _Settings(
            _one_of("floatx", stored["floatx"], _FLOAT_TYPES),
            float(stored["epsilon"]),
            _one_of("image_data_format", stored["image_data_format"], _DATA_FORMATS),
        )
    except (ValueError, TypeError) as error:
        raise ValueError(f"Cannot use Keras's settings in {path}; correct or delete the file. {error}") from None


def backend() -> str:
    """The name that programs test to learn which backend Keras has."""
    return "tensorflow"


def epsilon() -> float:
    """The small number that keeps divisions and logarithms finite."""
    return _current().epsilon


def set_epsilon(value: float) -> None:
    """Changes `epsilon` for what is built from now on."""
    _current().epsilon = value


def floatx() -> str:
    """The name of the default float type."""
    return _current().floatx


def set_floatx(value: str) -> None:
    """Changes the default float type to "float16", "float32" or "float64"."""
    _current().floatx = _one_of("floatx", value, _FLOAT_TYPES)


def cast_to_floatx(x: npt.ArrayLike) -> np.ndarray:
    """`x` as an array of the default float type."""
    return np.asarray(x, floatx())


def image_data_format() -> str:
    """Where images have their channels by default: "channels_last" or "channels_first"."""
    return _current().image_data_format


def set_image_data_format(data_format: str) -> None:
    """Changes the default place of the channels."""
    _current().image_data_format = _one_of("data_format", data_format, _DATA_FORMATS)


def is_channels_first(data_format: str | None) -> bool:
    """Whether a `data_format` argument, or the default in its absence, puts the channels first."""
    given = image_data_format() if data_format is None else data_format
    return _one_of("data_format", given, _DATA_FORMATS) == "channels_first"
