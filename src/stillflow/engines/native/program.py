"""A compiled stretch: its calls, and the arrays that each run hands them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell, keep
from stillflow.engines.native.calls import CallLists, kernel_calls
from stillflow.engines.native.fusion import checks_first, fuse
from stillflow.engines.native.memory import ABSOLUTE, ARENA, Arena, Layout, Place
from stillflow.engines.native.preparation import changing_nodes
from stillflow.engines.native.runtime.pool import aligned, aligned_copy, scratch
from stillflow.engines.native.shortcut import Shortcut
from stillflow.engines.native.slicing import chained
from stillflow.engines.native.tiling import Tiler
from stillflow.engines.native.trace.nodes import SOURCES, Node, ancestors
from stillflow.engines.native.trace.regrouping import regroup_products
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.native.trace.tracer import Tracer

# NumPy's own arrays may straddle cache lines. Only a very large variable is not worth one copy to mend that.
_MOST_REALIGNED_BYTES = 1 << 26


class Program:
    """Calling it with the stretch's inputs gives its outputs, or None, with nothing changed, if a check failed.

    Whatever depends only on constants and on variables that the stretch does not write (packed weights, folded batch
    norms) is computed by a preparation, which runs again only when one of those variables has changed.
    """

    def __init__(self, tracer: Tracer, outputs: Sequence[Any]) -> None:
        self._tracer, self._taken = tracer, set[Node]()
        results: dict[Node, tuple[int, ...]] = {}
        updates: dict[Node, Node] = {}
        replaced: list[tuple[Cell, Any]] = []
        for cell, value in tracer.cells.items():
            if cell not in tracer.written:
                continue
            if (
                type(value) is Traced
                and cell.value is not None
                and (cell.value.shape, cell.value.dtype) == (value.shape, value.dtype)
            ):
                variable = tracer.source("variable", value, cell).node
                if value.access != variable.whole:
                    updates[self._own_buffer(value)] = variable
            else:
                replaced.append((cell, value))
        given = [*outputs, *(value for _, value in replaced)]
        finals = [self._result(value, results) for value in given]
        roots = [*results, *updates, *updates.values(), *tracer.checks, *tracer.puts]
        regroup_products(tracer, roots)
        nodes = ancestors(roots)
        inputs, variables = ([node for node in nodes if node.op == op] for op in ("input", "variable"))
        # These set their own bases while the program runs.
        points = [node for node in nodes if node.op == "point"]
        self._unset = [np.empty(0, np.uint8)] * len(points)
        bases = {node: base for base, node in enumerate([*inputs, *variables, *points, *results], ARENA + 1)}
        self._inputs = [node.detail for node in inputs]
        self._cells: list[Cell] = [node.detail for node in variables]
        self._updated: list[Cell] = [node.detail for node in updates.values()]
        self._replaced = [cell for cell, _ in replaced]
        self._results = [(shape, node.dtype) for node, shape in results.items()]
        # Each output is one of the run's arrays or, after those, a value that was fixed while tracing.
        self._fixed = [each for each in finals if type(each) is not Node]
        fixed_places = iter(range(len(bases) + 1, len(bases) + 1 + len(self._fixed)))
        self._outputs = [bases[each] - 1 if type(each) is Node else next(fixed_places) for each in finals]
        bases.update((node, bases[node.args[1].node]) for node in tracer.puts)
        self._lay_out(roots, nodes, {node: Place(base) for node, base in bases.items()}, updates)
        self._versions: list[int] | None = None
        self.repetition: Shortcut | None = None
        if not tracer.written and len(self.main.starts) == 1 and not self._fixed and list(results) == finals:
            self.repetition = Shortcut(
                self.main, self._inputs, self._cells, tracer.cells, self._results, self._arena_size
            )
        del self._tracer, self._taken

    def repeat_while_first_output(self) -> None:
        self.main.repeat_while(self._outputs[0] + 1)

    def _own_buffer(self, value: Traced) -> Node:
        node = value.node
        if not value.access.is_identity or node.op in SOURCES or node in self._taken:
            node = self._tracer.new_node("copy", (value.access,), value.dtype, value.size)
        self._taken.add(node)
        return node

    def _result(self, value: Any, results: dict[Node, tuple[int, ...]]) -> Any:
        if type(value) is not Traced:
            return value
        if value.access.is_identity and results.get(value.node) == value.shape:
            return value.node
        node = self._own_buffer(value)
        results[node] = value.shape
        return node

    def _lay_out(
        self, roots: list[Node], nodes: list[Node], places: dict[Node, Place], updates: dict[Node, Node]
    ) -> None:
        target, threads = self._tracer.target, self._tracer.threads
        changing = changing_nodes(
            nodes, [*self._taken, *updates.values(), *(node for node in nodes if node.op == "point")]
        )
        chains = Tiler(self._tracer, nodes, changing).run(list(chained(nodes, changing, target, threads)))
        nodes = ancestors(roots)
        changing = changing_nodes(nodes, [*changing, *(node for chain in chains for node in chain.nodes)]) & set(nodes)
        places.update((node, Place(ABSOLUTE)) for node in nodes if node.op == "iota")
        steady = [node for node in nodes if node not in changing]
        kept = {each.node for node in changing for each in node.args} - changing
        constants = {node: np.ascontiguousarray(node.detail) for node in steady if node.op == "constant"}
        store = Arena()
        offsets = {node: store.take(node.bytes) for node in steady if node in kept and node.op not in SOURCES}
        prepared_memory = aligned(store.size)
        self._held = prepared_memory, list(constants.values())
        places.update({node: Place(ABSOLUTE, array.ctypes.data) for node, array in constants.items()})
        places.update({node: Place(ABSOLUTE, prepared_memory.ctypes.data + offset) for node, offset in offsets.items()})
        prepared = ancestors(node for node in steady if node.op not in SOURCES)
        self._watched: list[Cell] = [node.detail for node in prepared if node.op == "variable"]
        groups, first_update = checks_first(fuse([node for node in nodes if node in changing], chains))
        layouts = Layout(fuse(prepared), dict(places), {}, 0), Layout(groups, places, updates, first_update)
        self.preparation, self.main = (
            CallLists(list(kernel_calls(each, target, threads, self._tracer.shapes_vary)), target, threads)
            for each in layouts
        )
        self._arena_size = max(layout.arena.size for layout in layouts)

    def __call__(self, inputs: Sequence[Any]) -> list[Any] | None:
        arrays = [scratch.arena]
        if len(arrays[0]) < self._arena_size:
            arrays[0] = scratch.arena = aligned(self._arena_size)
        for place in self._inputs:
            value = inputs[place]
            arrays.append(
                value if type(value) is np.ndarray and value.flags.c_contiguous else np.array(value, order="C")
            )
        for cell in self._updated:
            if not cell.is_unshared() or (cell.value.base is None and cell.value.nbytes <= _MOST_REALIGNED_BYTES):
                cell.value = aligned_copy(cell.value)
            cell.version += 1
        for cell in self._cells:
            arrays.append(cell.value)
        arrays += self._unset
        for shape, dtype in self._results:
            arrays.append(np.empty(shape, dtype))
        handed = tuple(arrays)
        if self.preparation.starts and self._versions != (versions := [cell.version for cell in self._watched]):
            self._versions = None
            if any(self.preparation.run(start, handed) for start in self.preparation.starts):
                return None
            self._versions = versions
        for start in self.main.starts:
            if self.main.run(start, handed):
                return None
        arrays += self._fixed
        outputs = [arrays[place] for place in self._outputs]
        for cell in reversed(self._replaced):
            cell.replace(keep(outputs.pop()))
        return outputs
