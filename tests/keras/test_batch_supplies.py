"""Generators, sequences and arrays on disk, where TensorFlow races or has no answer to record."""

import itertools
import os
import threading
import time

import h5py
import numpy as np
import pytest
import scipy.sparse

import stillflow as tf

keras = tf.keras
X = np.random.RandomState(0).rand(10, 3).astype(np.float32)
Y = X.sum(1)


@pytest.fixture(autouse=True)
def fresh_graph():
    with tf.Graph().as_default():
        yield


def linear(**options):
    model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones", input_shape=(3,))])
    model.compile("sgd", "mse", **options)
    return model


class Numbers(keras.utils.Sequence):
    def __init__(self, delay=0.0):
        self.delay, self.offset = delay, 0

    def __len__(self):
        return 6

    def __getitem__(self, index):
        time.sleep(self.delay * (index % 2 + 1))
        return index + self.offset, threading.get_ident(), os.getpid()

    def on_epoch_end(self):
        self.offset += 10


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("workers", "processes"), [(1, False), (3, False), (2, hasattr(os, "fork"))])
def test_slow_batches_are_made_elsewhere_and_come_in_order(workers, processes):
    enqueuer = keras.utils.OrderedEnqueuer(Numbers(0.003), processes)
    enqueuer.start(workers, 2)
    batches = list(itertools.islice(enqueuer.get(), 12))
    enqueuer.stop()
    assert [each[0] for each in batches] == [*range(6), *range(10, 16)]
    assert batches[-1][1:] != (threading.get_ident(), os.getpid())
    assert keras.experimental.terminate_keras_multiprocessing_pools() == []


@pytest.mark.parametrize("workers", [0, 1, 4])
def test_fit_takes_no_more_batches_than_it_trains_on(workers):
    counter = itertools.count()
    linear().fit(((X, Y) for _ in counter), steps_per_epoch=3, epochs=2, verbose=0, workers=workers)
    assert next(counter) == 6


def test_a_generators_error_reaches_the_caller_and_its_threads_end():
    def batches():
        yield X, Y
        raise KeyError("no such picture")

    before = threading.active_count()
    with pytest.raises(KeyError, match="no such picture"):
        linear().fit(batches(), steps_per_epoch=3, verbose=0, workers=2)
    assert threading.active_count() == before


def test_data_that_ends_early_gives_the_mean_of_what_there_was():
    model = linear()
    expected = model.evaluate(X, Y + 2, verbose=0)
    assert model.evaluate(iter([(X, Y + 2)] * 2), steps=5, verbose=0) == pytest.approx(expected)
    assert model.fit(iter([(X, Y)] * 3), steps_per_epoch=2, epochs=4, verbose=0).epoch == [0, 1]


def trained_on(*data, **options):
    np.random.seed(0)
    model = linear()
    model.fit(*data, **{"verbose": 0, "epochs": 2, **options})
    return model.get_weights()[0]


def test_other_containers_train_as_arrays_do(tmp_path):
    import pandas

    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = np.concatenate([X[:2], X])
    stored = keras.utils.HDF5Matrix(tmp_path / "data.h5", "x", start=2)
    expected = trained_on(X, 2 * Y, 4)
    for x in (stored, scipy.sparse.coo_matrix(X), pandas.DataFrame(X), X.tolist()):
        np.testing.assert_allclose(trained_on(x, pandas.Series(2 * Y, index=range(10, 0, -1)), 4), expected, 1e-6)


def test_iterators_and_class_weights_work_with_datasets():
    labels, weights = (Y > 1.5).astype(int), {0: 3.0, 1: 0.5}
    expected = trained_on(X, labels, 5, shuffle=False, class_weight=weights)
    data = tf.data.Dataset.from_tensor_slices((X, labels)).batch(5)
    np.testing.assert_allclose(trained_on(data, class_weight=weights), expected, 1e-6)
    iterator = data.repeat().make_one_shot_iterator()
    np.testing.assert_allclose(trained_on(iterator, steps_per_epoch=2, class_weight=weights), expected, 1e-6)


def test_weighted_training_and_plain_validation_do_not_grow_the_graph():
    model = linear(weighted_metrics=["mae"])
    options = {"sample_weight": Y, "validation_data": (X, Y + 1), "verbose": 0}
    history = model.fit(X, Y, **options).history
    assert history["val_loss"] == pytest.approx([1])
    assert model.evaluate(X, Y + 1, sample_weight=np.full(10, 3), verbose=0) == pytest.approx([3, 1])
    tf.get_default_graph().finalize()
    model.fit(X, Y, epochs=2, **options)


def test_another_thread_predicts_with_the_same_weights():
    model, results = linear(), []
    model.set_weights([np.full((3, 1), 2), np.zeros(1)])
    thread = threading.Thread(target=lambda: results.append(model.predict(X)))
    thread.start()
    thread.join()
    np.testing.assert_allclose(results[0][:, 0], 2 * Y, 1e-6)


def test_sparse_inputs_take_scipy_matrices():
    start = keras.Input((3,), batch_size=5, sparse=True)
    model = keras.Model(start, keras.layers.Dense(1, kernel_initializer="ones")(start))
    np.testing.assert_allclose(model.predict(scipy.sparse.csr_matrix(X))[:, 0], Y, 1e-6)


def test_a_call_that_is_built_twice_may_not_make_its_own_layers():
    class Careless(keras.Model):
        def call(self, inputs, training=None):
            return keras.layers.Dense(1)(inputs + 1 if training else inputs)

    with pytest.raises(ValueError, match="Make its layers in __init__"):
        Careless().predict(X)


def test_scikit_learn_searches_over_a_wrapped_model():
    from sklearn.model_selection import GridSearchCV

    def build(scale):
        model = keras.Sequential([keras.layers.Dense(1, kernel_initializer=tf.constant_initializer(scale))])
        model.compile("sgd", "mse")
        return model

    wrapper = keras.wrappers.scikit_learn.KerasRegressor(build, verbose=0)
    search = GridSearchCV(wrapper, {"scale": [0, 1, 2]}, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"scale": 1}
    np.testing.assert_allclose(search.predict(X), Y, 1e-5)


def test_a_generator_may_give_inputs_and_targets_as_a_list():
    expected = trained_on(X, 2 * Y, shuffle=False)
    np.testing.assert_allclose(trained_on(itertools.repeat([X, 2 * Y]), steps_per_epoch=1), expected, 1e-6)
