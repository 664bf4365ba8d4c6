"""The variable that counts training steps."""

from __future__ import annotations

from typing import Any

from stillflow.api.variables import initializers, scopes
from stillflow.api.variables.settings import VariableAggregation
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import SessionLike, Symbolic
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor

_READ = "global step read"


def global_step(sess: SessionLike, global_step_tensor: Any) -> int:
    """The global step's present value, as an int."""
    return int(sess.run(global_step_tensor))


def assert_global_step(global_step_tensor: Symbolic) -> None:
    """Raises TypeError unless this is an integer scalar variable or tensor."""
    step = global_step_tensor
    if not isinstance(step, Variable | Tensor) or not step.dtype.base_dtype.is_integer:
        raise TypeError(f"The global step must be a variable or a tensor of integers, not {step!r}.")
    if step.shape.is_fully_defined() and step.shape.rank:
        raise TypeError(f"The global step must be a scalar, not {step!r}.")


def get_global_step(graph: Graph | None = None) -> Variable | None:
    """The one member of the GLOBAL_STEP collection or, if that is empty, the tensor `global_step:0`; or else None."""
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if not found and GraphKeys.GLOBAL_STEP in graph.ops:
        found = graph.ops[GraphKeys.GLOBAL_STEP].outputs[:1]
    if len(found) != 1:
        return None
    assert_global_step(found[0])
    return found[0]


def create_global_step(graph: Graph | None = None) -> Variable:
    """Makes the int64 variable "global_step", which starts at 0. Raises ValueError if the graph has one."""
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists; use tf.train.get_or_create_global_step.')
    with graph.as_default():
        return scopes.get_variable(
            GraphKeys.GLOBAL_STEP,
            [],
            dtypes.int64,
            initializers.Zeros(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
            aggregation=VariableAggregation.ONLY_FIRST_REPLICA,
        )


def get_or_create_global_step(graph: Graph | None = None) -> Variable:
    """The graph's global step, which is made if there is none yet."""
    found = get_global_step(graph)
    return create_global_step(graph) if found is None else found


def get_or_create_global_step_read(graph: Graph | None = None) -> Tensor | None:
    """The global step as it is before a run's updates, or None if the graph has none."""
    graph = graph or get_default_graph()
    if _READ not in graph.attachments and (step := get_global_step(graph)) is not None:
        with graph.as_default(), graph.name_scope(step.op.name + "/"):
            graph.attachments[_READ] = (step.initialized_value() if isinstance(step, Variable) else step) + 0
    return graph.attachments.get(_READ)
