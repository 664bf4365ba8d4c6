"""Groups stages into kernels.

Going backwards, each stage joins the loop of its earliest reader if that reads it in order; later readers find it
in memory. A contraction joins the same way, and its group becomes its epilogue. Then neighbouring loops merge.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import groupby

from stillflow.engines.native.lower.stages import SINKS, SOURCES, WHOLE_ARRAY, Stage, cuts, nested_extents
from stillflow.engines.native.passes.chaining import Chain
from stillflow.ir.dims import quotient

# Past these a loop runs out of registers, or of streams that the processor prefetches.
_MOST_STAGES = 96
_MOST_READS = 24
# How many stages a contraction may be put off by, although its larger operands then live longer.
_NEAR = 64


class Group:
    """The stages of one kernel, or those of a `chain`, which are fused later for a slice of their rows."""

    chain: Chain | None = None

    def __init__(self, stage: Stage) -> None:
        self.stages = [stage]
        self.position = stage.index
        self.count = stage.count
        self.fusable = stage.op not in WHOLE_ARRAY or (stage.op == "contract" and not stage.detail.block)
        self.contraction = stage if stage.op == "contract" else None
        self.reduction = stage.detail[1:] if stage.op == "reduce" else None
        # The contraction that one of the stages reads, and that is expected to join.
        self.awaited = next(
            (each.stage for each in stage.args if _is_epilogue_of(each.stage) and each.is_identity), None
        )
        walks = [each.walk for each in stage.args] + ([stage.detail.walk] if stage.op in ("store", "reduce") else [])
        self.cuts = set().union(*map(cuts, walks))
        self.reads = {each.stage for each in stage.args if each.stage.size != 1}
        # What is read other than element by element, and so must be finished before this loop starts.
        self.needs_whole = {
            each.stage
            for place, each in enumerate(stage.args)
            if stage.op in WHOLE_ARRAY
            or each.stage.op in SINKS
            or not each.is_identity
            or (stage.op, place) == ("gather", 0)
        }

    def can_take(self, other: Group) -> bool:
        if not (self.fusable and other.fusable and self.count == other.count):
            return False
        if len(self.stages) + len(other.stages) > _MOST_STAGES or len(self.reads | other.reads) > _MOST_READS:
            return False
        if not (self.needs_whole.isdisjoint(other.stages) and other.needs_whole.isdisjoint(self.stages)):
            return False
        if (self.contraction and other.contraction) or len({self.reduction, other.reduction} - {None}) > 1:
            return False
        edges = self.cuts | other.cuts
        contraction = self.contraction or other.contraction
        if contraction and (
            self.reduction
            or other.reduction
            or any(quotient(edge, contraction.detail.columns) is None for edge in edges)
        ):
            return False
        return len(edges) < 2 or nested_extents(edges) is not None

    def take(self, other: Group) -> None:
        self.stages += other.stages
        self.contraction, self.reduction = self.contraction or other.contraction, self.reduction or other.reduction
        self.awaited = self.awaited or other.awaited
        self.cuts |= other.cuts
        self.reads = (self.reads | other.reads).difference(self.stages)
        self.needs_whole |= other.needs_whole


def _is_epilogue_of(stage: Stage) -> bool:
    return stage.op == "contract" and not stage.detail.block


def _should_join(alone: Group, reader: Group) -> bool:
    stage = alone.stages[0]
    if stage.op == "contract":
        if (
            reader.position - stage.index > _NEAR
            and sum(each.stage.usual_bytes for each in stage.args) > 4 * stage.usual_bytes
        ):
            return False
    elif alone.awaited and (reader.contraction or reader.awaited) not in (None, alone.awaited):
        # A chain that adds up many products gives each its own epilogue, instead of keeping them all.
        return False
    return reader.can_take(alone)


def fuse(stages: Sequence[Stage], chains: Sequence[Chain] = ()) -> list[Group]:
    """The groups in an order that they can run in, each with its stages in order."""
    places = {stage: place for place, chain in enumerate(chains) for stage in chain.stages}
    groups = []
    for place, run in groupby(stages, places.get):
        if place is None:
            groups += _fused(list(run))
        else:
            members = list(run)
            group = Group(members[0])
            group.stages, group.chain = members, chains[place]
            groups.append(group)
    return groups


def _fused(stages: Sequence[Stage]) -> list[Group]:
    earliest: dict[Stage, Group] = {}
    groups = []
    for stage in reversed(stages):
        if stage.op in SOURCES:
            continue
        group, reader = Group(stage), earliest.get(stage)
        if reader and _should_join(group, reader):
            reader.take(group)
            group = reader
        else:
            groups.append(group)
        for each in stage.args:
            if each.stage not in earliest or group.position < earliest[each.stage].position:
                earliest[each.stage] = group
    merged: list[Group] = []
    for group in reversed(groups):
        last = merged[-1] if merged else None
        if last and (group.count == 1 or _are_related(last, group)) and last.can_take(group):
            last.take(group)
        else:
            merged.append(group)
    for group in merged:
        group.stages.sort(key=lambda stage: (stage.op != "contract", stage.index))
    return merged


def _are_related(first: Group, second: Group) -> bool:
    return not (second.reads.isdisjoint(first.stages) and second.reads.isdisjoint(first.reads)) or not (
        first.reads or second.reads
    )


def checks_first(groups: list[Group]) -> tuple[list[Group], int]:
    """Moves checks, and what they need, to the front, and says how many groups that is.

    Variables change only after those, so a run that fails a check has had no effect.
    """
    needed: set[Stage] = set()
    early = []
    for group in reversed(groups):
        if any(stage.op == "check" or stage in needed for stage in group.stages):
            early.append(group)
            needed.update(each.stage for stage in group.stages for each in stage.args)
    chosen: Collection[Group] = set(early)
    return early[::-1] + [group for group in groups if group not in chosen], len(early)
