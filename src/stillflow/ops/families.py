"""Loads the file that defines an op type, so that a program pays only for the families it uses.

`index.txt` names each type's family. `python tools/write_op_index.py` writes it.
"""

from __future__ import annotations

import importlib
import os
from functools import cache

INDEX = os.path.join(os.path.dirname(__file__), "index.txt")


@cache
def _families() -> dict[str, str]:
    with open(INDEX, encoding="ascii") as index:
        return dict(line.split() for line in index if not line.startswith("#"))


def load_all() -> None:
    for family in sorted(set(_families().values())):
        importlib.import_module(f"stillflow.ops.{family}")


def load_family_of(op_type: str) -> None:
    if family := _families().get(op_type):
        importlib.import_module(f"stillflow.ops.{family}")
