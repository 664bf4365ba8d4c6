def _names(items):
    return sorted(each.name for each in items)


def _chain(tf, t):
    x = t.uniform(2)
    first = tf.tanh(x, "first")
    with tf.control_dependencies([tf.no_op("before")]):
        second = tf.multiply(first, first, "second")
    return x, first, second, tf.reduce_sum(second * x, name="loss")


def selecting(tf, t):
    ge, graph = tf.contrib.graph_editor, tf.get_default_graph()
    x, first, second, loss = _chain(tf, t)
    view = ge.sgv([first.op, second.op])
    found = [
        ge.get_backward_walk_ops([loss.op], inclusive=False, stop_at_ts=[first]),
        ge.get_backward_walk_ops(second, control_inputs=True, within_ops_fn=lambda op: op.type != "Placeholder"),
        ge.get_forward_walk_ops([x.op], within_ops=[x.op, first.op, loss.op]),
        ge.get_forward_walk_ops([first], inclusive=False),
        ge.get_forward_walk_ops(ge.select_ops("^bef", graph=graph), control_outputs=ge.ControlOutputs(graph)),
        ge.filter_ts(view.ops, True),
        ge.filter_ts_from_regex(graph, "s[et]|st:"),
        ge.filter_ops_from_regex(ge.filter_ops(graph, lambda op: op.inputs), "s"),
    ]
    return [_names(each) for each in [*found, view.inputs, view.outputs]], t.raises(lambda: ge.select_ops("a"))


def recomputing(tf, t):
    ge = tf.contrib.graph_editor
    x, first, second, loss = _chain(tf, t)
    view, info = ge.copy_with_input_replacements(ge.sgv([second.op, loss.op.inputs[0].op, loss.op]), {}, dst_scope="c")
    cut = tf.exp(x) * 2
    count = ge.reroute_ts([cut], [first], can_modify=view.ops)
    ge.add_control_inputs(info.transformed(second.op), [loss.op])
    copied = info._transformed_ops[loss.op].outputs[0]
    mistakes = (
        t.raises(lambda: ge.reroute_ts([loss], [first])),
        t.raises(lambda: ge.add_control_inputs(second.op, second.op.control_inputs)),
    )
    controls = _names(info.transformed(second).op.control_inputs)
    return count, mistakes, controls, info.original(copied).name, loss, copied, t.gradients(copied, [x])


def replacing(tf, t):
    t.skip_names()
    x, first, second, loss = _chain(tf, t)
    tf.add_to_collection(tf.GraphKeys.LOSSES, loss)
    replace = tf.contrib.graph_editor.graph_replace
    replaced = replace([loss, second, x], {first: x + 1})
    return replaced, _names(tf.get_collection(tf.GraphKeys.LOSSES)), t.raises(lambda: replace(x, {first: x}))


def replacing_a_variable(tf, t):
    weight = tf.Variable(1.0)
    doubled, moved = weight * 2, weight + 1
    return t.raises(lambda: tf.contrib.graph_editor.graph_replace(doubled, {weight: moved}))
