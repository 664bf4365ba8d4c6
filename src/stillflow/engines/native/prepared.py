"""What a session's programs have prepared from constants and variables. Programs that prepare the same share it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from stillflow.engines.native.lower.recorder import identity_of
from stillflow.engines.native.lower.stages import Stage
from stillflow.engines.native.passes.memory import Arena
from stillflow.engines.native.runtime.pool import aligned


class Prepared:
    """Stands for one way of computing a stage from constants and variables, and holds the result if one is kept."""

    __slots__ = ("__weakref__", "held", "size", "value")

    def __init__(self, stage: Stage) -> None:
        # A constant is known by its address, which nothing else may get meanwhile.
        self.size, self.held = stage.bytes, stage.detail
        self.value: Any = np.ascontiguousarray(stage.detail) if stage.op == "constant" else None


class Preparations:
    def __init__(self) -> None:
        self._known: WeakValueDictionary[Any, Prepared] = WeakValueDictionary()

    def of(self, stages: Sequence[Stage]) -> dict[Stage, Prepared]:
        """The stages are in order, and read only each other."""
        found: dict[Stage, Prepared] = {}
        for stage in stages:
            # An input is steady only within its own program.
            detail = (
                identity_of(stage.detail) if stage.op == "constant" else stage if stage.op == "input" else stage.detail
            )
            key = stage.op, stage.dtype, stage.size, detail, *((found[x.stage], *x[1:]) for x in stage.args)
            found[stage] = self._known.get(key) or self._known.setdefault(key, Prepared(stage))
        return found


def _references(prepared: Any) -> int:
    return sys.getrefcount(prepared.value)


def writable(kept: Sequence[Prepared]) -> list[np.ndarray]:
    """Memory for each: its own, unless a run on another thread is reading that."""
    arena = Arena()
    starts = {each: arena.take(each.size) for each in kept if each.value is None or _references(each) > _UNSHARED}
    fresh = aligned(arena.size)
    return [fresh[starts[each] :][: each.size] if each in starts else each.value for each in kept]


_UNSHARED = _references(Prepared(Stage("constant", (), np.dtype(bool), 2, [False, True])))
