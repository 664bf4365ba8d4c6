"""Event files, and sessions with threads behind them."""

import threading

import pytest

import stillflow as tf


def test_writers_opened_together_lose_nothing_even_unclosed(tmp_path):
    writers = [tf.summary.FileWriter(tmp_path) for _ in range(3)]
    for step, writer in enumerate(writers):
        writer.add_summary(tf.Summary(value=[{"tag": "x", "simple_value": 1}]), step)
    events = [event for path in sorted(tmp_path.iterdir()) for event in tf.train.summary_iterator(path)]
    assert [event.step for event in events if event.HasField("summary")] == [0, 1, 2]


def test_a_summary_that_was_not_run_is_refused(tmp_path):
    with tf.summary.FileWriter(tmp_path) as writer, pytest.raises(TypeError, match="running a summary op"):
        writer.add_summary(tf.summary.scalar("x", 1.0))


def test_a_monitored_session_runs_an_input_queue_to_its_end():
    item, seen = tf.train.range_input_producer(3, num_epochs=2, shuffle=False).dequeue(), []
    with tf.train.MonitoredSession() as session:
        while not session.should_stop():
            seen.append(session.run(item))
    assert seen == [0, 1, 2, 0, 1, 2]


def test_an_input_threads_error_reaches_the_caller():
    queue = tf.FIFOQueue(1, tf.float32)
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(tf.placeholder(tf.float32, name="unfed"))]))
    item = queue.dequeue()
    with pytest.raises(tf.errors.InvalidArgumentError, match="unfed"), tf.train.MonitoredSession() as session:
        while not session.should_stop():
            session.run(item)


def test_a_worker_does_not_wait_for_a_chief_that_cannot_come():
    tf.Variable(1.0)
    with pytest.raises(tf.errors.DeadlineExceededError, match="is_chief=True"):
        tf.train.MonitoredTrainingSession(is_chief=False)


def test_a_supervisor_saves_from_its_own_threads(tmp_path):
    tf.summary.scalar("step", tf.train.get_or_create_global_step())
    kinds, all_seen = set(), threading.Event()

    class Watching(tf.summary.FileWriter):
        def add_event(self, event):
            kinds.update([event.session_log.status, *(value.tag for value in event.summary.value)])
            if {"step", "global_step/sec", tf.SessionLog.CHECKPOINT} <= kinds:
                all_seen.set()

    supervisor = tf.train.Supervisor(logdir=str(tmp_path), summary_writer=Watching(tmp_path), save_summaries_secs=0.01)
    with supervisor.managed_session():
        assert all_seen.wait(60)
    assert tf.train.latest_checkpoint(str(tmp_path)).endswith("model.ckpt-0")


def test_the_session_beneath_is_found_the_way_programs_unwrap_it():
    v = tf.Variable(3)
    with tf.train.MonitoredSession() as session:
        beneath = session._sess._sess._sess._sess
        assert isinstance(beneath, tf.Session)
        assert beneath.run(v) == 3
