"""Shows functions and classes as 2019's libraries expect to see them.

They compare `getfullargspec`'s results, and paste signatures into source code, which annotations would break.
"""

from __future__ import annotations

import os
from functools import cache
from types import FunctionType, MethodType
from typing import Any, TypeVar

Value = TypeVar("Value")

_cleared: set[type] = set()


def _is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "stillflow"


def _clear(function: Any) -> None:
    if isinstance(function, MethodType | staticmethod | classmethod):
        function = function.__func__
    while isinstance(function, FunctionType) and _is_ours(function):
        # The op registry reads a kernel's annotations.
        if function.__code__.co_varnames[:1] != ("xp",):
            function.__annotations__ = {}
        if signature := vars(function).get("__signature__"):
            parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
            vars(function)["__signature__"] = type(signature)(parameters)
        function = getattr(function, "__wrapped__", None)


def without_annotations(value: Value) -> Value:
    """Drops the annotations of a function of Stillflow's, or of a class's methods. Type checkers read the source."""
    if not isinstance(value, type):
        _clear(value)
        return value
    for owner in value.__mro__:
        if owner not in _cleared and _is_ours(owner):
            _cleared.add(owner)
            for member in list(vars(owner).values()):
                _clear(member)
    return value


@cache
def _layer_modules() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "tensorflow_layers.txt"), encoding="utf-8") as file:
        return {name: module for module, *names in map(str.split, file) if module != "#" for name in names}


def module_in_tensorflow(value: Any) -> str | None:
    """Where TensorFlow defines the Keras layer of this name, if the value is one of ours."""
    is_keras = isinstance(value, type) and value.__module__.startswith("stillflow.api.keras.")
    return _layer_modules().get(value.__name__) if is_keras else None
