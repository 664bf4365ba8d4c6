"""Small values that a trace looks at although they depend on the inputs. NumPy computes them, to pick the program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.ir.dims import Dim, hint, substituted, symbols_in
from stillflow.ir.nodes import SOURCES, Node, ancestors
from stillflow.ir.rules import ELEMENTWISE, REDUCTIONS

_MOST_NODES = 64
_MOST_KEPT, _MOST_KEPT_ELEMENTS = 4096, 64
_MOST_ELEMENTS = 1 << 14
_OWN_FORMS: dict[str, Any] = {
    "concatenate": lambda *items: np.concatenate(items[:-1], items[-1]),
    "slice": lambda x, spans: x[(*(each.key for each in spans), ...)],
    "embed": lambda x, shape, spans, fill: NUMPY.embed(x, shape, tuple(each.key for each in spans), fill),
    # An index that is out of range fails the program's own check.
    "take": lambda x, indices, axis: x.take(indices, axis, mode="clip"),
    "iota": lambda count: np.arange(count, dtype=np.int64),
}
_CHEAP = {*SOURCES, *_OWN_FORMS, *ELEMENTWISE, *REDUCTIONS, "cast", "where", "reshape", "transpose", "broadcast_to"}


def computed(primitive: str, operands: Sequence[Any], attrs: Sequence[Any]) -> Any:
    """A primitive's result on NumPy."""
    return (_OWN_FORMS.get(primitive) or getattr(NUMPY, primitive))(*operands, *attrs)


def cheap_recipe(root: Node) -> set[Node]:
    """The nodes that it is computed from, or none if they are too many or too large."""
    seen, pending = {root}, [root]
    while pending:
        node = pending.pop()
        # An input is looked at whatever its size, since no new segment could bring it nearer.
        is_large = hint(node.size) > _MOST_ELEMENTS and (node is not root or node.primitive != "input")
        if node.known is None and (is_large or node.primitive not in _CHEAP or len(seen) > _MOST_NODES):
            return set()
        fresh = set(node.args if node.known is None else ()) - seen
        seen |= fresh
        pending += fresh
    return seen


class Preview:
    """Computes one node from a segment's inputs, the variables and the symbols."""

    def __init__(self, recipe: set[Node]) -> None:
        # Copies, since passes rewrite the graph's own nodes.
        copies: dict[Node, Node] = {}
        for node in sorted(recipe, key=lambda node: node.index):
            args = tuple(copies[each] for each in node.args) if node.known is None else ()
            copy = copies[node] = Node(node.primitive, args, node.attrs, node.dtype, node.shape)
            copy.known, copy.index = node.known, len(copies)
        self.nodes = ancestors([copy])
        # Its values so far, if it follows from the symbols alone, as a crop's size does from an image's.
        is_of_sizes = hint(copy.size) <= _MOST_KEPT_ELEMENTS and not any(
            each.primitive in ("input", "variable") and each.known is None for each in self.nodes
        )
        self._known: dict[tuple[int, ...], np.ndarray] | None = {} if is_of_sizes else None
        known = (tuple(x.known.flat) for x in self.nodes if x.known is not None and x.known.dtype.hasobject)
        self._used = sorted(symbols_in((*((each.shape, each.attrs) for each in self.nodes), *known)))

    @property
    def has_symbols(self) -> bool:
        return bool(self._used)

    def __call__(self, inputs: Sequence[Any], symbols: Sequence[int]) -> np.ndarray:
        if len(self.nodes) == 1 and self.nodes[0].primitive == "input":
            return np.asarray(inputs[self.nodes[0].attrs[0]])
        if self._known is None or len(self._known) > _MOST_KEPT:
            return self._computed(inputs, symbols)
        key = tuple([symbols[each] for each in self._used])
        if key not in self._known:
            self._known[key] = self._computed(inputs, symbols)
        return self._known[key]

    def _computed(self, inputs: Sequence[Any], symbols: Sequence[int]) -> np.ndarray:
        def bound(size: Any) -> Any:
            return size.at(symbols) if type(size) is Dim else size

        values: dict[Node, Any] = {}
        with np.errstate(all="ignore"):
            for node in self.nodes:
                if (value := node.known) is not None:
                    value = np.frompyfunc(bound, 1, 1)(value) if value.dtype.hasobject else value
                elif node.primitive in SOURCES:
                    value = inputs[node.attrs[0]] if node.primitive == "input" else NUMPY.read(node.attrs[0])
                else:
                    attrs = substituted(node.attrs, bound) if self._used else node.attrs
                    value = computed(node.primitive, [values[each] for each in node.args], attrs)
                values[node] = np.asarray(value, node.dtype)
        return values[self.nodes[-1]]
