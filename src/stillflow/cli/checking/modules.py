"""Finds the file that an import would load, without loading it."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from stillflow.cli.checking import sources
from stillflow.cli.checking.outlines import Outline, outline_of
from stillflow.compat.removed.old_code import is_old_module

_IMPORTS_TENSORFLOW = re.compile(rb"(?m)^\s*(import|from) tensorflow\b")


@dataclass(eq=False)
class Module:
    """A file or a package, of the project or of an installed library."""

    name: str
    file: Path | None  # None for a package without `__init__.py`
    folders: list[Path]  # where its submodules lie
    library: Library | None = None
    # Where the script that led here has imports looked for: before the installed libraries, and after them.
    search: tuple[list[Path], list[Path]] = field(default_factory=lambda: ([], []))

    @cached_property
    def outline(self) -> Outline:
        """Reads the file."""
        if self.file is None:
            return Outline(has_unseen_names=not self.folders)
        if self.name and self.file.suffix != ".py":
            return Outline(has_unseen_names=True)
        outline = outline_of(sources.pieces_of(self.file))
        outline.has_unseen_names |= bool(outline.unreadable) or self.file.name.endswith("_pb2.py")
        return outline


@dataclass(frozen=True)
class Library:
    """An installed top-level package or module."""

    name: str
    path: Path

    @cached_property
    def is_old(self) -> bool:
        """Whether it expects the libraries of 2019."""
        return is_old_module(self.name, str(self.path))

    @cached_property
    def uses_tensorflow(self) -> bool:
        """Whether any of its files imports TensorFlow."""
        files = sources.files_under(self.path)
        return any(_IMPORTS_TENSORFLOW.search(each.read_bytes()) for each in files if os.access(each, os.R_OK))


def _spec_in(name: str, folders: list[Path]) -> ModuleSpec | None:
    return PathFinder.find_spec(name, [str(each) for each in folders]) if name.isidentifier() else None


class Modules:
    """Every module that has been looked for."""

    def __init__(self, paths: list[Path]) -> None:
        self.project = [Path(os.path.abspath(path if path.is_dir() else path.parent)) for path in paths]
        # By name, the folders in which the files that the user named make a module or a package.
        self._homes: dict[str, dict[Path, None]] = defaultdict(dict)
        self._by_path: dict[Path, Module] = {}
        self._tops: dict[tuple[str, int], Module | None] = {}
        self._children: dict[tuple[Module, str], Module | None] = {}

    def script(self, path: Path) -> Module:
        """A file that the user named, or that lies in a folder that the user named."""
        file = Path(os.path.abspath(path))
        folder, above = file.parent, []
        while (folder / "__init__.py").is_file() or (folder not in self.project and self._is_inside(folder)):
            if folder == folder.parent:
                break
            above.append(folder := folder.parent)
        # A file in a package may be run as a script, or imported. Only then do its neighbours hide no library.
        first = [] if (file.parent / "__init__.py").is_file() and file.parent not in self.project else [file.parent]
        folders = [file.parent] if file.name == "__init__.py" else []
        module = file.parent if folders else file
        if file.suffix == ".py":
            self._homes[module.stem][module.parent] = None
        search = first, [*above, file.parent, Path.cwd()]
        return self._by_path.setdefault(file, Module("", file, folders, None, search))

    def _is_inside(self, path: Path) -> bool:
        return any(path.is_relative_to(each) for each in self.project)

    def _module(self, name: str, spec: ModuleSpec, importer: Module, library: Library | None) -> Module:
        file = Path(os.path.abspath(spec.origin)) if spec.origin and spec.has_location else None
        folders = [Path(os.path.abspath(each)) for each in spec.submodule_search_locations or ()]
        module = Module(name, file, folders, library, importer.search)
        return self._by_path.setdefault(file or (folders or [Path(name)])[0], module)

    def child(self, package: Module, name: str) -> Module | None:
        """A package's submodule."""
        if (package, name) not in self._children:
            spec = _spec_in(name, package.folders)
            dotted = f"{package.name}.{name}".lstrip(".")
            found = self._module(dotted, spec, package, package.library) if spec else None
            self._children[package, name] = found
        return self._children[package, name]

    def above(self, module: Module, level: int) -> Module | None:
        """The package that a relative import with this many dots starts from."""
        if module.file is None or level > len(module.file.parents):
            return None
        folder = module.file.parents[level - 1]
        file = folder / "__init__.py"
        name = module.name.rsplit(".", level - bool(module.folders))[0] or folder.name
        package = Module(name, file if file.is_file() else None, [folder], module.library, module.search)
        return self._by_path.setdefault(package.file or folder, package)

    def own_first(self, name: str, importer: Module) -> Module | None:
        """The project's module that hides any installed one of this name."""
        spec = None if importer.library or name in sys.builtin_module_names else _spec_in(name, importer.search[0])
        return self._module(name, spec, importer, None) if spec and spec.origin else None

    def top(self, name: str, importer: Module) -> Module | None:
        """A top-level module that is installed, or else is elsewhere in the project."""
        key = name, 0 if importer.library else id(importer)
        if key not in self._tops:
            self._tops[key] = self._installed(name, importer) or self._elsewhere(name, importer)
        return self._tops[key]

    def _installed(self, name: str, importer: Module) -> Module | None:
        try:
            spec = importlib.util.find_spec(name)
        except (ImportError, ValueError):
            return None
        if spec is None:
            return None
        path = Path(os.path.abspath(next(iter(spec.submodule_search_locations or ()), spec.origin or name)))
        if spec.origin is None and (own := self._elsewhere(name, importer)) and own.file:
            return own
        is_own = self._is_inside(path) and not {"site-packages", "dist-packages"} & set(path.parts)
        is_own = is_own and not any(path.parent.glob("*.dist-info"))
        return self._module(name, spec, importer, None if is_own else Library(name, path))

    def _elsewhere(self, name: str, importer: Module) -> Module | None:
        spec = _spec_in(name, importer.search[1])
        module = self._module(name, spec, importer, None) if spec else None
        if module and len(self._homes[name]) > 1 and not importer.outline.search_paths:
            # Which of them is meant depends on how the file is run. Each is checked in its own right.
            return Module(name, None, [])
        return module

    def home_of(self, name: str) -> Path | None:
        """A folder of the project's that has this module, whether or not imports look there."""
        return next(iter(self._homes[name]), None)

    def add_search_paths(self, module: Module) -> None:
        """Applies what a module does to `sys.path`. A computed path may be any folder near the module."""
        if module.file is None:
            return
        here = module.file.parent
        near = [here, *here.parents[:2], Path.cwd()]
        for literals in module.outline.search_paths:
            endings = [os.path.join("", *(each.strip("/") for each in literals)), *literals]
            named = [Path(os.path.normpath(start / each.replace("\\", "/"))) for start in near for each in endings]
            module.search[1][:] = filter(os.path.isdir, dict.fromkeys([*named, *module.search[1], *near]))
