"""TensorFlow 1's graph model as a small, fast package: `import stillflow as tf`.

Public are TensorFlow 1.15's names, `install`, `load` and `explore`. Every other submodule is private.
"""

import importlib
import sys
from typing import Any

from stillflow.compat import namespaces, unsupported

__version__ = "0.1.0"

_OWN_FUNCTIONS = {"install": "stillflow.compat.installation", "load": "stillflow.models.loading"}


def __getattr__(name: str) -> Any:
    if name == "explore":
        return importlib.import_module("stillflow.explore")
    if name in _OWN_FUNCTIONS:
        return getattr(importlib.import_module(_OWN_FUNCTIONS[name]), name)
    value = namespaces.resolve(__name__, "", name)
    if not unsupported.is_stand_in(value):
        globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted([*__getattr__("__all__"), *_OWN_FUNCTIONS, "explore"])


# Last, so that `import stillflow.compat.v1` works and real submodules win.
sys.meta_path.append(namespaces.Finder(__name__))
