"""The decorators of `tensorflow.python.util`, which libraries written in TensorFlow's style import.

Deprecations print nothing in Stillflow, so those decorators leave functions as they are.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

from stillflow.core.private_names import also_private

Function = Callable[..., Any]


def _unchanged(function: Any) -> Any:
    return function


def deprecated(date: str | None, instructions: str, warn_once: bool = True) -> Function:
    """A decorator that leaves the function as it is. Unlike 1.15, it logs no warning."""
    return _unchanged


def deprecated_args(
    date: str | None, instructions: str, *deprecated_arg_names_or_tuples: Any, **kwargs: Any
) -> Function:
    """A decorator that leaves the function as it is. Unlike 1.15, it warns of no argument."""
    return _unchanged


def deprecated_arg_values(date: str | None, instructions: str, warn_once: bool = True, **deprecated_kwargs: Any) -> Any:
    """A decorator that leaves the function as it is. Unlike 1.15, it warns of no value."""
    return _unchanged


def deprecated_alias(deprecated_name: str, name: str, func_or_class: Any, warn_once: bool = True) -> Any:
    """The function or class itself. Unlike 1.15, using it logs no warning."""
    return func_or_class


def deprecated_endpoints(*args: str) -> Function:
    """A decorator that leaves the function as it is."""
    return _unchanged


def silence() -> AbstractContextManager[None]:
    """A `with` block that does nothing, since Stillflow logs no deprecation warnings."""
    return nullcontext()


def tf_export(*args: str, **kwargs: Any) -> Function:
    """Only TensorFlow's own build reads these marks."""
    return _unchanged


@also_private("decorated_target decorator_name decorator_doc decorator_argspec")
class TFDecorator:
    """Describes one layer of decoration, and can stand in for what it decorates."""

    def __init__(
        self, decorator_name: str, target: Any, decorator_doc: str = "", decorator_argspec: Any = None
    ) -> None:
        self.decorator_name, self.decorated_target = decorator_name, target
        self.decorator_doc, self.decorator_argspec = decorator_doc, decorator_argspec
        vars(self).update(
            {name: getattr(target, name) for name in ("__name__", "__qualname__") if hasattr(target, name)}
        )
        self.__doc__ = decorator_doc or getattr(target, "__doc__", None) or ""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self.decorated_target.__get__(instance, owner)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.decorated_target(*args, **kwargs)


def make_decorator(
    target: Any,
    decorator_func: Any,
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: Any = None,
) -> Any:
    """Gives `decorator_func` the name and docstring of `target`, and a link that `unwrap` follows back to it."""
    functools.update_wrapper(decorator_func, target, updated=())
    name = decorator_name or sys._getframe(1).f_code.co_name
    layer = decorator_func._tf_decorator = TFDecorator(name, target, decorator_doc, decorator_argspec)
    decorator_func.__doc__ = layer.__doc__
    if not isinstance(target, type):
        for key, value in getattr(target, "__dict__", {}).items():
            vars(decorator_func).setdefault(key, value)
    return decorator_func


def contextmanager(target: Function) -> Function:
    """`contextlib.contextmanager`, as a layer that `unwrap` sees."""
    return make_decorator(target, contextlib.contextmanager(target), "contextmanager")


def unwrap(maybe_tf_decorator: Any) -> tuple[list[TFDecorator], Any]:
    """The layers of decoration from the outside in, and the function inside them."""
    layers, inner = [], maybe_tf_decorator
    while isinstance(layer := getattr(inner, "_tf_decorator", inner), TFDecorator):
        layers.append(layer)
        inner = layer.decorated_target
    return layers, inner


def rewrap(decorator_func: Any, previous_target: Any, new_target: Any) -> Any:
    """Puts another function inside the decorators."""
    wrapper = decorator_func
    for layer in unwrap(decorator_func)[0]:
        if layer.decorated_target is previous_target or not unwrap(layer.decorated_target)[0]:
            wrapper.__wrapped__ = layer.decorated_target = new_target
            break
        wrapper = layer.decorated_target
    return decorator_func


def mark(target: Any) -> Any:
    """A mark for TensorFlow's documentation or for its dispatch to ragged tensors, neither of which is read here."""
    return target


def do_not_convert(func: Function | None = None) -> Function:
    """Keeps AutoGraph from a function, as it is kept from all."""
    return func or _unchanged


class LazyLoader(ModuleType):
    """Stands for a module until it is first used."""

    def __init__(self, local_name: str, parent_module_globals: dict[str, Any], name: str, warning: Any = None) -> None:
        super().__init__(name)
        self._local_name, self._parent_module_globals = local_name, parent_module_globals

    def _load(self) -> ModuleType:
        module = self._parent_module_globals[self._local_name] = importlib.import_module(self.__name__)
        return module

    def __getattr__(self, name: str) -> Any:
        return getattr(self._load(), name)

    def __dir__(self) -> list[str]:
        return dir(self._load())


def fn_args(fn: Function) -> tuple[str, ...]:
    """The parameters that a caller still has to, or may, fill by position."""
    parameters = inspect.signature(fn).parameters.values()
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    kinds = [inspect.Parameter.POSITIONAL_OR_KEYWORD, *[inspect.Parameter.KEYWORD_ONLY] * bool(bound)]
    return tuple(each.name for each in parameters if each.kind in kinds and each.name not in bound)


def has_kwargs(fn: Function) -> bool:
    """Whether the function takes `**kwargs`."""
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(fn).parameters.values())


def make_all(module_name: str, doc_string_modules: Any = None) -> list[str]:
    """The module's names that docstrings list on lines of the form `@@name`."""
    module = sys.modules[module_name]
    text = "\n".join(each.__doc__ or "" for each in doc_string_modules or [module])
    return sorted(set(re.findall(r"(?m)^@@(\w+)$", text)) & set(vars(module)))


def remove_undocumented(module_name: str, allowed_exception_list: Any = None, doc_string_modules: Any = None) -> None:
    """Deletes a module's public names, except the listed ones and those that docstrings mark with `@@`."""
    names = vars(sys.modules[module_name])
    for name in set(names).difference(make_all(module_name, doc_string_modules), allowed_exception_list or ()):
        if not name.startswith("_"):
            del names[name]
