"""The ops of a fused LSTM, which the seeds of later layers count."""


def seeded_layers_after_fused_lstms(tf, t):
    tf.set_random_seed(1)
    x, lengths = t.uniform(4, 2, 3, shape=[None, None, 3]), t.feed([3, 1], shape=[None])
    x, state = tf.contrib.rnn.LSTMBlockFusedCell(2)(x, dtype=tf.float32, sequence_length=lengths)
    y, _ = tf.contrib.rnn.LSTMBlockFusedCell(2, use_peephole=True)(x, state)
    return tf.layers.dense(y, 1), state
