"""`tf.compat.v2`, `tf.function` and `tf.GradientTape` in graph mode."""

import numpy as np


def reordered_parameters(tf, t):
    t.skip_names()
    v2, x = tf.compat.v2, t.uniform(2, 3, 4)
    return [
        v2.argmax(x, 1, tf.int32),
        v2.reduce_sum(x, 1, True),
        v2.math.reduce_logsumexp(x, -1),
        v2.shape(x, tf.int64),
        v2.size(x, tf.int64),
        v2.transpose(x, [1, 0, 2], False),
        v2.pad(x, [[0, 0], [1, 0], [0, 0]], "CONSTANT", 7),
        v2.gather(x, [2, 0], None, 1),
        v2.gather_nd(x, [[1], [0]], 1),
        v2.boolean_mask(x, [True, False, True], 1),
        v2.ones_like(input=x),
        v2.convert_to_tensor(1, None, tf.float64),
        v2.nn.moments(x, [0], None, True),
        v2.nn.crelu(x, 0),
        v2.math.in_top_k([0, 2, 1], x[0], 2),
        v2.math.confusion_matrix([0, 1], [1, 1], 2, [3, 4]),
        v2.math.bincount([1, 1, 3], name="counts"),
        v2.where(x[0] > 0, x[0], 0.0),
        v2.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(x[0]), x[1]),
        v2.nn.embedding_lookup([x[0], x[1]], [1, 4]),
        v2.nn.dropout(x, 0.0),
        v2.io.decode_csv(["1,2"], [[0], [0]]),
        v2.io.decode_raw(["abc", "d"], tf.uint8, fixed_length=2),
        v2.strings.reduce_join([["a", "b"]], 1, True, "-"),
    ]


def windows(tf, t):
    t.skip_names()
    v2, x, w = tf.compat.v2, t.uniform(1, 4, 6, 2), t.uniform(2, 2, 2, 3)
    ones = [1, 1, 1, 1]
    return [
        v2.nn.conv2d(x, w, 1, "SAME", "NHWC", 2),
        v2.nn.conv1d(x[0], w[0], 2, "VALID"),
        v2.nn.convolution(x, w),
        v2.nn.depthwise_conv2d(x, w, ones, "VALID", None, [2, 2]),
        v2.nn.pool(x, [2, 2], "MAX", [2, 2]),
        v2.nn.avg_pool2d(x, 2, 2, "VALID"),
        v2.nn.dilation2d(x, w[..., 0], ones, "SAME", "NHWC", ones),
        v2.nn.conv2d_transpose(x, tf.transpose(w, [0, 1, 3, 2]), [1, 8, 12, 3], 2),
        v2.batch_to_space(v2.space_to_batch(x, [2, 3], [[0, 0], [0, 0]]), [2, 3], [[0, 1], [0, 0]]),
        [v2.image.resize(x[0], [5, 4], method) for method in ("bilinear", "nearest", "bicubic", "area")],
        v2.image.resize_with_pad(x, 7, 5),
        v2.image.resize(x, [9, 9], preserve_aspect_ratio=True),
    ]


def structures_stay_whole(tf, t):
    t.skip_names()
    v2, x = tf.compat.v2, t.feed(2.0)
    sparse = tf.SparseTensor([[0, 1], [1, 1]], [x, 3.0], [2, 2])
    return [
        v2.cond(x > 1, lambda: [x], lambda: [-x]),
        v2.while_loop(lambda i: i < 9, lambda i: [i * 2], [x], None, 10, True, False, 2),
        v2.sparse.reduce_sum(sparse, 0),
        tf.sparse.to_dense(v2.sparse.reduce_max(sparse, 1, output_is_sparse=True)),
        v2.gradients(x * x, [x, t.feed(1.0)], unconnected_gradients="zero"),
    ]


def variables_and_scopes(tf, t):
    t.skip_names()
    v2 = tf.compat.v2
    with v2.name_scope("outer"):
        variable = v2.Variable(v2.random_normal_initializer(seed=3)([3]), False, True, None, "v")
    kinds = isinstance(variable, v2.Variable), isinstance(tf.Variable(1, name="old"), v2.Variable)
    return variable.name, variable.op.type, variable.trainable, kinds, variable, v2.constant_initializer(2)([2])


def seeded_initializers(tf, t):
    t.skip_names()
    kinds = ["GlorotUniform", "GlorotNormal", "he_normal", "Orthogonal", "RandomUniform", "TruncatedNormal"]
    return [getattr(tf.compat.v2.initializers, kind)(seed=5)([3, 2]) for kind in kinds]


def summaries(tf, t):
    t.skip_names()
    summary = tf.compat.v2.summary
    unwritten = summary.scalar("none", 1.0, step=1)
    writer = summary.create_file_writer(str(t.folder))
    with writer.as_default(), tf.name_scope("outer"):
        written = [summary.scalar("loss", 2.0, step=3), summary.histogram("weights", [1.0, 2.0], step=3)]
        with summary.record_if(t.feed(False)):
            written.append(summary.scalar("skipped", 2.0, step=3))
    t.run(writer.init())
    results = t.run([unwritten, written])
    t.run(writer.flush())
    events = [event for path in tf.gfile.Glob(str(t.folder) + "/*") for event in tf.train.summary_iterator(path)]
    return results, sorted((event.step, value.tag) for event in events for value in event.summary.value)


def function_keeps_effects_in_order(tf, t):
    t.skip_names()
    total = tf.Variable(1.0, use_resource=True, name="total")

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def step(x):
        before = total.read_value()
        total.assign_add(tf.reduce_sum(x))
        total.assign(total * 2)
        return {"before": before, "after": total + 0, "constant": 3}

    return t.run(step(np.float32([1, 2]))), t.run(step([1.0])), t.run(total)


def tape_sees_only_what_it_recorded(tf, t):
    t.skip_names()
    x, unwatched = t.feed([1.0, 2.0]), t.feed(3.0)
    weight = tf.Variable(2.0, use_resource=True, name="weight")
    outside = x * x
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = outside * x * weight * unwatched
    found = tape.gradient(y, {"x": x, "weight": weight, "unwatched": unwatched})
    return found, [each.name for each in tape.watched_variables()]


def tape_gives_jacobians(tf, t):
    t.skip_names()
    x = t.uniform(2, 3)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.nn.softmax(x)
    return tape.jacobian(y, x), tape.batch_jacobian(y, x)
