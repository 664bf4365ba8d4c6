import numpy as np
import pytest
from flow.random_programs import VALUES, program

import stillflow as tf
from stillflow.formats import protos
from stillflow.plan.frames import needed_ops


def assert_matches_differences(xs, y):
    session, grads = tf.Session(), tf.gradients(y, xs)
    got = session.run(grads, dict(zip(xs, VALUES)))
    steps = np.eye(4).reshape(4, 2, 2) * 1e-6
    ahead, behind = ([session.run(y, dict(zip(xs, VALUES + step))) for step in each] for each in (steps, -steps))
    np.testing.assert_allclose(np.ravel(got), np.subtract(ahead, behind) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("seed", range(100, 130))
def test_built_nests(seed):
    assert_matches_differences(*program(tf, seed))


@pytest.mark.parametrize("seed", range(200, 220))
def test_whole_and_pruned_nests_imported_twice(seed):
    with tf.Graph().as_default() as graph:
        program(tf, seed)
    saved = tf.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"]) if seed % 2 else graph.as_graph_def()
    xs = [tf.placeholder(tf.float64, [2]) for _ in range(2)]
    (first,) = tf.import_graph_def(saved, {"a:0": xs[0], "b:0": xs[1]}, ["y:0"])
    (y,) = tf.import_graph_def(saved, {"a:0": xs[0] * first, "b:0": xs[1]}, ["y:0"])
    assert_matches_differences(xs, y)
    assert_matches_differences(xs, y * first)


def test_a_meta_graph_keeps_its_contexts():
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [], "x")
        tf.while_loop(lambda y: y < 9, lambda y: tf.cond(y > 2, lambda: y * x, lambda: y + 1), [x], back_prop=False)
        saved = tf.train.export_meta_graph()
    tf.train.import_meta_graph(saved, import_scope="copy")
    graph = tf.get_default_graph()
    assert tf.gradients(*map(graph.get_tensor_by_name, ("copy/while/Exit:0", "copy/x:0"))) == [None]
    again = tf.train.export_meta_graph(export_scope="copy")
    contexts = [each.collection_def["while_context"].bytes_list.value for each in (saved, again)]
    parse = protos.WhileContextDef.FromString
    assert [parse(each) for each in contexts[0]] == [parse(each) for each in contexts[1]]
    assert len(parse(contexts[0][0]).nested_contexts) == 2


def test_switches_are_placed_with_their_data():
    x = tf.placeholder(tf.float32, [], "x")
    assert tf.cond(x > 0, lambda: x, lambda: -x).op.inputs[1].op.colocation_groups() == [b"loc:@x"]


def test_only_what_the_gradient_needs_is_pushed():
    x, w = tf.placeholder(tf.float32, [4, 2]), tf.placeholder(tf.float32, [2, 2])
    y = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(tf.matmul(h * 2, w) + h * x)), [0, x * 0])[1]
    needed = needed_ops([tf.gradients(y, w)[0].op])
    assert sorted(op.inputs[1].op.type for op in needed if op.type == "StackPushV2") == ["Mul", "Tanh"]


def test_a_long_chain_needs_no_recursion():
    y = x = tf.constant(1.0)
    for _ in range(3000):
        y = -y
    assert tf.Session().run(tf.gradients(y, x)) == [1]
