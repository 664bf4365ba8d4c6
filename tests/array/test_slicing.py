"""Slices against NumPy, and static shapes against those at run time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import stillflow as tf

SHAPES = arrays.array_shapes(min_dims=1, max_dims=4, min_side=0, max_side=4)


def counting(shape):
    return np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.float32).reshape(shape)


def partly_known(data, value):
    extents = [extent if data.draw(st.booleans()) else None for extent in value.shape]
    return tf.placeholder(tf.float32, extents if data.draw(st.integers(0, 4)) else None)


def assert_matches(data, value, build, linear):
    """`linear` is the same map in NumPy. It only moves elements, so the numbers it keeps give the gradient."""
    with tf.Graph().as_default(), tf.Session() as session:
        x = partly_known(data, value)
        y, expected = build(x), np.asarray(linear(value))
        weights = counting(expected.shape)
        got, gradient = session.run([y, tf.convert_to_tensor(tf.gradients(y, x, tf.constant(weights))[0])], {x: value})
    np.testing.assert_array_equal(got, expected, strict=True)
    assert y.shape.is_compatible_with(expected.shape)
    assert y.shape.is_fully_defined() or not x.shape.is_fully_defined()
    sums = np.bincount(expected.astype(int).ravel(), weights.ravel(), value.size + 1)
    np.testing.assert_array_equal(gradient, sums[1:].reshape(value.shape).astype(np.float32), strict=True)


@given(st.data(), SHAPES)
def test_subscripts(data, shape):
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    assert_matches(data, counting(shape), lambda x: x[key], lambda x: x[key])


@given(st.data(), SHAPES)
def test_bounds_past_the_ends_are_clamped(data, shape):
    bound = st.none() | st.integers(-7, 7)
    key = tuple(slice(data.draw(bound), data.draw(bound), data.draw(st.sampled_from([None, -3, -1, 2]))) for _ in shape)
    assert_matches(data, counting(shape), lambda x: x[key], lambda x: x[key])


@given(st.data(), SHAPES)
def test_tile_then_transpose_then_roll(data, shape):
    times = [data.draw(st.integers(0, 2)) for _ in shape]
    order, shift = data.draw(st.permutations(range(len(shape)))), data.draw(st.integers(-5, 5))

    def moved(library):
        return lambda x: library.roll(library.transpose(library.tile(x, times), order), shift, -1)

    assert_matches(data, counting(shape), moved(tf), moved(np))


@given(st.data(), arrays.array_shapes(max_dims=3, max_side=4), st.sampled_from(["constant", "reflect", "symmetric"]))
def test_padding(data, shape, mode):
    pairs = [[data.draw(st.integers(0, extent - (mode == "reflect"))) for _ in range(2)] for extent in shape]
    assert_matches(data, counting(shape), lambda x: tf.pad(x, pairs, mode), lambda x: np.pad(x, pairs, mode))


@given(st.data(), arrays.array_shapes(max_dims=3, max_side=4), arrays.array_shapes(min_dims=0, max_dims=2, min_side=0))
def test_gathering(data, shape, index_shape):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    indices = data.draw(arrays.arrays(np.int32, index_shape, elements=st.integers(0, shape[axis] - 1)))
    assert_matches(data, counting(shape), lambda x: tf.gather(x, indices, axis=axis), lambda x: x.take(indices, axis))


@given(st.data(), SHAPES)
def test_splitting_and_joining(data, shape):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    cut = data.draw(st.integers(0, shape[axis]))
    assert_matches(
        data,
        counting(shape),
        lambda x: tf.stack([tf.concat(tf.split(x, [cut, -1], axis)[::-1], axis), x], axis),
        lambda x: np.stack([np.concatenate(np.split(x, [cut], axis)[::-1], axis), x], axis),
    )


@pytest.mark.parametrize("axis", [1, 2, -1])
def test_gradient_of_a_batched_gather(axis):
    """TensorFlow 1.15 cannot differentiate this one."""
    value, indices = counting((2, 3, 3)), np.array([[2, 2], [0, 1]])
    x = tf.constant(value)
    y = tf.gather(x, indices, axis=axis, batch_dims=1)
    with tf.Session() as session:
        got, gradient = session.run([y, tf.gradients(y, x)[0]])
    expected = np.stack([each.take(chosen, axis - (axis > 0)) for each, chosen in zip(value, indices)])
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(gradient.ravel(), np.bincount(expected.astype(int).ravel(), minlength=19)[1:])


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_variables_slice_can_be_assigned(use_resource):
    variable = tf.Variable(np.zeros((2, 3), np.float32), use_resource=use_resource)
    with tf.Session() as session:
        session.run(variable.initializer)
        session.run(variable[1, ::-2].assign([1.0, 2.0]))
        assert session.run(variable).tolist() == [[0, 0, 0], [2, 0, 1]]
