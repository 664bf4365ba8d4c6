"""`tf.GradientTape` in graph mode: `tf.gradients` over the ops that were built while it was open."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from stillflow.api.array import creation, packing, shaping
from stillflow.api.gradients import backprop
from stillflow.api.variables import initial_values
from stillflow.api.variables.variable import Variable
from stillflow.core import nest
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.tensor import Operators, Tensor

if TYPE_CHECKING:
    from stillflow.api.gradients.backprop import UnconnectedGradients


def _wants_zeros(choice: Any) -> bool:
    return backprop.UnconnectedGradients(choice) is backprop.UnconnectedGradients.ZERO


class GradientTape:
    """Notes which ops are built in its `with` block, and differentiates through those alone."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watches_variables = persistent, watch_accessed_variables
        self._since: int | None = None
        self._is_spent = False
        self._recorded: list[Operation] = []
        self._watched: dict[int, Any] = {}

    def __enter__(self) -> GradientTape:
        if self._since is not None:
            raise ValueError("The tape is recording already.")
        self._graph = get_default_graph()
        self._since = self._graph.version
        return self

    def __exit__(self, *exception: Any) -> None:
        self._catch_up()
        self._since = None

    def _catch_up(self) -> None:
        if (since := self._since) is not None:
            new = itertools.takewhile(lambda op: op.id > since, reversed(self._graph.ops.values()))
            self._recorded += list(new)[::-1]
            self._since = self._graph.version

    def watch(self, tensor: Nest) -> None:
        """Allows gradients with respect to a tensor or a variable, or to each in a structure."""
        for each in nest.flatten(tensor):
            if not isinstance(each, Operators):
                raise ValueError(f"A tape watches tensors and variables, not a {type(each).__name__}.")
            self._watched[id(each)] = each

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Leaves out the ops that are built inside."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forgets what was recorded and watched."""
        self._catch_up()
        self._recorded, self._watched, self._is_spent = [], {}, False

    def watched_variables(self) -> tuple[Variable, ...]:
        """The variables that are watched: by request, or because they are trainable and were read."""
        self._catch_up()
        found = {id(each): each for each in self._watched.values() if isinstance(each, Variable)}
        if self._watches_variables:
            known = initial_values.variables_by_op(self._graph)
            sources = (tensor.op for op in self._recorded for tensor in op.inputs)
            # A ref variable is read through its snapshot.
            read = (known.get(op.inputs[0].op if op.type == "Identity" else op) for op in sources)
            found |= {id(each): each for each in read if each is not None and each.trainable}
        return tuple(found.values())

    def jacobian(
        self,
        target: Tensor,
        sources: Nest,
        unconnected_gradients: UnconnectedGradients | str = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Nest:
        """The derivative of each element of `target` by each element of each source."""
        from stillflow.api.parallel import loops

        def of(source: Any, gradient: Any) -> Any:
            if gradient is not None:
                return loops.jacobian(target, source, experimental_use_pfor, parallel_iterations)
            if _wants_zeros(unconnected_gradients):
                return creation.zeros(packing.concat([shaping.shape(target), shaping.shape(source)], 0), source.dtype)
            return None

        found = nest.flatten(self.gradient(target, sources))
        return nest.pack_sequence_as(sources, list(map(of, nest.flatten(sources), found)))

    def batch_jacobian(
        self,
        target: Tensor,
        source: Tensor,
        unconnected_gradients: UnconnectedGradients | str = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Tensor | None:
        """The Jacobian of each row of `target` by the same row of `source`."""
        from stillflow.api.parallel import loops

        if self.gradient(target, source) is not None:
            return loops.batch_jacobian(target, source, experimental_use_pfor, parallel_iterations)
        if _wants_zeros(unconnected_gradients):
            return creation.zeros(packing.concat([shaping.shape(target), shaping.shape(source)[1:]], 0), source.dtype)
        return None

    def gradient(
        self,
        target: Nest,
        sources: Nest,
        output_gradients: Nest = None,
        unconnected_gradients: UnconnectedGradients | str = "none",
    ) -> Nest:
        """The gradient of `target` for each source, in the structure of `sources`."""
        if self._is_spent:
            raise RuntimeError("A tape gives gradients once, unless it is made with persistent=True.")
        self._is_spent = not self._persistent
        watched = {*self._watched, *map(id, self.watched_variables())}
        recorded, flat = set(self._recorded), nest.flatten(sources)
        variables = initial_values.variables_by_op(self._graph)

        def is_boundary(tensor: Tensor) -> bool:
            op = tensor.op
            return op not in recorded and not (op.type == "Identity" and op.inputs[0].op in variables)

        def is_traced(source: Any) -> bool:
            return id(source) in watched or (isinstance(source, Tensor) and source.op in recorded)

        # A cond or a loop around the tape passes values in through ops of its own, which stay open to gradients.
        stops = [t for op in self._recorded for t in op.inputs if is_boundary(t) and t.op.role is None]
        weights = None if output_gradients is None else nest.flatten(output_gradients)
        found = backprop.gradients(
            nest.flatten(target), flat, weights, stop_gradients=stops, unconnected_gradients=unconnected_gradients
        )
        unwatched = creation.zeros_like if _wants_zeros(unconnected_gradients) else (lambda source: None)
        return nest.pack_sequence_as(sources, [g if is_traced(x) else unwatched(x) for x, g in zip(flat, found)])
