"""Keras's layers on plain tensors: values, gradients, op names, configs and inferred shapes."""

import json
from functools import partial
from importlib import import_module

import numpy as np


def _plain(config):
    return json.loads(
        json.dumps(config, default=lambda value: value.tolist() if hasattr(value, "ndim") else dict(value))
    )


def _tried(tf, t, layer, *shapes, **options):
    """The layer on inputs of an unknown batch size, with all that it says about itself."""
    tf.set_random_seed(1)
    inputs = [t.uniform(2, *shape, shape=[None, *shape]) for shape in shapes]
    given = inputs if len(inputs) > 1 else inputs[0]
    outputs = layer(given, **options)
    twin = tf.keras.layers.deserialize(tf.keras.layers.serialize(layer))
    shape = twin.compute_output_shape([each.shape for each in inputs] if len(inputs) > 1 else given.shape)
    return [outputs, _plain(twin.get_config()), tf.TensorShape(shape).as_list(), layer.count_params()]


def dense(tf, t):
    L = tf.keras.layers
    settings = {"kernel_regularizer": "l2", "bias_initializer": "he_normal", "kernel_constraint": "max_norm"}
    penalized = L.Dense(3, "selu", activity_regularizer=tf.keras.regularizers.l1(0.5), input_dim=4, **settings)
    tried = [_tried(tf, t, penalized, [4]), _tried(tf, t, L.Dense(2, "softmax", use_bias=False), [3, 4])]
    return tried, penalized.losses, t.gradients(tried[0][0], penalized.trainable_weights)


def embedding(tf, t):
    tf.set_random_seed(1)
    layer = tf.keras.layers.Embedding(5, 2, mask_zero=True, input_length=3)
    outputs = layer(t.feed([[1.0, 4.0, 0.0]]))
    wrong = t.raises(lambda: layer.compute_output_shape((None, 4)))
    return outputs, outputs._keras_mask, _plain(layer.get_config()), str(layer.compute_output_shape((1, None))), wrong


def activation_layers(tf, t):
    L = tf.keras.layers
    layers = [L.LeakyReLU(0.1), L.PReLU("uniform", shared_axes=1), L.ELU(0.7), L.ThresholdedReLU(0.2), L.Softmax(1)]
    layers += [L.ReLU(), L.ReLU(6), L.ReLU(0.5, 0.1, 0.2), L.ActivityRegularization(0.1, 0.2), L.Masking(0.5)]
    names = [
        "softmax",
        "elu",
        "softplus",
        "softsign",
        "relu",
        "tanh",
        "sigmoid",
        "exponential",
        "hard_sigmoid",
        "linear",
    ]
    return [_tried(tf, t, layer, [2, 2]) for layer in layers + [L.Activation(name) for name in names]]


def noise(tf, t):
    np.random.seed(0)
    L = tf.keras.layers
    layers = [L.Dropout(0.5), L.Dropout(0.3, (None, 1, 2), 4), L.SpatialDropout1D(0.5), L.GaussianNoise(0.1)]
    layers += [L.GaussianDropout(0.3), L.AlphaDropout(0.3)]
    tried = [_tried(tf, t, layer, [3, 2], training=True) for layer in layers]
    tried.append(_tried(tf, t, L.SpatialDropout2D(0.5), [2, 1, 3], training=True))
    tried.append(_tried(tf, t, L.SpatialDropout3D(0.5), [2, 1, 1, 3], training=True))
    by_phase = _tried(tf, t, L.Dropout(0.5), [6])[0]
    return tried, t.run(by_phase), t.run(by_phase, {tf.keras.backend.learning_phase(): True})


def reshaping(tf, t):
    L, first = tf.keras.layers, {"data_format": "channels_first"}
    by_shape = {
        (2,): [L.RepeatVector(2)],
        (3, 2): [L.Reshape((-1, 3)), L.Permute((2, 1)), L.Flatten(), L.UpSampling1D(), L.ZeroPadding1D((1, 0))],
        (4, 1): [L.Cropping1D((1, 0)), L.Cropping1D(), L.Flatten(**first)],
        (1, 2, 2): [L.UpSampling2D((2, 1)), L.UpSampling2D(2, interpolation="bilinear", **first)],
        (1, 3, 2): [L.ZeroPadding2D(((0, 1), 1), **first), L.Cropping2D(((1, 0), (0, 1)), **first)],
        (1, 2, 1, 1): [L.UpSampling3D((1, 2, 2)), L.ZeroPadding3D((1, 0, 0)), L.Cropping3D((0, (1, 0), 0))],
    }
    return [_tried(tf, t, layer, shape) for shape, layers in by_shape.items() for layer in layers]


def pooling(tf, t):
    L, first = tf.keras.layers, {"data_format": "channels_first"}
    by_shape = {
        (4, 2): [L.MaxPool1D(), L.AvgPool1D(3, 2, "same"), L.MaxPool1D(**first), L.GlobalMaxPool1D()],
        (2, 3): [L.GlobalAvgPool1D(), L.GlobalAvgPool1D(**first)],
        (3, 4, 1): [L.MaxPool2D(), L.AvgPool2D(padding="same"), L.GlobalMaxPool2D(), L.GlobalAvgPool2D(**first)],
        (2, 2, 2, 2): [L.MaxPool3D(), L.AvgPool3D(**first), L.GlobalMaxPool3D(**first), L.GlobalAvgPool3D()],
    }
    return [_tried(tf, t, layer, shape) for shape, layers in by_shape.items() for layer in layers]


def convolutions(tf, t):
    L = tf.keras.layers
    by_shape = {
        (5, 2): [L.Conv1D(1, 2, padding="causal", dilation_rate=2), L.SeparableConv1D(1, 2, 2, depth_multiplier=2)],
        (3, 3, 2): [L.Conv2D(1, 2, activation="relu"), L.SeparableConv2D(1, 2), L.DepthwiseConv2D(3, 1, "valid", 2)],
        (2, 2, 1): [L.Conv2DTranspose(1, 3, 2, "same", 1)],
        (2, 1, 2, 1): [L.Conv3D(2, 1), L.Conv3DTranspose(1, 2, (2, 1, 1), output_padding=(1, 0, 0))],
        (2, 2, 2): [L.Conv2DTranspose(1, 2, data_format="channels_first")],
        (2, 2, 3): [L.DepthwiseConv2D(2, data_format="channels_first")],
    }
    return [_tried(tf, t, layer, shape) for shape, layers in by_shape.items() for layer in layers]


def dilated_transpose(tf, t):
    t.skip_names()
    return _tried(tf, t, tf.keras.layers.Conv2DTranspose(1, 2, dilation_rate=2), [2, 2, 1])


def locally_connected(tf, t):
    L = tf.keras.layers
    return [_tried(tf, t, L.LocallyConnected1D(2, 2), [3, 2]), _tried(tf, t, L.LocallyConnected2D(1, 2), [3, 2, 2])]


def locally_connected_by_matrix(tf, t):
    t.skip_names()
    L, tried = tf.keras.layers, []
    for number in (2, 3):
        for form in ("channels_last", "channels_first"):
            seeded = {role + "_initializer": tf.keras.initializers.uniform(seed=1) for role in ("kernel", "bias")}
            options = dict(seeded, implementation=number, data_format=form)
            tried.append(_tried(tf, t, L.LocallyConnected1D(2, 2, 2, "same", **options), [4, 3]))
            tried.append(_tried(tf, t, L.LocallyConnected2D(2, (2, 1), (1, 2), **options), [3, 2, 3]))
    return tried


def normalization(tf, t):
    L = tf.keras.layers
    layers = [L.BatchNormalization(), L.BatchNormalization(scale=False), L.BatchNormalization(1, renorm=True)]
    tried = [_tried(tf, t, layer, shape) for layer, shape in zip(layers, ([3], [2, 1, 2], [2, 3]))]
    tried += [_tried(tf, t, L.LayerNormalization(axis), [2, 3]) for axis in (-1, 1, [1, 2])]
    trained = t.run([[each[0] for each in tried], [each.updates for each in layers]], {"keras_learning_phase:0": True})
    return tried, trained[0], [layer.weights for layer in layers], tf.get_collection(tf.GraphKeys.UPDATE_OPS)


def merging(tf, t):
    L = tf.keras.layers
    layers = [L.Add(), L.Subtract(), L.Multiply(), L.Average(), L.Maximum(), L.Minimum()]
    tried = [_tried(tf, t, layer, [2, 2], [2]) for layer in layers]
    tried += [_tried(tf, t, layer, [2, 2], [1, 2]) for layer in (L.Concatenate(1), L.Dot(-1), L.Dot((2, 2), True))]
    x, y = t.uniform(2, 3), t.uniform(2, 2)
    wrong = [lambda: L.add([x, y]), lambda: L.add([x]), lambda: L.subtract([x] * 3), lambda: L.dot([x, y], 1)]
    wrong += [lambda: L.concatenate([x, y], 0), lambda: L.concatenate(x), lambda: L.Dot("a"), lambda: L.Dot([1])]
    return tried, _tried(tf, t, L.Dot(1), [3], [3]), [t.raises(each) for each in wrong]


def masks(tf, t):
    L = tf.keras.layers
    x = L.Masking()(t.feed([[[1.0, 2.0], [0.0, 0.0], [3.0, 0.0]]]))
    y = L.Masking(1.0)(t.feed([[[1.0, 1.0], [2.0, 0.0], [3.0, 0.0]]]))
    outputs = [L.add([x, y]), L.concatenate([x, t.uniform(1, 3, 1)]), L.Activation("relu")(x), L.ReLU()(x)]
    outputs += [L.Flatten()(x), L.Lambda(tf.abs, mask=lambda _, mask: ~mask)(x), L.dot([x, y], 2)]
    t.skip_names()
    return [each._keras_mask for each in outputs], L.GlobalAveragePooling1D()(x)


def attention(tf, t):
    tf.set_random_seed(1)
    L = tf.keras.layers
    query, value, key = t.uniform(1, 2, 3), t.uniform(1, 3, 3), t.uniform(1, 3, 3)
    mask = [t.feed(np.array([[True, False]])), t.feed(np.array([[True, True, False]]))]
    layers = [L.Attention(), L.Attention(True, causal=True), L.AdditiveAttention(), L.AdditiveAttention(False)]
    outputs = [[layer([query, value], mask=mask), layer([query, value, key])] for layer in layers]
    return outputs, [_plain(layer.get_config()) for layer in layers]


def lambdas(tf, t):
    L, x = tf.keras.layers, t.uniform(2, 3)
    scaled = L.Lambda(lambda x, by: x[:, :2] * by, arguments={"by": 3})
    owning = L.Lambda(lambda x: x * tf.Variable(2.0, name="gain"))
    declared = L.Lambda(lambda x: [x, x], output_shape=[(3,), (3,)])
    twin = L.Lambda.from_config(scaled.get_config())
    shapes = [str(each.compute_output_shape((None, 3))) for each in (twin, L.Lambda(abs, lambda shape: shape[:1]))]
    shapes += list(map(str, declared.compute_output_shape((5, 3))))
    return twin(x), owning(x), owning(x), len(owning.trainable_weights), shapes, sorted(scaled.get_config())


def weight_constraints(tf, t):
    C, w = tf.keras.constraints, t.uniform(3, 2)
    kinds = [C.max_norm(0.5), C.non_neg(), C.unit_norm(1), C.min_max_norm(0.5, 0.7, 0.5)]
    return [[each(w), C.serialize(C.get(C.serialize(each)))] for each in kinds]


def radial_constraint(tf, t):
    t.skip_names()
    return [tf.keras.constraints.radial_constraint()(t.uniform(side, side, 1, 1)) for side in (2, 3, 4, 5)]


def settings_by_name(tf, t):
    K = tf.keras
    names = [
        "zero",
        "ones",
        "constant",
        "identity",
        "orthogonal",
        "uniform",
        "normal",
        "truncated_normal",
        "he_uniform",
        "glorot_normal",
    ]
    found = [K.initializers.serialize(K.initializers.get(name)) for name in names]
    found += [K.regularizers.serialize(K.regularizers.get(name)) for name in ("l1", "l2", "l1_l2")]
    with K.utils.custom_object_scope({"double": abs}):
        found.append(K.activations.get("double").__name__)
    modules = (K.activations, K.initializers, K.regularizers, K.constraints)
    return found, [t.raises(partial(module.get, wrong)) for module in modules for wrong in ("double", 3)]


def mixed_precision(tf, t):
    tf.set_random_seed(1)
    L, policy = tf.keras.layers, tf.keras.mixed_precision.experimental.Policy("infer_float32_vars")
    layers = [L.Dense(2, dtype=policy), L.BatchNormalization(dtype=policy)]
    outputs = layers[1](layers[0](t.uniform(3, 2, dtype=np.float16)), training=False)
    return outputs, [each.dtype for each in layers], [each.dtype.name for each in layers[0].weights], policy.name


def frozen_normalization_of_version_2(tf, t):
    t.skip_names()
    layer = tf.compat.v2.keras.layers.BatchNormalization(trainable=False)
    return layer(t.uniform(3, 2), training=True), layer.name


def kernels_in_other_orders(tf, t):
    t.skip_names()
    L, convert = tf.keras.layers, import_module(tf.__name__.partition(".")[0] + ".python.keras.utils.layer_utils")
    model = tf.keras.Sequential([L.Conv2D(3, 2, input_shape=(2, 3, 1)), L.Flatten(), L.Dense(2)])
    model.set_weights([t.random.uniform(size=each.shape) for each in model.get_weights()])
    tf.keras.utils.convert_all_kernels_in_model(model)
    convert.convert_dense_weights_data_format(model.layers[2], (3, 1, 2))
    first = model.get_weights()
    convert.convert_dense_weights_data_format(model.layers[2], (3, 1, 2), "channels_last")
    return first, model.get_weights()


def recurrent_layers_of_version_2(tf, t):
    t.skip_names()
    L, x = tf.compat.v2.keras.layers, t.uniform(2, 3, 2)
    layers = [L.GRU(2), L.LSTM(2, "tanh", "hard_sigmoid"), L.RNN(L.GRUCell(1)), L.RNN(L.LSTMCell(1))]
    outputs = [layer(x) for layer in layers]
    for weight in (weight for layer in layers for weight in layer.weights):
        weight.load(t.random.uniform(-1, 1, weight.shape), t.session)
    return outputs, [layer.name for layer in layers]
