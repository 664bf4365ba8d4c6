"""The regular expressions that Python's `re` reads as RE2 does, and matches in linear time.

Most that programs use are among them, and `re` goes through a tensor without a Python call for each string.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from stillflow.jit.scalar import scalar_kernel

_ESCAPE = r"\\(?:[dswDSWnrt]|[ -/:-@\[-`{-~])"
# One character: as itself, as an escape or as a set.
_ATOM = rf"(?:[^\\\[\](){{}}|*+?^$]|{_ESCAPE}|\[\^?+(?:[^\\\[\]]|{_ESCAPE})++\])"
_LONGEST = 200
_VERTICAL_TAB = ord("\v")
# Only the last atom repeats, so a search never backs up far, and no match is empty.
_RUN = rf"{_ATOM}++\+?"
_SEARCHED = re.compile(rf"{_RUN}(?:\|{_RUN})*+|\({_RUN}(?:\|{_RUN})*+\)")
_MATCHED_WHOLE = re.compile(rf"{_ATOM}++[*+?]?{_ATOM}*+")
# Python warns of these in a set.
_DOUBLED = re.compile(r"--|&&|~~|\|\|")


@lru_cache(256)
def plain_pattern(pattern: bytes, matched_whole: bool) -> re.Pattern[str] | None:
    """For a pattern that RE2 has accepted."""
    try:
        text = pattern.decode()
        if len(text) > _LONGEST or _DOUBLED.search(text):
            return None
        return re.compile(text, re.ASCII) if (_MATCHED_WHOLE if matched_whole else _SEARCHED).fullmatch(text) else None
    except (UnicodeDecodeError, re.error):
        return None


def plain_texts(texts: Sequence[bytes]) -> list[str] | None:
    """None if one is not UTF-8, or has a vertical tab, which only Python takes for a space."""
    try:
        return None if b"\v" in b"".join(texts) else list(map(bytes.decode, texts))
    except UnicodeDecodeError:
        return None


@lru_cache(256)
def _ascii_automaton(pattern: str) -> tuple[np.ndarray, int, int, int]:
    """Which characters each atom takes; and which atom repeats, at least and at most how often."""
    parts = re.findall(rf"({_ATOM})([*+?]?)", pattern)
    table = np.array([[bool(re.fullmatch(atom, chr(code), re.ASCII)) for code in range(128)] for atom, _ in parts])
    repeated, sign = max(enumerate(sign for _, sign in parts), key=lambda each: each[1])
    return table, repeated, int(sign in ("", "+")), 1 if sign in ("", "?") else sys.maxsize


@scalar_kernel(cost=1, byte_cost=0.3)
def _match_ascii(texts: Any, table: Any, repeated: int, least: int, most: int, out: Any) -> bool:
    """False if a text is of another kind. Since only one atom repeats, a text's length says how often."""
    for place in range(len(texts)):
        text = texts[place]
        count = len(text) - table.shape[0] + 1
        matches = least <= count <= most
        for at in range(len(text)):
            if text[at] >= 128 or text[at] == _VERTICAL_TAB:
                return False
            matches = matches and table[at if at < repeated else max(at - count + 1, repeated), text[at]]
        out[place] = matches
    return True


def whole_matches(pattern: bytes, texts: np.ndarray) -> np.ndarray | None:
    """For a vector of bytes, unless RE2 itself is needed."""
    if not (plain := plain_pattern(pattern, True)):
        return None
    found = np.empty(len(texts), bool)
    if _match_ascii(texts, *_ascii_automaton(plain.pattern), found, size=len(texts)):
        return found
    decoded = plain_texts(texts.tolist())
    return None if decoded is None else np.fromiter(map(bool, map(plain.fullmatch, decoded)), bool, len(texts))


def replaced(pattern: re.Pattern[str], parts: Sequence[int | bytes], texts: list[str], everywhere: bool) -> list[bytes]:
    """`parts` make the replacement, and an int among them is a group."""
    pieces = (b"\\g<%d>" % part if isinstance(part, int) else part.replace(b"\\", b"\\\\") for part in parts)
    template = b"".join(pieces).decode(errors="surrogateescape")
    changed = map(pattern.sub, repeat(template), texts, repeat(0 if everywhere else 1))
    return list(map(str.encode, changed, repeat("utf-8"), repeat("surrogateescape")))
