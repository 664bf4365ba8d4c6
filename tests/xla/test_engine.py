"""The xla engine against the NumPy one, on whatever device JAX has."""

import numpy as np
import pytest
from primitives import trace

import stillflow as tf
from stillflow.arrays.cell import Cell
from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Window

jax = pytest.importorskip("jax", reason="needs stillflow[xla]")

from stillflow.engines.xla import backend, loops, program  # noqa: E402
from stillflow.engines.xla.jax_arrays import settings  # noqa: E402


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    """The text of each program that is compiled."""
    monkeypatch.setenv("STILLFLOW_ENGINE", "xla")
    texts, original = [], program.Program._compile

    def noting(*args):
        executable = original(*args)
        texts.append(executable.as_text())
        return executable

    monkeypatch.setattr(program.Program, "_compile", noting)
    return texts


def assert_agree(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(np.array(ours), theirs, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(np.array(ours), theirs, strict=True)


def compare_primitives(function, *arrays):
    with settings(), np.errstate(all="ignore"):
        compiled = backend.XlaBackend(tf.Session().resources).compile(trace(function, arrays)[0])
        assert_agree(compiled.start(arrays, [])(), function(NUMPY, *arrays))


def compare_runs(monkeypatch, fetches, feeds):
    histories = []
    for engine in ("numpy", "xla"):
        monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            monkeypatch.setenv("STILLFLOW_ENGINE", engine)
            histories.append([value for feed in feeds for value in session.run(fetches, feed) if value is not None])
            monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
            histories[-1] += session.run([tf.convert_to_tensor(each) for each in tf.global_variables()])
    assert_agree(histories[1], histories[0])


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
def test_arithmetic_on_special_values(dtype):
    values = [0.0, 1, -1, 0.5, 7.5, -3, np.inf, -np.inf, np.nan] if dtype == np.float32 else [0, 1, -1, 7, -7, 3, 70]
    names = ["subtract", "floor_divide", "mod", "fmod", "maximum", "less_equal"]
    names += ["power", "arctan2"] if dtype == np.float32 else ["left_shift", "right_shift"]

    def function(xp, x):
        others = [xp.sign(x), xp.argmax(x, 0), x * xp.cast(x < 1, dtype)]
        return [getattr(xp, name)(x[:, None], x) for name in names] + others

    compare_primitives(function, np.array(values).astype(dtype))


def test_indexing_and_samples():
    def function(xp, x, indices, stream):
        return [
            *(xp.scatter(x[:4], indices, x[::-1], combine) for combine in ("replace", "add", "minimum")),
            xp.first_occurrences(indices),
            xp.embed(x[1:3, None, -1], (5, 2), (slice(3, None, -2), slice(1)), 7),
            *(xp.sample(name, stream, (3, 5), kind) for name in ("uniform", "normal") for kind in ("f4", "f8")),
            xp.sample("bits", stream, (3,), "u8"),
        ]

    x, stream = np.random.default_rng(0).normal(size=(6, 3)), np.array([2**40 + 7, 2**35 + 11, 2**32 - 3], np.uint64)
    compare_primitives(function, x, np.array([3, 0, 3, 1, 0, 3]), stream)


def test_windows():
    window = Window((3, 2), (2, 1), (1, 2), ((1, 0), (0, 1)))
    plain = window._replace(dilations=(1, 1))

    def function(xp, x, filters):
        y, z, pooled = xp.conv(x, filters, window), xp.depthwise(x, filters[..., 0], window), xp.max_pool(x, plain)
        return [
            xp.conv_input_grad(y, filters, window, x.shape),
            xp.conv_filter_grad(x, y, window),
            xp.depthwise_input_grad(z, filters[..., 0], window, x.shape),
            xp.depthwise_filter_grad(x, z, window),
            xp.max_pool_grad(x, pooled, pooled + 1, plain),
        ]

    random = np.random.default_rng(0)
    compare_primitives(function, random.integers(4, size=(2, 7, 6, 3)).astype("f4"), random.random((3, 2, 3, 4), "f4"))


def test_a_recurrent_step_is_one_program_of_two_scans(monkeypatch, programs):
    x, lengths = tf.placeholder(tf.float32, [3, 20, 4]), tf.placeholder(tf.int32, [3])
    tf.set_random_seed(1)
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.BasicLSTMCell(5), output_keep_prob=0.7)
    outputs, state = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_mean(tf.square(outputs - 1)))
    random = np.random.default_rng(0)
    feeds = [{x: random.normal(size=x.shape), lengths: each} for each in ([18, 2, 7], [1, 18, 9])]
    compare_runs(monkeypatch, [outputs, state.c, step], feeds)
    (text,) = programs
    assert text.count(" while(") >= 2
    assert text.count(" dot(") < 18
    assert "input_output_alias" in text


def test_conds_in_a_loop_are_decided_on_the_device(monkeypatch, programs):
    x, count, table = tf.placeholder(tf.float32, [8]), tf.Variable(0), tf.constant([1.0, 2, 3])

    def positive(total, each):
        with tf.control_dependencies([count.assign_add(1)]):
            return total + tf.gather(table, tf.cast(each, tf.int32))

    sums = tf.scan(lambda total, each: tf.cond(each >= 0, lambda: positive(total, each), lambda: total / 2), x, 0.0)
    compare_runs(monkeypatch, [sums], [{x: [1, -5, 2, 0, -9, -1, 2, 1]}, {x: [-4, 1, 1, -2, 0, 0, -7, 2]}])
    assert len(programs) == 1


def test_a_loop_of_unknown_length_repeats_on_the_device(monkeypatch):
    start, peak, runs = tf.placeholder(tf.int64, []), tf.Variable(np.int64(0)), []
    original = loops._Form.run
    monkeypatch.setattr(loops._Form, "run", lambda *args: runs.append(1) or original(*args))

    def collatz(n, steps):
        with tf.control_dependencies([peak.assign(tf.maximum(peak, n))]):
            return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), steps + 1

    _, steps = tf.while_loop(lambda n, _: tf.cast(n, tf.float64) > 1, collatz, [start, 0])
    compare_runs(monkeypatch, [steps], [{start: 27}, {start: 9780657630}])
    assert len(runs) == 3


def test_variables_stay_on_the_device_and_survive_a_failed_check(tmp_path):
    table, bias, ids = tf.Variable(np.zeros((4, 2))), tf.Variable([1, 2]), tf.placeholder(tf.int32, [2])
    step = [tf.scatter_add(table, ids, np.ones((2, 2))).op, bias.assign_add([1, 1]).op]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        before = session.run(table)
        session.run(step, {ids: [1, 1]})
        cells = [each for each in session.resources._state.values() if type(each) is Cell]
        assert [isinstance(cell.value, jax.Array) for cell in cells] == [True, True]
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = -1 is not in \[0, 4\)"):
            session.run(step[0], {ids: [2, -1]})
        session.run(step, {ids: [0, 1]})
        path = tf.train.Saver().save(session, str(tmp_path / "model"))
    assert not before.any()
    assert tf.train.load_variable(path, table.op.name)[:, 0].tolist() == [1, 3, 0, 0]
    assert tf.train.load_variable(path, bias.op.name).tolist() == [3, 4]
    assert not jax.config.jax_enable_x64


def test_towers_and_host_ops_between_segments(monkeypatch, programs):
    x, weights, grads = tf.placeholder(tf.float32, [4, 2]), tf.Variable([[1.0], [2.0]]), []
    for index, part in enumerate(tf.split(x, 2)):
        with tf.device(f"/gpu:{index}"):
            grads += tf.gradients(tf.square(tf.matmul(part, weights)), weights)
    mean = tf.py_func(lambda a, b: (a + b) / 2 * (type(a) is np.ndarray), grads, tf.float32)
    compare_runs(monkeypatch, [weights.assign_sub(0.1 * mean)], [{x: np.arange(8).reshape(4, 2) / 8}] * 2)
    assert len(programs) == 2
