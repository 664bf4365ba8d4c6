"""`tf.custom_gradient`."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.gradients.backprop import differentiated_tensor, gradients
from stillflow.core import dtypes, nest, registry
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys, control_dependencies
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_NUMBERS = itertools.count(1)


def _variables_behind(results: list[Tensor], arguments: list[Tensor]) -> list[Any]:
    """The trainable resource variables that the results depend on other than through the arguments."""
    seen, pending = set(arguments), list(results)
    while pending:
        tensor = pending.pop()
        if tensor not in seen:
            seen.add(tensor)
            pending += tensor.op.inputs
    seen.difference_update(arguments)
    variables = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
    handles = ((each, differentiated_tensor(each)) for each in variables if hasattr(each, "handle"))
    return [each for each, handle in handles if handle.dtype is dtypes.resource and handle in seen]


def _takes_variables(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters
    return "variables" in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _call(function: Callable[..., Any], values: tuple[Any, ...]) -> Any:
    graph, arguments = get_default_graph(), [convert_to_tensor(each) for each in values]
    known = len(graph.get_collection(GraphKeys.GLOBAL_VARIABLES))
    result, gradient = function(*arguments)
    if any(each.dtype.is_ref for each in graph.get_collection(GraphKeys.GLOBAL_VARIABLES)[known:]):
        raise TypeError("A function with a custom gradient can create only variables with use_resource=True.")
    outputs = [convert_to_tensor(each) for each in nest.flatten(result)]
    variables = _variables_behind([raw.Identity(each) for each in outputs], arguments)
    if variables and not _takes_variables(gradient):
        raise TypeError("The function uses variables, so its gradient function must take the keyword `variables`.")

    def gradient_of_identity(op: Operation, *grads: Any) -> list[Any]:
        grads = grads[: len(outputs)]
        of_arguments, of_variables = gradient(*grads, variables=variables) if variables else (gradient(*grads), [])
        if len(of_variables) != len(variables):
            raise ValueError(
                f"The gradient function gave {len(of_variables)} gradients for {len(variables)} variables."
            )
        return [None] * len(outputs) + nest.flatten(of_arguments) + list(of_variables)

    name = f"CustomGradient-{next(_NUMBERS)}"
    registry.GRADIENTS[name] = _own_gradient
    with graph.gradient_override_map({"IdentityN": name}):
        passed = raw.IdentityN(outputs + arguments + variables)
    # TensorFlow reads each variable once more, and op seeds depend on the number of ops.
    for variable in variables:
        convert_to_tensor(variable)
    vars(passed[0].op)["custom_gradient"] = gradient_of_identity
    return nest.pack_sequence_as(result, passed[: len(outputs)])


def _own_gradient(op: Operation, *grads: Any) -> list[Any]:
    """The op holds the closure, so that the registry keeps no graph alive."""
    if "custom_gradient" not in vars(op):
        raise LookupError(f"The custom gradient of '{op.name}' is Python code, which a graph file does not hold.")
    return vars(op)["custom_gradient"](op, *grads)


class _WithCustomGradient:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        functools.update_wrapper(self, function, updated=())

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _WithCustomGradient(self._function.__get__(instance, owner))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise ValueError("A function with a custom gradient takes its tensors by position, not by keyword.")
        return _call(self._function, args)


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates `f(*tensors)`, which returns its result and `gradient(*result_gradients)`."""
    return _WithCustomGradient(f)


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with the gradient of the identity."""

    def gradient(*grads: Any, variables: Sequence[Any] = ()) -> Any:
        return (grads, [None] * len(variables)) if variables else grads

    return functools.wraps(f)(custom_gradient(lambda *tensors: (f(*tensors), gradient)))


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, whose gradient computes it again instead of keeping what it computed."""

    def forward(*tensors: Tensor) -> Any:
        def gradient(*grads: Any, variables: Sequence[Any] = ()) -> Any:
            with control_dependencies([each for each in grads if each is not None]):
                inputs = [raw.Identity(each) for each in tensors]
                outputs = nest.flatten(f(*inputs))
            found = gradients(outputs, [*inputs, *variables], list(grads))
            return (found[: len(inputs)], found[len(inputs) :]) if variables else found

        return f(*tensors), gradient

    return functools.wraps(f)(custom_gradient(forward))
