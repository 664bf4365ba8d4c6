"""What each of TensorFlow's dotted names means here.

The tables in `names/` say what Stillflow offers. `tensorflow_names.txt`, recorded from TensorFlow 1.15.5, says which
names are one object, so a table lists one spelling and the others follow. It is read only when a table has no entry.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

_FOLDER = os.path.dirname(__file__)
_V1 = "compat.v1"


class Recorded(NamedTuple):
    """TensorFlow's names."""

    spellings: dict[str, list[str]]  # of each object; one that starts with @ describes a generated op wrapper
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


def plain(name: str) -> str:
    while name == _V1 or name.startswith(_V1 + "."):
        name = name[len(_V1) + 1 :]
    return name


def _spellings(name: str) -> list[str]:
    names = recorded()
    parent, _, leaf = name.rpartition(".")
    home = f"{names.modules.get(parent, parent)}.{leaf}"
    return names.spellings.get(name) or names.spellings.get(home) or [home]


def entry(name: str) -> tuple[str, str] | None:
    """The module and attribute behind a name. For a generated op wrapper, the module is "@"."""
    table = offered()
    if name in table:
        return table[name]
    if name in _offered_modules():
        return None
    spellings = _spellings(name)
    for spelling in spellings:
        if spelling in table:
            return table[spelling]
    if spellings[-1][0] == "@":
        from stillflow.core.registry import lookup

        if lookup(spellings[-1][1:].partition("(")[0]):
            return "@", spellings[-1][1:]
    return None


def load(name: str, found: tuple[str, str]) -> Any:
    module, attribute = found
    if module == "@":
        from stillflow.compat.generated_wrappers import wrapper

        return wrapper(attribute, name.rpartition(".")[2])
    value = importlib.import_module(module)
    for part in attribute.split("."):
        value = getattr(value, part)
    return value


def module_path(name: str) -> str | None:
    """The path that a module's names are listed under, or None if `name` is no module."""
    if not name or name in _offered_modules():
        return name
    modules = recorded().modules
    parent, _, leaf = name.rpartition(".")
    return modules.get(name) or modules.get(f"{modules.get(parent)}.{leaf}")


def tensorflow_has(name: str) -> bool:
    return _spellings(name)[0] in recorded().spellings


def _inside(path: str, *listings: Iterable[str]) -> list[str]:
    prefix = path and path + "."
    leaves = {name[len(prefix) :] for listing in listings for name in listing if name.startswith(prefix)}
    return sorted(filter(str.isidentifier, leaves))


def tensorflow_members(path: str) -> list[str]:
    return _inside(path, recorded().spellings)


def members(path: str) -> list[str]:
    """The names that work in a module."""
    prefix = path and path + "."
    candidates = _inside(path, offered(), _offered_modules(), recorded().spellings)
    return [leaf for leaf in candidates if prefix + leaf in _offered_modules() or entry(prefix + leaf)]
