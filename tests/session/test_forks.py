"""A child that is forked beside a running thread can use the session, and sees whole steps."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

import stillflow as tf
from stillflow.core import forks
from stillflow.core.garbage import collection_paused

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


def holds_in_child(check):
    child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def repeating(action):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def inside(context):
    """Keeps another thread inside a `with` block."""
    entered, stop = threading.Event(), threading.Event()

    def stay():
        with context:
            entered.set()
            stop.wait()

    thread = threading.Thread(target=stay)
    thread.start()
    entered.wait()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_beside_a_training_thread(engine):
    first, second = (tf.Variable(tf.zeros([300, 300])) for _ in range(2))
    with tf.control_dependencies([first.assign_add(tf.ones([300, 300]))]):
        pause = tf.py_func(lambda: time.sleep(0.003), [], [])
    with tf.control_dependencies([pause]):
        step = second.assign_add(tf.ones([300, 300])).op

    def is_whole():
        before = sess.run([first, second])
        sess.run(step)
        return np.array_equal(*before) and np.array_equal(sess.run(second), before[0] + 1)

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        with repeating(lambda: sess.run(step)):
            assert all(holds_in_child(is_whole) for _ in range(6))
        assert is_whole()


FORKS_WHILE_COMPILING = """
import os, threading, time, stillflow as tf
from stillflow.core import forks
from stillflow.jit import object_cache
forks.PATIENCE_SECONDS = 1e9
v, compiling, store = tf.Variable(tf.ones([64, 64])), threading.Event(), object_cache.store
object_cache.store = lambda *given: (compiling.set(), time.sleep(0.05), store(*given))
step, sess = v.assign(tf.tanh(tf.matmul(v, v))), tf.Session()
threading.Thread(target=lambda: (sess.run(v.initializer), sess.run(step))).start()
compiling.wait()
for _ in range(3):
    if not os.fork():
        sess.run(v.initializer)
        os._exit(int(sess.run(step).min() < 0.99))
    assert os.wait()[1] == 0
"""


def test_beside_a_thread_that_compiles(tmp_path):
    settings = {**os.environ, "STILLFLOW_ENGINE": "native", "STILLFLOW_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", FORKS_WHILE_COMPILING], env=settings, check=True, timeout=120)


def test_beside_products_without_variables(engine):
    x = tf.placeholder(tf.float32, [400, 400])
    y, feed = tf.matmul(x, x), {x: np.ones((400, 400), "f")}
    with tf.Session() as sess:
        sess.run(y, feed)
        with repeating(lambda: sess.run(y, feed)):
            assert all(holds_in_child(lambda: np.all(sess.run(y, feed) == 400)) for _ in range(4))


def test_beside_a_thread_that_never_lets_go(monkeypatch):
    monkeypatch.setattr(forks, "PATIENCE_SECONDS", 0.01)
    v = tf.Variable(3)
    with tf.Session() as sess:
        sess.run(v.initializer)
        with inside(sess.resources.lock):
            assert holds_in_child(lambda: sess.run(v.assign_add(1)) == 4)


def test_from_a_py_func_in_a_step(engine):
    v = tf.Variable(3)
    with tf.control_dependencies([v.assign_add(1)]):
        answer = tf.py_func(lambda: holds_in_child(lambda: sess.run(v) == 4), [], tf.bool)
    with tf.Session() as sess:
        sess.run(v.initializer)
        assert sess.run(answer)


def test_the_collector_is_on_in_the_child():
    with inside(collection_paused()):
        assert holds_in_child(gc.isenabled)
