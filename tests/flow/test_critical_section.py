"""Critical sections across threads."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import stillflow as tf


def test_threads_lose_no_update():
    with tf.Graph().as_default(), tf.Session() as session, ThreadPoolExecutor(4) as pool:
        count = tf.Variable(0, use_resource=True)

        def slowly(x):
            time.sleep(0.001)
            return x

        bump = tf.CriticalSection().execute(
            lambda: count.assign(tf.py_func(slowly, [count + 1], tf.int32), read_value=False)
        )
        session.run(count.initializer)
        list(pool.map(session.run, [bump] * 40))
        assert session.run(count) == 40


def test_a_failed_run_releases_the_lock():
    with tf.Graph().as_default(), tf.Session() as session, ThreadPoolExecutor(1) as pool:
        x = tf.placeholder(tf.float32, [])
        checked = tf.CriticalSection().execute(lambda: tf.check_numerics(x, "x"))
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(checked, {x: float("nan")})
        assert pool.submit(session.run, checked, {x: 1}, tf.RunOptions(timeout_in_ms=5000)).result() == 1
