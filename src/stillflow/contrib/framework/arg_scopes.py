"""Default arguments that hold for chosen functions inside a `with` block."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Scope = dict[str, dict[str, Any]]

_open: list[Scope] = [{}]


def current_arg_scope() -> Scope:
    """The defaults that are in force, as {function's key: keywords}. `arg_scope` takes it to open them again."""
    return _open[-1]


def arg_scope_func_key(op: Any) -> str:
    """What a function's defaults are filed under in a scope."""
    return getattr(op, "_key_op", str(op))


def has_arg_scope(func: Callable[..., Any]) -> bool:
    """Whether the function was wrapped by `add_arg_scope`."""
    return hasattr(func, "_key_op")


def arg_scoped_arguments(func: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the function's parameters that have defaults."""
    parameters = inspect.signature(func).parameters.values()
    return tuple(each.name for each in parameters if each.default is not each.empty)


def add_arg_scope(func: Callable[..., Any]) -> Callable[..., Any]:
    """A decorator that makes a function take the keywords that open `arg_scope` blocks set for it."""
    key = arg_scope_func_key(func)

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **(_open[-1].get(key, {}) | kwargs))

    scoped._key_op = key  # type: ignore[attr-defined]
    return scoped


@contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Scope]:
    """Takes functions with their new defaults, or a scope that an earlier block gave, which replaces the open one."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("A reused scope takes no arguments: kwargs must be empty.")
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        scope = dict(_open[-1])
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                raise ValueError(f"{getattr(function, '__name__', function)} is not decorated with @add_arg_scope.")
            key = arg_scope_func_key(function)
            scope[key] = scope.get(key, {}) | kwargs
    else:
        raise TypeError(f"arg_scope takes a list of functions or an earlier scope, not {list_ops_or_scope!r}.")
    _open.append(scope)
    try:
        yield scope
    finally:
        _open.pop()
