"""Files that a reader or another program holds open, which Windows does not let go of by itself."""

import gc
import os
import threading

import pytest

import stillflow as tf


def save(prefix, value, steps=(None,), meta=True, **options):
    with tf.Graph().as_default(), tf.Session() as sess:
        sess.run(tf.Variable(value, name="v").initializer)
        saver = tf.train.Saver(**options)
        for step in steps:
            yield saver.save(sess, prefix, step, write_meta_graph=meta)


def saved(prefix, value, **options):
    (path,) = save(prefix, value, **options)
    return path


def leftovers(folder):
    return [name for name in os.listdir(folder) if "stillflow" in name]


@pytest.mark.parametrize(
    "options", [{}, {"sharded": True}, {"write_version": 1}, {"write_version": 1, "meta": False}], ids=str
)
def test_readers_keep_their_checkpoint_while_it_is_saved_over(tmp_path, options):
    readers = [tf.train.NewCheckpointReader(saved(tmp_path / "m", value, **options)) for value in range(3)]
    assert [reader.get_tensor("v") for reader in readers] == [0, 1, 2]
    del readers
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_with_a_reader_is_dropped_beyond_max_to_keep(tmp_path, version):
    saves = save(tmp_path / "m", 7, steps=(1, 2), max_to_keep=1, write_version=version)
    reader = tf.train.NewCheckpointReader(next(saves))
    next(saves)
    assert list(tmp_path.glob("m-1*")) == []
    assert reader.get_tensor("v") == 7


def test_gfile_renames_and_removes_what_a_reader_holds(tmp_path):
    best, latest = (saved(tmp_path / name, value, write_version=1) for name, value in [("best", 1), ("latest", 2)])
    readers = [tf.train.NewCheckpointReader(each) for each in (best, latest)]
    tf.gfile.Rename(latest, best, overwrite=True)
    assert tf.train.load_variable(best, "v") == 2
    tf.gfile.Remove(best)
    assert not tf.gfile.Exists(best)
    assert [reader.get_tensor("v") for reader in readers] == [1, 2]


def hold_briefly(path):
    threading.Timer(0.1, open(path, "rb").close).start()  # noqa: SIM115


@pytest.mark.parametrize("name", ["checkpoint", "m.index", "m.data-00000-of-00001", "m.meta"])
def test_a_save_waits_for_a_scanner_of_the_old_files(tmp_path, name):
    saved(tmp_path / "m", 1)
    hold_briefly(tmp_path / name)
    saved(tmp_path / "m", 2)
    assert tf.train.load_variable(tmp_path, "v") == 2
    assert leftovers(tmp_path) == []


def test_a_save_waits_for_a_scanner_of_the_new_files(tmp_path, monkeypatch):
    def scanned_first(rename):
        def scanned(source, target):
            if source not in seen and os.path.isfile(source):
                seen.add(source)
                hold_briefly(source)
            rename(source, target)

        return scanned

    seen = set()
    saved(tmp_path / "m", 1)
    monkeypatch.setattr(os, "replace", scanned_first(os.replace))
    saved(tmp_path / "m", 2)
    assert len(seen) >= 4 and tf.train.load_variable(tmp_path, "v") == 2
    assert leftovers(tmp_path) == []


def test_an_unfinished_dataset_cache_leaves_no_file(tmp_path):
    element = tf.data.Dataset.range(5).cache(str(tmp_path / "cache")).make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        assert sess.run(element) == 0
        assert len(os.listdir(tmp_path)) == 1
    gc.collect()
    assert os.listdir(tmp_path) == []
