"""Checks of graphs and shapes."""

from __future__ import annotations

from typing import Any

from stillflow.api.flow.grouping import with_dependencies
from stillflow.api.public import tf
from stillflow.core.graph import Graph
from stillflow.core.kinds import ShapeLike, TensorLike
from stillflow.core.scopes import graph_of
from stillflow.core.tensor import Tensor


def get_graph_from_inputs(op_input_list: Any, graph: Graph | None = None) -> Graph:
    """The graph that the inputs are in, or the default one if none is. Raises ValueError if they are not in `graph`."""
    members = [each for each in op_input_list if isinstance(getattr(each, "graph", None), Graph)]
    if graph is not None and not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph, not {graph!r}.")
    if graph is not None and any(each.graph is not graph for each in members):
        raise ValueError("Some inputs are not from the passed-in graph.")
    return graph or graph_of(members)


def assert_scalar_int(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The value as a tensor. Raises ValueError unless it is an integer with the static shape []."""
    tensor = tf.convert_to_tensor(tensor)
    if not tensor.dtype.base_dtype.is_integer:
        raise ValueError(f"{tensor.name} must hold an integer, not {tensor.dtype.name}.")
    return tf.assert_scalar(tensor, name)


def with_shape(expected_shape: ShapeLike, tensor: Tensor) -> Tensor:
    """Checks now what is known now, and the rest when the tensor is computed."""
    known = tf.python.framework.tensor_util.constant_value_as_shape(tf.convert_to_tensor(expected_shape, tf.int32))
    tensor.shape.assert_is_compatible_with(known)
    if tensor.shape.is_fully_defined() and known.is_fully_defined():
        return tensor
    actual = tf.shape(tensor)
    checks = [tf.assert_equal(tf.size(actual), tf.size(expected_shape)), tf.assert_equal(actual, expected_shape)]
    checked = with_dependencies(checks, tensor)
    checked.set_shape(known)
    return checked


def with_same_shape(expected_tensor: TensorLike, tensor: Tensor) -> Tensor:
    """`tensor`, checked to have the shape of `expected_tensor`."""
    return with_shape(tf.shape(expected_tensor), tensor)
