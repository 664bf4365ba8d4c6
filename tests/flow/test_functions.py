import numpy as np
import pytest

import stillflow as tf
from stillflow.api.flow.function_graph import trace_function
from stillflow.ops import raw

SCALAR = (tf.float32, [])


def traced(function, *inputs):
    return trace_function(function, inputs, "f")[0]


def test_a_function_captures_tensors_and_variables():
    x, v = tf.placeholder(tf.float32, []), tf.Variable(1.0, use_resource=True)

    def body(a):
        with tf.control_dependencies([v.assign_add(a)]):
            return tf.while_loop(lambda y: y < 20, lambda y: tf.cond(y > 3, lambda: y * x, lambda: y + v), [a])

    function, captured, _ = trace_function(body, [SCALAR], "body")
    (y,) = raw.StatefulPartitionedCall([2.0, *captured], f=function, Tout=[tf.float32])
    session = tf.Session()
    session.run(v.initializer)
    assert (session.run(y, {x: 4}), session.run(v)) == (20, 3)


def test_functional_choices_and_loops_run_and_differentiate_after_a_round_trip():
    x, index = tf.placeholder(tf.float32, [], "x"), tf.placeholder(tf.int32, [], "index")
    square, triple = traced(lambda a: a * a, SCALAR), traced(lambda a: a * 3, SCALAR)
    (y,) = raw.If(index, [x], then_branch=square, else_branch=triple, Tout=[tf.float32])
    (y,) = raw.Case(index, [y], branches=[square, triple], Tout=[tf.float32])
    (y,) = raw.PartitionedCall([y], f=triple, Tout=[tf.float32])
    (y,) = raw.While([y], cond=traced(lambda a: a < 100, SCALAR), body=triple)
    tf.identity(y, "y")
    saved = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        x, index, y = tf.import_graph_def(saved, return_elements=["x:0", "index:0", "y:0"])
        fetches = [y, *tf.gradients(y, x)]
        results = [tf.Session().run(fetches, {x: 2, index: each}) for each in (0, 1, 7)]
    assert results == [[108, 108], [108, 108], [108, 108]]


def test_tensor_lists():
    x, shape, floats = np.arange(6, dtype=np.float32).reshape(3, 2), [2], {"element_dtype": tf.float32}
    rows = raw.TensorListFromTensor(x, shape)
    shorter, last = raw.TensorListPopBack(rows, shape, **floats)
    sparse = raw.TensorListSetItem(raw.TensorListReserve([-1], 2, **floats), 1, last)
    pushed = raw.TensorListPushBack(raw.EmptyTensorList(-1, -1, **floats), last)
    scattered = raw.TensorListScatterV2(x, [2, 0, 1], shape, -1)
    lists = [rows, shorter, sparse, pushed, raw.TensorListResize(scattered, 4)]
    got = tf.Session().run([raw.TensorListStack(each, -1, **floats) for each in lists])
    expected = [x, x[:2], [[0, 0], x[2]], x[2:], [x[1], x[2], x[0], [0, 0]]]
    for pair in zip(got, expected):
        np.testing.assert_array_equal(*pair)
    joined, lengths = tf.Session().run(raw.TensorListConcat(raw.TensorListSplit(x, [-1, 2], [1, 2]), **floats))
    assert (joined.tolist(), lengths.tolist()) == (x.tolist(), [1, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="no element 3"):
        tf.Session().run(raw.TensorListGetItem(rows, 3, shape, **floats))


@pytest.mark.parametrize("suffix", ["", "V2"])
def test_old_tensor_arrays(suffix):
    def old(action):
        return getattr(raw, f"TensorArray{action}{suffix}")

    x = tf.constant([1.0, 2.0])
    handle = old("")(2, dtype=tf.float32)
    flow = old("Scatter")(handle, [1, 0], x, 0.0)
    y = tf.square(old("Read")(handle, 0, flow, dtype=tf.float32))
    value, (grad,) = tf.Session().run([y, tf.gradients(y, x)])
    assert (value, grad.tolist()) == (4, [0, 4])


def test_old_stacks():
    stack = raw.Stack(elem_type=tf.float32)
    pushed = raw.StackPush(stack, raw.StackPush(stack, 1.0) + 1)
    with tf.control_dependencies([pushed]):
        assert tf.Session().run(raw.StackPop(stack, elem_type=tf.float32)) == 2


def test_print_shows_the_first_values_the_first_times(capsys):
    x = tf.constant([[1.0, 2.5], [3.0, 4.0]])
    printed, session = tf.Print(x, [x, "text", [1, 2, 3, 4], True], "x: ", first_n=1), tf.Session()
    session.run(printed)
    session.run(printed)
    assert capsys.readouterr().err == "x: [[1 2.5][3...]...][text][1 2 3...][1]\n"
