"""A compiled segment: its calls, and the arrays that each run hands them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell, keep
from stillflow.core.cores import this_thread
from stillflow.engines.native.codegen.size_kernels import ARENA_BYTES
from stillflow.engines.native.lower.stages import Stage
from stillflow.engines.native.pipeline import Pipeline
from stillflow.engines.native.prepared import writable
from stillflow.engines.native.replay import Replay, replayer
from stillflow.engines.native.runtime.pool import Arenas, aligned_copy

# NumPy's own arrays may straddle cache lines. Only a very large variable is not worth one copy to mend that.
_MOST_REALIGNED_BYTES = 1 << 26
_SECONDS_PER_CYCLE, _SECONDS_PER_RUN = 2e-10, 2e-5


class Program:
    """`start` needs the session's lock, and so does what it gives if the program `writes` variables.

    Whatever depends only on constants and on variables that the segment does not write (packed weights, folded batch
    norms) is computed by a preparation, which runs again only when one of those variables has changed.
    """

    def __init__(self, pipeline: Pipeline, arenas: Arenas) -> None:
        lowered, self._arenas = pipeline.lowered, arenas
        self.preparation, self.main, self._table = pipeline.preparation, pipeline.main, pipeline.table
        self.seconds = _SECONDS_PER_RUN + _SECONDS_PER_CYCLE * sum(call.cycles for call in self.main.calls)
        self._inputs: list[int] = [each.detail for each in pipeline.inputs]
        self._cells: list[Cell] = [each.detail for each in pipeline.variables]
        self._updated: list[Cell] = [each.detail for each in lowered.updates.values() if each.op == "variable"]
        self._replaced, self.advances = lowered.replaced, pipeline.advances
        self.writes = bool(self._updated or self._replaced)
        self._kept, self._held = [pipeline.prepared[each] for each in pipeline.kept], list(pipeline.prepared.values())
        self._watched: list[Cell] = [each.detail for each in pipeline.watched if each.op == "variable"]
        self._watches_inputs = len(self._watched) < len(pipeline.watched)
        self._versions: list[Any] | None = None
        # These bases are set while the program runs.
        self._points = [np.empty(0, np.uint8)] * len(pipeline.points)
        ends = pairwise(accumulate(map(len, lowered.results.values()), initial=1))
        self._results = [(slice(*each), dtype) for each, dtype in zip(ends, lowered.result_types)]
        # Each output is one of the results or, after those, a value that was fixed while tracing.
        self._fixed = [each for each in lowered.outputs if type(each) is not Stage]
        places = {id(each): place for place, each in enumerate([*lowered.results, *self._fixed])}
        self._outputs = [places[id(each)] for each in lowered.outputs]

    def start(self, inputs: Sequence[Any], symbols: list[int], epoch: Any = None) -> Callable[[], list[Any] | None]:
        """Gives the rest of the run, which gives the outputs; or None, with nothing changed, if a check failed.

        The steady inputs are those of the last run if the `epoch` is. A program that `advances` leaves in `symbols`
        those of its first unfinished iteration.
        """
        words, sizes = self._table.bound(symbols)
        arrays = [self._arenas.take(sizes[0]), words]
        for place in self._inputs:
            value = inputs[place]
            arrays.append(
                value if type(value) is np.ndarray and value.flags.c_contiguous else np.array(value, order="C")
            )
        results = [np.empty(sizes[extents], dtype) for extents, dtype in self._results]
        for cell in self._updated:
            if not cell.is_unshared() or (cell.value.base is None and cell.value.nbytes <= _MOST_REALIGNED_BYTES):
                cell.value = aligned_copy(cell.value)
            cell.version += 1
        # A variable that a run holds is not changed in place, so reading needs no lock from here on.
        for cell in self._cells:
            arrays.append(cell.value)
        if self.preparation.starts:
            versions = [cell.version for cell in self._watched] + [epoch] * self._watches_inputs
            if versions != self._versions and not self._prepare(arrays, versions):
                return lambda: None
            for each in self._kept:
                arrays.append(each.value)
        if self.advances:
            arrays[1] = words.copy()
            arrays[1][ARENA_BYTES] = len(arrays[0])
            return partial(self._advance, (*arrays, *self._points, *results), results, symbols)
        return partial(self._finish, (*arrays, *self._points, *results), results)

    def _advance(self, arrays: tuple[np.ndarray, ...], results: list[Any], symbols: list[int]) -> list[Any] | None:
        outputs = self._finish(arrays, results)
        symbols[:] = arrays[1][self._table.symbols].tolist()
        return outputs

    def _prepare(self, arrays: list[np.ndarray], versions: list[Any]) -> bool:
        self._versions, memory = None, writable(self._kept)
        if any(self.preparation.run(start, (*arrays, *memory)) for start in self.preparation.starts):
            return False
        for each, value in zip(self._kept, memory):
            each.value = value
        self._versions = versions
        return True

    def _finish(self, arrays: tuple[np.ndarray, ...], results: list[Any]) -> list[Any] | None:
        for start in self.main.starts:
            if self.main.run(~start if this_thread.works_alone else start, arrays):
                self._arenas.give_back(arrays[0])
                return None
        self._arenas.give_back(arrays[0])
        values = results + self._fixed
        outputs = [values[place] for place in self._outputs]
        for cell in reversed(self._replaced):
            cell.replace(keep(outputs.pop()))
        return outputs

    def replayer(self, fed: Sequence[Any], feed_places: list[int], fetch_places: list[int], lock: Any) -> Replay | None:
        """For the run that is about to start, if it writes nothing, is fed numbers and fetches each result once."""
        used, is_plain = [feed_places[place] for place in self._inputs], not (self.writes or self._fixed)
        if not is_plain or [self._outputs[place] for place in fetch_places] != list(range(len(self._results))):
            return None
        if len(self.main.starts) != 1 or used != sorted(used):
            return None
        if not all(type(each) is np.ndarray and not each.dtype.hasobject for each in fed):
            return None
        words, sizes = self._table.bound([])
        return replayer(
            self.main,
            [(each.dtype, each.shape, place in used) for place, each in enumerate(fed)],
            [*self._cells, *self._kept],
            [(tuple(sizes[extents]), dtype) for extents, dtype in self._results],
            (self._arenas, sizes[0], words),
            lock,
        )
