"""The Einsum op against NumPy's einsum."""

import numpy as np
import pytest

import stillflow as tf


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ii->i", [(3, 3)]),
        ("iji,jkk->ik", [(2, 3, 2), (3, 4, 4)]),
        ("iii->", [(3, 3, 3)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 1), (1, 2)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_values(equation, shapes):
    values = [np.asarray(np.random.RandomState(0).normal(size=shape)) for shape in shapes]
    with tf.Graph().as_default(), tf.Session() as session:
        inputs = [tf.placeholder(tf.float64) for _ in shapes]
        result = session.run(tf.raw_ops.Einsum(inputs=inputs, equation=equation), dict(zip(inputs, values)))
    np.testing.assert_allclose(result, np.einsum(equation, *values))
