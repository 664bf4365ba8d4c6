"""Finds a project's scripts and notebooks, and parses them without running anything."""

from __future__ import annotations

import ast
import json
import os
import re
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PYTHON_2_ERRORS = re.compile(
    r"Missing parentheses in call|exception types must be parenthesized|leading zeros"
    r"|parameters cannot be parenthesized|inconsistent use of tabs"
)
_PYTHON_2_LINES = re.compile(r"""\b(print|exec)\s+[^\s(=]|\braise\s+[\w.]+\s*,|<>|`.+`|\b\d+L\b|\bur["']""")
# IPython's additions: `%magic`, `!command`, either of them assigned, and `name?`.
_MAGIC_LINE = re.compile(r"(?m)^([ \t]*)(?:(?:[\w, ]+=\s*)?[%!](?!=)(?:.*\\\n)*.*|\?.*|[\w.]+\?+[ \t]*)$")
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")


class Piece(NamedTuple):
    """A script, or one cell of a notebook."""

    cell: int | None
    tree: ast.Module | None
    line: int = 1
    problem: str = ""  # why there is no tree


def files_under(path: Path) -> Iterator[Path]:
    """Hidden folders and installed packages are not the project's own."""
    if not path.is_dir():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if _is_own(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith((".py", ".ipynb")))


def _is_own(folder: Path) -> bool:
    environment = any(os.path.exists(folder / marker) for marker in ("pyvenv.cfg", "conda-meta"))
    return not (environment or folder.name.startswith(".") or folder.name in ("site-packages", "node_modules"))


def _parse(source: str | bytes, cell: int | None = None) -> Piece:
    try:
        with warnings.catch_warnings(action="ignore"):
            return Piece(cell, ast.parse(source))
    except SyntaxError as error:
        old = _PYTHON_2_ERRORS.search(error.msg) or _PYTHON_2_LINES.search(error.text or "")
        return Piece(cell, None, error.lineno or 1, f"{'Python 2 syntax' if old else 'Not valid Python'}: {error.msg}")
    except (RecursionError, MemoryError):
        return Piece(cell, None, problem="Not valid Python: it is nested too deeply")
    except ValueError as error:
        return Piece(cell, None, problem=f"Not valid Python: {error}")


def _without_magic(match: re.Match[str]) -> str:
    return match[1] + "pass" + "\n" * match[0].count("\n")


def _notebook_pieces(data: bytes) -> Iterator[Piece]:
    notebook = json.loads(data)
    # Before version 4 of the format, cells lay in worksheets and their code was called "input".
    cells = [cell for sheet in notebook.get("worksheets", [notebook]) for cell in sheet["cells"]]
    for number, cell in enumerate(cells, 1):
        if cell["cell_type"] != "code":
            continue
        source = "".join(cell.get("source", cell.get("input", ""))).replace("\r\n", "\n")
        if not source.lstrip().startswith("%%") or source.lstrip().startswith(_PYTHON_CELL_MAGICS):
            piece = _parse(source, number)
            # IPython also forgives a cell that is indented as a whole.
            yield piece if piece.tree else _parse(textwrap.dedent(_MAGIC_LINE.sub(_without_magic, source)), number)


def pieces_of(path: Path) -> list[Piece]:
    try:
        if not path.is_file():
            return [Piece(None, None, problem="Cannot be read: it is not a regular file")]
        data = path.read_bytes()
        return list(_notebook_pieces(data)) if path.suffix.lower() == ".ipynb" else [_parse(data)]
    except OSError as error:
        return [Piece(None, None, problem=f"Cannot be read: {error.strerror}")]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        return [Piece(None, None, problem=f"Not a Jupyter notebook: {error!r}")]
