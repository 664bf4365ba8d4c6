"""TensorFlow runs these layers only on a GPU, so they are held against the cells, which `cases/` records."""

import numpy as np
import pytest

import stillflow as tf

cudnn = tf.contrib.cudnn_rnn
KINDS = {
    "lstm": (cudnn.CudnnLSTM, cudnn.CudnnCompatibleLSTMCell),
    "gru": (cudnn.CudnnGRU, cudnn.CudnnCompatibleGRUCell),
    "tanh": (cudnn.CudnnRNNTanh, tf.nn.rnn_cell.BasicRNNCell),
    "relu": (cudnn.CudnnRNNRelu, lambda units: tf.nn.rnn_cell.BasicRNNCell(units, tf.nn.relu)),
}
X, LENGTHS = np.random.RandomState(0).randn(3, 2, 4).astype(np.float32), [3, 1]


def with_layer(kind, direction, lengths):
    uneven = tf.random_uniform_initializer(-1, 1, seed=1)
    layer = KINDS[kind][0](2, 3, direction=direction, seed=2, bias_initializer=uneven, name="stack")
    x = tf.constant(X)
    y, state = layer(x, sequence_lengths=lengths)
    return y, state[0][-1], tf.gradients(tf.reduce_sum(tf.sin(y)), x)[0]


def with_cells(kind, direction, lengths):
    x, options = tf.constant(X), {"dtype": tf.float32, "sequence_length": lengths, "time_major": True}
    forward, backward = ([KINDS[kind][1](3) for _ in range(2)] for _ in range(2))
    with tf.variable_scope("stack"):
        if direction == "bidirectional":
            y, _, state = tf.contrib.rnn.stack_bidirectional_dynamic_rnn(forward, backward, x, **options)
        else:
            y, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.MultiRNNCell(forward), x, **options)
    return y, getattr(state[-1], "h", state[-1]), tf.gradients(tf.reduce_sum(tf.sin(y)), x)[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("direction", "lengths"), [("unidirectional", None), ("bidirectional", LENGTHS)])
def test_checkpoints_pass_between_layers_and_cells(kind, direction, lengths, tmp_path):
    path, results = str(tmp_path / "model"), []
    for build in (with_layer, with_cells, with_layer):
        with tf.Graph().as_default(), tf.Session() as session:
            fetches = build(kind, direction, lengths)
            if results:
                tf.train.Saver(tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS) or None).restore(session, path)
            else:
                session.run(tf.global_variables_initializer())
            results.append(session.run(fetches))
            tf.train.Saver().save(session, path)
    for first, *others in zip(*results):
        np.testing.assert_allclose(others, [first] * 2, atol=1e-5)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_gradients_with_dropout_match_differences(kind):
    layer = KINDS[kind][0](2, 2, direction="bidirectional", dropout=0.4, seed=1, dtype=tf.float64)
    start = tf.placeholder(tf.float64, [2, 4, 2])
    y, state = layer(X.swapaxes(0, 1).astype(float), (start,) * len(layer.state_shape(1)), LENGTHS, time_major=False)
    loss, sources = tf.reduce_sum(tf.sin(y)) + tf.reduce_sum(state[-1] ** 2), [y.op.inputs[3], start]
    random = np.random.RandomState(0)
    point, direction = ([random.randn(*each.shape.as_list()) for each in sources] for _ in range(2))

    def at(step, fetches):
        with tf.Session() as session:  # Each new session drops the same units.
            return session.run(fetches, {x: a + step * b for x, a, b in zip(sources, point, direction)})

    slope = sum(np.vdot(a, b) for a, b in zip(at(0, tf.gradients(loss, sources)), direction))
    assert slope == pytest.approx((at(1e-6, loss) - at(-1e-6, loss)) / 2e-6, rel=1e-5)


def test_the_vector_has_all_matrices_and_then_all_biases(engine):
    """Keras relies on this order, by joining its weights itself."""
    stack = tf.contrib.cudnn_rnn.python.ops.cudnn_rnn_ops.CudnnRNNRelu(2, 1, 1)
    x = tf.placeholder(tf.float32, [1, 1, 1])
    y, _ = stack(x, np.ones((2, 1, 1), np.float32), [2.0, 3, 5, 7, 0.1, 0.2, 0.01, 0.02])
    assert tf.Session().run(y, {x: [[[10]]]}).item() == pytest.approx(5 * (2 * 10 + 3 + 0.3) + 7 + 0.03)


def test_skipping_the_input_weights_is_refused():
    with pytest.raises(ValueError, match="linear_input"):
        cudnn.CudnnGRU(1, 2, input_mode="skip_input")
