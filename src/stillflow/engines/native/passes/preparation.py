"""Tells what must be computed in every run from what stays the same while the variables that it reads do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from stillflow.engines.native.lower.stages import SOURCES, Stage
from stillflow.ir.dims import holds_symbols


def _is_symbolic(stage: Stage) -> bool:
    return holds_symbols((stage.size, stage.detail, stage.args))


def changing_stages(stages: Sequence[Stage], given: Iterable[Stage]) -> set[Stage]:
    """The `given` ones, what has a symbolic size, all that follows from those, and what is not worth keeping."""
    changing, weighty = set(given), set[Stage]()
    for stage in stages:
        read = [each.stage for each in stage.args]
        if not changing.isdisjoint(read) or stage.op == "sizes" or _is_symbolic(stage):
            changing.add(stage)
        if (stage.op in ("input", "variable", "constant") and stage.size != 1) or not weighty.isdisjoint(read):
            weighty.add(stage)
    # A fill, a broadcast or a piece of a changing whole is quicker to redo than to keep.
    for stage in reversed(stages):
        if stage.target in changing:
            changing.add(stage)
        if stage in changing:
            changing.update(
                each.stage for each in stage.args if each.stage not in weighty and each.stage.op not in SOURCES
            )
    return changing
