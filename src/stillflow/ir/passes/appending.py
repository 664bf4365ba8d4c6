"""Lets a value that a loop grows by concatenation, as a decoder does its cache, grow in place."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from stillflow.arrays.spans import Span
from stillflow.ir.dims import Dim, Size
from stillflow.ir.guards import Guards
from stillflow.ir.nodes import Graph, Node

_USUAL_SPARE_ROOM = 256


class Growth(NamedTuple):
    """The next value of the input at `place` is the first `length`, along `axis`, of the one at `room`."""

    place: int
    room: int
    axis: int
    length: Size


def append_in_place(graph: Graph, guards: Guards, places: Iterable[int]) -> list[Growth]:
    """Each room is a new input, whose entry in the key is its extent along the axis. The caller keeps that enough."""
    growths = []
    for place in places:
        joined = graph.writes[place]
        if joined.primitive != "concatenate" or len(joined.args) != 2:
            continue
        (old, rows), (axis,) = joined.args, joined.attrs
        if (old.primitive, old.attrs) != ("input", (place,)) or type(old.shape[axis]) is not Dim:
            continue
        growths.append(Growth(place, len(guards.key), axis, joined.shape[axis]))
        extent = guards.new_input(joined.shape[axis].example + _USUAL_SPARE_ROOM)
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
