"""What a session keeps between runs, and how a kernel reaches it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from stillflow.arrays import blas_threads
from stillflow.arrays.cell import Cell
from stillflow.core import errors, forks, interrupts
from stillflow.core.attrs import FunctionRef
from stillflow.core.function import Function
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation

State = TypeVar("State")
# Takes a function's arguments and gives the list of its results.
Runner = Callable[..., list[Any]]

# A session that the cycle collector closes may be closed by a thread that the lock's holder is waiting for.
_SECONDS_FOR_THE_LOCK = 10


class _Deadline(threading.local):
    at: float | None = None


class Resources:
    """A session's variables, queues, tables and other state. Closing it calls `close()` on each that has one."""

    def __init__(self, graph: Graph, make_runner: Callable[[Function, Resources], Runner], config: Any = None) -> None:
        self.graph, self.config = graph, config
        # Held while a variable is read or updated, so that threads lose no update.
        self.lock = threading.RLock()
        self.closed = False
        self.deadline = _Deadline()
        # For an untrusted graph: given an op and its bound kernel, it raises or gives the kernel to run instead.
        self.screen: Callable[[Operation, Callable[..., Any]], Callable[..., Any]] | None = None
        self._make_runner = make_runner
        self._state: dict[Any, Any] = {}
        # The session's plans, ready to run, by their fetches and feeds.
        self.calls: dict[Any, Any] = {}
        # Of critical sections. A run that fails releases those that its thread holds.
        self.mutexes: set[Any] = set()
        forks.protect(self)

    def get(self, key: Any, create: Callable[[], State]) -> State:
        state = self._state
        if key not in state:
            with self.lock:
                if key not in state:
                    state[key] = create()
        return state[key]

    def runner(self, function: Function) -> Runner:
        return self.get(function, lambda: blas_threads.configured(self.config, self._make_runner(function, self)))

    def check_running(self) -> None:
        """Whatever loops or waits calls this now and then."""
        if self.closed:
            raise errors.CancelledError.of("The session was closed during this run.")
        if self.deadline.at is not None and time.monotonic() > self.deadline.at:
            raise errors.DeadlineExceededError.of("The run took longer than its timeout.")
        if interrupts.holding:
            interrupts.deliver_if_overdue()

    def forget_other_threads(self) -> None:
        """A plan that another thread was running at a fork has its own locks held, or is half compiled."""
        self.calls.clear()
        self._state = {key: state for key, state in self._state.items() if not isinstance(key, Function)}

    def close(self) -> int:
        """Gives the number of bytes that the variables held."""
        self.closed = True
        self.calls.clear()
        state, self._state = self._state, {}
        held = list(state.values())
        try:
            for each in held:
                if hasattr(each, "close"):
                    each.close()
        finally:
            freed = self._empty([each for each in held if type(each) is Cell])
        return freed

    def _empty(self, cells: list[Cell]) -> int:
        """Plans hold the cells in reference cycles, so the values would last until the next full collection."""
        # A compiled step counts on its variables while it has the lock, even if a signal handler has cut into it.
        if not cells or self.lock._is_owned() or not self.lock.acquire(timeout=_SECONDS_FOR_THE_LOCK):  # type: ignore[attr-defined]
            return 0
        try:
            freed = sum(getattr(cell.value, "nbytes", 0) for cell in cells)
            for cell in cells:
                cell.replace(None)
            return freed
        finally:
            self.lock.release()


class _Instance(Resources):
    """A session's resources, in which functions and their ops start with no state."""

    def __init__(self, session: Resources) -> None:
        self._session, self._state = session, {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def get(self, key: Any, create: Callable[[], State]) -> State:
        return super().get(key, create) if isinstance(key, Operation | Function) else self._session.get(key, create)


class Context:
    """The `ctx` of a kernel: its op, and the session's state."""

    __slots__ = ("op", "resources")

    def __init__(self, op: Operation, resources: Any) -> None:
        self.op = op
        self.resources: Resources = resources

    def state(self, create: Callable[[], State]) -> State:
        """This op's own object in this session, made on first use."""
        return self.resources.get(self.op, create)

    def shared(self, kind: str, create: Callable[[], State]) -> State:
        """The object of a kind that the op's `container` and `shared_name` attrs, or else its name, stand for."""
        attrs = self.op.attrs
        return self.resources.get((kind, attrs.get("container", ""), attrs.get("shared_name") or self.op.name), create)

    def cell(self, value: Any = None) -> Cell:
        return Cell(self.op.attrs.get("shared_name") or self.op.name, self.resources.lock, value)

    def library_function(self, reference: FunctionRef) -> Function:
        function = self.op.graph.functions.get(reference.name) or self.resources.graph.functions.get(reference.name)
        if function is None:
            raise errors.NotFoundError.of(f"The graph's library has no function {reference.name!r}.")
        return function

    def function(self, reference: FunctionRef) -> Runner:
        """Runs a function of the graph's library on the host."""
        return self.resources.runner(self.library_function(reference))

    def with_fresh_seeds(self, function: Function) -> Resources:
        """The session's resources, in which the function's random ops start over."""
        is_seeded = self.resources.get(("seeded", function), lambda: _has_seeds(function))
        return _Instance(self.resources) if is_seeded else self.resources


def _has_seeds(function: Function) -> bool:
    return any("seed2" in op.attrs and (op.attrs.get("seed") or op.attrs["seed2"]) for op in reached_ops(function))


def reached_ops(function: Function) -> Iterator[Operation]:
    """Its ops, and those of the functions that it calls."""
    pending, seen = [function], {function}
    while pending:
        graph = pending.pop().graph
        for op in graph.get_operations():
            yield op
            values = (each for value in op.attrs.values() for each in (value if type(value) is tuple else [value]))
            names = {op.type, *(each.name for each in values if type(each) is FunctionRef)}
            called = {graph.functions[name] for name in names if name in graph.functions} - seen
            pending += called
            seen |= called
