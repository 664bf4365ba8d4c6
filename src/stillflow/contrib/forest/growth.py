"""How a batch grows a forest.

A leaf takes a candidate split from each of its first examples: a random feature, cut at that example's value. It then
tallies the examples on each candidate's left, and when it has seen enough, splits by the one that leaves the purest
children. For one-hot targets, least squared error is least Gini impurity, so one rule serves both kinds of problem.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Nodes(NamedTuple):
    """The nodes of all trees, with tree i's root at i. A tally is a weight, and then the weighted sums of targets."""

    tree: Any
    left: Any  # the left child, which the right one follows; 0 in a leaf
    feature: Any
    threshold: Any
    tally: Any  # what a leaf predicts from, which starts as its share of its parent's
    offered: Any  # the number of candidates so far
    candidate_features: Any
    candidate_thresholds: Any
    candidate_tallies: Any  # of each one's left side, and last of all the examples


def leaves(trees: np.ndarray, tallies: np.ndarray, candidates: int) -> Nodes:
    count, width = tallies.shape
    left, feature, offered = np.zeros((3, count), np.int32)
    splits = np.zeros((count, candidates), np.int32), np.zeros((count, candidates), np.float32)
    sides = np.zeros((count, candidates + 1, width), np.float32)
    threshold = np.zeros(count, np.float32)
    return Nodes(trees.astype(np.int32), left, feature, threshold, tallies.astype(np.float32), offered, *splits, sides)


def _reached(nodes: Nodes, root: int, rows: np.ndarray) -> np.ndarray:
    at, numbers = np.full(len(rows), root), np.arange(len(rows))
    while (left := nodes.left[at]).any():
        at = np.where(left, left + (rows[numbers, nodes.feature[at]] > nodes.threshold[at]), at)
    return at


def _note(nodes: Nodes, leaf: int, rows: np.ndarray, tallies: np.ndarray, features: Any, random: Any) -> None:
    start = nodes.offered[leaf]
    fresh = min(nodes.candidate_features.shape[1] - start, len(rows))
    if fresh:
        chosen, places = random.choice(features, fresh), slice(start, start + fresh)
        nodes.candidate_features[leaf, places] = chosen
        nodes.candidate_thresholds[leaf, places] = rows[np.arange(fresh), chosen]
        nodes.offered[leaf] += fresh
    goes_left = rows[fresh:, nodes.candidate_features[leaf]] <= nodes.candidate_thresholds[leaf]
    nodes.candidate_tallies[leaf, :-1] += goes_left.T @ tallies[fresh:]
    nodes.candidate_tallies[leaf, -1] += tallies[fresh:].sum(0)


def _split(nodes: Nodes, leaf: int, first_child: int) -> np.ndarray | None:
    """The children's tallies. If no candidate divides the examples, the leaf starts afresh."""
    tallies = nodes.candidate_tallies[leaf].astype(float)
    nodes.offered[leaf], nodes.candidate_tallies[leaf] = 0, 0
    sides = np.stack([tallies[:-1], tallies[-1] - tallies[:-1]], 1)
    divides = np.flatnonzero((sides[..., 0] > 1e-5 * tallies[-1, 0]).all(1))
    if not divides.size:
        return None
    best = divides[(np.square(sides[divides, :, 1:]).sum(2) / sides[divides, :, 0]).sum(1).argmax()]
    nodes.left[leaf], nodes.feature[leaf] = first_child, nodes.candidate_features[leaf, best]
    nodes.threshold[leaf] = nodes.candidate_thresholds[leaf, best]
    return sides[best]


def grown(params: Any, nodes: Nodes, rows: np.ndarray, tallies: np.ndarray, random: np.random.Generator) -> Nodes:
    """The forest after a batch, with one tally for each of its rows."""
    nodes = Nodes(*map(np.array, nodes))
    sizes, parts, count = np.bincount(nodes.tree), [nodes], len(nodes.tree)
    for tree in range(params.num_trees):
        bag = random.permutation(len(rows))[: int(len(rows) * params.bagging_fraction)]
        features = params.bagged_features[tree] if params.bagged_features else params.num_features
        reached = _reached(nodes, tree, rows)[bag]
        np.add.at(nodes.tally, reached, tallies[bag])
        for leaf in np.unique(reached):
            if sizes[tree] >= params.max_nodes:
                break
            members = bag[reached == leaf]
            _note(nodes, leaf, rows[members], tallies[members], features, random)
            is_ripe = nodes.candidate_tallies[leaf, -1, 0] >= params.split_after_samples
            is_mixed = params.regression or np.count_nonzero(nodes.candidate_tallies[leaf, -1, 1:]) > 1
            if is_ripe and is_mixed and (children := _split(nodes, leaf, count)) is not None:
                parts.append(leaves(np.full(2, tree), children, params.num_splits_to_consider))
                sizes[tree], count = sizes[tree] + 2, count + 2
    return Nodes(*map(np.concatenate, zip(*parts)))
