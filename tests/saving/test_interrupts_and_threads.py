"""Ctrl-C and threads cost a session nothing."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import stillflow as tf


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_interrupt_ends_an_endless_loop_and_the_session_lives(engine, tmp_path):
    v, limit = tf.Variable(3.0, name="v"), tf.placeholder(tf.float32, [])
    last = tf.while_loop(lambda x: x < limit, lambda x: tf.minimum(x + v, 9.0), [0.0])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with tf.Session() as sess:
        sess.run(v.initializer)
        assert sess.run(last, {limit: 5}) == 6
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            sess.run(last, {limit: 10})
        signal.signal(signal.SIGINT, handler)
        with ThreadPoolExecutor(1) as other:
            assert other.submit(sess.run, last, {limit: 5}).result(60) == 6
        assert tf.train.load_variable(tf.train.Saver().save(sess, tmp_path / "m"), "v") == 3


@pytest.mark.parametrize("use_resource", [False, True])
def test_threads_get_their_own_answers_and_lose_no_update(engine, use_resource, tmp_path):
    total, x = tf.Variable(tf.zeros([2000]), name="total", use_resource=use_resource), tf.placeholder(tf.float32, [])
    add, doubled, saver = total.assign_add(tf.ones([2000])).op, x * 2, tf.train.Saver()
    with tf.Session() as sess, ThreadPoolExecutor(4) as threads:
        sess.run(total.initializer)
        answers = threads.map(lambda number: sess.run([add, doubled], {x: number})[1], range(400))
        saved = tf.train.load_variable(saver.save(sess, tmp_path / "m"), "total")
        assert list(answers) == [2 * number for number in range(400)]
        assert set(sess.run(total)) == {400} and len(set(saved)) == 1
