"""From nested fetches to tensors and operations, and from their values back to the same nesting."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from stillflow.core.composites import IndexedSlices, IndexedSlicesValue, SparseTensor, SparseTensorValue
from stillflow.core.errors import InaccessibleTensorError
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

# For each class that a library has registered, how to fetch an instance and how to feed one.
CONVERSIONS: dict[type, tuple[Callable[..., Any], Callable[..., Any] | None]] = {}


def register_session_run_conversion_functions(
    tensor_type: type,
    fetch_function: Callable[..., Any],
    feed_function: Callable[..., Any] | None = None,
    feed_function_for_partial_run: Callable[..., Any] | None = None,
) -> None:
    """`fetch_function(x)` gives tensors and what makes a result of their values; `feed_function(x, value)`, pairs."""
    if conversions_of(tensor_type):
        raise ValueError(f"Session.run already knows how to fetch a {tensor_type.__name__}.")
    CONVERSIONS[tensor_type] = fetch_function, feed_function


def conversions_of(kind: type) -> Any:
    """The functions that were registered for a class, if any were."""
    return next((functions for known, functions in CONVERSIONS.items() if issubclass(kind, known)), None)


def _parts(fetch: Any) -> list[Any] | None:
    if CONVERSIONS and (functions := conversions_of(type(fetch))):
        return list(functions[0](fetch)[0])
    if isinstance(fetch, list | tuple):
        return list(fetch)
    if isinstance(fetch, Mapping):
        return list(fetch.values())
    if isinstance(fetch, SparseTensor):
        return [fetch.indices, fetch.values, fetch.dense_shape]
    if isinstance(fetch, IndexedSlices):
        return [fetch.values, fetch.indices] + [fetch.dense_shape] * (fetch.dense_shape is not None)
    if hasattr(type(fetch), "__attrs_attrs__"):
        return [getattr(fetch, field.name) for field in fetch.__attrs_attrs__]
    return None


def is_leaf(fetch: Any) -> bool:
    return type(fetch) is Tensor or type(fetch) is Operation or _parts(fetch) is None


def leaves(fetch: Any) -> list[Any]:
    return [fetch] if is_leaf(fetch) else [leaf for part in _parts(fetch) or () for leaf in leaves(part)]


def rebuilt(fetch: Any, values: Iterator[Any]) -> Any:
    if is_leaf(fetch):
        return next(values)
    parts = [rebuilt(part, values) for part in _parts(fetch) or ()]
    kind: Any = type(fetch)
    if CONVERSIONS and (functions := conversions_of(kind)):
        return functions[0](fetch)[1](parts)
    if isinstance(fetch, Mapping):
        return (
            kind(fetch.default_factory, zip(fetch, parts))
            if isinstance(fetch, defaultdict)
            else kind(zip(fetch, parts))
        )
    if isinstance(fetch, SparseTensor):
        return SparseTensorValue(*parts)
    if isinstance(fetch, IndexedSlices):
        return IndexedSlicesValue(*[*parts, None][:3])
    return parts if isinstance(fetch, list) else tuple(parts) if kind is tuple else kind(*parts)


def fetched_element(graph: Graph, fetch: Any) -> Tensor | Operation:
    if fetch is None:
        raise TypeError("Cannot fetch None, which a missing gradient or an empty merge_all() gives.")
    try:
        element = graph.as_graph_element(fetch)
    except TypeError:
        raise TypeError(
            f"Cannot fetch {fetch!r:.200}, a {type(fetch).__name__}. Pass a tensor, an operation or a "
            "name. Was the Python variable that held the tensor overwritten by an earlier result?"
        ) from None
    except (ValueError, KeyError) as error:
        raise ValueError(f"Cannot fetch {fetch!r}. {error.args[0]}") from None
    if not graph.is_fetchable(element):
        raise InaccessibleTensorError(
            f"Operation {element.name!r} has been marked as not fetchable: it is inside a cond or a loop."
        )
    return element


def _references(values: list[Any], index: int) -> int:
    return sys.getrefcount(values[index])


_ONLY_THE_LIST = _references([np.empty(0)], 0)


def hand_over(values: list[Any]) -> None:
    """Makes each value the caller's own: a scalar, or an array that nothing else holds."""
    for index in range(len(values)):
        if type(values[index]) is np.ndarray:
            shared = _references(values, index) != _ONLY_THE_LIST
            value = values[index]
            if not value.ndim:
                values[index] = value[()]
            elif shared or value.base is not None or not value.flags.carray:
                values[index] = value.copy()
