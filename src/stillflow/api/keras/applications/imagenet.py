"""The pixels that ImageNet models take, and the classes that they give."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.public import tf

_CLASS_INDEX = "https://storage.googleapis.com/download.tensorflow.org/data/imagenet_class_index.json"
# What the pixels are divided by, then each channel's mean and deviation.
_MODES: dict[str, tuple[float, Any, Any]] = {
    "caffe": (1.0, [103.939, 116.779, 123.68], None),
    "torch": (255.0, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    "tf": (127.5, 1.0, None),
}


def preprocess_input(x: Any, data_format: str | None = None, mode: str = "caffe") -> Any:
    """RGB pixels from 0 to 255 as a model wants them. An array of floats is changed in place.

    "caffe" gives centred BGR, "torch" standardized RGB, and "tf" RGB from -1 to 1.
    """
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {list(_MODES)}, not {mode!r}.")
    divisor, mean, deviation = _MODES[mode]
    after_channels = 2 * K.is_channels_first(data_format)
    if isinstance(x, np.ndarray) and x.dtype.kind != "f":
        x = x.astype(K.floatx())
    if mode == "caffe":
        x = x[(..., slice(None, None, -1), *[slice(None)] * after_channels)]
    else:
        x /= divisor
    dtype, shape = getattr(x.dtype, "as_numpy_dtype", x.dtype), (-1, *[1] * after_channels)
    x -= mean if mode == "tf" else np.array(mean, dtype).reshape(shape)
    if deviation:
        x /= np.array(deviation, dtype).reshape(shape)
    return x


def to_unit_range(x: Any, data_format: str | None = None) -> Any:
    """RGB pixels from 0 to 255, brought to the range from -1 to 1."""
    return preprocess_input(x, data_format, "tf")


def standardized(x: Any, data_format: str | None = None) -> Any:
    """RGB pixels from 0 to 255, standardized with ImageNet's statistics."""
    return preprocess_input(x, data_format, "torch")


def decode_predictions(preds: np.ndarray, top: int = 5) -> list[list[tuple[str, str, float]]]:
    """For each row of scores, the best classes: their WordNet ids, names and scores."""
    if np.shape(preds)[1:] != (1000,):
        raise ValueError(f"Predictions for ImageNet have the shape (samples, 1000), not {np.shape(preds)}.")
    with open(
        tf.keras.utils.get_file(_CLASS_INDEX.rpartition("/")[2], _CLASS_INDEX, cache_subdir="models"), "rb"
    ) as file:
        classes = json.load(file)
    return [[(*classes[str(index)], row[index]) for index in row.argsort()[::-1][:top]] for row in preds]
