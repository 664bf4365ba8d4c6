"""Groups nodes into kernels.

Going backwards, each node joins the loop of its earliest reader if that reads it in order; later readers find it
in memory. A contraction joins the same way, and its group becomes its epilogue. Then neighbouring loops merge.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

from stillflow.engines.native.slicing import Chain
from stillflow.engines.native.trace.nodes import SINKS, SOURCES, WHOLE_ARRAY, Node, cuts

# Past these a loop runs out of registers, or of streams that the processor prefetches.
_MOST_NODES = 96
_MOST_READS = 24
# How many nodes a contraction may be put off by, although its larger operands then live longer.
_NEAR = 64


class Group:
    """The nodes of one kernel, or those of a `chain`, which are fused later for a slice of their rows."""

    chain: Chain | None = None

    def __init__(self, node: Node) -> None:
        self.nodes = [node]
        self.position = node.index
        self.count = node.count
        self.fusable = node.op not in WHOLE_ARRAY or (node.op == "contract" and not node.detail.block)
        self.contraction = node if node.op == "contract" else None
        self.reduction = node.detail[1:] if node.op == "reduce" else None
        # The contraction that one of the nodes reads, and that is expected to join.
        self.awaited = next((each.node for each in node.args if _is_epilogue_of(each.node) and each.is_identity), None)
        walks = [each.dims for each in node.args] + ([node.detail.dims] if node.op in ("store", "reduce") else [])
        self.cuts = set().union(*map(cuts, walks))
        self.reads = {each.node for each in node.args if each.node.size > 1}
        # What is read other than element by element, and so must be finished before this loop starts.
        self.needs_whole = {
            each.node
            for place, each in enumerate(node.args)
            if node.op in WHOLE_ARRAY
            or each.node.op in SINKS
            or not each.is_identity
            or (node.op, place) == ("gather", 0)
        }

    def can_take(self, other: Group) -> bool:
        if not (self.fusable and other.fusable and self.count == other.count):
            return False
        if len(self.nodes) + len(other.nodes) > _MOST_NODES or len(self.reads | other.reads) > _MOST_READS:
            return False
        if not (self.needs_whole.isdisjoint(other.nodes) and other.needs_whole.isdisjoint(self.nodes)):
            return False
        if (self.contraction and other.contraction) or len({self.reduction, other.reduction} - {None}) > 1:
            return False
        edges = sorted(self.cuts | other.cuts)
        contraction = self.contraction or other.contraction
        if contraction and (
            self.reduction or other.reduction or any(edge % contraction.detail.columns for edge in edges)
        ):
            return False
        return all(larger % smaller == 0 for smaller, larger in pairwise(edges))

    def take(self, other: Group) -> None:
        self.nodes += other.nodes
        self.contraction, self.reduction = self.contraction or other.contraction, self.reduction or other.reduction
        self.awaited = self.awaited or other.awaited
        self.cuts |= other.cuts
        self.reads = (self.reads | other.reads).difference(self.nodes)
        self.needs_whole |= other.needs_whole


def _is_epilogue_of(node: Node) -> bool:
    return node.op == "contract" and not node.detail.block


def _should_join(alone: Group, reader: Group) -> bool:
    node = alone.nodes[0]
    if node.op == "contract":
        if reader.position - node.index > _NEAR and sum(each.node.size for each in node.args) > 4 * node.size:
            return False
    elif alone.awaited and (reader.contraction or reader.awaited) not in (None, alone.awaited):
        # A chain that adds up many products gives each its own epilogue, instead of keeping them all.
        return False
    return reader.can_take(alone)


def fuse(nodes: Sequence[Node], chains: Sequence[Chain] = ()) -> list[Group]:
    """The groups in an order that they can run in, each with its nodes in order."""
    places = {node: place for place, chain in enumerate(chains) for node in chain.nodes}
    groups = []
    for place, run in groupby(nodes, places.get):
        if place is None:
            groups += _fused(list(run))
        else:
            members = list(run)
            group = Group(members[0])
            group.nodes, group.chain = members, chains[place]
            groups.append(group)
    return groups


def _fused(nodes: Sequence[Node]) -> list[Group]:
    earliest: dict[Node, Group] = {}
    groups = []
    for node in reversed(nodes):
        if node.op in SOURCES:
            continue
        group, reader = Group(node), earliest.get(node)
        if reader and _should_join(group, reader):
            reader.take(group)
            group = reader
        else:
            groups.append(group)
        for each in node.args:
            if each.node not in earliest or group.position < earliest[each.node].position:
                earliest[each.node] = group
    merged: list[Group] = []
    for group in reversed(groups):
        last = merged[-1] if merged else None
        if last and (group.count == 1 or _are_related(last, group)) and last.can_take(group):
            last.take(group)
        else:
            merged.append(group)
    for group in merged:
        group.nodes.sort(key=lambda node: (node.op != "contract", node.index))
    return merged


def _are_related(first: Group, second: Group) -> bool:
    return not (second.reads.isdisjoint(first.nodes) and second.reads.isdisjoint(first.reads)) or not (
        first.reads or second.reads
    )


def checks_first(groups: list[Group]) -> tuple[list[Group], int]:
    """Moves checks, and what they need, to the front, and says how many groups that is.

    Variables change only after those, so a run that fails a check has had no effect.
    """
    needed: set[Node] = set()
    early = []
    for group in reversed(groups):
        if any(node.op == "check" or node in needed for node in group.nodes):
            early.append(group)
            needed.update(each.node for node in group.nodes for each in node.args)
    chosen: Collection[Group] = set(early)
    return early[::-1] + [group for group in groups if group not in chosen], len(early)
