"""Reads WAV files of 16-bit PCM. Many recorders leave the size of the whole file wrong, so it is not used."""

from __future__ import annotations

import struct
from collections.abc import Iterator

import numpy as np

_FORMAT = struct.Struct("<HHIIHH")
_PCM, _EXTENSIBLE = 1, 0xFFFE


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's kind, start and size."""
    at = 12
    while at + 8 <= len(data):
        kind, size = struct.unpack_from("<4sI", data, at)
        yield kind, at + 8, size
        at += 8 + size
        # A zero should follow a chunk of odd size, but not every program writes it.
        at += size % 2 and data[at : at + 1] == b"\0"


def decode(data: bytes) -> tuple[np.ndarray, int]:
    """The samples as [length, channels], and their rate."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise ValueError(f"it starts with {data[:12]!r}")
    layout = b""
    for kind, start, size in _chunks(data):
        if kind == b"fmt ":
            layout = data[start : start + size]
        elif kind == b"data" and len(layout) >= _FORMAT.size:
            break
    else:
        raise ValueError("it ends before its samples begin")
    coding, channels, rate, _, _, bits = _FORMAT.unpack_from(layout)
    if (int.from_bytes(layout[24:26], "little") if coding == _EXTENSIBLE else coding) != _PCM or bits != 16:
        raise ValueError(f"it has {bits} bits a sample, in the format {coding}; convert it")
    if not channels or rate >= 2**31:
        raise ValueError(f"it declares {channels} channels at a rate of {rate}")
    length, held = size // (2 * channels), (len(data) - start) // (2 * channels)
    if held < length:
        raise ValueError(f"it is cut: it declares {length} samples but has {held}")
    return np.frombuffer(data, "<i2", length * channels, start).reshape(length, channels), rate
