"""Whatever waits ends with its session, its timeout or Ctrl-C, and leaves no thread and loses no element."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stillflow as tf

PATIENCE = 30


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


def never_ready():
    full, empty = tf.FIFOQueue(1, tf.int32, []), tf.FIFOQueue(1, tf.string, [])
    nothing = tf.data.Dataset.range(1).repeat().filter(lambda x: x > 0)
    return {
        "enqueue": full.enqueue_many([[1, 2]]),
        "dequeue": empty.dequeue_many(2),
        "read": tf.TextLineReader().read(empty),
        "filter": nothing.make_one_shot_iterator().get_next(),
        "prefetch": nothing.prefetch(1).make_one_shot_iterator().get_next(),
    }


@pytest.mark.parametrize("kind", ["enqueue", "dequeue", "read", "filter", "prefetch"])
def test_waiting_ends_with_a_timeout_or_the_session(session, kind):
    fetch = never_ready()[kind]
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(fetch, options=tf.RunOptions(timeout_in_ms=10))
    threading.Timer(0.05, session.close).start()
    with pytest.raises((tf.errors.CancelledError, RuntimeError)):
        session.run(fetch)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_loses_nothing_from_a_queue(session):
    queue = tf.FIFOQueue(2, tf.int32, [])
    session.run(queue.enqueue_many([[1, 2]]))
    too_many = queue.dequeue_many(3)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        session.run(too_many)
    assert session.run(queue.dequeue_many(2)).tolist() == [1, 2]


def test_an_iterator_goes_on_after_ctrl_c(session):
    def interrupt_at_one(x):
        if x == 1:
            raise KeyboardInterrupt
        return x

    dataset = tf.data.Dataset.range(3).map(lambda x: tf.py_func(interrupt_at_one, [x], tf.int64))
    element = dataset.repeat(2).skip(1).take(9).make_one_shot_iterator().get_next()
    with pytest.raises(KeyboardInterrupt):
        session.run(element)
    assert [session.run(element), session.run(element)] == [2, 0]


def test_an_enqueue_that_began_before_the_close_finishes(session):
    queue = tf.FIFOQueue(2, tf.int32, [])
    put, one, rest, close = queue.enqueue_many([np.arange(7)]), queue.dequeue(), queue.dequeue_up_to(9), queue.close()
    with ThreadPoolExecutor() as pool:
        pool.submit(session.run, put)
        assert session.run(one) == 0
        session.run(close)
        assert session.run(rest).tolist() == [1, 2, 3, 4, 5, 6]


def test_many_threads_get_each_element_once(session):
    number = tf.train.range_input_producer(120, num_epochs=1).dequeue()
    batch = tf.train.shuffle_batch([number], 10, capacity=8, min_after_dequeue=5, num_threads=3)
    session.run(tf.local_variables_initializer())
    coordinator = tf.train.Coordinator()
    tf.train.start_queue_runners(session, coordinator)
    with ThreadPoolExecutor(3) as pool:
        batches = list(pool.map(session.run, [batch] * 12))
    coordinator.request_stop()
    coordinator.join()
    assert sorted(np.concatenate(batches)) == list(range(120))


def test_closing_the_session_ends_its_runners_quietly(session):
    batch = tf.train.batch([tf.constant(1)], 2)
    threads = tf.train.start_queue_runners(session)
    session.run(batch)
    session.close()
    threads[0].join(PATIENCE)
    assert not threads[0].is_alive()
    assert tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)[0].exceptions_raised == []


def test_prefetch_reads_ahead_and_its_thread_ends_with_the_iterator(session):
    readers, ahead = [], threading.Semaphore(0)

    def numbers():
        readers.append(threading.current_thread())
        for number in range(100):
            ahead.release()
            yield number

    iterator = tf.data.Dataset.from_generator(numbers, tf.int32).prefetch(2).make_initializable_iterator()
    element = iterator.get_next()
    for end in (iterator.initializer.run, session.close):
        iterator.initializer.run()
        assert session.run(element) == 0
        assert all(ahead.acquire(timeout=PATIENCE) for _ in range(3))
        end()
        readers[-1].join(PATIENCE)
        assert not readers[-1].is_alive()
        assert not ahead.acquire(blocking=False)


def test_what_was_fed_or_fetched_is_the_callers_to_change(session):
    fed, values = tf.placeholder(tf.int64, [2, 1]), np.array([[1], [2]])
    queue = tf.FIFOQueue(2, tf.int64)
    iterator = tf.data.Dataset.from_tensor_slices(fed).repeat().make_initializable_iterator()
    element = iterator.get_next()
    session.run([queue.enqueue_many(fed), iterator.initializer], {fed: values})
    values[:] = 0
    session.run(element)[:] = 0
    assert [session.run(each).item() for each in (queue.dequeue(), element, element)] == [1, 2, 1]
