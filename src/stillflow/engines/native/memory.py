"""Gives each stored node a place: in a variable, in a result, or in the arena, whose space is used again and again."""

from __future__ import annotations

import bisect
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from stillflow.engines.native.fusion import Group
from stillflow.engines.native.target import CACHE_LINE
from stillflow.engines.native.trace.nodes import SINKS, WHOLE_ARRAY, Node

# The first two of a program's base addresses: zero, for what never moves, and the arena.
ABSOLUTE, ARENA = 0, 1


class Place(NamedTuple):
    base: int
    offset: int = 0


class Copy(NamedTuple):
    """Copies a node's buffer from one place to another."""

    node: Node
    source: Place
    destination: Place


class Arena:
    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (start, length), in order

    @staticmethod
    def _rounded(size: int) -> int:
        # An odd number of lines keeps equal buffers from falling into the same cache sets.
        return (-(-size // CACHE_LINE) | 1) * CACHE_LINE

    def take(self, size: int) -> int:
        size = self._rounded(size)
        fitting = [(length, start, place) for place, (start, length) in enumerate(self._gaps) if length >= size]
        if not fitting:
            start = self._gaps.pop()[0] if self._gaps and sum(self._gaps[-1]) == self.size else self.size
            self.size = start + size
            return start
        length, start, place = min(fitting)
        self._gaps[place : place + 1] = [(start + size, length - size)] * (length > size)
        return start

    def append(self, size: int) -> int:
        """Space that nothing else has ever had."""
        start = self.size
        self.size += size
        return start

    def give_back(self, start: int, size: int) -> None:
        gaps, end = self._gaps, start + self._rounded(size)
        place = bisect.bisect(gaps, (start, 0))
        if place < len(gaps) and gaps[place][0] == end:
            end = sum(gaps.pop(place))
        if place and sum(gaps[place - 1]) == start:
            place -= 1
            start = gaps.pop(place)[0]
        gaps.insert(place, (start, end - start))


class Layout:
    """`places` starts with the sources and results. `updates` maps a variable's last value to its first."""

    def __init__(
        self, groups: Sequence[Group], places: dict[Node, Place], updates: Mapping[Node, Node], first_update: int
    ) -> None:
        self.places, self.arena = places, Arena()
        self.stored: set[Node] = set(places) | set(updates)
        # What runs, in order: the groups, and the copies that a node needs when it cannot take its operand's place.
        self.work: list[Group | Copy] = []
        self._last_use: dict[Node, int] = {}
        for time, group in enumerate(groups):
            inside = set(group.nodes)
            for each in (access.node for node in group.nodes for access in node.args):
                if each not in inside:
                    self.stored.update((each, each.target))
                    self._last_use[each.target] = time
        # Each list of calls sets its bases anew from these.
        addresses = (group.nodes[0].args[0].node for group in groups if group.nodes[0].op == "point")
        self._last_use.update(dict.fromkeys((*updates, *addresses), len(groups)))
        self._variables: dict[Node, Place] = {}
        for value, variable in updates.items():
            self._variables[value] = places[variable]
            while value.op == "scatter" and (value := value.args[0].node) not in places:
                self._variables.setdefault(value, places[variable])
        self._holders = {places[variable]: variable for variable in updates.values()}
        for time, group in enumerate(groups):
            self._place_group(group, time, time >= first_update)
        self.work += (
            Copy(value, places[value], places[variable])
            for value, variable in updates.items()
            if places[value] != places[variable]
        )

    def _may_replace(self, old: Node, node: Node, group: Group, time: int) -> bool:
        last_use = self._last_use.get(old, -1)
        if last_use != time or group.chain:
            return last_use < time
        if node.op == "scatter":
            return all(each.node is not old for each in node.args[1:])
        in_step = node.op not in SINKS and (node.op not in WHOLE_ARRAY or group.fusable)
        return (
            in_step
            and old not in group.needs_whole
            and (old.size, old.dtype.itemsize) == (node.size, node.dtype.itemsize)
        )

    def _place_group(self, group: Group, time: int, may_update: bool) -> None:
        read = dict.fromkeys(access.node.target for node in group.nodes for access in node.args)
        dying = [
            each for each in read if self._last_use.get(each) == time and self.places.get(each, (ABSOLUTE,))[0] == ARENA
        ]
        for node in group.nodes:
            buffer = node.target
            if buffer not in self.places and buffer in self.stored:
                self.places[buffer] = self._choose(node, group, time, may_update, dying)
            if node.op == "scatter" and self.places[node] != self.places[node.args[0].node]:
                self.work.append(Copy(node, self.places[node.args[0].node], self.places[node]))
        if group.chain or group.nodes[0].op != "assemble":
            self.work.append(group)
        for each in dying:
            self.arena.give_back(self.places[each].offset, each.bytes)

    def _choose(self, node: Node, group: Group, time: int, may_update: bool, dying: list[Node]) -> Place:
        variable = self._variables.get(node.target)
        if variable and may_update and self._may_replace(self._holders[variable], node, group, time):
            self._holders[variable] = node.target
            return variable
        candidates: Collection[Node] = [node.args[0].node] if node.op == "scatter" else dying
        for old in candidates:
            if old in dying and self._may_replace(old, node, group, time):
                dying.remove(old)
                return self.places[old]
        return Place(ARENA, self.arena.take(node.target.bytes))
