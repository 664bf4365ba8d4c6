"""tf.layers. Every case seeds its graph, so the initial weights are TensorFlow's too."""


def _moving(tf, t, feeds=None):
    t.run(tf.get_collection(tf.GraphKeys.UPDATE_OPS), feeds)
    return t.run(tf.global_variables())


def dense(tf, t):
    tf.set_random_seed(1)
    x = t.uniform(2, 3, shape=[None, 3])
    a = tf.layers.dense(x, 4, tf.nn.relu)
    b = tf.layers.dense(t.uniform(2, 2, 3), 2, "tanh", use_bias=False, kernel_initializer="ones")
    c = tf.layers.dense(a, 2, name="head", trainable=False)
    d = tf.layers.dense(a, 2, name="head", reuse=True)
    return a, b, c, d, [v.name for v in tf.trainable_variables()], t.gradients(d, [x])


def scopes_and_numbering(tf, t):
    tf.set_random_seed(1)
    x = t.uniform(1, 2)
    shared, unused = tf.layers.Dense(2), tf.layers.Dense(2, name="late")
    with tf.variable_scope("outer"):
        outputs = [shared(x), tf.layers.dense(x, 1), tf.layers.dense(x, 1)]
    with tf.variable_scope("outer", reuse=True):
        outputs += [shared.apply(x), tf.layers.dense(x, 1), unused.name]
    with tf.name_scope("names"), tf.variable_scope("auto", reuse=tf.AUTO_REUSE):
        outputs += [tf.layers.dense(x, 1, name="d") for _ in range(2)]
    return outputs, shared.name, shared.scope_name, shared.dtype, shared.count_params(), shared.variables


def regularizers(tf, t):
    tf.set_random_seed(1)
    x = t.uniform(2, 3)
    layer = tf.layers.Dense(2, kernel_regularizer=tf.nn.l2_loss, activity_regularizer=tf.reduce_sum)
    layer(x), layer(x)
    for reuse in (False, True):
        tf.layers.dense(x, 2, bias_regularizer=tf.reduce_sum, name="again", reuse=reuse)
    with tf.variable_scope("split", partitioner=tf.fixed_size_partitioner(2)):
        tf.layers.dense(x, 2, kernel_regularizer=tf.nn.l2_loss)
    return tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES), layer.losses


def own_layer(tf, t):
    class ScaleBy(tf.layers.Layer):
        def build(self, shape):
            self.input_spec = tf.layers.InputSpec(ndim=2, axes={1: shape[1].value})
            self.factor = self.add_variable("factor", [shape[1]], initializer=tf.constant_initializer(2))
            self.calls = self.add_weight("calls", [], tf.int32, tf.zeros_initializer(), trainable=False)

        def call(self, inputs):
            self.add_update(tf.assign_add(self.calls, 1))
            return inputs * self.factor

    layer = ScaleBy()
    y = layer(t.uniform(1, 2))
    wrong = t.uniform(1, 3)
    return (
        y,
        layer.name,
        layer.non_trainable_weights,
        len(layer.updates),
        t.raises(lambda: layer(wrong)),
        _moving(tf, t),
    )


def dropout_and_flatten(tf, t):
    tf.set_random_seed(1)
    x, training = t.uniform(2, 3, 2, shape=[None, 3, 2]), t.feed(True)
    return [
        tf.layers.dropout(x),
        tf.layers.dropout(x, 0.3, training=True),
        tf.layers.dropout(x, noise_shape=[None, 1, 2], seed=3, training=True),
        tf.layers.Dropout(0.4, seed=2)(x, training=training),
        tf.layers.flatten(x),
        tf.layers.Flatten("channels_first")(t.uniform(2, 3, 2)),
    ]


def convolutions(tf, t):
    tf.set_random_seed(1)
    line, image, volume = t.uniform(1, 5, 2), t.uniform(1, 5, 4, 2, shape=[None, 5, 4, 2]), t.uniform(1, 3, 3, 3, 1)
    return [
        tf.layers.conv1d(line, 2, 2, 2, "same"),
        tf.layers.Conv1D(1, 2, padding="causal")(line),
        tf.layers.conv2d(image, 2, (2, 3), activation=tf.nn.relu),
        tf.layers.Conv2D(1, 2, padding="SAME", dilation_rate=2)(image),
        tf.layers.conv3d(volume, 1, 2, use_bias=False),
        tf.layers.Conv3D(1, 2, 2).compute_output_shape(volume.shape),
    ]


def transposed_and_separable(tf, t):
    tf.set_random_seed(1)
    line, image, volume = t.uniform(1, 4, 2), t.uniform(1, 3, 2, 2, shape=[None, 3, 2, 2]), t.uniform(1, 2, 2, 1, 1)
    return [
        tf.layers.conv2d_transpose(image, 1, 3, 2, "same"),
        tf.layers.Conv2DTranspose(1, (3, 1), (2, 1))(image),
        tf.layers.conv3d_transpose(volume, 1, 2),
        tf.layers.Conv3DTranspose(1, 1, 2, "same")(volume),
        tf.layers.separable_conv2d(image, 3, 2, depth_multiplier=2),
        tf.layers.SeparableConv2D(1, 2, 2, "same")(image),
        tf.layers.separable_conv1d(line, 2, 2),
        tf.layers.SeparableConv1D(1, 2, 2)(line),
    ]


def pooling(tf, t):
    inputs = {1: t.uniform(1, 5, 2), 2: t.uniform(1, 4, 3, 1), 3: t.uniform(1, 2, 3, 2, 2)}
    outputs = [tf.layers.max_pooling3d(inputs[3], 2, 1, data_format="channels_first")]
    for rank, x in inputs.items():
        for kind in ("max", "average"):
            outputs.append(getattr(tf.layers, "%s_pooling%dd" % (kind, rank))(x, 2, 2, "same"))
            layer = getattr(tf.layers, "%sPooling%dD" % (kind.title(), rank))(2, 1)
            outputs += [layer(x), layer.compute_output_shape(x.shape)]
    return outputs


def batch_normalization(tf, t):
    image, rows = t.uniform(2, 2, 1, 3), t.uniform(4, 3, 2)
    outputs = [
        tf.layers.batch_normalization(image),
        tf.layers.batch_normalization(image, training=tf.constant(False)),
        tf.layers.batch_normalization(image, momentum=0.5, scale=False, training=True),
        tf.layers.batch_normalization(image, fused=False, center=False, training=True, trainable=False),
        tf.layers.BatchNormalization(1, 0.5)(rows, training=True),
        tf.layers.batch_normalization(rows, [1, 2], training=True),
        tf.layers.batch_normalization(rows, virtual_batch_size=2, training=True),
        tf.layers.batch_normalization(rows, adjustment=lambda shape: (tf.fill(shape[-1:], 2.0), 1.0), training=True),
    ]
    return t.run(outputs), t.gradients(outputs[2], [image]), _moving(tf, t)


def batch_normalization_switched_at_run_time(tf, t):
    image, training = t.uniform(2, 2, 1, 3), t.feed(True)
    outputs = [tf.layers.batch_normalization(image, -1, 0.5, fused=fused, training=training) for fused in (True, False)]
    return t.run(outputs), _moving(tf, t), t.run(outputs, {training: False}), _moving(tf, t, {training: False})


def batch_renormalization(tf, t):
    clipping = {"rmin": 0.9, "rmax": 1.1, "dmax": 0.1}
    y = tf.layers.batch_normalization(t.uniform(4, 2), renorm=True, renorm_clipping=clipping, training=True)
    return t.run(y), _moving(tf, t)


def refusals(tf, t):
    t.skip_names()
    vague, image = tf.placeholder(tf.float32, [None, None]), t.uniform(1, 3, 3, 1)
    return [
        t.raises(lambda: tf.layers.dense(vague, 2)),
        t.raises(lambda: tf.layers.dense(tf.placeholder(tf.float32), 2)),
        t.raises(lambda: tf.layers.dense(tf.zeros([1, 2], tf.int32), 2)),
        t.raises(lambda: tf.layers.dense(image, 2, "rellu")),
        t.raises(lambda: tf.layers.dense(image, 2, name="never_made", reuse=True)),
        t.raises(lambda: tf.layers.Dense(2, colour="red")),
        t.raises(lambda: tf.layers.conv2d(vague, 2, 1)),
        t.raises(lambda: tf.layers.conv2d(image, 2, (1, 1, 1))),
        t.raises(lambda: tf.layers.conv2d(image, 2, 1, padding="wide")),
        t.raises(lambda: tf.layers.max_pooling2d(image, 2, None)),
        t.raises(lambda: tf.layers.batch_normalization(vague)),
        t.raises(lambda: tf.layers.batch_normalization(image, axis=4)),
    ]


def keras_settings(tf, t):
    tf.set_random_seed(1)
    x, penalties = t.uniform(1, 2), tf.keras.regularizers
    starts = [
        "uniform",
        "normal",
        "he_normal",
        tf.keras.initializers.TruncatedNormal(),
        tf.keras.initializers.glorot_normal(),
    ]
    outputs = [tf.layers.dense(x, 1, kernel_initializer=each) for each in starts]
    return outputs, [each(x) for each in (penalties.l1(), penalties.l2(0.5), penalties.l1_l2(), penalties.L1L2())]
