"""The order in which a frame's members run.

Ties go by creation order, but for two rules. Whatever reads a variable runs before what writes it, unless an edge
says otherwise. And host-only ops gather at the start, at the end, or else together, which leaves long segments to
compile.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

from stillflow.core import dtypes, errors, roles
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.plan.frames import Frame

Member: TypeAlias = Operation | Frame

# These give their input itself, so a variable stays a variable until another op consumes it.
ALIASES = frozenset({roles.IDENTITY, roles.LOOP_CONDITION, roles.SWITCH, roles.ENTER, roles.EXIT, roles.NEXT_ITERATION})
_FREE = ALIASES | {roles.MERGE}
_INPUT, _WAITING, _COMPUTE, _HOST, _WRITE, _HELD, _LOCK = range(7)


class Scheduler:
    def __init__(self, needed: dict[Operation, list[Operation]], frames: dict[Operation, Frame]) -> None:
        self._needed, self._frames = needed, frames
        self._reads: dict[Member, set[Operation]] = {}
        self._writes: dict[Member, set[Operation]] = {}
        variables: dict[Tensor, Operation] = {}
        self._locking: set[Member] = set()
        for op in needed:
            if op.role is roles.LOCK:
                self._locking.update(self._with_loops_around(op))
            if op.role is roles.VARIABLE:
                variables[op.outputs[0]] = op
            elif not variables.keys().isdisjoint(op.inputs):
                self._note_accesses(op, variables)

    def _note_accesses(self, op: Operation, variables: dict[Tensor, Operation]) -> None:
        if op.inputs[0] in variables:
            passed = (each for each in op.outputs if op.role in ALIASES or each.dtype.is_ref)
            variables.update(dict.fromkeys(passed, variables[op.inputs[0]]))
        if op.definition is None or op.role in ALIASES:
            return
        for tensor, argument in zip(op.inputs, op.definition.flat_inputs(op.attrs)):
            if tensor in variables:
                accesses = self._writes if argument.name in op.definition.writes else self._reads
                for member in self._with_loops_around(op):
                    accesses.setdefault(member, set()).add(variables[tensor])

    def _with_loops_around(self, op: Operation) -> Iterator[Member]:
        yield op
        frame = self._frames[op]
        while frame.parent:
            yield frame
            frame = frame.parent.resolved()

    def _sources(self, member: Member, frame: Frame) -> list[Member]:
        if isinstance(member, Frame):
            return list(member.enters)
        sources = self._needed[member]
        if member.role is roles.EXIT:
            return [self._frames[sources[0]]]
        return [each for each in sources if each.role is not roles.ENTER] if frame.parent else list(sources)

    def order(self, frame: Frame) -> list[Member]:
        sources = {member: self._sources(member, frame) for member in frame.members}
        followers: dict[Member, list[Member]] = {member: [] for member in sources}
        for member, before in sources.items():
            for source in before:
                followers[source].append(member)
        by_edges = _by_edges(sources, followers)
        ranks = self._ranks(by_edges, sources)
        held_by = self._unordered_readers(by_edges, sources)
        holds = Counter({writer: len(readers) for writer, readers in held_by.items()})
        releases: dict[Member, list[Member]] = {}
        for writer, readers in held_by.items():
            for reader in readers:
                releases.setdefault(reader, []).append(writer)
        unmet = {member: len(before) for member, before in sources.items()}
        ready: list[tuple[int, int, bool, Member]] = []
        # Host-only ops with no effect, which follow any other as soon as they can.
        companions: list[Member] = []
        done: dict[Member, None] = {}

        def offer(member: Member) -> None:
            if ranks[member] == _HOST and _is_pure(member):
                companions.append(member)
            # Writers that wait for each other's readers go last, in creation order.
            rank = max(_HELD, ranks[member]) if holds[member] else ranks[member]
            heapq.heappush(ready, (rank, member.id, isinstance(member, Frame), member))

        for member in by_edges:
            if not unmet[member]:
                offer(member)
        is_on_host = False
        while ready:
            member = companions.pop() if is_on_host and companions else heapq.heappop(ready)[-1]
            if member in done:
                continue
            is_on_host = ranks[member] == _HOST
            done[member] = None
            for writer in releases.get(member, ()):
                holds[writer] -= 1
                if not holds[writer] and not unmet[writer]:
                    offer(writer)
            for follower in followers[member]:
                unmet[follower] -= 1
                if not unmet[follower]:
                    offer(follower)
        return list(done)

    def _ranks(self, by_edges: list[Member], sources: dict[Member, list[Member]]) -> dict[Member, int]:
        ranks: dict[Member, int] = {}
        for member in by_edges:
            at_start = all(ranks[source] <= _WAITING for source in sources[member])
            if member in self._locking:
                ranks[member] = _LOCK
            elif at_start and isinstance(member, Operation) and _is_host(member) and member not in self._reads:
                # Whatever could fill a blocking op's queue, or end the run with an error, goes before it.
                ranks[member] = _WAITING if member.definition and member.definition.blocking else _INPUT
            elif member in self._writes:
                ranks[member] = _WRITE
            elif isinstance(member, Frame):
                ranks[member] = _COMPUTE
            elif _is_host(member):
                ranks[member] = _HOST
            else:
                ranks[member] = _INPUT if at_start and (member.role in _FREE or not member.inputs) else _COMPUTE
        return ranks

    def _unordered_readers(
        self, by_edges: list[Member], sources: dict[Member, list[Member]]
    ) -> dict[Member, list[Member]]:
        """For each writer, the readers of its variables that do not come after it by an edge."""
        readers: dict[Operation, list[Member]] = {}
        for member in by_edges:
            for variable in self._reads.get(member, ()):
                readers.setdefault(variable, []).append(member)
        writers = [member for member in by_edges if not readers.keys().isdisjoint(self._writes.get(member, ()))]
        bits = {writer: 1 << index for index, writer in enumerate(writers)}
        after: dict[Member, int] = {}
        for member in by_edges if writers else ():
            mask = bits.get(member, 0)
            for source in sources[member]:
                mask = mask | after[source] if mask else after[source]
            after[member] = mask
        return {
            writer: [
                each for variable in self._writes[writer] for each in readers.get(variable, ()) if not after[each] & bit
            ]
            for writer, bit in bits.items()
        }


def _is_host(op: Operation) -> bool:
    # Stacks and tensor arrays are the host's whenever their loop is.
    if op.definition is None or op.definition.host or op.definition.container:
        return True
    return reads_text(op) or any(each.dtype is dtypes.string for each in op.outputs)


def reads_text(op: Operation) -> bool:
    """Whether it computes something from strings that are not constants."""
    return bool(op.outputs) and any(
        each.dtype is dtypes.string and each.op.role is not roles.CONSTANT for each in op.inputs
    )


def _is_pure(member: Member) -> bool:
    return isinstance(member, Operation) and member.definition is not None and not member.definition.stateful


def _by_edges(sources: dict[Member, list[Member]], followers: dict[Member, list[Member]]) -> list[Member]:
    unmet = {member: len(before) for member, before in sources.items()}
    order = [member for member, count in unmet.items() if not count]
    for member in order:
        for follower in followers[member]:
            unmet[follower] -= 1
            if not unmet[follower]:
                order.append(follower)
    if len(order) < len(sources):
        stuck = next(member for member, count in unmet.items() if count and isinstance(member, Operation))
        raise errors.InvalidArgumentError(None, stuck, "A while loop needs its own result in order to start.")
    return order
