import collections
import importlib
import os

import numpy as np


def _transformed(tf, inputs, outputs, *steps):
    module = importlib.import_module(tf.__name__.split(".")[0] + ".tools.graph_transforms")
    graph_def = tf.get_default_graph().as_graph_def()
    for node in graph_def.node:
        node.op = "Add" if node.op == "AddV2" else node.op
    return module.TransformGraph(graph_def, inputs, outputs, list(steps))


def _value(tf, graph_def, x):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run("y:0", {"x:0": x})


def _seen(tf, x, *steps, names=True):
    graph_def = _transformed(tf, ["x"], ["y"], *steps)
    nodes = sorted(node.name + "=" + node.op for node in graph_def.node)
    return nodes if names else collections.Counter(node.op for node in graph_def.node), _value(tf, graph_def, x)


def _draw(t, *extents):
    return t.random.uniform(-1, 1, extents).astype(np.float32)


def _conv(tf, t, x, outputs=2, padding="SAME"):
    return tf.nn.conv2d(x, _draw(t, 3, 3, int(x.shape[3]), outputs), [1, 1, 1, 1], padding)


def _norm(tf, t, x):
    scale, offset, mean, variance = np.abs(_draw(t, 4, int(x.shape[3])))
    return tf.raw_ops.FusedBatchNorm(x=x, scale=scale, offset=offset, mean=mean, variance=variance, is_training=False)[
        0
    ]


def tidying(tf, t):
    x = tf.multiply(tf.placeholder(tf.float32, name="raw"), 2.0, name="x")
    with tf.device("/cpu:0"), tf.control_dependencies([tf.identity(x)]):
        both = tf.concat([tf.exp(x), tf.exp(x)], 0)
    tf.identity(tf.identity(tf.check_numerics(tf.split(both, 2)[1], "")), "y")
    tf.tanh(x)
    strip, value = 'strip_unused_nodes(name=x, type_for_name=float, shape_for_name="2,1")', _draw(t, 2, 1)
    lists = [
        [strip, "remove_nodes(op=Identity, op=CheckNumerics)"],
        [strip + " remove_control_dependencies backport_concatv2", "rename_op(old_op_name=Exp,new_op_name=Neg)"],
        ["obfuscate_names"],
        ["remove_nodes(ignore_errors=true)"],
    ]
    edits = 'set_device(device="/cpu:1", if_default=true)', "remove_attribute(attribute_name=T, op_name=Exp)"
    edited = _transformed(tf, [], [], *edits, "rename_attribute(old_attribute_name=N, new_attribute_name=M)")
    wrong = (
        "fold_everything",
        "remove_nodes",
        "remove_nodes(op",
        "remove_nodes(op=Exp, max_inputs=x)",
        "fold_constants",
    )
    return (
        [_seen(tf, value, *steps) for steps in lists],
        _seen(tf, value, "merge_duplicate_nodes", names=False),
        [node.name for node in _transformed(tf, [], [], "sort_by_execution_order").node],
        [(node.device, sorted(node.attr)) for node in edited.node],
        [t.raises(lambda step=step: _transformed(tf, ["x"], ["y"], step)) for step in wrong],
    )


def constants(tf, t):
    t.skip_names()
    x = tf.placeholder_with_default([1.0, 2.0], [2], "x")
    low, high = tf.split(tf.sqrt(tf.constant([1.0, 4, 9, 16])), 2)
    looped = tf.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, v * tf.exp(0.1) + high), [0, x * low])[1]
    tf.multiply(looped, tf.cast(tf.size(x), tf.float32), "y")
    found = [_seen(tf, [3, 4], step, names=False) for step in ("fold_constants", "fold_constants(exclude_op=Split)")]
    return [([counts[op] for op in ("Sqrt", "Split", "Exp", "Cast", "Placeholder")], value) for counts, value in found]


def batch_norms(tf, t):
    t.skip_names()
    x = tf.placeholder(tf.float32, [1, 4, 4, 2], "x")
    net = _norm(tf, t, _conv(tf, t, x)) + _conv(tf, t, x) * _draw(t, 2)
    net = _norm(tf, t, tf.nn.depthwise_conv2d(tf.nn.relu(net), _draw(t, 2, 2, 2, 2), [1, 1, 1, 1], "SAME"))
    net = tf.nn.relu(net)
    net = _norm(tf, t, tf.concat([_conv(tf, t, net, 1), _conv(tf, t, -net, 3)], 3))
    net = _norm(tf, t, tf.nn.atrous_conv2d(tf.nn.relu(net), _draw(t, 3, 3, 4, 1), 2, "SAME"))
    tf.multiply(tf.matmul(tf.reshape(net, [2, 8]), _draw(t, 8, 3)), _draw(t, 3), "y")
    value = _draw(t, 1, 4, 4, 2)
    return [_seen(tf, value, step) for step in ("fold_batch_norms", "fold_old_batch_norms", "flatten_atrous_conv")]


def fusing(tf, t):
    t.skip_names()
    x, margins = tf.placeholder(tf.float32, [1, 3, 3, 2], "x"), [[0, 0], [1, 1], [1, 1], [0, 0]]
    net = _conv(tf, t, tf.pad(tf.image.resize_bilinear(x, [4, 4], True), margins, "REFLECT"), padding="VALID")
    tf.identity(_conv(tf, t, tf.image.resize_bilinear(_conv(tf, t, tf.pad(net, margins, "SYMMETRIC")), [2, 2])), "y")
    return _seen(tf, _draw(t, 1, 3, 3, 2), "fuse_resize_pad_and_conv", "fuse_resize_and_conv", "fuse_pad_and_conv")


def eight_bits(tf, t):
    t.skip_names()
    x = tf.placeholder(tf.float32, [1, 4, 4, 2], "x")
    net = tf.nn.max_pool(tf.nn.relu(tf.nn.bias_add(_conv(tf, t, x), _draw(t, 2))), [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    tf.add(tf.tanh(tf.matmul(tf.reshape(net, [1, 8]), _draw(t, 8, 3))) * _draw(t, 3), _draw(t, 3), "y")
    value, log = _draw(t, 1, 4, 4, 2), os.path.join(t.folder, "log")
    with open(log, "w") as file:
        for end in (2, 3, 9):
            file.write("I print] ;MatMul/eightbit/requant_range__print__;__requant_min_max:[-%d][%d.5]\n" % (end, end))
    lists = [
        ["quantize_weights(minimum_size=30)", "quantize_nodes"],
        ["quantize_nodes(fallback_min=-4, fallback_max=5, ignore_op=Mul)"],
        ["quantize_nodes", 'freeze_requantization_ranges(min_max_log_file="%s", min_percentile=40)' % log],
    ]
    graphs = [_transformed(tf, ["x"], ["y"], *steps, "strip_unused_nodes") for steps in lists]
    for_bytes = _transformed(tf, ["x"], ["y"], "quantize_nodes(input_min=-1, input_max=1)")
    logged = _transformed(tf, ["x"], ["y"], 'insert_logging(op=Relu, op=Tanh, show_op=true, message="a b")')
    return (
        [_seen(tf, value, step) for step in ("quantize_weights(minimum_size=10)", "round_weights(num_steps=8)")],
        [
            (sorted(n.name for n in each.node if n.op.startswith("Quantized")), _value(tf, each, value))
            for each in graphs
        ],
        _value(tf, for_bytes, np.arange(0, 256, 8).reshape(1, 4, 4, 2)),
        [(node.name, list(node.input), node.attr["message"].s) for node in logged.node if node.op == "Print"],
    )
