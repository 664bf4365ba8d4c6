import _thread
import random
import threading

import numpy as np
import pytest
from flow.dead_tokens import DEAD, Executor
from flow.random_programs import VALUES, program

import stillflow as tf
from stillflow.api.flow.conditionals import merge, switch
from stillflow.plan.planner import make_plan
from stillflow.plan.steps import Choose, all_steps


@pytest.mark.parametrize("seed", range(25))
def test_nests_and_their_gradients_agree_with_dead_tokens(seed):
    xs, y = program(tf, seed)
    fetches, feeds = [y, *tf.gradients(y, xs)], dict(zip(xs, VALUES))
    for got, expected in zip(tf.Session().run(fetches, feeds), Executor(fetches, feeds).results):
        np.testing.assert_allclose(got, expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_bare_switches_and_merges_agree_with_dead_tokens(seed):
    rng = random.Random(seed)
    flags = [tf.placeholder(tf.bool, []) for _ in range(3)]
    tensors = [tf.constant(1.0), tf.constant(2.0)]
    for _ in range(10):
        a, b = rng.choice(tensors), rng.choice(tensors)
        predicate = rng.choice([*flags, b > 2])
        false, true = switch(a, predicate)
        # The inputs of a Merge exclude each other, since otherwise either may win.
        options = [false, true, a + b, merge([false * b, true - 1])[0], merge([false + 3, switch(b, predicate)[1]])[0]]
        with tf.control_dependencies([b] * (rng.random() < 0.2)):
            tensors.append(tf.identity(rng.choice(options)))
    session = tf.Session()
    for _ in range(3):
        feeds = {flag: rng.random() < 0.5 for flag in flags}
        for tensor, expected in zip(tensors, Executor(tensors, feeds).results):
            if expected is DEAD:
                with pytest.raises(tf.errors.InvalidArgumentError, match="not taken"):
                    session.run(tensor, feeds)
            else:
                assert session.run(tensor, feeds) == expected


def started(*variables):
    session = tf.Session()
    session.run([each.initializer for each in variables])
    return session


@pytest.mark.parametrize("use_resource", [False, True])
def test_readers_run_before_writers_unless_an_edge_says_otherwise(use_resource):
    v = tf.Variable(1.0, use_resource=use_resource)
    step = tf.assign_add(v, 1.0)
    before = v * 10
    in_loop = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y + v), [0, 0.0])[1]
    with tf.control_dependencies([step]):
        after = v * 10
    assert started(v).run([after, before, in_loop]) == [20, 10, 2]


def test_two_variables_can_swap():
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    session = started(a, b)
    session.run([tf.assign(a, b + 0), tf.assign(b, a + 0)])
    assert session.run([a, b]) == [2, 1]


def test_each_cond_reads_a_variable_predicate_once():
    flag = tf.Variable(True)
    first = tf.cond(flag, lambda: tf.assign(flag, False), lambda: tf.assign(flag, True))
    with tf.control_dependencies([first]):
        second = tf.cond(flag, lambda: 1, lambda: 2)
    assert started(flag).run([first, second]) == [False, 2]


def test_an_assertion_makes_no_branch():
    x = tf.placeholder(tf.float32, [2])
    with tf.control_dependencies([tf.assert_positive(x, message="careful")]):
        y = x * 2
    assert not any(step.guard or isinstance(step, Choose) for step in all_steps(make_plan([x], [y], []).steps))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"careful.*\[1 -2.5\]"):
        tf.Session().run(y, {x: [1, -2.5]})


def test_an_assertion_in_a_branch_that_is_not_taken_does_not_run():
    p = tf.placeholder(tf.bool, [])
    assert tf.Session().run(tf.cond(p, lambda: tf.Assert(p, [1.0]), tf.no_op), {p: False}) == np.False_


def test_ctrl_c_ends_an_endless_loop_and_the_session_goes_on():
    limit = tf.placeholder(tf.float64, [])
    count = tf.while_loop(lambda i: i < limit, lambda i: i + 1, [np.float64(0)])
    session, timer = tf.Session(), threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        session.run(count, {limit: np.inf})
    assert session.run(count, {limit: 3}) == 3


def test_threads_get_their_own_answers_and_lose_no_update():
    total, x = tf.Variable(0), tf.placeholder(tf.float32, [3])

    def add(row):
        with tf.control_dependencies([tf.assign_add(total, 1)]):
            return row * 2

    doubled, session, wrong = tf.map_fn(add, x), started(total), []

    def work(value):
        wrong.extend(value for _ in range(50) if (session.run(doubled, {x: [value] * 3}) != value * 2).any())

    threads = [threading.Thread(target=work, args=(value,)) for value in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (wrong, session.run(total)) == ([], 600)
