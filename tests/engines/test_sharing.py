"""What a session's programs and threads share in the native engine."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stillflow as tf
from stillflow.engines.native.backend import NativeBackend
from stillflow.engines.native.program import Program
from stillflow.engines.native.runtime import pool
from stillflow.jit import compiler

WEIGHT_BYTES = 4 << 20


@pytest.fixture
def model(monkeypatch):
    """Gives one element of a product, for a number of rows."""
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    x, weights = tf.placeholder(tf.float32, [None, 1024]), tf.Variable(tf.ones([1024, 1024]))
    y, session = tf.reduce_max(tf.cumsum(tf.matmul(x, weights), 1)), tf.Session()
    session.run(weights.initializer)
    return lambda rows: session.run(y, {x: np.ones((rows, 1024), np.float32)})


def growth(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_programs_for_other_shapes_share_the_packed_weights(model, monkeypatch):
    monkeypatch.setattr(NativeBackend, "has_symbols", False)
    model(100)
    assert growth(lambda: [model(rows) for rows in range(99, 93, -1)]) < WEIGHT_BYTES


def test_a_thread_keeps_no_scratch_of_its_own(model):
    model(1024)
    barrier, in_turn = threading.Barrier(6), threading.Lock()

    def work(_):
        barrier.wait()
        with in_turn:
            model(1024)

    with ThreadPoolExecutor(6) as threads:
        assert growth(lambda: list(threads.map(work, range(6)))) < WEIGHT_BYTES


@pytest.mark.parametrize(("owner", "method"), [(Program, "_finish"), (NativeBackend, "compile")])
def test_a_reader_does_not_wait_for_another_that_runs_or_compiles(owner, method, model, monkeypatch):
    model(3)
    original, entered, released = getattr(owner, method), threading.Event(), threading.Event()

    def held(*arguments):
        if threading.current_thread() is not threading.main_thread():
            entered.set()
            assert released.wait(60)
        return original(*arguments)

    monkeypatch.setattr(owner, method, held)
    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(model, 5)
        assert entered.wait(60)
        assert [model(3), model(7)] == [1 << 20] * 2
        released.set()
        assert other.result() == 1 << 20


@pytest.mark.parametrize(("module", "kind"), [(pool, "Pool"), (compiler, "Compiler")])
def test_threads_that_ask_first_at_once_get_one(module, kind, monkeypatch):
    barrier = threading.Barrier(2)
    monkeypatch.setattr(module, f"_{kind.lower()}s", {})
    monkeypatch.setattr(module, kind, lambda target: [barrier.wait(60)])
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(getattr(module, f"{kind.lower()}_for"), ["a target"] * 2)
    assert first is second
