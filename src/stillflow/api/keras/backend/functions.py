"""`backend.function`: a part of the graph as a Python function on arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.api.keras.backend.state import session_of
from stillflow.api.public import tf
from stillflow.api.session.feeds import AnyShape
from stillflow.api.variables.variable import Variable
from stillflow.core import nest
from stillflow.core.composites import SparseTensor, SparseTensorValue
from stillflow.core.kinds import DTypeLike, Identifier, Message, Nest
from stillflow.core.operation import Operation
from stillflow.core.shapes import compatible
from stillflow.core.tensor import Tensor
from stillflow.plan.frames import needed_ops

_SYMBOLIC = (Tensor, Variable, SparseTensor)


def cast_variables_to_tensor(tensors: Nest) -> Nest:
    """The same nesting, with a read in place of each variable."""
    return nest.map_structure(lambda each: tf.identity(each) if isinstance(each, Variable) else each, tensors)


def _sparse_value(value: Any) -> Any:
    if not hasattr(value, "tocoo"):
        return value
    entries = value.tocoo()
    return SparseTensorValue(np.stack([entries.row, entries.col], 1), entries.data, entries.shape)


def _leaves(values: Any) -> list[Any]:
    if isinstance(values, SparseTensorValue) or not nest.is_nested(values):
        return [values]
    items = [values[key] for key in sorted(values)] if isinstance(values, dict) else values
    return [leaf for item in items for leaf in _leaves(item)]


def _ops_of(tensors: Iterable[Any]) -> list[Operation]:
    return [each.values.op if isinstance(each, SparseTensor) else each.op for each in tensors]


def _draws(op: Operation) -> bool:
    """Whether each run of the op gives a new element or new random numbers."""
    return op.flow_context is None and op.type.startswith(("IteratorGetNext", "QueueDequeue", "Random", "PyFunc"))


class GraphExecutionFunction:
    """Feeds `inputs`, and returns the values of `outputs` in their nesting. `updates` run in the same step.

    `feed_dict`, `fetches`, `options` and `run_metadata` are added to each `Session.run`.
    """

    def __init__(
        self,
        inputs: Nest,
        outputs: Nest,
        updates: Sequence[Any] | None = None,
        name: str | None = None,
        *,
        feed_dict: dict[Any, Any] | None = None,
        fetches: Nest = (),
        options: Any = None,
        run_metadata: Message | None = None,
    ) -> None:
        if not isinstance(updates or (), list | tuple):
            raise TypeError(f"updates is a list of ops or of (variable, new value) pairs, not {updates!r}.")
        self.inputs = nest.flatten(inputs)
        self.outputs = cast_variables_to_tensor(nest.flatten(outputs))
        self._nesting = None if type(outputs) is list and not any(map(nest.is_nested, outputs)) else outputs
        first = [each.values if isinstance(each, SparseTensor) else each for each in self.outputs[:1]]
        with tf.control_dependencies(first):
            self.updates_op = tf.group(
                *[tf.assign(*each) if isinstance(each, tuple) else each for each in updates or ()]
            )
        self.name, self.feed_dict, self.run_options, self.run_metadata = name, feed_dict, options, run_metadata
        self.fetches = [tf.identity(each) for each in nest.flatten(fetches)]
        self.fetch_callbacks: dict[Tensor, Callable[[Any], object]] = {}
        self._targets = [self.updates_op] if updates else []
        self._shared: dict[tuple[Any, ...], list[Tensor]] = {}

    def __call__(self, inputs: Nest) -> Any:
        is_flat = type(inputs) is list and len(inputs) == len(self.inputs)
        feeds = {
            key: each for key, each in zip(self.inputs, inputs if is_flat else _leaves(inputs)) if each is not None
        }
        if symbolic := {key: value for key, value in feeds.items() if isinstance(value, _SYMBOLIC)}:
            feeds = self._with_values(symbolic, {key: value for key, value in feeds.items() if key not in symbolic})
        results = self._run(feeds)
        return results if self._nesting is None else nest.pack_sequence_as(self._nesting, results)

    def _with_values(self, symbolic: dict[Any, Any], feeds: dict[Any, Any]) -> dict[Any, Any]:
        """Computes the tensors that were given as inputs. What they share with the step, such as an iterator's next
        element, is computed once, so that inputs and labels stay together.
        """
        tensors = tuple(symbolic.values())
        if tensors not in self._shared:
            before, during = needed_ops(_ops_of(tensors)), needed_ops([*_ops_of(self.outputs), self.updates_op])
            self._shared[tensors] = [each for op in before if op in during and _draws(op) for each in op.outputs]
        shared = self._shared[tensors]
        known = {key: _sparse_value(value) for key, value in feeds.items()} | (self.feed_dict or {})
        values = session_of(self.updates_op.graph).run([*tensors, *shared], known)
        return feeds | dict(zip([*symbolic, *shared], values))

    def _run(self, feeds: dict[Any, Any]) -> list[Any]:
        for key, value in feeds.items():
            if isinstance(key, SparseTensor):
                feeds[key] = _sparse_value(value)
            elif isinstance(key, Tensor) and not compatible(np.shape(value), key.extents):
                feeds[key] = AnyShape(value)
        if self.feed_dict:
            feeds.update(self.feed_dict)
        if self.run_metadata is not None:
            self.run_metadata.Clear()
        count, extra = len(self.outputs), list(self.fetches)
        session = session_of(self.updates_op.graph)
        results = session.run(self.outputs + extra + self._targets, feeds, self.run_options, self.run_metadata)
        for fetch, value in zip(extra, results[count:]):
            if fetch in self.fetch_callbacks:
                self.fetch_callbacks[fetch](value)
        return results[:count]


def function(
    inputs: Nest, outputs: Nest, updates: Sequence[Any] | None = None, name: str | None = None, **kwargs: Any
) -> GraphExecutionFunction:
    """A Python function from values of `inputs` to values of `outputs`. `kwargs` are arguments of `Session.run`."""
    if unknown := kwargs.keys() - {"feed_dict", "fetches", "options", "run_metadata"}:
        raise ValueError(f"Invalid argument {sorted(unknown)}: only the arguments of Session.run can be passed on.")
    return GraphExecutionFunction(inputs, outputs, updates, name, **kwargs)


def gradients(loss: Tensor, variables: Any) -> list[Any]:
    """The gradient of `loss` for each variable."""
    return tf.gradients(loss, variables, colocate_gradients_with_ops=True)


def stop_gradient(variables: Tensor | Iterable[Tensor]) -> Nest:
    """The tensor, or each of a list, as a constant to differentiation."""
    if isinstance(variables, list | tuple):
        return [tf.stop_gradient(each) for each in variables]
    return tf.stop_gradient(variables)


def print_tensor(x: Tensor, message: str = "") -> Tensor:
    """A copy of `x` that prints the message and the value when it is computed."""
    with tf.control_dependencies([tf.print(message, x, output_stream=sys.stdout)]):
        return tf.identity(x)


def map_fn(fn: Callable[..., Any], elems: Nest, name: str | None = None, dtype: DTypeLike | None = None) -> Nest:
    """`fn` of each row, stacked."""
    return tf.map_fn(fn, elems, name=name, dtype=dtype)


def foldl(fn: Callable[..., Any], elems: Nest, initializer: Identifier | None = None, name: str | None = None) -> Nest:
    """The rows combined by `fn(so_far, row)`, from the first."""
    return tf.foldl(fn, elems, initializer, name=name)


def foldr(fn: Callable[..., Any], elems: Nest, initializer: Identifier | None = None, name: str | None = None) -> Nest:
    """The rows combined by `fn(so_far, row)`, from the last."""
    return tf.foldr(fn, elems, initializer, name=name)
