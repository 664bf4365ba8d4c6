"""What decides how the next variable is made: the thread's open variable scopes and creators."""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.core.scopes import outermost_graph


class VariableSynchronization(enum.Enum):
    """When replicas would combine a variable. It is stored, and ON_READ makes a variable untrainable by default."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How replicas would combine their updates of a variable. It is stored with the variable."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = ONLY_FIRST_TOWER = 3


def is_trainable(trainable: bool | None, synchronization: Any) -> bool:
    return synchronization != VariableSynchronization.ON_READ if trainable is None else trainable


class OpenScopes(threading.local):
    """One thread's state in one graph."""

    def __init__(self) -> None:
        self.current_scope: Any = None
        # How often each scope has been opened since its parent was; default names are numbered by it.
        self.counts: dict[str, int] = {}
        self.creators: list[Callable[..., Any]] = []

    def variable_scope_count(self, scope_name: str) -> int:
        return self.counts.get(scope_name, 0)


def open_scopes() -> OpenScopes:
    """The variable scopes and creators that are open in the default graph."""
    attachments = outermost_graph().attachments
    return attachments.get(OpenScopes) or attachments.setdefault(OpenScopes, OpenScopes())


@contextmanager
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Iterator[None]:
    """Inside, `variable_creator(next_creator, **arguments)` makes every variable."""
    creators = open_scopes().creators
    creators.append(variable_creator)
    try:
        yield
    finally:
        creators.pop()


_resources_by_default = False


def enable_resource_variables() -> None:
    """Makes new variables resource variables by default."""
    global _resources_by_default
    _resources_by_default = True


def disable_resource_variables() -> None:
    """Makes new variables ref variables by default, as they are at the start."""
    global _resources_by_default
    _resources_by_default = False


def resource_variables_enabled() -> bool:
    """Whether new variables are resource variables by default."""
    return _resources_by_default
