"""Recurrent cells and the loops over time. Variables are seeded, so equal values need equal op counts too."""

import sys

import numpy as np


def _inputs(tf, t):
    tf.set_random_seed(7)
    return t.uniform(2, 3, 2, shape=[None, 3, 2]), t.feed([3, 1], shape=[None])


def _through_time(tf, t, cell, lengths=False):
    x, given = _inputs(tf, t)
    outputs, state = tf.nn.dynamic_rnn(cell, x, given if lengths else None, dtype=tf.float32)
    return outputs, state, [each.name for each in cell.variables], t.gradients(outputs, [x, *tf.trainable_variables()])


def _two_steps(tf, t, cell, x=None):
    tf.set_random_seed(7)
    x = t.uniform(2, 2) if x is None else x
    return tf.nn.static_rnn(cell, [x, x], dtype=tf.float32)


def basic_lstm(tf, t):
    return _through_time(tf, t, tf.nn.rnn_cell.BasicLSTMCell(2))


def stack_with_lengths(tf, t):
    cells = tf.nn.rnn_cell
    return _through_time(tf, t, cells.MultiRNNCell([cells.GRUCell(2), cells.BasicRNNCell(2, tf.nn.relu)]), True)


def full_lstm(tf, t):
    return _through_time(tf, t, tf.contrib.rnn.LSTMCell(3, True, 0.2, num_proj=2, proj_clip=0.1), True)


def joined_states(tf, t):
    rnn = tf.contrib.rnn
    cells = [rnn.BasicLSTMCell(2, state_is_tuple=False), rnn.LSTMCell(2, state_is_tuple=False, num_unit_shards=2)]
    return _two_steps(tf, t, rnn.MultiRNNCell(cells, state_is_tuple=False))


def wrappers(tf, t):
    rnn = tf.contrib.rnn
    tf.set_random_seed(7)
    dropped = rnn.DropoutWrapper(rnn.LSTMCell(2), 0.8, t.feed(0.7), 0.6, seed=4)
    steady = rnn.DropoutWrapper(rnn.GRUCell(2), 0.8, 0.7, 0.9, True, 2, tf.float32)
    return _two_steps(tf, t, rnn.MultiRNNCell([rnn.ResidualWrapper(dropped), rnn.DeviceWrapper(steady, "/cpu:0")]))


def projections(tf, t):
    rnn = tf.contrib.rnn
    cell = rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(rnn.HighwayWrapper(rnn.GRUCell(2), False), 2), 3)
    return _two_steps(tf, t, rnn.EmbeddingWrapper(cell, 5, 3), t.feed([4, 1]))


def variants(tf, t):
    rnn = tf.contrib.rnn
    cells = [rnn.LayerNormBasicLSTMCell(3), rnn.NASCell(2, 3, True), rnn.UGRNNCell(2)]
    return _two_steps(tf, t, rnn.MultiRNNCell([*cells, rnn.AttentionCellWrapper(rnn.LSTMCell(2), 2)]))


def convolutional_lstm(tf, t):
    rnn, results = tf.contrib.rnn, []
    for rank, kind in enumerate([rnn.Conv1DLSTMCell, rnn.Conv2DLSTMCell, rnn.Conv3DLSTMCell], 1):
        cell = kind(input_shape=[2] * rank + [1], output_channels=1, kernel_shape=[2] * rank)
        results.append(_two_steps(tf, t, cell, t.uniform(1, *[2] * rank, 1)))
    return results


def own_cell(tf, t):
    # TensorFlow's contrib hides its inner modules from attribute access.
    tf.contrib.rnn.RNNCell  # noqa: B018
    inner = sys.modules.get("tensorflow.contrib.rnn.python.ops.core_rnn_cell")
    linear = (inner or tf.contrib.rnn.python.ops.core_rnn_cell)._linear

    class Leaky(tf.contrib.rnn.RNNCell):
        state_size = output_size = 2

        def call(self, inputs, state):
            state = 0.5 * state + linear([inputs, state], 2, True)
            return state, state

    return _through_time(tf, t, Leaky())


def unrolled_with_lengths(tf, t):
    x, lengths = _inputs(tf, t)
    cells = tf.nn.rnn_cell.GRUCell(1), tf.nn.rnn_cell.LSTMCell(1)
    result = tf.nn.static_bidirectional_rnn(*cells, tf.unstack(x, axis=1), dtype=tf.float32, sequence_length=lengths)
    return result, t.gradients(result[0][1], [x])


def bidirectional_stacks(tf, t):
    x, lengths = _inputs(tf, t)
    rnn = tf.contrib.rnn

    def cells():
        return [[rnn.BasicRNNCell(1) for _ in range(2)] for _ in range(2)]

    looped = rnn.stack_bidirectional_dynamic_rnn(*cells(), x, dtype=tf.float32, sequence_length=lengths)
    return looped, rnn.stack_bidirectional_rnn(*cells(), [x[:, 0], x[:, 1]], dtype=tf.float32, scope="unrolled")


def fused_adaptors(tf, t):
    tf.set_random_seed(7)
    rnn, x = tf.contrib.rnn, t.uniform(3, 2, 2)
    backward = rnn.TimeReversedFusedRNN(rnn.FusedRNNCellAdaptor(rnn.BasicRNNCell(2), use_dynamic_rnn=True))
    forward = rnn.FusedRNNCellAdaptor(rnn.BasicRNNCell(1))
    return backward(x, dtype=tf.float32, sequence_length=[2, 3]), forward(x, dtype=tf.float32, scope="forward")


def raw_loop(tf, t):
    x, lengths = _inputs(tf, t)
    cell = tf.nn.rnn_cell.GRUCell(2)

    def loop(time, output, state, total):
        if output is None:
            return time >= lengths, x[:, 0], cell.zero_state(tf.shape(x)[0], tf.float32), None, 0.0
        return time >= lengths, output, state, output, total + tf.reduce_sum(output)

    outputs, state, total = tf.nn.raw_rnn(cell, loop)
    return outputs.stack(), state, total


def state_saving(tf, t):
    tf.set_random_seed(7)
    kept = tf.Variable(np.ones((2, 1), np.float32))

    class Saver:
        def state(self, name):
            return kept * 1

        def save_state(self, name, value):
            return kept.assign(value)

    _, state = tf.nn.static_state_saving_rnn(tf.nn.rnn_cell.BasicRNNCell(1), [t.uniform(2, 2)], Saver(), "h")
    return t.run(state), t.run(state)


def mistakes(tf, t):
    t.skip_names()
    x, cell = t.uniform(2, 3, 2), tf.nn.rnn_cell.GRUCell
    tf.nn.dynamic_rnn(cell(2), x, dtype=tf.float32)
    return [
        t.raises(lambda: tf.nn.dynamic_rnn(cell(2), x, dtype=tf.float32)),
        t.raises(lambda: tf.nn.dynamic_rnn(cell(2), x, scope="a")),
        t.raises(lambda: tf.nn.dynamic_rnn([cell(2)], x, dtype=tf.float32, scope="b")),
        t.raises(lambda: tf.nn.dynamic_rnn(cell(2), x[0], dtype=tf.float32, scope="c")),
        t.raises(lambda: tf.nn.static_rnn(cell(2), x, dtype=tf.float32, scope="d")),
        t.raises(lambda: tf.nn.rnn_cell.DropoutWrapper(cell(2), 2.0)),
    ]


def block_cells(tf, t):
    rnn = tf.contrib.rnn
    cells = [rnn.LSTMBlockCell(2, cell_clip=0.3, use_peephole=True), rnn.LSTMBlockCell(1), rnn.GRUBlockCell(2)]
    return _through_time(tf, t, rnn.MultiRNNCell([*cells, rnn.GRUBlockCellV2(1)]))


def fused_lstm(tf, t):
    t.skip_names()
    tf.get_variable_scope().set_initializer(tf.random_uniform_initializer(-1, 1, seed=2))
    x, cell = t.uniform(4, 2, 3), tf.contrib.rnn.LSTMBlockFusedCell(2, use_peephole=True)
    outputs, state = cell(x, dtype=tf.float32, sequence_length=t.feed([3, 1]))
    again = cell(x, state)
    return outputs, again, [each.name for each in cell.variables], t.gradients(again[0], [x, *cell.variables])
