import pytest

import stillflow as tf


def test_an_op_that_waits_runs_after_what_could_release_or_end_it():
    queue, count = tf.FIFOQueue(1, tf.int32), tf.Variable(0)
    taken = queue.dequeue()
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20_000)) as session:
        session.run(count.initializer)
        assert session.run([taken, queue.enqueue(7)]) == [7, None]
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run([taken, count.count_up_to(0)])
