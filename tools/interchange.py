"""Exchanges a training model's files between Stillflow and TensorFlow, in both directions.

    python tools/interchange.py PYTHON...              each a Python that has TensorFlow 1.15 or 2
    python tools/interchange.py PYTHON... --fixtures   also stores what they write for the tests

The model has a nested loop, a cond, a partitioned variable, a string variable and Adam. The reader must
get the writer's outputs, and train on to the writer's losses, from a checkpoint, a MetaGraph and a SavedModel.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile

import numpy as np

FIXTURES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "tests", "saving", "fixtures")
FEEDS = {"x:0": np.linspace(-1, 1, 6).reshape(2, 3), "turns:0": 3}
STEPS = 3


def build(tf, style):
    x, turns = tf.placeholder(tf.float32, [None, 3], "x"), tf.placeholder(tf.int32, [], "turns")
    with tf.variable_scope("model", use_resource=style != "ref"):
        w = tf.get_variable("w", initializer=np.sin(np.arange(9, dtype=np.float32)).reshape(3, 3))
        halves = tf.fixed_size_partitioner(2)
        table = tf.get_variable("table", [4, 3], initializer=tf.constant_initializer(0.1), partitioner=halves)
        tf.get_variable("words", initializer=["", "caf\xe9"], trainable=False)
    bias = tf.reduce_sum(tf.convert_to_tensor(table), 0)

    def inner(j, h):
        return j + 1, tf.tanh(tf.matmul(h, w) + bias)

    def outer(i, h):
        h = tf.while_loop(lambda j, _: j <= i, inner, [0, h])[1]
        return i + 1, tf.cond(tf.equal(i, 1), lambda: h * 2.0, lambda: h + x)

    y = tf.identity(tf.while_loop(lambda i, _: i < turns, outer, [0, x])[1], "y")
    loss = tf.reduce_mean(tf.square(y), name="loss")
    tf.identity(tf.gradients(loss, w)[0], "slope")
    tf.train.AdamOptimizer(0.05).minimize(loss, tf.train.get_or_create_global_step(), name="train")


def observe(sess):
    seen = {name: sess.run(name + ":0", FEEDS).tolist() for name in ("y", "slope")}
    seen["losses"] = []
    for _ in range(STEPS):
        sess.run("train", FEEDS)
        seen["losses"].append(float(sess.run("loss:0", FEEDS)))
    return seen


def write(tf, folder, style):
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        build(tf, style)
        sess.run(tf.global_variables_initializer())
        sess.run("train", FEEDS)
        tf.train.Saver(save_relative_paths=True).save(sess, os.path.join(folder, "model"), 1)
        if style == "ref":
            tf.train.Saver(write_version=1, sharded=True).save(
                sess, os.path.join(folder, "v1"), write_state=False, write_meta_graph=False
            )
            frozen = tf.graph_util.convert_variables_to_constants(sess, graph.as_graph_def(), ["y"])
            tf.train.write_graph(frozen, folder, "frozen.pbtxt")
        inputs, outputs = ({name: graph.get_tensor_by_name(name + ":0")} for name in "xy")
        tf.saved_model.simple_save(sess, os.path.join(folder, "export"), inputs, outputs)
        with open(os.path.join(folder, "expected.json"), "w") as file:
            json.dump(observe(sess), file)


def check(tf, folder, style):
    from google.protobuf import text_format

    with open(os.path.join(folder, "expected.json")) as file:
        expected = json.load(file)
    prefix = tf.train.latest_checkpoint(folder)
    assert tf.train.load_variable(prefix, "model/words").tolist() == [b"", b"caf\xc3\xa9"]

    def agree(seen, source):
        for name, value in seen.items():
            np.testing.assert_allclose(value, expected[name], 1e-4, 1e-5, err_msg=name + " from " + source)

    for path in [prefix] + [os.path.join(folder, "v1-?????-of-00001")] * (style == "ref"):
        with tf.Graph().as_default(), tf.Session() as sess:
            build(tf, style)
            tf.train.Saver().restore(sess, path)
            agree(observe(sess), path)
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        saver = tf.train.import_meta_graph(prefix + ".meta")
        if style != "functional":
            slope = tf.gradients(graph.get_tensor_by_name("loss:0"), tf.trainable_variables("model/w"), name="again")
        saver.restore(sess, prefix)
        if style != "functional":
            agree({"slope": sess.run(slope[0], FEEDS)}, "new gradients of the MetaGraph")
        agree(observe(sess), "the MetaGraph")
    with tf.Graph().as_default(), tf.Session() as sess:
        meta_graph = tf.saved_model.loader.load(sess, ["serve"], os.path.join(folder, "export"))
        assert meta_graph.signature_def["serving_default"].outputs["y"].name == "y:0"
        agree(observe(sess), "the SavedModel")
    if style == "ref":
        with tf.Graph().as_default(), tf.Session() as sess, open(os.path.join(folder, "frozen.pbtxt")) as file:
            tf.import_graph_def(text_format.Parse(file.read(), tf.GraphDef()), name="")
            agree({"y": sess.run("y:0", FEEDS)}, "the frozen graph")


def act(action, folder):
    """Writes or checks each style's files in the runtime that this process has as `tensorflow`."""
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    tf.logging.set_verbosity(tf.logging.ERROR)
    is_tf2 = tf.__version__.startswith("2")
    for style in ["ref", "resource"] + ["functional"] * is_tf2 if action == "write" else sorted(os.listdir(folder)):
        if is_tf2:
            (tf.enable_control_flow_v2 if style == "functional" else tf.disable_control_flow_v2)()
        os.makedirs(os.path.join(folder, style), exist_ok=True)
        {"write": write, "check": check}[action](tf, os.path.join(folder, style), style)


def exchange(python, keep_fixtures):
    ours, script = [sys.executable, "-m", "stillflow", "run"], os.path.abspath(__file__)
    version = "import tensorflow; print(tensorflow.__version__)"
    name = "tensorflow-" + subprocess.check_output([python, "-c", version], stderr=subprocess.DEVNULL).decode().strip()
    for writer, reader, label in (([python], ours, name + " to Stillflow"), (ours, [python], "Stillflow to " + name)):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.check_call([*writer, script, "--write", folder])
            if keep_fixtures and writer is not ours:
                shutil.make_archive(os.path.join(FIXTURES, name), "xztar", folder, owner="root", group="root")
            subprocess.check_call([*reader, script, "--check", folder])
        print(label + ": same outputs, gradients and losses")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="*")
    parser.add_argument("--fixtures", action="store_true")
    parser.add_argument("--write", help=argparse.SUPPRESS)
    parser.add_argument("--check", help=argparse.SUPPRESS)
    given = parser.parse_args()
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", PYTHONWARNINGS="ignore")
    if given.write or given.check:
        act("write" if given.write else "check", given.write or given.check)
    for each in given.pythons:
        exchange(each, given.fixtures)
