"""Values that a trace needs to look at (a predicate, a shape, a trip count) although they depend on the inputs.

If such a value is cheap, NumPy computes it from the stretch's inputs before each run, and it selects the program.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.engines.native.trace.nodes import REDUCERS, SOURCES, WHOLE_ARRAY, Access, Node, ancestors
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.untraceable import NeedsValue

_MOST_NODES = 48
_MOST_ELEMENTS = 1 << 14
_MOST_PROBES = 256
_COMPUTED_HERE = frozenset({"assemble", "store", "cast", "copy", "reduce"})


def _strided(buffer: np.ndarray, shape: Sequence[int], strides: Sequence[int], offset: int) -> np.ndarray:
    return np.ndarray(
        tuple(shape), buffer.dtype, buffer, offset * buffer.itemsize, [each * buffer.itemsize for each in strides]
    )


def _visited(buffer: np.ndarray, access: Access) -> np.ndarray:
    if access.is_identity:
        return buffer
    return _strided(
        buffer, [extent for extent, _ in access.dims], [stride for _, stride in access.dims], access.offset
    ).reshape(-1)


def _compute(node: Node, operands: list[np.ndarray], inputs: Sequence[Any]) -> Any:
    if node.op in SOURCES:
        if node.op == "iota":
            return np.arange(node.size)
        return (
            inputs[node.detail] if node.op == "input" else node.detail.value if node.op == "variable" else node.detail
        )
    if node.op == "reduce":
        dims = node.detail.dims
        axes = tuple(axis for axis, (_, stride) in enumerate(dims) if not stride)
        return getattr(NUMPY, REDUCERS[node.detail.combine])(operands[0].reshape([extent for extent, _ in dims]), axes)
    if node.op == "assemble":
        whole = np.zeros(node.size, node.dtype)
        for piece, (store, _, _) in zip(operands, node.args):
            shape = [extent for extent, _ in store.detail.dims]
            _strided(whole, shape, [stride for _, stride in store.detail.dims], store.detail.offset)[...] = (
                piece.reshape(shape)
            )
        return whole
    if node.op == "where":
        return np.where(operands[2], operands[0], operands[1])
    return operands[0] if node.op in ("cast", "copy", "store") else getattr(NUMPY, node.op)(*operands)


class Probe:
    """Computes one node from a stretch's inputs and the variables."""

    def __init__(self, node: Node) -> None:
        # Copies, since tiling rewrites the program's own nodes.
        copies: dict[Node, Node] = {}
        for each in ancestors([node]):
            args = tuple(access._replace(node=copies[access.node]) for access in each.args)
            copies[each] = Node(each.op, args, each.dtype, each.size, each.detail)
        self.nodes = list(copies.values())

    def value(self, inputs: Sequence[Any]) -> np.ndarray:
        buffers: dict[Node, np.ndarray] = {}
        with np.errstate(all="ignore"):
            for node in self.nodes:
                operands = [
                    buffers[each.node] if node.op == "assemble" else _visited(buffers[each.node], each)
                    for each in node.args
                ]
                buffers[node] = np.asarray(_compute(node, operands, inputs)).astype(node.dtype, copy=False).ravel()
        return buffers[self.nodes[-1]]

    def __call__(self, inputs: Sequence[Any]) -> bytes:
        first = self.nodes[0]
        return (inputs[first.detail] if len(self.nodes) == 1 and first.op == "input" else self.value(inputs)).tobytes()


def cheap_recipe(root: Node) -> set[Node]:
    """The nodes that it is computed from, or none if they are too many or too large."""
    seen, pending = {root}, [root]
    while pending:
        node = pending.pop()
        computable = node.op in SOURCES or node.op in _COMPUTED_HERE or hasattr(NUMPY, node.op)
        if (
            not computable
            or (node.op in WHOLE_ARRAY and node.op != "assemble")
            or node.count > _MOST_ELEMENTS
            or len(seen) > _MOST_NODES
        ):
            return set()
        fresh = {each.node for each in node.args} - seen
        seen |= fresh
        pending += fresh
    return seen


def _follows_from_known(root: Node) -> bool:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.known is None:
            if node.op in ("input", "variable"):
                return False
            pending += (each.node for each in node.args)
    return True


def _look_at(tracer: Any, node: Node) -> None:
    if node.known is not None:
        return
    if not cheap_recipe(node) or len(tracer.probed) == _MOST_PROBES:
        raise NeedsValue("it looks at a value that is computed in the same step")
    probe = Probe(node)
    value = probe.value(tracer.inputs).copy()
    if not _follows_from_known(node):
        tracer.probed.append((probe, value.tobytes()))
    node.known = value


def _loop_bounds(predicate: Node) -> list[Node]:
    """The integers that a loop's counter is compared with. Looking at them settles every turn at once."""
    bounds, pending = [], [predicate]
    while pending:
        node = pending.pop()
        if node.known is not None or node.op in ("literal", "constant"):
            continue
        if node.dtype.kind in "iu" and node.size == 1:
            bounds.append(node)
        elif node.dtype.kind == "b" and node.size == 1 and node.op not in SOURCES and node.op != "reduce":
            pending += (each.node for each in node.args)
        else:
            raise NeedsValue("the number of its turns depends on the data")
    return bounds


def value_of(tracer: Any, x: Traced, counts_turns: bool) -> np.ndarray:
    for node in _loop_bounds(x.node) if counts_turns else ():
        _look_at(tracer, node)
    _look_at(tracer, x.node)
    assert x.node.known is not None
    return _strided(x.node.known, x.shape, x.strides, x.offset)
