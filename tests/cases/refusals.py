"""What TensorFlow refuses while a graph is built, and what only when it runs."""

import numpy as np


def _each(t, *attempts):
    t.skip_names()
    return [t.raises(attempt) for attempt in attempts]


def ranks(tf, t):
    vector, matrix = tf.ones([3]), tf.ones([3, 3])
    return _each(
        t,
        lambda: tf.roll(1.0, 1, 0),
        lambda: tf.roll(matrix, [1], [0, 1]),
        lambda: tf.random_uniform([2], [0], [5], tf.int32),
        lambda: tf.histogram_fixed_width(vector, 1.0),
        lambda: tf.histogram_fixed_width(vector, [0.0, 1.0], [2]),
        lambda: tf.image.non_max_suppression(matrix, vector, 1),
        lambda: tf.sparse_to_dense([0], [[3]], 1.0),
        lambda: tf.substr(["ab"], [0, 1], [1]),
        lambda: tf.scatter_nd([[0]], matrix, [4, 2]),
        lambda: tf.contrib.nn.nth_element(vector, 3),
        lambda: tf.raw_ops.TensorListReserve(element_shape=-1, num_elements=1, element_dtype=tf.float32),
    )


def tables_and_labels(tf, t):
    uneven = tf.lookup.KeyValueTensorInitializer(["a"], [1, 2])
    no_labels = tf.SparseTensor(np.zeros([0, 2], np.int64), np.zeros([0], np.int32), [0, 1])
    loss = tf.nn.ctc_loss(no_labels, tf.zeros([1, 0, 2]), tf.zeros([0], tf.int32))
    return _each(t, lambda: t.run(loss), lambda: tf.lookup.StaticHashTable(uneven, 0))


def attrs(tf, t):
    return _each(
        t,
        lambda: tf.strings.length("a", unit="WORD"),
        lambda: tf.substr("a", 0, 1, unit="WORD"),
        lambda: tf.string_to_hash_bucket_fast("a", 0),
        lambda: tf.einsum("ij,jk->ik", tf.ones([2, 3]), tf.ones([2, 3])),
    )


def at_run_time(tf, t):
    scan = tf.cumsum(tf.ones([2]), t.feed(1))
    return _each(
        t,
        lambda: t.run(scan),
        lambda: t.run(tf.decode_base64("YQ=")),
        lambda: t.run(tf.sparse_to_dense([0], [3], 1.0, t.feed([0.0], shape=None))),
        lambda: t.run(tf.py_func(lambda: {"a": 1}, [], tf.int64)),
    )


def gradients(tf, t):
    x = t.uniform(2, 3)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0, 1], logits=x)
    return _each(t, lambda: tf.gradients(tf.gradients(loss, x), x), lambda: tf.hessians(tf.ones([]), x))


def _left_out_of_order(first, second):
    first.__enter__()
    second.__enter__()
    try:
        first.__exit__(None, None, None)
    finally:
        second.__exit__(None, None, None)


def scopes(tf, t):
    return _each(t, lambda: _left_out_of_order(tf.device("/cpu:0"), tf.device("/cpu:1")))


def variables(tf, t):
    counter = tf.Variable(1, use_resource=True)
    stored = tf.Variable(1).to_proto()
    stored.ClearField("initial_value_name")
    return _each(
        t,
        lambda: tf.raw_ops.AssignVariableOp(resource=counter.handle, value=1.0),
        lambda: tf.create_partitioned_variables([2, 3], [4, 1], tf.zeros_initializer()),
        lambda: tf.Variable(variable_def=stored).initialized_value(),
    )


def imports(tf, t):
    def imported(node=(), **versions):
        return lambda: tf.import_graph_def(tf.GraphDef(node=node, versions=versions))

    beside_nothing = tf.NodeDef(name="a", op="NoOp", attr={"_class": tf.AttrValue(list={"s": [b"loc:@b"]})})
    return _each(t, imported(min_consumer=1 << 30), imported([beside_nothing]))


def datasets(tf, t):
    rows = tf.data.Dataset.from_tensors([1, 2])
    return _each(t, lambda: t.run(rows.padded_batch(2, [-2]).make_initializable_iterator().initializer))


def distributions_and_signals(tf, t):
    return _each(
        t,
        lambda: t.run(tf.distributions.Normal(0.0, t.feed(-1.0), validate_args=True).mean()),
        lambda: t.run(tf.distributions.Multinomial(2.0, probs=[0.5, 0.5], validate_args=True).prob([0.5, 1.5])),
        lambda: tf.signal.dct(np.ones(4, np.float32), type=4),
        lambda: tf.signal.linear_to_mel_weight_matrix(num_mel_bins=0),
        lambda: tf.signal.frame(1.0, 1, 1),
    )
