"""The few things of sparse matrices, ONNX, PyYAML, scikit-learn, pandas and NetworkX that programs still ask for."""

from __future__ import annotations

from collections.abc import Callable, Sized
from typing import Any

import numpy as np

_NODE_FIELDS = ("op_type", "inputs", "outputs", "name", "doc_string", "domain", "overload")

dense_property = property(lambda matrix: matrix.toarray())


def typing_empty_attribute(make: Callable[..., Any]) -> Callable[..., Any]:
    """An empty list was one of integers."""
    from onnx import AttributeProto

    def make_attribute(key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if not args and isinstance(value, Sized) and not isinstance(value, str | bytes) and not len(value):
            kwargs.setdefault("attr_type", AttributeProto.INTS)
        return make(key, value, *args, **kwargs)

    return make_attribute


def typing_empty_attributes(make: Callable[..., Any]) -> Callable[..., Any]:
    """An empty list was one of integers."""
    from onnx import helper

    make_attribute = typing_empty_attribute(helper.make_attribute)

    def make_node(*args: Any, **kwargs: Any) -> Any:
        own = {key: kwargs.pop(key) for key in _NODE_FIELDS if key in kwargs}
        node = make(*args, **own)
        node.attribute.extend(make_attribute(key, kwargs[key]) for key in sorted(kwargs) if kwargs[key] is not None)
        return node

    return make_node


def with_default_loader(load: Callable[..., Any]) -> Callable[..., Any]:
    """With no `Loader`, the full one was used."""
    import yaml

    return lambda stream, Loader=None: load(stream, Loader or yaml.FullLoader)


def linear_assignment(X: Any) -> np.ndarray:
    """The pairs of row and column whose costs have the least sum."""
    from scipy.optimize import linear_sum_assignment

    return np.column_stack(linear_sum_assignment(X))


def as_matrix(frame: Any, columns: Any = None) -> np.ndarray:
    """The values of a table, or of some of its columns."""
    return (frame if columns is None else frame[list(columns)]).to_numpy(copy=True)


def appended(table: Any, other: Any, ignore_index: bool = False, **options: Any) -> Any:
    """A table or a series with more rows. One row of a table may be a dict or a series."""
    import pandas

    def rows(part: Any) -> Any:
        is_one_row = isinstance(table, pandas.DataFrame) and not isinstance(part, pandas.DataFrame)
        return pandas.DataFrame([part]) if is_one_row else part

    parts = other if isinstance(other, list | tuple) else [other]
    return pandas.concat([table, *map(rows, parts)], ignore_index=ignore_index, **options)


def to_numpy_matrix(G: Any, *args: Any, **kwargs: Any) -> np.matrix:
    """A graph's adjacency matrix, for which `*` is the matrix product."""
    import networkx

    return np.asmatrix(networkx.to_numpy_array(G, *args, **kwargs))


def to_scipy_sparse_matrix(G: Any, *args: Any, **kwargs: Any) -> Any:
    """The same, sparse."""
    import networkx

    return _as_matrix(networkx.to_scipy_sparse_array(G, *args, **kwargs))


adj_matrix = to_scipy_sparse_matrix


def _as_matrix(array: Any) -> Any:
    import scipy.sparse

    return getattr(scipy.sparse, f"{array.format}_matrix")(array)


def giving_a_matrix(function: Callable[..., Any]) -> Callable[..., Any]:
    """The result was a sparse matrix, for which `*` is the matrix product, and not a sparse array."""
    return lambda *args, **kwargs: _as_matrix(function(*args, **kwargs))
