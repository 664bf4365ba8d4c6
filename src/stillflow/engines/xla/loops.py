"""Repeats one recorded iteration in a `lax.while_loop`."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from stillflow.arrays.cell import Cell
from stillflow.arrays.fallback import Untraceable
from stillflow.arrays.primitives import Array
from stillflow.engines.compiling import key_of, traced
from stillflow.engines.loops import CompiledLoop
from stillflow.engines.numpy.interpreter import Slots
from stillflow.engines.tracing import Tracing
from stillflow.engines.xla.jax_arrays import settings
from stillflow.engines.xla.lowering import Lowering
from stillflow.ir.guards import Key, Signature
from stillflow.ir.nodes import Graph, Node, ancestors
from stillflow.ir.traced import Traced
from stillflow.ir.tracer import Tracer

_ITERATIONS_BEFORE_COMPILING = 16
# The device comes back after this many iterations, so that Ctrl-C and timeouts work.
_ITERATIONS_AT_A_TIME = 1024


class _Form:
    """Runs iterations until one would not start or would fail a check, and leaves that one to the host.

    The graph's outputs are the predicate, and then each carried value or variable before and after an iteration.
    """

    def __init__(self, graph: Graph, signature: Signature, device: Any) -> None:
        self.signature, self._device = signature, device
        predicate, *pairs = graph.outputs
        changing, results, tests = pairs[::2], pairs[1::2], [predicate, *graph.effects]
        nodes = ancestors([*results, *tests])
        self._changing = changing
        self._steady = [node for node in nodes if node.primitive in ("input", "variable") and node not in changing]

        def repeat(state: list[Array], steady: list[Array]) -> tuple[Array, Array, list[Array]]:
            def iteration(carry: Any) -> Any:
                count, _, state = carry
                lowering = Lowering(dict(zip(changing + self._steady, state + steady)))
                lowering.run(nodes, ())
                goes = lowering.stacked(tests).all()
                return count + 1, goes, [jnp.where(goes, lowering.value(new), old) for new, old in zip(results, state)]

            return lax.while_loop(lambda now: now[1] & (now[0] < _ITERATIONS_AT_A_TIME), iteration, (0, True, state))

        self._repeat = jax.jit(repeat)

    def run(self, inputs: list[Any]) -> bool:
        """Updates the inputs and the variables, and says whether to go on."""

        def value(node: Node) -> Any:
            return inputs[node.attrs[0]] if node.primitive == "input" else node.attrs[0].value

        arguments = list(map(value, self._changing)), list(map(value, self._steady))
        _, goes, state = self._repeat(*jax.device_put(arguments, self._device))
        for where, new in zip((node.attrs[0] for node in self._changing), state):
            if type(where) is Cell:
                where.replace(new)
            else:
                inputs[where] = new
        return bool(goes)


class XlaLoop(CompiledLoop):
    def is_too_soon(self, iterations: int) -> bool:
        return iterations < _ITERATIONS_BEFORE_COMPILING

    def compile(self, key: Key, inputs: list[Any], slots: Slots) -> _Form:
        backend: Any = self.partitioner.backend
        graph, guards = traced(backend, key, inputs, None, (), self._record)
        if guards.previews:
            raise Untraceable("its iterations differ in more than their values")
        return _Form(backend.prepare(graph), guards.signature(), backend.device)

    def _record(self, tracer: Tracer) -> Graph:
        loop, slots = self.loop, self.partitioner.initial.copy()
        actions = Tracing(self.resources, tracer, self.partitioner.backend, ())
        for place, slot in enumerate(self.inputs):
            slots[slot] = actions.input(place)
        pairs = [(slots[slot], each.following) for slot, each in zip(self.carried, loop.carried)]
        actions.block(loop.header)(slots)
        # The host runs the header again for the first iteration and the last.
        if tracer.written:
            raise Untraceable("its condition has effects")
        actions.block(loop.body)(slots)
        changes = [(old, slots[following]) for old, following in pairs]
        for cell in tracer.written:
            old = cell.value is not None and tracer.source("variable", cell, cell.value.dtype, cell.value.shape)
            changes.append((old, tracer.cells[cell]))
        if any(type(old) is not Traced or old.shape != getattr(new, "shape", None) for old, new in changes):
            raise Untraceable("its iterations differ in more than their values")
        nodes = [
            tracer.lift(each) for pair in [(tracer.reshape(slots[loop.predicate], ()),), *changes] for each in pair
        ]
        return tracer.finish(nodes)

    def run(self, form: _Form, slots: Slots) -> bool:
        inputs, has_run, goes = [slots[slot] for slot in self.inputs], False, True
        while goes:
            self.resources.check_running()
            with self.resources.lock, settings():
                if form.signature.match(key_of(inputs), inputs) is None:
                    break
                has_run, goes = True, form.run(inputs)
        for slot, value in zip(self.carried, inputs):
            slots[slot] = value
        return has_run
