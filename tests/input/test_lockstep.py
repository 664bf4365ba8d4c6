"""A run of unequal elements, taken through a function together, gives what one call for each gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pipelines import Dataset, elements, experimental

import stillflow as tf
from stillflow.ops.datasets import forms
from stillflow.ops.datasets.lockstep import interpreter

RANDOM = np.random.RandomState(0)
LENGTHS = [0, *RANDOM.randint(0, 9, 31)]
LINES = [" ".join(map(str, RANDOM.randint(1, 30, length))) for length in LENGTHS]


def ints(values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def example(length):
    return tf.train.Example(features={"feature": {"n": ints([length]), "ids": ints(range(2 * length))}})


def sequence_example(length):
    lists = {"pairs": [ints([n, 7]) for n in range(length)], "bags": [ints(range((n + 1) % 3)) for n in range(length)]}
    feature_lists = {"feature_list": {key: tf.train.FeatureList(feature=steps) for key, steps in lists.items()}}
    return tf.train.SequenceExample(context=example(length).features, feature_lists=feature_lists)


def numbers(shortest=0):
    return Dataset.from_tensor_slices(LINES).map(
        lambda x: tf.pad(tf.string_to_number(tf.string_split([x]).values, tf.int32), [[shortest, 0]])
    )


def matrices():
    return numbers(2).map(lambda x: x[:, None] * [1, 2, 3])


def records(make):
    return Dataset.from_tensor_slices([make(each).SerializeToString() for each in LENGTHS])


def images():
    return Dataset.from_tensor_slices(np.random.RandomState(1).rand(32, 6, 6, 3).astype("f"))


def parts(parsed):
    return [[x.indices, x.values, x.dense_shape] if type(x) is tf.SparseTensor else x for x in tf.nest.flatten(parsed)]


def augmented(x):
    x = tf.image.random_flip_left_right(tf.random_crop(tf.pad(x, [[1, 1], [1, 1], [0, 0]]), [5, 5, 3], seed=1), seed=2)
    x = tf.image.random_contrast(tf.image.random_brightness(x, 0.1, seed=3), 0.5, 1.5, seed=4)
    return tf.image.per_image_standardization(tf.image.random_hue(tf.image.random_saturation(x, 0.5, 1, 5), 0.1, 6))


def branches(x):
    size = tf.size(x)

    def longer():
        return tf.cond(x[0] > 15, lambda: x[:2] + tf.random_uniform([2], 0, 99, tf.int32, seed=1), lambda: -x)

    return tf.cond(size > 3, longer, lambda: tf.constant([7])), tf.cond(size < 99, lambda: size, lambda: size // 0)


CONTEXT = {"n": tf.FixedLenFeature([], tf.int64), "ids": tf.VarLenFeature(tf.int64)}
PAIRS = tf.FixedLenSequenceFeature([2], tf.int64, allow_missing=True)
LISTS = {"pairs": PAIRS, "bags": tf.VarLenFeature(tf.int64)}
ALL_BY_RULE = {
    "words": (lambda: Dataset.from_tensor_slices(LINES), lambda x: parts(tf.string_split([x]))),
    "bytes": (lambda: Dataset.from_tensor_slices(LINES), lambda x: tf.decode_raw(x, tf.uint8)),
    "marks": (numbers, lambda x: (tf.concat([[1], x, [2], x], 0), tf.size(x), tf.shape(x), tf.rank(x))),
    "arithmetic": (
        numbers,
        lambda x: (x * x + tf.size(x), tf.where(x > 9, x, -x), tf.as_string(x), x[:, None] + [1, 2]),
    ),
    "fitted": (numbers, lambda x: tf.pad(x[:5], [[1, 5 - tf.size(x[:5])]], constant_values=-1)),
    "made": (numbers, lambda x: (tf.fill(tf.shape(x), 3), tf.range(tf.size(x)), tf.gather(tf.range(99) * 2, x))),
    "encoded": (numbers, lambda x: (tf.one_hot(x, 30), tf.reverse(x, [0]), tf.squeeze(tf.expand_dims(x, -1), [1]))),
    "rows": (matrices, lambda x: (x[1:, 1], x[..., :2], tf.reduce_max(x, 1), tf.reshape(x, [-1]), x[::-1, ::2])),
    "blocks": (matrices, lambda x: (tf.slice(x, [1, 1], [-1, 2]), tf.concat([x, x], 1), tf.reverse(x, [0, 1]))),
    "padded": (matrices, lambda x: tf.pad(x, [[1, 2], [0, 1]])),
    "example": (lambda: records(example), lambda x: parts(tf.parse_single_example(x, CONTEXT))),
    "pairs": (lambda: records(example), lambda x: tf.parse_single_example(x, {"ids": PAIRS, "absent": PAIRS})),
    "dense": (lambda: records(example), lambda x: tf.sparse.to_dense(tf.parse_single_example(x, CONTEXT)["ids"])),
    "lists": (lambda: records(sequence_example), lambda x: parts(tf.parse_single_sequence_example(x, CONTEXT, LISTS))),
    "augmented": (images, augmented),
    "noise": (images, lambda x: (x + tf.random_normal([3], seed=1), tf.random_uniform([5], dtype=tf.float64, seed=2))),
    "branches": (lambda: numbers(1), branches),
}
PARTLY_BY_ROW = {
    "no rule": (numbers, lambda x: (tf.unique(x)[0], tf.reduce_sum(x), tf.random_shuffle(x, 1), x[None] * x[:, None])),
    "sparse": (lambda: records(example), lambda x: tf.parse_single_example(x, CONTEXT)),
}


def mapped(source, function):
    def tupled(x):
        return tuple(tf.nest.flatten(function(x)))

    # The buffer is filled in long runs.
    return lambda: source().map(tupled).shuffle(64, seed=1)


def one_by_one(build):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forms.Vectorized, "__call__", lambda *_: None)
        return elements(build)


def assert_same(found, expected):
    assert len(found) == len(expected)
    for element, other in zip(found, expected):
        for value, wanted in zip(element, other, strict=True):
            if np.asarray(wanted).dtype.kind == "f":
                assert np.shape(value) == np.shape(wanted)
                np.testing.assert_allclose(value, wanted, atol=2e-5)
            else:
                assert value == wanted


@pytest.mark.parametrize("name", ALL_BY_RULE | PARTLY_BY_ROW)
def test_a_run_gives_what_single_calls_give(monkeypatch, name):
    build = mapped(*(ALL_BY_RULE | PARTLY_BY_ROW)[name])
    expected, call, results, rows = one_by_one(build), forms.Vectorized.__call__, [], []
    monkeypatch.setattr(forms.Vectorized, "__call__", lambda *x: results.append(call(*x)) or results[-1])
    monkeypatch.setattr(interpreter, "tensors", lambda row, real=interpreter.tensors: rows.append(row) or real(row))
    assert_same(elements(build), expected)
    assert len(expected) == 32 and results and all(results)
    assert bool(rows) == (name in PARTLY_BY_ROW)


bounds = st.none() | st.integers(-9, 9)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.builds(slice, bounds, bounds, st.sampled_from([1, -1, 2])) | st.integers(-3, 3))
def test_any_index_picks_what_python_picks(index):
    def pick(row):
        return [row[index]] if type(index) is slice or -len(row) <= index < len(row) else "InvalidArgumentError"

    found = elements(lambda: numbers(2).map(lambda x: x[index]).prefetch(64))
    assert found == [pick([0, 0, *map(int, line.split())]) for line in LINES]


def test_an_element_that_fails_does_not_shift_the_numbers_of_the_others():
    def noisy(x):
        return x[2 + tf.random_uniform([], 0, 2, tf.int32, seed=1)] + tf.random_uniform([], 0, 999, tf.int32, seed=2)

    def build():
        return numbers().map(noisy).apply(experimental.ignore_errors()).batch(16)

    assert elements(build) == one_by_one(build)


def test_filters_and_buckets_judge_whole_runs():
    def build():
        bucketed = experimental.bucket_by_sequence_length(tf.size, [3, 6], [4, 3, 2])
        checked = numbers().repeat(3).filter(lambda x: tf.size(x) < 8).filter(lambda x: x[1] % 5 > 0)
        return checked.apply(bucketed).apply(experimental.take_while(lambda x: tf.size(x) < 99))

    expected = one_by_one(build)
    assert elements(build) == expected and "InvalidArgumentError" in expected and len(expected) > 9


def drained(tmp_path, lines, threads):
    (tmp_path / "lines").write_text("\n".join(lines))
    with tf.Graph().as_default(), tf.Session() as session:
        _, line = tf.TextLineReader().read(tf.train.string_input_producer([str(tmp_path / "lines")], 2))
        row = tf.string_to_number(tf.string_split([line]).values, tf.int32)
        queue = tf.FIFOQueue(50, tf.int32)
        runner = tf.train.QueueRunner(queue, [queue.enqueue(row)] * threads)
        tf.train.add_queue_runner(runner)
        session.run(tf.local_variables_initializer())
        # Without a coordinator, which would cancel what is pending, the rows before an error all arrive.
        started = tf.train.start_queue_runners(session)
        found, first = [], queue.dequeue()
        with pytest.raises(tf.errors.OutOfRangeError):
            while True:
                found.append(" ".join(map(str, session.run(first))))
        for thread in started:
            thread.join()
        return found, runner.exceptions_raised


def test_a_queue_runner_keeps_the_order_of_its_reader(tmp_path):
    assert drained(tmp_path, LINES[1:] * 5, 1) == (LINES[1:] * 10, [])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("threads", [1, 4])
def test_a_bad_record_ends_one_queue_runner_thread_and_loses_no_other(tmp_path, threads):
    lines = [*map(str, range(20)), "x", *map(str, range(20, 40))]
    found, errors = drained(tmp_path, lines, threads)
    assert sorted(map(int, found)) == (list(range(20)) if threads == 1 else sorted([*range(40)] * 2))
    assert [type(each) for each in errors] == [tf.errors.InvalidArgumentError] * min(threads, 2)
