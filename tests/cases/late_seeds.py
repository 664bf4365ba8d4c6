"""Ops that have only the graph's seed, and are made after gradients."""

import numpy as np


def _weights(tf, *shape):
    return tf.Variable(tf.truncated_normal(shape))


def _train(tf, t, loss_of, optimizer=None):
    """Leaves a draw after each stage, so that a difference shows where it began."""
    tf.set_random_seed(5)
    loss, draws = loss_of(), []
    draws.append(tf.random_uniform([2]))
    tf.gradients(loss, tf.trainable_variables())
    draws.append(tf.random_uniform([2]))
    optimizer = optimizer or tf.train.GradientDescentOptimizer(0.1)
    pairs = optimizer.compute_gradients(loss)
    draws.append(tf.random_uniform([2]))
    optimizer.apply_gradients(pairs, tf.train.get_or_create_global_step())
    draws.append(tf.random_uniform([2]))
    return [each.op.get_attr("seed2") for each in (draw.op.inputs[0].op.inputs[0] for draw in draws)], t.run(draws)


def _classifier(tf, batch=None):
    x, y = tf.placeholder(tf.float32, [batch, 4]), tf.placeholder(tf.float32, [batch, 3])
    hidden = tf.nn.dropout(tf.nn.relu(tf.matmul(x, _weights(tf, 4, 5)) + _weights(tf, 5)), keep_prob=0.5)
    logits = tf.matmul(hidden, _weights(tf, 5, 3)) + _weights(tf, 3)
    return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=logits))


def _embedding(tf):
    table, ids = _weights(tf, 9, 4), tf.placeholder(tf.int32, [None, 3])
    mean = tf.reduce_mean(tf.nn.embedding_lookup(table, ids), 1) * tf.nn.embedding_lookup(table, ids[:, 0])
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.ones_like(mean), logits=mean))


def regression(tf, t):
    x = np.ones([6], np.float32)
    return _train(tf, t, lambda: tf.reduce_sum(tf.pow(x * _weights(tf, 1) + _weights(tf, 1) - x, 2)) / 12)


def static_batch(tf, t):
    return _train(tf, t, lambda: _classifier(tf, 8), tf.train.MomentumOptimizer(0.1, 0.9))


def adam(tf, t):
    return _train(tf, t, lambda: _classifier(tf), tf.train.AdamOptimizer())


def rms_prop(tf, t):
    return _train(tf, t, lambda: _classifier(tf), tf.train.RMSPropOptimizer(0.1))


def sparse_descent(tf, t):
    return _train(tf, t, lambda: _embedding(tf))


def sparse_adam(tf, t):
    return _train(tf, t, lambda: _embedding(tf), tf.train.AdamOptimizer())


def sparse_adagrad(tf, t):
    return _train(tf, t, lambda: _embedding(tf), tf.train.AdagradOptimizer(0.1))


def resource_variables(tf, t):
    def loss():
        with tf.variable_scope("model", use_resource=True):
            rows = tf.gather(tf.get_variable("table", [5, 4]), tf.placeholder(tf.int32, [None]))
            return tf.losses.mean_squared_error(tf.placeholder(tf.float32, [None, 2]), tf.layers.dense(rows, 2))

    return _train(tf, t, loss, tf.train.AdamOptimizer())


def _convolutions(tf, training):
    x = tf.layers.conv2d(tf.placeholder(tf.float32, [None, 8, 8, 1]), 2, 3, activation=tf.nn.leaky_relu)
    x = tf.layers.max_pooling2d(tf.layers.batch_normalization(x, training=training), 2, 2)
    x = tf.layers.dropout(tf.layers.flatten(tf.layers.conv2d_transpose(x, 2, 3)), training=training)
    return tf.losses.sparse_softmax_cross_entropy(tf.placeholder(tf.int32, [None]), tf.layers.dense(x, 3))


def convolutions(tf, t):
    return _train(tf, t, lambda: _convolutions(tf, True), tf.train.AdamOptimizer())


def conditionals(tf, t):
    return _train(tf, t, lambda: _convolutions(tf, tf.placeholder(tf.bool, [])))


def unrolled_cells(tf, t):
    def loss():
        steps = tf.unstack(tf.placeholder(tf.float32, [None, 3, 2]), axis=1)
        outputs, _ = tf.nn.static_rnn(tf.nn.rnn_cell.BasicLSTMCell(4), steps, dtype=tf.float32)
        return tf.nn.l2_loss(tf.concat(outputs, 1))

    return _train(tf, t, loss)


def attention(tf, t):
    def loss():
        x = tf.layers.dense(tf.placeholder(tf.float32, [None, 3, 4]), 4)
        mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
        x = (x - mean) * tf.rsqrt(variance + 1e-6)
        mixed = tf.matmul(tf.nn.softmax(tf.matmul(x, x, transpose_b=True) / 2.0), x)
        return -tf.reduce_sum(tf.log(tf.clip_by_value(mixed, 1e-6, 1.0))[:, 0]) + tf.reduce_max(tf.square(mixed))

    return _train(tf, t, loss)


def other_optimizers(tf, t):
    found = []
    for name in ("Adadelta", "Ftrl", "ProximalAdagrad", "ProximalGradientDescent", "RMSProp"):
        for loss_of in (_classifier, _embedding):
            tf.get_collection_ref(tf.GraphKeys.TRAINABLE_VARIABLES).clear()
            getattr(tf.train, name + "Optimizer")(0.1).minimize(loss_of(tf))
            tf.set_random_seed(1)
            found.append(tf.get_seed(None)[1])
    return found


def clipped_and_averaged(tf, t):
    tf.set_random_seed(1)
    loss, variables = _classifier(tf) + _embedding(tf), tf.trainable_variables()
    clipped, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 5.0)
    found = [tf.get_seed(None)[1]]
    rate = tf.train.exponential_decay(0.1, tf.train.get_or_create_global_step(), 10, 0.5, staircase=True)
    tf.train.MomentumOptimizer(rate, 0.9).apply_gradients(zip(clipped, variables))
    found.append(tf.get_seed(None)[1])
    tf.train.ExponentialMovingAverage(0.9).apply(variables)
    found.append(tf.get_seed(None)[1])
    tf.global_variables_initializer()
    tf.summary.merge([tf.summary.scalar("loss", loss), tf.summary.histogram("first", variables[0])])
    found.append(tf.get_seed(None)[1])
    tf.train.Saver()
    return [*found, tf.get_seed(None)[1]]


def _recurrent(tf, cell, batch=None, has_lengths=True):
    x = tf.nn.embedding_lookup(_weights(tf, 9, 3), tf.placeholder(tf.int32, [batch, 5]))
    lengths = tf.placeholder(tf.int32, [batch]) if has_lengths else None
    outputs, state = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    return tf.nn.l2_loss(outputs if has_lengths else tf.nest.flatten(state)[-1])


def lstm_loop(tf, t):
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.BasicLSTMCell(4), output_keep_prob=0.5)
    return _train(tf, t, lambda: _recurrent(tf, cell))


def gru_loop_to_its_last_state(tf, t):
    return _train(tf, t, lambda: _recurrent(tf, tf.nn.rnn_cell.GRUCell(4), has_lengths=False))


def stacked_loop_of_a_static_batch(tf, t):
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(4), tf.nn.rnn_cell.BasicRNNCell(4)])
    return _train(tf, t, lambda: _recurrent(tf, cell, 2))


def scan(tf, t):
    def loss():
        weights, x = _weights(tf, 3, 3), tf.placeholder(tf.float32, [None, 2, 3])
        return tf.reduce_sum(tf.scan(lambda h, step: tf.tanh(tf.matmul(h, weights) + step), x, tf.zeros([2, 3])))

    return _train(tf, t, loss)
