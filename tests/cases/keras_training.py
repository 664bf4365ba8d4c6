"""Compiling and fitting. The ops before the first gradient matter, since later seeds depend on their number."""

import random

import numpy as np


def _seeded(tf, t):
    t.tolerance = 1e-4  # Rounding adds up over the steps.
    tf.set_random_seed(1)
    np.random.seed(2)
    random.seed(3)
    return tf.keras.layers


def _data(t, count=10):
    return t.random.randn(count, 4).astype(np.float32), t.random.randint(0, 3, count)


def _classifier(tf, t, optimizer="sgd", **options):
    L = _seeded(tf, t)
    model = tf.keras.Sequential([L.Dense(5, "tanh", input_shape=(4,)), L.Dense(3, "softmax")])
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy"], **options)
    return model


def _floats(values):
    return {key: [float(each) for each in listed] for key, listed in values.items()}


def _fitted(model, *data, **options):
    return _floats(model.fit(*data, verbose=0, **options).history)


def arrays_with_dropout_and_batch_norm(tf, t):
    L, (x, y) = _seeded(tf, t), _data(t, 13)
    hidden = L.Dense(6, kernel_regularizer=tf.keras.regularizers.l2(), input_shape=(4,), use_bias=False)
    model = tf.keras.Sequential([hidden, L.BatchNormalization(), L.Dropout(0.3), L.Dense(3, "softmax")])
    model.compile("adam", "categorical_crossentropy", ["acc", "mae", "ce"])
    hot = tf.keras.utils.to_categorical(y, 3)
    history = _fitted(model, x, hot, 4, 2, validation_split=0.2)
    names = [each.name for each in tf.global_variables()]
    return history, model.evaluate(x, hot, 5, 0), model.predict(x, 5), model.metrics_names, names


def masks_and_temporal_weights(tf, t):
    t.skip_names()
    L, words = _seeded(tf, t), t.random.randint(0, 4, (6, 5))
    model = tf.keras.Sequential([L.Embedding(4, 3, mask_zero=True), L.Dense(4, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", ["acc"], sample_weight_mode="temporal")
    labels = words[:, ::-1, None]
    return _fitted(model, words, labels, 4, 2), _fitted(model, words, labels, 4, sample_weight=t.random.rand(6, 5))


def adversaries_keep_the_flags_of_compile(tf, t):
    L, (x, y) = _seeded(tf, t), _data(t)
    critic = tf.keras.Sequential([L.Dense(3, input_shape=(4,)), L.BatchNormalization(), L.Dense(1, "sigmoid")])
    critic.compile("sgd", "binary_crossentropy", ["accuracy"])
    critic.trainable = False
    noise = L.Input((2,))
    both = tf.keras.Model(noise, critic(L.Dense(4)(noise)))
    both.compile("sgd", "binary_crossentropy")
    steps = [(critic.train_on_batch(x, y > 0), both.train_on_batch(x[:, :2], np.ones(10))) for _ in range(2)]
    return steps, both.get_weights(), both.metrics_names


def targets_need_not_have_the_rank_of_the_output(tf, t):
    t.skip_names()
    L, (x, y) = _seeded(tf, t), _data(t)
    steps = tf.keras.Sequential([L.Reshape((2, 2), input_shape=(4,)), L.Dense(3, "softmax")])
    scores = tf.keras.Sequential([L.Dense(2, input_shape=(4,)), L.Lambda(lambda h: tf.reduce_sum(h * h, 1))])
    steps.compile("sgd", "sparse_categorical_crossentropy")
    scores.compile("sgd", lambda _, score: score)
    return _fitted(steps, x, np.stack([y, y[::-1]], 1), 5, 2), _fitted(scores, x, np.zeros((10, 0)), 5, 2)


def call_may_test_training_with_if(tf, t):
    t.skip_names()
    L, (x, _) = _seeded(tf, t), _data(t)

    def dense(units, **options):
        return L.Dense(units, kernel_initializer=tf.glorot_uniform_initializer(units), **options)

    class Shifted(L.Layer):
        def call(self, inputs, training=None):
            return inputs if not training else inputs + 1

    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.first, self.norm = dense(3, activity_regularizer="l2"), L.BatchNormalization(momentum=0.5)
            self.shift, self.last = Shifted(), dense(2, activity_regularizer="l1")

        def call(self, inputs, training=False):
            hidden = self.shift(self.norm(self.first(inputs)))
            if training:
                hidden = tf.nn.dropout(hidden, rate=0.3, seed=1)
            self.add_metric(tf.reduce_mean(hidden), aggregation="mean", name="activity")
            return self.last(hidden)

    model = Net()
    model.compile("sgd", "mse")
    history = _fitted(model, x, x[:, :2], 5, 2)
    return history, model.get_weights(), model.predict(x), model.evaluate(x, x[:, :2], verbose=0)
