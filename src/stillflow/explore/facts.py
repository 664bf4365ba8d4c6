"""What `stillflow inspect` and the viewer both say of a graph, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from stillflow.core.attrs import FunctionRef, to_text
from stillflow.core.dtypes import DType
from stillflow.core.origin import printable
from stillflow.core.shapes import Shape, TensorShape, format_shape
from stillflow.core.tensor import Tensor
from stillflow.explore import roles, walking

Facts: TypeAlias = dict[str, Any]
# Inputs and outputs, each by its key.
Ends: TypeAlias = tuple[dict[str, Tensor], dict[str, Tensor]]

_LONGEST_TEXT = 300
_MOST_ITEMS = 24


def attr_text(value: Any) -> str:
    """An attr's value on one line. Whatever is cut short says how long it is."""
    if isinstance(value, np.ndarray | tuple) and not isinstance(value, FunctionRef):
        items, count = (value, len(value)) if isinstance(value, tuple) else (value.flat, value.size)
        text = ", ".join(map(attr_text, items[:_MOST_ITEMS])) + f", ... of {count:,} values" * (count > _MOST_ITEMS)
        return f"[{text}]" if isinstance(value, tuple) or value.ndim else text
    if isinstance(value, str | bytes):
        rest = f"... of {len(value):,} {'bytes' if isinstance(value, bytes) else 'characters'}"
        return f'"{printable(to_text(value[:_LONGEST_TEXT]))}"' + rest * (len(value) > _LONGEST_TEXT)
    if isinstance(value, TensorShape):
        return format_shape(value.extents)
    if isinstance(value, DType | FunctionRef):
        return printable(value.name)
    text = str(np.float32(value) if type(value) is float else value)
    return printable(text[:_LONGEST_TEXT]) + "..." * (len(text) > _LONGEST_TEXT)


def value_facts(name: str, dtype: DType, shape: Shape) -> Facts:
    """A name with its type and shape."""
    return {"name": name, "dtype": dtype.base_dtype.name, "shape": None if shape is None else list(shape)}


def tensor_facts(tensor: Tensor) -> Facts:
    """A tensor's name, type and shape."""
    return value_facts(tensor.name, tensor.dtype, tensor.extents)


def _needed(ends: Ends) -> list[Tensor]:
    """The listed inputs that the outputs depend on, and then whatever else must be fed for them."""
    inputs, outputs = (list(side.values()) for side in ends)
    missing = roles.inputs_for(outputs, inputs)
    run = set(walking.ops_to_run(outputs, inputs + missing))
    return [each for each in inputs if each in outputs or not run.isdisjoint(each.uses)] + missing


def _signature_facts(ends: Ends) -> Facts:
    needed = set(_needed(ends))
    return {
        "inputs": {key: tensor_facts(tensor) | {"required": tensor in needed} for key, tensor in ends[0].items()},
        "outputs": {key: tensor_facts(tensor) for key, tensor in ends[1].items()},
    }


def interface_facts(found: roles.Roles, chosen: Ends, signatures: Mapping[str, Ends]) -> Facts:
    """A model's inputs, outputs and signatures. An input is `required` if the outputs beside it need it."""
    needed = dict.fromkeys(_needed(chosen))
    listed = [tensor for inputs, _ in (chosen, *signatures.values()) for tensor in inputs.values()]
    return {
        "inputs": [
            tensor_facts(tensor) | {"op": tensor.op.type, "required": tensor in needed}
            for tensor in dict.fromkeys([*needed, *listed, *found.inputs])
        ],
        "outputs": [tensor_facts(tensor) | {"op": tensor.op.type} for tensor in dict.fromkeys(chosen[1].values())],
        "signatures": {name: _signature_facts(ends) for name, ends in signatures.items()},
    }


def input_remark(facts: Facts) -> str:
    """What a reader should know of one of a model's inputs, if anything."""
    if facts["op"] == "PlaceholderWithDefault":
        return "has a default"
    if not facts["required"]:
        return "not needed for the outputs"
    return "" if facts["op"].startswith("Placeholder") else facts["op"]


def signature_remark(facts: Facts) -> str:
    """What a reader should know of an entry of a signature, if anything."""
    return "" if facts.get("required", True) else "not needed by this signature"
