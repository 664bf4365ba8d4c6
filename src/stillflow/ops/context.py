"""What a session keeps between runs, and how a kernel reaches it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from stillflow.arrays.cell import Cell
from stillflow.core import errors
from stillflow.core.attrs import FunctionRef
from stillflow.core.function import Function
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation

State = TypeVar("State")
# Takes a function's arguments and gives the list of its results.
Runner = Callable[..., list[Any]]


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

    def get(self, key: Any, create: Callable[[], State]) -> State:
        if key not in self._state:
            with self.lock:
                if key not in self._state:
                    self._state[key] = create()
        return self._state[key]

    def runner(self, function: Function) -> Runner:
        return self.get(function, lambda: self._make_runner(function, self))

    def check_running(self) -> None:
        """Whatever loops or waits calls this now and then."""
        if self.closed:
            raise errors.CancelledError.of("The session was closed during this run.")
        if self.deadline.at is not None and time.monotonic() > self.deadline.at:
            raise errors.DeadlineExceededError.of("The run took longer than its timeout.")

    def close(self) -> None:
        self.closed = True
        held, self._state = self._state, {}
        for state in held.values():
            if hasattr(state, "close"):
                state.close()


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

    def function(self, reference: FunctionRef) -> Runner:
        """Runs a function of the graph's library on the host."""
        function = self.op.graph.functions.get(reference.name) or self.resources.graph.functions.get(reference.name)
        if function is None:
            raise errors.NotFoundError.of(f"The graph's library has no function {reference.name!r}.")
        return self.resources.runner(function)
