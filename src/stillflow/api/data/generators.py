"""A Python generator as the three functions of a GeneratorDataset op."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from stillflow.api.data import nesting, specs, tracing
from stillflow.api.flow.python_functions import numpy_function
from stillflow.core import dtypes
from stillflow.core.tensor import Tensor
from stillflow.core.values import byte_strings
from stillflow.ops import raw


def _as_array(value: Any, spec: specs.TensorSpec) -> np.ndarray:
    try:
        # A copy, since generators often fill one buffer again and again.
        array = byte_strings(value) if spec.dtype is dtypes.string else np.array(value, spec.dtype.numpy)
    except (TypeError, ValueError):
        raise TypeError(f"The generator gave {value!r:.200}, which does not convert to {spec.dtype.name}.") from None
    if not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"The generator gave an element of shape {array.shape}, but output_shapes has {spec.shape}.")
    return array


class GeneratorCalls:
    """Each pass over the dataset calls the generator anew, and is known to the graph by a number."""

    def __init__(self, generator: Callable[..., Any], spec: Any, args: list[Tensor]) -> None:
        self._generator, self._spec, self._args, self._leaves = generator, spec, args, nesting.flatten(spec)
        self._numbers = count()
        self._passes: dict[int, Iterator[Any]] = {}

    def _begin(self, *args: Any) -> np.int64:
        number = next(self._numbers)
        self._passes[number] = iter(self._generator(*args))
        return np.int64(number)

    def _advance(self, number: Any) -> list[np.ndarray]:
        return list(map(_as_array, nesting.flatten_up_to(self._spec, next(self._passes[int(number)])), self._leaves))

    def _end(self, number: Any) -> Any:
        del self._passes[int(number)]
        return number

    def _next_element(self, number: Tensor) -> Any:
        tensors = numpy_function(self._advance, [number], [leaf.dtype for leaf in self._leaves])
        for tensor, leaf in zip(tensors, self._leaves):
            tensor.set_shape(leaf.shape)
        return nesting.pack_sequence_as(self._spec, tensors)

    def variant(self) -> Tensor:
        number = specs.TensorSpec(None, dtypes.int64)
        functions = {
            "init_func": tracing.trace(lambda: numpy_function(self._begin, self._args, dtypes.int64), (), "begin"),
            "next_func": tracing.trace(self._next_element, number, "next"),
            "finalize_func": tracing.trace(lambda x: numpy_function(self._end, [x], dtypes.int64), number, "end"),
        }
        return raw.GeneratorDataset(
            *(each.captured for each in functions.values()),
            **{name: each.function for name, each in functions.items()},
            **specs.flat_structure(self._spec),
        )
