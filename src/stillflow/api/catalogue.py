"""Where the conformance runner for TensorFlow's own tests looks up the tables of names."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    return getattr(importlib.import_module("stillflow.compat.catalogue"), name)
