"""Tells old code, which expects 2019's libraries, from current code, which is left alone.

A program's own files are old. So is an installed library that admits Python 3.7, the last that TensorFlow 1.15 ran on.
"""

from __future__ import annotations

import os
import re
import sys
from functools import cache

# The global name by which rewritten code calls `runtime`.
MARK = "__stillflow__"

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# `>3.7` admits 3.7.1, and `>=3.8` does not.
_NEEDS_LATER_PYTHON = re.compile(r"(?mi)^Requires-Python:.*(>=?|~=|==)\s*3\.([89]|\d\d)")


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


@cache
def _distributions(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [os.path.join(folder, name) for name in sorted(names) if name.endswith((".dist-info", ".egg-info"))]


def _distribution_of(folder: str, package: str) -> str | None:
    """The folder of metadata beside a top-level package. `importlib.metadata` would take longer than start-up."""
    for each in _distributions(folder):
        if re.match(rf"(?i){re.escape(package)}(-|\.egg)", os.path.basename(each)):
            return each
    for each in _distributions(folder):
        listing = "\n" + _read(each, "top_level.txt") + "\n" + _read(each, "RECORD")
        if any(f"\n{package}{ending}" in listing for ending in ("\n", "/", ".py,")):
            return each
    return None


@cache
def _is_old_package(folder: str, package: str) -> bool:
    if folder == _STANDARD_LIBRARY or package == "stillflow":
        return False
    distribution = _distribution_of(folder, package)
    if distribution is None:
        return os.path.basename(folder) not in ("site-packages", "dist-packages")
    return not _NEEDS_LATER_PYTHON.search(_read(distribution, "METADATA") or _read(distribution, "PKG-INFO"))


def is_old_module(name: str, file: str) -> bool:
    """Whether the module `name`, whose source is `file`, is old code."""
    folder = file
    for _ in range(name.count(".") + 1 + (os.path.basename(file) == "__init__.py")):
        folder = os.path.dirname(folder)
    return _is_old_package(folder, name.partition(".")[0])


def is_called_by_old_code(through: tuple[str, ...]) -> bool:
    """Whether the nearest caller outside the named packages is old code."""
    frame = sys._getframe(2)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in through:
        frame = frame.f_back
    return MARK in frame.f_globals
