"""The regular expressions that Python's `re` reads as RE2 does, and matches in linear time.

Most that programs use are among them, and `re` goes through a tensor without a Python call for each string.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat

_ESCAPE = r"\\(?:[dswDSWnrt]|[ -/:-@\[-`{-~])"
# One character: as itself, as an escape or as a set.
_ATOM = rf"(?:[^\\\[\](){{}}|*+?^$]|{_ESCAPE}|\[\^?+(?:[^\\\[\]]|{_ESCAPE})++\])"
_LONGEST = 200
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


def replaced(pattern: re.Pattern[str], parts: Sequence[int | bytes], texts: list[str], everywhere: bool) -> list[bytes]:
    """`parts` make the replacement, and an int among them is a group."""
    pieces = (b"\\g<%d>" % part if isinstance(part, int) else part.replace(b"\\", b"\\\\") for part in parts)
    template = b"".join(pieces).decode(errors="surrogateescape")
    changed = map(pattern.sub, repeat(template), texts, repeat(0 if everywhere else 1))
    return list(map(str.encode, changed, repeat("utf-8"), repeat("surrogateescape")))
