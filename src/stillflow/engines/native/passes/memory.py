"""Gives each stored stage a place: in a variable, in a result, or in the arena, whose space is used again and again."""

from __future__ import annotations

import bisect
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from stillflow.engines.native.lower.stages import SINKS, WHOLE_ARRAY, Stage
from stillflow.engines.native.passes.fusion import Group
from stillflow.ir.dims import Size, ceil_divide, hint, is_static, maximum
from stillflow.jit.target import CACHE_LINE

# The first of a program's base addresses: zero, for what never moves, the arena, and the table of its calls.
ABSOLUTE, ARENA, TABLE, FIRST_ARRAY = range(4)
_MOST_SLACK = 4


class Place(NamedTuple):
    base: int
    offset: Size = 0


class Copy(NamedTuple):
    """Copies a stage's buffer from one place to another."""

    stage: Stage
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

    def give_back(self, start: int, size: int) -> None:
        gaps, end = self._gaps, start + self._rounded(size)
        place = bisect.bisect(gaps, (start, 0))
        if place < len(gaps) and gaps[place][0] == end:
            end = sum(gaps.pop(place))
        if place and sum(gaps[place - 1]) == start:
            place -= 1
            start = gaps.pop(place)[0]
        gaps.insert(place, (start, end - start))


class SymbolicArena:
    """For sizes that change: a freed block is used again whole, for a buffer that fits it at any size."""

    def __init__(self) -> None:
        self.size: Size = 0
        self._lengths: dict[Size, Size] = {}
        self._free: list[Size] = []

    def take(self, size: Size) -> Size:
        size = (ceil_divide(size, CACHE_LINE) + 1) * CACHE_LINE
        near = (x for x in reversed(self._free) if hint(size) <= hint(self._lengths[x]) <= _MOST_SLACK * hint(size))
        for start in sorted(near, key=lambda start: hint(self._lengths[start])):
            if maximum(self._lengths[start], size) == self._lengths[start]:
                self._free.remove(start)
                return start
        start, self.size = self.size, self.size + size
        self._lengths[start] = size
        return start

    def give_back(self, start: Size, size: Size) -> None:
        self._free.append(start)


class Layout:
    """`places` starts with the sources and results. `updates` maps a variable's last value to its first."""

    def __init__(
        self, groups: Sequence[Group], places: dict[Stage, Place], updates: Mapping[Stage, Stage], first_update: int
    ) -> None:
        is_symbolic = not all(is_static(stage.target.size) for group in groups for stage in group.stages)
        self.places, self.arena = places, SymbolicArena() if is_symbolic else Arena()
        self.stored: set[Stage] = set(places) | set(updates)
        # What runs, in order: the groups, and the copies that a stage needs when it cannot take its operand's place.
        self.work: list[Group | Copy] = []
        self._last_use: dict[Stage, int] = {}
        for time, group in enumerate(groups):
            inside = set(group.stages)
            for each in (access.stage for stage in group.stages for access in stage.args):
                if each not in inside:
                    self.stored.update((each, each.target))
                    self._last_use[each.target] = time
        # Each list of calls sets its bases anew from these.
        addresses = (group.stages[0].args[0].stage for group in groups if group.stages[0].op == "point")
        self._last_use.update(dict.fromkeys((*updates, *addresses), len(groups)))
        self._variables: dict[Stage, Place] = {}
        for value, variable in updates.items():
            self._variables[value] = places[variable]
            while value.op == "scatter" and (value := value.args[0].stage) not in places:
                self._variables.setdefault(value, places[variable])
        self._holders = {places[variable]: variable for variable in updates.values()}
        for time, group in enumerate(groups):
            self._place_group(group, time, time >= first_update)
        self.work += (
            Copy(value, places[value], places[variable])
            for value, variable in updates.items()
            if places[value] != places[variable]
        )

    def _may_replace(self, old: Stage, stage: Stage, group: Group, time: int) -> bool:
        last_use = self._last_use.get(old, -1)
        if last_use != time or group.chain:
            return last_use < time
        if stage.op == "scatter":
            return all(each.stage is not old for each in stage.args[1:])
        in_step = stage.op not in SINKS and (stage.op not in WHOLE_ARRAY or group.fusable)
        return (
            in_step
            and old not in group.needs_whole
            and (old.size, old.dtype.itemsize) == (stage.size, stage.dtype.itemsize)
        )

    def _place_group(self, group: Group, time: int, may_update: bool) -> None:
        read = dict.fromkeys(access.stage.target for stage in group.stages for access in stage.args)
        dying = [
            each for each in read if self._last_use.get(each) == time and self.places.get(each, (ABSOLUTE,))[0] == ARENA
        ]
        for stage in group.stages:
            buffer = stage.target
            if buffer not in self.places and buffer in self.stored:
                self.places[buffer] = self._choose(stage, group, time, may_update, dying)
            if stage.op == "scatter" and self.places[stage] != self.places[stage.args[0].stage]:
                self.work.append(Copy(stage, self.places[stage.args[0].stage], self.places[stage]))
        if group.chain or group.stages[0].op != "assemble":
            self.work.append(group)
        for each in dying:
            self.arena.give_back(self.places[each].offset, each.bytes)

    def _choose(self, stage: Stage, group: Group, time: int, may_update: bool, dying: list[Stage]) -> Place:
        variable = self._variables.get(stage.target)
        if variable and may_update and self._may_replace(self._holders[variable], stage, group, time):
            self._holders[variable] = stage.target
            return variable
        candidates: Collection[Stage] = [stage.args[0].stage] if stage.op == "scatter" else dying
        for old in candidates:
            if old in dying and self._may_replace(old, stage, group, time):
                dying.remove(old)
                return self.places[old]
        return Place(ARENA, self.arena.take(stage.target.bytes))
