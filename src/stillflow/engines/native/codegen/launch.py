"""A kernel's description, split into what is compiled in and what is passed when it runs.

A description is a tree of tuples. Its `Passed`, `Dim` and `Address` leaves are left out of the kernel's identity, and
the writer of the kernel finds registers and pointers in their places.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stillflow.ir.dims import Dim, Size
from stillflow.jit.llvm import INDEX, Code, Number, Pointer, Register, Source, call_at

# Among a program's base addresses, the place of the flag that a failed check sets.
FAILED = -1
# A call in a list: these words, then the kernel's arguments. A kernel address of 0 ends the list.
KERNEL, BEGIN, END, CHUNKS, LENGTH, HEADER = range(6)


class Passed(int):
    """A number that the kernel is told when it runs."""


def passed(size: Size) -> Size:
    return size if type(size) is Dim else Passed(size)


class Address:
    __slots__ = ("offset", "stage")

    def __init__(self, stage: Any, offset: Size = 0) -> None:
        self.stage, self.offset = stage, offset


class Launch(NamedTuple):
    """`write(code, description, begin, end)` writes the kernel for a range of the `units`."""

    write: Callable[..., None]
    description: Any
    units: Size
    cycles: Size


def _rebuilt(tree: Any, items: list[Any]) -> Any:
    return tuple.__new__(type(tree), items)


def abstracted(tree: Any, leaves: list[Any]) -> Any:
    """The tree with `...` for each passed number and a dtype for each address, which go to `leaves`."""
    if isinstance(tree, tuple):
        return _rebuilt(tree, [each if type(each) is int else abstracted(each, leaves) for each in tree])
    if type(tree) in (Passed, Dim, Address):
        leaves.append(tree)
        return tree.stage.dtype if isinstance(tree, Address) else ...
    return tree


def kernel_source(write: Callable[..., None], template: Any) -> Source:
    """Its arguments are words: one for a number, and for an address the place of a base and a byte offset."""
    code = Code()
    arguments, bases = Pointer(code, INDEX, "%arguments"), Pointer(code, INDEX, "%bases")
    taken = -1

    def word() -> Register:
        nonlocal taken
        taken += 1
        return (arguments + taken).load()

    def filled(tree: Any) -> Any:
        if isinstance(tree, np.dtype):
            base = code.emit(f"load ptr, {bases + word()}")
            return Pointer(code, tree, code.emit(f"getelementptr i8, ptr {base}, {word()}"))
        return (
            word()
            if tree is ...
            else _rebuilt(tree, [filled(each) for each in tree])
            if isinstance(tree, tuple)
            else tree
        )

    write(code, filled(template), Register(code, INDEX, 0, "%begin"), Register(code, INDEX, 0, "%end"))
    return code.source("ptr %arguments, ptr %bases, i64 %begin, i64 %end, i64 %thread")


def run_call(call: Pointer, bases: Pointer, thread: Number, *bounds: Register) -> None:
    """For the units within `bounds`, or for all."""
    bounds = bounds or ((call + BEGIN).load(), (call + END).load())
    call_at((call + KERNEL).load(), call + HEADER, bases, *bounds, call.code.index(thread))


def plan_point(address: Address, base: int) -> Launch:
    """Makes an address that was computed one of the program's bases."""
    return Launch(_write_point, (address, Passed(base)), 1, 1)


def _write_point(code: Code, description: Any, begin: Register, end: Register) -> None:
    address, base = description
    (Pointer(code, INDEX, "%bases") + base).store(address.load())


def fail(code: Code) -> None:
    (Pointer(code, INDEX, "%bases") + FAILED).store(1)
