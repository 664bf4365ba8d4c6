"""Reads `libraries.txt`: the libraries built on TensorFlow 1 that are known to work."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple


class Library(NamedTuple):
    """A library that works, and how to get it."""

    distribution: str
    versions: list[str]  # the best first
    needs: list[str]  # requirements; one with `==` is a library of this kind too

    @property
    def requirement(self) -> str:
        """What to give to `pip install --no-deps`, which keeps TensorFlow and an old NumPy out."""
        return f"{self.distribution}=={self.versions[0]}"


@cache
def known_libraries() -> dict[str, Library]:
    """Each library, by the name that it is imported under."""
    with open(os.path.join(os.path.dirname(__file__), "libraries.txt"), encoding="utf-8") as file:
        rows = [line.split() for line in file if not line.startswith("#")]
    return {name: Library(distribution, versions.split(","), needs) for name, distribution, versions, *needs in rows}
