"""Rows of coordinates sort as Python's tuples do, however far apart they are."""

import numpy as np
import pytest

from stillflow.ops.sparse_layout import distinct_rows, row_major


@pytest.mark.parametrize("scale", [1, 2**20, 2**60])
@pytest.mark.parametrize("shape", [(40, 3), (0, 2), (3, 0)])
def test_order(scale, shape):
    indices = np.random.RandomState(0).randint(-1, 3, shape).astype(np.int64) * scale
    rows = list(map(tuple, indices.tolist()))
    assert row_major(indices).tolist() == sorted(range(len(rows)), key=rows.__getitem__)
    distinct, numbers = distinct_rows(indices)
    assert list(map(tuple, distinct.tolist())) == sorted(set(rows))
    assert np.array_equal(distinct[numbers], indices)
