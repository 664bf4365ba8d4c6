import json
import time

import numpy as np
import pytest

import stillflow as tf
from stillflow.cli import predict

WEIGHTS = np.array([[1, -2], [3, 0.5], [0, 1]], np.float32)
ROWS = np.array([[1, 2.5, 3], [-4, 5, 0.25]], np.float32)


def softmax(values):
    return np.exp(values) / np.exp(values).sum(1, keepdims=True)


@pytest.fixture
def saved(tmp_path):
    """One trained model in every format."""
    x, labels = tf.placeholder(tf.float32, [None, 3], "x"), tf.placeholder(tf.int64, [None], "labels")
    logits = tf.matmul(x, tf.Variable(WEIGHTS, name="w"), name="scores")
    y = tf.nn.softmax(logits, name="y")
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))
    tf.summary.scalar("loss", loss)
    tf.train.AdamOptimizer().minimize(loss)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        tf.train.Saver().save(sess, str(tmp_path / "run/model"), 7)
        tf.train.Saver().save(sess, str(tmp_path / "weights/model"), write_meta_graph=False)
        tf.saved_model.simple_save(sess, str(tmp_path / "export/1"), {"rows": x}, {"odds": y})
        tf.train.write_graph(sess.graph, tmp_path, "unfrozen.pbtxt")
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"])
    for name, as_text in [("frozen.pb", False), ("frozen.pbtxt", True), ("text.pb", True)]:
        tf.train.write_graph(frozen, tmp_path, name, as_text)
    np.save(tmp_path / "rows.npy", ROWS)
    return tmp_path


def test_every_format_loads_inspects_and_predicts(saved, stillflow):
    for name in ["frozen.pb", "frozen.pbtxt", "run", "run/model-7", "run/model-7.index", "export", "export/1"]:
        model = tf.load(name)
        assert [each.name for each in model.inputs + model.outputs] == ["x:0", "y:0"]
        np.testing.assert_allclose(model(ROWS), softmax(ROWS @ WEIGHTS), rtol=1e-5)
        report = json.loads(stillflow("inspect", name, "--json").out)
        assert report["inputs"][0] == {
            "name": "x:0",
            "dtype": "float32",
            "shape": [None, 3],
            "op": "Placeholder",
            "required": True,
        }
        assert [each["name"] for each in report["outputs"]] == ["y:0"] and report["unsupported_ops"] == []
        assert not stillflow("predict", name, "--feed", "rows.npy", "--fetch", "scores", "--output", "out.npz").failure
        np.testing.assert_allclose(np.load("out.npz")["scores"], ROWS @ WEIGHTS)


def test_ways_to_call(saved):
    expected = ROWS @ WEIGHTS
    model = tf.load(saved / "export", outputs=["scores:0", "odds"])
    for results in (model(ROWS), model(rows=ROWS), model({"x:0": ROWS})):
        assert list(results) == ["scores:0", "odds"]
        np.testing.assert_allclose(results["scores:0"], expected)
    np.testing.assert_allclose(tf.load(saved / "run", "scores")(expected), softmax(expected), rtol=1e-5)
    np.testing.assert_allclose(tf.load(saved / "unfrozen.pbtxt", checkpoint=saved / "weights").run("w"), WEIGHTS)
    assert [type(each).__name__ for each in tf.explore.variables_of(model.outputs)] == ["RefVariable"]


def test_inspect_as_text(saved, stillflow):
    assert ["w", "float32", "(3,", "2)", "24", "bytes"] in map(
        str.split, stillflow("inspect", "weights").out.splitlines()
    )
    assert "Signature serving_default\n  input   rows  x:0" in stillflow("inspect", "export").out
    report = json.loads(stillflow("inspect", "run", "--tensor", "scores", "--json").out)
    assert report["producer"]["op"] == "MatMul" and {"name": "y", "op": "Softmax"} in report["consumers"]
    assert [each["name"] for each in report["variables"]] == ["w"]


def test_unknown_ops_and_odd_names(stillflow):
    tf.placeholder(tf.float32, name="x")
    graph_def = tf.get_default_graph().as_graph_def()
    graph_def.node.add(name="y\x1b[2J", op="Mystery", input=["x"]).attr["a\x1b"].s = b"\x1b]0;"
    tf.train.write_graph(graph_def, ".", "m.pb", False)
    assert json.loads(stillflow("inspect", "m.pb", "--json").out)["unsupported_ops"] == ["Mystery"]
    shown = [stillflow("inspect", "m.pb").out, stillflow("inspect", "m.pb", "--tensor", "y\x1b[2J").out]
    for text in [*shown, stillflow("predict", "m.pb", "--feed", "1").failure]:
        assert "y\\x1b[2J" in text and "\x1b" not in text


def test_mistakes_give_one_line(saved, stillflow):
    (saved / "junk.npy").write_text("1 2 3")
    for words, message in [
        ("inspect frozn.pb", "no file, folder or checkpoint frozn.pb. Did you mean 'frozen.pb'"),
        ("view text.pb", "text format"),
        ("inspect rows.npy", "rows.npy"),
        ("inspect export --tags train", "it has serve"),
        ("inspect run --tensor score", "Did you mean 'scores'"),
        ("predict run --feed X=rows.npy", "Did you mean 'x'"),
        ("predict run --feed x=[[1,2]]", "x:0 (float32 (?, 3)): its shape is (1, 2)"),
        ("predict run --feed x=row.npy", "no such file"),
        ("predict run --feed x=junk.npy", "not a NumPy file"),
        ("predict run --feed labels=[0.5] --fetch labels", "0.5 is no int64"),
        ("predict run", "--feed x:0=FILE"),
        ("predict weights", "weights but no graph"),
        ("predict unfrozen.pbtxt --feed rows.npy", "--checkpoint"),
        ("predict export --signature other", "serving_default"),
        ("freeze frozen.pb --output frozen.pb", "also an input"),
        ("freeze run --output absent/out.pb", "does not exist"),
    ]:
        failure = stillflow(*words.split()).failure
        assert message in failure and "\n" not in failure, words


def test_progress(saved, stillflow, monkeypatch):
    monkeypatch.setattr(predict, "SECONDS_BETWEEN_REPORTS", 0.01)
    run = predict.Model.run
    monkeypatch.setattr(predict.Model, "run", lambda *arguments: time.sleep(0.3) or run(*arguments))
    assert "running: 1 of 2 rows" in stillflow("predict", "run", "--feed", "rows.npy", "--batch-size", "1").err


def frozen_answer(stillflow, fetch, feeds):
    result = stillflow("freeze", "model", "--fetch", fetch.name, "--output", "frozen.pb")
    assert not result.failure
    model = tf.load("frozen.pb", outputs=fetch.name)
    assert not tf.explore.find(type=["VariableV2", "VarHandleOp"], graph=model.graph)
    return model({tensor.name: value for tensor, value in feeds.items()})


@pytest.mark.parametrize("resource", [False, True])
def test_freeze_batch_norm_and_a_loop(stillflow, resource):
    x, training = tf.placeholder(tf.float32, [None, 4, 3]), tf.placeholder(tf.bool, ())
    with tf.variable_scope("net", use_resource=resource):
        _, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), x, dtype=tf.float32)
        state = tf.contrib.layers.batch_norm(state, 0.5, is_training=training, updates_collections=None)
        y = tf.layers.batch_normalization(state, momentum=0.5, training=training)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        y = tf.identity(y)
    batch = np.random.RandomState(0).randn(5, 4, 3)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(y, {x: batch, training: True})
        tf.train.Saver().save(sess, "./model")
        for mode in (False, True):
            feeds = {x: batch, training: mode}
            np.testing.assert_allclose(frozen_answer(stillflow, y, feeds), sess.run(y, feeds), atol=1e-5)


def test_freeze_keeps_a_vocabulary(stillflow, tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    x = tf.placeholder(tf.string, [None])
    y = tf.gather(tf.Variable([5.0, 7.0]), tf.contrib.lookup.index_table_from_file("words.txt").lookup(x))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        tf.train.Saver().save(sess, "./model")
    assert frozen_answer(stillflow, y, {x: ["b", "a"]}).tolist() == [7, 5]
    (tmp_path / "words.txt").unlink()
    assert tf.load("frozen.pb")(["b"]).tolist() == [7]


def test_a_queue_is_an_input_and_never_waited_for(stillflow):
    batch = tf.train.batch([tf.zeros([2])], 1)
    tf.multiply(batch, 2, "y")
    tf.train.write_graph(tf.get_default_graph(), ".", "m.pb", False)
    assert "--feed batch:0=FILE" in stillflow("predict", "m.pb").failure
    assert not stillflow("freeze", "m.pb", "-o", "cut.pb").failure
    assert tf.load("cut.pb")([[1, 2]]).tolist() == [[2, 4]]
