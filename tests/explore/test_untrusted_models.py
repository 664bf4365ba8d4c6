import os
import re

import pytest

import stillflow as tf
from stillflow.core import registry
from stillflow.models import confinement
from stillflow.ops import families


@pytest.fixture(autouse=True)
def folders(stillflow, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/own.txt").write_text("own")
    (tmp_path / "model-private.txt").write_text("private")
    os.symlink(tmp_path / "model-private.txt", tmp_path / "model/link.txt")


def write_model(result):
    tf.identity(result, "y")
    tf.train.write_graph(tf.get_default_graph(), "model", "m.pb", False)


def after(effect):
    with tf.control_dependencies([effect]):
        return tf.constant(1.0)


def computed(path):
    return tf.string_join([tf.placeholder_with_default(path[:3], ()), path[3:]])


def first_of(dataset):
    return dataset.make_one_shot_iterator().get_next()


def read_in_function(path):
    return tf.read_file(path, name="culprit")


OFFENCES = {
    "control edge": lambda: after(tf.write_file("model/made", "x", name="culprit")),
    "print": lambda: after(tf.raw_ops.PrintV2(input="x", output_stream="file://model/made", name="culprit")),
    "save": lambda: after(tf.raw_ops.Save(filename="model/made", tensor_names=["a"], data=[1.0], name="culprit")),
    "function": lambda: first_of(
        tf.data.Dataset.range(1).map(lambda _: after(tf.write_file("model/made", "x", "culprit")))
    ),
    "sibling": lambda: tf.read_file("model-private.txt", name="culprit"),
    "dots": lambda: tf.read_file(computed("model/../model-private.txt"), name="culprit"),
    "link": lambda: tf.read_file(computed("model/link.txt"), name="culprit"),
    "scheme": lambda: tf.read_file(computed("file://" + os.path.abspath("model-private.txt")), name="culprit"),
    "listing": lambda: tf.matching_files(computed("model/../*"), name="culprit"),
    "argument": lambda: first_of(tf.data.Dataset.from_tensors("model-private.txt").map(read_in_function)),
    "reader": lambda: tf.WholeFileReader().read(tf.FIFOQueue(1, tf.string), name="culprit")[1],
}


@pytest.mark.parametrize("offence", OFFENCES)
def test_refused_by_node_name(stillflow, offence, engine):
    write_model(OFFENCES[offence]())
    for words in (["predict"], ["freeze", "-o", "out.pb"]):
        assert re.search(
            "Refused: the node 'culprit'.*--allow-files", stillflow(*words, "model", "--fetch", "y").failure
        )
    with pytest.raises(tf.errors.PermissionDeniedError, match="culprit"):
        tf.load("model")()
    assert not stillflow("inspect", "model").failure
    assert sorted(os.listdir("model")) == ["link.txt", "m.pb", "own.txt"] and not os.path.exists("out.pb")


@pytest.mark.parametrize("path", [lambda path: path, computed])
def test_datasets_are_confined(path):
    lines = tf.data.TextLineDataset(path("model-private.txt")).make_initializable_iterator()
    cache = tf.data.Dataset.range(1).cache(path("model/made")).make_initializable_iterator()
    firsts = {"TextLineDataset": lines, "CacheDataset": cache}
    for kind, iterator in firsts.items():
        with tf.control_dependencies([iterator.initializer]):
            firsts[kind] = iterator.get_next().name
    write_model(1.0)
    for kind, first in firsts.items():
        with pytest.raises(tf.errors.PermissionDeniedError, match=kind):
            tf.load("model", outputs=first)()


@pytest.mark.parametrize("place", ["init", "saver", "asset"])
def test_setting_up_is_confined(place):
    tf.Variable(1.0)
    saver, init = tf.train.Saver(), None
    if place == "saver":
        restore = tf.get_default_graph().get_operation_by_name(saver.saver_def.restore_op_name)
        restore._add_control_input(tf.write_file("made", "x", name="culprit"))
    elif place == "init":
        init = tf.write_file("made", "x", name="culprit")
    else:
        tf.add_to_collection(tf.GraphKeys.ASSET_FILEPATHS, asset := tf.constant("model/own.txt"))
        init = tf.read_file(asset, name="culprit").op
    builder = tf.saved_model.Builder("export")
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        assets = tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(sess, ["serve"], assets_collection=assets, main_op=init, saver=saver)
    builder.save()
    if place == "asset":
        tf.load("export")
        os.replace("model/link.txt", "export/assets/own.txt")
    with pytest.raises(tf.errors.PermissionDeniedError, match="culprit"):
        tf.load("export")
    assert not os.path.exists("made")


def test_what_is_allowed(stillflow):
    tf.write_file("model/made", "x")
    write_model(tf.read_file(computed("model/own.txt")))
    assert tf.load("model")() == b"own"
    tf.reset_default_graph()
    write_model(OFFENCES["control edge"]())
    assert not stillflow("predict", "model", "--allow-files").failure
    assert os.path.exists("model/made")


def test_a_model_cannot_drive_the_terminal(stillflow):
    write_model(tf.Print(1.0, [2], "\x1b[2J"))
    assert stillflow("predict", "model").err == "\\x1b[2J[2]\n"


def test_every_op_that_takes_a_path_is_known():
    families.load_all()
    known = {*confinement.WRITERS, *confinement.READERS, *confinement.UNCHECKED_READERS, "CacheDataset"}
    for kind, definition in registry.DEFINITIONS.items():
        names = {each.name for each in definition.inputs} | set(definition.keywords) - set(confinement._PATH_ATTRS)
        if definition.stateful and any(re.search("file|prefix|path$|dir$|pattern", name) for name in names):
            assert kind in known
