"""Lists the steps of a sum at which any of a tile's rows is not zero.

After a rectifier about half of the values are zero, and neighbouring pixels tend to be so in the same channels.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from stillflow.engines.native.codegen.body import write_row
from stillflow.jit.llvm import INDEX, Code, Number, Pointer, Register, Variable

LONGEST_SUM = 4096
_BYTE, _STEP = np.dtype(np.uint8), np.dtype(np.uint32)
# For each byte, the places of its set bits, padded to eight.
_SET_BITS = np.argsort(~np.unpackbits(np.arange(256, dtype=_BYTE)[:, None], 1, bitorder="little"), 1, kind="stable")


def needed_steps(
    code: Code, lines: Sequence[Pointer], length: Number, tail: int, all_needed: Register
) -> tuple[Pointer, Register]:
    """The steps, and how many there are. `tail` is what eights leave over of the length."""
    table, steps = code.table("set_bits", _SET_BITS.astype(_BYTE).tobytes()), code.array(_STEP, LONGEST_SUM + 8)
    count, forced = Variable(code.index(0)), all_needed.select(255, 0)

    def write(start: Number, lanes: int) -> None:
        values = ((line + start).load(lanes).convert("bitcast", f"i{line.dtype.itemsize}") for line in lines)
        mask = reduce(or_, values).differs(0).bits() | (forced >> (8 - lanes))
        first = code.index(start).convert("trunc", _STEP).spread(8)
        (steps + count.get()).store((table + mask * 8).load(8).convert("zext", _STEP) + first)
        count.set(count.get() + mask.intrinsic("ctpop"))

    write_row(code, 0, length, 8, tail, write)
    return steps, count.get()


def step_at(steps: Pointer, place: Number) -> Register:
    return (steps + place).load().convert("zext", INDEX)
