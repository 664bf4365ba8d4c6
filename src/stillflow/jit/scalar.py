"""Scalar kernels: loops over single elements, written once in plain Python, and compiled when they become hot.

They are for what array primitives cannot say well: parsing, hashing, searching, dynamic programming. Both forms give
the same bits. A kernel sees its arrays as `memoryview`s, so every number is an int or a 64-bit float, and it may use:

- `if`, `while`, `for` over a `range` or a vector, `break`, `continue`, `return`, `raise`, tuples and unpacking;
- arithmetic, comparisons, `len`, `min`, `max`, `abs`, `int`, `float`, `bool`, `bytes`, `.shape`, most of `math`, the
  functions of this module, its own module's constants, and calls with positional arguments to functions like itself;
- an index for each axis of an array, and slices of a vector or of bytes, which can be compared and assigned.

It returns an int or nothing, and writes its results into contiguous arrays that the caller made. A variable keeps the
type that it first had. Ints must fit 64 bits wherever more than their low bits matter, and `>>` takes only those that
are not negative, or that were just masked. A kernel that raises, or indexes out of range, is run again as Python for
the error, so it must itself clear what it adds to.
"""

from __future__ import annotations

import math
import os
import struct
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from stillflow.arrays import blas_threads

MASK = (1 << 64) - 1
# What a compiled kernel returns where Python would raise.
FAILED = -(1 << 63)
# A kernel is compiled once Python would have spent this many microseconds on it, which is about what compiling costs.
_COMPILING = 40_000
# Less work than this keeps the GIL, since getting it back from a busy thread takes milliseconds.
_WORTH_RELEASING = 20_000
_WORTH_A_THREAD = 100_000
_SINGLE = struct.Struct("f")


class ScalarKernel:
    def __init__(self, function: Callable[..., int | None], cost: float, byte_cost: float = 0) -> None:
        self.function, self._cost, self.__doc__ = function, cost, function.__doc__
        self._spent, self._byte_cost = 0.0, byte_cost
        # For each combination of types: the code that keeps the GIL and the code that frees it, or None without LLVM.
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *given: Any, size: int | None = None) -> int:
        """`size` counts the elements to work on, where the largest argument does not."""
        arguments, types, largest = _prepared(given)
        return self._run(arguments, types, (largest if size is None else size) * self._cost)

    def over(self, count: int, *given: Any) -> None:
        """Calls `kernel(begin, end, *given)` for ranges that cover `count`, on several threads if that pays."""
        (_, _, *arguments), types, size = _prepared((0, count, *given))
        work = size * self._cost
        useful = min(count, int(work / _WORTH_A_THREAD)) if self._compiled.get(types) else 1
        threads = min(blas_threads.session_threads(), useful) if useful > 1 else 1
        if threads <= 1:
            self._run([0, count, *arguments], types, work)
            return
        from stillflow.arrays.sleeping_workers import share

        ranges = pairwise(count * piece // (2 * threads) for piece in range(2 * threads + 1))
        share([partial(self._run, [*each, *arguments], types, work) for each in ranges], threads)

    def _run(self, arguments: list[Any], types: tuple[Any, ...], work: float) -> int:
        if types not in self._compiled:
            self._spent += work + (self._byte_cost and self._byte_cost * sum(map(len, arguments[0])))
            if self._spent >= _COMPILING or os.environ.get("STILLFLOW_ENGINE") == "native":
                self._compiled[types] = self._compile(types)
        code = self._compiled.get(types)
        if code and (result := code[work >= _WORTH_RELEASING](*arguments)) != FAILED:
            return result
        views = [x.data if type(x) is np.ndarray and not x.dtype.hasobject else x for x in arguments]
        start = time.thread_time()
        result = int(self.function(*views) or 0)
        # The bits are the same either way, so the clock may correct an estimate that was too low.
        self._spent += max((time.thread_time() - start) * 1e6 - work, 0)
        return result

    def _compile(self, types: tuple[Any, ...]) -> Any:
        from stillflow.jit.availability import can_compile

        if not can_compile():
            return None
        from stillflow.jit.scalar_compiler import compiled

        return compiled(self.function, types)


def _prepared(given: tuple[Any, ...]) -> tuple[list[Any], tuple[Any, ...], int]:
    """The arguments, their types, and the size of the largest."""
    arguments, types, size = [], list[Any](), 1
    for each in given:
        kind = type(each)
        if kind is np.ndarray and each.ndim:
            flags = each.flags
            if not (flags.c_contiguous and flags.aligned):
                each = each.copy()
            types.append((each.dtype, each.ndim))
            if each.size > size:
                size = each.size
        elif kind is int:
            types.append(int)
        else:
            each = each.item() if isinstance(each, np.generic | np.ndarray) else each
            types.append(type(each))
            size = max(size, len(each)) if type(each) is bytes else size
        arguments.append(each)
    return arguments, tuple(types), size


def scalar_kernel(cost: float, byte_cost: float = 0) -> Callable[[Callable[..., int | None]], ScalarKernel]:
    """`cost` is roughly the microseconds that Python takes for each element of the largest argument.

    If the first is a vector of strings, `byte_cost` is what each of their bytes adds.

    Arguments are ints, floats, bools, bytes, and arrays of bools, integers, float32, float64 or bytes.
    """
    return partial(ScalarKernel, cost=cost, byte_cost=byte_cost)


def single(x: float) -> float:
    """Rounded to float32. Rounding each step so gives float32's own sums, products, quotients and roots."""
    try:
        return _SINGLE.unpack(_SINGLE.pack(x))[0]
    except OverflowError:
        return math.copysign(math.inf, x)


def rounded_like(array: Any, x: float) -> float:
    """Rounded to the array's type of float."""
    return single(x) if array.format == "f" else x


def holds_floats(array: Any) -> bool:
    """A branch on this is decided when the kernel is compiled, so the other need not suit the types."""
    return type(array) is memoryview and array.format in "fd"


def holds_bytes(array: Any) -> bool:
    """Like `holds_floats`."""
    return type(array) is np.ndarray


def divide(a: float, b: float) -> float:
    """With infinities and NaN, where Python would raise."""
    return a / b if b else a * math.copysign(math.inf, b)


def exp(x: float) -> float:
    """Infinity where Python would raise."""
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


def log(x: float) -> float:
    """Minus infinity or NaN where Python would raise."""
    return math.log(x) if x > 0 else -math.inf if x == 0 else math.nan


def word(data: Any, start: int, size: int) -> int:
    """The little-endian number in `size` bytes, which is a constant: 2, 4 or 8."""
    if not 0 <= start <= len(data) - size:
        raise IndexError("index out of range")
    return int.from_bytes(data[start : start + size], "little")


def signed(x: int) -> int:
    """Its low 64 bits, as a signed number."""
    return ((x - FAILED) & MASK) + FAILED


def unsigned_mod(x: int, divisor: int) -> int:
    """Of its low 64 bits, as an unsigned number."""
    return (x & MASK) % divisor
