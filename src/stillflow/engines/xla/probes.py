"""Small values that a trace looks at although they depend on the inputs. NumPy computes them, to pick the program."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.engines.untraceable import NeedsValue
from stillflow.engines.xla.nodes import Node, ancestors

_MOST_NODES = 48
_MOST_ELEMENTS = 1 << 14
_OWN_FORMS: dict[str, Any] = {
    "concatenate": lambda *items: np.concatenate(items[:-1], items[-1]),
    "stack": lambda *arrays: np.stack(arrays),
    "row": lambda x, index: x[index],
    "block": lambda x, starts, shape: x[tuple(slice(start, start + extent) for start, extent in zip(starts, shape))],
    "strided": lambda x, spans: x[np.ix_(*spans)],
    # An index that is out of range fails the program's own check.
    "take": lambda x, indices, axis: x.take(indices, axis, mode="clip"),
}
_COSTLY = ("embed", "scatter", "sample", "conv", "depthwise", "max_pool")


def cheap_recipe(root: Node) -> list[Node]:
    seen, pending = {root}, [root]
    while pending:
        node = pending.pop()
        if len(seen) > _MOST_NODES or math.prod(node.shape) > _MOST_ELEMENTS or node.op.startswith(_COSTLY):
            raise NeedsValue("it looks at a value that is computed in the same step")
        pending += set(node.args) - seen
        seen.update(node.args)
    return ancestors([root])


def is_steady(predicate: Node) -> bool:
    """It follows cheaply from flags and counts, which tend to recur from run to run."""
    try:
        return all(node.dtype.kind in "biu" for node in cheap_recipe(predicate))
    except NeedsValue:
        return False


class Probe:
    def __init__(self, node: Node) -> None:
        # An input is looked at whatever its size, since no new stretch could bring it nearer.
        self.nodes = cheap_recipe(node) if node.args else [node]

    def value(self, inputs: Sequence[Any]) -> np.ndarray:
        values: dict[Node, Any] = {}
        with np.errstate(all="ignore"):
            for node in self.nodes:
                if node.args:
                    function = _OWN_FORMS.get(node.op) or getattr(NUMPY, node.op)
                    value = function(*(values[each] for each in node.args), *node.params)
                elif node.op == "constant":
                    value = node.known
                else:
                    value = inputs[node.params[0]] if node.op == "input" else NUMPY.read(node.params[0])
                values[node] = np.asarray(value)
        return values[self.nodes[-1]]

    def __call__(self, inputs: Sequence[Any]) -> bytes:
        return self.value(inputs).tobytes()


def loop_bounds(predicate: Node) -> list[Node]:
    """The integers in a loop's test. Once they are known, so is the test of every later turn."""
    needed, bounds = [predicate], []
    for node in needed:
        if node.known is None:
            if math.prod(node.shape) > 1 or not (node.dtype.kind in "iu" or (node.dtype.kind == "b" and node.args)):
                raise NeedsValue("the number of its turns depends on the data")
            needed += node.args if node.dtype.kind == "b" else ()
            bounds += [node] * (node.dtype.kind != "b")
    return bounds
