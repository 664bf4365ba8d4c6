"""Loads the file that defines an op type, so that a program pays only for the families it uses."""

from __future__ import annotations

import importlib
import os
import re
from functools import cache

from stillflow.core.registry import DEFINITIONS

_FOLDER = os.path.dirname(__file__)


@cache
def _sources() -> dict[str, bytes]:
    sources = {}
    for file in sorted(os.listdir(_FOLDER)):
        if file.endswith(".py") and file != "__init__.py":
            with open(os.path.join(_FOLDER, file), "rb") as source:
                sources[file.removesuffix(".py")] = source.read()
    return sources


def load_all() -> None:
    for family in _sources():
        importlib.import_module(f"stillflow.ops.{family}")


def load_family_of(op_type: str) -> None:
    """Tries the files that spell the type out, since searching their text is far quicker than importing them."""
    if re.fullmatch(r"\w+", op_type, re.ASCII):
        quoted = f'"{op_type}"'.encode()
        for spelling in (b"op(" + quoted, quoted):
            for family, source in _sources().items():
                if op_type not in DEFINITIONS and spelling in source:
                    importlib.import_module(f"stillflow.ops.{family}")
        if op_type not in DEFINITIONS:
            load_all()
