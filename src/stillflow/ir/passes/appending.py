"""Lets a value that a loop grows by concatenation, as a decoder does its cache, grow in place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stillflow.arrays.spans import Span
from stillflow.ir.dims import Dim, Size, symbols_in
from stillflow.ir.guards import Guards
from stillflow.ir.nodes import Graph, Node
from stillflow.ir.previews import Preview

_USUAL_SPARE_ROOM = 256


class Growth(NamedTuple):
    """The input at `place` is the first `length`, along `axis`, of the one at `room`. Next it is `grown` long."""

    place: int
    room: int
    axis: int
    length: Size
    grown: Size


def append_in_place(graph: Graph, guards: Guards, places: Iterable[int]) -> list[Growth]:
    """Each room is a new input, whose entry in the key is its extent along the axis. A guard says that is enough."""
    growths = []
    for place in places:
        joined = graph.writes[place]
        if joined.primitive != "concatenate" or len(joined.args) != 2:
            continue
        (old, rows), (axis,) = joined.args, joined.attrs
        if (old.primitive, old.attrs) != ("input", (place,)) or type(old.shape[axis]) is not Dim:
            continue
        growths.append(Growth(place, len(guards.key), axis, old.shape[axis], joined.shape[axis]))
        extent = guards.new_input(joined.shape[axis].example + _USUAL_SPARE_ROOM)
        guards.sizes.require(extent - joined.shape[axis])
        room = Node("input", (), (growths[-1].room,), old.dtype, (*old.shape[:axis], extent, *old.shape[axis + 1 :]))
        appended = Node("append", (room, rows), (axis, old.shape[axis]), room.dtype, room.shape)
        appended.origin = joined.origin
        for node, whole in ((old, room), (joined, appended)):
            node.primitive, node.args, node.attrs = "slice", (whole,), (tuple(Span(0, n, 1) for n in node.shape),)
        graph.nodes.insert(graph.nodes.index(joined), appended)
        graph.nodes.insert(0, old)
        graph.effects.append(appended)
        del graph.writes[place]
    return growths


def following_symbols(guards: Guards, growths: Sequence[Growth], steady: Any) -> list[Size]:
    """Each symbol's value in the next iteration; or nothing, unless the lengths are symbols that only growths have.

    `steady` are further sizes, in nested tuples, that must not change.
    """
    symbols, grown = guards.sizes.symbols, {each.length: each.grown for each in growths}
    numbers = {number for number, symbol in enumerate(symbols) if symbol in grown}
    if len(numbers) < len(grown) or any(grown[each.length] is not each.grown for each in growths):
        return []
    growing = {(each.place, each.axis) for each in growths}
    shapes = ((place, shape) for place, shape in enumerate(guards.key) if type(shape) is tuple)
    others = [size for place, shape in shapes for axis, size in enumerate(shape) if (place, axis) not in growing]
    others += (size for look in guards.previews if look.name for size in look.expected)
    if numbers & symbols_in((*others, steady)):
        return []
    if any(isinstance(look.preview, Preview) and look.preview.has_symbols for look in guards.previews):
        return []
    return [grown.get(each, each) for each in symbols]
