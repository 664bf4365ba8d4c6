"""Ops that call a Python function of the program that built the graph."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.core.registry import op
from stillflow.core.values import byte_strings
from stillflow.ops.context import Context

# By token. The graph that uses a function keeps it alive.
FUNCTIONS: weakref.WeakValueDictionary[str, Callable[..., Any]] = weakref.WeakValueDictionary()

_ERRORS: tuple[tuple[Any, type[errors.OpError]], ...] = (
    (ValueError | TypeError, errors.InvalidArgumentError),
    (StopIteration, errors.OutOfRangeError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
    (Exception, errors.UnknownError),
)


def _result(value: Any, dtype: DType, index: int) -> Array:
    array = np.array(value, order="C")
    if dtype is dtypes.string and array.dtype.kind in "OSU":
        # From the value itself, since an array of fixed width has dropped trailing zero bytes.
        return byte_strings(np.array(value, object))
    if array.dtype.kind == "O" or array.dtype.names:
        raise errors.InternalError.of(
            f"Result {index} of the Python function, {value!r:.100}, is no array of numbers or of strings."
        )
    if array.dtype != dtype.numpy:
        raise errors.invalid(
            f"Result {index} of the Python function is {array.dtype}, but Tout says {dtype.name}. "
            f"Convert it with np.asarray(result, np.{dtype.numpy.name})."
        )
    return array


def call_python(xp: Arrays, input: list[Array], *, ctx: Context, token: str) -> list[Array]:
    function, kinds = FUNCTIONS.get(token), ctx.op.attrs["Tout"]
    if function is None:
        raise errors.invalid(
            f"The Python function {token} is not in this process: a graph file does not hold its code."
        )
    try:
        # Copies, since the function may change or keep them.
        returned = function(*(np.array(each, order="C")[()] if each.ndim == 0 else each.copy() for each in input))
    except Exception as error:
        kind = next(kind for raised, kind in _ERRORS if isinstance(error, raised))
        raise kind.of(f"{type(error).__name__}: {error}") from error
    values = [] if returned is None else returned if isinstance(returned, list | tuple) else [returned]
    if len(values) != len(kinds):
        raise errors.invalid(f"The Python function returned {len(values)} values, but Tout lists {len(kinds)}.")
    return [_result(value, dtype, index) for index, (value, dtype) in enumerate(zip(values, kinds))]


op("PyFunc", "input: *Tin -> output: *Tout", host=True, stateful=True, differentiable=False)(call_python)


@op("PyFuncStateless", "input: *Tin -> output: *Tout", host=True, differentiable=False)
def call_stateless(xp: Arrays, input: list[Array], *, ctx: Context, token: str) -> list[Array]:
    """On constants the function is called once in a session, since TensorFlow folds it."""
    if any(value is not tensor.op.attrs.get("value") for value, tensor in zip(input, ctx.op.inputs)):
        return call_python(xp, input, ctx=ctx, token=token)
    results = ctx.state(dict[str, list[Array]])
    if token not in results:
        results[token] = call_python(xp, input, ctx=ctx, token=token)
    return [each.copy() for each in results[token]]


@op("EagerPyFunc", "input: *Tin -> output: *Tout", host=True, stateful=True)
def call_with_tensors(
    xp: Arrays, input: list[Array], *, ctx: Context, token: str, is_async: bool = False
) -> list[Array]:
    return call_python(xp, input, ctx=ctx, token=token)
