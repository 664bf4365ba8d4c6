"""Paths and patterns as programs give them."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import Any

from stillflow.core import errors

_WILDCARD = re.compile(r"[*?[]")


def local_path(path: Any) -> str:
    text = os.fsdecode(path)
    if scheme := re.match(r"([a-zA-Z][a-zA-Z0-9.]+)://", text):
        if scheme[1] != "file":
            raise errors.UnimplementedError.of(f"Only local files can be used; download {text} first.")
        return text[scheme.end() :]
    return text


def glob(pattern: Any) -> list[str]:
    """Unlike in a shell, `*` matches a leading dot. A folder that exists is taken literally, brackets included."""
    if not isinstance(pattern, str | bytes | os.PathLike):
        return [path for each in pattern for path in glob(each)]
    found = [""]
    for part in re.split(f"(?<=[/{re.escape(os.sep)}])", local_path(pattern)):
        name = part.rstrip("/" + os.sep)
        found = [folder + match + part[len(name) :] for folder in found for match in _matches(folder, name)]
    return [path for path in found if os.path.exists(path)]


def _matches(folder: str, name: str) -> list[str]:
    if not _WILDCARD.search(name) or (os.path.exists(folder + name) and not re.search(r"[*?]", name)):
        return [name]
    try:
        return sorted(fnmatch.filter(os.listdir(folder or "."), name.replace("[^", "[!")))
    except OSError:
        return []
