import numpy as np


def _network(tf, t, is_training, fused=True):
    slim, x = tf.contrib.slim, t.uniform(4, 4, 4, 2)

    def drawn(shape, dtype=None, partition_info=None):
        return t.random.uniform(-1, 1, shape).astype(np.float32)

    norm = {"is_training": is_training, "scale": True, "decay": 0.5, "fused": fused}
    layers = [slim.conv2d, slim.separable_conv2d, slim.fully_connected]
    with slim.arg_scope(layers, weights_initializer=drawn, normalizer_fn=slim.batch_norm, normalizer_params=norm):
        net = slim.conv2d(x, 2, 3, activation_fn=tf.nn.relu6, scope="stem")
        net = slim.separable_conv2d(net, None, 3, 1, rate=2, scope="deep")
        with tf.variable_scope("block"):
            net = tf.nn.relu(tf.add(net, slim.conv2d(net, 2, 1, activation_fn=None, scope="inner"), "AddV2"))
        net += slim.conv2d(net, 2, 1, normalizer_fn=None, scope="late")
        net = slim.separable_conv2d(
            net * net + 0.5, 2, 2, 1, normalizer_fn=None, scope="both", pointwise_initializer=drawn
        )
        net = slim.fully_connected(slim.flatten(net), 3, scope="dense")
        return tf.identity(slim.fully_connected(net, 2, None, normalizer_fn=None, scope="head"), "y")


def _rounding(tf):
    ops = [op for op in tf.get_default_graph().get_operations() if op.type == "FakeQuantWithMinMaxVars"]
    return [(op.name, op.get_attr("num_bits"), op.get_attr("narrow_range")) for op in ops], _variables(tf)


def _variables(tf):
    return [each.op.name for each in tf.global_variables()]


def for_evaluation(tf, t):
    t.skip_names()
    y = _network(tf, t, False)
    tf.contrib.quantize.create_eval_graph()
    return _rounding(tf), tf.get_default_graph().get_tensor_by_name("head/act_quant/FakeQuantWithMinMaxVars:0"), y


def _trained(tf, t, fused, **options):
    t.skip_names()
    t.tolerance = 2e-3  # A value near the border of two levels may go to either; there are 2**14.
    y = _network(tf, t, True, fused)
    tf.contrib.quantize.experimental_create_training_graph(weight_bits=14, activation_bits=14, **options)
    gradients = tf.gradients(tf.reduce_sum(y * y), tf.trainable_variables("stem"))
    updates, steps = tf.get_collection(tf.GraphKeys.UPDATE_OPS), []
    for _ in range(2):
        steps.append(t.run(y))
        t.run(updates)
    ranges = [each for each in tf.global_variables("stem") if each.op.name.endswith("max")]
    return _rounding(tf), steps, t.run(ranges), len(gradients)


def for_training(tf, t):
    return _trained(tf, t, True, symmetric=True)


def with_unfused_batch_norms(tf, t):
    return _trained(tf, t, False)


def with_delays(tf, t):
    return _trained(tf, t, True, quant_delay=2, freeze_bn_delay=3, scope="stem")


def too_late(tf, t):
    t.skip_names()
    tf.train.GradientDescentOptimizer(0.1).minimize(tf.square(tf.Variable(1.0)))
    return t.raises(tf.contrib.quantize.create_training_graph)
