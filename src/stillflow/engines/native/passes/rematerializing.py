"""Computes a cheap elementwise stage again for a much later reader, such as a gradient, where that saves storing it."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from stillflow.engines.native.lower.stages import WHOLE_ARRAY, Stage, ancestors
from stillflow.ir.dims import hint
from stillflow.jit.target import CACHE_BYTES

_CHEAP = frozenset({"add", "subtract", "multiply", "divide", "negative", "cast"})
# A reader is late if this many products come before it.
_PRODUCTS_BETWEEN = 3


def _large_operand(stage: Stage) -> Stage | None:
    """If it is cheap, and has only one."""
    large = {each for each in stage.args if hint(each.stage.size) * 8 > hint(stage.size)}
    if stage.op not in _CHEAP or stage.usual_bytes < CACHE_BYTES or len(large) != 1:
        return None
    return access.stage if (access := large.pop()).is_identity else None


def rematerialize(xp: Any, roots: Sequence[Stage]) -> None:
    stages, kept = ancestors(roots), set(roots)
    products = [each.index for each in stages if each.op == "product"]
    readers: defaultdict[Stage, list[Stage]] = defaultdict(list)
    for stage in stages if len(products) > _PRODUCTS_BETWEEN else ():
        for each in stage.args:
            readers[each.stage].append(stage)

    def late_readers(stage: Stage) -> list[Stage]:
        start = bisect(products, stage.index)
        return [each for each in readers[stage] if bisect(products, each.index) - start >= _PRODUCTS_BETWEEN]

    def may_repeat(stage: Stage) -> bool:
        """It is stored only for late readers that it would fuse with."""
        late = late_readers(stage)
        accesses = (each for reader in readers[stage] for each in reader.args if each.stage is stage)
        fuses = all(each.is_identity for each in accesses) and all(x.op not in WHOLE_ARRAY for x in readers[stage])
        return bool(late) and fuses and stage not in kept and _large_operand(stage) is not None

    for stage in reversed(stages if readers else []):
        if not (operand := _large_operand(stage)) or not may_repeat(stage):
            continue
        is_shared = sum(map(may_repeat, set(readers[operand]))) > 1
        if is_shared or late_readers(operand) or operand.dtype.itemsize < stage.dtype.itemsize:
            late = late_readers(stage)
            again = xp.new_stage(stage.op, stage.args, stage.dtype, stage.size, stage.detail)
            first = min(late, key=lambda each: each.index)
            again.index, again.origin = first.index - 1e-6, first.origin
            for reader in late:
                reader.args = tuple(each._replace(stage=again) if each.stage is stage else each for each in reader.args)
            readers[stage], readers[again] = [each for each in readers[stage] if each not in late], late
            readers[operand].append(again)
