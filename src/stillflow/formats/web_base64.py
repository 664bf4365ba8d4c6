"""Decoding web-safe base64. The standard library would check, translate and decode in three passes, each slower."""

from __future__ import annotations

from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

import numpy as np

from stillflow.jit.scalar import scalar_kernel

_VALUES = np.full(256, -1, np.int8)
_VALUES[list(f"{ascii_uppercase}{ascii_lowercase}{digits}-_".encode())] = range(64)
_PADDING = ord("=")


@scalar_kernel(cost=1, byte_cost=0.3)
def _decode(texts: Any, values: Any, buffer: Any, out: Any) -> int:
    """Gives the number of texts before the first bad one."""
    for place in range(len(texts)):
        text = texts[place]
        end = len(text)
        while len(text) % 4 == 0 and end > max(len(text) - 2, 0) and text[end - 1] == _PADDING:
            end -= 1
        faults = -(end % 4 == 1)
        for group in range((end + 3) // 4):
            at, last = 4 * group, end - 1
            a, b = values[text[at]], values[text[min(at + 1, last)]]
            c, d = values[text[min(at + 2, last)]], values[text[min(at + 3, last)]]
            faults |= a | b | c | d
            bits = (a << 18 | b << 12 | c << 6 | d) & 0xFFFFFF
            buffer[3 * group], buffer[3 * group + 1], buffer[3 * group + 2] = bits >> 16, bits >> 8 & 255, bits & 255
        if faults < 0:
            return place
        out[place] = bytes(buffer[: end * 3 // 4])
    return len(texts)


def decoded(texts: np.ndarray) -> np.ndarray:
    """Of a vector of bytes, up to the first that is not valid."""
    out, buffer = np.empty(len(texts), object), np.empty(max(map(len, texts), default=0) + 3, np.uint8)
    return out[: _decode(texts, _VALUES, buffer, out, size=len(texts))]
