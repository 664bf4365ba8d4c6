"""K-means."""

import numpy as np


def _trained(tf, t, points, count, inits=1, **settings):
    """The first step's scores, and the variables after each step. Fetching both at once races in TensorFlow."""
    before = len(tf.global_variables())
    *scores, ready, init, train = tf.contrib.factorization.KMeans(points, count, **settings).training_graph()
    variables = tf.global_variables()[before:]
    t.run(tf.variables_initializer(variables))
    seen = [[each.name for each in variables]]
    for _ in range(inits):
        t.run(init)
        seen.append(t.run(ready))
    seen.append(t.run(scores))
    # TensorFlow's mini-batch step reads the counts while it adds to them, unless they are fed.
    counts = [each.value() for each in variables[2:]]
    for _ in range(2):
        t.run(train, dict(zip(counts, t.run(counts))))
        seen.append(t.run(variables))
    return seen


def full_and_mini_batches(tf, t):
    t.skip_names()
    points, names = t.uniform(7, 2), tf.contrib.factorization
    return [
        _trained(tf, t, points, 2, distance_metric=metric, initial_clusters=names.RANDOM_INIT, **settings)
        for metric in (names.SQUARED_EUCLIDEAN_DISTANCE, names.COSINE_DISTANCE)
        for settings in ({}, {"use_mini_batch": True, "random_seed": 3})
    ]


def ways_to_start(tf, t):
    t.skip_names()
    points, given = t.uniform(4, 2), np.float32([[0, 1], [1, 0], [9, 9]])
    return [
        _trained(tf, t, [points, t.uniform(3, 2)], 3, initial_clusters=given),
        _trained(tf, t, points, 2, 3, initial_clusters=lambda shards, missing: shards[0][missing : missing + 1]),
        _trained(tf, t, points, 4),
        t.raises(lambda: tf.contrib.factorization.KMeans(points, 2, "best")),
        t.raises(lambda: tf.contrib.factorization.KMeans(points, 2, distance_metric="taxi")),
        tf.contrib.factorization.KMEANS_PLUS_PLUS_INIT,
    ]


def iterations_of_several_steps(tf, t):
    t.skip_names()
    kmeans = tf.contrib.factorization.KMeans(t.uniform(6, 2), 2, use_mini_batch=True, mini_batch_steps_per_iteration=2)
    _, (nearest,), _, _, init, train = kmeans.training_graph()
    centres, _, moving, *counters = tf.global_variables()
    t.run(init)
    steps = []
    for split in (1, 2, 4, 1):
        before = t.run(moving)
        # Fed assignments cannot race with the change of centres.
        t.run(train, {nearest: np.arange(6) // split % 2})
        steps.append([t.run(counters), bool((t.run(centres) == before).all())])
    return steps
