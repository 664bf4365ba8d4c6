"""Makes `horovod.tensorflow` resolve to Stillflow's, since the real one is built against TensorFlow's runtime."""

from __future__ import annotations

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class HorovodFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in ("horovod", "horovod.tensorflow"):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name.startswith("horovod."):
            raise ModuleNotFoundError(f"Stillflow has horovod.tensorflow, but not {name}.", name=name)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ != "horovod":
            source = importlib.import_module("stillflow.api.distributed.horovod")
            vars(module).update({name: getattr(source, name) for name in source.__all__})
