"""What Stillflow promises of variables beyond TensorFlow's recorded answers."""

import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf


def started():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def test_a_chain_of_initial_values_needs_no_order():
    chain = [tf.Variable(tf.random_normal([]))]
    for link in range(6):
        chain.append(tf.Variable((chain[-1].initialized_value() if link % 2 else chain[-1]) + 1))
    values = started().run(chain)
    np.testing.assert_allclose(np.diff(values), 1, atol=1e-5)


def test_a_deep_initial_value_does_not_recurse():
    value = tf.Variable(0) + 0
    for _ in range(2000):
        value += 1
    deep = tf.Variable(value)
    assert started().run(deep) == 2000


def test_an_error_names_the_line_that_made_the_variable_and_near_names():
    tf.get_variable("weights", [1])
    with pytest.raises(ValueError, match=r'already exists.*test_variables.py.*get_variable\("weights"'):
        tf.get_variable("weights", [1])
    with tf.variable_scope("", reuse=True), pytest.raises(ValueError, match="Did you mean 'weights'"):
        tf.get_variable("weight")


def test_a_fetched_value_does_not_change_with_the_variable():
    v = tf.Variable(np.zeros((2, 2)))
    session = started()
    before = session.run(v)
    session.run(tf.scatter_add(v, [0], [[1.0, 1.0]]))
    assert not before.any()


def test_threads_lose_no_update_and_share_no_random_number():
    v, drawn = tf.Variable(0), []
    fetches, session = [v.assign_add(1), tf.random_uniform([], dtype=tf.float64, seed=1)], started()
    threads = [
        threading.Thread(target=lambda: drawn.extend([session.run(fetches)[1] for _ in range(100)])) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert session.run(v) == len(set(drawn)) == 400


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("kind", ["GradientDescent", "Adagrad", "RMSProp", "Ftrl"])
def test_a_sparse_step_does_not_copy_the_table(kind, resource):
    table, rows = tf.Variable(tf.ones([50_000, 16]), use_resource=resource), tf.placeholder(tf.int32, [3])
    step = getattr(tf.train, kind + "Optimizer")(0.1).minimize(tf.reduce_sum(tf.gather(table, rows) ** 2))
    session = started()
    session.run(step, {rows: [1, 5, 1]})
    tracemalloc.start()
    try:
        session.run(step, {rows: [1, 5, 1]})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1_000_000
    assert np.flatnonzero(session.run(table)[:, 0] != 1).tolist() == [1, 5]


@given(st.lists(st.builds(slice, *[st.none() | st.integers(-4, 4)] * 2, st.sampled_from([1, 2, -1])), max_size=2))
def test_assigning_to_a_slice_agrees_with_numpy(key):
    expected, key = np.arange(12.0).reshape(3, 4), (*key, ...)
    with tf.Graph().as_default():
        v = tf.Variable(expected.copy())
        expected[key] = -expected[key] - 1
        np.testing.assert_array_equal(started().run(v[key].assign(expected[key])), expected)


@pytest.mark.parametrize("resource", [False, True])
def test_scipy_finds_a_constrained_minimum(resource):
    v, target = tf.Variable([7.0, 7.0], use_resource=resource), tf.placeholder(tf.float32, [2])
    loss, seen = tf.reduce_sum((v - target) ** 2), []
    bounded = tf.contrib.opt.ScipyOptimizerInterface(loss, var_to_bounds={v: (2, np.inf)}, options={"maxiter": 50})
    on_a_line = tf.contrib.opt.ScipyOptimizerInterface(loss, equalities=[v[0] - v[1]], method="SLSQP")
    session = started()
    bounded.minimize(session, {target: [1, 3]}, [loss], loss_callback=seen.append)
    np.testing.assert_allclose([seen[0], min(seen), *session.run(v)], [52, 1, 2, 3], atol=1e-4)
    on_a_line.minimize(session, {target: [1, 4]})
    np.testing.assert_allclose(session.run(v), [2.5, 2.5], atol=1e-3)


def test_hyperparameters_as_people_type_them():
    given = tf.contrib.training.HParams(rate=0.1, on=False, sizes=[1])
    assert given.parse(" rate = 2 , on=TRUE ,sizes=[3, 4] ,\r\n").values() == {"rate": 2, "on": True, "sizes": [3, 4]}
    with pytest.raises(ValueError, match="'on'"):
        given.override_from_dict({"rate": 5.0, "on": "maybe"})
    assert given.rate == 2
