"""An op's kernel as a function of its flat inputs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from stillflow.arrays import blas_threads
from stillflow.arrays.primitives import Arrays
from stillflow.core import errors
from stillflow.core.attrs import FunctionRef
from stillflow.core.operation import Operation
from stillflow.ops.context import Context, Resources
from stillflow.ops.raw import grouped


def _call_by_type(ctx: Context, *inputs: Any) -> Any:
    """An op without a definition can still be a call of the library function that its type names."""
    op = ctx.op
    if op.type not in op.graph.functions:
        raise errors.NotFoundError.of(f"Stillflow has no kernel for the op type {op.type!r}.")
    results = ctx.function(FunctionRef(op.type))(*inputs)
    return results[0] if len(op.outputs) == 1 else results


def bind(op: Operation, xp: Arrays, resources: Resources | None, dynamic: bool = False) -> Callable[..., Any]:
    """The function gives the value of a lone output tensor, and otherwise a flat sequence of them (or None)."""
    kernel = _bound(op, xp, resources, dynamic)
    if op.definition and op.definition.blas:
        kernel = blas_threads.sparing(kernel)
    return resources.screen(op, kernel) if resources and resources.screen else kernel


def _bound(op: Operation, xp: Arrays, resources: Resources | None, dynamic: bool) -> Callable[..., Any]:
    definition, attrs = op.definition, op.attrs
    if definition is None:
        return partial(_call_by_type, Context(op, resources))
    keywords = {name: Context(op, resources) if name == "ctx" else attrs[name] for name in definition.keywords}
    kernel = partial((dynamic and definition.dynamic_kernel) or definition.kernel, xp, **keywords)
    if not definition.has_lists:
        return kernel
    arguments, outputs = definition.inputs, definition.outputs

    def with_lists(*inputs: Any) -> Any:
        results = kernel(*grouped(definition, arguments, attrs, list(inputs)))
        if not op.outputs:
            return None
        groups = zip(outputs, [results] if len(outputs) == 1 else results)
        flat = [item for output, group in groups for item in (group if output.is_list else (group,))]
        return flat[0] if len(op.outputs) == 1 else flat

    return with_lists
