"""The line of the user's program that built an op."""

from __future__ import annotations

import os
import sys
from types import CodeType, FrameType
from typing import NamedTuple

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Origin(NamedTuple):
    """Holds an instruction's offset, since finding its line costs more than building the op."""

    code: CodeType
    offset: int

    @property
    def file(self) -> str:
        return self.code.co_filename

    @property
    def line(self) -> int:
        return next((line or 0 for start, end, line in self.code.co_lines() if start <= self.offset < end), 0)

    @property
    def source(self) -> str:
        import linecache

        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f": {self.source}" if self.source else "")


def caller() -> Origin | None:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(PACKAGE_FOLDER):
            return Origin(code, frame.f_lasti)
        frame = frame.f_back
    return None


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name from a file cannot drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
