"""Plain aliases and conversions that NumPy and Python have removed since TensorFlow 1's day."""

from __future__ import annotations

import collections
import collections.abc
import ctypes
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

_IMMUTABLE_TYPE = 1 << 8
# Where CPython's PyTypeObject keeps tp_flags: 19 words after the header that every object has.
_FLAGS_OFFSET = object.__basicsize__ + 19 * ctypes.sizeof(ctypes.c_void_p)


def _of_one_element(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Until NumPy 2.4, an array of one element was a number whatever its rank: `"%f" % sess.run(bias)`."""
    return lambda array: convert(np.asarray(array).reshape(()) if array.ndim and array.size == 1 else array)


def _in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert, kind=kind).ravel()


def _restore_array_methods() -> None:
    methods = {name: _of_one_element(getattr(np.ndarray, name)) for name in ("__float__", "__int__", "__complex__")}
    # An array's type refuses new attributes, so its flag is lifted for a moment.
    flags = ctypes.c_ulong.from_address(id(np.ndarray) + _FLAGS_OFFSET)
    if flags.value != np.ndarray.__flags__:
        return
    flags.value &= ~_IMMUTABLE_TYPE
    for name, method in {**methods, "tostring": np.ndarray.tobytes}.items():
        setattr(np.ndarray, name, method)
    flags.value |= _IMMUTABLE_TYPE


def restore_old_names() -> None:
    removed = {
        np: {
            **{kind.__name__: kind for kind in (float, int, complex, object, str)},
            **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), np.inf),
            **dict.fromkeys(("NaN", "NAN"), np.nan),
            **{"NINF": -np.inf, "unicode": str, "math": math, "mat": np.asmatrix, "asscalar": np.ndarray.item},
            **{"float_": np.float64, "complex_": np.complex128, "string_": np.bytes_, "unicode_": np.str_},
            **{"bool8": np.bool_, "int0": np.intp, "round_": np.round, "product": np.prod, "cumproduct": np.cumprod},
            **{"alltrue": np.all, "sometrue": np.any, "row_stack": np.vstack, "in1d": _in1d, "trapz": np.trapezoid},
            "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning,
        },
        collections: {name: getattr(collections.abc, name) for name in collections.abc.__all__ if name != "ByteString"},
        time: {"clock": time.perf_counter},
    }
    for module, names in removed.items():
        for name, value in names.items():
            vars(module).setdefault(name, value)
    _restore_array_methods()
    # Programs print lists of fetched numbers into logs and files, where `np.float32(0.5)` would replace `0.5`.
    np.set_printoptions(legacy="1.25")
