"""The viewer's answers, in a real browser."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import stillflow as tf
from stillflow import explore
from stillflow.api.flow.defun import Defun
from stillflow.explore import roles


def names(items):
    return [each.name for each in items]


def test_folding_tracing_and_searching(browse):
    x = tf.placeholder(tf.float32, [None, 8, 8, 1], "x")
    y = tf.layers.conv2d(x, 4, 3, activation=tf.nn.relu, name="conv")
    y = tf.layers.dense(tf.reshape(y, [-1, 144], "flat"), 2, name="head")
    tf.tanh(x, "aside")
    tf.train.GradientDescentOptimizer(0.1).minimize(y)
    viewer = browse(explore.view())
    assert viewer.boxes() == ["x", "conv", "flat", "head", "aside"]
    assert "?\u00d76\u00d76\u00d74" in viewer.page.locator(".edge text").all_text_contents()
    viewer.box("flat").click()
    assert (viewer.boxes(".up"), viewer.boxes(".down")) == (["x", "conv"], ["head"])
    viewer.box("conv").dblclick()
    assert "conv/Conv2D" in viewer.boxes()
    viewer.box("conv").locator(".handle").click()
    assert "conv/Conv2D" not in viewer.boxes()
    viewer.go_to("CONV/kernel:0")
    assert viewer.boxes(".selected") == ["conv/Conv2D"] and "VariableV2" in viewer.page.inner_text("#panel")
    viewer.go_to("MatMul_grad")
    assert "MatMul_grad" in viewer.boxes(".selected")[0]


def test_ends_keep_their_indices(browse):
    rows = tf.data.Dataset.from_tensors((tf.zeros([2, 4]), tf.ones([2, 4]))).make_initializable_iterator()
    tf.nn.top_k(tf.add(*rows.get_next("next")), 2, name="best")
    viewer = browse(explore.view())
    assert viewer.names("Inputs") == ["next:0", "next:1"]
    assert viewer.rows("Likely outputs") == [["best:0", "float32 2\u00d72"], ["best:1", "int32 2\u00d72"]]


def test_each_consumer_shows_the_output_that_it_reads(browse):
    first, second = tf.split(tf.placeholder(tf.float32, [4]), 2, name="halves")
    tf.tanh(second, "a"), tf.exp(first, "b")
    viewer = browse(explore.view(first))
    assert viewer.rows("Consumers") == [["a", "Tanh \u00b7 reads :1"], ["b", "Exp \u00b7 reads :0"]]
    assert {":0 (2)", ":1 (2)"} < set(viewer.page.locator(".edge text").all_text_contents())


def test_a_loss_lists_and_highlights_its_variables_and_feeds(browse):
    x, labels, _ = (tf.placeholder(tf.float32, [None, 2], name) for name in ("x", "labels", "spare"))
    rate = tf.placeholder_with_default(tf.placeholder(tf.float32, (), "behind"), (), "rate")
    with tf.variable_scope("", use_resource=True):
        hidden = tf.layers.dense(x, 2, name="hidden")
    tf.layers.dense(hidden, 2, name="other")
    loss = tf.reduce_sum(tf.matmul(hidden, tf.Variable(np.eye(2, dtype="f"), name="w")) * rate - labels, name="loss")
    tf.train.AdamOptimizer().minimize(loss)
    viewer = browse(explore.view())
    viewer.go_to("loss")
    assert viewer.names("Required feeds") == names(explore.required_feeds(loss)) == ["x:0", "labels:0", "behind:0"]
    assert viewer.names("Variables") == names(explore.variables_of(loss)) == ["hidden/kernel:0", "hidden/bias:0", "w:0"]
    assert viewer.boxes(".feed") == ["x", "labels", "behind"]
    assert viewer.boxes(":has(> text.variable)") == ["hidden", "MatMul"]


def test_every_op_needs_what_explore_and_inspect_say(browse, tmp_path):
    x = tf.placeholder(tf.float32, [2], "x")
    handled = tf.data.Iterator.from_string_handle(tf.placeholder(tf.string, ()), (tf.float32,) * 2).get_next()
    queue = tf.FIFOQueue(1, tf.float32)
    with tf.control_dependencies([queue.enqueue(x)]):
        filled = queue.dequeue()
    total = tf.Variable(1.0) * handled[1] + filled + queue.dequeue()
    tf.while_loop(lambda v: tf.reduce_sum(v) < 9, lambda v: v * tf.placeholder(tf.float32), [total])
    tf.train.write_graph(tf.get_default_graph(), tmp_path, "m.pbtxt")
    ops = [op for op in tf.get_default_graph().get_operations() if op.outputs]
    read = """(names) => names.map((name) => {
      search.value = name;
      search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
      const cells = (title) => [...document.querySelectorAll(`[data-title="${title}"] .name`)];
      const listed = (title) => cells(title).map((each) => each.textContent);
      return ["Required feeds", "From input pipelines", "Variables"].map(listed);
    })"""
    for op, (fed, _, variables) in zip(ops, browse(explore.view()).page.evaluate(read, names(ops))):
        assert (fed, variables) == (names(explore.required_feeds(op)), names(explore.variables_of(op)))
    for op, (fed, piped, _) in zip(ops, browse(explore.view(tmp_path / "m.pbtxt")).page.evaluate(read, names(ops))):
        assert sorted(fed + piped) == sorted(names(roles.inputs_for([op])))


def test_an_optimizer_of_plain_assigns_is_set_aside(browse, tmp_path):
    x = tf.placeholder(tf.float32, [None, 2], "x")
    loss = tf.reduce_mean(tf.layers.dense(x, 2, name="encoder"), name="loss")
    weights = tf.trainable_variables()
    clipped, _ = tf.clip_by_global_norm(tf.gradients(loss, weights, name="b"), 1.0)
    for weight, gradient in zip(weights, clipped):
        moment = tf.Variable(tf.zeros_like(weight))
        step = 0.9 * moment + gradient
        tf.group(weight.assign(weight - 0.1 * step), moment.assign(step))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        tf.train.Saver(name="s", sharded=True).save(sess, str(tmp_path / "model"))
    viewer = browse(explore.view(tmp_path / "model"))
    assert viewer.boxes() == ["x", "encoder", "loss"]
    viewer.page.get_by_label("saving").check()
    assert "s" in viewer.boxes() and "b" not in viewer.boxes()
    viewer.page.get_by_label("training").check()
    assert {"b", "clip_by_global_norm", "Assign"} < set(viewer.boxes())


@pytest.fixture
def export(tmp_path):
    """Two signatures, one of which lists an input that it does not need."""
    x, mask = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder(tf.float32, [None, 2], "mask")
    hidden = tf.multiply(x + 1, tf.Variable(3.0), "hidden")
    y = tf.where(tf.placeholder(tf.bool, (), "flag"), -hidden, hidden + 1, "y")
    define = tf.saved_model.predict_signature_def
    signatures = {
        "serving_default": define({"rows": x, "mask": mask}, {"y": y}),
        "masked": define({"hidden": hidden, "mask": mask}, {"z": tf.add(hidden, mask, "z")}),
    }
    builder = tf.saved_model.Builder(str(tmp_path / "models/it's mine"))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        builder.add_meta_graph_and_variables(sess, ["serve"], signatures)
    builder.save()
    return "models/it's mine"


def test_signatures_mark_the_inputs_that_they_do_not_need(browse, stillflow, export):
    assert "not needed by this signature" in stillflow("inspect", export).out
    assert not stillflow("view", export).failure
    viewer = browse("graph.html")
    notes = {row[0]: row[2:] for row in viewer.rows("Signature serving_default")}
    assert notes == {"input: mask": ["not needed by this signature"], "input: rows": [], "output: y": []}
    assert [len(row) for row in viewer.rows("Signature masked")] == [2, 2, 2]
    viewer.section("Signature masked").get_by_text("Trace it").click()
    assert "--input hidden:0 --fetch z:0" in viewer.code("freeze")


def test_the_code_and_the_commands_run(browse, stillflow, export):
    stillflow("view", export)
    viewer = browse("graph.html")
    exec(viewer.code("Python"), variables := {})
    assert variables["results"][0].tolist() == [[4, 4]]
    viewer.box("hidden").click()
    viewer.section("Outputs").get_by_role("button", name="feed").click()
    viewer.box("y").click()
    viewer.box("z").click(modifiers=["Shift"])
    exec(viewer.code("Python"), variables)
    assert list(variables["feeds"]) == ["hidden:0", "mask:0", "flag:0"] and variables["fetches"] == ["y:0", "z:0"]
    np.save("hidden.npy", [[1, 2]]), np.save("mask.npy", [[10, 20]])
    for command in ("predict", "freeze"):
        assert not stillflow(*shlex.split(viewer.code(command))[1:]).failure
    assert {name: value.tolist() for name, value in np.load("out.npz").items()} == {"y:0": [[2, 3]], "z:0": [[11, 22]]}
    assert tf.load("part.pb").run("z", {"hidden": [[1, 2]], "mask": [[1, 1]]}).tolist() == [[2, 3]]


def test_the_code_for_a_graph_in_memory(browse):
    words = tf.placeholder(tf.string, [None], "words")
    viewer = browse(explore.view([tf.strings.length(words), tf.size(words)]))
    exec(viewer.code("Python"), variables := {"sess": tf.Session()})
    assert variables["results"] == [[0], 1]


def test_the_code_builds_serialized_examples(browse):
    features = {"size": tf.FixedLenFeature([3], tf.float32), "word": tf.FixedLenFeature([], tf.string)}
    parsed = tf.parse_example(tf.placeholder(tf.string, [None]), features)
    exec(browse(explore.view(parsed["size"] + 1)).code("Python"), variables := {"sess": tf.Session()})
    assert variables["results"][0].tolist() == [[1, 1, 1]]


def test_a_keras_model_shows_its_own_ends(browse):
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])
    tf.negative(model.output)
    assert browse(explore.view(model)).names("Likely outputs") == names(model.outputs)


def test_the_script_that_compares_the_page_with_inspect(browser, export, tmp_path):
    script = Path(__file__).parents[2] / "tools/compare_viewer.py"
    done = subprocess.run([sys.executable, script, tmp_path / "models"], capture_output=True, text=True, timeout=300)
    assert done.stdout.endswith("1 of 1 agree.\n"), done.stdout + done.stderr


# The number of separate pieces that the edges join the boxes of each open scope into.
COUNT_PIECES = """() => [...document.querySelectorAll("#world > g, .open > g")].map((group) => {
  const boxes = [...group.querySelectorAll(":scope > .item")].map(({ item }) => item);
  const piece = new Map(boxes.map((box) => [box, box]));
  const within = (value, start, size) => start - 1 < value && value < start + size + 1;
  const at = ({ x, y }) => boxes.find((box) => within(x, box.x, box.width) && within(y, box.y, box.height));
  for (const path of group.querySelectorAll(":scope > .edge path")) {
    const [a, b] = [0, path.getTotalLength()].map((length) => piece.get(at(path.getPointAtLength(length))));
    for (const [box, head] of piece) if (head === a) piece.set(box, b);
  }
  return new Set(piece.values()).size;
})"""


def test_branches_are_joined_and_edges_left_out_are_announced(browse):
    flag, *inputs = [tf.placeholder(tf.bool, (), "flag"), *(tf.placeholder(tf.float32, ()) for _ in range(9))]
    tf.negative(tf.cond(flag, lambda: tf.add_n(inputs) * 2, lambda: tf.constant(1.0)))
    viewer = browse(explore.view())
    viewer.page.click("#unfold")
    assert "cond/Merge" in viewer.boxes() and set(viewer.page.evaluate(COUNT_PIECES)) == {1}
    viewer.page.get_by_text("1 edge not drawn").click()
    assert viewer.names("Edges not drawn") == ["^cond/switch_t \u2192 cond/mul/y"]


def test_functions_are_drawn_beside_their_callers_and_searched(browse):
    squash = Defun(tf.float32, func_name="squash")(lambda value: tf.tanh(value, "inner"))
    tf.negative(squash(tf.placeholder(tf.float32, [2], "x"), name="call"), "y")
    (name,) = tf.get_default_graph().functions
    viewer = browse(explore.view())
    assert f"\u0192 {name}" in viewer.boxes() and viewer.page.evaluate(COUNT_PIECES) == [1]
    viewer.go_to("inner")
    assert viewer.boxes(".selected") == [f"{name}/inner"] and viewer.names("Called by") == ["call"]
    assert "x" in viewer.boxes(".up") and "y" in viewer.boxes(".down")
    assert viewer.page.locator(".edge.call.down").count() == viewer.page.locator(".edge.call.up").count() == 2
    assert "lies in a function" in viewer.section("Run it").inner_text()


def test_in_a_loop_one_iteration_tells_upstream_from_downstream(browse):
    def body(count, value):
        return count + 1, tf.exp(tf.tanh(tf.sin(value, "before"), "middle"), "after")

    start = tf.while_loop(lambda v: v < 1, lambda v: tf.cos(v, "earlier"), [tf.placeholder(tf.float32, ())], name="a")
    tf.negative(tf.while_loop(lambda count, _: count < 3, body, [0, start], name="b")[1], "y")
    viewer = browse(explore.view())
    viewer.go_to("a/earlier")
    viewer.go_to("b/middle")
    assert {"a/earlier", "b/before", "b/Merge_1"} < set(viewer.boxes(".up"))
    assert {"b/after", "b/Exit_1", "y"} < set(viewer.boxes(".down"))
    assert viewer.page.locator(".edge.both").count() > 0 and not viewer.boxes(".up.down")


def test_a_profile_colours_ops_and_scopes(browse, stillflow, tmp_path):
    (tmp_path / "train.py").write_text(
        "import time, numpy as np, tensorflow as tf\n"
        "with tf.name_scope('slow'):\n"
        "    waited = tf.py_func(lambda: time.sleep(0.3) or 1.0, [], tf.float64, name='sleep') * 2\n"
        "tf.Session().run(tf.add(waited, np.arange(9999.0), 'fast'))\n"
    )
    command = [sys.executable, "-m", "stillflow", "run", "--profile", "train.py"]
    report = subprocess.run(command, capture_output=True, text=True, timeout=300).stderr
    wall, processor = next(map(float, line.split()[:2]) for line in report.splitlines() if line.endswith("slow/sleep"))
    assert wall >= 0.3 and processor < 0.1 and (tmp_path / "stillflow-profile.json").stat().st_size < 9999
    assert not stillflow("view", "--profile").failure
    viewer = browse("graph.html")
    viewer.page.click("#fold")
    heat = "(box) => parseFloat(box.style.getPropertyValue('--heat'))"
    assert viewer.box("slow").locator(".box").evaluate(heat) > viewer.box("fast").locator(".box").evaluate(heat)
    assert viewer.names("Slowest ops")[0] == "slow/sleep" and viewer.names("Time") == ["wall", "processor"]
    tf.negative(tf.placeholder(tf.float32), "fast")
    assert browse(explore.view(tf.get_default_graph(), profile="stillflow-profile.json")).names("Slowest ops") == [
        "fast"
    ]
    for words, message in [([], "Name a model"), (["--profile", "train.py"], "is not a profile")]:
        assert message in stillflow("view", *words).failure
