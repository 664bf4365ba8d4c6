"""Derives `tf.layers.dense` and its kin, which make a layer and call it at once, from the classes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api.layers.base import Layer


def function_of(kind: type[Layer], name: str, has_variables: bool = True) -> Callable[..., Any]:
    plain = inspect.Parameter.POSITIONAL_OR_KEYWORD
    options = [each for each in inspect.signature(kind).parameters.values() if each.kind is plain]
    reuse = [inspect.Parameter("reuse", plain, default=None)] * has_variables
    signature = inspect.Signature([inspect.Parameter("inputs", plain), *options, *reuse])

    def function(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        inputs = given.pop("inputs")
        if has_variables:
            given.update(_reuse=given.pop("reuse", None), _scope=given.get("name"))
        return kind(**given)(inputs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Makes a `{kind.__name__}` layer and applies it to `inputs`."
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
