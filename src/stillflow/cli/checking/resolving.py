"""Follows a reference through imports, aliases and re-exports, to what it stands for."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from stillflow.cli.checking import probing
from stillflow.cli.checking.modules import Module, Modules
from stillflow.cli.checking.outlines import TOP_LEVEL, extended
from stillflow.compat import catalogue
from stillflow.compat.libraries import known_libraries

_TENSORFLOW_ROOTS = ("tensorflow", "tensorflow_core", "tensorflow_estimator", "stillflow")
_OWN_NAMES = ("stillflow.install", "stillflow.load", "stillflow.explore")
_PYTHON_2_BUILTINS = ("xrange", "raw_input", "unicode", "basestring", "unichr", "execfile", "reload", "reduce", "long")
_PYTHON_2_MODULES = {
    *("cPickle", "cStringIO", "StringIO", "urllib2", "urlparse", "ConfigParser", "Queue", "__builtin__"),
    *("httplib", "HTMLParser", "Tkinter", "SocketServer", "commands", "thread", "copy_reg", "sets"),
}
# Modules can re-export from each other in a circle.
_MOST_STEPS = 2000


class InTensorFlow(NamedTuple):
    """A name under `tf.`."""

    name: str


class Probed(NamedTuple):
    """A name in one of the libraries that `probing` asks."""

    module: str
    attributes: str


class Definition(NamedTuple):
    """A module that can be read, or a function or class in it."""

    module: Module
    part: str


class Absent(NamedTuple):
    """A name that is not there."""

    message: str
    library: str = ""  # the top-level package that lacks it, or that is itself not installed
    kind: Literal["absent", "not installed", "elsewhere"] = "absent"


class Opaque(NamedTuple):
    """A value that cannot be followed."""

    name: str = ""


Target = InTensorFlow | Probed | Definition | Absent | Opaque


class Resolution(NamedTuple):
    """What a reference may stand for, and the modules that are imported on the way."""

    targets: list[Target]
    imported: list[Module]


class _Step(NamedTuple):
    """A reference that is still to be followed."""

    module: Module
    reference: str
    from_outside: bool = False  # other code asks for an attribute of the module


_members = cache(catalogue.tensorflow_members)


def _not_installed(name: str) -> Absent:
    return Absent(f"{name} is not installed.", name, "not installed")


def _is_bare_folder(module: Module) -> bool:
    """Any folder imports, so a project's `keras` folder of examples would pass for the library."""
    return module.file is None and "." not in module.name


def _lacked_by_folder(folder: Module, name: str) -> Absent:
    if folder.library:
        return _not_installed(f"{folder.name}.{name}")
    return Absent(
        f"{folder.name} is not installed, and the folder of that name has no {name}.", folder.name, "not installed"
    )


def _merely_holds(folder: Module, importer: Module) -> bool:
    inside = importer.file is not None and any(map(importer.file.is_relative_to, folder.folders))
    return inside and _is_bare_folder(folder) and not folder.library


class Resolver:
    """Resolves references, each once."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._resolved: dict[tuple[Module, str], Resolution] = {}
        self._imports: dict[tuple[Module, str], tuple[Target, list[Module]]] = {}

    def resolve(self, module: Module, reference: str) -> Resolution:
        """What a reference in `module` may stand for."""
        if (module, reference) not in self._resolved:
            self._resolved[module, reference] = self._follow(module, reference)
        return self._resolved[module, reference]

    def _follow(self, start: Module, reference: str) -> Resolution:
        targets: list[Target] = []
        imported: list[Module] = []
        pending = [_Step(start, reference)]
        seen: set[_Step] = set()
        while pending and len(seen) < _MOST_STEPS:
            module, reference, from_outside = step = pending.pop()
            if step in seen:
                continue
            seen.add(step)
            path, _, attributes = reference.partition(":")
            target, passed = self._import(module, path) if reference else (Opaque(), [])
            if len(seen) == 1:
                imported += passed
            if (
                path.isidentifier()
                and not attributes
                and isinstance(target, Definition)
                and _merely_holds(target.module, module)
            ):
                targets.append(_not_installed(path))
            elif not attributes or isinstance(target, Absent | Opaque):
                targets.append(target)
            elif isinstance(target, InTensorFlow):
                is_own = f"{path}.{attributes}".startswith(_OWN_NAMES)
                targets.append(Opaque() if is_own else InTensorFlow(f"{target.name}.{attributes}".lstrip(".")))
            elif isinstance(target, Probed):
                targets.append(Probed(target.module, attributes))
            else:
                for each in self._attribute(target.module, attributes.split("."), not (path or from_outside)):
                    if isinstance(each, _Step):
                        pending.append(each)
                        imported += [each.module] if each.from_outside and len(seen) == 1 else []
                    else:
                        targets.append(each)
        found = [each for each in dict.fromkeys(targets) if self._can_load(each)] if len(targets) > 1 else targets
        return Resolution(found if found and not pending else [Opaque()], imported)

    def _can_load(self, target: Target) -> bool:
        """False for an alternative whose module needs what is not installed, such as another backend's."""
        if not isinstance(target, Definition):
            return True
        usages = target.module.outline.usages[TOP_LEVEL]
        needed = (each for each in usages if each.kind == "import" and not each.guarded and not each.in_branch)
        paths = {each.references[0].partition(":")[0] for each in needed}
        return not any(isinstance(self._import(target.module, path)[0], Absent) for path in paths)

    def _import(self, importer: Module, path: str) -> tuple[Target, list[Module]]:
        if not path:
            return Definition(importer, TOP_LEVEL), []
        if (importer, path) not in self._imports:
            self._imports[importer, path] = self._find(importer, path)
        return self._imports[importer, path]

    def _find(self, importer: Module, path: str) -> tuple[Target, list[Module]]:
        parts = [each for each in path.split(".") if each]
        if level := len(path) - len(path.lstrip(".")):
            module = self._modules.above(importer, level)
        else:
            root = parts.pop(0)
            if root in _TENSORFLOW_ROOTS:
                return Opaque() if path.startswith(_OWN_NAMES) else InTensorFlow(".".join(parts)), []
            module = self._modules.own_first(root, importer)
            if module is None and probing.is_probed(path):
                return Probed(path, ""), []
            module = module or self._modules.top(root, importer)
            if module is None and root in _PYTHON_2_MODULES:
                return Absent(f"Python 2: `{root}` is not in Python 3"), []
            if module is None and root not in known_libraries() and (home := self._modules.home_of(root)):
                return Absent(f"{root} is found only with the folder {home.name} on PYTHONPATH.", kind="elsewhere"), []
            if module is None:
                return _not_installed(root), []
        passed = []
        for part in parts:
            if module is None:
                break
            passed.append(module)
            if (inner := self._modules.child(module, part)) is None:
                # A module can put others in `sys.modules`, as `six` does, or lengthen its `__path__`.
                if module.outline.has_unseen_names or "__path__" in module.outline.names:
                    return Opaque(), passed
                if _is_bare_folder(module):
                    return _lacked_by_folder(module, part), passed
                return Absent(f"There is no module {path}.", module.name.partition(".")[0]), passed
            module = inner
        return (Definition(module, TOP_LEVEL), [*passed, module]) if module else (Opaque(), passed)

    def _attribute(self, module: Module, attributes: list[str], is_global: bool) -> list[Target | _Step]:
        """Takes the first of the attributes of a module. `is_global` says that the module's own code asks."""
        name, *rest = attributes
        found: list[Target | _Step] = []
        if name in module.outline.names:
            for reference in module.outline.names[name] or ("",):
                path, _, attribute = reference.partition(":")
                if reference == f":{name}" and name in module.outline.parts:
                    found.append(Definition(module, name))
                # In a package's own file, `from . import layers` leads back here.
                elif attribute != name or self._import(module, path)[0] != Definition(module, TOP_LEVEL):
                    found.append(_Step(module, extended(reference, rest)))
        else:
            found += self._starred(module, attributes)
        if all(isinstance(each, Opaque) for each in found) and (child := self._modules.child(module, name)):
            return [_Step(child, extended(":", rest), from_outside=True)]
        if is_global and name == "tf" and all(isinstance(each, Opaque) for each in found):
            return [InTensorFlow(".".join(rest))]
        if found or module.outline.has_unseen_names or name.startswith("__"):
            return found or [Opaque()]
        if is_global:
            return [Absent(f"Python 2: `{name}` is not in Python 3") if name in _PYTHON_2_BUILTINS else Opaque()]
        if _is_bare_folder(module):
            return [_lacked_by_folder(module, name)]
        owner = module.name or (module.folders[0] if module.folders else Path(module.file or "")).stem
        return [Absent(f"{owner} has no {name}.", owner.partition(".")[0])]

    def _starred(self, module: Module, attributes: list[str]) -> list[Target | _Step]:
        """Where `import *` may have got a name from."""
        name = attributes[0]
        found: list[Target | _Step] = []
        pending, seen, is_unsure = [module], {module}, False
        while pending:
            importer = pending.pop()
            for star in importer.outline.stars:
                source = self._import(importer, star[:-1])[0]
                if isinstance(source, InTensorFlow):
                    path = catalogue.plain(source.name)
                    if name in _members(catalogue.module_path(path) or path):
                        found.append(_Step(importer, extended(star, attributes)))
                elif not isinstance(source, Definition):
                    is_unsure = True
                elif name in source.module.outline.names:
                    found.append(_Step(importer, extended(star, attributes)))
                elif source.module not in seen:
                    is_unsure |= source.module.outline.has_unseen_names or bool(
                        self._modules.child(source.module, name)
                    )
                    seen.add(source.module)
                    pending.append(source.module)
        return found or ([Opaque()] if is_unsure else [])
