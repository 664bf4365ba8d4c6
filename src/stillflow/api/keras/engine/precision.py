"""Whether layers take their type from their first input, as in TensorFlow 1, or cast their inputs to `floatx`."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.core import dtypes, nest
from stillflow.core.composites import SparseTensor
from stillflow.core.tensor import Tensor

V2_DTYPE_BEHAVIOR = False


def enable_v2_dtype_behavior() -> None:
    """Layers made from now on default to `floatx`, and cast floating-point inputs to their type."""
    globals()["V2_DTYPE_BEHAVIOR"] = True


def disable_v2_dtype_behavior() -> None:
    """Layers made from now on take the type of their first input."""
    globals()["V2_DTYPE_BEHAVIOR"] = False


def v2_dtype_behavior_enabled() -> bool:
    """Which of the two holds."""
    return bool(V2_DTYPE_BEHAVIOR)


def default_dtype() -> str | None:
    """The type of a layer that is given none."""
    return K.floatx() if V2_DTYPE_BEHAVIOR else None


def cast_floats(inputs: Any, dtype: str | None) -> Any:
    """The inputs, with the floating-point tensors among them in a layer's floating-point type."""

    def convert(value: Any) -> Any:
        differs = isinstance(value, Tensor | SparseTensor) and value.dtype.is_floating and value.dtype != dtype
        return tf.cast(value, dtype) if differs else value

    return nest.map_structure(convert, inputs) if dtype and dtypes.as_dtype(dtype).is_floating else inputs
