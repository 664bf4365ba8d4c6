"""Seeded nests of conds and loops over float64 vectors. They build on TensorFlow 1.15 too."""

import random

import numpy as np

VALUES = (np.array([0.3, -0.7]), np.array([0.9, 0.4]))


def _expression(tf, rng, known, counters, depth):
    def part(more=(), more_counters=()):
        return _expression(tf, rng, known + list(more) * 2, counters + list(more_counters), depth - 1)

    kind = rng.choice(["cond", "cond", "while", "while", "map", "mul", "add"]) if depth else "leaf"
    if kind == "leaf":
        a, b = rng.choice(known), rng.choice(known)
        return rng.choice([lambda: a, lambda: tf.sin(a) * b, lambda: tf.tanh(a + b), lambda: tf.ones([2], a.dtype)])()
    if kind == "cond":
        predicate = tf.reduce_sum(rng.choice(known)) > rng.uniform(-0.5, 0.5)
        if counters and rng.random() < 0.6:
            predicate = tf.equal(rng.choice(counters) % 2, 0)
        return tf.cond(predicate, part, part)
    if kind == "while":
        iterations = rng.choice([0, 1, 2, 3, *counters])
        state = [0, rng.choice(known), rng.choice(known)]
        loose = [tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None])]

        def body(i, a, b):
            return [i + 1, part([a, b], [i]), rng.choice([a, b, *known])]

        return tf.while_loop(lambda i, a, b: i < iterations, body, state, loose)[rng.choice([1, 1, 2])]
    if kind == "map":
        rows = tf.stack([rng.choice(known), rng.choice(known)])
        return tf.reduce_mean(tf.map_fn(lambda row: part([row]), rows), 0)
    return part() * part() if kind == "mul" else part() + part()


def program(tf, seed, depth=3, dtype="float64"):
    """Two placeholders, for VALUES, and a scalar that depends on both."""
    xs = [tf.placeholder(dtype, shape, name) for shape, name in (([2], "a"), ([None], "b"))]
    y = _expression(tf, random.Random(seed), list(xs), [], depth)
    return xs, tf.reduce_sum(tf.sin(y + xs[0] * xs[1]), name="y")
