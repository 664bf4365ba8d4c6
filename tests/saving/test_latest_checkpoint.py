"""Which checkpoint a folder's state file leads to, after what people do to folders."""

import codecs
import os
import re
import shutil
import time

import numpy as np
import pytest

import stillflow as tf
from stillflow.formats import bundles, slices


def save(prefix, step=None, *, v, minutes_ago=0):
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with tf.Graph().as_default(), tf.Session() as sess:
        sess.run(tf.Variable(v, name="v").initializer)
        path = tf.train.Saver().save(sess, prefix, step)
    for file in prefix.parent.iterdir() if minutes_ago else ():
        os.utime(file, (time.time() - 60 * minutes_ago,) * 2)
    return path


def latest_value(folder):
    return tf.train.load_variable(tf.train.latest_checkpoint(folder), "v")


def write_by_hand(folder, latest, *listed):
    lines = [f'model_checkpoint_path: "{latest}"', *(f'all_model_checkpoint_paths: "{each}"' for each in listed)]
    (folder / "checkpoint").write_text("\n".join(lines))


@pytest.fixture
def runs(tmp_path):
    """Two runs whose checkpoints have one name."""
    save(tmp_path / "all/best/m", v=1, minutes_ago=20)
    save(tmp_path / "all/run/m", v=2, minutes_ago=10)
    return tmp_path / "all"


def test_copied_folder_restores_and_prunes_its_own(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "c\xf3py [1]"
    save(original / "m", 1, v=1)
    shutil.copytree(original, copy)
    save(original / "m", 1, v=2)
    assert (latest_value(copy), latest_value(original)) == (1, 2)
    with tf.Session() as sess:
        sess.run(tf.Variable(3, name="v").initializer)
        saver = tf.train.Saver(max_to_keep=1)
        saver.recover_last_checkpoints(tf.train.get_checkpoint_state(copy).all_model_checkpoint_paths)
        saver.save(sess, copy / "m", 2)
    assert (latest_value(copy), latest_value(original)) == (3, 2)
    assert not (copy / "m-1.index").exists()
    assert tf.gfile.Glob(str(copy / "*.index")) == [str(copy / "m-2.index")]


@pytest.mark.parametrize(
    "written",
    [
        "m-1",
        "./m-1",
        "/home/author/runs/m-1",
        r"C:\\Users\\Jos\303\251\\m-1",
        r"D:\new\train\m-1",
        r".\\m-1",
        "runs/m-1",
        "../old/m-1",
    ],
)
@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")]
)
def test_state_file_from_another_machine(tmp_path, written, encode):
    bundles.write_bundle(str(tmp_path / "m-1"), [slices.Item("v", np.array(7), tf.int64)])
    lines = f'model_checkpoint_path: "{written}"\r\n\r\nall_model_checkpoint_paths: "{written}"\r\n'
    (tmp_path / "checkpoint").write_bytes(encode(lines))
    state = tf.train.get_checkpoint_state(tmp_path)
    assert latest_value(tmp_path) == 7
    assert list(state.all_model_checkpoint_paths) == [state.model_checkpoint_path]


def test_state_file_may_point_elsewhere(tmp_path):
    path = save(tmp_path / "elsewhere" / "m", v=4)
    (tmp_path / "here").mkdir()
    tf.train.update_checkpoint_state(tmp_path / "here", path)
    assert tf.train.latest_checkpoint(tmp_path / "here") == path


@pytest.mark.parametrize("content", [b"", b'model_checkpoint_path: "m', b"\0" * 40])
def test_damaged_state_file_is_named(tmp_path, content):
    (tmp_path / "checkpoint").write_bytes(content)
    with pytest.raises(ValueError, match=re.escape(str(tmp_path / "checkpoint"))):
        tf.train.latest_checkpoint(tmp_path)


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_chosen_checkpoint_stays_chosen(runs, tmp_path, monkeypatch, is_relative):
    monkeypatch.chdir(runs)
    tf.train.update_checkpoint_state(*(name if is_relative else runs / name for name in ("run", "best/m")))
    monkeypatch.chdir(tmp_path)
    assert latest_value(runs / "run") == 1
    save(runs / "best/m", v=3)
    assert latest_value(runs / "run") == 3
    assert latest_value(shutil.copytree(runs / "run", tmp_path / "alone")) == 3
    moved = runs.rename(tmp_path / "moved")
    assert latest_value(moved / "run") == 3
    shutil.rmtree(moved / "best")
    assert tf.train.latest_checkpoint(moved / "run") is None


@pytest.mark.parametrize("listed", [[], ["{best}"], ["{own}"], ["{own}", "{best}"], ["m"]])
@pytest.mark.parametrize("latest", ["{best}", "../best/m", r"..\best\m"])
def test_a_file_edited_by_hand_is_followed(runs, latest, listed):
    paths = {"best": (runs / "best/m").as_posix(), "own": (runs / "run/m").as_posix()}
    write_by_hand(runs / "run", *(each.format(**paths) for each in (latest, *listed)))
    assert latest_value(runs / "run") == 1


def test_a_new_run_may_take_the_name_of_a_renamed_one(runs):
    (runs / "run").rename(runs / "old")
    assert latest_value(runs / "old") == 2
    save(runs / "run/m", v=3)
    assert (latest_value(runs / "old"), latest_value(runs / "run")) == (2, 3)


@pytest.mark.parametrize("name", ["run", "renamed"])
def test_a_folder_copied_into_itself(runs, tmp_path, name):
    shutil.copytree(runs / "run", tmp_path / "copy").rename(runs / "run/run")
    save(runs / "run/m", v=3)
    assert (latest_value(runs / "run"), latest_value(runs / "run/run")) == (3, 2)
    moved = (runs / "run").rename(tmp_path / name)
    assert (latest_value(moved), latest_value(moved / "run")) == (3, 2)


def test_a_name_in_another_letter_case(runs):
    write_by_hand(runs / "run", r"C:\Runs\M")
    assert latest_value(runs / "run") == 2


def test_two_that_fit_are_both_named(runs):
    write_by_hand(runs / "run", (runs / "best/m").as_posix())
    os.utime(runs / "run/checkpoint", (time.time() - 300,) * 2)
    save(runs / "best/m", v=3)
    with pytest.raises(ValueError, match=r"two different checkpoints, .*best.m and .*run.m:"):
        tf.train.latest_checkpoint(runs / "run")
    (runs / "best").rename(runs / "run/best")
    with pytest.raises(ValueError, match=r"two different checkpoints, .*run.m and .*run.best.m:"):
        tf.train.latest_checkpoint(runs / "run")
