"""`raw.MatMul(a, b, transpose_a=True, name=None)`: a builder for every op type, made from its signature.

Inputs go by position or by name, attrs by name; attrs that follow from the inputs are inferred, and None means the
default. The result is the operation if it has no outputs, the output if it has one, or else a named tuple.
"""

from __future__ import annotations

from collections import namedtuple
from contextlib import nullcontext
from functools import cache, partial
from typing import Any as Anything  # `raw.Any` is an op

from stillflow.core import registry
from stillflow.core.building import Setting
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.registry import Argument, OpDefinition
from stillflow.core.scopes import graph_of
from stillflow.core.tensor import Operators, Tensor
from stillflow.ops import constraints

_ANYWHERE = nullcontext()


def _input_tensor(
    definition: OpDefinition, argument: Argument, value: Anything, name: str, attrs: dict[str, Anything]
) -> Tensor:
    type_attr = None if argument.mixed else argument.type_attr
    wanted: DType | None = attrs.get(type_attr) if type_attr else argument.dtype
    if not isinstance(value, Tensor):
        fixed = None if isinstance(value, Operators) and not argument.dtype else wanted
        try:
            value = to_tensor(value, fixed, name, argument.is_ref, None if wanted else argument.preferred)
        except TypeError as error:
            raise TypeError(f"Input '{argument.name}' of '{definition.type}' Op: {error}") from None
        except ValueError as error:
            kind = TypeError if hasattr(value, "graph") or "conversion requested" in str(error) else ValueError
            raise kind(f"Input '{argument.name}' of '{definition.type}' Op: {error}") from None
    found = value.dtype.base_dtype
    if wanted is None and type_attr:
        attrs[type_attr] = found
    elif wanted is not None and found is not wanted:
        raise TypeError(
            f"{definition.type} needs {wanted.name} as its input '{argument.name}'"
            f"{', to match its other types' if type_attr else ''}, but got {found.name}. Convert it with tf.cast."
        )
    if argument.is_ref and not value.dtype.is_ref:
        raise TypeError(
            f"{definition.type} changes its input '{argument.name}', so pass a variable, not a computed value."
        )
    return value


def _input_list(
    definition: OpDefinition, argument: Argument, values: Anything, attrs: dict[str, Anything]
) -> list[Tensor]:
    if not isinstance(values, list | tuple):
        raise TypeError(f"Expected list for '{argument.name}' argument to '{definition.type}' Op, not {values!r}.")
    if argument.count_attr:
        if attrs.setdefault(argument.count_attr, len(values)) != len(values):
            raise ValueError(
                f"'{argument.name}' of '{definition.type}' Op must have {attrs[argument.count_attr]} items."
            )
        typed = next((value for value in values if isinstance(value, Tensor)), None)
        if typed is not None and argument.type_attr:
            attrs.setdefault(argument.type_attr, typed.dtype.base_dtype)
    tensors = [_input_tensor(definition, argument, v, f"{argument.name}_{i}", attrs) for i, v in enumerate(values)]
    if argument.mixed and argument.type_attr:
        attrs[argument.type_attr] = tuple(tensor.dtype.base_dtype for tensor in tensors)
    return tensors


def _check_attrs(definition: OpDefinition, attrs: dict[str, Anything]) -> None:
    if attrs.keys() != definition.coercions.keys():
        if unknown := [name for name in attrs if name not in definition.coercions and not name.startswith("_")]:
            raise TypeError(f"{definition.type} has no input or attr named {', '.join(unknown)}.")
        if missing := [name for name in definition.coercions if name not in attrs]:
            raise TypeError(f"{definition.type} needs a value for {', '.join(missing)}.")
    for name, allowed in definition.types.items():
        if attrs[name] not in allowed:
            raise TypeError(
                f"{definition.type} does not work on {attrs[name].name} (its attribute '{name}'). It "
                f"takes {', '.join(sorted(each.name for each in allowed))}. Convert the input with tf.cast."
            )


@cache
def _output_tuple(definition: OpDefinition) -> Anything:
    return namedtuple(definition.type, [each.name for each in definition.outputs], rename=True)


def grouped(
    definition: OpDefinition, arguments: tuple[Argument, ...], attrs: dict[str, Anything], flat: Anything
) -> list[Anything]:
    """A flat list of tensors, or of things about them, with one entry for each argument of the signature."""
    groups, start = [], 0
    for argument, count in zip(arguments, definition.counts(arguments, attrs)):
        groups.append(flat[start : start + count] if argument.is_list else flat[start])
        start += count
    return groups


def build(definition: OpDefinition, /, *given: Anything, name: str | None = None, **keywords: Anything) -> Anything:
    arguments = definition.inputs
    if len(given) != len(arguments):
        if len(given) > len(arguments) or any(each.name not in keywords for each in arguments[len(given) :]):
            raise TypeError(
                f"{definition.type} takes the inputs {[each.name for each in arguments]}; attrs go by name."
            )
        given += tuple(keywords.pop(each.name) for each in arguments[len(given) :])
    items = [
        item
        for each, value in zip(arguments, given)
        for item in (value if each.is_list and type(value) in (list, tuple) else (value,))
    ]
    for item in items:
        if type(item) is not Tensor and hasattr(type(item), "as_input_of"):
            return item.as_input_of(definition.type, partial(build, definition, name=name, **keywords), given, keywords)
    attrs = definition.plain_attrs({key: value for key, value in keywords.items() if value is not None})
    graph = graph_of(items)
    name = graph.scoped_name(definition.type if name is None else name) or graph.unique_name(definition.type)
    inputs: list[Tensor] = []
    with graph.as_default(), Setting(graph.building, name_scope=name):
        for argument, value in zip(arguments, given):
            if argument.is_list:
                inputs += _input_list(definition, argument, value, attrs)
            else:
                inputs.append(_input_tensor(definition, argument, value, argument.name, attrs))
    attrs = definition.defaults | attrs
    constraints.check_limits(definition, attrs)
    _check_attrs(definition, attrs)
    constraints.check_ranks(definition, name, attrs, inputs)
    outputs = definition.outputs
    # TensorFlow cannot place an op that takes a ref variable anywhere but beside it.
    with graph.colocate_with(inputs[0]) if arguments and arguments[0].is_ref and inputs else _ANYWHERE:
        op = graph.add_op(definition.type, inputs, definition.dtypes_of(outputs, attrs), name, attrs)
    if len(outputs) == 1:
        if outputs[0].is_list:
            return list(op.outputs) or (op if definition.stateful else [])
        return op.outputs[0]
    return _output_tuple(definition)(*grouped(definition, outputs, attrs, op.outputs)) if outputs else op


def __getattr__(op_type: str) -> Anything:
    definition = None if op_type.startswith("_") else registry.lookup(op_type)
    if definition is None:
        raise AttributeError(f"Stillflow has no op of type {op_type}.")

    def builder(*inputs: Anything, **keywords: Anything) -> Anything:
        return build(definition, *inputs, **keywords)

    builder.__name__ = op_type
    globals()[op_type] = builder
    return builder
