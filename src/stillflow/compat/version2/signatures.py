"""The functions of version 2 that only reorder, rename or drop the parameters of version 1's."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import cache, reduce
from inspect import Parameter, Signature
from typing import Any

from stillflow.api.public import tf

_PARAMETER = re.compile(r"(\w+)(?:>(\w+))?(\?|=.*)?")


def _value(text: str) -> Any:
    return getattr(tf, text[3:]) if text.startswith("tf.") else ast.literal_eval(text)


@cache
def wrapper_of(description: str) -> Callable[..., Any]:
    """`description` is version 1's function with version 2's parameters; `names/version2.txt` has the notation."""
    target_name, _, listed = description[:-1].partition("(")
    listed, _, fixed_words = listed.partition("|")
    target: Any = reduce(getattr, target_name.split("."), tf)
    fixed = {word.partition("=")[0]: _value(word.partition("=")[2]) for word in fixed_words.split(",") if word}
    parameters, old_names = [], {}
    for name, old_name, default in (_PARAMETER.findall(word)[0] for word in listed.split(",")):
        old_names[name] = old_name or name
        default = Parameter.empty if not default else None if default == "?" else _value(default[1:])
        parameters.append(Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default))
    signature = Signature(parameters)
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}

    def function(*args: Any, **kwargs: Any) -> Any:
        given = defaults | signature.bind(*args, **kwargs).arguments
        # A None that is also the default leaves the choice to version 1's function.
        chosen = {
            name: value for name, value in given.items() if value is not None or defaults.get(name, 0) is not None
        }
        return target(**fixed, **{old_names[name]: value for name, value in chosen.items()})

    function.__name__ = function.__qualname__ = target_name.rpartition(".")[2]
    function.__doc__, function.__annotations__ = target.__doc__, {}
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
