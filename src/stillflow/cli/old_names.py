"""Plain aliases that NumPy and Python have removed since TensorFlow 1's day."""

from __future__ import annotations

import collections
import collections.abc
import ctypes
import gc
import math
import time

import numpy as np


def restore_old_names() -> None:
    removed = {
        np: {
            **{kind.__name__: kind for kind in (float, int, complex, object, str)},
            **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), np.inf),
            **dict.fromkeys(("NaN", "NAN"), np.nan),
            **{"NINF": -np.inf, "unicode": str, "math": math, "mat": np.asmatrix, "asscalar": np.ndarray.item},
            **{"float_": np.float64, "complex_": np.complex128, "string_": np.bytes_, "unicode_": np.str_},
            **{"bool8": np.bool_, "int0": np.intp, "round_": np.round, "product": np.prod, "cumproduct": np.cumprod},
            **{"alltrue": np.all, "sometrue": np.any, "row_stack": np.vstack, "in1d": np.isin, "trapz": np.trapezoid},
            "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning,
        },
        collections: {name: getattr(collections.abc, name) for name in collections.abc.__all__ if name != "ByteString"},
        time: {"clock": time.perf_counter},
    }
    for module, names in removed.items():
        for name, value in names.items():
            vars(module).setdefault(name, value)
    # An array's type refuses new attributes, so this one goes straight into its dictionary.
    (methods,) = gc.get_referents(vars(np.ndarray))
    methods.setdefault("tostring", methods["tobytes"])
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(np.ndarray))
