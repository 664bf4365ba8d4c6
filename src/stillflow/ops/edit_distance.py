"""Levenshtein distances between sequences, which lie along the last axis of sparse tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, merge
from stillflow.jit.scalar import scalar_kernel
from stillflow.ops.known_values import known_value
from stillflow.ops.searching import numbered
from stillflow.ops.sparse_layout import check_parts
from stillflow.ops.string_tensors import host_op


@scalar_kernel(cost=10)
def _levenshtein(first: Any, first_starts: Any, second: Any, second_starts: Any, line: Any, out: Any) -> None:
    for pair in range(len(out)):
        others = second[second_starts[pair] : second_starts[pair + 1]]
        for column in range(len(others)):
            line[column] = column + 1
        row, distance = 0, len(others)
        for item in first[first_starts[pair] : first_starts[pair + 1]]:
            diagonal, row = row, row + 1
            distance = row
            for column in range(len(others)):
                above = line[column]
                distance = min(diagonal + (item != others[column]), above + 1, distance + 1)
                diagonal, line[column] = above, distance
        out[pair] = distance


def _by_sequence(indices: Array, items: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The items of one sequence after another, and where each sequence starts."""
    owners = np.ravel_multi_index(tuple(indices.T[:-1]), shape) if shape and len(items) else np.zeros(len(items), int)
    order = owners.argsort(kind="stable")
    return items[order], owners[order].searchsorted(np.arange(math.prod(shape) + 1))


def _distances_shape(op: Operation) -> Shape:
    a, b = known_value(op.inputs[2]), known_value(op.inputs[5])
    return None if a is None or b is None else tuple(np.maximum(a, b)[:-1].tolist())


@host_op(
    "EditDistance",
    "hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64, "
    "truth_indices: int64, truth_values: T, truth_shape: int64 -> output: float32",
    shape=_distances_shape,
    differentiable=False,
)
def edit_distance(xp: Arrays, *inputs: Array, normalize: bool = True) -> Array:
    check_parts(*inputs[:3])
    check_parts(*inputs[3:])
    merge(inputs[2].shape, inputs[5].shape)
    shape, count = tuple(np.maximum(inputs[2], inputs[5])[:-1].tolist()), len(inputs[1])
    items = np.concatenate([inputs[1], inputs[4]])
    items = items.astype(np.int64) if items.dtype.kind in "iu" else numbered(items)[1]
    hypotheses, truths = _by_sequence(inputs[0], items[:count], shape), _by_sequence(inputs[3], items[count:], shape)
    distances = np.empty(math.prod(shape), np.float32)
    _levenshtein(*hypotheses, *truths, np.empty_like(truths[0]), distances)
    if normalize:
        distances = np.where(distances > 0, distances / np.diff(truths[1]).astype(np.float32), distances)
    return distances.reshape(shape)
