"""Datasets that keep the elements for which a predicate holds."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import Any

from stillflow.arrays.primitives import Array
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import CALL, dataset_op
from stillflow.ops.datasets.forms import SHORTEST_RUN, Vectorized
from stillflow.ops.datasets.mapping import Calling
from stillflow.ops.datasets.nodes import Dataset, Reading, Stream
from stillflow.ops.datasets.runs import LONGEST_RUN, Columns, Run
from stillflow.ops.string_tensors import only


class Judge:
    """Reads a stream's elements, each with the scalar that a function gives for it: a predicate's, or a key."""

    def __init__(self, node: Calling, reading: Reading, which: str, captured: list[Array]) -> None:
        self._node, self._role = node, f"result of the {which}"
        self._apply = reading.function(node.ctx, which, captured)
        self._vectorized = Vectorized(*reading.instance(node.ctx, which), captured)
        # How many elements are still to be judged one by one, since one of them fails.
        self._singly = 0

    def read(self, stream: Stream, most: int) -> tuple[Run, list[Any]]:
        self._node.ctx.resources.check_running()
        if not self._singly and self._node.is_pure and most >= SHORTEST_RUN:
            run = stream.take(min(most, LONGEST_RUN))
            try:
                results: Any = self._vectorized(run)
            except BaseException:
                stream.give_back(run)
                raise
            if results and all(type(each) is Columns and each.arrays[0].ndim == 1 for each in results):
                return run, [verdict for each in results for verdict in each.arrays[0].tolist()]
            stream.give_back(run)
            self._singly = len(run)
        self._singly = max(self._singly - 1, 0)
        element = stream.next(min(most, LONGEST_RUN))
        return ((), []) if element is None else ([element], [only(self._apply(element)[0], self._role)])


class _Filtering(Stream):
    def open(self) -> None:
        super().open()
        self._judge = Judge(self.node, self.reading, "predicate", self.node.captured)
        self._longest_asked = 1

    def read(self, most: int) -> Run:
        # A batch asks again for the few that were dropped, which would be too short a run.
        self._longest_asked = max(self._longest_asked, most)
        while True:
            run, verdicts = self._judge.read(self.input, self._longest_asked)
            if all(verdicts):
                return run
            if self.node.ends_at_first_miss:
                self.ended = True
                return run[: verdicts.index(False)]
            if any(verdicts):
                return (
                    Columns([each[verdicts] for each in run.arrays])
                    if type(run) is Columns
                    else [*compress(run, verdicts)]
                )


@dataclass(eq=False)
class Filter(Calling):
    ends_at_first_miss: bool = False
    stream = _Filtering


@dataset_op("FilterDataset", CALL, ["predicate"])
def filtered(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    return Filter(ctx, source, captured)


@dataset_op("TakeWhileDataset", CALL, ["predicate"], experimental=True)
def take_while(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    return Filter(ctx, source, captured, True)
