"""Losses and metrics."""

import numpy as np


def _loss_calls(tf, t):
    scores, labels = t.uniform(3, 2, low=0.1, high=0.9, shape=[None, 2]), t.feed([[1, 0], [0, 1], [0, 1]])
    return scores, labels, t.feed([1, 0, 1]), t.feed([[2.0], [0.0], [0.5]])


def losses(tf, t):
    (scores, labels, classes, _), losses = _loss_calls(tf, t), tf.losses
    plain = [losses.absolute_difference, losses.mean_squared_error, losses.hinge_loss, losses.log_loss]
    plain += [losses.mean_pairwise_squared_error, losses.sigmoid_cross_entropy, losses.softmax_cross_entropy]
    found = [each(labels, scores) for each in plain] + [each(labels, scores, 2.0, 0.1) for each in plain[-2:]]
    found += [losses.huber_loss(labels, scores, delta=0.4), losses.cosine_distance(labels, scores, dim=1, scope="c")]
    found += [losses.sparse_softmax_cross_entropy(each, scores) for each in (classes, classes[:, None])]
    return found, tf.gradients(losses.get_total_loss(), scores)


def loss_reductions(tf, t):
    x, weights, kinds = t.uniform(3, 2, dtype=np.float64), t.feed([[2.0], [0.0], [0.5]]), tf.losses.Reduction.all()
    found = [tf.losses.compute_weighted_loss(x, weights, reduction=kind) for kind in kinds]
    return kinds, found, tf.losses.compute_weighted_loss(x, 0), tf.losses.mean_squared_error([1, 2], [1.5, 2.0])


def losses_of_unknown_shape(tf, t):
    t.skip_names()
    scores, labels, classes, weights = _loss_calls(tf, t)
    anything, lone = t.feed([[1], [0], [1]], shape=None), t.feed([1.0, 2.0], shape=None)
    return [
        tf.losses.mean_squared_error(labels, scores, weights),
        tf.losses.mean_pairwise_squared_error(labels, scores, weights),
        tf.losses.sparse_softmax_cross_entropy(anything, scores, weights),
        tf.losses.log_loss(labels, scores, t.feed(2.0, shape=None)),
        t.raises(lambda: t.run(tf.losses.mean_squared_error(labels, scores, lone))),
        t.raises(lambda: tf.losses.mean_squared_error(labels, scores, [1.0, 2.0])),
        t.raises(lambda: tf.losses.mean_squared_error(classes, scores)),
        t.raises(lambda: tf.losses.mean_squared_error(None, scores)),
        t.raises(lambda: tf.losses.mean_squared_error(labels, scores, reduction="mean")),
    ]


def loss_collections(tf, t):
    losses, none_yet = tf.losses, tf.losses.get_regularization_loss()
    with tf.name_scope("tower"):
        losses.add_loss(t.feed(1.0))
        tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, t.feed(0.25))
    losses.add_loss(t.feed(2.0))
    losses.add_loss(t.feed(4.0), None)
    totals = [losses.get_total_loss(), losses.get_total_loss(False), losses.get_total_loss(scope="tower")]
    return (
        none_yet,
        totals,
        losses.get_losses("tower"),
        losses.get_regularization_losses(),
        losses.get_regularization_loss(),
    )


def contrib_losses(tf, t):
    t.skip_names()
    (scores, labels, classes, weights), old = _loss_calls(tf, t), tf.contrib.losses
    both = [old.absolute_difference, old.mean_squared_error, old.log_loss, old.sigmoid_cross_entropy]
    found = [
        each(scores, labels, w) for each in [*both, old.softmax_cross_entropy] for w in (1.0, weights, weights[:, 0])
    ]
    found += [old.sparse_softmax_cross_entropy(scores, classes), old.cosine_distance(scores, labels, 1)]
    old.add_loss(old.compute_weighted_loss(scores, 2.0))
    return (
        found,
        old.hinge_loss(scores, labels),
        old.get_total_loss(),
        len(old.get_losses()),
        old.get_regularization_losses(),
    )


def _streamed(t, metrics, *inputs):
    """Each metric's value at first, its updates on a batch and on the same with other scores, and its last value."""
    tf = t.tf
    values, updates = zip(*metrics)
    other = {each: t.feeds[each][::-1] * 0.9 for each in inputs}
    history = [t.run(values), t.run(updates), t.run(updates, other), t.run(values)]
    return [[each.name for each in tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)], list(zip(*history))]


def mean_metrics(tf, t):
    x, y, weights, m = t.uniform(3, 2), t.uniform(3, 2), t.feed([2.0, 0.0, 0.5]), tf.metrics
    metrics = [m.mean(x, metrics_collections=["values"], updates_collections=["updates"]), m.mean(x, weights)]
    metrics += [m.mean_tensor(x), m.percentage_below(x, 0.2), m.accuracy(t.feed([0, 1, 1]), tf.argmax(x, 1))]
    metrics += [
        each(x, y, weights) for each in (m.mean_absolute_error, m.mean_squared_error, m.root_mean_squared_error)
    ]
    metrics += [m.mean_cosine_distance(x, y, 1), m.mean_relative_error(x, y, y, name="relative")]
    return [[each.name for each in tf.get_collection(key)] for key in ("values", "updates")], _streamed(t, metrics, x)


def outcome_metrics(tf, t):
    x, labels = t.uniform(8), t.feed([1, 0, 1, 1, 0, 0, 1, 0])
    names = "true_positives true_negatives false_positives false_negatives precision recall"
    return _streamed(t, [getattr(tf.metrics, name)(labels, x > 0.1) for name in names.split()], x)


def threshold_metrics(tf, t):
    t.skip_names()
    x, labels, m = t.uniform(8, low=0, shape=[None]), t.feed([1, 0, 1, 1, 0, 0, 1, 0]), tf.metrics
    weights = t.uniform(8, 1, low=0)
    names = "true_positives true_negatives false_positives false_negatives precision recall"
    metrics = [getattr(m, name + "_at_thresholds")(labels, x, [0.5, 0.6], weights) for name in names.split()]
    methods = ("trapezoidal", "careful_interpolation", "minoring", "majoring")
    metrics += [m.auc(labels, x, curve=curve, summation_method=each) for curve in ("ROC", "PR") for each in methods]
    metrics += [m.auc(labels, x, weights, thresholds=[0.7, 0.5]), m.precision(labels, x > 0.6, weights)]
    metrics += [each(labels, x, 0.5) for each in (m.sensitivity_at_specificity, m.specificity_at_sensitivity)]
    metrics += [m.mean(t.feed([1.0, 2.0], shape=None), t.feed([[1.0], [3.0]], shape=None))]
    return _streamed(t, metrics, x), t.raises(lambda: t.run(metrics[6], {x: [2.0] * 8}))


def class_metrics(tf, t):
    t.skip_names()
    x, labels, weights = t.uniform(2, 3, 3), t.feed([[0, 1, 2], [2, 2, 0]]), t.uniform(2, 3, low=0)
    functions = [tf.metrics.mean_iou, tf.metrics.mean_per_class_accuracy]
    return _streamed(t, [each(labels, tf.argmax(x, 2), 4, w) for each in functions for w in (None, weights)], x)


def ranking_metrics(tf, t):
    t.skip_names()
    x, weights, m = t.uniform(3, 5), t.feed([1.0, 2.0, 0.5]), tf.metrics
    lists = [t.feed([1, 4, 0], np.int64), t.feed([[1, 1, 3], [2, 7, 8], [4, 0, -1]], np.int64)]
    lists += [tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 0]], t.feed([1, 9, 3, 0], np.int64), [3, 2])]
    functions = [m.precision_at_k, m.recall_at_k, m.average_precision_at_k]
    metrics = [each(labels, x, 3, weights=weights) for each in functions for labels in lists]
    metrics += [each(lists[1], x, 2, 1) for each in (m.sparse_precision_at_k, m.recall_at_k)]
    metrics += [each(lists[1], t.feed([[1, 2], [2, 2], [3, 1]])) for each in (m.precision_at_top_k, m.recall_at_top_k)]
    return _streamed(t, [*metrics, m.sparse_average_precision_at_k(lists[0], x, 2)], x)


def contrib_metrics(tf, t):
    t.skip_names()
    x, y, scores = t.uniform(6, low=0), t.uniform(6, low=0), t.uniform(6, 3)
    labels, old = t.feed([1, 0, 1, 1, 0, 0], np.int64), tf.contrib.metrics
    outcomes = "true_positives true_negatives false_positives false_negatives precision recall false_positive_rate "
    outcomes += "false_negative_rate"
    calls = [
        ("mean mean_tensor concat", [x]),
        ("percentage_less", [x, 0.5]),
        (outcomes + " accuracy", [tf.to_int64(x > 0.6), labels]),
        (" ".join(each + "_at_thresholds" for each in outcomes.split()), [x, labels, [0.6]]),
        ("mean_absolute_error mean_squared_error root_mean_squared_error covariance pearson_correlation", [x, y]),
        ("mean_relative_error covariance", [x, y, y]),
        ("mean_cosine_distance", [scores, scores, 1]),
        ("auc", [x, labels]),
        ("sensitivity_at_specificity specificity_at_sensitivity", [x, labels, 0.6]),
        ("recall_at_k sparse_recall_at_k sparse_precision_at_k sparse_average_precision_at_k", [scores, labels, 2]),
        ("mean_iou", [tf.to_int64(x > 0.6), labels, 2]),
    ]
    metrics = [getattr(old, "streaming_" + name)(*arguments) for names, arguments in calls for name in names.split()]
    metrics += [old.streaming_concat(scores, -1, max_size=4), old.count(x), old.count(x, y)]
    by_name = tf.contrib.slim.metrics.aggregate_metric_map({"mean": tf.contrib.slim.metrics.streaming_mean(x)})
    guesses = tf.argmax(scores, 1)
    once = [old.accuracy(guesses, labels), old.accuracy(guesses, labels, y), old.confusion_matrix(labels, guesses)]
    return _streamed(t, metrics, x, scores)[1], by_name[0], len(old.aggregate_metrics(*metrics)[1]), once
