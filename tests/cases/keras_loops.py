"""What Keras does around its steps: kinds of data, logs, callbacks and wrappers."""

import contextlib
import io
import os
import re

import numpy as np
from cases.keras_training import _classifier, _data, _fitted, _floats, _seeded

# What these check is the same on every engine.
NUMPY_ONLY = True


def _printed(function):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        function()
    lines = [line.split("\r")[-1].strip() for line in text.getvalue().split("\n")]
    return [re.sub(r"\d+(s|ms|us)\b", "T", re.sub(r"(\.\d{3})\d\b", r"\1", line)) for line in lines]


def sample_and_class_weights(tf, t):
    model, (x, y) = _classifier(tf, t, weighted_metrics=["acc"]), _data(t)
    t.skip_names()
    weights = t.random.rand(10)
    return (
        _fitted(model, x, y, 4, sample_weight=weights, validation_data=(x, y, weights), shuffle="batch"),
        _fitted(model, x, y, 4, 2, class_weight={0: 1.0, 1: 3.0, 2: 0.5}, validation_data=(x, y)),
        model.train_on_batch(x, y, weights, {0: 2, 1: 1, 2: 1}),
        model.test_on_batch(x, y, reset_metrics=False),
        model.test_on_batch(x[:3], y[:3]),
    )


def several_inputs_and_outputs(tf, t):
    L, (x, y) = _seeded(tf, t), _data(t)
    a, b = L.Input((4,), name="a"), L.Input((1,), name="b")
    hidden = L.Dense(3)(L.concatenate([a, b]))
    outputs = [
        L.Dense(1, "sigmoid", name="flag")(hidden),
        L.Dense(2, name="pair")(hidden),
        L.Dense(1, name="free")(hidden),
    ]
    model = tf.keras.Model([a, b], outputs)
    model.add_loss(0.1 * tf.reduce_mean(outputs[2] ** 2))
    losses = {"flag": "binary_crossentropy", "pair": tf.keras.losses.Huber()}
    model.compile("rmsprop", losses, {"flag": ["acc", "mse"], "pair": "mae"}, {"pair": 0.5})
    history = _fitted(model, {"a": x, "b": y}, {"flag": y > 0, "pair": x[:, :2]}, 4, 2)
    return history, model.metrics_names, model.predict([x, y]), model.evaluate([x, y], [y > 0, x[:, :2]], verbose=0)


def subclassed_model_is_built_from_its_data(tf, t):
    L, (x, y) = _seeded(tf, t), _data(t)

    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.first, self.drop, self.last = L.Dense(4), L.Dropout(0.5, seed=1), L.Dense(1)

        def call(self, inputs, training=None):
            hidden = self.first(inputs)
            self.add_metric(tf.reduce_mean(hidden), aggregation="mean", name="activity")
            return self.last(self.drop(hidden, training=training))

    model = Net()
    model.compile(tf.train.AdagradOptimizer(0.1), "mse", ["mae"])
    return _fitted(model, x, y, 5, 2), model.input_names, model.output_names, model.predict_on_batch(x)


def datasets(tf, t):
    t.skip_names()
    model, (x, y) = _classifier(tf, t), _data(t)
    data = tf.data.Dataset.from_tensor_slices((x, y)).batch(4)
    return (
        _fitted(model, data, epochs=2, validation_data=data),
        _fitted(model, data.repeat(), epochs=2, steps_per_epoch=2, validation_data=data.repeat(), validation_steps=2),
        _fitted(model, data.filter(lambda x, y: tf.shape(x)[0] > 2), epochs=2),
        model.evaluate(data, verbose=0),
        model.predict(data),
        model.train_on_batch(data),
        t.raises(lambda: model.fit(data.repeat(), verbose=0)),
        t.raises(lambda: model.fit(data, y)),
    )


def unbuilt_model_on_a_dataset(tf, t):
    t.skip_names()
    L, (x, y) = _seeded(tf, t), _data(t)
    model = tf.keras.Sequential([L.Dense(3), L.Dense(1)])
    model.compile("sgd", "mse", ["mae"])
    return _fitted(model, tf.data.Dataset.from_tensor_slices((x, y)).batch(4), epochs=2)


def tensors_as_data(tf, t):
    t.skip_names()
    L, (x, y) = _seeded(tf, t), _data(t)
    data = tf.data.Dataset.from_tensor_slices((x, y[:, None].astype(np.float32))).batch(3).repeat()
    inputs, labels = data.make_one_shot_iterator().get_next()
    start = L.Input(tensor=inputs)
    model = tf.keras.Model(start, L.Dense(1, kernel_initializer="ones")(start))
    model.compile("sgd", "mse", target_tensors=[labels])
    wired = _fitted(model, epochs=2, steps_per_epoch=3)
    model.compile("sgd", "mse")
    other = tf.keras.Sequential([L.Dense(1, kernel_initializer="ones", input_shape=(4,))])
    other.compile("sgd", "mse")
    return wired, _fitted(model, None, labels, steps_per_epoch=3), _fitted(other, inputs, labels, steps_per_epoch=3)


def generators_and_sequences(tf, t):
    t.skip_names()
    model, (x, y) = _classifier(tf, t), _data(t)

    class Batches(tf.keras.utils.Sequence):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return x[4 * index : 4 * index + 4], y[4 * index : 4 * index + 4]

    def forever():
        while True:
            yield from Batches()

    return (
        _floats(model.fit_generator(Batches(), epochs=2, verbose=0, validation_data=Batches()).history),
        _fitted(model, forever(), steps_per_epoch=2, epochs=3, validation_data=(x, y), class_weight={0: 1, 1: 2, 2: 3}),
        model.evaluate_generator(forever(), 3, workers=0),
        model.predict_generator(Batches(), workers=2),
        t.raises(lambda: model.fit_generator(forever())),
    )


def callbacks_see_every_event(tf, t):
    model, (x, y), events = _classifier(tf, t), _data(t, 4), []
    t.skip_names()
    listener = tf.keras.callbacks.Callback()
    for name in dir(listener):
        if name.startswith("on_") and "train_batch" not in name:
            setattr(
                listener,
                name,
                lambda *given, name=name, logs=None: events.append([name, sorted(logs or given[-1] or ())]),
            )
    model.fit(x, y, 3, 2, 0, [listener], validation_data=(x[:2], y[:2]), validation_freq=2)
    model.predict(x, callbacks=[listener])
    return events, {key: value for key, value in listener.params.items() if key != "verbose"}


def callbacks_steer_training(tf, t):
    t.skip_names()
    model, (x, y), C = _classifier(tf, t), _data(t), tf.keras.callbacks
    table = os.path.join(t.folder, "log.csv")
    slower = C.ReduceLROnPlateau("loss", 0.5, 1, min_delta=1, cooldown=1, min_lr=0.002)
    stop = C.EarlyStopping("loss", 1, 4, restore_best_weights=True)
    keep = C.ModelCheckpoint(os.path.join(t.folder, "w{epoch:02d}"), "loss", save_weights_only=True, period=2)
    history = _fitted(model, x, y, epochs=9, callbacks=[slower, stop, keep, C.CSVLogger(table)])
    scheduled = _fitted(model, x, y, epochs=2, callbacks=[C.LearningRateScheduler(lambda epoch, rate: rate / 2)])
    with open(table) as file:
        rows = [line.strip().split(",") for line in file]
    saved = sorted(name for name in os.listdir(t.folder) if name.endswith("index"))
    return history, stop.stopped_epoch, scheduled, saved, rows[0], np.array(rows[1:], np.float32)


def progress_is_printed(tf, t):
    t.skip_names()
    model, (x, y) = _classifier(tf, t), _data(t)
    data = tf.data.Dataset.from_tensor_slices((x, y)).batch(4)
    return (
        _printed(lambda: model.fit(x, y, 4, 2, validation_split=0.2)),
        _printed(lambda: model.fit(data, epochs=2, verbose=2, validation_data=data)),
        _printed(lambda: model.evaluate(x, y)),
        _printed(lambda: model.predict(x, verbose=1)),
    )


def tensorboard_events(tf, t):
    t.skip_names()
    model, (x, y) = _classifier(tf, t), _data(t)
    board = tf.keras.callbacks.TensorBoard(
        t.folder, 1, write_grads=True, write_images=True, update_freq=8, profile_batch=0
    )
    model.fit(x, y, 4, 2, 0, [board], validation_data=(x[:3], y[:3]))
    (name,) = [each for each in os.listdir(t.folder) if "tfevents" in each]
    events = tf.train.summary_iterator(os.path.join(t.folder, name))
    return sorted([event.step, value.tag, value.simple_value] for event in events for value in event.summary.value)


def bad_data_is_refused(tf, t):
    t.skip_names()
    model, (x, y) = _classifier(tf, t), _data(t)
    attempts = [
        lambda: model.fit(x[:, :3], y),
        lambda: model.fit(x, y[:5]),
        lambda: model.fit([x, x], y, verbose=0),
        lambda: model.fit({"other": x}, y),
        lambda: model.fit(x, y, class_weight={0: 1}),
        lambda: model.fit(x, y, sample_weight=np.ones((10, 2))),
        lambda: model.fit(x, y, validation_steps=2),
        lambda: model.fit(x, y, verbose=0, unheard_of=1),
        lambda: model.evaluate(x[:0], y[:0], verbose=0),
        lambda: tf.keras.Model(model.inputs, model.outputs).fit(x, y),
        lambda: model.compile("sgd", {"other": "mse"}),
        lambda: model.compile("sgd", None),
        lambda: model.compile("sgd", "no_such_loss"),
        lambda: model.compile("sgd", "mse", "acc"),
        lambda: (model.compile("sgd", "categorical_crossentropy"), model.fit(x, y)),
    ]
    return [t.raises(each) for each in attempts]


def wide_and_deep(tf, t):
    L, (x, y), X = _seeded(tf, t), _data(t), tf.keras.experimental
    model = X.WideDeepModel(X.LinearModel(), tf.keras.Sequential([L.Dense(3, "relu"), L.Dense(1)]))
    model.compile(["sgd", "adam"], "mse")
    return _fitted(model, [x, x[:, :2]], y, 5, 2)


def scikit_learn_wrappers(tf, t):
    t.skip_names()
    (x, y), W = _data(t), tf.keras.wrappers.scikit_learn
    labels = np.array(["b", "c", "a"])[y]
    wrapper = W.KerasClassifier(lambda optimizer: _classifier(tf, t, optimizer), optimizer="adam", epochs=2, verbose=0)
    wrapper.fit(x, labels, batch_size=4)
    results = wrapper.predict(x).tolist(), wrapper.predict_proba(x), wrapper.score(x, labels)
    return results, sorted(wrapper.get_params()), t.raises(lambda: wrapper.set_params(other=1))


def as_an_estimator(tf, t):
    t.skip_names()
    (x, y), results = _data(t), []
    model = _classifier(tf, t, "adam")
    model.train_on_batch(x, y)

    def input_fn():
        return tf.data.Dataset.from_tensor_slices(({"dense_input": x}, y[:, None])).batch(5)

    for kind in ("saver", "checkpoint"):
        folder = os.path.join(t.folder, kind)
        estimator = tf.keras.estimator.model_to_estimator(model, model_dir=folder, checkpoint_format=kind)
        scores = estimator.train(input_fn).evaluate(input_fn)
        results.append((scores, next(estimator.predict(input_fn)), estimator.get_variable_names()))
    return results


def encodings(tf, t):
    U = tf.keras.utils
    hot = [U.to_categorical(labels, 4) for labels in (2, [0, 3], [[1], [2]], [[0, 1], [2, 3]])]
    return (
        hot,
        U.to_categorical([1, 0], dtype="int32"),
        U.normalize(np.array([[3.0, 4], [0, 0]])),
        U.normalize(np.ones(2)),
    )
