"""Keras's recurrent and wrapper layers. Their steps are built otherwise, but count as many ops, as seeds show."""

import json

import numpy as np


def _start(tf, t, *shape):
    t.skip_names()
    tf.set_random_seed(5)
    np.random.seed(5)
    shape = shape or (2, 3, 2)
    return t.uniform(*shape, shape=[None, *shape[1:]])


def _mask(t):
    return t.feed([[True, False, True], [True, True, False]], shape=[None, 3])


def _seen(tf, t, layer, x, **options):
    outputs = tf.nest.flatten(layer(x, **options))
    next_draw = tf.random_uniform([])
    names = [each.name for each in outputs + layer.weights]
    return outputs, names, next_draw, t.gradients(outputs[0], [x, *layer.trainable_weights])


def _each(tf, t, layers, x=None, **options):
    """The gradients come last, since they have other numbers of ops."""
    x = _start(tf, t) if x is None else x
    outputs = [tf.nest.flatten(layer(x, **options)) for layer in layers]
    next_draw = tf.random_uniform([])
    names = [[each.name for each in own + layer.weights] for own, layer in zip(outputs, layers)]
    gradients = [t.gradients(own[0], [x, *layer.trainable_weights]) for own, layer in zip(outputs, layers)]
    return outputs, names, next_draw, gradients


def _config(layer):
    return json.loads(json.dumps(layer.get_config(), sort_keys=True))


def lstm(tf, t):
    LSTM = tf.keras.layers.LSTM
    layers = LSTM(2, return_state=True), LSTM(2, use_bias=False, go_backwards=True), LSTM(2, implementation=2)
    return _each(tf, t, layers)


def gru(tf, t):
    options = [{"implementation": i, "reset_after": after} for i in (1, 2) for after in (False, True)]
    return _each(tf, t, [tf.keras.layers.GRU(2, bias_initializer="normal", **each) for each in options])


def simple_and_unrolled(tf, t):
    L = tf.keras.layers
    unrolled = L.GRU(2, unroll=True, use_bias=False, return_sequences=True), L.LSTM(2, unroll=True, go_backwards=True)
    return _each(tf, t, [L.SimpleRNN(2, "relu"), *unrolled])


def dropout(tf, t):
    L, rates = tf.keras.layers, {"dropout": 0.3, "recurrent_dropout": 0.4}
    layers = [kind(2, implementation=i, **rates) for kind in (L.LSTM, L.GRU) for i in (1, 2)]
    return _each(tf, t, [*layers, L.SimpleRNN(2, **rates), L.LSTM(2, dropout=0.5)], training=True)


def masks(tf, t):
    L, x, options = tf.keras.layers, _start(tf, t), {"return_sequences": True, "return_state": True}
    layers = [
        L.LSTM(2, **options),
        L.GRU(2, go_backwards=True, zero_output_for_mask=True, **options),
        L.SimpleRNN(2, unroll=True, **options),
        L.SimpleRNN(2, unroll=True, zero_output_for_mask=True, **options),
    ]
    return _each(tf, t, layers, x, mask=_mask(t))


def stacked_and_peephole_cells(tf, t):
    L, x = tf.keras.layers, _start(tf, t)
    cells = [tf.keras.experimental.PeepholeLSTMCell(2), L.GRUCell(3), L.SimpleRNNCell(1)]
    layer = L.RNN(cells, return_state=True)
    return _seen(tf, t, layer, x), _config(layer), [str(each) for each in layer.compute_output_shape((None, 3, 2))]


def time_major_with_initial_state(tf, t):
    x = _start(tf, t)
    layer = tf.keras.layers.LSTM(2, time_major=True, return_sequences=True)
    return _seen(tf, t, layer, x, initial_state=[t.uniform(3, 2), t.uniform(3, 2)])


def cell_with_constants(tf, t):
    class Shifted(tf.keras.layers.AbstractRNNCell):
        state_size = output_size = 2

        def call(self, inputs, states, constants):
            output = inputs * states[0] + constants[0]
            return output, output

    x = _start(tf, t)
    return _seen(tf, t, tf.keras.layers.RNN(Shifted()), x, constants=t.uniform(2, 2))


def cells_of_both_families(tf, t):
    x = _start(tf, t)
    outputs, state = tf.nn.dynamic_rnn(tf.keras.layers.LSTMCell(2), x, dtype=tf.float32)
    return outputs, state, tf.keras.layers.RNN(tf.nn.rnn_cell.GRUCell(2))(x)


def bidirectional(tf, t):
    L, x = tf.keras.layers, _start(tf, t)
    layers = [
        L.Bidirectional(L.LSTM(2, return_sequences=True, return_state=True)),
        L.Bidirectional(L.SimpleRNN(2), "ave"),
        L.Bidirectional(L.SimpleRNN(2), None, backward_layer=L.GRU(1, go_backwards=True)),
    ]
    return _each(tf, t, layers, x, mask=_mask(t)), _config(layers[1])


def time_distributed(tf, t):
    L, x = tf.keras.layers, _start(tf, t, 2, 3, 2, 2)
    return _each(tf, t, [L.TimeDistributed(each) for each in (L.Dense(1), L.Flatten(), L.SimpleRNN(2))], x)


def convolutional(tf, t):
    Layer, x = tf.keras.layers.ConvLSTM2D, _start(tf, t, 1, 2, 3, 3, 2)
    layers = Layer(1, 2, return_state=True), Layer(2, 2, 2, "same", return_sequences=True, dropout=0.3)
    return _each(tf, t, layers, x, training=True), _config(layers[0])


def configs(tf, t):
    L = tf.keras.layers
    t.skip_names()
    layers = L.LSTM(2, kernel_regularizer="l2"), L.GRU(1), L.SimpleRNN(1), L.CuDNNLSTM(1), L.CuDNNGRU(1)
    return [_config(type(each).from_config(each.get_config())) for each in layers], layers[0].units


def stateful_model(tf, t):
    _start(tf, t)
    L, x = tf.keras.layers, t.random.rand(2, 3, 2)
    model = tf.keras.Sequential([L.LSTM(2, stateful=True, batch_input_shape=(2, 3, 2)), L.Dense(1)])
    seen = [model.predict(x), model.predict(x)]
    model.reset_states()
    seen.append(model.predict(x))
    model.layers[0].reset_states([np.ones((2, 2)), np.ones((2, 2))])
    return seen, model.predict(x), len(model.weights), len(model.state_updates)


def encoder_and_decoder_learn(tf, t):
    _start(tf, t)
    L = tf.keras.layers
    source, target = L.Input([None]), L.Input([None, 2])
    _, *states = L.Bidirectional(L.GRU(2, return_state=True))(L.Embedding(4, 2, mask_zero=True)(source))
    decoded = L.LSTM(2, return_sequences=True)(target, initial_state=states)
    model = tf.keras.Model([source, target], L.TimeDistributed(L.Dense(1))(decoded))
    model.compile("sgd", "mse")
    inputs, wanted = [np.array([[1, 2, 0], [3, 0, 0]]), t.random.rand(2, 4, 2)], t.random.rand(2, 4, 1)
    losses = [model.train_on_batch(inputs, wanted) for _ in range(2)]
    copy = tf.keras.models.model_from_json(model.to_json())
    copy.set_weights(model.get_weights())
    return losses, copy.predict(inputs), json.loads(model.to_json())["config"]["layers"][4]["inbound_nodes"]


def mask_passes_through_wrappers(tf, t):
    _start(tf, t)
    L = tf.keras.layers
    inner = L.TimeDistributed(L.Embedding(4, 2, mask_zero=True), input_shape=(None, None))
    model = tf.keras.Sequential([inner, L.TimeDistributed(L.SimpleRNN(2)), L.SimpleRNN(1)])
    return model.predict(np.array([[[1, 0], [0, 0]], [[2, 3], [1, 0]]]))


def refusals(tf, t):
    L, x = tf.keras.layers, _start(tf, t)
    attempts = (
        lambda: L.LSTM(2, stateful=True)(x),
        lambda: L.LSTM(2, unroll=True)(L.Input([None, 2])),
        lambda: L.LSTM(2)(x, initial_state=[tf.zeros([2, 2])]),
        lambda: L.GRU(2)(x, initial_state=tf.zeros([2, 3])),
        lambda: L.GRU(2).reset_states(),
        lambda: L.RNN(L.Dense(1)),
        lambda: L.Bidirectional(L.GRU(1), "first"),
        lambda: L.TimeDistributed(L.Dense(1))(x[0]),
        lambda: L.CuDNNGRU(1)(x, mask=_mask(t)),
    )
    return [t.raises(each) for each in attempts]
