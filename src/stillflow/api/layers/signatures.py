"""Derives the constructors of tf.layers from Keras's, and functions such as `tf.layers.dense` from the classes."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any

from stillflow.api.layers.base import Layer

_PLAIN = Parameter.POSITIONAL_OR_KEYWORD
# A kernel with no initializer takes that of its variable scope.
_DEFAULTS = {"data_format": "channels_last"} | dict.fromkeys(
    ("kernel_initializer", "depthwise_initializer", "pointwise_initializer")
)


def _plain_parameters(function: Callable[..., Any]) -> list[Parameter]:
    return [each for each in signature(function).parameters.values() if each.kind is _PLAIN]


def constructor(kind: type, like: type | None = None, without: tuple[str, ...] = ()) -> Any:
    """An `__init__` that calls that of the Keras layer `kind`, with the arguments of `like` and tf.layers' defaults."""
    taken = [each for each in _plain_parameters(like or kind) if each.name not in ("rank", *without)]
    added = [Parameter("trainable", _PLAIN, default=True), Parameter("name", _PLAIN, default=None)]
    listed = [each.replace(default=_DEFAULTS.get(each.name, each.default)) for each in taken + added]
    declared = Signature([Parameter("self", _PLAIN), *listed, Parameter("kwargs", Parameter.VAR_KEYWORD)])

    def __init__(self: Layer, *args: Any, **kwargs: Any) -> None:
        bound = declared.bind(self, *args, **kwargs)
        bound.apply_defaults()
        others = bound.arguments.pop("kwargs")
        kind.__init__(**bound.arguments, **others)  # type: ignore[misc]

    __init__.__signature__ = declared  # type: ignore[attr-defined]
    return __init__


def function_of(kind: type[Layer], name: str, has_variables: bool = True) -> Callable[..., Any]:
    """A function that makes a layer and calls it at once."""
    reuse = [Parameter("reuse", _PLAIN, default=None)] * has_variables
    declared = Signature([Parameter("inputs", _PLAIN), *_plain_parameters(kind), *reuse])

    def function(*args: Any, **kwargs: Any) -> Any:
        given = declared.bind(*args, **kwargs).arguments
        inputs = given.pop("inputs")
        if has_variables:
            given.update(_reuse=given.pop("reuse", None), _scope=given.get("name"))
        return kind(**given)(inputs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Makes a `{kind.__name__}` layer and applies it to `inputs`."
    function.__signature__ = declared  # type: ignore[attr-defined]
    return function
