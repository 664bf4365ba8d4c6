"""The quickest way to run an inference step again: from fed arrays to results, with no lookup between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.engines.native.calls import CallLists
from stillflow.engines.native.runtime.pool import scratch

Repeat = Callable[[Iterable[Any]], "list[Any] | None"]


class Shortcut:
    """For a program of one list of calls that writes no variable, and whose outputs are its results in order."""

    def __init__(
        self,
        calls: CallLists,
        inputs: list[int],
        cells: list[Cell],
        watched: Iterable[Cell],
        results: list[tuple[tuple[int, ...], np.dtype[Any]]],
        arena_size: int,
    ) -> None:
        self._calls, self._inputs, self._cells, self._results = calls, inputs, cells, results
        self._seen: list[list[Any]] = [[cell, 0] for cell in watched]
        self._arena_size = arena_size
        self._repeat: Any = None

    def __call__(self, fed: Sequence[Any], feed_places: list[int], fetch_places: list[int], lock: Any) -> Repeat | None:
        """A `Plan.repeat` for the call just made, if it fed only arrays of numbers and fetched each result once."""
        if fetch_places != list(range(len(self._results))):
            return None
        if not all(type(each) is np.ndarray and not each.dtype.hasobject for each in fed):
            return None
        for pair in self._seen:
            pair[1] = pair[0].version
        if self._repeat is None:
            used = [feed_places[place] for place in self._inputs]
            forms = [(each.dtype, each.shape, place in used) for place, each in enumerate(fed)]
            self._repeat = used == sorted(used) and self._repeater(forms, lock)
        return self._repeat or None

    def _repeater(self, forms: list[tuple[Any, ...]], lock: Any) -> Repeat:
        seen, cells, shapes, arena_size = self._seen, self._cells, self._results, self._arena_size
        run, (start,), has_scalars = self._calls.run, self._calls.starts, any(not shape for shape, _ in shapes)
        ndarray, empty = np.ndarray, np.empty

        def repeat(fed: Iterable[Any]) -> list[Any] | None:
            arrays, results = [scratch.arena], []
            for value, (dtype, shape, is_used) in zip(fed, forms):
                if (
                    type(value) is not ndarray
                    or value.dtype is not dtype
                    or value.shape != shape
                    or not value.flags.c_contiguous
                ):
                    return None
                if is_used:
                    arrays.append(value)
            for shape, dtype in shapes:
                results.append(empty(shape, dtype))
            with lock:
                for cell, version in seen:
                    if cell.version != version:
                        return None
                for cell in cells:
                    arrays.append(cell.value)
                if len(arrays[0]) < arena_size or run(start, (*arrays, *results)):
                    return None
            return [each if each.ndim else each[()] for each in results] if has_scalars else results

        return repeat
