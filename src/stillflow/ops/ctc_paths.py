"""The loops of connectionist temporal classification, over log chances of shape [batch, time, classes]."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.jit.scalar import exp, log, scalar_kernel

_NEVER = -math.inf
# A term whose logarithm is this far below another's does not change their sum.
_NEGLIGIBLE = -37.0


def _log_sum(a: float, b: float, c: float = _NEVER) -> float:
    if b > a:
        a, b = b, a
    if c > a:
        a, c = c, a
    if a == _NEVER:
        return a + b + c
    rest = (0.0 if b - a < _NEGLIGIBLE else exp(b - a)) + (0.0 if c - a < _NEGLIGIBLE else exp(c - a))
    return a + log(1 + rest) if rest else a


def _arrival(before: Any, target: Any, state: int, way: int, merges: bool) -> float:
    """The log chance of entering a state while moving `way`, which is 1 or -1. Even states are blanks."""
    is_label, near, far = state & 1 == 1, state - way, state - 2 * way
    skips = is_label and 0 <= far < len(before) and (target[far >> 1] != target[state >> 1] or not merges)
    return _log_sum(
        before[state] if merges or not is_label else _NEVER,
        before[near] if 0 <= near < len(before) else _NEVER,
        before[far] if skips else _NEVER,
    )


@scalar_kernel(cost=4)
def _forward_backward(
    begin: int,
    end: int,
    chances: Any,
    lengths: Any,
    labels: Any,
    starts: Any,
    merges: bool,
    lattice: Any,
    loss: Any,
    shares: Any,
) -> None:
    size, blank = len(lattice) // len(lengths), chances.shape[2] - 1
    for row in range(begin, end):
        target, steps = labels[starts[row] : starts[row + 1]], lengths[row]
        # A line of states for each step forward, and then two that the way back takes in turn.
        states, lines, total = 2 * len(target) + 1, lattice[row * size : (row + 1) * size], 0.0
        for time in range(steps):
            for label in range(blank + 1):
                shares[row, time, label] = 0.0
        for turn in range(2 * steps):
            is_back = turn >= steps
            time, line = (2 * steps - 1 - turn, steps + (turn & 1)) if is_back else (turn, turn)
            now = lines[line * states : (line + 1) * states]
            before = lines[(steps + 1 - (turn & 1) if is_back else line - 1) * states :][:states]
            for state in range(states):
                # No whole path comes through here.
                if state > 2 * time + 1 or states - state > 2 * (steps - time):
                    now[state] = _NEVER
                    continue
                label = target[state >> 1] if state & 1 else blank
                arrival = 0.0 if turn in (0, steps) else _arrival(before, target, state, 1 - 2 * is_back, merges)
                now[state] = arrival + chances[row, time, label]
                if is_back:
                    shares[row, time, label] += exp(lines[time * states + state] + arrival - total)
            if turn == steps - 1:
                total = _log_sum(now[-1], now[-2] if states > 1 else _NEVER)
                loss[row] = -total
                if total == _NEVER:
                    break


def alignments(chances: Array, lengths: Array, labels: Array, starts: Array, merges: bool) -> tuple[Array, Array]:
    """Each sequence's loss, and the share of its paths that emit each class at each step.

    `starts` says where each sequence's labels begin, and where the last one's end.
    """
    loss, shares = np.zeros(len(lengths)), np.zeros(chances.shape)
    if len(lengths):
        lattice = np.empty(len(lengths) * int(((lengths + 2) * (2 * np.diff(starts) + 1)).max()))
        _forward_backward.over(len(lengths), chances, lengths, labels, starts, merges, lattice, loss, shares)
    return loss, shares


# A prefix is a node of a tree, which has these columns. The root, node 0, is the empty prefix.
_PARENT, _LABEL, _FIRST_CHILD, _SIBLING, _PLACE = range(5)
# A place in the beam has the log chances that its prefix ended in a blank, in its last label, and in either.
_IN_BLANK, _IN_LABEL, _IN_EITHER = range(3)


def _child(tree: Any, node: int, label: int) -> int:
    found = tree[node, _FIRST_CHILD]
    while found >= 0 and tree[found, _LABEL] != label:
        found = tree[found, _SIBLING]
    return found


def _extended(tree: Any, beam: Any, node: int, label: int) -> float:
    """Only a blank parts a label from its repetition."""
    return beam[tree[node, _PLACE], _IN_BLANK if tree[node, _LABEL] == label else _IN_EITHER]


def _offer(ranked: Any, scores: Any, count: int, candidate: int, score: float) -> int:
    """Keeps the best in order, the earlier of equals first, and returns how many there are."""
    if not score > (scores[count - 1] if count == len(ranked) else _NEVER):
        return count
    count = min(count + 1, len(ranked))
    at = count - 1
    while at > 0 and scores[at - 1] < score:
        ranked[at], scores[at] = ranked[at - 1], scores[at - 1]
        at -= 1
    ranked[at], scores[at] = candidate, score
    return count


@scalar_kernel(cost=20)
def _search(chances: Any, tree: Any, nodes: Any, beam: Any, stayed: Any, ranked: Any, scores: Any) -> int:
    """A candidate is a place in the beam and a class; with the blank, the place's prefix stays as it is."""
    classes, count, size = chances.shape[1], 1, 1
    blank, nodes[0], scores[0] = classes - 1, 0, 0.0
    tree[0, _FIRST_CHILD], tree[0, _PLACE] = -1, 0
    beam[0, _IN_BLANK], beam[0, _IN_LABEL], beam[0, _IN_EITHER] = 0.0, _NEVER, 0.0
    for time in range(len(chances)):
        found = 0
        for place in range(count):
            parent, label, in_label = tree[nodes[place], _PARENT], tree[nodes[place], _LABEL], _NEVER
            if parent >= 0:
                entered = _extended(tree, beam, parent, label) if tree[parent, _PLACE] >= 0 else _NEVER
                in_label = _log_sum(beam[place, _IN_LABEL], entered) + chances[time, label]
            stayed[place, _IN_BLANK], stayed[place, _IN_LABEL] = (
                beam[place, _IN_EITHER] + chances[time, blank],
                in_label,
            )
            found = _offer(ranked, scores, found, place * classes + blank, _log_sum(stayed[place, _IN_BLANK], in_label))
        for place in range(count):
            for label in range(blank):
                score = _extended(tree, beam, nodes[place], label) + chances[time, label]
                if found < len(ranked) or score > scores[found - 1]:
                    child = _child(tree, nodes[place], label)
                    if child < 0 or tree[child, _PLACE] < 0:
                        found = _offer(ranked, scores, found, place * classes + label, score)
        for place in range(count):
            tree[nodes[place], _PLACE] = -1
        for place in range(found):
            origin, label = ranked[place] // classes, ranked[place] % classes
            node, in_blank, in_label = nodes[origin], stayed[origin, _IN_BLANK], stayed[origin, _IN_LABEL]
            if label != blank:
                parent, node, in_blank, in_label = node, _child(tree, node, label), _NEVER, scores[place]
                if node < 0:
                    node, size = size, size + 1
                    tree[node, _PARENT], tree[node, _LABEL], tree[node, _FIRST_CHILD] = parent, label, -1
                    tree[node, _SIBLING], tree[parent, _FIRST_CHILD] = tree[parent, _FIRST_CHILD], node
            ranked[place], tree[node, _PLACE] = node, place
            beam[place, _IN_BLANK], beam[place, _IN_LABEL], beam[place, _IN_EITHER] = in_blank, in_label, scores[place]
        count = found
        nodes[:count] = ranked[:count]
    return count


def likeliest_labellings(chances: Array, width: int, most: int) -> list[tuple[list[int], float]]:
    """Of one sequence, best first and with their log chances, by a beam search over prefixes."""
    tree = np.full((len(chances) * width + 1, 5), -1, np.int32)
    (nodes, ranked), (beam, stayed), scores = np.empty((2, width), np.int64), np.empty((2, width, 3)), np.empty(width)
    count = min(_search(chances, tree, nodes, beam, stayed, ranked, scores), most)
    found = []
    for node, score in zip(nodes[:count].tolist(), scores.tolist()):
        labels = []
        while node:
            labels.append(tree.item(node, _LABEL))
            node = tree.item(node, _PARENT)
        found.append((labels[::-1], score))
    return found
