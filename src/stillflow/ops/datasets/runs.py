"""Runs: consecutive elements, which pass between the stages of a pipeline together."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.ops.elements import rows, stacked
from stillflow.ops.string_tensors import scalar

# A scalar string in an element may be plain `bytes`.
Element: TypeAlias = Sequence[Array]
Run: TypeAlias = Sequence[Any]
# What comes next in a stream. An empty run is its end.
Outcome: TypeAlias = Run | BaseException
LONGEST_RUN = 1024


class Columns(Sequence[Any]):
    """A run that is already stacked: one array for each component, with a row for each element."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return Columns([array[index] for array in self.arrays])
        return [array[index, ...] for array in self.arrays]

    def __iter__(self) -> Iterator[Element]:
        return zip(*map(rows, self.arrays))


def tensors(element: Element) -> list[Array]:
    return [scalar(each) if type(each) is bytes else each for each in element]


def stack(runs: Sequence[Run]) -> list[Array]:
    """The elements of the runs as one batch."""
    columns = [run.arrays for run in runs if type(run) is Columns]
    if len(columns) == len(runs):
        if len(runs) == 1:
            return list(columns[0])
        if len({tuple(array.shape[1:] for array in arrays) for arrays in columns}) == 1:
            return [np.concatenate(parts) for parts in zip(*columns)]
    return [stacked(column) for column in zip(*chain.from_iterable(runs))]


def pop_run(outcomes: deque[Outcome], most: int) -> Run:
    first = outcomes.popleft()
    if isinstance(first, BaseException):
        raise first
    if len(first) <= most:
        return first
    outcomes.appendleft(first[most:])
    return first[:most]


def is_interruption(error: BaseException) -> bool:
    """Whether it stops the reader, as a timeout or Ctrl-C does, and has no place among the elements."""
    return isinstance(error, errors.DeadlineExceededError) or not isinstance(error, Exception)


def each_outcome(function: Callable[[Any], Any], run: Run) -> list[Outcome]:
    """The function's results, in runs, with each error in its place. A result of None is the end."""
    outcomes: list[Any] = []
    for element in run:
        try:
            result = function(element)
        except Exception as error:
            if is_interruption(error):
                raise
            outcomes.append(error)
            continue
        if result is None:
            return [*outcomes, ()]
        if outcomes and type(outcomes[-1]) is list:
            outcomes[-1].append(result)
        else:
            outcomes.append([result])
    return outcomes
