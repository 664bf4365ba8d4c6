"""Names that many programs use and that no wider case happens to."""

import importlib

import numpy as np


def initializers_and_collections(tf, t):
    tf.set_random_seed(3)
    normal = tf.get_variable("normal", [3], initializer=tf.random_normal_initializer(1.0, 0.5))
    cut = tf.get_variable("cut", [3], initializer=tf.truncated_normal_initializer(stddev=0.1), trainable=False)
    keys = [tf.GraphKeys.TRAINABLE_VARIABLES, tf.GraphKeys.GLOBAL_VARIABLES]
    return normal, cut, keys, [[each.name for each in tf.get_collection(key)] for key in keys]


def flags(tf, t):
    seen = []
    for module in (tf.flags, tf.app.flags):
        values = module.FlagValues()
        module.DEFINE_integer("steps", 1, "", flag_values=values)
        module.DEFINE_float("rate", 0.5, "", flag_values=values)
        module.DEFINE_string("folder", None, "", flag_values=values)
        module.DEFINE_boolean("train", True, "", flag_values=values)
        module.DEFINE_bool("test", False, "", flag_values=values)
        module.mark_flag_as_required("folder", flag_values=values)
        seen.append(t.raises(lambda: values(["program"])))  # noqa: B023
        seen += [values(["program", "--steps=3", "--folder", "a", "--notrain", "rest"]), values.flag_values_dict()]
    tf.app.flags.DEFINE_integer("everyday_size", 7, "")
    try:
        return seen, tf.flags.FLAGS is tf.app.flags.FLAGS, tf.flags.FLAGS["everyday_size"].value
    finally:
        del tf.flags.FLAGS.everyday_size


def default_session_and_graph(tf, t):
    seen, x = [tf.get_default_session(), t.raises(tf.reset_default_graph)], tf.constant([1.0, 2.0])
    session = tf.InteractiveSession()
    seen += [tf.get_default_session() is session, tf.cos(x)[tf.newaxis].eval()]
    session.close()
    return seen, tf.get_default_session(), tf.compat.v1.__version__


def internal_array_ops(tf, t):
    array_ops, x = importlib.import_module(tf.__name__ + ".python.ops.array_ops"), t.uniform(2, 3)
    return array_ops.concat([x, array_ops.zeros_like(x)], 1), array_ops.shape(x), tf.ones(2)


def failures(tf, t):
    x = t.feed([1.0, 2.0])
    checks = [t.raises(lambda: t.run(tf.assert_less_equal(x, limit))) for limit in (2.0, 1.5)]  # noqa: B023
    try:
        t.run(tf.read_file(t.feed(np.array(t.folder + "/absent", object))))
    except tf.errors.NotFoundError as error:
        checks.append(error.error_code)
    return checks


def bidirectional(tf, t):
    tf.set_random_seed(3)
    cells = tf.nn.rnn_cell.GRUCell(2), tf.nn.rnn_cell.LSTMCell(2)
    return tf.nn.bidirectional_dynamic_rnn(*cells, t.uniform(2, 3, 2), t.feed([3, 1]), dtype=tf.float32)


def character_model(tf, t):
    tf.set_random_seed(3)
    legacy, cell = tf.contrib.legacy_seq2seq, tf.nn.rnn_cell.BasicRNNCell(3)
    inputs = [t.uniform(2, 3), t.uniform(2, 3)]
    outputs, state = legacy.rnn_decoder(inputs, t.uniform(2, 3), cell, loop_function=lambda last, _: last * 2)
    return state, legacy.sequence_loss_by_example(outputs, [t.feed([0, 2])] * 2, [t.feed([1.0, 0.5])] * 2)


def correlation(tf, t):
    t.skip_names()
    value, update = tf.contrib.metrics.streaming_pearson_correlation(t.uniform(6), t.uniform(6))
    t.run(update)
    return t.run(value)
