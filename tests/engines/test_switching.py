"""What is compiled, and when; and that compiled steps keep a session's promises."""

import os
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import stillflow as tf
from stillflow.core.function import Function
from stillflow.engines import profiling


@pytest.fixture
def profile(monkeypatch):
    monkeypatch.setattr(profiling, "active", profiling.Profile())
    return profiling.active


@pytest.fixture
def native(monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")


def regression(rows=None):
    x, weights = tf.placeholder(tf.float32, [rows, 40]), tf.Variable(tf.ones([40, 24]) / 40)
    loss = tf.reduce_mean(tf.square(tf.tanh(tf.matmul(x, weights)) - 0.5))
    step, session = tf.train.AdamOptimizer().minimize(loss), tf.Session()
    session.run(tf.global_variables_initializer())
    return lambda rows: session.run([loss, step], {x: np.ones((rows, 40))})[0]


def runs_of(profile):
    return max(profile.steps.values(), key=lambda step: step.runs.total()).runs


def run_python(source, **environment):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True, timeout=120
    ).stdout


def test_auto_compiles_only_a_hot_step(profile, monkeypatch):
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    step = regression()
    losses = [step(64) for _ in range(20)]
    assert runs_of(profile) == {"NumPy": 20}
    losses += [step(64) for _ in range(3000)]
    assert runs_of(profile)["compiled"] > 500
    assert losses[-1] < losses[0] / 1000


@pytest.mark.parametrize(
    "costly",
    [
        lambda x: tf.nn.top_k(x, 3).values,
        lambda x: tf.multinomial(x, 1),
        lambda x: tf.sparse.sparse_dense_matmul(tf.SparseTensor([[0, 1]] * 1000, tf.ones(1000), [1, 1000]), x),
    ],
)
def test_auto_counts_the_work_behind_a_small_result(costly, profile, monkeypatch):
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    x, fed = tf.placeholder(tf.float32, [1000, 1000]), np.ones((1000, 1000), np.float32)
    result = costly(x)
    with tf.Session() as session:
        for _ in range(20):
            session.run(result, {x: fed})
    assert runs_of(profile)["compiled"] > 10


def test_sparse_feeds_of_every_size_share_a_program(profile, monkeypatch):
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    edges, nodes = tf.sparse_placeholder(tf.float32), tf.placeholder(tf.float32, [None, 96])
    product = tf.sparse.sparse_dense_matmul(edges, nodes)
    with tf.Session() as session:
        for n in range(1000, 1030):
            fed = tf.SparseTensorValue(np.arange(40 * n).reshape(-1, 2) // 40, np.ones(20 * n), [n, n])
            np.testing.assert_array_equal(session.run(product, {edges: fed, nodes: np.ones((n, 96))}), 20)
    assert runs_of(profile)["compiled"] > 20


def test_varying_lengths_compile_the_loops_body(native, profile):
    xs, weights = tf.placeholder(tf.float32, [None, 4, 8]), np.eye(8, dtype=np.float32) / 2
    total = tf.foldl(lambda state, x: tf.tanh(tf.matmul(state, weights)) + x, xs, tf.zeros([4, 8]))
    with tf.Session() as session:
        expected = np.zeros((4, 8))
        for length in range(1, 30):
            expected = np.tanh(expected / 2) + 1
            profile.on_numpy.clear()
            np.testing.assert_allclose(session.run(total, {xs: np.ones((length, 4, 8))}), expected, rtol=1e-5)
    assert "MatMul" not in {op.type for op in profile.on_numpy}


@pytest.mark.parametrize("engine_name", ["auto", "native"])
def test_a_long_loop_repeats_in_native_code(engine_name, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", engine_name)
    limit, count, session = tf.placeholder(tf.float64, []), tf.Variable(0), tf.Session()

    def body(terms, total):
        with tf.control_dependencies([count.assign_add(1)]):
            return terms + 1, total + 1 / (terms + 1)

    terms, _ = tf.while_loop(lambda _, total: total < limit, body, [np.float64(0), np.float64(0)])
    session.run(count.initializer)
    # The first partial sums of the harmonic series that reach 18 and 3.
    assert [session.run(terms, {limit: each}) for each in (18, 3)] == [36865412, 11]
    assert session.run(count) == 36865412 + 11


def test_a_failed_check_in_a_repeating_loop_names_its_index(native):
    table = tf.placeholder(tf.float32, [500])
    loop = tf.while_loop(
        lambda _, total: total >= 0, lambda at, total: (at + 1, total + tf.gather(table, at)), (0, 0.0)
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="500 is not in"):
        tf.Session().run(loop, {table: np.ones(500)})


def test_a_slice_at_a_random_place_is_compiled(native, profile):
    corner, session = tf.random_crop(tf.reshape(tf.range(100.0), [10, 10]), [2, 3], seed=1), tf.Session()
    crops = [session.run(corner) for _ in range(30)]
    assert not profile.on_numpy
    assert {str((each - each[0, 0]).tolist()) for each in crops} == {"[[0.0, 1.0, 2.0], [10.0, 11.0, 12.0]]"}
    assert len({each[0, 0] for each in crops}) > 10


def test_a_sum_that_picks_a_branch_is_also_computed_in_parts(native):
    x, session = tf.placeholder(tf.float32, [1 << 14]), tf.Session()
    total = tf.reduce_sum(x)
    y = tf.cond(total > 0, lambda: total, lambda: 2 * total)
    assert [session.run(y, {x: np.full(1 << 14, each)}) / (1 << 14) for each in (1, -1, 3, -3)] == [1, -2, 3, -6]


def test_host_ops_run_between_compiled_segments(native, profile):
    x = tf.placeholder(tf.float32, [3])
    y = tf.exp(tf.py_func(np.sort, [x * 2], tf.float32))
    np.testing.assert_allclose(tf.Session().run(y, {x: [1, 0, -1]}), np.exp([-2, 0, 2]), rtol=1e-6)
    assert {op.type for op in profile.on_numpy} == {"PyFunc"}


def test_a_bad_index_raises_tensorflows_error_and_changes_nothing(native):
    table, ids = tf.Variable(np.ones((4, 2), np.float32)), tf.placeholder(tf.int32, [2])
    step, session = tf.train.GradientDescentOptimizer(1).minimize(tf.reduce_sum(tf.gather(table, ids))), tf.Session()
    session.run(table.initializer)
    session.run(step, {ids: [0, 0]})
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = 4 is not in \[0, 4\)"):
        session.run(step, {ids: [1, 4]})
    assert session.run(table)[:, 0].tolist() == [-1, 1, 1, 1]


def test_packed_weights_follow_their_variable(native):
    x, weights, session = tf.placeholder(tf.float32, [1, 64]), tf.Variable(tf.ones([64, 200])), tf.Session()
    y, double, seen = tf.matmul(x, weights * 3), weights.assign_add(weights), []
    for change in (
        weights.initializer,
        double,
        double,
        weights.initializer,
        tf.scatter_add(weights, [0], tf.ones([1, 200])),
    ):
        session.run(change)
        seen += [session.run(y, {x: np.ones((1, 64))})[0, -1] for _ in range(2)]
    assert seen == [192, 192, 384, 384, 768, 768, 192, 192, 195, 195]


def test_a_repeated_call_notices_every_difference(native):
    x, unused, weight, session = (
        tf.placeholder(tf.float32),
        tf.placeholder(tf.int32, []),
        tf.Variable(2.0),
        tf.Session(),
    )
    fetches, square = [x * weight, tf.reduce_sum(x)], np.arange(4, dtype=np.float32).reshape(2, 2)
    session.run(weight.initializer)
    for value, factor in [(square, 2), (square.T, 2), (square.astype(float), 2), (square[0], 2), (square[0], 5)]:
        if factor != 2:
            weight.load(factor, session)
        runs = [session.run(fetches, {unused: np.array(0, np.int32), x: value}) for _ in range(4)]
        assert all(product.tolist() == (value * factor).tolist() for product, _ in runs)
        assert [type(total) for _, total in runs] == [np.float32] * 4
        assert len({id(product) for product, _ in runs}) == 4


def test_a_compiled_function_may_be_passed_an_object_that_it_does_not_use(native):
    with tf.Graph().as_default() as graph:
        handle, x = tf.placeholder(tf.variant), tf.placeholder(tf.float32)
        function = Function("doubled", graph, [handle, x], [x * 2], [])
    run = tf.Session().resources.runner(function)
    assert [run(object(), np.array(value, np.float32)) for value in (1, 2, 3)] == [[2], [4], [6]]


def test_fetched_and_fed_arrays_are_the_callers(native):
    value, variable, session = tf.placeholder(tf.float32, [3]), tf.Variable(tf.zeros([3])), tf.Session()
    fed = np.ones(3, np.float32)
    session.run(variable.assign(value), {value: fed})
    grow = variable.assign_add(value)
    first, second = (session.run(grow, {value: fed}) for _ in range(2))
    second += 10
    assert [each[0] for each in (fed, first, session.run(variable))] == [1, 2, 3]


def test_threads_get_their_own_answers_and_lose_no_update(native):
    x, total, session = tf.placeholder(tf.float32, [300, 300]), tf.Variable(tf.zeros([300, 300])), tf.Session()
    fetches, answers = [tf.reduce_max(x * 2), total.assign_add(x).op], {}
    session.run(total.initializer)

    def work(number):
        answers[number] = {session.run(fetches, {x: np.full((300, 300), number)})[0] for _ in range(50)}

    threads = [threading.Thread(target=work, args=(number,)) for number in (1, 2, 3)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert answers == {1: {2}, 2: {4}, 3: {6}}
    assert (session.run(total) == 300).all()


def test_denormals_are_flushed_in_a_step_only(native):
    x, tiny = tf.placeholder(tf.float32, [100_000]), np.full(100_000, 1e-30, np.float32)
    assert not tf.Session().run(tf.tanh(x) * 1e-10, {x: tiny}).any()
    assert (tiny * np.float32(1e-10)).all()


PRODUCT = """
    import hashlib, os, numpy as np, stillflow as tf
    x = tf.placeholder(tf.float32, [300, 300])
    y, session = tf.reduce_sum(tf.tanh(tf.matmul(x, x)), 0), tf.Session()
    def digest():
        return hashlib.md5(session.run(y, {x: np.random.default_rng(0).normal(size=(300, 300))})).hexdigest()
    print(digest(), flush=True)
"""


def test_a_damaged_or_unusable_cache_costs_only_time(native, tmp_path):
    first = run_python(PRODUCT, STILLFLOW_CACHE=str(tmp_path))
    files = list((tmp_path / "kernels").iterdir())
    assert files
    for number, file in enumerate(files):
        file.write_bytes(file.read_bytes()[: 200 * number] + b"damage")
    assert run_python(PRODUCT, STILLFLOW_CACHE=str(tmp_path)) == first
    assert run_python(PRODUCT, STILLFLOW_CACHE=str(files[0])) == first


def test_the_pool_survives_a_fork(native):
    forking = """
    child = os.fork()
    if child:
        os.waitpid(child, 0)
    print(digest(), flush=True)
    """
    digests = run_python(PRODUCT + forking).split()
    assert digests == [digests[0]] * 3


def test_a_small_program_loads_nothing_heavy():
    source = """
    import sys, stillflow as tf
    x = tf.Variable(2.0)
    step, session = tf.train.GradientDescentOptimizer(0.25).minimize(x * x), tf.Session()
    session.run(tf.global_variables_initializer())
    session.run(step)
    print(session.run(x), *{"llvmlite", "google", "scipy", "PIL", "absl", "jax"}.intersection(sys.modules))
    """
    assert run_python(source, STILLFLOW_ENGINE="auto") == "1.0\n"
