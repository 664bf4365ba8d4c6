"""The integer and checksum encodings that tables, bundles and record files share."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np


def crc32c(data: Any, so_far: int = 0) -> int:
    """The CRC of bytes or of a contiguous uint8 array, continuing from `so_far`."""
    import crc32c as library

    return library.crc32c(data, so_far)


def mask(crc: Any) -> Any:
    """A CRC as files store it: rotated and offset, so that data which holds CRCs checks well."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def masked_crc(data: Any) -> int:
    return mask(crc32c(data))


def masked_crcs(pieces: Sequence[bytes]) -> np.ndarray:
    import crc32c as library

    return mask(np.fromiter(map(library.crc32c, pieces), np.int64, len(pieces)))


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def read_varints(data: bytes, count: int, position: int = 0) -> tuple[list[int], int]:
    """`count` numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number = shift = 0
        while True:
            if position >= len(data) or shift > 63:
                raise ValueError("a length in it is cut short or too long")
            byte = data[position]
            position += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
            shift += 7
        numbers.append(number)
    return numbers, position


def split_strings(data: bytes, start: int, lengths: Sequence[int]) -> np.ndarray:
    """The strings of these lengths that fill `data` from `start` on."""
    bounds = list(itertools.accumulate(lengths, initial=start))
    if bounds[-1] != len(data):
        raise ValueError("the lengths of its strings do not add up to its size")
    return np.fromiter((data[begin:end] for begin, end in itertools.pairwise(bounds)), object, len(lengths))
