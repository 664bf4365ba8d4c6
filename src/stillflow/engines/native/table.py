"""The words that a program's native code reads: its lists of calls, and the sizes that its kernels compute with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.engines.native.codegen import size_kernels as preamble
from stillflow.engines.native.runtime.pool import pool_for
from stillflow.ir.dims import Dim, Size
from stillflow.ir.formulas import OPERATIONS, Formulas
from stillflow.jit.compiler import Kernel
from stillflow.jit.target import Target


class Table:
    """A word is a number, a `Dim` or a `Kernel`. Once finished, `bound` gives them all as numbers."""

    def __init__(self, target: Target) -> None:
        self._target, self._words = target, list[Any]([0] * preamble.PREAMBLE)

    def add(self, words: Iterable[Any]) -> int:
        """Gives their place."""
        start = len(self._words)
        self._words += words
        return start

    def let_advance(self, following: Sequence[Size], guards: Sequence[Size], arena_size: Size) -> None:
        """What the kernels of `size_kernels.py` need."""
        words = self._words
        words[preamble.FOLLOWING], words[preamble.SYMBOL_COUNT] = self.add(following), len(following)
        words[preamble.GUARDS], words[preamble.GUARD_COUNT] = self.add(guards), len(guards)
        words[preamble.NEEDED_BYTES] = arena_size

    def finish(self, reported: Sequence[Size], symbol_count: int, threads: int) -> None:
        """The `reported` sizes are those that Python needs to know."""
        self._reported = slice(self.add(reported), len(self._words))
        words, pool = self._words, pool_for(self._target)
        pool.load([each for each in words if type(each) is Kernel], threads)
        places = [place for place, each in enumerate(words) if type(each) is Dim]
        formulas = Formulas([0, *(words[place] for place in places)], symbol_count)
        numbers = [each.address if type(each) is Kernel else 0 if type(each) is Dim else each for each in words]
        self._template, first = np.array(numbers + formulas.values, np.int64), len(words)
        kinds, (zero, *results) = list(OPERATIONS), (first + each for each in formulas.results)
        steps = [(kinds.index(kind), first + at, first + a, first + b) for kind, at, a, b in formulas.steps]
        steps += [(kinds.index("+"), place, result, zero) for place, result in zip(places, results)]
        self._steps, self.symbols = np.array(steps, np.int64), slice(first, first + symbol_count)
        self._template[: preamble.SYMBOLS + 1] = self._steps.ctypes.data, len(steps), first
        self._resolve = pool.resolve
        self._last: tuple[Any, np.ndarray, list[int]] = (None if places else []), self._template, list(reported)
        del self._words

    def bound(self, symbols: list[int]) -> tuple[np.ndarray, list[int]]:
        """The words, and the reported sizes."""
        last = self._last
        if last[0] != symbols:
            words = self._template.copy()
            words[self.symbols] = symbols
            self._resolve(words)
            last = self._last = symbols.copy(), words, words[self._reported].tolist()
        return last[1], last[2]
