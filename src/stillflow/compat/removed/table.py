"""Reads `table.txt`."""

from __future__ import annotations

import importlib
import os
from functools import cache, reduce
from typing import Any, NamedTuple


class Row(NamedTuple):
    """One thing that is restored. The top of `table.txt` says what the fields may hold."""

    action: str
    module: str
    name: str
    source: str

    def load(self, name: str | None = None) -> Any:
        """The source's object; `name` takes the place of `*`."""
        module, colon, attribute = self.source.partition(":")
        found = importlib.import_module(module, __package__)
        path = attribute or (name or self.name).rpartition(".")[2]
        return reduce(getattr, path.split("."), found) if colon else found


@cache
def rows() -> list[Row]:
    """The whole table."""
    with open(os.path.join(os.path.dirname(__file__), "table.txt"), encoding="utf-8") as file:
        lines = [line.split() for line in file.read().replace("\n ", " ").splitlines() if line and line[0] != "#"]
    return [
        Row(action, module, name, word.partition("=")[2])
        for action, module, *words in lines
        for word in words
        for name in word.partition("=")[0].split(",")
    ]


@cache
def by_module() -> dict[str, list[Row]]:
    """The rows of each module."""
    grouped: dict[str, list[Row]] = {}
    for row in rows():
        grouped.setdefault(row.module, []).append(row)
    return grouped
