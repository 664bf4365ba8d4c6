"""`tf.CriticalSection`: functions whose ops run one call at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.api.array import shaping
from stillflow.api.flow import grouping
from stillflow.api.flow.tensor_array import TensorArray
from stillflow.core import dtypes, nest
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.scopes import colocate_with, control_dependencies, init_scope, name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_EXECUTIONS = "executions of critical sections"


class _Execution(NamedTuple):
    mutex: tuple[str, str]
    resources: set[Tensor]
    is_exclusive: bool


def _passed_on(value: Any) -> Any:
    if isinstance(value, TensorArray):
        return value.identity()
    if isinstance(value, Operation):
        return grouping.group(value)
    return None if value is None else shaping.identity(value)


def _identity_of(handle: Tensor) -> tuple[str, str]:
    return handle.op.attrs["container"], handle.op.attrs["shared_name"]


class CriticalSection:
    """A lock in the graph. No two calls of `execute` overlap, in one run or across threads.

    Sections with the same `shared_name` are one lock.
    """

    def __init__(
        self,
        name: str | None = None,
        shared_name: str | None = None,
        critical_section_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        if critical_section_def or import_scope:
            raise ValueError("A CriticalSection has no saved form to import; give the same shared_name instead.")
        with name_scope(name, "CriticalSection") as scope, init_scope():
            self._handle = raw.MutexV2(shared_name=shared_name or scope, name=scope)

    @property
    def name(self) -> str:
        """The name of the lock's op."""
        return self._handle.op.name

    def execute(self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: str | None = None) -> Any:
        """The results of `fn()`, whose ops run while the lock is held.

        With `exclusive_resource_access`, it is an error for another section to use the same resource variables.
        """
        graph = get_default_graph()
        with name_scope(name, "critical_section_execute"):
            lock = raw.MutexLock(self._handle)
            start = len(graph.get_operations())
            with control_dependencies([lock]):
                results = fn()
            inside = graph.get_operations()[start:]
            self._note_resources(inside, exclusive_resource_access)
            # What the function needs is ready beforehand, since that may take the lock too.
            needed = {each for op in inside for each in (*(tensor.op for tensor in op.inputs), *op.control_inputs)}
            earlier = [op for op in needed if op.id < lock.op.id and op.flow_context is lock.op.flow_context]
            if earlier:
                with control_dependencies(None):
                    gate = grouping.group(*sorted(earlier, key=lambda op: op.id))
                lock.op.add_control_inputs([gate])
            flat = [_passed_on(each) for each in nest.flatten(results)]
            ends = [each.flow if isinstance(each, TensorArray) else each for each in flat if each is not None]
            with control_dependencies(ends):
                with colocate_with(self._handle):
                    unlock = raw.ConsumeMutexLock(lock)
                if all(isinstance(each, Tensor | Operation) for each in flat) and flat:
                    flat = grouping.tuple(flat)
            with control_dependencies([unlock]):
                return nest.pack_sequence_as(results, [_passed_on(each) for each in flat])

    def _note_resources(self, ops: list[Operation], is_exclusive: bool) -> None:
        mutex = _identity_of(self._handle)
        used = {tensor for op in ops for tensor in op.inputs if tensor.dtype is dtypes.resource}
        if any(each.op.type == "MutexV2" and _identity_of(each) == mutex for each in used):
            raise ValueError(f"The function uses {self.name}, which it runs in, and would wait for itself for ever.")
        executions = self._handle.graph.attachments.setdefault(_EXECUTIONS, [])
        for other in executions:
            if other.mutex != mutex and (is_exclusive or other.is_exclusive) and (shared := used & other.resources):
                raise ValueError(
                    f"Another critical section uses {', '.join(sorted(each.op.name for each in shared))} too. If that "
                    "is meant, pass exclusive_resource_access=False to both."
                )
        executions.append(_Execution(mutex, used, is_exclusive))
