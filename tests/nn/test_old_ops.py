"""Ops that only old files hold, and that TensorFlow 1.15 refuses to build anew."""

import numpy as np
import pytest

import stillflow as tf


@pytest.mark.parametrize("scaled", [True, False])
def test_global_batch_norm_is_batch_normalization(scaled):
    random = np.random.RandomState(0)
    inputs = [tf.constant(random.uniform(0.5, 1, shape)) for shape in [(2, 2, 1, 3), 3, 3, 3, 3]]
    named = dict(zip(["t", "m", "v", "beta", "gamma"], inputs), variance_epsilon=0.25, scale_after_normalization=scaled)
    both = tf.raw_ops.BatchNormWithGlobalNormalization(**named), tf.nn.batch_norm_with_global_normalization(**named)
    with tf.Session() as session:
        found, expected = (session.run([y, *tf.gradients(y**2, inputs, unconnected_gradients="zero")]) for y in both)
    for pair in zip(found, expected):
        np.testing.assert_allclose(*pair)


def test_top_k_with_k_as_an_attr():
    x = tf.constant([[1.0, 5.0, 3.0]])
    values, indices = tf.raw_ops.TopK(input=x, k=2)
    with tf.Session() as session:
        found = session.run([values, indices, *tf.gradients(values, x)])
    assert [each.tolist() for each in found] == [[[5, 3]], [[1, 2]], [[0, 1, 1]]]
