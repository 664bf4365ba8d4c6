"""An iterator that is restored in another session goes on where it was saved."""

import pytest
from hypothesis import Phase, given, settings, strategies
from pipelines import NAMES, Dataset, elements, pipelines, read, write_files

import stillflow as tf


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_files(path := tmp_path_factory.mktemp("files"))
    return path


def leg(build, prefix, count, restores=True):
    with tf.Graph().as_default(), tf.Session() as session:
        iterator = build().make_initializable_iterator()
        saver = tf.train.Saver({"position": tf.data.experimental.make_saveable_from_iterator(iterator)})
        session.run(iterator.initializer)
        if restores:
            saver.restore(session, str(prefix))
        found = read(session, iterator.get_next(), count)
        saver.save(session, str(prefix), write_meta_graph=False, write_state=False)
        return found


def in_legs(build, prefix, counts):
    return [each for index, count in enumerate([*counts, 999]) for each in leg(build, prefix, count, index > 0)]


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=6, deadline=None, database=None, phases=[Phase.generate])
@given(counts=strategies.lists(strategies.integers(0, 14), min_size=1, max_size=3))
def test_restoring_at_any_point(folder, name, counts):
    build = pipelines(folder, 2)[name]
    assert in_legs(build, folder / name, counts) == elements(build)


@pytest.mark.parametrize("count", [0, 3, 12])
def test_a_cache_file_holds_whole_passes(tmp_path, count):
    found = in_legs(lambda: Dataset.range(5).cache(str(tmp_path / "kept")).repeat(3), tmp_path / "model", [count])
    assert found == [[n] for n in range(5)] * 3


def test_an_unseeded_shuffle_keeps_its_buffer_and_its_order(tmp_path):
    found = in_legs(lambda: Dataset.range(30).shuffle(30, None, False).repeat(2), tmp_path / "model", [7])
    assert found[:30] == found[30:] and sorted(found[:30]) == [[n] for n in range(30)]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Dataset.from_generator(lambda: [1, 2], tf.int32),
        lambda: Dataset.range(3).map(lambda x: tf.py_func(abs, [x], tf.int64)),
        lambda: Dataset.range(3).map(lambda x: tf.random_uniform([], seed=1)),
    ],
)
def test_state_outside_the_iterator_is_refused(tmp_path, build):
    with pytest.raises(tf.errors.FailedPreconditionError, match="stateful"):
        leg(build, tmp_path / "model", 1, restores=False)


def test_another_dataset_s_position_is_refused(tmp_path):
    leg(lambda: Dataset.range(9).batch(2), tmp_path / "model", 1, restores=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="'Batch' stage where the dataset has 'Shuffle'"):
        leg(lambda: Dataset.range(9).shuffle(2), tmp_path / "model", 1)
