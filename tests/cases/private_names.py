"""Internals that real programs rely on: private attributes, and the layout of gradients."""


def tensors_and_operations(tf, t):
    x = t.uniform(2, 3, shape=[None, 3])
    with tf.control_dependencies([x]):
        second = tf.split(x, 3, 1)[1]
    op = second._op
    of_tensor = [x._op.type, second._value_index, second._dtype, second._shape, [d._value for d in x.shape._dims]]
    names = [[each.name for each in group] for group in (op._inputs, op._outputs, op._control_inputs)]
    return of_tensor, names, op._id, op._node_def.op, op._graph is x.graph, op._control_flow_context


def a_finalized_graph_reopened(tf, t):
    graph, x = tf.get_default_graph(), t.uniform(2)
    graph.finalize()
    closed = graph._finalized, t.raises(lambda: x + 1)
    graph._finalized, graph._seed = False, 5
    return closed, x + tf.random_uniform([2]), sorted(graph._nodes_by_name), graph._version, graph._last_id


def a_session(tf, t):
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess:
        return sess._graph is tf.get_default_graph(), sess._config.allow_soft_placement, sess._closed


def queues_and_runners(tf, t):
    queue = tf.FIFOQueue(2, [tf.int32], [[3]])
    runner = tf.train.QueueRunner(queue, [queue.enqueue([[1, 2, 3]])])
    ops = [queue._queue_ref, *runner._enqueue_ops, runner._close_op, runner._cancel_op]
    return runner._queue is queue, queue._dtypes, queue._shapes, queue._names, [each.name for each in ops]


def a_bias_gradient_traced_back(tf, t):
    """How K-FAC optimizers find what each layer received."""
    x, weights, bias = t.uniform(4, 2), t.uniform(2, 3), t.uniform(3)
    of_weights, of_bias = tf.gradients(tf.tanh(tf.matmul(x, weights) + bias), [weights, bias])
    scopes = [each.op.name.split("/")[:2] for each in (of_weights, of_bias)]
    return scopes, t.run([of_weights.op.inputs[1], of_bias.op.inputs[0].op.inputs[0]])
