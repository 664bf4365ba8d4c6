"""`tf_inspect`: Python's `inspect`, looking through TensorFlow's decorators."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api.platform.decorators import unwrap
from stillflow.compat.removed.standard_library import ArgSpec

__all__ = ["ArgSpec"]


def _of_the_innermost(question: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return functools.wraps(question)(lambda object: question(unwrap(object)[1]))


getfile = _of_the_innermost(inspect.getfile)
getsource = _of_the_innermost(inspect.getsource)
getsourcefile = _of_the_innermost(inspect.getsourcefile)
getsourcelines = _of_the_innermost(inspect.getsourcelines)
isbuiltin = _of_the_innermost(inspect.isbuiltin)
isclass = _of_the_innermost(inspect.isclass)
isfunction = _of_the_innermost(inspect.isfunction)
isgenerator = _of_the_innermost(inspect.isgenerator)
ismethod = _of_the_innermost(inspect.ismethod)
ismodule = _of_the_innermost(inspect.ismodule)
isroutine = _of_the_innermost(inspect.isroutine)
getdoc = inspect.getdoc


def getfullargspec(obj: Any) -> inspect.FullArgSpec:
    """The parameters that a decorator declares, or else those of the function inside all decorators."""
    layers, inner = unwrap(obj)
    for declared in (layer.decorator_argspec for layer in layers):
        if declared is not None:
            return inspect.FullArgSpec._make([*declared, [], None, {}][:7])
    return inspect.getfullargspec(inner if inspect.ismethod(inner) else inspect.unwrap(inner))


def _of_a_partial(call: functools.partial[Any]) -> ArgSpec:
    names, varargs, keywords, defaults = getargspec(call.func)
    given = dict(zip(reversed(names), reversed(defaults or ()))) | call.keywords
    names = names[len(call.args) :]
    first = next((index for index, name in enumerate(names) if name in given), len(names))
    if late := [name for name in names[first:] if name not in given]:
        raise ValueError(f"An ArgSpec cannot describe this partial: {late} have no default, but follow one that has.")
    return ArgSpec(names, varargs, keywords, tuple(given[name] for name in names[first:]) or None)


def getargspec(obj: Any) -> ArgSpec:
    """The same in the older form, in which what a partial binds by keyword is a default."""
    return _of_a_partial(obj) if isinstance(obj, functools.partial) else ArgSpec(*getfullargspec(obj)[:4])


def getcallargs(*func_and_positional: Any, **named: Any) -> dict[str, Any]:
    """The value that each named parameter would have in a call."""
    func, *positional = func_and_positional
    spec = getfullargspec(func)
    if inspect.ismethod(func):
        positional.insert(0, func.__self__)
    defaults = dict(zip(reversed(spec.args), reversed(spec.defaults or ())))
    return defaults | named | dict(zip((name for name in spec.args if name not in named), positional))
