"""Pipelines with every kind of node, and a way to read them that shows the places of errors."""

from pathlib import Path

import numpy as np

import stillflow as tf

Dataset, experimental = tf.data.Dataset, tf.data.experimental


def write_files(folder):
    (folder / "a.csv").write_text("".join(f"{n},{'x' if n == 17 else n / 4},w{n % 5}\n" for n in range(40)))
    with tf.io.TFRecordWriter(str(folder / "a.records"), "GZIP") as writer:
        for n in range(40):
            feature = {"n": tf.train.Feature(int64_list=tf.train.Int64List(value=[n, n + 1]))}
            writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())


def fails_at_multiples_of_13(x):
    return tf.check_numerics(1 / tf.cast(x % 13, tf.float32), "13")


def pipelines(folder, threads):
    numbers, text = lambda count=40: Dataset.range(count), str(folder / "a.csv")
    columns, features = [[0], [0.0], [""]], {"n": tf.FixedLenFeature([2], tf.int64)}
    shuffled = lambda: numbers(9).shuffle(5, seed=1)  # noqa: E731
    return {
        "shuffle": lambda: numbers().shuffle(7, seed=3).repeat(2).batch(3),
        "epochs": lambda: shuffled().concatenate(shuffled()).batch(2).repeat(3),
        "slices": lambda: (
            Dataset.from_tensor_slices((np.arange(9), list("abcdefghi"))).shuffle(20, 1).repeat(4).batch(5)
        ),
        "lines": lambda: tf.data.TextLineDataset([text, text]).skip(3).shard(3, 1).take(20).shuffle(4, 1),
        "csv": lambda: experimental.CsvDataset(text, columns).batch(9),
        "decoded": lambda: (
            tf.data.TextLineDataset(text).repeat(2).map(lambda x: tf.decode_csv(x, columns), threads).batch(12)
        ),
        "records": lambda: (
            tf.data.TFRecordDataset([str(folder / "a.records")] * 3, "GZIP", num_parallel_reads=2)
            .apply(experimental.map_and_batch(lambda x: tf.parse_single_example(x, features), 16, None, False, threads))
            .prefetch(2)
        ),
        "errors": lambda: numbers(60).map(fails_at_multiples_of_13, threads).prefetch(9).shuffle(3, 1).batch(4),
        "ignored": lambda: (
            numbers(60).map(fails_at_multiples_of_13, threads).apply(experimental.ignore_errors()).batch(16)
        ),
        "ragged": lambda: numbers().map(lambda x: tf.range(x % 4) * 2 + 1, threads).padded_batch(10, [None]),
        "interleave": lambda: (
            numbers(8).interleave(lambda x: Dataset.range(x * 2).shuffle(3, 1), 3, 2, threads).batch(3)
        ),
        "zip": lambda: Dataset.zip((numbers(), numbers().map(fails_at_multiples_of_13, threads), numbers(30))).batch(5),
        "window": lambda: (
            numbers().window(4, 3).prefetch(2).flat_map(lambda x: x.batch(3)).apply(experimental.unbatch())
        ),
        "groups": lambda: numbers().apply(experimental.group_by_window(lambda x: x % 3, lambda _, x: x.batch(2), 5)),
        "reducer": lambda: numbers().apply(
            experimental.group_by_reducer(lambda x: x % 7, experimental.Reducer(lambda x: x, tf.add, lambda x: x))
        ),
        "scan": lambda: (
            numbers()
            .filter(lambda x: x % 3 > 0)
            .apply(experimental.scan(np.int64(0), lambda total, x: (total + x, total % 11)))
            .apply(experimental.unique())
        ),
        "cache": lambda: numbers(12).shuffle(12, 1).map(tf.as_string).cache().repeat(3).batch(5),
        "sample": lambda: experimental.sample_from_datasets([numbers(9), Dataset.range(20, 29)], seed=1),
        "sparse": lambda: (
            numbers(12).map(lambda x: tf.string_split([tf.as_string(x)], "1"), threads).shuffle(4, 1).batch(2)
        ),
    }


NAMES = list(pipelines(Path(), 1))


def read(session, element, most=10**6):
    found = []
    while len(found) < most:
        try:
            found.append([np.asarray(each).tolist() for each in tf.nest.flatten(session.run(element))])
        except tf.errors.OutOfRangeError:
            break
        except tf.errors.OpError as error:
            found.append(type(error).__name__)
    return found


def elements(build):
    with tf.Graph().as_default(), tf.Session() as session:
        iterator = build().make_initializable_iterator()
        session.run([iterator.initializer, tf.tables_initializer(), tf.global_variables_initializer()])
        return read(session, iterator.get_next())
