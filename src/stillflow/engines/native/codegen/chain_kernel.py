"""The kernel that takes slices of rows through a chain of other kernels. One serves every chain."""

from __future__ import annotations

from typing import Any, NamedTuple

from stillflow.engines.native.codegen.launch import FAILED, KERNEL, LENGTH, fail, run_call
from stillflow.engines.native.passes.memory import ABSOLUTE, ARENA, FIRST_ARRAY, TABLE
from stillflow.jit.llvm import INDEX, Code, Pointer, Register, Variable, pointer_at


class Slices(NamedTuple):
    """`windows`, and the two lists of calls, `shorter` and `longer`, are places in the program's table."""

    rows: Any
    slices: Any
    windows: Any
    window_count: Any
    shorter: Any
    longer: Any
    first_arena: Any
    arena_bytes: Any


def write_chain(code: Code, chain: Slices, begin: Register, end: Register) -> None:
    outer, thread = Pointer(code, INDEX, "%bases"), Register(code, INDEX, 0, "%thread")
    bases = Pointer(code, INDEX, code.emit(f"alloca i64, {chain.window_count + (FIRST_ARRAY + 1)}")) + 1
    (bases + FAILED).store(0)
    (bases + ABSOLUTE).store(0)
    (bases + ARENA).store((outer + ARENA).load() + chain.first_arena + thread * chain.arena_bytes)
    table = pointer_at((outer + TABLE).load())
    with code.loop(begin, end) as number:
        first, last = (each * chain.rows // chain.slices for each in (number, number + 1))
        with code.loop(0, chain.window_count) as place:
            base, row_bytes, slice_bytes = ((table + chain.windows + (place * 3 + at)).load() for at in range(3))
            (bases + (place + FIRST_ARRAY)).store((outer + base).load() + first * row_bytes + number * slice_bytes)
        calls = table + (last - first > chain.rows // chain.slices).select(chain.longer, chain.shorter)
        cursor = Variable(code.index(0))
        with code.repeat_while(lambda: (calls + (cursor.get() + KERNEL)).load().differs(0)):
            call = calls + cursor.get()
            run_call(call, bases, thread)
            cursor.set(cursor.get() + (call + LENGTH).load())
    with code.when((bases + FAILED).load().differs(0)):
        fail(code)
