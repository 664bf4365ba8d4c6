"""Ops that TensorFlow 2 writes for TF1 programs in place of 1.15's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.dtypes import DType
from stillflow.core.registry import op
from stillflow.core.shapes import TensorShape
from stillflow.ops import examples
from stillflow.ops.calls import case

op("StatelessCase", case.signature, shape=case.shape_rule, host=True, stateful=True)(case.kernel)


@op(
    "ParseExampleV2",
    "serialized: string, names: string, sparse_keys: string, dense_keys: string, ragged_keys: string, "
    "dense_defaults: *Tdense -> sparse_indices: num_sparse*int64, sparse_values: *sparse_types, "
    "sparse_shapes: num_sparse*int64, dense_values: *Tdense, ragged_values: *ragged_value_types, "
    "ragged_row_splits: *ragged_split_types",
    host=True,
    differentiable=False,
)
def parse_example_v2(
    xp: Arrays,
    serialized: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    defaults: list[Array],
    *,
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[TensorShape],
    ragged_value_types: Sequence[DType],
    ragged_split_types: Sequence[DType],
) -> Any:
    """Takes one record or a vector of them. A ragged feature is a sparse one with its rows counted."""
    listed, fixed = ([np.array(key, object) for key in keys] for keys in ([*sparse_keys, *ragged_keys], dense_keys))
    kinds, count = [*sparse_types, *ragged_value_types], len(sparse_types)
    indices, values, shapes, dense = examples.parse_example(
        xp, np.atleast_1d(serialized), names, listed, fixed, defaults, sparse_types=kinds, dense_shapes=dense_shapes
    )
    rows = np.arange(serialized.size + 1)
    splits = [
        each[:, 0].searchsorted(rows).astype(kind.numpy) for each, kind in zip(indices[count:], ragged_split_types)
    ]
    parsed = [indices[:count], values[:count], shapes[:count], dense]
    return [*(parsed if serialized.ndim else examples.first_only(parsed)), values[count:], splits]
