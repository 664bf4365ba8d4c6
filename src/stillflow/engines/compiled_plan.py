"""A plan on a compiling engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from stillflow.engines.compiling import Backend, Program, key_of
from stillflow.engines.numpy.interpreter import Interpreter, out_of_memory
from stillflow.engines.policy import Policy
from stillflow.engines.segments import Partitioner, Segment
from stillflow.ops.context import Resources
from stillflow.plan.steps import Plan


class CompiledPlan(Interpreter):
    """A plan that is a single segment goes straight from feeds to program to fetches."""

    def __init__(self, plan: Plan, resources: Resources, backend: Backend, policy: Policy) -> None:
        self.partitioner = Partitioner(plan, resources, backend, policy)
        super().__init__(plan, resources, self.partitioner)
        whole, fetched = self.partitioner.firsts[-1], [fetch.slot for fetch in plan.fetches]
        self._whole: Segment | None = None
        self._replayers: dict[Program, Callable[..., Any] | None] = {}
        if (
            isinstance(whole, Segment)
            and whole.following is None
            and set(whole.inputs) <= set(plan.feeds)
            and set(fetched) <= set(whole.outputs)
            and not any(fetch.guard for fetch in plan.fetches)
        ):
            self._whole = whole
            self._feed_places = [plan.feeds.index(slot) for slot in whole.inputs]
            self._fetch_places = [whole.outputs.index(slot) for slot in fetched]

    def _run_whole(self, whole: Segment, fed: Sequence[Any]) -> list[Any] | None:
        inputs = [fed[place] for place in self._feed_places]
        with whole.lock:
            if not (found := whole.exact(key_of(inputs), inputs)):
                return None
            signature, program = found
            finish = program.start(inputs, [])
            if program.writes:
                return finish()
            versions = [(cell, cell.version) for cell, _ in signature.variables]
        outputs = finish()
        if program not in self._replayers:
            make = None if signature.has_previews else getattr(program, "replayer", None)
            self._replayers[program] = make and make(fed, self._feed_places, self._fetch_places, whole.lock)
        if outputs is not None and (replayer := self._replayers[program]):
            self.replay = partial(replayer, versions)
        return outputs

    def __call__(self, fed: Sequence[Any]) -> list[Any]:
        try:
            if self._whole is not None and (outputs := self._run_whole(self._whole, fed)) is not None:
                values = [outputs[place] for place in self._fetch_places]
            else:
                values = super().__call__(fed)
        except MemoryError as error:
            raise out_of_memory(error) from None
        to_host = self.partitioner.backend.to_host
        return values if to_host is None else [to_host(value) for value in values]
