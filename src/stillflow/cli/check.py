"""`stillflow check`: lists what a project needs that Stillflow lacks, without running it."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from stillflow.cli import sources, usages
from stillflow.compat import catalogue, namespaces, unsupported
from stillflow.core.origin import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a script, a notebook or a folder of them")


@cache
def _problem(name: str, kind: str, guarded: bool) -> str | None:
    if kind == "python 2":
        return None if guarded else f"Python 2: `{name}` is not in Python 3"
    missing = namespaces.first_missing(name)
    if missing is None:
        return None
    if unsupported.area_of(missing):
        # These import without complaint.
        return None if kind == "import" else unsupported.message(missing)
    # Guarded code for another version of TensorFlow takes the same way here as on 1.15.
    return None if guarded and not catalogue.tensorflow_has(missing) else namespaces.missing_message(missing)


def _problems_in(path: Path) -> Iterator[str]:
    reader = usages.Reader()
    for piece in sources.pieces_of(path):
        found = {(piece.line, piece.problem)} if piece.tree is None else set()
        for usage in reader.usages(piece.tree) if piece.tree else ():
            if problem := _problem(usage.name, usage.kind, usage.guarded):
                found.add((usage.line, problem))
        place = str(path) if piece.cell is None else f"{path}:cell {piece.cell}"
        yield from (f"{place}:{line}: {problem}" for line, problem in sorted(found))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def execute(options: argparse.Namespace) -> int:
    files = []
    for path in options.paths:
        found = list(sources.files_under(path)) if path.exists() else None
        if not found:
            cause = "does not exist" if found is None else "holds no script or notebook"
            print(printable(f"stillflow check: {path} {cause}."), file=sys.stderr)
            return 2
        files += found
    files = list(dict.fromkeys(files))
    count = 0
    for path in files:
        for problem in _problems_in(path):
            print(printable(problem))
            count += 1
    print(f"{_counted(count, 'problem') if count else 'Nothing is missing'} in {_counted(len(files), 'file')}.")
    return 1 if count else 0
