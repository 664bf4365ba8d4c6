"""Datasets that call a function on each element."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from stillflow.arrays.primitives import Array
from stillflow.core import errors, forks
from stillflow.core.function import Function
from stillflow.ops.context import Context
from stillflow.ops.datasets import timing
from stillflow.ops.datasets.definition import CALL, INPUT, dataset_op
from stillflow.ops.datasets.forms import Vectorized, schedule_of
from stillflow.ops.datasets.nodes import (
    Dataset,
    Encode,
    Reading,
    State,
    Stream,
    Transformation,
    elements_of,
)
from stillflow.ops.datasets.runs import (
    LONGEST_RUN,
    Element,
    Outcome,
    Run,
    each_outcome,
    is_interruption,
    pop_run,
)
from stillflow.ops.datasets.splitting import before_effects
from stillflow.ops.datasets.workers import Pace, Workers, threads_for
from stillflow.ops.elements import POLL_SECONDS

_FOLD = f"{INPUT}, initial_state: *Tstate, other_arguments: *Targuments"
_MAP_HINTS: dict[str, Any] = {"use_inter_op_parallelism": True, "preserve_cardinality": False}
_BYTES_OF_A_JOB = 8 << 20
_MOST_SLOPPY_CALLS = 128


@dataclass(eq=False)
class Calling(Transformation):
    captured: list[Array]


def _mapping(node: Calling, reading: Reading, which: str | Function) -> Callable[[Element], Any]:
    """A function that runs out of input ends the dataset, by giving None."""
    function, ends = reading.function(node.ctx, which, node.captured), not node.ctx.op.attrs["preserve_cardinality"]

    def apply(element: Element) -> Any:
        try:
            return function(element)
        except errors.OutOfRangeError as error:
            if ends:
                return None
            raise errors.invalid(f"The mapped function ran out of input: {error.message}") from None

    return apply


class _MappingInOrder(Stream):
    def open(self) -> None:
        super().open()
        self._apply = _mapping(self.node, self.reading, self.node.function)

    def read(self, most: int) -> Run:
        element = self.input.next()
        return () if element is None or (result := self._apply(element)) is None else [result]


def _outcomes(apply: Callable[[Element], Any], vectorized: Vectorized, run: Run) -> list[Outcome]:
    def checked(element: Element) -> Any:
        vectorized.resources.check_running()
        return apply(element)

    return [*(vectorized(run) or each_outcome(checked, run))]


class _MappingRuns(Stream):
    def open(self) -> None:
        super().open()
        node = self.node
        apply = _mapping(node, self.reading, node.function)
        vectorized = Vectorized(*self.reading.instance(node.ctx, node.function), node.captured)
        self._map = partial(_outcomes, apply, vectorized)

    def read(self, most: int) -> Run:
        if not (run := self.input.take(min(most, LONGEST_RUN))):
            return ()
        try:
            self.ahead.extend(self._map(run))
        except BaseException:
            self.input.give_back(run)
            raise
        return pop_run(self.ahead, most)


class _Job:
    """A run on its way through the function. An error of the input, or its end, passes as it is."""

    def __init__(self, given: Outcome) -> None:
        self.given, self.done = given, threading.Event()
        self.outcomes: list[Outcome] | None = [given] if isinstance(given, BaseException) or not given else None

    @staticmethod
    def work(reference: Callable[[], _Job | None], function: Callable[[Run], list[Outcome]], ctx: Context) -> None:
        if job := reference():
            try:
                job.outcomes = timing.charged(ctx.op, function, job.given)
            except BaseException as error:
                job.outcomes = [error]
            job.done.set()


def _paced(pace: Pace, function: Callable[[Run], list[Outcome]], run: Run) -> list[Outcome]:
    return pace.timed(function, run, len(run))


class _MappingOnThreads(_MappingRuns):
    """The reader's thread takes the input, so its order is fixed. A saved job is its input, and is done again."""

    saved = ("input", "unfinished")

    def open(self) -> None:
        super().open()
        self._workers = Workers(self.node.ctx, self.node.threads)
        self._jobs: deque[_Job] = deque()
        self._pace = Pace()
        self._map = partial(_paced, self._pace, self._map)
        # Inputs that are not with the workers yet.
        self.unfinished: deque[Outcome] = deque()
        self._longest_asked = 1
        self._element_bytes = 0
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self.unfinished.extendleft(job.given for job in reversed(self._jobs))
        self._jobs.clear()

    def _next_input(self) -> Outcome:
        if self.unfinished:
            return self.unfinished.popleft()
        fitting = _BYTES_OF_A_JOB // self._element_bytes if self._element_bytes else 1
        try:
            return self.input.take(max(1, min(self._longest_asked, fitting, LONGEST_RUN)))
        except Exception as error:
            if is_interruption(error):
                raise
            return error

    def _submit(self) -> None:
        jobs = self._jobs
        while len(jobs) <= self._workers.count:
            jobs.append(job := _Job(self._next_input()))
            if job.outcomes is not None:
                return
            self._workers.submit(partial(_Job.work, weakref.ref(job), self._map, self.node.ctx))

    def read(self, most: int) -> Run:
        self._longest_asked = max(self._longest_asked, most)
        if self.unfinished or not self._pace.is_quick(self._longest_asked):
            self._submit()
        elif not self._jobs:
            return super().read(most)
        job = self._jobs[0]
        while job.outcomes is None:
            self.resources.check_running()
            timing.charged(None, job.done.wait, POLL_SECONDS)
        self.ahead.extend(job.outcomes)
        self._jobs.popleft()
        if run := pop_run(self.ahead, most):
            sizes = (len(each) if type(each) is bytes else getattr(each, "nbytes", 0) for each in run[0])
            self._element_bytes = max(self._element_bytes, 1, sum(sizes))
        return run

    def save(self, encode: Encode) -> State:
        return super().save(encode) | {"unfinished": encode([*(job.given for job in self._jobs), *self.unfinished])}


class _MappingInAnyOrder(Stream):
    """Python functions, which may wait, are called on threads. The first call to end gives the next element."""

    def open(self) -> None:
        super().open()
        self._map = partial(each_outcome, _mapping(self.node, self.reading, self.node.function))
        self._workers = Workers(self.node.ctx, self.node.sloppy_calls)
        self._running: dict[int, Run] = {}
        self._finished: SimpleQueue[tuple[int, list[Outcome]]] = SimpleQueue()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        for run in reversed(self._running.values()):
            self.input.give_back(run)
        self._running, self._finished = {}, SimpleQueue()

    @staticmethod
    def _work(function: Callable[[Run], list[Outcome]], run: Run, finished: SimpleQueue[Any]) -> None:
        try:
            finished.put((id(run), function(run)))
        except BaseException as error:
            finished.put((id(run), [error]))

    def read(self, most: int) -> Run:
        while len(self._running) < self._workers.count and (element := self.input.next()) is not None:
            run = [element]
            self._running[id(run)] = run
            self._workers.submit(partial(self._work, self._map, run, self._finished))
        while self._running:
            self.resources.check_running()
            with suppress(Empty):
                key, outcomes = self._finished.get(timeout=POLL_SECONDS)
                del self._running[key]
                return pop_run(deque(outcomes), 1)
        return ()


@dataclass(eq=False)
class Map(Calling):
    function: Function
    threads: int
    # How many Python calls may be under way, if the program has said that their order does not matter.
    sloppy_calls: int = 0

    def cardinality(self) -> int:
        return self.source.size

    def start(self, reading: Reading) -> Stream:
        is_sloppy = self.ctx.op.attrs.get("sloppy") or b"make_sloppy" in reading.rewrites
        if is_sloppy and self.sloppy_calls > 1 and "PyFunc" in (self.own_ordered_op() or ""):
            return _MappingInAnyOrder(self, reading)
        # Lockstep takes no op that is ordered but a seeded sampler, and keeps the order of its numbers.
        if self.own_ordered_op() and not schedule_of(self.function, self.ctx.resources):
            return _MappingInOrder(self, reading)
        # A generator or a queue may have nothing more until the reader has had what it gave.
        return (_MappingOnThreads if self.threads and self.is_pure else _MappingRuns)(self, reading)


class PureHead(Map):
    """The part of a function that comes before its effects."""

    def own_ordered_op(self) -> None:
        return None


@dataset_op("MapDataset", CALL, ["f"], experimental=True, **_MAP_HINTS)
@dataset_op("ParallelMapDataset", f"{CALL}, num_parallel_calls: int32", ["f"], sloppy=False, **_MAP_HINTS)
def mapped(ctx: Context, source: Dataset, captured: list[Array], threads: int | None = None) -> Dataset:
    function = ctx.library_function(ctx.op.attrs["f"])
    whole = Map(ctx, source, captured, function, 0 if threads is None else threads_for(threads))
    whole.sloppy_calls = min(max(threads or 0, whole.threads), _MOST_SLOPPY_CALLS)
    if whole.threads and source.is_pure and not whole.is_pure:
        split = partial(before_effects, function, len(function.inputs) - len(captured))
        if halves := ctx.resources.get(("before effects", function), split):
            return Map(ctx, PureHead(ctx, source, captured, halves.head, whole.threads), captured, halves.tail, 0)
    return whole


class _Scanning(Stream):
    saved = ("input", "state")

    def open(self) -> None:
        super().open()
        self._apply, self.state = _mapping(self.node, self.reading, "f"), self.node.initial

    def read_one(self, soon: int) -> Any:
        element = self.input.next(soon)
        if element is None or (results := self._apply([*self.state, *element])) is None:
            return None
        self.state = results[: len(self.state)]
        return results[len(self.state) :]


@dataclass(eq=False)
class Scan(Calling):
    initial: list[Array]
    stream = _Scanning

    def cardinality(self) -> int:
        return self.source.size


@dataset_op("ScanDataset", _FOLD, ["f"], experimental=True, preserve_cardinality=False)
def scan(ctx: Context, source: Dataset, initial: list[Array], captured: list[Array]) -> Dataset:
    return Scan(ctx, source, captured, initial)


@dataset_op(
    "ReduceDataset", f"{_FOLD} -> components: *output_types", ["f"], differentiable=False, use_inter_op_parallelism=True
)
def reduce(ctx: Context, source: Dataset, state: list[Array], captured: list[Array]) -> Element:
    function = Reading().function(ctx, "f", captured)
    for element in elements_of(source):
        state = function([*state, *element])
    return state
