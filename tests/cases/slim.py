"""tf.contrib.layers, framework, slim and training."""

import contextlib
import importlib
import io
import os

import numpy as np


def _names(values):
    return [each.name for each in values]


def _tags(tf, t):
    return sorted(value.tag for value in tf.Summary.FromString(t.run(tf.summary.merge_all())).value)


def _after_updates(tf, t):
    t.run(tf.get_collection(tf.GraphKeys.UPDATE_OPS))
    return t.run(tf.global_variables())


def argument_scopes(tf, t):
    slim = tf.contrib.slim

    @slim.add_arg_scope
    def given(x, a=0, b=0):
        return a, b

    with slim.arg_scope([given], a=1, b=2) as outer, slim.arg_scope([given], b=3):
        seen = [given(0), given(0, a=5), list(slim.current_arg_scope().values())]
    with slim.arg_scope(outer):
        seen.append(given(0))
    refused = [t.raises(slim.arg_scope(each).__enter__) for each in ([len], given)]
    return seen, given(0), refused, slim.has_arg_scope(given), slim.has_arg_scope(len), slim.arg_scope_func_key(len)


def weighted_layers(tf, t):
    tf.set_random_seed(1)
    slim, image = tf.contrib.slim, t.uniform(1, 4, 3, 2, shape=[None, 4, 3, 2])
    shared = {"weights_regularizer": slim.l2_regularizer(0.1), "variables_collections": {"weights": ["w"]}}
    with slim.arg_scope([slim.conv2d, slim.fully_connected, slim.separable_conv2d], outputs_collections="o", **shared):
        outputs = [
            slim.conv2d(image, 2, [2, 2], 2),
            slim.conv2d(image, 1, 2, rate=2, activation_fn=None, biases_initializer=None, scope="atrous"),
            slim.conv2d(image, 1, 2, rate=2, activation_fn=None, biases_initializer=None, scope="atrous", reuse=True),
            slim.conv2d(image, 1, 1, normalizer_fn=slim.batch_norm, normalizer_params={"scale": True}),
            slim.separable_conv2d(image, 2, 2, 2),
            slim.separable_convolution2d(image, None, 2, 2, stride=2),
            slim.fully_connected(slim.flatten(image), 2),
            [layer(slim.flatten(image), 1) for layer in (slim.linear, slim.relu, slim.relu6, slim.elu)],
        ]
    outputs += [
        slim.conv1d(t.uniform(1, 3, 1), 1, 2),
        slim.conv3d(t.uniform(1, 2, 2, 1, 1), 1, 1),
        slim.convolution(image, 1, 3, padding="VALID"),
        slim.conv2d_transpose(image, 1, 2, 2),
        slim.conv3d_transpose(t.uniform(1, 2, 2, 1, 1), 1, 1),
        slim.conv2d_in_plane(image, 2),
        slim.bias_add(image, tf.tanh, tf.ones_initializer()),
    ]
    collected = _names(tf.get_collection("w")), list(slim.utils.convert_collection_to_dict("o"))
    return outputs, collected, _names(slim.get_model_variables()), tf.losses.get_regularization_losses()


def plain_layers(tf, t):
    tf.set_random_seed(1)
    slim, image, volume = tf.contrib.slim, t.uniform(1, 4, 2, 2, shape=[None, 4, 2, 2]), t.uniform(1, 2, 2, 2, 1)
    ids = t.feed([[2, 0, 2]])
    return [
        [layer(image, 2) for layer in (slim.max_pool2d, slim.avg_pool2d)],
        [layer(volume, 2, scope="named") for layer in (slim.max_pool3d, slim.avg_pool3d)],
        slim.pool(image, 2, "AVG"),
        slim.dropout(image, 0.7),
        slim.dropout(image, is_training=False),
        slim.softmax(image),
        slim.maxout(image, 1),
        slim.one_hot_encoding(ids, 3),
        slim.dense_to_sparse(ids),
        slim.embed_sequence(ids, 3, 2),
        slim.embed_sequence(ids, 3, 2, unique=True),
        slim.repeat(image, 2, slim.conv2d, 1, 1),
        slim.stack(slim.flatten(image), slim.fully_connected, [3, 2], scope="fc"),
    ]


def layers_built_otherwise(tf, t):
    t.skip_names()
    layers, image = tf.contrib.layers, t.uniform(2, 3, 2, 2)
    scaled = layers.scale_gradient(image, 0.5)
    return layers.unit_norm(image, 3), layers.spatial_softmax(image, 2.0), scaled, t.gradients(scaled, [image])


def batch_norm(tf, t):
    norm, image, rows = tf.contrib.layers.batch_norm, t.uniform(2, 2, 1, 3), t.uniform(4, 2)
    outputs = [
        norm(image, 0.5, variables_collections=["kept"]),
        norm(image, 0.5, is_training=False, scale=True, activation_fn=tf.nn.relu),
        norm(rows, 0.5, center=False, scale=True),
        norm(image, 0.5, updates_collections=None),
        norm(t.uniform(2, 2, 3), 0.5, updates_collections=None, data_format="NCHW"),
        norm(rows, 0.5, batch_weights=[1.0, 2.0, 0.0, 1.0]),
        norm(rows, 0.5, zero_debias_moving_mean=True),
    ]
    return t.run(outputs), _after_updates(tf, t), _names(tf.get_collection("kept")), _names(tf.model_variables())


def batch_norm_switched_at_run_time(tf, t):
    norm, rows, training = tf.contrib.layers.batch_norm, t.uniform(4, 2), t.feed(True)
    outputs = [
        norm(rows, 0.5, is_training=training, fused=fused, updates_collections=collections)
        for fused in (True, False)
        for collections in (None, [tf.GraphKeys.UPDATE_OPS])
    ]
    return t.run(outputs), _after_updates(tf, t), t.run(outputs, {training: False})


def other_normalizations(tf, t):
    layers, image = tf.contrib.layers, t.uniform(2, 2, 2, 4, shape=[None, 2, 2, 4])
    return [
        layers.layer_norm(image),
        layers.layer_norm(image, center=False, begin_norm_axis=-1, begin_params_axis=2),
        layers.instance_norm(image, param_initializers={"beta": tf.ones_initializer()}),
        layers.instance_norm(image, data_format="NCHW"),
        layers.group_norm(image, 2),
        layers.group_norm(image, 1, 1, (2, 3), mean_close_to_zero=True),
    ]


def initializers_and_regularizers(tf, t):
    tf.set_random_seed(1)
    layers, weights = tf.contrib.layers, t.uniform(2, 2)
    initializers = [layers.xavier_initializer(), layers.xavier_initializer_conv2d(False, 3)]
    initializers += [layers.variance_scaling_initializer(1.5, mode) for mode in ("FAN_IN", "FAN_OUT")]
    penalties = [layers.l1_regularizer(0.5), layers.l2_regularizer(0.0), layers.l1_l2_regularizer(0.1, 0.2)]
    return (
        [each(shape) for each in initializers for shape in ([2], [2, 1, 3])],
        [each(weights) for each in [*penalties, layers.sum_regularizer(penalties)]],
        layers.apply_regularization(penalties[0], [weights, weights]),
        [t.raises(lambda scale=scale: layers.l2_regularizer(scale)) for scale in (1, -1.0)],
    )


def finding_variables(tf, t):
    slim = tf.contrib.slim
    with tf.variable_scope("net") as scope:
        slim.model_variable("weights", [2, 3], initializer=tf.ones_initializer())
        slim.add_model_variable(slim.variable("extra", [], initializer=tf.ones_initializer(), trainable=False))
        slim.local_variable(1, name="count")
    slim.global_variable(2.0, name="weights")
    step, chooser = slim.get_or_create_global_step(), slim.VariableDeviceChooser(2)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        sizes = slim.model_analyzer.analyze_vars(tf.global_variables(), print_info=True)
    found = [
        *(slim.get_variables(scope), slim.get_model_variables(), slim.get_local_variables("net")),
        *(slim.get_trainable_variables(), slim.get_variables_by_name("weights"), slim.get_variables_by_suffix("tra")),
        slim.get_variables_to_restore(["net"], ["net/extra"]),
        slim.filter_variables(slim.get_variables(), ["eights"], ["^net"]),
        [slim.get_unique_variable("weights"), slim.assert_or_get_global_step(), slim.get_global_step()],
    ]
    devices = [chooser(step.op) for _ in range(3)]
    operations = slim.model_analyzer.analyze_ops(tf.get_default_graph())
    return list(map(_names, found)), slim.get_variable_full_name(step), devices, sizes, printed.getvalue(), operations


def restoring(tf, t):
    t.skip_names()
    framework = tf.contrib.framework
    saved = tf.Variable([1.0, 2.0], name="saved")
    path = tf.train.Saver().save(t.session, os.path.join(t.folder, "model"))
    other = tf.Variable([0.0, 0.0], name="other")
    seen = [framework.list_variables(path), framework.load_variable(path, "saved")]
    framework.assign_from_values_fn({"saved": np.array([[5.0, 6.0]])})(t.session)
    seen.append(t.run(saved))
    framework.assign_from_checkpoint_fn(path, [saved, other], ignore_missing_vars=True)(t.session)
    t.run(*framework.assign_from_checkpoint(path, {"saved": other}))
    missing = t.raises(lambda: framework.assign_from_checkpoint(path, [other]))
    return seen, t.run([saved, other]), missing, framework.load_checkpoint(path).has_tensor("saved")


def _regression(tf, t):
    t.skip_names()
    tf.set_random_seed(1)
    slim, x = tf.contrib.slim, tf.constant(t.random.uniform(size=[4, 2]), tf.float32)
    y = slim.fully_connected(x, 1, None, slim.batch_norm, {"scale": True}, slim.xavier_initializer(seed=1))
    return tf.reduce_mean(tf.square(y - x[:, :1]))


def train_ops(tf, t):
    loss, slim, descent = _regression(tf, t), tf.contrib.slim, tf.train.GradientDescentOptimizer(0.1)
    factors, step = {tf.trainable_variables()[0]: 3.0}, tf.train.get_or_create_global_step()
    every = tf.contrib.layers.OPTIMIZER_SUMMARIES
    steps = [
        slim.learning.create_train_op(loss, descent, clip_gradient_norm=0.1, gradient_multipliers=factors),
        tf.contrib.training.create_train_op(
            loss, descent, transform_grads_fn=tf.contrib.training.clip_gradient_norms_fn(0.2), summarize_gradients=True
        ),
        slim.optimize_loss(loss, step, 0.1, "Momentum", None, factors, 0.3, lambda rate, _: rate / 2, summaries=every),
        slim.optimize_loss(loss, None, None, descent, clip_gradients=slim.adaptive_clipping_fn(global_step=step)),
    ]
    return [t.run(each) for each in steps], t.run(tf.trainable_variables()), t.run(step), _tags(tf, t)


def training_and_evaluation(tf, t):
    loss, slim = _regression(tf, t), tf.contrib.slim
    train_op = slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.1))
    tf.summary.scalar("loss", loss)
    seen = [slim.learning.train(train_op, t.folder, number_of_steps=3, trace_every_n_steps=2)]
    path = tf.train.latest_checkpoint(t.folder)
    for evaluate, source, options in [
        (slim.evaluation.evaluate_once, path, {}),
        (slim.evaluation.evaluation_loop, t.folder, {"max_number_of_evaluations": 1}),
    ]:
        with tf.Graph().as_default():
            t.random.seed(0)
            loss, count = _regression(tf, t), slim.local_variable(0)
            tf.summary.scalar("loss", loss)
            tick, folder = count.assign_add(1), os.path.join(t.folder, "eval")
            seen.append(evaluate("", source, folder, 3, eval_op=tick, final_op=[loss, count], **options))
    with tf.Graph().as_default():
        train_op = tf.contrib.training.create_train_op(_regression(tf, t), tf.train.GradientDescentOptimizer(0.1))
        seen.append(tf.contrib.training.train(train_op, t.folder, hooks=[tf.train.StopAtStepHook(last_step=5)]))
    tf.summary.FileWriterCache.clear()
    return seen, os.path.basename(path), os.path.basename(tf.train.latest_checkpoint(t.folder))


def summaries(tf, t):
    t.skip_names()
    slim, x = tf.contrib.slim, tf.identity(t.uniform(1, 2, 2, 1), "x")
    tf.add_to_collections([tf.GraphKeys.ACTIVATIONS, tf.GraphKeys.WEIGHTS], tf.nn.relu6(x))
    slim.summarize_activations(), slim.summarize_weights(), slim.summarize_tensors([tf.reduce_sum(x)])
    slim.summaries.add_histogram_summaries([x], "a"), slim.summaries.add_image_summaries([x], "b")
    slim.summaries.add_zero_fraction_summaries([x]), slim.summaries.add_scalar_summaries([tf.reduce_max(x)])
    return _tags(tf, t)


def data_provider(tf, t):
    t.skip_names()
    slim, decoding, path = tf.contrib.slim, tf.contrib.slim.tfexample_decoder, os.path.join(t.folder, "data-0")
    with tf.Session() as session:
        png = session.run(tf.image.encode_png(np.arange(6, dtype=np.uint8).reshape(1, 2, 3)))
    with tf.python_io.TFRecordWriter(path) as writer:
        for encoded, kind in ((png, b"png"), (b"abcdef", b"raw")):
            example = tf.train.Example()
            features = example.features.feature
            features["image/encoded"].bytes_list.value.append(encoded)
            features["image/format"].bytes_list.value.append(kind)
            features["values"].float_list.value.extend([0.5, 2.0])
            features["indices"].int64_list.value.extend([0, 2])
            writer.write(example.SerializeToString())
    kinds = {key: tf.FixedLenFeature([], tf.string) for key in ("image/encoded", "image/format")}
    kinds.update(values=tf.VarLenFeature(tf.float32), indices=tf.VarLenFeature(tf.int64), no=tf.VarLenFeature(tf.int64))
    handlers = {
        "image": decoding.Image(shape=[1, 2, 3]),
        "column": decoding.Tensor("values", shape=[2, 1]),
        "boxes": decoding.BoundingBox(["values"] * 4),
        "spread": decoding.SparseTensor(shape=[3], densify=True),
        "backup": decoding.BackupHandler(decoding.Tensor("no"), decoding.Tensor("indices")),
        "kind": decoding.ItemHandlerCallback("image/format", lambda found: found["image/format"]),
    }
    decoder = decoding.TFExampleDecoder(kinds, handlers)
    dataset = slim.dataset.Dataset(path[:-1] + "*", tf.TFRecordReader, decoder, 2, {})
    provider = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False, num_epochs=1)
    items = dict(zip(handlers, provider.get(list(handlers))))
    batch = slim.prefetch_queue.prefetch_queue(items, dynamic_pad=True).dequeue()
    with slim.queues.QueueRunners(t.session):
        return t.run(batch), t.run(batch), provider.num_samples()


def resnets(tf, t):
    nets = importlib.import_module(tf.__name__ + ".contrib.slim.nets")
    tf.set_random_seed(1)
    image, seen = t.uniform(1, 12, 12, 1), []
    with tf.contrib.slim.arg_scope(nets.resnet_utils.resnet_arg_scope()):
        for module, name, stride in ((nets.resnet_v1, "resnet_v1", None), (nets.resnet_v2, "resnet_v2", 4)):
            blocks = [getattr(module, name + "_block")("block", 1, 2, 2)]
            logits, points = getattr(module, name)(image, blocks, 2, is_training=False, output_stride=stride)
            seen += [logits, list(points)]
    return seen


def full_size_nets(tf, t):
    """Only built: the last end points, and what a checkpoint must hold."""
    nets = importlib.import_module(tf.__name__ + ".contrib.slim.nets")
    seen = []
    for network, scope in [
        (nets.vgg.vgg_16, nets.vgg.vgg_arg_scope()),
        (nets.alexnet.alexnet_v2, nets.alexnet.alexnet_v2_arg_scope()),
        (nets.resnet_v1.resnet_v1_50, nets.resnet_v1.resnet_arg_scope()),
    ]:
        with tf.Graph().as_default(), tf.contrib.slim.arg_scope(scope):
            _, points = network(tf.placeholder(tf.float32, [None, 224, 224, 3]), 10)
            seen += [[name, str(point.shape)] for name, point in points.items()][-12:]
            seen.append(tf.contrib.slim.model_analyzer.analyze_vars(tf.global_variables()))
    return seen


def shape_and_graph_checks(tf, t):
    t.skip_names()
    framework, x = tf.contrib.framework, t.uniform(2, 1, shape=[None, 1])
    wrong = framework.with_shape([3, 1], x)
    return (
        [
            framework.with_shape([2, 1], x),
            framework.with_same_shape(tf.ones([2, 1]), x),
            framework.assert_scalar_int(1),
        ],
        [t.raises(lambda: t.run(wrong)), t.raises(lambda: framework.with_shape([2, 2], x))],
        [
            t.raises(lambda: framework.assert_scalar_int(1.0)),
            t.raises(lambda: framework.get_graph_from_inputs([x], tf.Graph())),
        ],
        framework.get_graph_from_inputs([1, x]) is x.graph,
    )


def metric_internals(tf, t):
    t.skip_names()
    internals = importlib.import_module(tf.__name__ + ".python.ops.metrics_impl")
    values, updates = internals._confusion_matrix_at_thresholds(t.feed([True, False]), t.feed([0.2, 0.6]), [0.1, 0.5])
    total = internals._aggregate_variable(tf.Variable(2.0), ["kept"])
    return t.run(updates), t.run(values), total, len(tf.get_collection("kept"))
