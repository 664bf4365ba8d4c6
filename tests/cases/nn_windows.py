"""Convolution and pooling."""

import numpy as np


def _with_gradients(t, ys, xs):
    return [(y, t.gradients(y, xs)) for y in ys]


def conv2d(tf, t):
    x, w = t.uniform(2, 5, 4, 2, shape=[None, 5, 4, 2]), t.uniform(3, 2, 2, 3)
    ys = [
        tf.nn.conv2d(x, w, [1, 2, 1, 1], "SAME"),
        tf.nn.conv2d(x, filters=w, strides=2, padding="VALID"),
        tf.nn.conv2d(x, w, [1, 3], [[0, 0], [1, 2], [0, 1], [0, 0]]),
    ]
    dilated = tf.nn.conv2d(x, w, 1, "SAME", dilations=2)
    first = t.gradients(ys[1] * ys[1], [x, w])
    return dilated, _with_gradients(t, ys, [x, w]), [t.gradients(each, [x, w]) for each in first]


def mistakes(tf, t):
    t.skip_names()
    x, w = t.uniform(1, 3, 3, 3), t.uniform(2, 2, 3, 1)
    return [
        t.raises(lambda: tf.nn.conv2d(x, t.uniform(2, 2, 2, 1), 1, "SAME")),
        t.raises(lambda: tf.nn.conv2d(x, t.uniform(4, 4, 3, 1), 1, "VALID")),
        t.raises(lambda: tf.nn.conv2d(x, w, 1, "same")),
        t.raises(lambda: tf.nn.conv2d(x, w, [1, 1, 1], "SAME")),
        t.raises(lambda: tf.nn.conv2d(x[0], w, 1, "SAME")),
        t.raises(lambda: tf.nn.max_pool(x, 4, 1, "VALID")),
        t.raises(lambda: t.run(tf.nn.conv2d_transpose(x[..., :1], w, [1, 9, 9, 3], 2))),
    ]


def other_ranks(tf, t):
    line, short = t.uniform(2, 6, 2), t.uniform(3, 2, 2)
    solid, cube = t.uniform(1, 3, 4, 3, 2), t.uniform(2, 2, 2, 2, 1)
    lines = [tf.nn.conv1d(line, short, 2, "SAME"), tf.nn.convolution(line, short, "VALID", dilation_rate=[2])]
    solids = [tf.nn.conv3d(solid, cube, [1, 1, 2, 1, 1], "SAME"), tf.nn.convolution(solid, cube, "VALID")]
    return _with_gradients(t, lines, [line, short]), _with_gradients(t, solids, [solid, cube])


def atrous(tf, t):
    x, loose, w = t.uniform(1, 5, 6, 1), t.uniform(1, 4, 5, 1, shape=[None, None, None, 1]), t.uniform(2, 3, 1, 2)
    ys = [tf.nn.atrous_conv2d(x, w, 2, "SAME"), tf.nn.convolution(x, w, "VALID", dilation_rate=[3, 1])]
    own = tf.nn.with_space_to_batch(x, [2], "VALID", lambda x, rank, padding: x * rank, spatial_dims=[2])
    return own, tf.nn.atrous_conv2d(loose, w, 2, "SAME"), _with_gradients(t, ys, [x, w])


def transposed(tf, t):
    x, w = t.uniform(1, 2, 3, 2), t.uniform(3, 2, 1, 2)
    ys = [
        tf.nn.conv2d_transpose(x, w, [1, 4, 5, 1], [1, 2, 2, 1]),
        tf.nn.conv_transpose(x, w, [1, 5, 6, 1], 2, "VALID"),
        tf.nn.atrous_conv2d_transpose(x, w, [1, 2, 3, 1], 2, "SAME"),
        tf.nn.conv2d_backprop_input([1, 4, 4, 1], w, x, [1, 1, 1, 1], "VALID"),
        tf.nn.conv1d_transpose(x[0], w[0], [2, 6, 1], 2),
        tf.nn.conv3d_transpose(x[None], w[None], [1, 2, 4, 6, 1], 2),
    ]
    filters = tf.nn.conv2d_backprop_filter(x, [1, 2, 2, 2], x, [1, 1, 1, 1], "SAME")
    return filters, _with_gradients(t, ys, [x, w])


def depthwise(tf, t):
    x, w, point = t.uniform(1, 4, 5, 2), t.uniform(2, 3, 2, 2), t.uniform(1, 1, 4, 1)
    ys = [
        tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        tf.nn.depthwise_conv2d(x, w[..., :1], [1, 1, 1, 1], "SAME", rate=[2, 2]),
        tf.nn.separable_conv2d(x, w, point, [1, 1, 1, 1], "VALID"),
    ]
    return _with_gradients(t, ys, [x, w]), t.gradients(t.gradients(ys[0] * ys[0], [x])[0], [w])


def pooling(tf, t):
    x, nn = t.uniform(1, 5, 4, 2), tf.nn
    ys = [
        nn.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"),
        nn.avg_pool(x, 3, 2, "SAME"),
        nn.max_pool2d(x, [2, 3], 1, "VALID"),
        nn.avg_pool_v2(x, 2, 2, "VALID"),
        tf.raw_ops.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME"),
        nn.pool(x, [2, 2], "MAX", "VALID", dilation_rate=[2, 2]),
        nn.max_pool1d(x[0], 2, 2, "SAME"),
        nn.avg_pool1d(x[0], 3, 1, "SAME"),
        nn.max_pool_v2(x[0], 3, 1, "VALID"),
        nn.max_pool3d(x[..., None], 2, 2, "SAME"),
        nn.avg_pool3d(x[..., None], 2, 2, "SAME"),
    ]
    across_channels = nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID")
    second = [t.gradients(t.gradients(y * y, [x])[0], [x]) for y in (ys[0], ys[1], ys[4], ys[9])]
    return across_channels, _with_gradients(t, ys, [x]), second


def pool_along_a_line(tf, t):
    t.skip_names()
    return tf.nn.pool(t.uniform(2, 5, 1), [3], "AVG", "SAME", strides=[2])


def pooling_ties_and_positions(tf, t):
    flat, x = t.feed(np.zeros((1, 3, 3, 1), np.float32)), t.uniform(2, 3, 3, 2)
    window = [1, 2, 2, 1]
    found = [tf.nn.max_pool_with_argmax(x, window, window, "SAME", include_batch_in_index=on) for on in (False, True)]
    tied = tf.nn.max_pool(flat, 2, 1, "SAME")
    return found, t.gradients(tied, [flat]), [t.gradients(each[0], [x]) for each in found]


def morphology(tf, t):
    x, w = t.uniform(1, 4, 5, 2), t.uniform(2, 3, 2)
    ys = [
        tf.nn.dilation2d(x, w, [1, 2, 1, 1], [1, 1, 1, 1], "SAME"),
        tf.nn.erosion2d(x, w, [1, 1, 1, 1], [1, 2, 1, 1], "VALID"),
    ]
    return _with_gradients(t, ys, [x, w])


def fractional_pooling(tf, t):
    x, ratio = t.uniform(1, 7, 8, 1), [1, 1.4, 1.5, 1]
    found = [
        tf.nn.fractional_max_pool(x, ratio, overlapping=True, deterministic=True, seed=1, seed2=2),
        tf.nn.fractional_avg_pool(x, ratio, pseudo_random=True, deterministic=True, seed=3),
    ]
    return t.run(found), [t.gradients(each[0], [x]) for each in found]


def transposed_convolution_by_a_fed_filter(tf, t):
    return tf.nn.conv2d_transpose(t.uniform(1, 4, 4, 4), t.uniform(2, 2, 3, 4), (1, 8, 8, 3), (1, 2, 2, 1))
