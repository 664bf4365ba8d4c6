"""Closing a session frees its variables, whatever else is going on."""

import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stillflow as tf


@pytest.mark.parametrize("engine, width", [("auto", 1024), ("numpy", 1024), ("native", 3072)])
def test_memory_comes_back_without_the_automatic_collector(engine, width, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", engine)
    x, weight = tf.placeholder(tf.float32, [16, width]), tf.Variable(tf.ones([width, width]))
    y, feed = tf.matmul(x, weight), {x: np.ones((16, width), "f")}

    def serve():
        with tf.Session() as sess:
            sess.run(weight.initializer)
            sess.run(y, feed)
        return sess

    serve()
    gc.disable()
    tracemalloc.start()
    try:
        sess = serve()
        assert tracemalloc.get_traced_memory()[0] < width * width
    finally:
        tracemalloc.stop()
        gc.enable()
    with pytest.raises(RuntimeError, match="closed"):
        sess.run(y, feed)


def test_a_run_in_flight_is_cancelled(engine):
    weight, reached, closed = tf.Variable(tf.ones([64, 64])), threading.Event(), threading.Event()

    def pause():
        reached.set()
        closed.wait(60)

    with tf.control_dependencies([tf.py_func(pause, [], [])]):
        y = tf.matmul(weight.read_value(), weight.read_value())
    with tf.Session() as sess, ThreadPoolExecutor(1) as other:
        sess.run(weight.initializer)
        running = other.submit(sess.run, y)
        reached.wait(60)
        sess.close()
        closed.set()
        with pytest.raises(tf.errors.CancelledError):
            running.result(60)


def test_closing_under_busy_threads(engine):
    x, weight = tf.placeholder(tf.float32, [64, 64]), tf.Variable(tf.ones([64, 64]))
    y, feed = tf.matmul(x, weight), {x: np.ones((64, 64), "f")}
    train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))

    def keep_running(sess, fetch, warm):
        with pytest.raises((tf.errors.CancelledError, RuntimeError), match="closed"):
            while True:
                sess.run(fetch, feed)
                warm.set()

    for _ in range(10):
        with ThreadPoolExecutor(2) as others, tf.Session() as sess:
            sess.run(weight.initializer)
            warm = [threading.Event(), threading.Event()]
            running = [others.submit(keep_running, sess, *each) for each in zip((y, train), warm)]
            assert all(each.wait(60) for each in warm)
        for each in running:
            each.result(60)
