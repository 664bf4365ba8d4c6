"""Questions about graphs, tensors and shapes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.api.flow import conditionals
from stillflow.api.flow.contexts import Branch, Loop, loop_of
from stillflow.api.public import tf
from stillflow.core import defaults, nest
from stillflow.core.graph import Graph
from stillflow.core.kinds import CollectionKeys, IntLike, Nest, ShapeLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import known_value

_counter = itertools.count(1)


class EagerTensor:
    """Nothing is an instance: libraries ask, to tell the two modes apart."""


def uid() -> int:
    """A number that no other call gives."""
    return next(_counter)


def as_graph_element(obj: Any) -> Any:
    """The tensor or operation that an object such as a variable stands for, or None."""
    convert = getattr(obj, "_as_graph_element", None)
    return convert() if callable(convert) else None


def is_named_tuple(instance: object, strict: bool = False) -> bool:
    """Whether this is a tuple with named fields; with `strict`, one whose class has no other base."""
    is_named = isinstance(instance, tuple) and hasattr(instance, "_fields")
    return is_named and (not strict or type(instance).__bases__ == (tuple,))


def evaluate_constant(graph: Graph, tensor: Tensor) -> Any:
    """The value of a tensor that depends on constants and shapes alone, or None."""
    return known_value(tensor)


def broadcast_shape(shape_x: ShapeLike, shape_y: ShapeLike) -> TensorShape:
    """The static shape of an elementwise result."""
    return tf.broadcast_static_shape(as_shape(shape_x), as_shape(shape_y))


def is_broadcast_compatible(shape_x: TensorShape, shape_y: TensorShape) -> bool:
    """Whether both ranks are known, and the shapes broadcast."""
    try:
        return broadcast_shape(shape_x, shape_y).ndims is not None
    except ValueError:
        return False


def case_with(
    cond_fn: Callable[..., Any],
    pred_fn_pairs: Any,
    default: Any,
    exclusive: bool,
    name: str | None,
    allow_python_preds: bool = False,
    **cond_kwargs: Any,
) -> Nest:
    """`tf.case`, built from the caller's own `cond`."""

    def choose(pred: Any, true_fn: Any, false_fn: Any) -> Any:
        return cond_fn(pred, true_fn=true_fn, false_fn=false_fn, **cond_kwargs)

    pairs = conditionals.checked_pairs(pred_fn_pairs, allow_python_preds)
    return conditionals.chain(choose, pairs, default, exclusive, name)


def containing_loop(ctxt: Any, stop_ctxt: Any = None) -> Any:
    """The nearest loop that is a context or lies around it, unless `stop_ctxt` comes first."""
    while ctxt is not None and ctxt is not stop_ctxt and not isinstance(ctxt, Loop):
        ctxt = ctxt.outer
    return ctxt


def containing_branch(ctxt: Any) -> Any:
    """The nearest branch of a cond that is a context or lies around it."""
    while ctxt is not None and not isinstance(ctxt, Branch):
        ctxt = ctxt.outer
    return ctxt


def containing_xla_context(ctxt: Any) -> None:
    """There is none."""


def is_in_loop(op: Operation) -> bool:
    """Whether an op was built in a while loop."""
    return loop_of(op.flow_context) is not None


def is_in_cond(op: Operation) -> bool:
    """Whether an op was built in a branch of a cond."""
    return containing_branch(op.flow_context) is not None


class _DefaultStack:
    """A thread's default graphs or sessions."""

    # Blocks may always close out of order.
    enforce_nesting = False

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @property
    def stack(self) -> list[Any]:
        return getattr(defaults.stacks, self._kind)

    def get_default(self) -> Any:
        from stillflow.core.graph import get_default_graph

        return get_default_graph() if self._kind == "graphs" else defaults.get_default_session()

    def get_controller(self, default: Any) -> defaults.Pushed:
        return defaults.Pushed(self.stack, default)

    def is_cleared(self) -> bool:
        return not self.stack

    def reset(self) -> None:
        self.stack.clear()
        if self._kind == "graphs":
            defaults.stacks.base_graph = None


default_graph_stack, default_session_stack = _DefaultStack("graphs"), _DefaultStack("sessions")


def collect_summary(val: Tensor, collections: CollectionKeys, default_collections: CollectionKeys) -> None:
    """Adds a summary to the given collections, or else to the usual ones."""
    val.graph.add_to_collections(default_collections if collections is None else collections, val)


@contextmanager
def summary_scope(name: str, family: Any = None, default_name: str | None = None, values: Any = None) -> Iterator[Any]:
    """Opens a summary's name scope, and gives its tag and the scope."""
    from stillflow.api.summary.summaries import clean_tag
    from stillflow.core.scopes import name_scope

    prefix = "" if family is None else f"{clean_tag(family)}/"
    with name_scope(name and prefix + (clean_tag(name) or ""), default_name, values) as scope:
        yield prefix + scope.rstrip("/"), scope


def joined_size(prefix: Any, suffix: Any, static: bool = False) -> Any:
    """A batch size and a state size as one shape: a tensor, or with `static`, a list."""
    from stillflow.api.rnn.base import batched_shape, static_batched_shape

    if not static:
        return batched_shape(prefix, suffix)
    shape = static_batched_shape(prefix, suffix)
    return None if shape.ndims is None else shape.as_list()


def reachable_from(inputs: Any, targets: Any = None) -> set[Any]:
    """The tensors, variables and ops that `inputs` are or lead to. The search may stop once it has all `targets`."""
    pending = nest.flatten(inputs)
    found, wanted = set(pending), set(targets or ())
    while pending and not (wanted and wanted <= found):
        each = pending.pop()
        if isinstance(each, Operation):
            following = each.outputs
        else:
            following = each.consumers() if hasattr(each, "consumers") else [each.op] if hasattr(each, "op") else []
        pending += [item for item in following if item not in found]
        found.update(following)
    return found


def while_loop_v2(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Nest,
    shape_invariants: Nest = None,
    parallel_iterations: int = 10,
    maximum_iterations: IntLike | None = None,
    name: str | None = None,
    return_same_structure: bool = True,
    back_prop: bool = True,
) -> Nest:
    """`tf.while_loop`, in which a lone variable is treated as any other."""

    def step(marker: Tensor, *values: Any) -> Any:
        result = body(*values)
        return marker, *(result if isinstance(result, list | tuple) else [result])

    # The marker keeps any variable from being alone.
    shapes = None if shape_invariants is None else (TensorShape([]), *shape_invariants)
    settings = shapes, parallel_iterations, back_prop, False, name, maximum_iterations
    flat = nest.flatten(tf.while_loop(lambda _, *values: cond(*values), step, (0, *loop_vars), *settings)[1:])
    return flat[0] if len(flat) == 1 and not return_same_structure else nest.pack_sequence_as(loop_vars, flat)
