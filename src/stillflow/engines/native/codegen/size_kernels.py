"""Native code that works out a table's sizes from its symbols, so that a loop whose values grow needs no Python."""

from __future__ import annotations

from typing import Any

from stillflow.engines.native.codegen.launch import fail
from stillflow.engines.native.passes.memory import TABLE
from stillflow.ir.formulas import OPERATIONS
from stillflow.jit.llvm import INDEX, Code, Pointer, Register, larger, pointer_at, smaller

# A table starts with these words. The steps of its formulas lie at an address, and all else at places in the table.
PREAMBLE = 9
STEPS, STEP_COUNT, SYMBOLS, FOLLOWING, SYMBOL_COUNT, GUARDS, GUARD_COUNT, NEEDED_BYTES, ARENA_BYTES = range(PREAMBLE)


def write_formulas(code: Code, table: Pointer) -> None:
    steps = pointer_at((table + STEPS).load())
    with code.loop(0, (table + STEP_COUNT).load()) as number:
        kind, result, left, right = ((steps + (number * 4 + at)).load() for at in range(4))
        a, b = (table + left).load(), (table + right).load()
        is_kind = {name: kind.equals(place) for place, name in enumerate(OPERATIONS)}
        extreme = is_kind["min"].select(smaller(a, b), larger(a, b))
        (table + result).store(is_kind["+"].select(a + b, is_kind["*"].select(a * b, extreme)))
        with code.when(is_kind["//"]):
            divisor = larger(b, 1)
            (table + result).store((a < 0).select(a - divisor + 1, a) / divisor)


def _table(code: Code) -> Pointer:
    return pointer_at((Pointer(code, INDEX, "%bases") + TABLE).load())


def write_guards(code: Code, description: Any, begin: Register, end: Register) -> None:
    """Fails the run unless the guards hold, and the arena is large enough."""
    table = _table(code)
    guards = table + (table + GUARDS).load()
    with code.loop(0, (table + GUARD_COUNT).load()) as place, code.when((guards + place).load() < 0):
        fail(code)
    with code.when((table + NEEDED_BYTES).load() > (table + ARENA_BYTES).load()):
        fail(code)


def write_advance(code: Code, description: Any, begin: Register, end: Register) -> None:
    """Gives the table the next iteration's sizes."""
    table = _table(code)
    symbols, following = (table + (table + each).load() for each in (SYMBOLS, FOLLOWING))
    with code.loop(0, (table + SYMBOL_COUNT).load()) as place:
        (symbols + place).store((following + place).load())
    write_formulas(code, table)
