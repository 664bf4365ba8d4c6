"""`Metric`: a layer whose variables add up what it has seen."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.calls import call_context
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.public import tf
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.api.variables.variable import Variable
from stillflow.core.kinds import DTypeLike, Identifier, ShapeLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


def _in_program_order(build: Callable[[], object]) -> Operation:
    """One op for all effects that `build` adds, which then happen in the order they were written.

    TensorFlow makes a `tf.function` of a program's own `update_state`, so that need not return its updates.
    """
    graph = tf.get_default_graph()
    before = len(graph.get_operations())
    build()
    done = tf.no_op("updated")
    last_use: dict[Tensor, Operation] = {}
    for op in graph.get_operations()[before:-1]:
        if op.flow_context is not done.flow_context or op.type == "VarHandleOp":
            continue
        handles = [each for each in op.inputs if each.op.type == "VarHandleOp"]
        if any(op.name.startswith(each.op.name + "/") for each in handles):
            continue  # The initializer of a variable that was made on the way.
        op.add_control_inputs([last_use[each] for each in handles if each in last_use])
        last_use.update(dict.fromkeys(handles, op))
        if handles or op.type in ("Assert", "Merge", "PrintV2"):
            done.add_control_inputs([op])
    return done


def _recording_update(update_state: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(update_state)
    def recorded(self: Metric, *args: Any, **kwargs: Any) -> Any:
        build = functools.partial(update_state, self, *args, **kwargs)
        if type(self).update_state is not recorded:  # Reached through super().
            return build()
        update = build() if update_state.__module__.startswith("stillflow.") else _in_program_order(build)
        self.add_update(update)
        return update

    return recorded


def _as_tensor(result: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(result)
    def converted(self: Metric) -> Any:
        return tf.identity(result(self)) if type(self).result is converted else result(self)

    return converted


class Metric(Layer):
    """The base of metrics. A subclass makes its variables with `add_weight`, and writes `update_state` and `result`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, wrap in (("update_state", _recording_update), ("result", _as_tensor)):
            if name in vars(cls):
                setattr(cls, name, wrap(vars(cls)[name]))

    def __init__(self, name: str | None = None, dtype: DTypeLike | None = None, **kwargs: Any) -> None:
        super().__init__(name=name, dtype=K.floatx() if dtype is None else tf.as_dtype(dtype).name, **kwargs)
        self.stateful = self.built = True

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        """The result after one more update."""
        with tf.control_dependencies([self.update_state(*args, **kwargs)]):
            value = self.result()
        vars(value)["_metric_obj"] = self
        self._call_result = value
        call_context().note(self, value)
        return value

    def update_state(self, *args: Any, **kwargs: Any) -> Any:
        """The op that adds a batch to the totals."""
        raise NotImplementedError(f"{type(self).__name__} needs a method update_state.")

    def result(self) -> Tensor:
        """The metric's value, from the totals."""
        raise NotImplementedError(f"{type(self).__name__} needs a method result.")

    def empty_state(self) -> list[tuple[Variable, np.ndarray]]:
        """Each variable, with its value before any update."""
        return [(each, np.zeros(each.shape.as_list())) for each in self.variables]

    def reset_states(self) -> None:
        """Forgets all updates."""
        K.batch_set_value(self.empty_state())

    def add_weight(  # type: ignore[override]
        self,
        name: str,
        shape: ShapeLike = (),
        aggregation: VariableAggregation = VariableAggregation.SUM,
        synchronization: VariableSynchronization = VariableSynchronization.ON_READ,
        initializer: Identifier | None = None,
        dtype: DTypeLike | None = None,
    ) -> Variable:
        """A variable that is neither trained nor listed in the graph's collections."""
        with tf.init_scope():
            return super().add_weight(
                name=name,
                shape=shape,
                dtype=self.dtype if dtype is None else dtype,
                initializer=initializer,
                trainable=False,
                collections=[],
                synchronization=synchronization,
                aggregation=aggregation,
            )

    def _add_total(self, name: str, shape: ShapeLike = (), dtype: DTypeLike | None = None) -> Variable:
        return self.add_weight(name, shape, initializer=tf.zeros_initializer(), dtype=dtype)

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal metric."""
        return {"name": self.name, "dtype": self.dtype}
