"""Calling a user's function with just the arguments that it names, and checking lists of hooks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from stillflow.api.train.hook_protocol import SessionRunHook

Result = TypeVar("Result")
Item = TypeVar("Item")


def fn_args(fn: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the positional parameters that a caller has still to fill."""
    bound = fn.keywords if isinstance(fn, functools.partial) else ()
    if isinstance(fn, functools.partial):
        return tuple(name for name in fn_args(fn.func)[len(fn.args) :] if name not in bound)
    parameters = inspect.signature(fn).parameters.values()
    return tuple(each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD))


def call_with_named(fn: Callable[..., Result], **offered: Any) -> Result:
    """Calls `fn` with those of the offered arguments that it names."""
    names = fn_args(fn)
    return fn(**{name: value for name, value in offered.items() if name in names})


def check_parameters(
    role: str, fn: Callable[..., Any], required: Collection[str], optional: Collection[str] = ()
) -> None:
    """Refuses a function that lacks a required parameter, or has one that it would never be given."""
    names = fn_args(fn)
    if absent := [name for name in required if name not in names]:
        raise ValueError(f"{role} must have a parameter named {absent[0]!r}; it has {list(names)}.")
    if unknown := [name for name in names if name not in (*required, *optional)]:
        raise ValueError(f"{role} has the parameters {unknown}, but can only be given {[*required, *optional]}.")


def instances_of(kind: type[Item], items: Iterable[Item] | None) -> list[Item]:
    """A new list of `items`, all of which must be of one class."""
    listed = list(items or ())
    for item in listed:
        if not isinstance(item, kind):
            raise TypeError(f"Expected a list of {kind.__name__} objects, but it holds {item!r}.")
    return listed


def hook_list(hooks: Iterable[SessionRunHook] | None) -> list[SessionRunHook]:
    """A new, checked list of hooks."""
    return instances_of(SessionRunHook, hooks)


def check_positive(**counts: float | None) -> None:
    """Each count must be None or above zero."""
    for name, count in counts.items():
        if count is not None and count <= 0:
            raise ValueError(f"{name} must be above 0 or None, not {count}.")
