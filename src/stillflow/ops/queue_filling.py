"""Does many runs of a queue runner's enqueue op at once, where each would take one element from a reader or a queue."""

from __future__ import annotations

from typing import Any

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.core.function import Function
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops.binding import bind
from stillflow.ops.context import Resources
from stillflow.ops.datasets.forms import SHORTEST_RUN, Vectorized, schedule_of
from stillflow.ops.datasets.runs import Columns, Run, each_outcome, tensors
from stillflow.ops.elements import held
from stillflow.ops.queues import Queue

_SOURCES = ("ReaderRead", "QueueDequeue")
_LONGEST_RUN = 256


def _object_behind(handle: Tensor, resources: Resources) -> Any:
    definition = handle.op.definition
    return held(bind(handle.op, NUMPY, resources)()) if definition and definition.handle else None


def _sources_of(enqueue: Operation) -> list[Operation]:
    found, pending, sources = {enqueue}, [enqueue], []
    while pending:
        op = pending.pop()
        if op.type.removesuffix("V2") in _SOURCES:
            sources.append(op)
        else:
            pending += (fresh := {*(each.op for each in op.inputs), *op.control_inputs} - found)
            found |= fresh
    return sources


class Filler:
    """Whatever waits, opens a file or meets the end of the input is left to a plain run of the op."""

    def __init__(self, function: Function, source: Any, queue: Queue, resources: Resources) -> None:
        self._function, self._source, self._queue = function, source, queue
        self._vectorized = Vectorized(function, resources, [])

    @staticmethod
    def of(enqueue: Any, resources: Resources) -> Filler | None:
        if not isinstance(enqueue, Operation) or enqueue.type.removesuffix("V2") != "QueueEnqueue":
            return None
        sources = _sources_of(enqueue)
        if len(sources) != 1 or sources[0].control_inputs or enqueue.flow_context or sources[0].flow_context:
            return None
        components, effects = list(enqueue.inputs[1:]), list(enqueue.control_inputs)
        function = Function(enqueue.name, enqueue.graph, list(sources[0].outputs), components, effects)
        source, queue = (_object_behind(op.inputs[0], resources) for op in (sources[0], enqueue))
        if source is None or queue is None or source is queue or not schedule_of(function, resources):
            return None
        return Filler(function, source, queue, resources)

    def fill(self, threads: int) -> bool:
        """Fills one thread's share of the queue's room. False if that is too little, or nothing is ready."""
        queue, resources = self._queue, self._vectorized.resources
        room = int(min(queue.capacity - len(queue.elements), threads * _LONGEST_RUN))
        if room < SHORTEST_RUN or not (run := self._source.take_ready(max(room // threads, SHORTEST_RUN))):
            return False
        call, done, failure = resources.runner, 0, None
        for results in self._vectorized(run) or each_outcome(lambda x: call(self._function)(*tensors(x)), run):
            if not isinstance(results, BaseException):
                done += len(results)
                self._put(results)
                continue
            failure = failure or results
            # A lone thread stops at the error. Among several, another would have gone on, and may have ended by now.
            if threads == 1:
                self._source.give_back(run[done + 1 :])
                break
        if failure:
            raise failure
        return True

    def _put(self, results: Run) -> None:
        queue = self._queue
        if type(results) is Columns:
            queue.put(Columns(queue.checked(list(results.arrays), 1)), len(results))
        else:
            queue.put([tuple(queue.checked(each, 0)) for each in results], len(results))
