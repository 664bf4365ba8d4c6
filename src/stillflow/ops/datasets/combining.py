"""Datasets that join several others."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import Any

from stillflow.core import errors
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import INPUT, dataset_op
from stillflow.ops.datasets.nodes import (
    INFINITE,
    UNKNOWN,
    Dataset,
    Reading,
    State,
    Stream,
    Transformation,
)
from stillflow.ops.datasets.runs import (
    Columns,
    Run,
    is_interruption,
)


class _Concatenating(Stream):
    saved = ("index", "part")

    def open(self) -> None:
        self.index = 0
        self.part: Stream | None = None

    def _start_part(self, index: int) -> Stream:
        return self.node.parts[index].start(self.reading.branch(self.node, index))

    def reopen(self, state: State) -> None:
        self.part = state["part"] and self._start_part(state["index"])

    def read(self, most: int) -> Run:
        while self.index < len(self.node.parts):
            self.part = self.part or self._start_part(self.index)
            if run := self.part.take(most):
                return run
            self.index, self.part = self.index + 1, None
        return ()


@dataclass(eq=False)
class Concatenate(Dataset):
    parts: list[Dataset]
    stream = _Concatenating

    def cardinality(self) -> int:
        sizes = [each.size for each in self.parts]
        return INFINITE if INFINITE in sizes else UNKNOWN if UNKNOWN in sizes else sum(sizes)


@dataset_op("ConcatenateDataset", f"{INPUT}, another_dataset: variant")
def concatenate(ctx: Context, *parts: Dataset) -> Dataset:
    # Programs join files in a loop, and streams that deep would overflow the stack.
    flat = (each.parts if isinstance(each, Concatenate) else [each] for each in parts)
    return Concatenate(ctx, list(chain.from_iterable(flat)))


def _start_all(node: Any, reading: Reading) -> list[Stream]:
    return [each.start(reading.branch(node, index)) for index, each in enumerate(node.parts)]


class _Zipping(Stream):
    saved = ("parts",)

    def open(self) -> None:
        self.parts = _start_all(self.node, self.reading)

    def read(self, most: int) -> Run:
        runs: list[Run] = []
        most = most if self.node.is_pure else 1
        try:
            for part in self.parts:
                runs.append(part.take(most))
                if not (most := len(runs[-1])):
                    return ()
        except BaseException as error:
            # An error uses up one element of each part before its own.
            most = 0 if is_interruption(error) else 1
            raise
        finally:
            for part, run in zip(self.parts, runs):
                part.give_back(run[most:])
        runs = [run[:most] for run in runs]
        stacked = [run.arrays for run in runs if type(run) is Columns]
        if len(stacked) == len(runs):
            return Columns(list(chain(*stacked)))
        return list(map(tuple, map(chain.from_iterable, zip(*runs))))


@dataclass(eq=False)
class Zip(Dataset):
    parts: list[Dataset]
    stream = _Zipping

    def cardinality(self) -> int:
        return min((each.size for each in self.parts if each.size != INFINITE), default=INFINITE)


@dataset_op("ZipDataset", "input_datasets: N*variant")
def zipped(ctx: Context, parts: list[Dataset]) -> Dataset:
    return Zip(ctx, parts)


class _Choosing(Stream):
    saved = ("input", "parts")

    def open(self) -> None:
        super().open()
        self.parts = _start_all(self.node, self.reading)

    def read_one(self, soon: int) -> Any:
        while not all(each.ended and not each.ahead for each in self.parts):
            self.resources.check_running()
            if (choice := self.input.next(soon)) is None:
                break
            if not 0 <= (index := int(choice[0])) < len(self.parts):
                raise errors.invalid(f"Cannot choose dataset {index} of {len(self.parts)}.")
            if (element := self.parts[index].next()) is not None:
                return element
        return None


@dataclass(eq=False)
class Choose(Transformation):
    parts: list[Dataset]
    stream = _Choosing


@dataset_op(
    "DirectedInterleaveDataset", "selector_input_dataset: variant, data_input_datasets: N*variant", experimental=True
)
def choose(ctx: Context, selector: Dataset, parts: list[Dataset]) -> Dataset:
    return Choose(ctx, selector, parts)
