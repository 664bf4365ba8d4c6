"""`tf.py_func` and its kin."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stillflow.core import scopes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.graph import Graph
from stillflow.core.kinds import DTypeLike, Nest, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import python_calls, raw

# Unique to the process, so that a graph from a file never calls a function that merely has the same number.
_TOKENS = map(f"pyfunc_{os.urandom(4).hex()}_{{}}".format, itertools.count())


def _add_call(builder: Any, function: Callable[..., Any], inp: Any, Tout: Any, name: str | None) -> Any:
    if not callable(function):
        raise ValueError(f"func must be callable, not {function!r}.")
    # A wrapper, since built-in functions and bound methods cannot be held weakly.
    token, held = next(_TOKENS), partial(function)
    python_calls.FUNCTIONS[token] = held
    listed = isinstance(Tout, list | tuple)
    result = builder(inp, token=token, Tout=Tout if listed else [Tout], name=name)
    for op in [result] if isinstance(result, Operation) else [tensor.op for tensor in result]:
        vars(op)["python_function"] = held
    return result if listed else result[0]


def py_func(
    func: Callable[..., Any],
    inp: Sequence[TensorLike],
    Tout: DTypeLike | Sequence[DTypeLike],
    stateful: bool = True,
    name: str | None = None,
) -> Nest:
    """Calls `func` in each run with `inp` as NumPy arrays, and gives its results as tensors of the types `Tout`.

    Their shapes are unknown, no gradient passes, and a saved graph does not hold the function.
    """
    return _add_call(raw.PyFunc if stateful else raw.PyFuncStateless, func, inp, Tout, name)


def numpy_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: DTypeLike | Sequence[DTypeLike], name: str | None = None
) -> Nest:
    """`py_func` under its later name: calls `func` on NumPy arrays in each run."""
    return py_func(func, inp, Tout, name=name)


class Value(np.ndarray):
    """What a `py_function` gets in place of an eager tensor."""

    def numpy(self) -> Any:
        return self.view(np.ndarray)[()]


def _as_list(returned: Any) -> list[Any]:
    return [] if returned is None else list(returned) if isinstance(returned, list | tuple) else [returned]


def _evaluated(values: list[Any], kinds: Sequence[DType]) -> list[Any]:
    from stillflow.api.session.session import Session

    if len(values) != len(kinds):
        raise ValueError(f"The Python function returned {len(values)} values, but Tout lists {len(kinds)}.")
    if not values:
        return []
    with Session() as session:
        return session.run([convert_to_tensor(value, kind) for value, kind in zip(values, kinds)])


def _run_on_values(function: Callable[..., Any], kinds: Sequence[DType], *inputs: Any) -> list[Any]:
    """Any ops that the function builds go in a graph of their own, which then runs."""
    with Graph().as_default():
        values = (np.array(each, object if isinstance(each, bytes) else None).view(Value) for each in inputs)
        results = _as_list(function(*values))[: None if kinds else 0]
        return _evaluated([np.asarray(each) if isinstance(each, Value) else each for each in results], kinds)


def py_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: DTypeLike | Sequence[DTypeLike], name: str | None = None
) -> Nest:
    """Calls `func` in each run with the values of `inp`, and gives its results as tensors of the types `Tout`.

    Stillflow has no eager mode, so the values are arrays that also answer `.numpy()`.
    """
    if not callable(func):
        raise ValueError(f"func must be callable, not {func!r}.")
    kinds = [as_dtype(each) for each in _as_list(Tout)]
    return _add_call(raw.EagerPyFunc, partial(_run_on_values, func, kinds), inp, Tout, name)


def _run_gradient(function: Callable[..., Any], count: int, *values: Any) -> list[Any]:
    from stillflow.api.gradients.backprop import gradients

    with Graph().as_default():
        inputs = [constant(each) for each in values[:count]]
        for tensor, value in zip(inputs, values):
            vars(tensor)["numpy"] = partial(lambda value: value, value)
        ys = [y for y in map(convert_to_tensor, _as_list(function(*inputs))) if y.dtype.is_floating]
        xs = [x for x in inputs if x.dtype.is_floating]
        return _evaluated(gradients(ys, xs, list(values[count:]), unconnected_gradients="zero"), [x.dtype for x in xs])


@python_calls.call_with_tensors.gradient
def _(op: Operation, *grads: Tensor) -> list[Tensor | None]:
    """Calls the function again, this time on tensors."""
    function = partial(_run_gradient, vars(op)["python_function"].args[0], len(op.inputs))
    given = [grad for grad, y in zip(grads, op.outputs) if y.dtype.is_floating]
    with scopes.control_dependencies(op.outputs):
        found = iter(py_func(function, op.inputs + given, [x.dtype for x in op.inputs if x.dtype.is_floating]))
    return [next(found) if x.dtype.is_floating else None for x in op.inputs]
