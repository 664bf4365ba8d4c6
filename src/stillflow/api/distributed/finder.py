"""Makes `horovod.tensorflow` resolve to Stillflow's, since the real one is built against TensorFlow's runtime."""

from __future__ import annotations

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each of Horovod's modules, with the one here that fills it.
_SOURCES = {
    "horovod": None,
    "horovod.tensorflow": "horovod",
    "horovod.tensorflow.keras": "keras",
    "horovod.tensorflow.keras.callbacks": "keras_callbacks",
}


class HorovodFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in _SOURCES:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name.startswith("horovod."):
            raise ModuleNotFoundError(f"Stillflow has horovod.tensorflow and its keras, but not {name}.", name=name)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if name := _SOURCES[module.__name__]:
            source = importlib.import_module(f"stillflow.api.distributed.{name}")
            vars(module).update({name: getattr(source, name) for name in source.__all__})
