"""BLAS keeps to one thread in a run, and large products are shared out by their shapes alone."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import stillflow as tf
from stillflow.arrays import blas_threads, numpy_products, sleeping_workers
from stillflow.core import cores

BLAS = threadpoolctl.ThreadpoolController().select(user_api="blas")
needs_control = pytest.mark.skipif(not BLAS.lib_controllers, reason="this BLAS has no setting for its threads")


def setting():
    return min(each.get_num_threads() for each in BLAS.lib_controllers)


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    monkeypatch.setattr(cores, "usable_cores", lambda: 4)
    with BLAS.limit(limits=4):
        yield


def watch(monkeypatch, module, name):
    """Gives BLAS's setting at each call of a function."""
    seen, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: seen.append(setting()) or function(*given))
    return seen


@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int32])
@pytest.mark.parametrize(
    "left, right",
    [
        ((301, 40), (40, 30)),
        ((1, 500), (500, 333)),
        ((5, 9001), (9001, 7)),
        ((2, 3, 9001), (9001, 4)),
        ((2, 9, 30, 20), (9, 20, 30)),
        ((40, 30), (7, 30, 50)),
        ((2, 100, 30), (1, 30, 50)),
        ((0, 700, 30), (1, 30, 700)),
    ],
)
def test_pieces_make_the_whole(monkeypatch, dtype, left, right):
    monkeypatch.setattr(numpy_products, "_SMALLEST_PIECE", 100)
    monkeypatch.setattr(numpy_products, "_LARGEST_PIECE", 200_000)
    a, b = (np.random.default_rng(1).integers(-3, 4, shape).astype(dtype) for shape in (left, right))
    np.testing.assert_array_equal(numpy_products.product(a, b), a @ b, strict=True)


@needs_control
@pytest.mark.parametrize("size, asked, pieces", [(100, 0, 1), (512, 0, 4), (512, 2, 2), (512, 1, 1)])
def test_a_product_takes_the_threads_that_it_may(monkeypatch, size, asked, pieces):
    seen, x = watch(monkeypatch, np, "matmul"), tf.ones([size, size])
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=asked)) as sess:
        assert np.all(sess.run(tf.matmul(x, x)) == size)
    assert seen == [1] * pieces and setting() == 4


@needs_control
def test_the_limits_reach_a_prefetching_thread_and_the_users_own_holds(monkeypatch):
    seen = watch(monkeypatch, np, "matmul")
    squares = tf.data.Dataset.from_tensors(np.ones((512, 512), "f")).map(lambda x: tf.matmul(x, x)).prefetch(1)
    square = squares.make_one_shot_iterator().get_next()
    tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=3)).run(square)
    assert len(seen) == 3
    with BLAS.limit(limits=2):
        tf.Session().run(square)
    assert len(seen) == 3 + 2


@needs_control
def test_convolutions_and_factorizations_are_limited_but_not_py_funcs(monkeypatch):
    products, inverses = watch(monkeypatch, np, "matmul"), watch(monkeypatch, np.linalg, "inv")
    x, filters = tf.ones([2, 16, 16, 32]), tf.ones([3, 3, 32, 32])
    y = tf.nn.conv2d(x, filters, [1, 1, 1, 1], "SAME")
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=2)) as sess:
        assert (
            sess.run([tf.py_func(lambda _: np.int64(setting()), [y], tf.int64), tf.gradients(y, [x, filters])])[0] == 4
        )
        for size in (200, 800):
            sess.run(tf.linalg.inv(tf.eye(size)))
    assert products == [1] * 11 and inverses == [1, 2]


@needs_control
def test_the_setting_returns_after_errors_and_threads():
    a = np.ones((100, 100), "f")
    with pytest.raises(ValueError):
        numpy_products.product(a, a[1:])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: numpy_products.product(a, a), range(400)))
    assert setting() == 4


@needs_control
def test_a_library_that_only_threadpoolctl_finds(monkeypatch):
    direct = blas_threads._openblas
    monkeypatch.setattr(blas_threads, "_openblas", lambda path: None if "_multiarray" in path else direct(path))
    monkeypatch.setattr(blas_threads, "_libraries", blas_threads._libraries.__wrapped__)
    assert blas_threads.limited(1, setting) == 1 and setting() == 4


def test_the_bits_do_not_depend_on_who_takes_a_piece(monkeypatch):
    a = np.random.default_rng(2).standard_normal((40, 50_000), np.float32)
    shared = numpy_products.product(a, a.T)
    monkeypatch.setattr(sleeping_workers, "share", lambda pieces, threads: [each() for each in pieces[::-1]])
    assert np.array_equal(numpy_products.product(a, a.T), shared)


def test_pieces_run_together_and_a_workers_error_reaches_the_caller():
    both, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def piece():
        both.wait()
        if threading.current_thread() is not caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        sleeping_workers.share([piece, piece], 2)


def test_a_small_program_starts_no_thread_and_looks_for_no_library():
    program = (
        "import sys, threading, stillflow as tf; x = tf.ones([8, 8]); tf.Session().run(tf.matmul(x, x));"
        "assert threading.active_count() == 1 and 'threadpoolctl' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
