"""One run that is fed and fetched in several calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.api.session import feeds as feeding
from stillflow.api.session import fetches as fetching
from stillflow.api.session.writes import written_cells
from stillflow.arrays import blas_threads
from stillflow.core import errors, interrupts
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.engines.numpy.interpreter import Actions, fetched_values, initial_slots
from stillflow.ops.context import Resources
from stillflow.plan.frames import needed_ops
from stillflow.plan.planner import make_plan
from stillflow.plan.steps import Step


class PartialRun:
    """Keeps the slots of the whole run's plan, and each call runs the steps that its fetches still need."""

    def __init__(self, resources: Resources, fetches: Sequence[Any], feed_keys: Sequence[Any]) -> None:
        self.resources, graph = resources, resources.graph
        if not fetches:
            raise errors.invalid("A partial run needs at least one fetch.")
        fed = list(dict.fromkeys(feeding.fed_tensor(graph, key) for key in feed_keys))
        self._unfetched = {fetching.fetched_element(graph, fetch) for fetch in fetches}
        tensors = [each for each in self._unfetched if isinstance(each, Tensor)]
        plan = make_plan(fed, tensors, [each for each in self._unfetched if isinstance(each, Operation)])
        self._feeds, self._fetches = dict(zip(fed, plan.feeds)), dict(zip(tensors, plan.fetches))
        self._unfed, self._steps, self._slots = set(fed), plan.steps, initial_slots(plan, resources)
        self._written = written_cells(plan, resources)
        for step in self._steps:
            step.frees = ()

    def _due(self, elements: list[Tensor | Operation], unfed: set[Tensor]) -> list[Step]:
        roots = [each.op if isinstance(each, Tensor) else each for each in elements if each not in self._feeds]
        needed, due = needed_ops(roots, self._feeds), []
        results = [self._fetches[each] for each in elements if isinstance(each, Tensor)]
        wanted = {slot for each in results for slot in (each.slot, *dict(each.guard))}
        for step in reversed(self._steps):
            if step.op in needed or not wanted.isdisjoint(step.outputs):
                due.append(step)
                wanted.update(step.uses)
        if missing := sorted(each.name for each in unfed if self._feeds[each] in wanted):
            raise errors.invalid(f"These fetches cannot be computed yet; feed {', '.join(missing)} too.")
        return due[::-1]

    def run(self, fetches: Sequence[Any], feed_dict: Mapping[Any, Any]) -> list[Any]:
        graph = self.resources.graph
        if not self._unfetched and not self._unfed:
            raise errors.invalid("This partial run has ended; call partial_run_setup for another.")
        elements = [fetching.fetched_element(graph, fetch) for fetch in fetches]
        fed = {feeding.fed_tensor(graph, key): value for key, value in feed_dict.items()}
        for given, allowed, verb in ((fed, self._unfed, "fed"), (elements, self._unfetched, "fetched")):
            if names := [each.name for each in given if each not in allowed]:
                raise errors.invalid(f"{names[0]} has been {verb} already, or was not given to partial_run_setup.")
        due = self._due(elements, self._unfed - fed.keys())
        for tensor, value in fed.items():
            # The caller may change the array before a later call uses it.
            self._slots[self._feeds[tensor]] = feeding.feed_converter(tensor)(value).copy()
        self._unfed -= fed.keys()
        self._unfetched -= set(elements)
        taken = set(due)
        self._steps = [step for step in self._steps if step not in taken]
        try:
            action = blas_threads.configured(self.resources.config, Actions(self.resources).block(due))
            with np.errstate(all="ignore"):
                (interrupts.whole(self._written, action) if self._written else action)(self._slots)
        except BaseException:
            self._unfed, self._unfetched = set(), set()
            raise
        values = iter(
            fetched_values([self._fetches[each] for each in elements if isinstance(each, Tensor)], self._slots)
        )
        results = [next(values) if isinstance(each, Tensor) else None for each in elements]
        fetching.hand_over(results)
        return results
