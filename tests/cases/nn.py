"""tf.nn's activations, losses and normalization."""

import numpy as np


def _two_orders(tf, t, y, xs):
    first = t.gradients(y * y, xs)
    return y, first, t.gradients(first[0], xs)


def activations(tf, t):
    x = t.uniform(3, 4, low=-8, high=8)
    nn = tf.nn
    ys = [f(x) for f in (nn.relu, nn.relu6, nn.elu, nn.softplus, nn.leaky_relu, nn.crelu)]
    ys += [nn.leaky_relu(x, 0.5, name="half"), nn.leaky_relu(t.feed([-2, 3]))]
    once = [nn.selu(x), nn.softsign(x), nn.softplus(t.feed([-200.0, 0.0, 200.0]))]
    return ys[-1], [_two_orders(tf, t, y, [x]) for y in ys[:-1]], once, t.gradients(once[0] + once[1], [x])


def swish_and_averages(tf, t):
    t.skip_names()
    x = t.uniform(4)
    losses = tf.nn.compute_average_loss(x), tf.nn.compute_average_loss(x, t.uniform(4), 8)
    return t.gradients(tf.nn.swish(x), [x]), losses, tf.nn.scale_regularization_loss(x)


def biases(tf, t):
    x, b, m, w = t.uniform(2, 3, 2, 3), t.uniform(3), t.uniform(2, 4), t.uniform(4, 3)
    ys = [tf.nn.bias_add(x, b), tf.nn.bias_add(x, b, "NCHW"), tf.raw_ops.BiasAddV1(value=x, bias=b)]
    dense = tf.nn.xw_plus_b(m, w, b), tf.nn.relu_layer(m, w, b), tf.nn.l2_loss(m)
    return dense, [_two_orders(tf, t, y, [b, x]) for y in ys], t.gradients(dense[2], [m])


def dropout(tf, t):
    tf.set_random_seed(3)
    x, keep = t.uniform(3, 4), t.feed(0.6)
    return [
        tf.nn.dropout(x, 0.7),
        tf.nn.dropout(x, keep, seed=5),
        tf.nn.dropout(x, rate=0.5, noise_shape=[None, 1]),
        tf.nn.dropout(x, 1.0),
        [t.raises(lambda given=given: tf.nn.dropout(x, given)) for given in (0.0, None, "a")],
    ]


def softmaxes(tf, t):
    x = t.uniform(2, 3, 4, low=-5, high=5)
    ys = [tf.nn.softmax(x), tf.nn.softmax(x, 1), tf.nn.log_softmax(x), tf.nn.log_softmax(x, dim=2)]
    return tf.nn.softmax(t.feed([1000.0, 0.0])), [_two_orders(tf, t, y, [x]) for y in ys]


def softmax_on_negative_axis(tf, t):
    t.skip_names()
    return tf.nn.softmax(t.uniform(2, 3, 2), -2)


def dense_cross_entropies(tf, t):
    x, labels = t.uniform(2, 3, 4, shape=[None, 3, 4]), t.uniform(2, 3, 4, low=0)
    ys = [
        tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=x),
        tf.nn.softmax_cross_entropy_with_logits_v2(labels, x, axis=1),
        tf.nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=x),
        tf.nn.weighted_cross_entropy_with_logits(labels, x, 2.0),
        tf.nn.log_poisson_loss(labels * 3, x, compute_full_loss=True),
    ]
    positional = t.raises(lambda: tf.nn.softmax_cross_entropy_with_logits(x, labels))
    return positional, [_two_orders(tf, t, y, [x]) for y in ys], t.gradients(ys[1], [labels])


def sparse_cross_entropy(tf, t):
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits
    x, deep, labels = t.uniform(3, 4), t.uniform(2, 2, 3, shape=[None, 2, 3]), t.feed([0, 3, 1])
    y, z = loss(labels=labels, logits=x), loss(labels=t.feed([[0, 1], [2, 0]], np.int64), logits=deep)
    bad = [t.raises(lambda label=label: t.run(y, {labels: [0, label, 1]})) for label in (4, -1)]
    return y, z, bad, t.gradients(y, [x]), t.gradients(z, [deep]), t.raises(lambda: loss(labels=x, logits=x))


def ranking(tf, t):
    x, ties = t.uniform(3, 5), t.feed([[1, 7, 7, -2147483648, 1]])
    top, nth = tf.nn.top_k(x, 2), tf.contrib.nn.nth_element(x, 1, reverse=True)
    scores = t.feed([[1.0, 1.0, 0.0], [0.0, 1.0, 2.0], [np.nan, 1.0, 2.0], [1.0, 2.0, 3.0]])
    hits = tf.nn.in_top_k(scores, t.feed([1, 1, 2, 7]), 1), tf.raw_ops.InTopK(predictions=scores, targets=[2] * 4, k=2)
    others = tf.nn.top_k(ties, 5), tf.nn.top_k(ties), tf.nn.top_k(x, t.feed(3))
    return top, nth, hits, others, t.gradients(top.values, [x]), t.gradients(nth, [x])


def moments(tf, t):
    x, w, scale = t.uniform(4, 2, 3), t.uniform(4, 1, 1, low=0), t.uniform(3)
    mean, variance = tf.nn.moments(x, [0, 1])
    normal = tf.nn.batch_normalization(x, mean, variance, scale, scale, 1e-3)
    return [
        tf.nn.moments(x, [2], keep_dims=True),
        tf.nn.weighted_moments(x, [0], w),
        tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0], shift=0.5)),
        tf.nn.batch_norm_with_global_normalization(x, mean, variance, scale, scale, 1e-3, False),
        tf.nn.l2_normalize(x, 1),
        tf.nn.zero_fraction(tf.nn.relu(x)),
        normal,
        t.gradients(normal, [x]),
    ]


def local_response(tf, t):
    x = t.uniform(2, 1, 2, 6, high=3)
    ys = tf.nn.lrn(x, 2, 1.5, 0.3, 0.75), tf.nn.local_response_normalization(x)
    return ys, [t.gradients(y, [x]) for y in ys]


def fused_batch_norm(tf, t):
    t.tolerance = 1e-4  # second derivatives through a batch's variance cancel a good deal
    x, scale, offset, variance = t.uniform(2, 2, 2, 3), t.uniform(3), t.uniform(3), t.uniform(3, low=0.5)
    training = tf.nn.fused_batch_norm(x, scale, offset)
    inference = tf.nn.fused_batch_norm(x, scale, offset, offset, variance, is_training=False)[0]
    given = {"x": x, "scale": scale, "offset": offset, "mean": [], "variance": []}
    older = [tf.raw_ops.FusedBatchNorm(**given)[0], tf.raw_ops.FusedBatchNormV2(**given)[0]]
    return training, [_two_orders(tf, t, y, [x, scale, offset]) for y in [training[0], inference, *older]]


def embeddings(tf, t):
    shards, ids = [t.uniform(3, 2), t.uniform(2, 2), t.uniform(2, 2)], t.feed([[0, 6], [3, 4]])
    ys = [
        tf.nn.embedding_lookup(shards[0], t.feed([2, 0, 2]), max_norm=0.5),
        tf.nn.embedding_lookup(shards, ids),
        tf.nn.embedding_lookup(shards, ids, "div", max_norm=0.6),
    ]
    return ys, [t.gradients(y, shards[:1]) for y in ys]
