"""The import hook: it applies the table to each module in it, and has old code rewritten."""

from __future__ import annotations

import os
import runpy
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from stillflow.compat.removed import old_code, runtime, table
from stillflow.compat.removed.table import Row


def _supply(module: ModuleType, added: dict[str, Row]) -> None:
    """Adds names as they are asked for, so that neither `dir` nor `import *` shows them to current code."""
    usual = vars(module).get("__getattr__")

    def __getattr__(name: str) -> Any:
        row = added.get(name) or (None if name.startswith("_") else added.get("*"))
        if usual is not None and name not in added:
            try:
                return usual(name)
            except AttributeError:
                if row is None:
                    raise
        try:
            if row is not None:
                value = vars(module)[name] = row.load(name)
                return value
        except (AttributeError, ImportError):
            if name in added:
                raise
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = __getattr__


def _apply(module: ModuleType) -> None:
    added = {}
    for row in table.by_module()[module.__name__]:
        owner, _, name = row.name.rpartition(".")
        if row.action == "patch":
            row.load()(module)
        elif row.action == "change":
            runtime.note_change(getattr(module, name), row)
        elif row.action == "add" and not owner:
            added[name] = row
        elif row.action == "add" and not hasattr(getattr(module, owner), name):
            setattr(getattr(module, owner), name, row.load())
    if added:
        _supply(module, added)
    if any(each.startswith(module.__name__ + ".") for each in table.by_module()):
        vars(module).setdefault("__path__", [])


def _compile(source: Any, file: str, mode: str = "exec") -> CodeType:
    from stillflow.compat.removed.rewriting import compile_old

    return compile_old(source, file)


@cache
def _cache_ending() -> str:
    """Rewritten bytecode has files of its own, named after the rules that made it."""
    import zlib

    checksum = 0
    for name in ("table.txt", "rewriting.py", "arithmetic.py", "old_protoc.py"):
        with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
            checksum = zlib.crc32(file.read(), checksum)
    return f".stillflow-{checksum:08x}.pyc"


def _cache_path(path: str) -> str:
    is_cache = path.endswith(".pyc") and f".{sys.implementation.cache_tag}." in os.path.basename(path)
    return path.removesuffix(".pyc") + _cache_ending() if is_cache else path


class _RewritingLoader(SourceFileLoader):
    def source_to_code(self, data: Any, path: Any, *args: Any, **kwargs: Any) -> CodeType:  # type: ignore[override]
        return _compile(data, path)

    def get_data(self, path: str) -> bytes:
        return super().get_data(_cache_path(os.fspath(path)))

    def set_data(self, path: str, data: Any, **kwargs: Any) -> None:
        super().set_data(_cache_path(path), data, **kwargs)


class _EmptyLoader:
    """Loads a module that is gone altogether."""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """The table fills it."""


def _is_gone(name: str) -> bool:
    """Whether a module that was not found is one that the table supplies, and no library that is not installed."""
    return name == "imp" or ("." in name and name in table.by_module())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None and _is_gone(name):
            spec = ModuleSpec(name, _EmptyLoader())  # type: ignore[arg-type]
        if spec is None or spec.loader is None:
            return spec
        if type(spec.loader) is SourceFileLoader and old_code.is_old_module(name, spec.loader.path):
            spec.loader = _RewritingLoader(name, spec.loader.path)
        if name in table.by_module():
            spec.loader = _Applying(spec.loader)  # type: ignore[assignment]
        return spec


class _Applying:
    """Another loader, followed by the table's rows for its module."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        module.__loader__ = spec.loader = self._loader
        self._loader.exec_module(module)
        _apply(module)


def restore_old_names() -> None:
    """Applies the table, to what is imported already and to what will be."""
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    loaded = [sys.modules[name] for name in table.by_module() if name in sys.modules]
    sys.meta_path.insert(0, _Finder())
    for module in loaded:
        _apply(module)
    # A script is compiled by runpy without any loader, also in a child that multiprocessing spawns.
    vars(runpy)["compile"] = _compile
