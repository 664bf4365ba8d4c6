"""Less usual uses of common functions."""

import numpy as np


def half_precision_average(tf, t):
    return tf.nn.avg_pool(t.feed(np.arange(1, 65, dtype=np.float16).reshape(1, 4, 4, 4)), 3, 2, "SAME")


def histogram_bins_type(tf, t):
    t.skip_names()
    return tf.histogram_fixed_width_bins(t.feed([0.5, 3.0]), [0.0, 4.0], 4, dtype=tf.int64)


def stateless_python_function(tf, t):
    calls = []
    once = tf.py_func(lambda: calls.append(0) or np.int64(len(calls)), [], tf.int64, stateful=False)
    return [t.run(once) for _ in range(3)]


def wrapped_gradients(tf, t):
    t.skip_names()
    x = t.uniform(3)
    with tf.variable_scope("", use_resource=True):
        rounded, recomputed = tf.grad_pass_through(tf.round)(x * 4), tf.recompute_grad(tf.sin)(x)
    return rounded, t.gradients(rounded, x), t.gradients(recomputed, x), tf.gradients(tf.reduce_sum(x) + 1, x, [[2.0]])


def atrous_convolution_of_arrays(tf, t):
    t.skip_names()
    return tf.nn.atrous_conv2d(np.ones([1, 5, 5, 1], np.float32), np.ones([2, 2, 1, 1], np.float32), 2, "VALID")


def initializers_beside_their_variables(tf, t):
    variable = tf.get_variable("v", [2], initializer=tf.ones_initializer())
    return [each.decode() for each in variable.initial_value.op.colocation_groups()]


def template_collections(tf, t):
    template = tf.make_template("inner", lambda: tf.get_variable("x", []))
    template()
    tf.get_variable("inner_like", [])
    return [each.name for each in template.global_variables]


def static_values(tf, t):
    parts = [tf.constant([1, 2]), tf.constant([3, 4])]
    return type(tf.get_static_value(tf.rank(parts[0]))).__name__, tf.get_static_value(tf.stack(parts, 1))


def references(tf, t):
    x, y = tf.constant(1), tf.Variable(1)
    keys = {x.experimental_ref(), x.experimental_ref(), y.experimental_ref()}
    return len(keys), x.experimental_ref().deref() is x


def checkpoint_paths(tf, t):
    return list(tf.train.generate_checkpoint_state_proto("/a", "/a/c-2", ["/a/c-1"]).all_model_checkpoint_paths)


def session_creation_is_retried(tf, t):
    t.skip_names()
    step, attempts = tf.train.get_or_create_global_step(), []

    def fail_once(scaffold, session):
        attempts.append(0)
        if len(attempts) == 1:
            raise tf.errors.AbortedError(None, None, "Try again.")

    with tf.train.MonitoredSession(tf.train.ChiefSessionCreator(tf.train.Scaffold(init_fn=fail_once))) as session:
        return session.run(step), len(attempts), t.raises(lambda: session.run_step_fn(lambda a, b: None))


def writer_shares_the_file_of_a_session(tf, t):
    t.skip_names()
    writers = [tf.summary.FileWriter(t.folder, session=t.session) for _ in range(2)]
    for step, writer in enumerate(writers):
        writer.add_summary(tf.Summary(value=[{"tag": "a", "simple_value": 1}]), step + 1)
        writer.flush()
    return [[event.step for event in tf.train.summary_iterator(path)] for path in tf.gfile.Glob(t.folder + "/*")]


def deep_colour_png(tf, t):
    t.skip_names()
    images = [np.arange(6 * n, dtype=np.uint16).reshape(2, 3, n) * 2500 for n in (1, 2, 3, 4)]
    return [tf.image.decode_png(tf.image.encode_png(tf.constant(each)), dtype=tf.uint16) for each in images]


def keras_cell_with_one_state(tf, t):
    t.skip_names()
    x, cell = (
        t.uniform(2, 3, 4),
        tf.keras.layers.SimpleRNNCell(2, kernel_initializer="ones", recurrent_initializer="ones"),
    )
    return tf.nn.dynamic_rnn(cell, x, [3, 1], dtype=tf.float32), tf.nn.static_rnn(cell, tf.unstack(x), dtype=tf.float32)


def rows_of_a_resource_variable(tf, t):
    t.skip_names()
    table = tf.Variable(np.ones([3, 2], np.float32), use_resource=True)
    return tf.gradients(table.gather_nd([[1], [1]]), table)[0].values


def quantized_protos(tf, t):
    proto = tf.make_tensor_proto([(1,), (2,)], tf.qint8)
    return [each.size for each in proto.tensor_shape.dim], t.raises(lambda: tf.make_tensor_proto([1], tf.qint8))


def wrapper_from_its_config(tf, t):
    t.skip_names()
    cells = tf.nn.rnn_cell
    config = cells.DropoutWrapper(cells.GRUCell(3), output_keep_prob=0.5, seed=2).get_config()
    rebuilt = cells.DropoutWrapper.from_config(dict(config, cell=cells.GRUCell.from_config(config["cell"]["config"])))
    return rebuilt.output_size, [rebuilt.get_config()[key] for key in ("output_keep_prob", "seed")]


def object_in_the_list_of_a_saver(tf, t):
    t.skip_names()

    class Holder(tf.Module):
        def _gather_saveables_for_checkpoint(self):
            return {"VARIABLE_VALUE": first, "more": second}

    first, second = tf.Variable(1.0, name="first"), tf.Variable(2.0, name="second")
    savers = tf.train.Saver([Holder()]), tf.train.Saver({"held": Holder()})
    return [tf.train.list_variables(saver.save(t.session, t.folder + "/c")) for saver in savers]
