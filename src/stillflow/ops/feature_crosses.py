"""SparseCross: for each row, every combination of one value from each column, joined or hashed."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.dtypes import DType
from stillflow.formats import hashes
from stillflow.jit.scalar import MASK, signed
from stillflow.ops.buckets import fingerprints
from stillflow.ops.shape_rules import merge_extents, with_rank
from stillflow.ops.sparse_layout import check_parts, sparse_shapes
from stillflow.ops.string_tensors import each, host_op, ragged_indices, strings


def _by_row(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    """How many values each row has, and the values in the order of their rows."""
    check_parts(indices, values, shape)
    return np.bincount(indices[:, 0], minlength=shape[0]), values[indices[:, 0].argsort(kind="stable")]


def _parts(values: Array, hashed: bool) -> Array:
    if values.dtype.hasobject:
        return fingerprints(values) if hashed else values
    return values.astype(np.uint64) if hashed else each(b"%d".__mod__, values)


def _combinations(columns: list[tuple[Array, Array]], batch: int, hashed: bool) -> tuple[Array, Array, list[Array]]:
    """The indices and the shape of the result, and each column's part in each of its entries."""
    places, shape = ragged_indices(reduce(np.multiply, (counts for counts, _ in columns), np.ones(batch, np.int64)))
    # A combination's number in its row has a digit for each column, and the last varies fastest.
    (rows, number), chosen = places.T, list[Array]()
    for counts, members in reversed(columns):
        number, digit = np.divmod(number, counts[rows])
        chosen.insert(0, _parts(members, hashed)[(counts.cumsum() - counts)[rows] + digit])
    return places, shape, chosen


@host_op(
    "SparseCross",
    "indices: N*int64, values: *sparse_types, shapes: N*int64, dense_inputs: *dense_types "
    "-> output_indices: int64, output_values: out_type, output_shape: int64",
    shape=lambda op: sparse_shapes(2),
)
def cross(
    xp: Arrays,
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense_inputs: list[Array],
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_type: DType,
    internal_type: DType,
) -> Any:
    extents = [tuple(shape.tolist()) for shape in shapes] + [dense.shape for dense in dense_inputs]
    batch = reduce(merge_extents, (with_rank(shape, 2)[0] for shape in extents), None) or 0
    if batch and not indices and all(dense.shape[1] == 1 for dense in dense_inputs):
        places, shape = np.zeros((batch, 2), np.int64), np.array([batch, 1], np.int64)
        places[:, 0] = np.arange(batch)
        chosen = [_parts(dense.ravel(), hashed_output) for dense in dense_inputs]
    else:
        columns = [*map(_by_row, indices, values, shapes)]
        columns += [(np.full(batch, dense.shape[1]), dense.ravel()) for dense in dense_inputs]
        places, shape, chosen = _combinations(columns, batch, hashed_output)
    if not hashed_output:
        return places, strings(list(map(b"_X_".join, zip(*chosen)))), shape
    mixed = np.empty(len(places), np.int64)
    hashes.join(np.array(chosen, np.uint64).view(np.int64), signed(hash_key), num_buckets or MASK >> 1, mixed)
    return places, mixed.astype(out_type.numpy, copy=False), shape
