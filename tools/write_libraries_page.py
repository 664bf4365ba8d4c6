"""Fills the tables of docs/libraries.md from compat/libraries.txt and compat/removed/table.txt."""

import collections
import re
from pathlib import Path

from stillflow.compat.libraries import known_libraries
from stillflow.compat.removed import table

TARGET = Path(__file__).parent.parent / "docs/libraries.md"


def quoted(words):
    return ", ".join(f"`{word}`" for word in words)


def library_rows():
    for name, library in known_libraries().items():
        others = "".join(f" or {version}" for version in library.versions[1:])
        yield f"`{name}`", f"`{library.requirement}`{others}", quoted(library.needs)


def added_rows():
    packages = collections.defaultdict(list)
    for row in table.rows():
        if row.action in ("add", "method"):
            package, dot, inner = row.module.partition(".")
            packages[package].append(inner + dot + row.name)
    return [(f"`{package}`", quoted(names)) for package, names in packages.items()]


def changed_rows():
    groups = collections.defaultdict(list)
    for row in table.rows():
        if row.action in ("change", "patch"):
            groups[row.module, row.load().__doc__].append(row.name if row.action == "patch" else f"`{row.name}`")
    return [(f"`{module}`", ", ".join(names), words) for (module, words), names in groups.items()]


def page():
    tables = iter([library_rows(), added_rows(), changed_rows()])

    def filled(match):
        return match[1] + "".join("| " + " | ".join(cells) + " |\n" for cells in next(tables))

    return re.sub(r"(?m)^(\|---.*\n)(\|.*\n)*", filled, TARGET.read_text())


if __name__ == "__main__":
    TARGET.write_text(page())
