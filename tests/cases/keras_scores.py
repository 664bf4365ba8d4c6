"""Keras's losses, metrics, optimizers and schedules, outside a model."""

import importlib

import numpy as np

# These are formulas over ops that have cases of their own on each engine.
NUMPY_ONLY = True

_LOSSES = """MeanSquaredError MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredLogarithmicError Hinge
SquaredHinge CategoricalHinge Poisson KLDivergence CosineSimilarity BinaryCrossentropy CategoricalCrossentropy"""


def losses(tf, t):
    wanted, got, weights = t.feed(np.eye(3, dtype=np.float32)[[0, 2]]), t.uniform(2, 3, low=0), t.feed([0.5, 2.0])
    made = [getattr(tf.keras.losses, name)() for name in [*_LOSSES.split(), "LogCosh"]]
    made += [tf.keras.losses.BinaryCrossentropy(True, 0.2, "sum"), tf.keras.losses.Huber(0.3)]
    made.append(tf.keras.losses.CategoricalCrossentropy(label_smoothing=0.1, reduction="none"))
    return [(each(wanted, got), each(wanted, got, weights), each.get_config()) for each in made]


def _measured(tf, t, metrics, *arguments):
    K = tf.keras.backend
    results = [metric(*arguments) for metric in metrics]
    runs = [K.get_session().run(results, t.feeds) for _ in range(2)]
    metrics[0].reset_states()
    runs.append(K.eval(metrics[0].result()))
    configs = [type(each).from_config(each.get_config()).get_config() for each in metrics]
    return runs, configs, [[each.name for each in metric.weights] for metric in metrics]


def mean_metrics(tf, t):
    M = tf.keras.metrics
    names = "CategoricalAccuracy BinaryAccuracy Accuracy RootMeanSquaredError LogCoshError " + _LOSSES
    metrics = [getattr(M, name)() for name in names.split()] + [M.TopKCategoricalAccuracy(2)]
    return _measured(tf, t, metrics, t.feed(np.eye(3, dtype=np.float32)), t.uniform(3, 3, low=0))


def weighted_metrics(tf, t):
    t.skip_names()
    M, weights = tf.keras.metrics, t.feed([0.5, 2.0, 1.0])
    sparse = [M.SparseCategoricalAccuracy(), M.SparseTopKCategoricalAccuracy(2), M.SparseCategoricalCrossentropy()]
    labels = t.feed([0, 2, 2])
    return (
        _measured(tf, t, sparse, labels, t.uniform(3, 3, low=0), weights),
        _measured(tf, t, [M.Mean(), M.Sum(), M.MeanTensor()], t.uniform(3, 2), weights),
        _measured(tf, t, [M.Mean(), M.Sum()], t.uniform(3, 2, 2), weights),
        _measured(tf, t, [M.MeanIoU(3), M.MeanRelativeError([1, 2, 0])], labels, t.feed([0, 1, 2]), weights),
    )


def threshold_metrics(tf, t):
    t.skip_names()
    M, labels, scores = tf.keras.metrics, t.feed(t.random.randint(0, 2, (6, 3))), t.uniform(6, 3, low=0)

    def metrics():
        made = [M.TruePositives(), M.FalsePositives([0.2, 0.7]), M.TrueNegatives(0.3), M.FalseNegatives()]
        made += [M.Precision(), M.Recall([0.1, 0.6]), M.Precision(top_k=2), M.AUC(thresholds=[0.7, 0.2])]
        made += [M.AUC(9, curve, how) for curve in ("ROC", "PR") for how in ("interpolation", "minoring", "majoring")]
        return [*made, M.SensitivityAtSpecificity(0.5, 7), M.SpecificityAtSensitivity(0.6, 7)]

    plain = _measured(tf, t, [*metrics(), M.Recall(top_k=1, class_id=2)], labels, scores)
    return plain, _measured(tf, t, metrics(), labels, scores, t.uniform(6, 1, low=0))


def own_metric_need_not_return_its_updates(tf, t):
    t.skip_names()

    class Spread(tf.keras.metrics.Metric):
        def __init__(self, **options):
            super().__init__(**options)
            self.first = self.add_weight("first", initializer="zeros")
            self.second = self.add_weight("second", initializer="zeros")

        def update_state(self, values):
            self.first.assign_add(tf.reduce_sum(values))
            self.second.assign_add(self.first)

        def result(self):
            return self.second

    return _measured(tf, t, [Spread()], t.uniform(3))


def _trained(tf, t, optimizers):
    t.skip_names()
    K, results = tf.keras.backend, []
    for optimizer in optimizers:
        dense, table = (K.variable(t.random.uniform(-1, 1, (4, 2)), name=name) for name in ("dense", "table"))
        loss = tf.reduce_sum(tf.square(dense) * dense) + tf.reduce_sum(tf.sin(tf.gather(table, [0, 2, 0])))
        step = K.function([], [loss], optimizer.get_updates(loss, [dense, table]))
        losses = [step([]) for _ in range(3)]
        names = [each.name for each in optimizer.weights]
        config = type(optimizer).from_config(optimizer.get_config()).get_config()
        config = {key: float(value) if isinstance(value, np.floating) else value for key, value in config.items()}
        results.append((losses, K.batch_get_value([dense, table]), optimizer.get_weights(), names, config))
    return results


def optimizers(tf, t):
    O = tf.keras.optimizers  # noqa: E741
    made = [O.SGD(0.1, decay=0.5), O.SGD(lr=0.1, momentum=0.9, nesterov=True), O.SGD(0.1, clipnorm=0.5)]
    made += [
        O.RMSprop(0.1, momentum=momentum, centered=centered) for momentum in (0.0, 0.5) for centered in (False, True)
    ]
    made += [O.Adagrad(0.1), O.Adadelta(1.0), O.Adam(0.1), O.Adam(0.1, amsgrad=True, clipvalue=0.5), O.Adamax(0.1)]
    made += [
        O.Nadam(0.1),
        O.Ftrl(0.1),
        O.Ftrl(0.1, l1_regularization_strength=0.1, l2_shrinkage_regularization_strength=0.1),
    ]
    return _trained(tf, t, [*made, O.SGD(O.schedules.ExponentialDecay(0.1, 2, 0.5))])


def older_optimizers(tf, t):
    O = importlib.import_module(tf.__name__.partition(".")[0] + ".python.keras.optimizers")  # noqa: E741
    made = [O.SGD(0.1, 0.9), O.SGD(0.1, 0.9, nesterov=True), O.RMSprop(0.1), O.Adagrad(0.1), O.Adadelta()]
    return _trained(tf, t, [*made, O.Adam(0.1), O.Adam(0.1, amsgrad=True), O.Adamax(0.1), O.Nadam(0.1)])


def hyperparameters_are_attributes(tf, t):
    K, optimizer = tf.keras.backend, tf.keras.optimizers.Adam(0.5)
    optimizer.lr = 0.25
    before = K.get_value(optimizer.lr)
    optimizer.learning_rate = 0.125
    weight = K.variable([1.0, 2.0], name="weight")
    step = optimizer.minimize(lambda: tf.reduce_sum(weight * weight), lambda: [weight])
    K.get_session().run(step)
    return before, K.batch_get_value([optimizer.lr, optimizer.iterations, weight]), optimizer.get_slot_names()


def schedules(tf, t):
    t.skip_names()
    S, X = tf.keras.optimizers.schedules, tf.keras.experimental
    made = [
        S.ExponentialDecay(0.1, 4, 0.5, True),
        S.InverseTimeDecay(0.1, 4, 0.5),
        S.PolynomialDecay(0.1, 4, cycle=True),
    ]
    made += [S.PiecewiseConstantDecay([2, 6], [0.3, 0.2, 0.1]), X.CosineDecay(0.1, 8), X.CosineDecayRestarts(0.1, 3)]
    made = [S.deserialize(S.serialize(each)) for each in [*made, X.LinearCosineDecay(0.1, 8)]]
    steps = [t.feed(step) for step in (2, 7)]
    return [(S.serialize(each), [each(step) for step in steps]) for each in made]
