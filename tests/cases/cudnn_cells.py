def compatible_cells(tf, t):
    t.skip_names()
    cudnn, x = tf.contrib.cudnn_rnn, t.uniform(2, 3, 2)
    cells = [cudnn.CudnnCompatibleLSTMCell(3), cudnn.CudnnCompatibleGRUCell(2)]
    outputs = tf.nn.dynamic_rnn(tf.nn.rnn_cell.MultiRNNCell(cells), x, dtype=tf.float32)[0]
    for each in tf.global_variables():
        each.load(t.random.uniform(-1, 1, each.shape.as_list()), t.session)
    return [each.name for each in tf.global_variables()], outputs
