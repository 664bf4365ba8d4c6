import os


def _network(tf, t, rows=2):
    x = t.uniform(2, 6, 6, 3, shape=[rows, 6, 6, 3])
    with tf.variable_scope("body"):
        net = tf.layers.max_pooling2d(tf.layers.conv2d(x, 4, 3, 2, "same", name="first"), 2, 1)
        net = tf.layers.separable_conv2d(net, 2, 1, name="second")
    logits = tf.layers.dense(tf.reshape(net, [-1, 8]), 5, name="head")
    tf.Variable(0, trainable=False), tf.Variable(1.0, name="lone", use_resource=True)
    return tf.reduce_mean(tf.add(tf.nn.softmax(logits) + 1, tf.rsqrt(tf.square(logits))))


def _tree(node, field):
    return [
        node.name,
        getattr(node, field),
        getattr(node, "total_" + field),
        [_tree(each, field) for each in node.children],
    ]


def _builder(tf, options):
    return tf.profiler.ProfileOptionBuilder(options).with_empty_output()


def options(tf, t):
    kind = tf.profiler.ProfileOptionBuilder
    built = kind().with_max_depth(3).with_min_memory(1).with_node_names(hide_name_regexes=["a"]).order_by("bytes")
    return (
        kind.float_operation(),
        kind.trainable_variables_parameter(),
        kind.time_and_memory(2),
        built.with_step(2).build(),
    )


def parameters(tf, t):
    t.skip_names()
    _network(tf, t)
    changes = [
        lambda each: each,
        lambda each: each.order_by("params").with_node_names(hide_name_regexes=[".*/bias", "body"]),
        lambda each: each.with_max_depth(2).account_displayed_op_only(False),
        lambda each: each.with_node_names(["body/.*"], trim_name_regexes=["body/second"]),
    ]
    plain = tf.profiler.ProfileOptionBuilder.trainable_variables_parameter()
    return [_tree(tf.profiler.profile(options=change(_builder(tf, plain)).build()), "parameters") for change in changes]


def operations(tf, t):
    t.skip_names()
    _network(tf, t)
    options = _builder(tf, tf.profiler.ProfileOptionBuilder.float_operation()).order_by("name").build()
    node, by_type = tf.profiler.profile(cmd="op", options=dict(options, order_by="float_ops")), {}
    totals = [node.total_float_ops, tf.profiler.profile(cmd="graph", options=options).total_float_ops]
    while node.children:
        (node,) = node.children
        by_type[node.name] = node.float_ops, len(node.graph_nodes)
        totals.append(node.total_float_ops)
    del by_type["Add"]  # `a + b` is an AddV2 there, and an Add here.
    return (
        _tree(tf.profiler.profile(options=options), "float_ops"),
        by_type,
        totals,
        t.raises(lambda: tf.profiler.profile(cmd="tree")),
    )


def shapes_from_a_run(tf, t):
    t.skip_names()
    loss, metadata = _network(tf, t, None), tf.RunMetadata()
    builder = _builder(tf, tf.profiler.ProfileOptionBuilder.float_operation())
    options = builder.with_accounted_types(["MatMul", "Softmax"]).build()
    before = tf.profiler.profile(options=options).total_float_ops
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Session(config=config) as session:
        session.run(tf.global_variables_initializer())
        session.run(loss, t.feeds, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    return before, tf.profiler.profile(run_meta=metadata, options=options).total_float_ops


def projector_config(tf, t):
    projector, writer = tf.contrib.tensorboard.plugins.projector, tf.summary.FileWriter(t.folder)
    config = projector.ProjectorConfig()
    embedding = config.embeddings.add(tensor_name="words:0", metadata_path="words.tsv")
    embedding.sprite.image_path = "all.png"
    embedding.sprite.single_image_dim.extend([28, 28])
    projector.visualize_embeddings(writer, config)
    writer.close()
    with open(os.path.join(t.folder, "projector_config.pbtxt")) as file:
        return file.read(), config.SerializeToString()


def predictors(tf, t):
    t.skip_names()
    x, folder = tf.placeholder(tf.float32, [None], "x"), os.path.join(t.folder, "model")
    y = tf.multiply(x, tf.Variable(3.0), "y")
    tf.saved_model.simple_save(t.session, folder, {"in": x}, {"out": y})
    load = tf.contrib.predictor.from_saved_model
    named = load(folder, input_names={"a": "x:0"}, output_names={"b": "y:0"})
    wrong = t.raises(lambda: named({"in": [1]})), t.raises(lambda: load(folder, input_names={"a": "x:0"}))
    return load(folder)({"in": [1, 2]}), named({"a": [5]}), sorted(named.feed_tensors), wrong
