"""A save that is killed, or finds the disk full, leaves the old or the new checkpoint whole."""

import errno
import itertools
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stillflow as tf

FILE_CALLS = {"open", "write", "close", "__exit__", "mkdir", "rename", "replace", "fsync", "remove", "unlink", "rmdir"}
NEED_SPACE = {"open", "write", "mkdir", "rename", "replace", "fsync"}
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    # Killing a process loses nothing that it wrote, so syncing would only slow the tests.
    monkeypatch.setattr(os, "fsync", os.fstat)


class Model:
    """Everything in it, the MetaGraph included, says which generation it is."""

    def __init__(self, generation, **saver_options):
        with tf.Graph().as_default():
            with tf.device("/cpu:0"):
                tf.Variable(np.full(3000 * generation, generation), name="a")
            tf.Variable(generation, name="b")
            tf.add_to_collection("generation", generation)
            self.saver, self.sess = tf.train.Saver(max_to_keep=1, **saver_options), tf.Session()
            self.sess.run(tf.global_variables_initializer())

    def save(self, folder, step=None):
        state = tf.train.get_checkpoint_state(folder)
        self.saver.recover_last_checkpoints(state.all_model_checkpoint_paths if state else [])
        return self.saver.save(self.sess, folder / "m", step)


def restored_generation(folder):
    path = tf.train.latest_checkpoint(folder)
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(path.replace("-?????-of-00002", "") + ".meta").restore(sess, path)
        (generation,), (a, b) = tf.get_collection("generation"), sess.run(["a:0", "b:0"])
    assert (a.tolist(), b) == ([generation] * 3000 * generation, generation)
    return generation


def at_file_call(number, names, action):
    calls = itertools.count()

    def watch(frame, event, function):
        is_ours = event == "c_call" and ("formats" in frame.f_code.co_filename or "shutil" in frame.f_code.co_filename)
        if (
            is_ours
            and function.__name__ in names
            and not isinstance(function.__self__, (str, bytes))
            and next(calls) == number
        ):
            action()

    sys.setprofile(watch)


def in_child(function):
    """The exit status of a copy of this process that runs `function`."""
    child = os.fork()
    if not child:
        status = 1
        try:
            function()
            status = 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def assert_only_checkpoint_files(folder):
    assert [each.name for each in folder.iterdir() if each.is_dir() or "stillflow" in each.name] == []


@needs_fork
@pytest.mark.parametrize(
    ("options", "step"),
    [({}, None), ({}, 2), ({"sharded": True}, None), ({"sharded": True, "write_version": 1}, None)],
)
def test_kill_at_every_file_operation(tmp_path, options, step):
    old, new, seen = Model(1, **options), Model(2, **options), []
    new.save(tmp_path / "warm")
    for point in itertools.count():
        folder = tmp_path / str(point)
        old.save(folder)

        def save_and_die(point=point, folder=folder):
            at_file_call(point, FILE_CALLS, lambda: os.kill(os.getpid(), signal.SIGKILL))
            new.save(folder, step)

        status = in_child(save_and_die)
        moved = shutil.move(folder, tmp_path / f"moved-{point}")
        seen.append(restored_generation(moved))
        old.save(moved, 9)
        assert_only_checkpoint_files(moved)
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert seen == sorted(seen) and seen.count(1) > 10 and seen.count(2) > 3


@needs_fork
def test_kill_while_recovering_from_a_kill(tmp_path):
    Model(1).save(tmp_path / "crashed")
    second, third = Model(2), Model(3)

    def die_at(model, folder, point, names):
        at_file_call(point, names, lambda: os.kill(os.getpid(), signal.SIGKILL))
        model.save(folder)

    in_child(lambda: die_at(second, tmp_path / "crashed", 2, {"replace"}))
    assert (tmp_path / "crashed" / "m.stillflow-pending").is_dir()
    for point in range(8):
        folder = shutil.copytree(tmp_path / "crashed", tmp_path / str(point))
        in_child(lambda: die_at(third, folder, point, {"replace", "rename"}))  # noqa: B023
        assert restored_generation(folder) in (2, 3)


def test_full_disk_at_every_file_operation(tmp_path):
    old, new = Model(1), Model(2)
    new.save(tmp_path / "warm")
    failures = []

    def fill():
        failures.append(point)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for point in itertools.count():
        old.save(tmp_path)
        at_file_call(point, NEED_SPACE, fill)
        try:
            new.saver.save(new.sess, tmp_path / "m")
            sys.setprofile(None)
        except tf.errors.ResourceExhaustedError as error:
            assert str(tmp_path) in error.message and "No space" in error.message and "staging" not in error.message
            assert restored_generation(tmp_path) in (1, 2)
        else:
            assert restored_generation(tmp_path) == 2
        finally:
            sys.setprofile(None)
        if point not in failures:
            break
    assert len(failures) > 10


@needs_fork
@pytest.mark.parametrize("limit", [0, 100, 30_000])
def test_writes_that_the_system_refuses(tmp_path, limit):
    import resource

    Model(1).save(tmp_path)
    new = Model(2)

    def save_within_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises(tf.errors.ResourceExhaustedError):
            new.save(tmp_path)

    assert in_child(save_within_limit) == 0
    assert restored_generation(tmp_path) == 1
    assert_only_checkpoint_files(tmp_path)


def test_reader_beside_two_writers_sees_one_generation(tmp_path):
    Model(1).save(tmp_path)

    def keep_saving(model):
        for _ in range(15):
            model.save(tmp_path)

    with ThreadPoolExecutor(2) as threads:
        writers = [threads.submit(keep_saving, model) for model in (Model(1), Model(2))]
        while not all(writer.done() for writer in writers):
            reader = tf.train.NewCheckpointReader(tmp_path / "m")
            assert set(reader.get_tensor("a")) == {reader.get_tensor("b")}
            del reader
    assert [writer.result() for writer in writers] == [None, None]
    assert restored_generation(tmp_path) in (1, 2)
    assert_only_checkpoint_files(tmp_path)
