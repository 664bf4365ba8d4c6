"""A compiled segment: one XLA executable, which updates the variables in their own buffers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import SingleDeviceSharding

from stillflow.arrays.cell import Cell, keep
from stillflow.arrays.fallback import Untraceable
from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.engines.xla import rolling
from stillflow.engines.xla.jax_arrays import JAX
from stillflow.engines.xla.lowering import Lowering, compact
from stillflow.ir.nodes import Graph, Node, ancestors

# Larger constants are arguments, since XLA would copy them into the program and fold them slowly.
_MOST_LITERAL_ELEMENTS = 1024
# A result this small is probably fetched, and costs little to copy if it is not.
_MOST_EAGER_ELEMENTS = 1024


def _unless_failed(lowering: Lowering, holds: Array, new: Node, old: Node) -> Array:
    """A variable's next value. Sparse updates are voided by their indices, so that they touch no other row."""
    scatters, base = [], new
    while base.primitive == "scatter":
        scatters.append(base)
        base = base.args[0]
    if base is not old:
        return jnp.where(holds, lowering.value(new), lowering.value(old))
    value = lowering.value(old)
    for node in reversed(scatters):
        indices, updates = map(lowering.value, node.args[1:])
        value = JAX.scatter(value, jnp.where(holds, indices, len(value)), updates, *node.attrs)
    return value


class Program:
    """A run gives the segment's outputs, on the device; or None, with nothing changed, if a check failed."""

    # A step that writes donates the variables' buffers, so even one that only reads must hold the lock.
    writes = True
    seconds = 0.0

    def __init__(self, graph: Graph, device: Any, upload: Callable[[Any], Array]) -> None:
        self._device = device
        olds = {node.attrs[0]: node for node in graph.sources if node.primitive == "variable"}
        updates: dict[Node, Node] = {}
        self._replaced: list[Cell] = []
        for cell, value in graph.writes.items():
            assert isinstance(cell, Cell)
            old = cell.value
            if (
                type(value) is Node
                and old is not None
                and old.size
                and (old.shape, old.dtype) == (value.shape, value.dtype)
            ):
                updates[olds.get(cell) or Node("variable", (), (cell,), old.dtype, old.shape)] = value
            else:
                self._replaced.append(cell)
        given = [*graph.outputs, *(graph.writes[cell] for cell in self._replaced)]
        self._places = [place for place, each in enumerate(given) if type(each) is Node]
        self._fixed = [None if type(each) is Node else each for each in given]
        results, checks = [given[place] for place in self._places], graph.effects
        repetitions = list(rolling.repetitions(graph.nodes, graph.loops))
        # What one iteration of a scan needs, they all compute.
        companions = {
            node: [other]
            for each in repetitions
            for iteration, following in zip(each.iterations, each.iterations[1:] + each.iterations[:1])
            for node, other in zip(iteration, following)
        }
        nodes = ancestors([*results, *updates, *updates.values(), *checks], companions)
        inputs = [node for node in nodes if node.primitive == "input"]
        variables = [node for node in nodes if node.primitive == "variable" and node not in updates]
        constants = [
            node for node in nodes if node.primitive == "constant" and compact(node.known).size > _MOST_LITERAL_ELEMENTS
        ]
        self._inputs: list[int] = [node.attrs[0] for node in inputs]
        self._updated: list[Cell] = [node.attrs[0] for node in updates]
        self._read: list[Cell] = [node.attrs[0] for node in variables]
        self._constants = [upload(node.known) for node in constants]
        self._small = [place for place, node in enumerate(results) if math.prod(node.shape) <= _MOST_EAGER_ELEMENTS]
        groups = list(updates), variables, inputs, constants

        def step(*arguments: list[Array]) -> tuple[Array, list[Array], list[Array]]:
            lowering = Lowering({node: value for group in zip(groups, arguments) for node, value in zip(*group)})
            lowering.run(nodes, repetitions)
            holds = lowering.stacked(checks).all() if checks else jnp.asarray(True)
            states = [
                _unless_failed(lowering, holds, new, old) if checks else lowering.value(new)
                for old, new in updates.items()
            ]
            return holds, states, [lowering.value(node) for node in results]

        self.executable: Any = self._compile(step, groups) if nodes else None

    def _compile(self, step: Callable[..., Any], groups: Sequence[list[Node]]) -> Any:
        there = SingleDeviceSharding(self._device)
        specs = [[jax.ShapeDtypeStruct(node.shape, node.dtype, sharding=there) for node in group] for group in groups]
        try:
            return jax.jit(step, donate_argnums=0, keep_unused=True, out_shardings=there).lower(*specs).compile()
        except (TypeError, NotImplementedError, jax.errors.JaxRuntimeError) as error:
            raise Untraceable(f"XLA cannot compile it: {error}") from error

    def _resident(self, cells: list[Cell]) -> list[Array]:
        for cell in cells:
            if type(cell.value) is np.ndarray:
                cell.value = jax.device_put(cell.value, self._device, may_alias=False)
        return [cell.value for cell in cells]

    def _run(self, inputs: Sequence[Any]) -> list[Array] | None:
        with jax.enable_x64(True):
            fed = [inputs[place] for place in self._inputs]
            holds, states, results = self.executable(
                self._resident(self._updated), self._resident(self._read), fed, self._constants
            )
        for cell, value in zip(self._updated, states):
            cell.replace(value)
        # Copies that are queued now arrive with the step's end, and do not each wait for the device in turn.
        for each in (holds, *(results[place] for place in self._small)):
            each.copy_to_host_async()
        # Waiting also means that the caller may write to what it fed.
        return results if np.asarray(holds) else None

    def start(self, inputs: Sequence[Any], symbols: list[int]) -> Callable[[], list[Any] | None]:
        outputs = self._outputs(inputs)
        return lambda: outputs

    def _outputs(self, inputs: Sequence[Any]) -> list[Any] | None:
        try:
            results = self._run(inputs) if self.executable else []
        except jax.errors.JaxRuntimeError as error:
            kind = errors.ResourceExhaustedError if "RESOURCE_EXHAUSTED" in str(error) else errors.InternalError
            raise kind.of(f"On {self._device}: {error}") from None
        if results is None:
            return None
        outputs = self._fixed.copy()
        for place, value in zip(self._places, results):
            outputs[place] = value
        for cell in reversed(self._replaced):
            value = outputs.pop()
            cell.replace(value if isinstance(value, jax.Array) else keep(value))
        return outputs
