"""`function.Defun`: a Python function that becomes one op."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Any

from stillflow.api.flow.function_graph import trace_function
from stillflow.api.gradients.calls import PYTHON_GRADIENTS
from stillflow.core import nest
from stillflow.core.attrs import FunctionRef
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.scopes import graph_of
from stillflow.formats.graph_proto import FUNCTION_GRADIENTS

# Hints to TensorFlow's optimizer.
_HINTS = frozenset({"noinline", "compiled", "separate_compiled_gradients", "capture_by_value"})


def _check_hints(keywords: Iterable[str]) -> None:
    if unknown := sorted(each for each in keywords if each not in _HINTS and not each.startswith("experimental_")):
        raise ValueError(f"Stillflow's Defun does not support {', '.join(unknown)}.")


def _abbreviated(kind: DType) -> str:
    irregular = {"uint8": "i8", "bfloat16": "b16"}
    return irregular.get(kind.name) or re.sub(r"(q?[a-z])[a-z]*", r"\1", kind.name)


class DefinedFunction:
    """Traced once for each graph and each list of input types."""

    def __init__(self, function: Callable[..., Any], options: Defun) -> None:
        self._function, self._options = function, options
        self.name = options.func_name or getattr(function, "__name__", "function")
        self.__doc__ = function.__doc__

    def reference(self) -> FunctionRef:
        """What stands for the function in an op's attr."""
        return FunctionRef(self.traced(self._options.input_types)[0])

    def traced(self, kinds: Sequence[DType]) -> tuple[str, list[Any], list[DType]]:
        """The name in the default graph's library, the captured tensors, and the result types."""
        graph, options = get_default_graph(), self._options
        key = (self, *kinds)
        if key not in graph.attachments:
            # Without declared types, there is a name for each list of them.
            is_overloaded = options.func_name and kinds and not options.input_types
            name = f"{self.name}_{''.join(map(_abbreviated, kinds))}" if is_overloaded else self.name
            reference, captured, results = trace_function(
                self._function, [(kind, None) for kind in kinds], name, bool(options.func_name)
            )
            outputs = [each.dtype for each in nest.flatten(results) if hasattr(each, "dtype")]
            graph.attachments[key] = (reference.name, captured, outputs)
            if options.python_grad_func:
                graph.attachments.setdefault(PYTHON_GRADIENTS, {})[reference.name] = options.python_grad_func
            if options.grad_func:
                gradient = options.grad_func.traced([*kinds, *outputs])[0]
                graph.attachments.setdefault(FUNCTION_GRADIENTS, {})[reference.name] = gradient
        return graph.attachments[key]

    def __call__(self, *args: Any, name: str | None = None, **hints: Any) -> Any:
        _check_hints(hints)
        declared, graph = self._options.input_types, graph_of(args)
        if (declared or not inspect.signature(self._function).parameters) and len(declared) != len(args):
            raise ValueError(f"{self.name} takes {len(declared)} tensors, not {len(args)}.")
        with graph.as_default():
            inputs = [convert_to_tensor(each, kind) for each, kind in zip_longest(args, declared)]
            op_type, captured, kinds = self.traced([each.dtype.base_dtype for each in inputs])
            name = graph.unique_name(name or (op_type if self._options.func_name else self.name))
            op: Operation = graph.add_op(op_type, inputs + captured, kinds, name, {})
        if self._options.shape_func:
            for tensor, shape in zip(op.outputs, self._options.shape_func(op), strict=True):
                tensor.set_shape(shape)
        return op.outputs[0] if len(kinds) == 1 else tuple(op.outputs) or op


class Defun:
    """A decorator that makes a graph function of a Python function of tensors.

    Each call then adds a single op. Without input types, there is one graph function for each combination of argument
    types.
    """

    def __init__(self, *input_types: Any, **kwargs: Any) -> None:
        self.input_types = [as_dtype(each) for each in input_types]
        self.func_name, self.shape_func = kwargs.pop("func_name", None), kwargs.pop("shape_func", None)
        self.grad_func, self.python_grad_func = kwargs.pop("grad_func", None), kwargs.pop("python_grad_func", None)
        _check_hints(kwargs)

    def __call__(self, func: Callable[..., Any]) -> DefinedFunction:
        if not callable(func):
            raise ValueError(f"Defun decorates a function, not {func!r}.")
        return DefinedFunction(func, self)
