"""From a feed_dict to tensors and arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from stillflow.api.session.fetches import CONVERSIONS, conversions_of
from stillflow.core import dtypes, nest
from stillflow.core.composites import IndexedSlices, SparseTensor
from stillflow.core.graph import Graph
from stillflow.core.shapes import compatible, format_shape
from stillflow.core.tensor import Operators, Tensor
from stillflow.core.values import byte_strings


class AnyShape:
    """A fed value that need not have its tensor's static shape, as with TensorFlow's callables, which Keras uses."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _pairs(key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(key, SparseTensor):
        yield from zip((key.indices, key.values, key.dense_shape), value)
    elif isinstance(key, IndexedSlices):
        yield from (
            (part, given) for part, given in zip((key.values, key.indices, key.dense_shape), value) if part is not None
        )
    elif CONVERSIONS and (functions := conversions_of(type(key))) and functions[1]:
        yield from functions[1](key, value)
    elif nest.is_nested(key):
        nest.assert_same_structure(key, value, check_types=False)
        for pair in zip(nest.flatten(key), nest.flatten(value)):
            yield from _pairs(*pair)
    else:
        yield key, value


def flat_feeds(feed_dict: Mapping[Any, Any]) -> dict[Any, Any]:
    """The same feeds, with one tensor or name for a key."""
    return dict(pair for key, value in feed_dict.items() for pair in _pairs(key, value))


def fed_tensor(graph: Graph, key: Any) -> Tensor:
    try:
        tensor = graph.as_graph_element(key, allow_operation=False)
    except (TypeError, ValueError, KeyError) as error:
        raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error.args[0]}") from None
    if not graph.is_feedable(tensor):
        raise ValueError(f"Tensor {tensor.name} may not be fed: the graph was built on its constant value.")
    return tensor


def _as_array(tensor: Tensor, value: Any) -> np.ndarray:
    if isinstance(value, Operators):
        raise TypeError(
            f"{tensor.name} was fed {value!r}, which is part of a graph and holds no value. "
            "Feed numbers, strings, lists or arrays; Session.run gives a tensor's value."
        )
    if tensor.dtype.base_dtype is dtypes.string:
        return byte_strings(value)
    dtype = tensor.dtype.numpy
    if isinstance(value, int) and dtype.kind in "iu" and not tensor.dtype.min <= value <= tensor.dtype.max:
        raise TypeError(f"{value} does not fit {tensor.name}, whose type is {tensor.dtype.name}.")
    try:
        with np.errstate(all="ignore"):
            try:
                return np.asarray(value, dtype)
            except OverflowError:
                # Integers in a list wrap around, as those in an array do.
                return np.asarray(value).astype(dtype)
    except ValueError as error:
        raise ValueError(f"Cannot feed {tensor.name} ({tensor.dtype.name}): {error}") from None


def feed_converter(tensor: Tensor) -> Callable[[Any], np.ndarray]:
    """What checks a fed value and makes it an array of the tensor's type."""
    dtype = None if tensor.dtype.numpy.hasobject else tensor.dtype.numpy
    accepted = None

    def convert(value: Any) -> np.ndarray:
        nonlocal accepted
        if type(value) is not np.ndarray or value.dtype is not dtype:
            if type(value) is AnyShape:
                return _as_array(tensor, value.value)
            value = _as_array(tensor, value)
        if value.shape != accepted:
            if not compatible(value.shape, tensor.extents):
                shape = format_shape(tensor.extents)
                raise ValueError(
                    f"Cannot feed value of shape {value.shape}: '{tensor.name}' takes {shape}. "
                    "Reshape the value, or check that it has an axis for the batch."
                )
            accepted = value.shape
        return value

    return convert
