"""A dataset is a node that never changes. A stream is one pass over it, and keeps its position in plain attributes."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from stillflow.core import errors
from stillflow.core.attrs import FunctionRef
from stillflow.core.function import Function
from stillflow.ops.context import Context, Resources
from stillflow.ops.datasets import timing
from stillflow.ops.datasets.effects import ordered_op
from stillflow.ops.datasets.runs import Element, Outcome, Run, is_interruption, pop_run, tensors
from stillflow.ops.elements import RandomBits, held

INFINITE, UNKNOWN = -1, -2
# Gives a snapshot of a value, as JSON's types.
Encode: TypeAlias = Callable[[Any], Any]
State: TypeAlias = dict[str, Any]


class Reading:
    """One iterator's use of a dataset, from its initialization on and over all epochs. Seeded numbers start with it."""

    def __init__(self, rewrites: Collection[bytes] = ()) -> None:
        # The names of TensorFlow's graph optimizations that are on. Two of them change what comes out.
        self.rewrites = rewrites
        self._instances: dict[Any, tuple[Function, Resources]] = {}
        self._branches: dict[str, Reading] = {}
        self._epoch_seeds = weakref.WeakKeyDictionary[Dataset, RandomBits]()
        self._restored: State = {"seeds": {}, "branches": {}}

    def branch(self, node: Dataset, index: int = 0, rewrites: Collection[bytes] | None = None) -> Reading:
        """The reading of one input among several, which may all be the same dataset."""
        key = f"{node.ctx.op.name}:{index}"
        if key not in self._branches:
            self._branches[key] = branch = Reading(self.rewrites if rewrites is None else rewrites)
            if key in self._restored["branches"]:
                branch.restore(self._restored["branches"].pop(key))
        return self._branches[key]

    def inner(self, node: Dataset) -> Reading:
        """The reading of the datasets that a node's function makes, in which a shuffle is not fused."""
        return self.branch(node, rewrites=set(self.rewrites) - {b"shuffle_and_repeat_fusion"})

    def instance(self, ctx: Context, which: str | Function) -> tuple[Function, Resources]:
        """A function, or the one that an attr names, and the state in which this reading runs it."""
        if (found := self._instances.get((ctx.op, which))) is None:
            function = ctx.library_function(ctx.op.attrs[which]) if isinstance(which, str) else which
            found = self._instances[ctx.op, which] = function, ctx.with_fresh_seeds(function)
        return found

    def function(self, ctx: Context, which: str | Function, captured: list[Any]) -> Callable[[Element], list[Any]]:
        function, resources = self.instance(ctx, which)
        return lambda element: resources.runner(function)(*tensors(element), *captured)

    def epoch_seeds(self, node: Dataset, seeds: tuple[int, int]) -> RandomBits:
        if node not in self._epoch_seeds:
            self._epoch_seeds[node] = bits = RandomBits(*seeds)
            if node.ctx.op.name in self._restored["seeds"]:
                bits.restore(self._restored["seeds"].pop(node.ctx.op.name))
        return self._epoch_seeds[node]

    def save(self, root: Dataset) -> State:
        """A dataset that a function makes is made anew each time, so only those of the root's graph count."""
        graph, known = root.ctx.op.graph, list(self._epoch_seeds.items())
        seeds = {node.ctx.op.name: bits.save() for node, bits in known if node.ctx.op.graph is graph}
        branches = {key: branch.save(root) for key, branch in list(self._branches.items())}
        return {"seeds": self._restored["seeds"] | seeds, "branches": self._restored["branches"] | branches}

    def restore(self, state: State) -> None:
        self._restored = {"seeds": dict(state["seeds"]), "branches": dict(state["branches"])}


class Stream:
    """Goes on after an error, a timeout or Ctrl-C, which a generator could not.

    A subclass sets its position in `open`, names it in `saved`, and gives elements in `read_one` or in `read`.
    """

    saved: ClassVar[tuple[str, ...]] = ("input",)

    def __init__(self, node: Any, reading: Reading) -> None:
        self.node, self.reading, self.resources = node, reading, node.ctx.resources
        self.ahead: deque[Outcome] = deque()
        self.ended = False
        self.open()

    def open(self) -> None:
        self.input: Stream = self.node.source.start(self.reading)

    def take(self, most: int) -> Run:
        """From one to `most` elements, or none at the end. An error is raised once it is the very next thing."""
        if not self.ahead:
            if self.ended:
                return ()
            run = self.read(most) if timing.active is None else timing.active.timed(self.node.ctx.op, self.read, most)
            if 0 < len(run) <= most:
                return run
            self.ahead.appendleft(run)
        if not (run := pop_run(self.ahead, most)):
            self.ended = True
            self.ahead.clear()
        return run

    def next(self, soon: int = 1) -> Any:
        """One element, or None. If the caller will `soon` want more, they are made together where that cannot show."""
        if not (run := self.take(soon if self.node.is_pure and not self.ahead else 1)):
            return None
        if len(run) > 1:
            self.give_back(run[1:])
        return run[0]

    def give_back(self, run: Run) -> None:
        if run:
            self.ahead.appendleft(run)

    def read_one(self, soon: int) -> Any:
        raise NotImplementedError

    def read(self, most: int) -> Run:
        """A run of any length. What must follow it goes into `ahead`."""
        run: list[Any] = []
        most = most if self.node.is_pure else 1
        try:
            while len(run) < most:
                if (element := self.read_one(most - len(run))) is None:
                    self.ended = True
                    break
                run.append(element)
        except BaseException as error:
            if not run or is_interruption(error):
                self.give_back(run)
                raise
            self.ahead.append(error)
        return run

    def save(self, encode: Encode) -> State:
        if self.node.ordered_op:
            raise errors.FailedPreconditionError.of(
                f"The iterator cannot be saved: its dataset runs {self.node.ordered_op}, which is stateful. Apply "
                "that op to the result of get_next(), or leave the iterator out of the Saver."
            )
        state = {name: encode(getattr(self, name)) for name in ("ahead", "ended", *self.saved)}
        return state | {"kind": type(self.node).__name__}

    def restore(self, state: State) -> None:
        """Moves a stream that has not been read yet to a saved position."""
        if state["kind"] != (kind := type(self.node).__name__):
            raise ValueError(f"it has a {state['kind']!r:.40} stage where the dataset has {kind!r}")
        self.ahead, self.ended = deque(state["ahead"]), state["ended"]
        self.reopen(state)
        for name in self.saved:
            setattr(self, name, _restored(getattr(self, name), state[name]))

    def reopen(self, state: State) -> None:
        """Starts the streams that had been started on the way to a saved position."""


def _restored(current: Any, saved: Any) -> Any:
    if isinstance(current, Stream | RandomBits):
        current.restore(saved)
        return current
    if type(current) is list and any(isinstance(each, Stream) for each in current):
        return [_restored(*pair) for pair in zip(current, saved, strict=True)]
    return deque(saved) if type(current) is deque else saved


@dataclass(eq=False)
class Dataset:
    """Its fields are its inputs and its settings, and `ctx` has the op that made it."""

    ctx: Context
    stream: ClassVar[type[Stream]]

    def __post_init__(self) -> None:
        found = [self.own_ordered_op(), *(each.ordered_op for each in _datasets_in(list(vars(self).values())))]
        # The type of an op, here or upstream, for which it matters when and in which order it runs.
        self.ordered_op: str | None = next(filter(None, found), None)
        self.is_pure = self.ordered_op is None
        self.size = self.cardinality()

    def own_ordered_op(self) -> str | None:
        functions = [each for each in self.ctx.op.attrs.values() if type(each) is FunctionRef]
        return next(filter(None, (ordered_op(self.ctx, each) for each in functions)), None)

    def cardinality(self) -> int:
        return UNKNOWN

    def start(self, reading: Reading) -> Stream:
        return self.stream(self, reading)

    def reordered(self, change: Callable[[Dataset], Dataset]) -> Dataset:
        """Applies a change that picks, repeats or moves elements without looking at them."""
        return change(self)


@dataclass(eq=False)
class Transformation(Dataset):
    source: Dataset


@dataclass(eq=False)
class OneForOne(Transformation):
    def cardinality(self) -> int:
        return self.source.size


def _datasets_in(values: list[Any]) -> Iterator[Dataset]:
    for value in values:
        if type(value) is list:
            yield from _datasets_in(value)
        elif isinstance(found := held(value) if getattr(value, "shape", None) == () else value, Dataset):
            yield found


def elements_of(dataset: Dataset, soon: int = 1) -> Iterator[Element]:
    """One pass, for an op that reads a dataset itself."""
    stream = dataset.start(Reading())
    while (element := stream.next(soon)) is not None:
        dataset.ctx.resources.check_running()
        yield tensors(element)
