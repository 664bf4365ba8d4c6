"""Loops that the native engine repeats, with their tensor arrays, stacks and conds, against the NumPy engine."""

import numpy as np
import pytest

import stillflow as tf
from stillflow.engines import profiling

WEIGHTS = np.random.default_rng(0).normal(size=(6, 6)).astype(np.float32) / 3


def cell(state, x):
    return tf.tanh(tf.matmul(state, tf.constant(WEIGHTS)) + x)


def scanned(xs):
    return tf.scan(cell, xs, tf.zeros_like(xs[0]))


def scanned_backwards(xs):
    return tf.scan(cell, xs, tf.zeros_like(xs[0]), reverse=True)


def recurrent(xs):
    lengths = tf.maximum(tf.shape(xs)[0] - tf.range(tf.shape(xs)[1]), 0)
    unit = tf.nn.rnn_cell.GRUCell(5, kernel_initializer=tf.random_normal_initializer(stddev=0.3, seed=1))
    return tf.nn.dynamic_rnn(unit, xs, lengths, dtype=tf.float32, time_major=True)[0]


def subscripted(xs):
    def body(at, state):
        return at + 1, cell(state, xs[at]) * xs[-1 - at, ..., at % 6, None] + xs[:, at % 2][0]

    return tf.while_loop(lambda at, _: at < tf.shape(xs)[0], body, (0, tf.zeros_like(xs[0])))[1]


def branching(xs):
    def body(state, x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: cell(state, x), lambda: state * tf.sigmoid(x))

    return tf.scan(body, xs, tf.ones_like(xs[0]))


def growing_until_enough(xs):
    def body(at, state, total, seen):
        state = cell(state, xs[0])
        return at + 1, state, total + tf.reduce_mean(tf.sigmoid(state)), seen.write(at, state)

    start = (0, xs[-1], 0.0, tf.TensorArray(tf.float32, 0, dynamic_size=True))
    limit = tf.cast(tf.shape(xs)[0], tf.float32)
    return tf.while_loop(lambda at, state, total, seen: total < limit, body, start)[-1].stack()


def reading_what_it_wrote(xs):
    seen = tf.TensorArray(tf.float32, tf.shape(xs)[0] + 1, clear_after_read=False).write(0, xs[0])

    def body(at, seen):
        return at + 1, seen.write(at + 1, cell(seen.read(at), 1.0))

    return tf.while_loop(lambda at, seen: at + 1 < seen.size(), body, (0, seen))[1].stack()


def writing_sometimes(xs):
    def body(at, kept):
        return at + 1, tf.cond(xs[at, 0, 0] > 0, lambda: kept.write(kept.size(), cell(xs[at], 0.0)), lambda: kept)

    start = (0, tf.TensorArray(tf.float32, 1, dynamic_size=True).write(0, xs[0]))
    return tf.stop_gradient(tf.while_loop(lambda at, _: at < tf.shape(xs)[0], body, start)[1].stack()) * xs[0]


def nested(xs):
    def body(state, x):
        return tf.while_loop(lambda at, _: at < 3, lambda at, inner: (at + 1, cell(inner, x)), (0, state))[1]

    return tf.foldl(body, xs, tf.zeros_like(xs[0]))


def nested_scans(xs):
    return tf.foldl(lambda state, x: tf.foldl(cell, tf.stack([x, -x, x * x]), state), xs, tf.zeros_like(xs[0]))


def writing_out_of_order(xs):
    count = tf.shape(xs)[0]

    def body(at, seen):
        return at + 1, seen.write(tf.where(tf.equal(at % 2, 0), at // 2, count - 1 - at // 2), cell(xs[at], 0.0))

    return tf.while_loop(lambda at, _: at < count, body, (0, tf.TensorArray(tf.float32, count)))[1].stack()


def reading_one_element_often(xs):
    rows = tf.TensorArray(tf.float32, tf.shape(xs)[0], clear_after_read=False).unstack(xs)

    def body(at, state):
        return at + 1, cell(state, rows.read(at // 3))

    return tf.while_loop(lambda at, _: at < tf.shape(xs)[0], body, (0, xs[0]))[1]


WHOLLY_NATIVE = [scanned, scanned_backwards, recurrent, branching, growing_until_enough, subscripted]
WHOLLY_NATIVE += [writing_sometimes, nested]


def results(model, shapes):
    with tf.Graph().as_default(), tf.Session() as session:
        xs = tf.placeholder(tf.float32, [None, None, 6])
        y = model(xs)
        fetches = [y, *map(tf.convert_to_tensor, tf.gradients(tf.sin(y), [xs, *tf.trainable_variables()]))]
        session.run(tf.global_variables_initializer())
        return [session.run(fetches, {xs: np.random.default_rng(1).normal(size=(*shape, 6))}) for shape in shapes]


@pytest.mark.parametrize(
    "model", [*WHOLLY_NATIVE, nested_scans, reading_what_it_wrote, writing_out_of_order, reading_one_element_often]
)
def test_values_and_gradients_agree(model, repeated_loops, monkeypatch):
    shapes = [(7, 3), (150, 3), (1, 3), (7, 2), (20, 3), (7, 3)]
    compiled = results(model, shapes)
    assert repeated_loops
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    for ours, theirs in zip(compiled, results(model, shapes), strict=True):
        for got, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-4, strict=True)


@pytest.mark.parametrize("model", WHOLLY_NATIVE)
def test_no_iteration_runs_on_the_host(model, repeated_loops, monkeypatch):
    from stillflow.engines.numpy import interpreter

    iterations, carry_over = [], interpreter.carry_over
    monkeypatch.setattr(interpreter, "carry_over", lambda *args: iterations.append(1) or carry_over(*args))
    results(model, [(200, 3)] * 2)
    # Tracing an inner loop also takes its iterations.
    assert len(iterations) <= (6 if model is nested else 0)


def test_an_iteration_that_returns_to_python_midway_keeps_its_rows(repeated_loops, monkeypatch):
    from stillflow.engines.native import calls

    whole = results(scanned, [(9, 3)])
    monkeypatch.setattr(calls, "_CYCLES_BETWEEN_RETURNS", 20)
    np.testing.assert_equal(results(scanned, [(9, 3)]), whole)


def counting(body, size, **options):
    limit = tf.placeholder(tf.int32, [])
    array = tf.TensorArray(tf.float32, size, element_shape=[2], **options)
    loop = tf.while_loop(lambda at, _: at < limit, lambda at, array: (at + 1, body(at, array)), (0, array))
    return lambda iterations, session=tf.Session(): session.run(loop[1].stack(), {limit: iterations})  # noqa: B008


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda at, array: array.write(at, [1.0, 2.0]), "write to index 40 of a TensorArray of size 40"),
        (lambda at, array: array.write(at % 30, [1.0, 2.0]), "index 0: it was already written"),
        (lambda at, array: array.write(29 - at, [1.0, 2.0]), "write to index -1"),
    ],
)
def test_a_bad_write_raises_the_hosts_error(body, message, repeated_loops):
    run = counting(body, 40)
    assert run(30).sum() == 90
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(50)


@pytest.mark.parametrize(("period", "message"), [(10, "index 0 twice"), (99, "read from index 20")])
def test_a_bad_read_raises_the_hosts_error(period, message, repeated_loops):
    rows, limit = tf.TensorArray(tf.float32, 20).unstack(tf.range(20.0)), tf.placeholder(tf.int32, [])
    loop = tf.while_loop(lambda at, _: at < limit, lambda at, total: (at + 1, total + rows.read(at % period)), (0, 0.0))
    session = tf.Session()
    assert session.run(loop[1], {limit: 10}) == 45
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(loop[1], {limit: 30})


def test_a_branch_not_taken_has_no_effect_and_fails_no_check(repeated_loops):
    odd, table, limit = tf.Variable(0), tf.constant([5, 7]), tf.placeholder(tf.int32, [])

    def body(at, total):
        looked_up = tf.cond(at < 2, lambda: tf.gather(table, at), lambda: 0)
        counted = tf.cond(tf.equal(at % 2, 1), lambda: odd.assign_add(1) * 0, lambda: 0)
        return at + 1, total + looked_up + counted

    loop, session = tf.while_loop(lambda at, _: at < limit, body, (0, 0)), tf.Session()
    session.run(odd.initializer)
    assert session.run(loop, {limit: 100_001}) == (100_001, 12)
    assert session.run(odd) == 50_000


def test_results_of_an_earlier_run_stay_as_they_were(repeated_loops):
    x = tf.placeholder(tf.float32, [None, 2])
    doubled = tf.TensorArray(tf.float32, tf.shape(x)[0])
    loop = tf.while_loop(
        lambda at, _: at < tf.shape(x)[0], lambda at, y: (at + 1, y.write(at, x[at] * 2)), (0, doubled)
    )
    session, last = tf.Session(), loop[1].read(4)
    assert [each.tolist() for each in [session.run(last, {x: np.full((5, 2), n)}) for n in (1, 2)]] == [[2, 2], [4, 4]]


def test_auto_does_not_write_out_a_loop_whose_length_keeps_changing(monkeypatch):
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    monkeypatch.setattr(profiling, "active", profiling.Profile())
    xs, session = tf.placeholder(tf.float32, [None, 3, 6]), tf.Session()
    y = scanned(xs)
    for run in range(400):
        profiling.active.on_numpy.clear()
        session.run(y, {xs: np.ones((20 + run % 50, 3, 6))})
    assert "MatMul" not in {op.type for op in profiling.active.on_numpy}
    assert "its number of iterations keeps changing" in profiling.active.reasons.values()


def growing(kind):
    """A loop that appends to what it carries, and gives that."""
    count, table = tf.placeholder(tf.int32, []), tf.placeholder(tf.float32, [None])

    def body(at, past, tokens, seen):
        row = tf.sin(tf.reduce_mean(past, 1, keepdims=True) + tf.gather(table, at))
        past = tf.concat([past, tf.tile(row, [1, 3 if kind == "by threes" else 1, 1])], 1)
        length = tf.shape(past)[1]
        past = past[:, -100:] if kind == "up to a limit" else past
        tokens = tf.concat([tokens, [length]], 0)
        return at + 1, past, tokens, seen.write(at, tf.reduce_sum(past) if kind != "with rows" else tf.shape(past)[1:])

    seen = tf.TensorArray(tf.int32 if kind == "with rows" else tf.float32, 0, dynamic_size=True)
    shapes = [tf.TensorShape(each) for each in ([], [2, None, 3], [None], None)]
    start = 0, tf.ones([2, 1, 3]), tf.zeros([1 if kind == "of one length" else 4], tf.int32), seen
    _, past, tokens, seen = tf.while_loop(lambda at, *_: at < count, body, start, shapes)
    session = tf.Session()
    return lambda length, rows=999: session.run([past, tokens, seen.stack()], {count: length, table: np.arange(rows)})


@pytest.mark.parametrize("kind", ["by ones", "by threes", "up to a limit", "of one length", "with rows"])
def test_values_that_grow_agree(kind, repeated_loops, monkeypatch):
    lengths = [300, 5, 700, 129, 1]
    compiled = list(map(growing(kind), lengths))
    assert any(form.program.advances for form in repeated_loops) or kind == "up to a limit"
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    for ours, theirs in zip(compiled, map(growing(kind), lengths)):
        for got, expected in zip(ours, theirs):
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-3, strict=True)


def test_a_failed_check_in_a_growing_loop_names_its_index(repeated_loops):
    with pytest.raises(tf.errors.InvalidArgumentError, match="200 is not in"):
        growing("by ones")(300, rows=200)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_halves_are_carried_stacked_and_trained(dtype, repeated_loops, monkeypatch):
    xs, scale = tf.placeholder(dtype, [None, 5]), tf.Variable(tf.fill([5], tf.constant(0.5, dtype)))
    states = tf.scan(lambda state, x: tf.tanh(state * scale + x), xs, tf.zeros([5], dtype))
    step, histories = scale.assign_sub(tf.gradients(states, scale)[0] / 64), []
    for engine in ("native", "numpy"):
        monkeypatch.setenv("STILLFLOW_ENGINE", engine)
        with tf.Session() as session:
            session.run(scale.initializer)
            histories.append([session.run([states, step], {xs: np.eye(length, 5)}) for length in (6, 9, 7)])
    assert len(repeated_loops) >= 2
    for ours, theirs in zip(*(sum(each, []) for each in histories)):  # noqa: RUF017
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), atol=0.02)
