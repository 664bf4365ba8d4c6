"""What a layer yields beside its outputs: losses, state updates and metrics."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.calls import call_context
from stillflow.api.keras.engine.weights import WeightOwner
from stillflow.api.public import tf
from stillflow.core import nest
from stillflow.core.composites import SparseTensor, is_tensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


def _op_of(value: Any) -> Operation:
    return value if isinstance(value, Operation) else value.op


def computed_from(values: Iterable[Any], inputs: Any) -> list[Any]:
    """Those of the tensors and ops that are among the inputs, or that data or control edges lead to from them."""
    values = list(values)
    sources: set[Tensor] = set()
    for each in nest.flatten(inputs):
        if isinstance(each, SparseTensor):
            sources.update((each.indices, each.values, each.dense_shape))
        elif is_tensor(each):
            sources.update([each] if isinstance(each, Tensor) else each.op.outputs)
    if not sources:
        return []
    # What was built before the inputs cannot depend on them, which spares a walk through the whole model.
    oldest = min(each.op.id for each in sources)
    readers: dict[Operation, list[Operation]] = {_op_of(value): [] for value in values}
    pending, reached = list(readers), []
    for op in pending:
        if not sources.isdisjoint(op.inputs):
            reached.append(op)
        for earlier in (*(tensor.op for tensor in op.inputs), *op.control_inputs):
            if earlier.id > oldest:
                if earlier not in readers:
                    pending.append(earlier)
                readers.setdefault(earlier, []).append(op)
    for op in reached:
        reached += readers.pop(op, ())
    return [value for value in values if value in sources or _op_of(value) not in readers]


def _as_loss(value: Any, is_unconditional: bool) -> Any:
    """Gives a tensor, or None. A loss is unconditional if it does not belong to one call of a layer."""
    if callable(value):
        value = value()
    if value is not None:
        value = value if is_tensor(value) else convert_to_tensor(value, K.floatx())
        value._unconditional_loss = is_unconditional
    return value


def built_losses(functions: Iterable[Callable[[], Any]]) -> list[Any]:
    """Builds the losses that were given as functions."""
    return [loss for function in functions if (loss := function()) is not None]


def _belonging_to(inputs: Any, values: list[Any], mark: str) -> list[Any]:
    if inputs is None:
        return [value for value in values if getattr(value, mark, True)]
    return computed_from((value for value in values if not getattr(value, mark, True)), inputs)


class SideOutputs(WeightOwner):
    """Keeps the losses, updates and metrics that a layer adds, and gathers those of its inner layers."""

    stateful = False
    _inbound_nodes: list[Any]

    _losses = cached_property(lambda self: list[Any]())
    _callable_losses = cached_property(lambda self: list[Callable[[], Any]]())
    _updates = cached_property(lambda self: list[Any]())
    _metrics = cached_property(lambda self: list[Any]())

    @property
    def losses(self) -> list[Any]:
        """The losses of all calls so far, and the penalties on weights, which are built anew each time."""
        return self._losses + built_losses(self._callable_losses) + self._gather_children_attribute("losses")

    def add_loss(self, losses: Nest, inputs: Nest = None) -> None:
        """Adds tensors, or functions that build one. With `inputs`, they count only for the call with those."""
        for loss in nest.flatten(losses):
            if callable(loss):
                self._callable_losses.append(partial(_as_loss, loss, inputs is None))
            elif loss is not None:
                self._add_loss_tensor(_as_loss(loss, inputs is None))

    def _add_loss_tensor(self, loss: Tensor) -> None:
        self._losses.append(loss)
        call_context().note(self._losses, loss)

    def get_losses_for(self, inputs: Nest) -> list[Any]:
        """The losses of the call with these inputs; for None, those that belong to no call."""
        return _belonging_to(inputs, self.losses, "_unconditional_loss")

    @property
    def updates(self) -> list[Any]:
        """The ops that advance the layer's state. A frozen layer has none, unless it is stateful."""
        return self._updates + self._gather_children_attribute("updates") if self.trainable or self.stateful else []

    def add_update(self, updates: Nest, inputs: Nest = None) -> None:
        """Adds ops, or functions that build one. Which inputs they depend on is read from the graph."""
        context = call_context()
        sources = context.inputs if context.in_call else [node.input_tensors for node in self._inbound_nodes]
        for update in updates if isinstance(updates, list) else [updates]:
            while callable(update):
                update = update()
            if isinstance(update, tuple) and len(update) == 2 and hasattr(update[0], "assign"):
                update = tf.assign(*update)
            op: Any = _op_of(
                update if isinstance(update, Operation) or is_tensor(update) else convert_to_tensor(update)
            )
            op._unconditional_update = not computed_from([op], sources)
            self._updates.append(op)
            context.note(self._updates, op)

    def get_updates_for(self, inputs: Nest) -> list[Any]:
        """The updates of the call with these inputs; for None, those that depend on no input."""
        return _belonging_to(inputs, self.updates, "_unconditional_update")

    @property
    def metrics(self) -> list[Any]:
        """The metrics that this layer and those inside it have added."""
        return self._metrics + self._gather_children_attribute("metrics")

    def add_metric(self, value: Any, aggregation: str | None = None, name: str | None = None) -> None:
        """Reports the result of a `Metric`; or, with `aggregation="mean"` and a name, the mean of any tensor."""
        source = getattr(value, "_metric_obj", None)
        if aggregation not in (None, "mean"):
            raise ValueError(f"aggregation is 'mean' or None, not {aggregation!r}.")
        if source is None and name is None:
            raise ValueError("A metric needs a name: add_metric(value, aggregation='mean', name='my_metric').")
        if not is_tensor(value) and not call_context().in_call:
            raise ValueError(f"Outside a layer's call, a metric's value must be a tensor, not {value!r}.")
        self._add_metric_tensor(value, aggregation, name if source is None else source.name)

    def _add_metric_tensor(self, value: Any, aggregation: str | None, name: Any) -> None:
        namesakes = [metric for metric in self._metrics if metric.name == name]
        if len(namesakes) > 1:
            raise ValueError(f"{len(namesakes)} metrics of {self.name} are called {name!r}; give each its own name.")
        if namesakes:
            (metric,) = namesakes
        elif aggregation:
            metric = tf.keras.metrics.Mean(name=name)
        elif (metric := getattr(value, "_metric_obj", None)) is None:
            raise ValueError(f"The value of {name!r} does not come from a Metric, so pass aggregation='mean'.")
        if aggregation:
            metric(value)
        if not namesakes:
            self._metrics.append(metric)
