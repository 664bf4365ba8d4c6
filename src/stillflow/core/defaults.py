"""Each thread's stacks of default graphs and default sessions."""

from __future__ import annotations

import threading
from typing import Any


class _Stacks(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Any] = []
        self.sessions: list[Any] = []
        # The default when the stack is empty. As in TensorFlow, each thread has its own.
        self.base_graph: Any = None


stacks = _Stacks()


class Pushed:
    """Makes `item` the default while its `with` block runs."""

    __slots__ = ("enforce_nesting", "item", "stack")

    def __init__(self, stack: list[Any], item: Any, enforce_nesting: bool = False) -> None:
        self.stack, self.item, self.enforce_nesting = stack, item, enforce_nesting

    def __enter__(self) -> Any:
        self.stack.append(self.item)
        return self.item

    def __exit__(self, *exception: Any) -> None:
        # An InteractiveSession may close out of order, so this is not always the top.
        for index in range(len(self.stack) - 1, -1, -1):
            if self.stack[index] is self.item:
                del self.stack[index]
                if self.enforce_nesting and any(map(_nests, self.stack[index:])):
                    raise AssertionError("Default sessions must be left in the reverse order of entering them.")
                return


def _nests(session: Any) -> bool:
    return getattr(session, "keeps_nesting", False)


def get_default_session() -> Any:
    """The session of this thread's innermost `with` block, or None."""
    return stacks.sessions[-1] if stacks.sessions else None


def session_for(element: Any, session: Any) -> Any:
    """The session that `eval` or `run` of a tensor or an operation uses."""
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            f"Cannot run {element.name}: this thread has no default session. "
            "Use `with tf.Session():` or `with sess.as_default():`, or pass session=sess."
        )
    if session.graph is not element.graph:
        raise ValueError(f"Cannot run {element.name}: it is in another graph than the session's.")
    return session
