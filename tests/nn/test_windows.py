"""Convolution and pooling against sums written out by hand, and their gradients against numeric differences."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf

pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))
layouts = st.sampled_from(["NHWC", "NCHW"])
paddings = st.sampled_from(["SAME", "VALID"])


def normal(*shape):
    return np.random.RandomState(sum(shape)).normal(size=shape)


def windows_of(x, size, strides, dilations, padding):
    """[batch, rows, columns, *size, channels], with NaN outside the image."""
    places = []
    for extent, length, step, gap in zip(x.shape[1:3], size, strides, dilations):
        reach = (length - 1) * gap + 1
        count = -(-extent // step) if padding == "SAME" else (extent - reach) // step + 1
        before = max((count - 1) * step + reach - extent, 0) // 2 if padding == "SAME" else 0
        places.append(np.arange(count)[:, None] * step + np.arange(length) * gap - before)
    framed = np.pad(x, [(0, 0), (0, 9), (0, 9), (0, 0)], constant_values=np.nan)
    return framed[:, places[0][:, None, :, None], places[1][None, :, None, :]]


def in_layout(layout, function):
    """`function(x, *rest, spread)` on channels-last data; `spread` makes a full list of strides from a pair."""
    if layout == "NHWC":
        return lambda *inputs: function(*inputs, lambda pair: [1, *pair, 1])
    return lambda x, *rest: tf.transpose(
        function(tf.transpose(x, [0, 3, 1, 2]), *rest, lambda pair: [1, 1, *pair]), [0, 2, 3, 1]
    )


def check(build, values, expected):
    with tf.Graph().as_default(), tf.Session() as session:
        inputs = [tf.placeholder(tf.float64, each.shape) for each in values]
        y, feeds = build(*inputs), dict(zip(inputs, values))
        assert y.shape.as_list() == list(expected.shape)
        np.testing.assert_allclose(session.run(y, feeds), expected, atol=1e-10)
        loss = tf.reduce_sum(tf.sin(y))
        curvature = tf.reduce_sum(tf.square(tf.gradients(loss, inputs[0])[0]))
        for total, x in itertools.product([loss, curvature], inputs):
            step = 1e-7 * np.random.RandomState(1).normal(size=feeds[x].shape)
            ahead, behind = (session.run(total, {**feeds, x: feeds[x] + each}) for each in (step, -step))
            slope = session.run(tf.gradients(total, x)[0], feeds)
            assert (slope * step).sum() == pytest.approx((ahead - behind) / 2, rel=1e-4, abs=1e-10)


@given(pairs, pairs, pairs, paddings, layouts, st.integers(1, 2))
def test_convolution(size, strides, dilations, padding, layout, groups):
    x, w = normal(2, 7, 8, 2 * groups), normal(*size, 2, 3 * groups)
    seen = np.nan_to_num(windows_of(x, size, strides, dilations, padding))
    parts = zip(np.split(seen, groups, -1), np.split(w, groups, -1))
    expected = np.concatenate([np.tensordot(part, filters, 3) for part, filters in parts], -1)

    def build(x, w, spread):
        return tf.nn.conv2d(x, w, spread(strides), padding, data_format=layout, dilations=spread(dilations))

    check(in_layout(layout, build), [x, w], expected)


@given(pairs, pairs, pairs, paddings, layouts, st.integers(1, 2))
def test_depthwise_convolution(size, strides, dilations, padding, layout, multiplier):
    x, w = normal(2, 8, 7, 3), normal(*size, 3, multiplier)
    expected = np.einsum("bhwijc,ijcm->bhwcm", np.nan_to_num(windows_of(x, size, strides, dilations, padding)), w)

    def build(x, w, spread):
        return tf.nn.depthwise_conv2d_native(x, w, spread(strides), padding, layout, spread(dilations))

    check(in_layout(layout, build), [x, w], expected.reshape(*expected.shape[:3], -1))


@given(pairs, pairs, paddings, layouts, st.booleans())
def test_pooling(size, strides, padding, layout, averages):
    x = normal(2, 5, 6, 2)
    pool, reduce = (tf.nn.avg_pool, np.nanmean) if averages else (tf.nn.max_pool, np.nanmax)
    expected = reduce(windows_of(x, size, strides, (1, 1), padding), (3, 4))
    check(in_layout(layout, lambda x, spread: pool(x, spread(size), spread(strides), padding, layout)), [x], expected)


def test_batch_norm_with_channels_first():
    x, scale = normal(2, 3, 2, 3).astype(np.float32), np.float32([1, 2, 3])
    with tf.Graph().as_default(), tf.Session() as session:
        fed, results = tf.placeholder(tf.float32, x.shape), []
        for layout in ("NHWC", "NCHW"):
            y = in_layout(layout, lambda x, _, f=layout: tf.nn.fused_batch_norm(x, scale, scale, data_format=f)[0])(fed)
            (first,) = tf.gradients(tf.sin(y), fed)
            results.append(session.run([y, first, *tf.gradients(first**2, fed)], {fed: x}))
    np.testing.assert_allclose(*results, rtol=1e-3, atol=1e-3)


def test_an_empty_batch_gives_empty_results():
    with tf.Graph().as_default(), tf.Session() as session:
        x, w = tf.placeholder(tf.float32, [None, 4, 4, 2]), tf.ones([3, 3, 2, 5])
        y = tf.nn.avg_pool(tf.nn.max_pool(tf.nn.conv2d(x, w, 1, "SAME"), 2, 2, "SAME"), 2, 1, "SAME")
        y, by_x, by_w = session.run([y, *tf.gradients(y, [x, w])], {x: np.zeros((0, 4, 4, 2))})
    assert (y.shape, by_x.shape, by_w.any()) == ((0, 2, 2, 5), (0, 4, 4, 2), False)


def test_a_pooled_nan_has_its_own_position(engine):
    rows = np.float32([[1, np.nan, 3], [4, 6, 5], [np.nan, 2, 1]]).reshape(1, 3, 3, 1)
    x = tf.placeholder(tf.float32, rows.shape)
    pooled, argmax = tf.Session().run(tf.nn.max_pool_with_argmax(x, [1, 1, 3, 1], [1] * 4, "VALID"), {x: rows})
    assert argmax.ravel().tolist() == [1, 4, 6]
    np.testing.assert_array_equal(pooled, rows.ravel()[argmax])
