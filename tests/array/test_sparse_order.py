"""Rows of coordinates sort as Python's tuples do, however far apart they are."""

import numpy as np
import pytest

import stillflow as tf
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


def test_softmax_leaves_each_value_with_its_index():
    where, values = np.array([[1, 0], [0, 1], [1, 1], [0, 0]]), np.array([1.0, 2, 3, 5])
    dense = np.zeros((2, 2))
    dense[*where.T] = np.exp(values)
    got = tf.Session().run(tf.sparse_softmax(tf.SparseTensor(where, values, [2, 2])))
    np.testing.assert_allclose(got.values, (dense / dense.sum(1, keepdims=True))[*got.indices.T])
