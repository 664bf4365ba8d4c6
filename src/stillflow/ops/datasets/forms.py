"""Chooses how a function is applied to a whole run, and gives up the ways that keep failing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.core.function import Function
from stillflow.ops.context import Resources
from stillflow.ops.datasets.lockstep.interpreter import Lockstep, Schedule
from stillflow.ops.datasets.runs import LONGEST_RUN, Columns, Run, is_interruption, stack, tensors
from stillflow.ops.datasets.splitting import before_decoding, before_fixed_shapes, needed_ops
from stillflow.ops.datasets.vectorizing import IMAGE_DECODERS, vectorized_if_valid

SHORTEST_RUN = 8
_FAILURES_FORGIVEN = 2


class _Stacked(NamedTuple):
    """What to call for a run's stack, if anything, then for each element, and then for their stack."""

    head: Function | None
    middle: Function | None
    tail: Function


def _stacked_forms(function: Function, components: int) -> list[_Stacked]:
    """The better first. They come before lockstep, since they compile as a whole."""
    whole = vectorized_if_valid(function, components)
    forms = [_Stacked(None, None, whole)] if whole else []
    if not any(op.type in IMAGE_DECODERS for op in needed_ops(function)):
        return forms
    halves = before_fixed_shapes(function, components)
    if halves and (tail := vectorized_if_valid(halves.tail, len(halves.head.outputs))):
        parsing = before_decoding(halves.head, components)
        if parsing and (head := vectorized_if_valid(parsing.head, components)):
            forms.append(_Stacked(head, parsing.tail, tail))
        forms.append(_Stacked(None, halves.head, tail))
    return forms


def schedule_of(function: Function, resources: Resources) -> Schedule | None:
    return resources.get(("lockstep", function), lambda: Schedule.of(function) if function.outputs else None)


class Vectorized:
    """Maps a whole run at once. Where that fails it gives None, and the caller finds the error's place one by one."""

    def __init__(self, function: Function, resources: Resources, captured: list[Array]) -> None:
        self.resources, self._function, self._captured = resources, function, captured
        self._longest = LONGEST_RUN
        # A form that fails more often than it works is given up.
        self._credits: dict[int, int] = defaultdict(lambda: _FAILURES_FORGIVEN)

    @cached_property
    def _forms(self) -> list[Callable[[list[Run]], list[Run]]]:
        function, resources = self._function, self.resources
        components = len(function.inputs) - len(self._captured)
        stacked = resources.get(("vectorized", function), lambda: _stacked_forms(function, components))
        schedule = schedule_of(function, resources) if components else None
        # These must not refer to this object, or only the cycle collector would free its stream's threads.
        return [partial(_stacked_results, each, resources, self._captured) for each in stacked] + (
            [Lockstep(schedule, resources, self._captured)] if schedule else []
        )

    def __call__(self, run: Run) -> list[Run] | None:
        longest = self._longest
        for index, form in enumerate(self._forms if len(run) >= SHORTEST_RUN else ()):
            if self._credits[index] < 0:
                continue
            try:
                results = form([run[start : start + longest] for start in range(0, len(run), longest)])
            except errors.OpError as error:
                if is_interruption(error):
                    raise
                if isinstance(error, errors.ResourceExhaustedError) and min(len(run), longest) >= 2 * SHORTEST_RUN:
                    self._longest = min(len(run), longest) // 2
                    return self(run)
                self._credits[index] -= 1
            else:
                self._credits[index] += 1
                return results
        return None


def _stacked_results(form: _Stacked, resources: Resources, captured: list[Array], runs: list[Run]) -> list[Run]:
    results: list[Run] = []
    for run in runs:
        if form.head:
            run = Columns(resources.runner(form.head)(*stack([run]), *captured))
        if form.middle:
            call = resources.runner(form.middle)
            run = [call(*tensors(element), *captured) for element in run]
        results.append(Columns(resources.runner(form.tail)(*stack([run]), *captured)))
    return results
