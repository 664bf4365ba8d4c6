import importlib

import numpy as np


def _module(tf, name):
    return importlib.import_module(tf.__name__.split(".")[0] + ".python.ops.parallel_for." + name)


def jacobians_of_a_network(tf, t):
    t.skip_names()
    gradients, x = _module(tf, "gradients"), t.uniform(2, 4, 4, 1, shape=[None, 4, 4, 1])
    kernel, weights, bias = t.uniform(2, 2, 1, 2), t.uniform(6, 3), t.uniform(3)
    net = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(x, kernel, [1] * 4, "SAME")), [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    left, right = tf.split(tf.reshape(net, [-1, 8])[:, 1:7], 2, 1)
    net = tf.concat([tf.where(left > 0.3, left, right * right), tf.sigmoid(right)], 1)
    y = tf.nn.softmax(tf.nn.bias_add(tf.matmul(net, weights), bias) - tf.reduce_mean(net, 1, True))
    by_weights = gradients.jacobian(y, {"kernel": kernel, "rest": [weights, bias]})
    return t.run([by_weights, gradients.batch_jacobian(y, x)]), str(by_weights["kernel"].shape)


def jacobians_in_other_ways(tf, t):
    t.skip_names()
    gradients, x = _module(tf, "gradients"), t.uniform(2, 3)
    y = tf.cumsum(tf.gather(tf.tanh(x), [2, 0, 2], axis=1) * tf.reduce_sum(x, 1, True), 1)
    looped = tf.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, tf.sin(v) * v), [0, x])[1]
    branched = tf.cond(x[0, 0] > 0, lambda: x * x, lambda: -x)
    first = gradients.jacobian(tf.reduce_sum(y * y), x)
    return (
        gradients.jacobian(y, x, use_pfor=False),
        gradients.jacobian(y, x, parallel_iterations=4),
        gradients.jacobian(first, x),
        t.run([gradients.batch_jacobian(each, x) for each in (y, looped)]),
        t.run(gradients.jacobian(branched, x, use_pfor=False)),
        gradients.jacobian(y, [t.uniform(1)]),
        t.raises(lambda: gradients.batch_jacobian(y[:1], x)),
    )


def mapping(tf, t):
    t.skip_names()
    x, labels, weights = t.uniform(3, 2), t.feed([1, 0, 1]), t.uniform(2, 2)

    def gradient_of_one(example):
        loss = tf.square(tf.matmul(example[0][None], weights) - tf.cast(example[1], tf.float32))
        return tf.gradients(loss, weights)[0]

    outer = tf.vectorized_map(lambda row: {"outer": tf.tensordot(row, row, 0), "same": weights}, x)
    noise = t.run(tf.vectorized_map(lambda row: row * 0 + tf.random_uniform([]), x))
    return t.run([outer, tf.vectorized_map(gradient_of_one, (x, labels)), t.gradients(outer["outer"], x)]), len(
        np.unique(noise)
    )


def indexed_loops(tf, t):
    t.skip_names()
    loops, x = _module(tf, "control_flow_ops"), t.uniform(3, 2)

    def centred(i, pfor_config):
        row = tf.gather(x, i)
        return row - pfor_config.reduce_mean(row), pfor_config.reduce_sum(row), pfor_config.reduce_concat(row)

    def counted(i):
        return tf.while_loop(lambda j, v: j < i, lambda j, v: (j + 1, v * 2), [0, tf.gather(x, i)])[1]

    array = tf.TensorArray(tf.float32, 3).unstack(x)

    def summed(i):
        return tf.while_loop(lambda j, v: j < 3, lambda j, v: (j + 1, v + tf.gather(array.read(j), i)), [0, 0.0])[1]

    return t.run(
        [
            loops.pfor(summed, 2),
            loops.pfor(centred, 3),
            loops.pfor(counted, 3),
            loops.pfor(lambda i: loops.pfor(lambda j: tf.gather(tf.gather(x, i), j) * 2, 2), 3),
            loops.for_loop(lambda i: (x[i], i), (tf.float32, tf.int32), 2),
        ]
    ), t.raises(lambda: loops.pfor(counted, 3, 1))
