"""A plan: steps that read and fill numbered slots, each slot assigned in one place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

# A step runs only if each slot holds the given truth. Outer conditions come first, so later slots are filled.
Guard: TypeAlias = tuple[tuple[int, bool], ...]


class Step:
    """`frees` are the slots that nothing needs after this step."""

    __slots__ = ("frees", "guard", "inputs", "op", "outputs")

    def __init__(self, op: Operation, inputs: tuple[int, ...], outputs: tuple[int, ...], guard: Guard) -> None:
        self.op, self.inputs, self.outputs, self.guard = op, inputs, outputs, guard
        self.frees: tuple[int, ...] = ()

    @property
    def uses(self) -> tuple[int, ...]:
        return self.inputs + tuple(slot for slot, _ in self.guard) if self.guard else self.inputs


class Compute(Step):
    """Runs the op's kernel."""

    __slots__ = ()


class Read(Step):
    """Takes a snapshot of a ref variable, for `op` to consume."""

    __slots__ = ()


class Choose(Step):
    """A Merge. Its outputs are the first option whose guard holds, its position, and whether there was one."""

    __slots__ = ("options",)
    options: list[tuple[Guard, int]]


class Carried(NamedTuple):
    slot: int
    initial: int
    following: int


class Loop(Step):
    """Runs `header`; then, while `predicate` holds, `body`, the update of the carried slots, and `header` again."""

    __slots__ = ("body", "carried", "header", "predicate")
    carried: list[Carried]
    header: list[Step]
    predicate: int
    body: list[Step]


class Fetch(NamedTuple):
    op: Operation
    slot: int
    guard: Guard


class Plan:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        # What each slot holds before the first step: a constant, or None.
        self.initial: list[Any] = []
        # Ops whose output is the session's one object, such as a variable, and its slot.
        self.handles: list[tuple[Operation, int]] = []
        self.feeds: list[int] = []
        self.fed: Sequence[Tensor] = ()
        self.fetches: list[Fetch] = []

    def new_slot(self, constant: Any = None) -> int:
        self.initial.append(constant)
        return len(self.initial) - 1


def all_steps(steps: list[Step]) -> Iterator[Step]:
    """The steps, and those inside their loops."""
    pending = [steps]
    while pending:
        for step in pending.pop():
            yield step
            if isinstance(step, Loop):
                pending += [step.header, step.body]


def mark_frees(steps: list[Step], kept: set[int]) -> None:
    """Frees each slot that these steps fill, other than the `kept`, after its last use."""
    unfreed = {slot for step in steps for slot in step.outputs} - kept
    for step in reversed(steps):
        step.frees = tuple(unfreed.intersection(step.uses + step.outputs))
        unfreed.difference_update(step.frees)
