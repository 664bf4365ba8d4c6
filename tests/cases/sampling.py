"""Seeded random ops give TensorFlow's numbers, in the first run and in later ones."""

import numpy as np


def _twice(t, tensors):
    return [t.run(tensors), tensors]


def floats(tf, t):
    tf.set_random_seed(7)
    makers = (tf.random_uniform, tf.random_normal, tf.truncated_normal)
    return _twice(t, [make([3, 3], dtype=dtype) for make in makers for dtype in (tf.float32, tf.float64, tf.float16)])


def scaled_and_dynamic(tf, t):
    shape = t.feed([2, 3])
    return _twice(
        t,
        [
            tf.random.uniform(shape, -2, t.feed(5.0), seed=1),
            tf.random.normal((tf.Dimension(2), 1), 3.0, [1.0, 2.0], seed=2**40, name="n"),
            tf.random.truncated_normal([], stddev=0.1, seed=0),
            tf.random_normal([0, 2], seed=3),
            tf.truncated_normal([3000], seed=4)[::500],
        ],
    )


def seeds(tf, t):
    found = [tf.get_seed(None), tf.get_seed(3)]
    tf.random.set_random_seed(0)
    found += [tf.get_seed(0), tf.get_seed(None), tf.get_seed(-5)]
    x = tf.random_uniform([2])
    return found, tf.get_seed(None), x


def integers(tf, t):
    tf.set_random_seed(1)
    empty = tf.random_uniform([2], t.feed(3), t.feed(3), tf.int32)
    return [
        _twice(t, [tf.random_uniform([7], -3, t.feed(9), tf.int32), tf.random_uniform([5], -(2**62), 2**62, tf.int64)]),
        t.raises(lambda: t.run(empty)),
        t.raises(lambda: tf.random_uniform([2], dtype=tf.int32)),
        t.raises(lambda: tf.random_uniform([2], dtype=tf.bool)),
    ]


def shuffles_and_crops(tf, t):
    values = [t.feed(np.arange(10)), t.uniform(6, 2), t.feed(["a", "b", "c"]), t.feed([1.0])]
    return _twice(
        t, [tf.random_shuffle(each, seed=5) for each in values] + [tf.random_crop(t.uniform(5, 6), [2, 3], 1)]
    )


def categories(tf, t):
    logits = t.feed([[0.0, 1.0, -np.inf, 2.0, 0.5], [3.0, 3.0, 3.0, 3.0, 3.0]])
    return _twice(
        t,
        [
            tf.multinomial(logits, 9, seed=1),
            tf.random.categorical(t.uniform(3, 8, dtype=np.float64), 2, tf.int32, seed=2),
            tf.random.categorical(t.uniform(2, 1), 1, seed=2),
        ],
    )


def gamma(tf, t):
    alpha = t.feed([0.3, 1.0, 2.5, 40.0])
    samples = tf.random_gamma([5], alpha, 2.0, seed=1)
    return _twice(t, [samples, tf.random.gamma([], 3.0, dtype=tf.float64, seed=2), t.gradients(samples, alpha)])


def poisson(tf, t):
    rates = t.feed([0.0, 0.5, 4.0, 12.0, 300.0])
    return _twice(t, [tf.random_poisson(rates, [6], seed=1), tf.random.poisson(20, [2, 2], tf.int32, seed=3)])


def many_candidates(tf, t):
    """So many from so wide a range that some words are passed over as biased, and drawing takes several rounds."""
    classes, counts = t.feed(np.array([[1], [7]])), t.random.randint(1, 9, 300007).tolist()
    fixed = tf.nn.fixed_unigram_candidate_sampler(classes, 1, 150000, True, len(counts), unigrams=counts, seed=5)
    nearly_all = tf.nn.log_uniform_candidate_sampler(classes, 1, 190, True, 200, seed=4)
    return _twice(t, [[each[0][-5:], each[1]] for each in (fixed, nearly_all)])


def stateless(tf, t):
    seed, wide, random = t.feed([3, -4]), t.feed(np.array([2**40, 5])), tf.random
    return [
        random.stateless_uniform([5], seed, 1, 3),
        random.stateless_uniform([5], wide, 1, 30, tf.int32),
        random.stateless_normal([2, 3], wide, 1.0, 2.0),
        random.stateless_truncated_normal([5], [1, 2], dtype=tf.float64),
        random.stateless_categorical(t.uniform(2, 4), 5, seed),
        random.stateless_multinomial(t.uniform(2, 4), 3, seed, tf.int32),
    ]


def unseeded_ops_differ_between_sessions(tf, t):
    x = tf.random_uniform([8])
    with tf.Session() as other:
        return bool((t.run(x) != other.run(x)).any())
