import numpy as np


def elementwise_and_reductions(tf, t):
    K, x, y = tf.keras.backend, t.uniform(3, 4), t.uniform(3, 4)
    unary = "square abs exp round sign sin cos tanh sigmoid sqrt softmax softplus softsign hard_sigmoid l2_normalize"
    unary += " argmax argmin cumsum cumprod transpose flatten batch_flatten"
    binary, reducing = "equal not_equal greater less_equal maximum minimum", "max min sum prod mean var std any all"
    results = [getattr(K, name)(x) for name in unary.split()] + [getattr(K, name)(x, y) for name in binary.split()]
    results += [getattr(K, name)(x, 1, True) for name in reducing.split()]
    return results, K.mean(x > 0), K.clip(x, -0.2, None), K.clip(x, 0.5, 0.1), K.pow(x, 2), K.elu(x, 0.5)


def rectifiers(tf, t):
    x = t.uniform(4, 5, low=-8, high=8)
    settings = [(0.0, None, 0), (0.1, None, 0), (0.0, 6, 0), (0.2, 3.0, 0), (0.0, None, 1.0), (0.3, 4.0, -1.0)]
    return [tf.keras.backend.relu(x, *each) for each in settings]


def products(tf, t):
    K = tf.keras.backend
    dots = [
        K.dot(t.uniform(*a), t.uniform(*b)) for a, b in [((2, 3), (3, 4)), ((2, 5, 3), (3, 4)), ((2, 3), (5, 3, 4))]
    ]
    cases = [((2, 3), (2, 3), 1), ((2, 3, 4), (2, 4, 5), None), ((2, 3, 4), (2, 3, 5), 1), ((2, 3, 4), (2, 4), [2, 1])]
    cases += [((2, 4), (2, 3, 4), (1, 2)), ((2, 2, 3, 4), (2, 2, 5, 4), (3, 3))]
    return dots, [K.batch_dot(t.uniform(*a), t.uniform(*b), axes) for a, b, axes in cases]


def rearranging(tf, t):
    K, x, images = tf.keras.backend, t.uniform(2, 3), t.uniform(1, 2, 3, 2)
    results = [K.repeat(x, 2), K.repeat_elements(x, 2, 1), K.tile(x, [1, 2]), K.reverse(x, 1), K.concatenate([x, x])]
    results += [K.arange(5), K.arange(1, 7, 2, "float32"), K.one_hot(t.feed([0, 2]), 3), K.temporal_padding(images[0])]
    for layout in ("channels_last", "channels_first"):
        results += [K.resize_images(images, 2, 3, layout, method) for method in ("nearest", "bilinear")]
        results += [K.spatial_2d_padding(images, ((1, 0), (0, 2)), layout), K.bias_add(images, t.uniform(2), layout)]
        results.append(K.resize_volumes(images[None], 1, 2, 2, layout))
    return results


def repeating_along_an_unknown_axis(tf, t):
    t.skip_names()
    return tf.keras.backend.repeat_elements(t.uniform(2, 3, shape=[None, 3]), 2, 0)


def convolutions(tf, t):
    t.skip_names()
    K, results = tf.keras.backend, []
    for layout in ("channels_last", "channels_first"):
        line, image, kernel = t.uniform(2, 4, 4), t.uniform(1, 4, 4, 4), t.uniform(2, 2, 4, 2)
        size = (1, 8, 8, 3) if layout == "channels_last" else (1, 3, 8, 8)
        results += [
            K.conv1d(line, t.uniform(2, 4, 3), 2, "same", layout),
            K.conv2d(image, kernel, (1, 1), "valid", layout, (2, 2)),
            K.conv2d_transpose(image, K.constant(t.random.uniform(-1, 1, (2, 2, 3, 4))), size, (2, 2), "valid", layout),
            K.separable_conv2d(image, kernel, t.uniform(1, 1, 8, 3), (2, 2), "same", layout),
            K.pool2d(image, (2, 2), (2, 1), "same", layout, "avg"),
            K.pool3d(t.uniform(1, 2, 2, 2, 2), (2, 1, 2), (1, 1, 1), "valid", layout),
            K.local_conv1d(line, t.uniform(3, 8, 2), (2,), (1,), layout),
        ]
    return results, K.conv1d(line, t.uniform(2, 4, 3), 1, "causal", dilation_rate=2)


def normalization(tf, t):
    K, x, scale, shift = tf.keras.backend, t.uniform(2, 3, 3, 3), t.uniform(3), t.uniform(3)
    batches = [K.normalize_batch_in_training(x, scale, shift, axes) for axes in ([0, 1, 2], [0, 2, 3])]
    return batches, K.batch_normalization(x, shift, K.abs(scale), None, scale)


def entropies(tf, t):
    K, logits, labels = tf.keras.backend, t.uniform(2, 3, 4), t.feed([[0, 3, 1], [2, 2, 0]])
    hot, shares = tf.one_hot(labels, 4), t.uniform(2, 3, 4, low=0)
    results = []
    for output, from_logits in (
        (logits, True),
        (K.softmax(logits), False),
        (shares, False),
        (K.sigmoid(logits), False),
    ):
        results += [
            K.categorical_crossentropy(hot, output, from_logits),
            K.binary_crossentropy(hot, output, from_logits),
            K.sparse_categorical_crossentropy(labels, output, from_logits),
            K.sparse_categorical_crossentropy(labels[..., None], output, from_logits),
        ]
    return results


def ctc(tf, t):
    t.skip_names()
    K = tf.keras.backend
    scores = K.softmax(t.uniform(2, 5, 4))
    cost = K.ctc_batch_cost(t.feed([[0.0, 1, 2], [1, 0, 0]]), scores, t.feed([[5], [4]]), t.feed([[3], [1]]))
    return cost, K.ctc_decode(scores, t.feed([5, 4])), K.ctc_decode(scores, t.feed([5, 4]), False, 4, 2)


def seeds_come_from_numpy(tf, t):
    t.skip_names()
    np.random.seed(3)
    K = tf.keras.backend
    draws = [K.random_normal((3,)), K.random_uniform((3,)), K.random_binomial((5,), 0.5), K.truncated_normal((3,))]
    variables = [K.random_uniform_variable((2,), 0, 1), K.random_normal_variable((2,), 0, 1)]
    return draws, K.dropout(t.uniform(6), 0.5), K.batch_get_value(variables)


def functions_update_variables(tf, t):
    K = tf.keras.backend
    x, total = K.placeholder((None, 2)), K.variable([1.0, 2.0], name="total")
    outputs = {"seen": K.in_train_phase(x * 2, x), "sum": K.sum(x)}
    step = K.function([x, K.learning_phase()], outputs, [(total, total + K.sum(x, 0))])
    results = [step([np.ones((3, 2)), 1]), step([np.ones((1, 2)), 0]), K.get_value(total)]
    K.set_value(total, [7, 8])
    return results, K.eval(total), K.eval(K.zeros((2,))), K.get_uid("a"), K.get_uid("a")


def switching(tf, t):
    K, a, b = tf.keras.backend, t.uniform(2, 3, 2), t.uniform(2, 3, 2)
    return [K.switch(t.uniform(*shape) > 0, a, lambda: b) for shape in ((), (2,), (2, 3))]
