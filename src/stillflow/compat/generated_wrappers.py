"""TensorFlow's generated op wrappers (`tf.raw_ops`, `gen_*_ops`), which only pass their arguments to one op."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from stillflow.core.registry import DEFINITIONS, Argument, OpDefinition
from stillflow.ops import raw


def _listed(arguments: Sequence[Argument], names: Iterable[str]) -> str:
    def kind(argument: Argument) -> str:
        holder = "list of " if argument.is_list else "variable of " if argument.is_ref else ""
        return f"{holder}{argument.dtype.name if argument.dtype else argument.type_attr}"

    return ", ".join(f"{name} ({kind(each)})" for each, name in zip(arguments, names)) or "none"


def _docstring(definition: OpDefinition, parameters: Iterable[str]) -> str:
    inputs = _listed(definition.inputs, parameters)
    outputs = _listed(definition.outputs, (each.name for each in definition.outputs))
    return f"Builds one {definition.type} op.\n\nInputs: {inputs}.\nOutputs: {outputs}."


@cache
def wrapper(description: str, function_name: str) -> Callable[..., Any]:
    """`description` is the op type with the wrapper's parameters, as in `Cast(x,DstT,Truncate?,name?)`."""
    op_type, _, listed = description[:-1].partition("(")
    definition = DEFINITIONS[op_type]
    # Those of `tf.raw_ops` have the op's own name.
    kind = inspect.Parameter.KEYWORD_ONLY if function_name == op_type else inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [
            inspect.Parameter(
                word.rstrip("?"),
                kind,
                default=definition.defaults.get(word[:-1]) if word.endswith("?") else inspect.Parameter.empty,
            )
            for word in listed.split(",")
        ]
    )

    def function(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        # The inputs come first, but some under other names than the op's own, such as `axis` for `split_dim`.
        inputs = [given.pop(name) for name in list(signature.parameters)[: len(definition.inputs)]]
        # A parameter that would be a Python keyword has an underscore added.
        return raw.build(definition, *inputs, **{name.removesuffix("_"): value for name, value in given.items()})

    function.__name__ = function.__qualname__ = function_name
    function.__doc__ = _docstring(definition, signature.parameters)
    function.__annotations__ = {}
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
