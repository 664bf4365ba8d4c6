"""Reads the marshalled code of a function that another Python wrote, from 3.4 to 3.12."""

from __future__ import annotations

import marshal
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

_SHARED = 0x80  # in a type byte: later objects may refer to this one
_HAS_ARGUMENT = 90


class Era(IntEnum):
    """Versions of Python with one form of instructions. The data does not name its version, but its layout tells."""

    UNTIL_3_5 = 1
    UNTIL_3_10 = 2
    SINCE_3_11 = 3


class Instruction(NamedTuple):
    """`caches` counts the empty words that follow, by which 3.11 and 3.12 can be told apart."""

    opcode: int
    argument: int
    caches: int = 0


class Code(NamedTuple):
    """What is needed of a code object."""

    era: Era
    argument_count: int
    instructions: list[Instruction]
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    local_names: tuple[str, ...]
    free_names: tuple[str, ...]


def _instructions(data: bytes, era: Era) -> Iterator[Instruction]:
    at = 0
    while at < len(data):
        # Keras on Windows turned each backslash into a slash, and that byte is also UNPACK_SEQUENCE.
        opcode, start = ord("\\") if data[at] == ord("/") else data[at], at + 1
        at = start + (1 if era >= Era.UNTIL_3_10 else 2 * (opcode >= _HAS_ARGUMENT))
        argument, end = int.from_bytes(data[start:at], "little"), at
        while era is Era.SINCE_3_11 and data[at : at + 2] == b"\0\0":
            at += 2
        yield Instruction(opcode, argument, (at - end) // 2)


def read_code(data: bytes) -> Code:
    """Raises a ValueError for anything but a function with plain parameters and no functions inside."""
    # The code object starts with five or six integers, and then comes the string of instructions.
    count = next((n for n in (5, 6) if data[1 + 4 * n : 2 + 4 * n] in (b"s", b"\xf3")), None)
    if count is None or data[0] & ~_SHARED != ord("c"):
        raise ValueError("it is damaged, or from Python 2")
    header = struct.unpack_from(f"<{count}i", data, 1)
    # The other fields are ordinary objects, which this Python can read if they pose as the items of a tuple.
    as_tuple = bytes([data[0] & _SHARED | ord("(")]) + struct.pack("<i", 6) + data[1 + 4 * count :]
    try:
        body, constants, names, local_names, free_names, _ = marshal.loads(as_tuple)
    except (EOFError, SystemError, TypeError, ValueError):
        raise ValueError("it is damaged, or has a function or a comprehension inside") from None
    if isinstance(free_names, bytes):
        # Since 3.11, all variables are in one list, with a byte for the kind of each.
        era, keyword_only = Era.SINCE_3_11, header[2]
        free_names = tuple(name for name, kind in zip(local_names, free_names) if kind & 0x80)
    else:
        era, keyword_only = Era.UNTIL_3_5 if body.endswith(b"S") else Era.UNTIL_3_10, header[count - 4]
    if keyword_only or header[-1] & 0x0C:
        raise ValueError("it takes *args, **kwargs or keyword-only arguments")
    return Code(era, header[0], list(_instructions(body, era)), constants, names, local_names, free_names)
