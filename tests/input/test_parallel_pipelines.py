"""Threads and whole runs change nothing that comes out, hold bounded memory, and end with their iterator."""

import cProfile
import os
import threading
import tracemalloc
from functools import reduce
from itertools import chain

import numpy as np
import pytest
from pipelines import NAMES, Dataset, elements, pipelines, read, write_files

import stillflow as tf
from stillflow.ops.datasets import forms, nodes, workers

PATIENCE = 30


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 8)


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.mark.parametrize("name", NAMES)
def test_any_number_of_threads_gives_what_one_element_at_a_time_gives(tmp_path, monkeypatch, name):
    write_files(tmp_path)
    found = [elements(pipelines(tmp_path, threads)[name]) for threads in (1, 2, 8)]
    take = nodes.Stream.take
    monkeypatch.setattr(nodes.Stream, "take", lambda stream, most: take(stream, 1))
    expected = elements(pipelines(tmp_path, None)[name])
    assert expected and found == [expected] * 3


def test_stateful_functions_are_called_in_order():
    def build(threads):
        calls = iter(range(99))
        noisy = Dataset.range(40).map(lambda x: tf.random_uniform([], seed=1), threads)
        return noisy.map(lambda x: (x, tf.py_func(calls.__next__, [], tf.int64)), threads).batch(16).prefetch(1)

    assert elements(lambda: build(None)) == elements(lambda: build(2)) == elements(lambda: build(8))


def augmented(x):
    image = tf.image.decode_png(tf.image.encode_png(tf.cast(x * 255, tf.uint8)), 3)
    image = tf.image.resize_images(tf.image.central_crop(tf.image.convert_image_dtype(image, tf.float32), 0.7), [5, 5])
    image = tf.image.adjust_saturation(tf.image.adjust_contrast(tf.image.flip_left_right(image), 1.1), 0.9)
    return tf.image.per_image_standardization(image)


ROW_WISE = {
    "image": augmented,
    "broadcast": lambda x: (x[0, 0, 0] + np.ones((12, 2), "f"), x - x[0], tf.constant(3), tf.size(x), tf.rank(x)),
    "slices": lambda x: (x[1:, ::-1], x[..., None, 1], x[-1], tf.pad(x, [[1, 0], [0, 2], [0, 0]])),
    "axes": lambda x: (
        tf.reduce_sum(x, [0, -1]),
        tf.argmax(x, 1),
        tf.transpose(x, [2, 0, 1]),
        tf.unstack(x, axis=2)[1],
    ),
    "joined": lambda x: (tf.concat([x, tf.ones([1, 6, 3])], 0), tf.stack([x, x * 2], -1), tf.reshape(x, [-1, 9])),
    "labels": lambda x: [tf.one_hot(tf.cast(x[0] * 4, tf.int32), 4, axis=axis) for axis in (0, -1)],
    "text": lambda x: tf.string_to_hash_bucket_fast(tf.decode_csv(tf.as_string(x[0, 0, 0]), [[""]])[0], 99),
    "bytes": lambda x: tf.decode_raw(tf.as_string(x[0, 0, 0], 4), tf.uint8),
    "table": lambda x, table: table.lookup(tf.as_string(tf.cast(x[0] * 3, tf.int32))),
}


@pytest.mark.parametrize("name", ROW_WISE)
def test_a_map_runs_for_a_whole_batch(monkeypatch, name):
    def build():
        tables = [tf.contrib.lookup.index_table_from_tensor(["2", "0"])] if name == "table" else []
        images = Dataset.from_tensor_slices(np.random.RandomState(0).rand(24, 6, 6, 3).astype("f"))
        return images.map(lambda x: ROW_WISE[name](x, *tables)).batch(12)

    call, outcomes = forms.Vectorized.__call__, []
    monkeypatch.setattr(forms.Vectorized, "__call__", lambda *given: outcomes.append(call(*given)) or outcomes[-1])
    together = elements(build)
    assert len(outcomes) == 2 and all(outcomes)
    monkeypatch.setattr(forms.Vectorized, "__call__", lambda *_: None)
    for found, expected in zip(chain(*together), chain(*elements(build)), strict=True):
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, atol=2e-5)


def pictures():
    pixels = np.random.RandomState(0).randint(0, 255, (20, 20, 3), np.uint8)
    return Dataset.range(60).map(lambda n: (tf.image.encode_png(tf.constant(pixels)[: 8 + n % 9]), n))


def test_the_tail_of_a_function_runs_for_a_batch_of_unequal_pictures(monkeypatch):
    def prepared(file, label):
        image = tf.image.resize_images(tf.image.central_crop(tf.image.decode_png(file, 3), 0.8), [4, 4])
        return tf.image.per_image_standardization(tf.image.flip_left_right(image)), label

    stacked_results, heads = forms._stacked_results, []

    def noted(form, *others):
        results = stacked_results(form, *others)
        heads.append(form.middle)
        return results

    monkeypatch.setattr(forms, "_stacked_results", noted)
    found = elements(lambda: pictures().map(prepared).batch(10).unbatch())
    assert len(heads) == 6 and all(heads)
    for (image, label), expected in zip(found, elements(lambda: pictures().map(prepared)), strict=True):
        np.testing.assert_allclose(image, expected[0], atol=2e-5)
        assert label == expected[1]


@pytest.mark.parametrize("decode", [tf.image.decode_png, tf.image.decode_image])
def test_decoding_runs_on_threads_before_seeded_ops(decode):
    threads = set()

    def note(label):
        threads.update(each.name for each in threading.enumerate())
        return label

    def cropped(file, label):
        image = tf.random_crop(decode(file, 3), [4, 4, 3], seed=1)
        return tf.image.random_flip_left_right(image, seed=2), tf.py_func(note, [label], tf.int64)

    expected = elements(lambda: pictures().map(cropped).batch(10))
    for count in (1, 2, 8):
        assert elements(lambda count=count: pictures().map(cropped, count).batch(10)) == expected
    assert len(expected) == 6 and "tf.data ParallelMapDataset" in threads


def test_a_long_chain_of_concatenations():
    def build():
        return reduce(Dataset.concatenate, [Dataset.range(1)] * 600).batch(999)

    assert elements(build) == [[[0] * 600]]


def test_lines_cost_no_python_call_each(tmp_path, session):
    (tmp_path / "lines").write_text("a line\n" * 5000)
    dataset = tf.data.TextLineDataset(str(tmp_path / "lines")).shuffle(100).repeat().batch(2000)
    element = dataset.make_one_shot_iterator().get_next()
    session.run(element)
    with cProfile.Profile() as profile:
        read(session, element, 5)
    assert sum(each.callcount for each in profile.getstats() if not isinstance(each.code, str)) < 1000


def test_memory_is_flat_over_a_million_elements(session):
    dataset = Dataset.range(10**6).map(tf.negative, 4).batch(1000).prefetch(2)
    element = dataset.make_one_shot_iterator().get_next()
    read(session, element, 50)
    tracemalloc.start()
    try:
        for _ in range(950):
            last = session.run(element)[-1]
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
    assert last == -999_999


def busy(folder):
    (folder / "lines").write_text("".join(f"{n}\n" for n in range(20000)))
    files = tf.data.TextLineDataset([str(folder / "lines")] * 2, num_parallel_reads=2)
    return files.map(tf.string_to_number, 99).batch(500).prefetch(2).make_initializable_iterator()


def test_threads_are_bounded_and_end_with_their_iterator_or_session(tmp_path, session):
    iterator = busy(tmp_path)
    element = iterator.get_next()
    for end in (iterator.initializer.run, session.close):
        before = set(threading.enumerate())
        iterator.initializer.run()
        read(session, element, 9)
        started = set(threading.enumerate()) - before
        started = [each for each in started if each.name.startswith("tf.data")]
        assert len(started) == 2 + 8 + 1
        end()
        for thread in started:
            thread.join(PATIENCE)
            assert not thread.is_alive()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_parent_and_child_both_go_on_after_a_fork(tmp_path, session):
    iterator, queue = busy(tmp_path), tf.FIFOQueue(1, tf.int32)
    element, put, get = iterator.get_next(), queue.enqueue(1), queue.dequeue()
    patient = tf.RunOptions(timeout_in_ms=PATIENCE * 1000)
    iterator.initializer.run()
    (waiter := threading.Thread(target=session.run, args=[get])).start()
    first = session.run(element)

    def rest_is_right():
        rest = [session.run(element, options=patient) for _ in range(79)]
        return np.array_equal(np.concatenate([first, *rest]), np.arange(40000) // 2)

    if not (child := os.fork()):
        status = 1
        try:
            session.run(put)
            status = int(not (rest_is_right() and session.run(get, options=patient) == 1))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0 and rest_is_right()
    session.run(put)
    waiter.join()


def test_a_timeout_loses_no_part_of_a_batch(session):
    allowed = threading.Event()

    def numbers():
        yield 0
        allowed.wait(PATIENCE)
        yield 1

    element = Dataset.from_generator(numbers, tf.int32).prefetch(1).batch(2).make_one_shot_iterator().get_next()
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(element, options=tf.RunOptions(timeout_in_ms=50))
    allowed.set()
    assert session.run(element).tolist() == [0, 1]


def test_a_sloppy_map_gives_the_python_call_that_ends_first(session):
    released = [threading.Event() for _ in range(4)]

    def wait(number):
        released[number].wait(PATIENCE)
        return number

    options = tf.data.Options()
    options.experimental_deterministic = False
    numbers = Dataset.range(4).map(lambda x: tf.py_func(wait, [x], tf.int64), 2).with_options(options)
    following = numbers.make_one_shot_iterator().get_next()
    for number in (1, 2, 0, 3):
        released[number].set()
        assert session.run(following) == number
    assert read(session, following) == []
