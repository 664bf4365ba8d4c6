"""The ranks and attr values that an op may be built with, as `constraints.txt` records them from TensorFlow.

Only builders check them, so a graph from a file of a later TensorFlow, with wider limits, still loads.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from stillflow.core.registry import OpDefinition
from stillflow.core.shapes import format_shape
from stillflow.core.tensor import Tensor

_PAST_ALL_RANKS = 255


class _Constraints(NamedTuple):
    ranks: dict[str, Sequence[int]]
    choices: dict[str, list[str]]
    minima: dict[str, int]


@cache
def _lines() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "constraints.txt"), encoding="utf-8") as file:
        return dict(line.split(" ", 1) for line in file if line[0] != "#")


@cache
def _constraints(op_type: str) -> _Constraints:
    found = _Constraints({}, {}, {})
    for name, kind, text in re.findall(r"(\w+)([:=>])(\S+)", _lines().get(op_type, "")):
        if kind == "=":
            found.choices[name] = text.split("|")
        elif kind == ">":
            found.minima[name] = int(text)
        elif text.endswith("+"):
            found.ranks[name] = range(int(text[:-1]), _PAST_ALL_RANKS)
        else:
            found.ranks[name] = [int(each) for each in text.split("|")]
    return found


def check_limits(definition: OpDefinition, attrs: Mapping[str, Any]) -> None:
    """Refuses a string attr that is none of its choices, and a number or a list that is too small."""
    _, choices, minima = _constraints(definition.type)
    for name, allowed in choices.items():
        if name in attrs and os.fsdecode(attrs[name]) not in allowed:
            raise ValueError(f"'{name}' of a {definition.type} op must be one of {allowed}, not {attrs[name]!r}.")
    for name, least in minima.items():
        value = attrs.get(name, least)
        if (len(value) if type(value) is tuple else value) < least:
            lists = (each.name for each in definition.inputs if name in (each.count_attr, each.type_attr))
            subject = next(lists, name if type(value) is tuple else None)
            need = f"{least} or more entries in '{subject}'" if subject else f"'{name}' to be {least} or more"
            raise ValueError(f"A {definition.type} op needs {need}, but got {value}.")


def check_ranks(definition: OpDefinition, name: str, attrs: Mapping[str, Any], inputs: Sequence[Tensor]) -> None:
    """Refuses an input whose static rank the op cannot take."""
    ranks = _constraints(definition.type).ranks
    for argument, tensor in zip(definition.flat_inputs(attrs), inputs) if ranks else ():
        allowed = ranks.get(argument.name)
        if allowed and tensor.extents is not None and len(tensor.extents) not in allowed:
            wanted = f"{allowed[0]} or more" if type(allowed) is range else " or ".join(map(str, allowed))
            raise ValueError(
                f"The input '{argument.name}' of '{name}' (op: '{definition.type}') must have rank {wanted}, but "
                f"{tensor.name} has the shape {format_shape(tensor.extents)}."
            )
