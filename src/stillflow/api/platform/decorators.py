"""The decorators of `tensorflow.python.util`, which libraries written in TensorFlow's style import.

Deprecations print nothing in Stillflow, so those decorators leave functions as they are.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

Function = Callable[..., Any]


def _unchanged(function: Any) -> Any:
    return function


def deprecated(date: str | None, instructions: str, warn_once: bool = True) -> Function:
    return _unchanged


def deprecated_args(
    date: str | None, instructions: str, *deprecated_arg_names_or_tuples: Any, **kwargs: Any
) -> Function:
    return _unchanged


def deprecated_arg_values(date: str | None, instructions: str, warn_once: bool = True, **deprecated_kwargs: Any) -> Any:
    return _unchanged


def deprecated_alias(deprecated_name: str, name: str, func_or_class: Any, warn_once: bool = True) -> Any:
    return func_or_class


def deprecated_endpoints(*args: str) -> Function:
    return _unchanged


def silence() -> AbstractContextManager[None]:
    return nullcontext()


def tf_export(*args: str, **kwargs: Any) -> Function:
    """Only TensorFlow's own build reads these marks."""
    return _unchanged


class TFDecorator:
    """Describes one layer of decoration."""

    def __init__(
        self, decorator_name: str, target: Any, decorator_doc: str = "", decorator_argspec: Any = None
    ) -> None:
        self.decorator_name, self.decorated_target = decorator_name, target
        self.decorator_doc, self.decorator_argspec = decorator_doc, decorator_argspec

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.decorated_target(*args, **kwargs)


def make_decorator(
    target: Any,
    decorator_func: Any,
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: Any = None,
) -> Any:
    functools.update_wrapper(decorator_func, target, updated=())
    name = decorator_name or sys._getframe(1).f_code.co_name
    decorator_func._tf_decorator = TFDecorator(name, target, decorator_doc, decorator_argspec)
    return decorator_func


def unwrap(maybe_tf_decorator: Any) -> tuple[list[TFDecorator], Any]:
    """The layers of decoration from the outside in, and the function inside them."""
    layers, inner = [], maybe_tf_decorator
    while isinstance(layer := getattr(inner, "_tf_decorator", inner), TFDecorator):
        layers.append(layer)
        inner = layer.decorated_target
    return layers, inner


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def getfullargspec(obj: Any) -> inspect.FullArgSpec:
    return inspect.getfullargspec(obj if inspect.ismethod(obj) else inspect.unwrap(obj))


def getargspec(obj: Any) -> ArgSpec:
    return ArgSpec(*getfullargspec(obj)[:4])


def fn_args(fn: Function) -> tuple[str, ...]:
    """The parameters that a caller still has to, or may, fill by position."""
    parameters = inspect.signature(fn).parameters.values()
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    kinds = [inspect.Parameter.POSITIONAL_OR_KEYWORD, *[inspect.Parameter.KEYWORD_ONLY] * bool(bound)]
    return tuple(each.name for each in parameters if each.kind in kinds and each.name not in bound)


def has_kwargs(fn: Function) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(fn).parameters.values())


def make_all(module_name: str, doc_string_modules: Any = None) -> list[str]:
    """The module's names that docstrings list on lines of the form `@@name`."""
    module = sys.modules[module_name]
    text = "\n".join(each.__doc__ or "" for each in doc_string_modules or [module])
    return sorted(set(re.findall(r"(?m)^@@(\w+)$", text)) & set(vars(module)))


def remove_undocumented(module_name: str, allowed_exception_list: Any = None, doc_string_modules: Any = None) -> None:
    names = vars(sys.modules[module_name])
    for name in set(names).difference(make_all(module_name, doc_string_modules), allowed_exception_list or ()):
        if not name.startswith("_"):
            del names[name]
