"""Where errors fall among the elements of a pipeline, and which descriptions of an input are refused."""

import os

import numpy as np


def _outcomes(tf, t, dataset):
    t.skip_names()
    following, found = dataset.make_one_shot_iterator().get_next(), []
    with tf.Session() as session:
        while len(found) < 60:
            try:
                found.append(repr(np.asarray(session.run(following)).tolist()))
            except tf.errors.OutOfRangeError:
                break
            except tf.errors.OpError as error:
                found.append(type(error).__name__)
    return found


def _unless_3_divides(tf, x):
    return tf.cast(tf.check_numerics(0 / tf.cast(x % 3, tf.float32), "3"), tf.int64) + x


def windows_over_errors(tf, t):
    numbers = tf.data.Dataset.range(1, 14).map(lambda x: _unless_3_divides(tf, x))
    layouts = ((2, 3, 1), (2, 1, 3), (2, 2, 2), (1, 4, 1))
    return [_outcomes(tf, t, numbers.window(*each).flat_map(lambda x: x.batch(9))) for each in layouts]


def parallel_interleave_over_errors(tf, t):
    def copies(x):
        return tf.data.Dataset.from_tensors(x).repeat(3)

    numbers, interleave = tf.data.Dataset.range(1, 8), tf.data.experimental.parallel_interleave
    return [
        _outcomes(tf, t, numbers.map(lambda x: _unless_3_divides(tf, x)).apply(interleave(copies, 2))),
        _outcomes(tf, t, numbers.apply(interleave(lambda x: copies(_unless_3_divides(tf, x)), 3, 2))),
    ]


def csv_files(tf, t):
    def read(content, **options):
        path = os.path.join(str(t.folder), "rows.csv")
        with open(path, "wb") as file:
            file.write(content)
        return _outcomes(tf, t, tf.data.experimental.CsvDataset(path, [[""], [""]], **options))

    return read(b'"a\nb","\r"\rc,d\re,f\r\ng,h'), read(b"", header=True)


def queues_that_share_a_name(tf, t):
    t.skip_names()
    others = [(3, [tf.int32], None), (4, [tf.int32], None), (3, [tf.int64], None), (3, [tf.int32], [[2]])]
    queues, found = [tf.FIFOQueue(*each, shared_name="shared") for each in (others[0], *others)], []
    with tf.Session() as session:
        for queue in queues:
            try:
                found.append(int(session.run(queue.size())))
            except tf.errors.OpError as error:
                found.append(type(error).__name__)
    return found
