"""Ctrl-C leaves whole steps, and still ends what would never end."""

import signal

import numpy as np
import pytest

import stillflow as tf
from stillflow.arrays.cell import Cell
from stillflow.core import interrupts


@pytest.fixture(autouse=True)
def default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert not interrupts.holding
    signal.signal(signal.SIGINT, before)


def press():
    signal.raise_signal(signal.SIGINT)


def after(earlier, build):
    with tf.control_dependencies([earlier]):
        return build()


def step_around(middle, use_resource=False):
    """Two counters, and a step that calls `middle` between their updates."""
    counters = [tf.Variable(0, use_resource=use_resource) for _ in range(2)]
    called = after(counters[0].assign_add(1), lambda: tf.py_func(middle, [], []))
    return counters, after(called, lambda: counters[1].assign_add(1).op)


def started():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("way", ["plain", "traced", "partial"])
def test_a_step_that_has_written_runs_to_its_end(engine, use_resource, way):
    counters, step = step_around(press, use_resource)
    with started() as sess:
        for count in (1, 2, 3):
            with pytest.raises(KeyboardInterrupt):
                if way == "partial":
                    sess.partial_run(sess.partial_run_setup([step]), step)
                elif way == "traced":
                    sess.run(step, None, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), tf.RunMetadata())
                else:
                    sess.run(step)
            assert sess.run(counters) == [count, count]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_writes_in_a_loop_and_a_cond_count_too(engine):
    first, second = tf.Variable(0, use_resource=True), tf.Variable(0)

    def body(i):
        return after(tf.cond(i < 5, lambda: first.assign_add(1), lambda: i), lambda: i + 1)

    called = after(tf.while_loop(lambda i: i < 3, body, [0]), lambda: tf.py_func(press, [], []))
    with started() as sess:
        with pytest.raises(KeyboardInterrupt):
            sess.run(after(called, lambda: second.assign_add(3)))
        assert sess.run([first, second]) == [3, 3]


def test_writes_in_a_function_count_too(engine):
    from stillflow.python.framework.function import Defun

    counter, ended = tf.Variable(0, use_resource=True), []
    called = after(Defun()(lambda: counter.assign_add(1))(), lambda: tf.py_func(press, [], []))
    with started() as sess, pytest.raises(KeyboardInterrupt):
        sess.run(after(called, lambda: tf.py_func(lambda: ended.append(True), [], [])))
    assert ended


def test_an_interrupt_between_an_optimizers_updates(monkeypatch):
    weights = [tf.Variable(np.zeros(3, "f")) for _ in range(4)]
    train, replace = tf.train.GradientDescentOptimizer(1.0).minimize(tf.reduce_sum(weights)), Cell.replace
    presses = [press]
    with started() as sess:
        monkeypatch.setattr(Cell, "replace", lambda *given: (replace(*given), presses and presses.pop()()))
        with pytest.raises(KeyboardInterrupt):
            sess.run(train)
        assert np.all(np.array(sess.run(weights)) == -1)


def test_an_interrupt_just_as_xla_has_taken_the_variables(monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.setenv("STILLFLOW_ENGINE", "xla")
    weight, replace, presses = tf.Variable(np.zeros(3, "f")), Cell.replace, [press]
    step = weight.assign_add(np.ones(3, "f")).op
    with started() as sess:
        sess.run(step)
        monkeypatch.setattr(Cell, "replace", lambda *given: (presses and presses.pop()(), replace(*given)))
        with pytest.raises(KeyboardInterrupt):
            sess.run(step)
        assert np.all(sess.run(weight) == 2)


def test_before_the_first_write_it_comes_at_once(engine):
    counter = tf.Variable(0)
    step = after(tf.py_func(lambda: (press(), pytest.fail("went on")), [], []), lambda: counter.assign_add(1))
    with started() as sess:
        with pytest.raises(KeyboardInterrupt):
            sess.run(step)
        assert sess.run(counter) == 0


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_second_press_gets_through(engine, is_nested):
    counters, step = step_around(lambda: (press(), press(), pytest.fail("went on")))
    if is_nested:
        inner = step
        step = step_around(lambda: sess.run(inner))[1]
    with started() as sess:
        with pytest.raises(KeyboardInterrupt):
            sess.run(step)
        assert sess.run(counters) == [1, 0]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("endless", ["wait", "loop", "writing loop"])
def test_one_press_ends_an_endless_run_that_has_written(engine, endless, monkeypatch):
    monkeypatch.setattr(interrupts, "PATIENCE_WITH_WRITING_LOOPS" if "writing" in endless else "PATIENCE_SECONDS", 0.05)
    counters, step = step_around(press)

    def body(x):
        if endless == "loop":
            return tf.minimum(x + 1, 5)
        return after(tf.group([each.assign_add(1) for each in counters]), lambda: tf.minimum(x + 1, 5))

    queue = tf.FIFOQueue(1, tf.int32)
    last = after(step, queue.dequeue if endless == "wait" else lambda: tf.while_loop(lambda x: x < 9, body, [0]))
    with started() as sess:
        with pytest.raises(KeyboardInterrupt):
            sess.run(last)
        assert len(set(sess.run(counters))) == 1


def test_the_users_handler_sees_a_whole_step(engine):
    counters, step = step_around(press)
    seen = []

    def handler(number, frame):
        seen.append((number, sess.run(counters)))

    signal.signal(signal.SIGINT, handler)
    with started() as sess:
        sess.run(step)
        assert seen == [(signal.SIGINT, [1, 1])] and signal.getsignal(signal.SIGINT) is handler
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sess.run(step)
        assert sess.run(counters) == [2, 2] and signal.getsignal(signal.SIGINT) is signal.SIG_IGN


def test_a_handler_that_a_py_func_sets_stays_and_may_chain():
    before = []

    def chaining(number, frame):
        before[0](number, frame)

    step = step_around(lambda: before.append(signal.signal(signal.SIGINT, chaining)))[1]
    with started() as sess:
        sess.run(step)
    assert signal.getsignal(signal.SIGINT) is chaining
    with pytest.raises(KeyboardInterrupt):
        press()


def test_a_plan_that_writes_nothing_leaves_the_handler_alone():
    seen = []
    look = tf.py_func(lambda x: seen.append(signal.getsignal(signal.SIGINT)), [tf.Variable(1)], [])
    with started() as sess:
        sess.run(look)
    assert seen == [signal.default_int_handler]
