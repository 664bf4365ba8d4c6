import itertools
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf
from stillflow import explore


def names(items):
    return [item.name for item in items]


@pytest.mark.parametrize("resource", [False, True])
def test_variables_of_in_a_cell_that_ran_many_times(resource):
    for _ in range(8):
        bias = tf.Variable(1.0, name="bias", use_resource=resource)
        weights = tf.Variable(bias.initialized_value(), name="weights", use_resource=resource)
        tf.Variable(0.0, name="unused")
        loss = tf.while_loop(lambda total: total < 9, lambda total, w=weights: total + w, [bias * 1], name="loss")
        tf.train.AdamOptimizer().minimize(loss)
    assert explore.variables_of(loss) == [bias, weights]
    assert names(explore.variables_of(loss.name, "weights")) == ["weights_7:0"]
    assert explore.variables_of(weights) == [weights]


def test_variables_of_an_imported_graph_def():
    y = tf.Variable(1.0, name="v") * 2
    with tf.Graph().as_default() as other:
        tf.import_graph_def(y.graph.as_graph_def(), name="")
    assert names(explore.variables_of(y.name, graph=other)) == ["v:0"]


@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=3), min_size=2, max_size=12), st.integers(0, 4))
def test_walks_agree_with_powers_of_the_adjacency_matrix(sources, depth):
    with tf.Graph().as_default():
        ops = [tf.placeholder(tf.float32).op]
        edges = np.zeros((len(sources) + 1,) * 2, int)
        for index, picks in enumerate(sources, 1):
            first, *rest = [pick % index for pick in picks]
            edges[[first, *rest], index] = 1
            with tf.control_dependencies([ops[each] for each in rest]):
                ops.append(tf.identity(ops[first].outputs[0]).op)
        walks = [np.linalg.matrix_power(edges, steps) for steps in range(len(ops))]
        near = sum(walks[1 : depth + 1], 0 * edges)
        assert set(explore.downstream(ops[1], depth)) == {ops[each] for each in near[1].nonzero()[0]}
        assert set(explore.upstream(ops[-1].name, depth)) == {ops[each] for each in near[:, -1].nonzero()[0]}
        chain = explore.path(ops[1], ops[-1])
        assert len(chain) == next((steps + 1 for steps, walk in enumerate(walks) if walk[1, -1]), 0)
        assert all(edges[ops.index(a), ops.index(b)] for a, b in itertools.pairwise(chain))


def test_a_tensor_leads_only_to_its_own_consumers():
    values, indices = tf.nn.top_k(tf.placeholder(tf.float32, [3]))
    a, b = tf.negative(values, "a"), tf.negative(indices, "b")
    assert explore.downstream(indices) == [b.op]
    assert explore.downstream(indices.op) == [a.op, b.op]
    assert explore.path(indices, a) == []


def test_a_long_chain_needs_no_recursion():
    y = x = tf.placeholder(tf.float32)
    for _ in range(3000):
        y = tf.negative(y)
    assert len(explore.path(x, y)) == 3001
    assert "Nothing blocks" in explore.why_no_gradient(y, x)
    assert "2,800 more" in repr(explore.upstream(y))


@pytest.mark.parametrize("pattern", ["CONV1/", "conv1/*", "^conv1/.*", "conv1/out:0"])
def test_find(pattern):
    for scope in ("conv1", "conv12"):
        tf.nn.relu(tf.placeholder(tf.float32, name=f"{scope}/in"), name=f"{scope}/out")
    assert names(explore.find(pattern, type="Relu")) == ["conv1/out"]


def test_required_feeds():
    a, b, _ = (tf.placeholder(tf.float32, name=name) for name in "abc")
    middle = a * tf.placeholder_with_default(1.0, ())
    with tf.control_dependencies([b]):
        y = middle + 1
    assert explore.required_feeds({"y": [y.op]}) == [a, b]
    assert explore.required_feeds(y, {middle: 1}) == [b]


@pytest.mark.parametrize(
    "block, kind",
    [
        (tf.stop_gradient, "StopGradient"),
        (lambda x: tf.cast(tf.cast(x, tf.int32), tf.float32), "Cast"),
        (lambda x: tf.one_hot(tf.argmax(x), 2) * tf.ones(tf.shape(x, out_type=tf.int64)), "ArgMax"),
        (lambda x: tf.cast(tf.nn.top_k(x)[1], tf.float32), "TopKV2"),
        (lambda x: tf.where(x > 0, [1.0, 2], [3.0, 4]), "Greater"),
        (tf.round, "Round"),
        (lambda x: tf.Print([1.0], [x]), "Print"),
        (lambda x: tf.map_fn(tf.floor, x), "Floor"),
    ],
)
def test_why_no_gradient_names_the_op(block, kind):
    x = tf.placeholder(tf.float32, [None])
    y = tf.reduce_sum(block(tf.sin(x)))
    version = y.graph.version
    answer = explore.why_no_gradient(y, x)
    assert y.graph.version == version
    assert answer.ops[0].type == kind and answer.ops[0].name in answer and __file__ in answer
    assert tf.gradients(y, x) == [None]


def test_why_no_gradient_without_a_blocking_op():
    stale, fresh = (tf.Variable(1.0, use_resource=True) for _ in range(2))
    y = tf.stop_gradient(fresh) + fresh
    assert "No path" in explore.why_no_gradient(y, stale) and fresh.name in explore.why_no_gradient(y, stale)
    assert "Nothing blocks" in explore.why_no_gradient(y, fresh)
    assert "swapped" in explore.why_no_gradient(fresh, y)


def test_a_listing_is_text_in_a_notebook():
    tf.import_graph_def(tf.GraphDef(node=[tf.NodeDef(name="<b>\x1b", op="NoOp")]), name="")
    found = explore.find("b")
    assert "&lt;b&gt;\\x1b" in found._repr_html_() and "\x1b" not in repr(found)


def test_one_warning_for_a_loop_that_adds_ops():
    rate = tf.Variable(1.0)
    with tf.Session() as sess, pytest.warns(RuntimeWarning, match="added ops") as caught:
        for step in range(60):
            sess.run(rate.assign(step))
            line = sys._getframe().f_lineno - 1
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, line)]


@pytest.mark.parametrize("resource", [False, True])
def test_no_warning_for_a_loop_over_variables(resource):
    variables = [tf.Variable(0.0, use_resource=resource) for _ in range(40)]
    with tf.Session() as sess, warnings.catch_warnings(action="error"):
        for variable in variables:
            sess.run(variable.assign(2.0))
        assert [sess.run(tf.square(variable)) for variable in variables] == [4] * 40


def test_check_numerics(tmp_path):
    (tmp_path / "train.py").write_text(
        "import tensorflow as tf\n"
        "x = tf.Variable([0.0, 4.0])\n"
        "loss = tf.reduce_sum(tf.sqrt(x))\n"
        "step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)\n"
        "sess = tf.Session()\n"
        "sess.run(x.initializer)\n"
        "print(sess.run([loss, tf.nn.softmax(x + [0, float('-inf')])])[0])\n"
        "for fetch in (tf.log(x - 1), tf.assign_add(x, tf.fill([2], 3e38)) * 1):\n"
        "    try:\n"
        "        sess.run(fetch), sess.run(fetch)\n"
        "    except tf.errors.InvalidArgumentError as error:\n"
        "        print(error)\n"
        "sess.run(x.initializer)\n"
        "sess.run(step)\n"
    )
    command = [sys.executable, "-m", "stillflow", "run", "--check-numerics", "train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.startswith("2.0\n'Log' (Log) made NaN in 1 of 2 elements")
    assert "= [-1. 3.]" in done.stdout and "train.py:8" in done.stdout and "(AssignAdd) made infinity" in done.stdout
    assert "gradients/Sqrt_grad/" in done.stderr and "gradient of 'Sqrt' (Sqrt), built at train.py:3" in done.stderr
