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


def _wiring(tf):
    ops = tf.get_default_graph().get_operations()
    return [[op.name, [each.name for each in op.inputs], _names(op.control_inputs)] for op in ops]


def walking_and_viewing(tf, t):
    ge, graph = tf.contrib.graph_editor, tf.get_default_graph()
    x, first, second, loss = _chain(tf, t)
    view, followers = ge.sgv(second.op, loss.op.inputs[0].op, loss, graph=graph), ge.ControlOutputs(graph)
    remapped = view.remap([1], [0, 0])
    found = [
        ge.get_ops_ios(second.op, control_ios=followers),
        ge.get_within_boundary_ops(graph, first.op, [x.op, loss.op.inputs[0].op], inclusive=False),
        ge.get_walks_intersection_ops([first.op], [loss.op]),
        ge.get_walks_union_ops([second.op], [first.op], backward_inclusive=False),
        ge.select_ts("^s", loss, first.op, graph=graph),
        *ge.select_ops_and_ts("^f", "(?#ts)^l", graph=graph),
        *ge.compute_boundary_ts([first.op, second.op]),
        ge.get_consuming_ops(x),
        ge.sgv_scope("second/", graph).ops,
    ]
    ends = (
        view.inputs,
        view.outputs,
        view.passthroughs,
        remapped.inputs,
        remapped.outputs,
        remapped.remap_default().inputs,
    )
    mistakes = t.raises(lambda: view.remap_inputs([0, 0])), t.raises(lambda: ge.make_list_of_op([x]))
    return list(map(_names, found)), [[each.name for each in side] for side in ends], mistakes


def rewiring(tf, t):
    ge, (a, b, c) = tf.contrib.graph_editor, (t.uniform(2) for _ in range(3))
    with tf.control_dependencies([c]):
        left, right = tf.subtract(a, b, "left"), tf.multiply(b, c, "right")
    after = tf.exp(tf.negative(left, "negated")), tf.sin(right)
    middle = after[0].op.inputs[0].op
    steps = [
        lambda: ge.swap_ts([a], [c]),
        lambda: ge.swap_outputs(left.op, right.op),
        lambda: ge.reroute_inputs(middle, after[1].op),
        lambda: ge.remove_control_inputs(left.op, c.op),
        lambda: ge.bypass(middle),
        lambda: ge.connect(ge.sgv(left.op), ge.sgv(middle)),
        lambda: ge.detach(ge.sgv(right.op), control_inputs=True),
    ]
    return [(step(), _wiring(tf))[1] for step in steps]


def copying(tf, t):
    t.skip_names()
    ge = tf.contrib.graph_editor
    with tf.name_scope("old"):
        x, first, second, _ = _chain(tf, t)
    tf.add_to_collection("old/mine", second)
    with tf.Graph().as_default() as other:
        view, info = ge.copy(ge.sgv(first.op, second.op), other, "new", "old")
        seen = (
            _wiring(tf),
            _names(other.get_collection("new/mine")),
            _names(view.outputs),
            info.original(view.ops[0]).name,
        )
    copier = ge.Transformer()
    copier.transform_external_input_handler = ge.keep_t_if_possible_handler

    def shifted(info, op, inputs):
        made, outputs = ge.copy_op_handler(info, op, inputs)
        return made, [each + 1 for each in outputs]

    copier.transform_op_handler = shifted
    looped = tf.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, v * first), [0, x])[1]
    copied = copier(ge.sgv(first.op, second.op), x.graph, "shifted")[1].transformed(second)
    return seen, copied, t.run(ge.graph_replace(looped, {first: x * 2}))
