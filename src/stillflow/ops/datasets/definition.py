"""The way to define an op that makes or takes a dataset."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.cell import keep
from stillflow.arrays.primitives import Arrays
from stillflow.core import dtypes, errors
from stillflow.core.registry import Argument
from stillflow.ops.context import Context
from stillflow.ops.elements import held
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, scalar

INPUT = "input_dataset: variant"
CALL = f"{INPUT}, other_arguments: *Targuments"


def at_least(least: int, **values: Any) -> None:
    for name, value in values.items():
        if np.ndim(value) or value < least:
            raise errors.invalid(f"{name} must be a scalar of at least {least}, not {value}.")


def _plain(argument: Argument, value: Any) -> Any:
    if argument.is_list:
        return [_plain(argument._replace(mixed=False, count_attr=None), each) for each in value]
    if argument.dtype is dtypes.variant:
        return held(value)
    if not isinstance(value, np.ndarray | np.generic):
        return scalar(value) if type(value) is bytes and not argument.dtype else value
    return value.item() if argument.dtype and not value.ndim else keep(value)


_STRUCTURE = {"output_types": "Sequence[DType]", "output_shapes": "Sequence[TensorShape]"}
_HINT_KINDS = {bool: "bool", int: "int", tuple: "Sequence[str]"}


def dataset_op(
    op_type: str,
    signature: str,
    functions: Sequence[str] = (),
    structure: Sequence[str] = tuple(_STRUCTURE),
    experimental: bool = False,
    differentiable: bool = True,
    **hints: Any,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Defines an op by `build(ctx, *inputs)`. Scalars of a fixed type arrive as Python values, variants as datasets.

    Args:
        signature: the inputs, with the outputs only if these are not one dataset.
        functions: the attrs that name functions.
        structure: which of the attrs that describe the elements the op has.
        experimental: whether TensorFlow also has it under its older name, with `Experimental` in front.
        differentiable: as for `op`.
        hints: the other attrs, with their defaults.
    """
    makes_dataset = "->" not in signature
    kinds = {name: _STRUCTURE[name] for name in structure} | dict.fromkeys(functions, "FunctionRef")
    kinds |= {name: _HINT_KINDS[type(default)] for name, default in hints.items()}

    def define(build: Callable[..., Any]) -> Callable[..., Any]:
        def kernel(xp: Arrays, *inputs: Any, ctx: Context, **attrs: Any) -> Any:
            result = build(ctx, *map(_plain, definition.inputs, inputs))
            return scalar(result) if makes_dataset else result

        # The registry reads attrs from a kernel's keywords; spelling them out would double every dataset op.
        kernel.__annotations__, kernel.__kwdefaults__ = kinds, hints
        shape = declared_shapes if "*output_types" in signature.partition("->")[2] else scalars
        for name in [op_type, f"Experimental{op_type}"][: 1 + experimental]:
            full_signature = signature + " -> handle: variant" * makes_dataset
            definition = host_op(
                name, full_signature, shape=shape, stateful=True, dataset=bool(functions), differentiable=differentiable
            )(kernel)
            definition.keywords = ("ctx", *kinds)
        return build

    return define


def declared_shapes(op: Any) -> list[Any]:
    return [shape.extents for shape in op.attrs["output_shapes"]]
