import importlib

import numpy as np


def metrics_from_indices(tf, t):
    t.skip_names()
    internals = importlib.import_module(tf.__name__.split(".")[0] + ".python.ops.metrics_impl")
    labels, average = t.feed(np.int64([[0, 2, -1], [3, 1, 7]])), internals._streaming_sparse_average_precision_at_top_k
    _, update = average(labels, t.feed([[2, 1], [0, 3]]), weights=[1.0, 3.0])
    mistakes = lambda: average(labels, [2, 1]), lambda: tf.metrics.precision_at_top_k(labels, t.feed([2, 1]))
    with tf.variable_scope("f1"):
        counts = internals._confusion_matrix_at_thresholds([1, 0], t.feed([0.7, 0.6]), [0.5], includes=("tp", "fp"))[1]
    return update, counts, [each.name for each in tf.local_variables("f1")], list(map(t.raises, mistakes))


def the_only_replica(tf, t):
    context = tf.distribute.get_replica_context()
    merged = context.merge_call(lambda strategy, a, b: a - b, (5,), {"b": 2})
    return merged, context.num_replicas_in_sync, tf.distribute.has_strategy(), tf.distribute.in_cross_replica_context()
