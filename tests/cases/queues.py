"""Queues, readers, and the input pipelines that queue runners fill."""

import os

import numpy as np


def _drain(tf, t, fetches):
    """Everything that the queue runners produce."""
    coordinator, results = tf.train.Coordinator(), []
    threads = tf.train.start_queue_runners(t.session, coordinator)
    with coordinator.stop_on_exception():
        while True:
            results.append(t.run(fetches))
    coordinator.join(threads)
    return results


def _file(t, name, content):
    path = os.path.join(t.folder, name)
    with open(path, "wb") as file:
        file.write(content)
    return path


def fifo(tf, t):
    queue = tf.FIFOQueue(9, [tf.int32, tf.string], [[2], []], names=["x", "s"])
    put = queue.enqueue({"x": [0, 1], "s": "a"})
    steps = [put, queue.enqueue_many({"x": [[2, 3], [4, 5], [6, 7]], "s": ["b", "c", "d"]}), queue.size()]
    steps += [queue.dequeue(), queue.dequeue_many(2), queue.dequeue_many(0), queue.close(), queue.is_closed()]
    results = [t.run(step) for step in steps]
    many, rest = queue.dequeue_many(2), queue.dequeue_up_to(2)
    results += [t.raises(lambda: t.run(many)), t.run(rest), t.raises(lambda: t.run(rest)), t.raises(lambda: t.run(put))]
    return results, str(many["x"].shape), str(rest["x"].shape), queue.name


def other_orders(tf, t):
    tf.set_random_seed(3)
    padding = tf.PaddingFIFOQueue(5, [tf.string, tf.float32], [[None], [None, 2]])
    priority = tf.PriorityQueue(5, [tf.string], [[]])
    shuffles = [tf.RandomShuffleQueue(20, 3, tf.int32, [], **each) for each in ({}, {"seed": 5}, {"shared_name": "q"})]
    t.run(padding.enqueue([["a"], [[1.0, 2.0]]]))
    t.run(padding.enqueue([["b", "c"], np.zeros((0, 2), np.float32)]))
    t.run(priority.enqueue_many([[3, -1, 2], ["a", "b", "c"]]))
    t.run([each.enqueue_many([list(range(12))]) for each in shuffles])
    first = t.run([each.dequeue_many(4) for each in shuffles])
    second = t.run(tf.QueueBase.from_list(1, shuffles).dequeue())
    t.run([each.close() for each in shuffles])
    return padding.dequeue_many(2), priority.dequeue_many(3), first, second, [q.dequeue_up_to(20) for q in shuffles]


def queue_errors(tf, t):
    queue, shapeless = tf.FIFOQueue(1, tf.int32, [[2]]), tf.FIFOQueue(1, tf.int32)
    timeout = tf.RunOptions(timeout_in_ms=20)
    return [
        t.raises(lambda: t.run(queue.enqueue(t.feed([1, 2, 3], shape=None)))),
        t.raises(lambda: queue.enqueue([[1, 2, 3]])),
        t.raises(lambda: t.run(shapeless.dequeue_many(1))),
        t.raises(lambda: tf.FIFOQueue(1, tf.int32, [[None]])),
        t.raises(lambda: t.session.run(queue.dequeue(), options=timeout)),
    ]


def staging_area(tf, t):
    area = tf.contrib.staging.StagingArea([tf.int32, tf.float32], [[], [2]], capacity=3, memory_limit=100)
    put = area.put([t.feed(1), t.feed([2.0, 3.0])])
    return [t.run(step) for step in [put, put, area.size(), area.peek(1), area.get(), area.clear(), area.size()]]


def readers(tf, t):
    records = os.path.join(t.folder, "records")
    with tf.python_io.TFRecordWriter(records, "GZIP") as writer:
        writer.write(b"first")
        writer.write(b"second")
    text, results = _file(t, "text", b"head\r\na,b\r\n\r\nlast"), []
    for reader, path in [
        (tf.TextLineReader(skip_header_lines=1), text),
        (tf.WholeFileReader(), text),
        (tf.FixedLengthRecordReader(4, header_bytes=1, footer_bytes=2), text),
        (tf.FixedLengthRecordReader(4, hop_bytes=3), text),
        (tf.TFRecordReader(options=tf.python_io.TFRecordOptions("GZIP")), records),
    ]:
        queue = tf.FIFOQueue(3, tf.string, [])
        t.run(queue.enqueue_many([[path, path, path]]))
        key, value = t.run(reader.read(queue))
        keys, values = t.run(reader.read_up_to(queue, 9))
        counts = t.run([reader.num_records_produced(), reader.num_work_units_completed()])
        t.run(reader.reset())
        names = [os.path.basename(each).decode() for each in [key, *keys]]
        results.append([names, value, values, counts, t.run(reader.read(queue).value)])
    return results


def reader_state(tf, t):
    reader, queue = tf.IdentityReader(), tf.FIFOQueue(3, tf.string, [])
    t.run(queue.enqueue_many([["a", "b"]]))
    read = reader.read(queue)
    first, state, second = t.run(read), t.run(reader.serialize_state()), t.run(read)
    t.run(reader.restore_state(state))
    return first, state, second, reader.num_records_produced(), isinstance(reader, tf.ReaderBase)


def csv_in_batches(tf, t):
    _file(t, "b.csv", b"5,6\n")
    _file(t, "a.csv", b"1,2\n3,4\n")
    names = tf.train.string_input_producer(tf.train.match_filenames_once(t.folder + "/*.csv"), 2, shuffle=False)
    x, y = tf.decode_csv(tf.TextLineReader().read(names)[1], [[0.0], [0]])
    return _drain(tf, t, tf.train.batch({"x": [x, x], "y": y}, 4, allow_smaller_final_batch=True))


def producers(tf, t):
    tf.set_random_seed(1)
    rows = tf.train.slice_input_producer([np.arange(4), np.eye(4)], num_epochs=2)
    numbers = tf.train.range_input_producer(4, 2, seed=9).dequeue()
    pairs = tf.train.input_producer([[1, 2], [3, 4]], num_epochs=4, shuffle=False).dequeue()
    return _drain(tf, t, [rows, numbers, pairs])


def batching(tf, t):
    def once(*values):
        return [tf.train.limit_epochs(tf.constant(each), 1) for each in values]

    def number():
        return tf.train.range_input_producer(6, 1, shuffle=False).dequeue()

    train, six, keep, n = tf.train, list(range(6)), [True, False, True, True, False, True], number()
    m = number()
    shuffled = [
        train.shuffle_batch(once(six), 2, 10, 8, seed=1, enqueue_many=True),
        train.shuffle_batch_join([once(six)], 2, 10, 8, seed=2, enqueue_many=True),
        train.maybe_shuffle_batch(once(six), 2, 10, 8, keep, seed=3, enqueue_many=True),
        train.maybe_shuffle_batch_join([once(six)], 2, 10, 8, keep, seed=4, enqueue_many=True),
    ]
    ordered = [
        train.batch([tf.range(n)], 3, dynamic_pad=True),
        train.batch_join([once(six, six)], 3, enqueue_many=True),
        train.maybe_batch([m], m > 1, 2),
        train.maybe_batch_join([once(six)], keep, 2, enqueue_many=True),
    ]
    return _drain(tf, t, shuffled + ordered)


def sparse_batches(tf, t):
    n = tf.train.range_input_producer(4, 1, shuffle=False).dequeue()
    sparse = tf.SparseTensor([[tf.cast(n, tf.int64)]], [n], [4])
    whole = tf.SparseTensor([[0, 1], [3, 0]], tf.train.limit_epochs(tf.constant([1.0, 2.0]), 1), [4, 2])
    return _drain(tf, t, [tf.train.batch([sparse, n], 2), tf.train.batch([whole], 2, enqueue_many=True)])


def queue_runners(tf, t):
    queue = tf.FIFOQueue(2, tf.int32, [])
    runner = tf.train.QueueRunner(queue, [queue.enqueue(tf.train.limit_epochs(tf.constant(7), 3))] * 2)
    tf.train.add_queue_runner(runner)
    again = tf.train.QueueRunner.from_proto(runner.to_proto())
    return _drain(tf, t, queue.dequeue()), str(runner.to_proto()), again.name, again.cancel_op.name


def coordinator(tf, t):
    coordinator, turns = tf.train.Coordinator(), []

    def turn(most):
        turns.append(coordinator.should_stop())
        if len(turns) == most:
            raise KeyError(most)

    tf.train.LooperThread.loop(coordinator, 0.001, turn, args=(3,))
    outcome = [t.raises(coordinator.join), coordinator.joined, t.raises(coordinator.raise_requested_exception)]
    coordinator.clear_stop()
    return turns, outcome, coordinator.wait_for_stop(0), t.raises(coordinator.join)
