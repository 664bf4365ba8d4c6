"""What each of TensorFlow's dotted names means here.

The tables in `names/` say what Stillflow offers. `tensorflow_names.txt`, recorded from TensorFlow 1.15.5, says which
names are one object, so a table lists one spelling and the others follow. It is read only when a table has no entry.
`tensorflow_rest.txt` has its other modules and its private names, and is read only when that has none either.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from stillflow.compat.introspection import without_annotations

_FOLDER = os.path.dirname(__file__)
_V1 = "compat.v1"
_V2 = "compat.v2"


class Recorded(NamedTuple):
    """TensorFlow's names."""

    spellings: dict[str, list[str]]  # of each object; the last may describe an op's wrapper (@) or a constant (=)
    modules: dict[str, str]  # each path to a module, with the module's own


def _read(*path: str) -> str:
    with open(os.path.join(_FOLDER, *path), encoding="utf-8") as file:
        return file.read()


@cache
def offered() -> dict[str, tuple[str, str]]:
    """Each name in the tables, with its module and attribute."""
    entries, module = {}, ""
    for table in sorted(os.listdir(os.path.join(_FOLDER, "names"))):
        for line in _read("names", table).splitlines():
            for word in line.partition("#")[0].split():
                if word[0] == "[":
                    module = word[1:-1]
                else:
                    name, _, attribute = word.partition("=")
                    entries[name] = (module, attribute or name.rpartition(".")[2])
    return entries


@cache
def _offered_modules() -> set[str]:
    modules = {name.rpartition(".")[0] for name in offered()} | {_V1}
    return {path.rsplit(".", cut)[0] for path in modules for cut in range(path.count(".") + 1)}


@cache
def recorded() -> Recorded:
    names = Recorded({}, {})
    for line in _read("tensorflow_names.txt").splitlines():
        words = line.split()
        if words[0] == "module":
            names.modules.update(dict.fromkeys(words[1:], words[1]))
        elif words[0] != "#":
            names.spellings.update(dict.fromkeys(words, words))
    return names


@cache
def _rest() -> dict[str, str]:
    return dict(line.partition(" ")[::2] for line in _read("tensorflow_rest.txt").splitlines()[1:])


@cache
def _rest_of(path: str) -> dict[str, str]:
    """A module's other names, each with a recorded name of the same object if there is one."""
    return dict(word.partition("=")[::2] for word in _rest().get(path, "").split() if ">" not in word)


def plain(name: str) -> str:
    """`name` without the steps that lead back to the top, such as `compat.v1`."""
    name = f"{name}."
    while name.startswith((f"{_V1}.", f"{_V2}.{_V1}.", f"{_V2}.{_V2}.")):
        name = name[len(_V1) + 1 :]
    return name[:-1]


def _spellings(name: str) -> list[str]:
    names = recorded()
    parent, _, leaf = name.rpartition(".")
    parent = names.modules.get(parent, parent)
    found = names.spellings.get(name) or names.spellings.get(f"{parent}.{leaf}")
    return found or names.spellings.get(_rest_of(parent).get(leaf, "")) or [f"{parent}.{leaf}"]


def entry(name: str) -> tuple[str, str] | None:
    """The module and attribute behind a name. The module "@" means an op's wrapper, and "=" a constant."""
    table = offered()
    if name in table:
        return table[name]
    if name in _offered_modules():
        return None
    spellings = _spellings(name)
    # Version 2's spellings come last, and go first for each other: an internal name may hold version 1's object.
    for spelling in reversed(spellings) if name.startswith(_V2) else spellings:
        if spelling in table:
            return table[spelling]
    if spellings[-1][0] == "=":
        return "=", spellings[-1][1:]
    if spellings[-1][0] == "@":
        from stillflow.core.registry import lookup

        if lookup(spellings[-1][1:].partition("(")[0]):
            return "@", spellings[-1][1:]
    return None


def load(name: str, found: tuple[str, str]) -> Any:
    """The object that an entry stands for."""
    module, attribute = found
    if module == "=":
        return attribute[1:-1] if attribute[0] == "'" else int(attribute)
    if module == "@":
        from stillflow.compat.generated_wrappers import wrapper

        return wrapper(attribute, name.rpartition(".")[2])
    value = importlib.import_module(module)
    if attribute.endswith(")"):
        return value.wrapper_of(attribute)
    for part in attribute.split("."):
        value = getattr(value, part)
    return without_annotations(value)


def module_path(name: str) -> str | None:
    """The path that a module's names are listed under, or None if `name` is no module."""
    if not name or name in _offered_modules():
        return name
    modules = recorded().modules
    parent, _, leaf = name.rpartition(".")
    home = f"{modules.get(parent, parent)}.{leaf}"
    if found := modules.get(name) or modules.get(home) or (home in _rest() and home):
        return found
    # One module holds another that it imported.
    words = _rest().get(home.rpartition(".")[0], "").split()
    return next((word.partition(">")[2] for word in words if word.startswith(f"{leaf}>")), None)


def tensorflow_has(name: str) -> bool:
    """Whether TensorFlow 1.15 has a function, class or value of this name."""
    first = _spellings(name)[0]
    parent, _, leaf = first.rpartition(".")
    return first in recorded().spellings or leaf in _rest_of(parent)


def _inside(path: str, *listings: Iterable[str]) -> list[str]:
    prefix = path and path + "."
    leaves = {name[len(prefix) :] for listing in listings for name in listing if name.startswith(prefix)}
    return sorted(filter(str.isidentifier, leaves))


def tensorflow_members(path: str) -> list[str]:
    """The public names that a module has in TensorFlow 1.15."""
    return sorted({*_inside(path, recorded().spellings), *(leaf for leaf in _rest_of(path) if leaf[0] != "_")})


def members(path: str) -> list[str]:
    """The names that work in a module."""
    prefix = path and path + "."
    candidates = sorted({*_inside(path, offered(), _offered_modules()), *tensorflow_members(path)})
    return [leaf for leaf in candidates if prefix + leaf in _offered_modules() or entry(prefix + leaf)]
