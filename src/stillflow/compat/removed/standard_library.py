"""What Python 3.7's standard library did."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence, Set
from types import ModuleType
from typing import Any, NamedTuple

Function = Callable[..., Any]


class ArgSpec(NamedTuple):
    """A function's parameters."""

    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def getargspec(func: Function) -> ArgSpec:
    """The first four parts of `getfullargspec`."""
    return ArgSpec(*inspect.getfullargspec(func)[:4])


def formatargspec(
    args: Sequence[str],
    varargs: str | None = None,
    varkw: str | None = None,
    defaults: Sequence[Any] | None = None,
    kwonlyargs: Sequence[str] = (),
    kwonlydefaults: Mapping[str, Any] | None = None,
    annotations: Mapping[str, Any] | None = None,
    formatvalue: Callable[[Any], str] = "={!r}".format,
) -> str:
    """The text of a signature, from the parts that `getfullargspec` gives."""
    given = dict(zip(reversed(args), reversed(defaults or ()))) | dict(kwonlydefaults or {})
    notes = {name: inspect.formatannotation(value) for name, value in (annotations or {}).items()}

    def word(name: str) -> str:
        return (
            name + (f": {notes[name]}" if name in notes else "") + (formatvalue(given[name]) if name in given else "")
        )

    star = ["*" + word(varargs)] if varargs else ["*"] * bool(kwonlyargs)
    words = [*map(word, args), *star, *map(word, kwonlyargs), *(["**" + word(varkw)] if varkw else [])]
    return f"({', '.join(words)})" + (f" -> {notes['return']}" if "return" in notes else "")


def load_source(name: str, pathname: str, file: Any = None) -> ModuleType:
    """Runs a file as the module `name`."""
    from stillflow.compat.removed.rewriting import compile_old

    with open(pathname, "rb") as source:
        code = compile_old(source.read(), pathname)
    module = sys.modules.setdefault(name, ModuleType(name))
    module.__file__ = pathname
    exec(code, vars(module))
    return module


def sampling(function: Function) -> Function:
    """A set, or the keys of a dict, could be sampled."""
    return lambda population, *args, **kwargs: function(
        tuple(population) if isinstance(population, Set) else population, *args, **kwargs
    )


def taking_whole_floats(function: Function) -> Function:
    """A bound could be a float with no fraction."""

    def call(*args: Any, **kwargs: Any) -> int:
        return function(*(int(each) if type(each) is not int and _is_whole(each) else each for each in args), **kwargs)

    return call


def _is_whole(value: Any) -> bool:
    return hasattr(value, "is_integer") and value.is_integer()


def ignoring_encoding(function: Function) -> Function:
    """`encoding` was accepted, and had no effect."""
    return lambda *args, encoding=None, **kwargs: function(*args, **kwargs)
