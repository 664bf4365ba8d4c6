"""The quickest way to run an inference step again: from fed arrays to results, with no lookup between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from stillflow.engines.native.calls import CallLists
from stillflow.engines.native.runtime.pool import Arenas

# Takes the fed values, and each variable with the version that it must have.
Replay = Callable[[list[tuple[Any, int]], Iterable[Any]], "list[Any] | None"]


def replayer(
    calls: CallLists,
    forms: list[tuple[Any, ...]],
    holders: list[Any],
    shapes: list[tuple[tuple[int, ...], np.dtype[Any]]],
    memory: tuple[Arenas, int, np.ndarray],
    lock: Any,
) -> Replay:
    """`forms` has each feed's type and shape, and whether it is used. The `holders`' values follow the feeds."""
    run, (start,), has_scalars = calls.run, calls.starts, any(not shape for shape, _ in shapes)
    (arenas, arena_size, words), ndarray, empty = memory, np.ndarray, np.empty
    take, give_back = arenas.take, arenas.give_back

    def replay(versions: list[tuple[Any, int]], fed: Iterable[Any]) -> list[Any] | None:
        arrays, results = [], []
        for value, (dtype, shape, is_used) in zip(fed, forms):
            if (
                type(value) is not ndarray
                or value.dtype is not dtype
                or value.shape != shape
                or not value.flags.c_contiguous
            ):
                return None
            if is_used:
                arrays.append(value)
        for shape, dtype in shapes:
            results.append(empty(shape, dtype))
        with lock:
            for cell, version in versions:
                if cell.version != version:
                    return None
            for each in holders:
                arrays.append(each.value)
        arena = take(arena_size)
        failed = run(start, (arena, words, *arrays, *results))
        give_back(arena)
        if failed:
            return None
        return [each if each.ndim else each[()] for each in results] if has_scalars else results

    return replay
