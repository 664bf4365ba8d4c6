"""Which ops are the model, and which of its tensors are the outputs."""

import pytest

import stillflow as tf
from stillflow.explore.roles import Roles


def output_names():
    return [each.name for each in Roles(tf.get_default_graph()).outputs]


def pixel_logits():
    x = tf.placeholder(tf.float32, [None, 8, 8, 1])
    hidden = tf.layers.conv2d(x, 2, 1, activation=tf.sigmoid)
    tf.summary.image("features", hidden[..., :1])
    return tf.layers.conv2d(hidden, 2, 1)


@pytest.mark.parametrize("reader", ["picture", "histogram", "accuracy", "dice"])
def test_a_softmax_that_training_or_summaries_read_is_the_output(reader):
    logits, labels = pixel_logits(), tf.placeholder(tf.float32, [None, 8, 8, 2])
    odds = tf.nn.softmax(logits)
    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels, logits))
    if reader == "picture":
        tf.summary.image("guess", tf.cast(odds[..., 1:] * 255, tf.uint8))
    elif reader == "histogram":
        tf.summary.histogram("odds", odds)
    elif reader == "accuracy":
        tf.summary.scalar("hits", tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(odds, 3), tf.argmax(labels, 3)))))
    else:
        loss -= tf.reduce_sum(odds * labels) / (tf.reduce_sum(tf.square(odds)) + tf.reduce_sum(labels))
    tf.train.AdamOptimizer().minimize(loss)
    assert output_names() == [odds.name]


def test_the_gates_of_a_cell_are_no_outputs():
    x = tf.placeholder(tf.float32, [None, 2])
    cell = tf.nn.rnn_cell.BasicLSTMCell(2)
    y, _ = cell(x, cell.zero_state(1, tf.float32))
    tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.squared_difference(y, tf.placeholder(tf.float32, [None, 2]))))
    assert output_names() == [y.name]


def test_names_alone_set_nothing_aside():
    x = tf.placeholder(tf.float32, [None, 2])
    with tf.name_scope("gradients"):
        edges = x[:, 1:] - x[:, :1] * tf.ones_like(x)
    with tf.name_scope("save"):
        y = tf.layers.dense(edges, 1)
    saliency = tf.identity(tf.gradients(y, x)[0], "saliency")
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(y))
    assert not {edges.op, y.op, saliency.op} & Roles(x.graph).upkeep.kinds.keys()


def test_what_only_prepares_a_picture_or_an_average_is_set_aside():
    y = tf.layers.batch_normalization(pixel_logits(), training=True)
    loss = tf.reduce_mean(y, name="loss")
    tf.summary.scalar("mean", loss)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        tf.train.AdamOptimizer().minimize(loss)
    aside = {op.name: kind for op, kind in Roles(y.graph).upkeep.aside_from([y.op]).items()}
    assert (aside["strided_slice"], aside["batch_normalization/AssignMovingAvg/mul"]) == ("summaries", "training")
    assert "loss" not in aside and "conv2d/Sigmoid" not in aside
