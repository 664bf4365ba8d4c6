"""Variables, their updates, scopes, initializers, partitions and templates."""

import numpy as np


def _names(variables):
    return [each.name for each in variables]


def _both_forms(case):
    def run(tf, t):
        return [case(tf, t, resource) for resource in (False, True)]

    return run


def _after(t, variable, update):
    t.run(variable.initializer)
    return t.run(update)


@_both_forms
def creation(tf, t, resource):
    a = tf.Variable([[1.0, 2.0]], name="a", use_resource=resource)
    b = tf.Variable(lambda: tf.ones([2], tf.int32), False, use_resource=resource)
    c = tf.Variable("text", collections=[tf.GraphKeys.LOCAL_VARIABLES], trainable=False, use_resource=resource)
    d = tf.Variable(3, dtype=tf.float64, caching_device="/cpu:0", use_resource=resource)
    described = [[repr(v), v.trainable, v.op.type, v.initializer.name, v.initial_value.name] for v in (a, b, c, d)]
    return described, a, b, c, a + 1, 2 * d, a.read_value(), a.value(), a[0, 1], isinstance(a, tf.Variable)


@_both_forms
def assignment(tf, t, resource):
    v = tf.Variable([1.0, 2.0], use_resource=resource)
    x, loose = t.feed([5.0, 7.0]), t.feed([1.0, 2.0, 3.0], shape=None)
    updates = [v.assign(x), v.assign_add(x), v.assign_sub([1, 1], name="less")]
    updates += [tf.assign(v, x * 2), tf.assign_add(v, x), tf.assign_sub(v, x), v.assign(x, read_value=False)]
    results = [_after(t, v, each) for each in updates]
    v.load([8, 9], t.session)
    return results, v.eval(t.session), t.raises(lambda: _after(t, v, v.assign_add(loose)))


def wrong_assignments(tf, t):
    t.skip_names()
    v, loose = tf.Variable([1.0, 2.0]), t.feed([1.0, 2.0, 3.0], shape=None)
    return [
        t.raises(lambda: t.run(tf.assign(v, loose))),
        t.raises(lambda: tf.assign(v, [1.0])),
        t.raises(lambda: tf.assign(v, tf.constant([1, 2]))),
        t.raises(lambda: tf.assign(v * 2, [1.0, 2.0])),
        t.raises(lambda: tf.Variable(loose)),
        t.raises(lambda: tf.Variable()),
        t.raises(lambda: tf.Variable(1.0, collections="variables")),
        t.raises(lambda: list(v)),
        t.raises(lambda: t.run(tf.scatter_update(v, [2], [1.0]))),
        t.run(tf.assign(v, loose, validate_shape=False)),
    ]


def unknown_shapes(tf, t):
    v = tf.Variable(t.feed([1.0, 2.0], shape=[None]), validate_shape=False)
    shapes = [repr(v)]
    v.set_shape([2])
    return shapes, repr(v), v * 2


@_both_forms
def scatters(tf, t, resource):
    v = tf.Variable(np.arange(1, 9, dtype=np.float32).reshape(4, 2), use_resource=resource)
    indices, rows = t.feed([3, 0, 3]), t.uniform(3, 2, low=1, high=9)
    names = ["scatter_" + each for each in ("update", "add", "sub", "mul", "div", "min", "max")]
    updates = [getattr(tf, name)(v, indices, rows) for name in names]
    updates += [getattr(v, name)(tf.IndexedSlices(rows, indices)) for name in names]
    updates += [tf.scatter_add(v, t.feed([[1], [2]]), 0.5), tf.scatter_update(v, 1, [0.0, 0.0])]
    for name in ("scatter_nd_update", "scatter_nd_add", "scatter_nd_sub"):
        updates.append(getattr(tf, name)(v, t.feed([[0, 1], [2, 0]]), t.uniform(2)))
        updates.append(getattr(v, name)(t.feed([[1], [3]]), t.uniform(2, 2)))
    return [_after(t, v, each) for each in updates]


def scatters_of_other_types(tf, t):
    words, counts, grid = tf.Variable(["a", "b"]), tf.Variable([7, -7, 9]), tf.Variable(tf.zeros([2, 3]))
    return [
        tf.scatter_update(words, [1], ["z"]),
        tf.scatter_div(counts, t.feed([0, 1]), [2, 2]),
        tf.batch_scatter_update(grid, t.feed([[2], [0]]), [[1.0], [2.0]]),
    ]


@_both_forms
def slice_assignment(tf, t, resource):
    v = tf.Variable(np.arange(12, dtype=np.float32).reshape(3, 4), use_resource=resource)
    updates = [v[1].assign(t.uniform(4)), v[::-2, 1:3].assign(t.uniform(2, 2)), v[..., None, 0].assign(t.uniform(3, 1))]
    return [_after(t, v, each) for each in updates], t.raises(lambda: t.run(v[0].assign(1.0)))


def resource_reads(tf, t):
    v = tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2), use_resource=True)
    rows, items = v.sparse_read(t.feed([[3, 0], [3, 1]])), v.gather_nd(t.feed([[1, 1], [2, 0]]))
    return rows, items, tf.gather(v, [1]), v.is_initialized(), t.gradients(rows, v), t.gradients(items, v)


@_both_forms
def counting(tf, t, resource):
    v = tf.Variable(0, use_resource=resource)
    count, other = tf.count_up_to(v, 2), v.count_up_to(5)
    t.run(v.initializer)
    return t.run(count), t.run(count), t.raises(lambda: t.run(count)), t.run(other), t.run(v)


def initial_values_from_other_variables(tf, t):
    a = tf.Variable(tf.random_normal([2], seed=1), name="a")
    b = tf.Variable(a * 2 + a, name="b")
    c = tf.Variable(a.initialized_value() + 1, name="c")
    d = tf.get_variable("d", initializer=a)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run([a, b, c, d])


def listing(tf, t):
    a, b = tf.Variable(1.0, name="a"), tf.Variable(2, False, name="b", use_resource=True)
    local = tf.get_local_variable("local", [1], collections=[tf.GraphKeys.MODEL_VARIABLES])
    lists = [tf.global_variables(), tf.all_variables(), tf.trainable_variables(), tf.local_variables()]
    lists += [tf.model_variables(), tf.moving_average_variables(), tf.global_variables("b")]
    checks = [tf.report_uninitialized_variables(), tf.is_variable_initialized(a), tf.is_variable_initialized(b)]
    inits = [tf.variables_initializer([a]), tf.initialize_variables([]), tf.local_variables_initializer()]
    inits += [tf.initialize_local_variables(), tf.initialize_all_variables()]
    everything = tf.assert_variables_initialized([a, local])
    with tf.Session() as session:
        seen = [t.raises(lambda v=v: session.run(v)) for v in (a, b, everything)]
        for init in inits:
            session.run(init)
            seen.append(session.run(checks))
        return [_names(each) for each in lists], seen, session.run(everything)


def made_inside_control_flow(tf, t):
    def body(i, total):
        return i + 1, total + tf.get_variable("w", initializer=lambda: tf.constant(2.0))

    total = tf.while_loop(lambda i, _: i < 3, body, [0, 0.0])[1]
    chosen = tf.cond(t.feed(True), lambda: tf.Variable(lambda: 5.0) * 2, lambda: tf.constant(0.0))
    with tf.control_dependencies([tf.placeholder(tf.float32)]):
        free = tf.Variable(1.0)
    return total, chosen, free


def initial_value_from_inside_a_loop(tf, t):
    t.skip_names()
    return t.raises(lambda: tf.while_loop(lambda x: x < 3, lambda x: x + tf.Variable(x), [0]))


@_both_forms
def protos(tf, t, resource):
    with tf.name_scope("outer"):
        v = tf.Variable([1.0], name="v", use_resource=resource)
    v._set_save_slice_info(tf.Variable.SaveSliceInfo("outer/whole", [3], [1], [1]))
    copy = tf.Variable(variable_def=v.to_proto(), use_resource=resource)
    described = [str(v.to_proto()), str(v.to_proto("outer")), v.to_proto("other"), copy._save_slice_info.spec]
    return described, repr(copy), copy + 1


def scopes_and_reuse(tf, t):
    tf.set_random_seed(1)
    with tf.variable_scope("a", initializer=tf.ones_initializer(), dtype=tf.float64) as a:
        v = tf.get_variable("v", [2])
        with tf.variable_scope(None, "layer"), tf.name_scope("ignored"):
            tf.get_variable("w", [])
        with tf.variable_scope(None, "layer") as second:
            tf.get_variable("w", dtype=tf.int32, initializer=[1, 2])
    with tf.variable_scope("b"), tf.variable_scope(a, reuse=True, auxiliary_name_scope=False) as again:
        shared = tf.get_variable("v")
        product = shared * 2
    with tf.variable_op_scope([], "a", reuse=tf.AUTO_REUSE):
        found = [tf.get_variable("new", [2, 2]), tf.get_variable("new"), tf.get_variable("flag", [1], tf.bool)]
    described = [[s.name, s.original_name_scope, s.reuse] for s in (a, second, again, tf.get_variable_scope())]
    return described, shared is v, product, found, _names(a.trainable_variables()), isinstance(a, tf.VariableScope)


def scope_errors(tf, t):
    t.skip_names()
    tf.get_variable("v", [2])
    before = [
        t.raises(lambda: tf.get_variable("v", [2])),
        t.raises(lambda: tf.get_variable("w")),
        t.raises(lambda: tf.get_variable("w", [None], initializer=tf.zeros_initializer())),
        t.raises(lambda: tf.get_variable("w", [1], initializer=[1.0])),
        t.raises(lambda: tf.get_variable("w", dtype=tf.int32, initializer=[1.0])),
        t.raises(lambda: tf.variable_scope(None)),
        t.raises(lambda: tf.variable_scope("a", reuse="yes")),
        t.raises(lambda: tf.variable_scope(None, "a", reuse=True).__enter__()),
    ]
    tf.get_variable_scope().reuse_variables()
    return before, [t.raises(lambda a=a: tf.get_variable(*a)) for a in (["v"], ["v", [3]], ["v", [2], tf.int32], ["u"])]


def scope_settings(tf, t):
    with tf.variable_scope("a", constraint=tf.abs) as scope:
        scope.set_initializer(tf.ones_initializer())
        scope.set_dtype(tf.float64)
        scope.set_use_resource(True)
        scope.set_regularizer(tf.reduce_sum)
        scope.set_caching_device("/cpu:0")
        v = tf.get_variable("v", [2])
        scope.set_partitioner(tf.fixed_size_partitioner(2))
        scope.set_custom_getter(lambda getter, **arguments: list(getter(**arguments)))
        parts = tf.get_variable("parts", [2])
    return v, v.constraint is tf.abs, parts, _names(scope.global_variables() + scope.local_variables())


def regularizers_and_getters(tf, t):
    seen = []

    def doubling(getter, name, *args, **kwargs):
        seen.append([name, sorted(kwargs)])
        return getter(name, *args, **kwargs) * 2

    def renaming(getter, name, **kwargs):
        return getter(name + "_renamed", **kwargs)

    with tf.variable_scope("a", regularizer=tf.reduce_sum, custom_getter=doubling, initializer=tf.ones_initializer):
        values = [tf.get_variable("v", [3]), tf.get_variable("free", [1], regularizer=tf.no_regularizer)]
        with tf.variable_scope("b", custom_getter=renaming, use_resource=True):
            values.append(tf.get_variable("w", [2]))
    return seen, values, tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)


def creators_and_defaults(tf, t):
    def frozen(create, **arguments):
        return create(**dict(arguments, trainable=False))

    with tf.variable_creator_scope(frozen):
        made = [tf.Variable(1.0), tf.get_variable("w", initializer=2.0)]
    tf.enable_resource_variables()
    try:
        made += [
            tf.Variable(1.0, synchronization=tf.VariableSynchronization.ON_READ),
            tf.get_variable("r", initializer=1),
        ]
        enabled = tf.resource_variables_enabled()
    finally:
        tf.disable_resource_variables()
    made.append(tf.Variable(1.0, aggregation=tf.VariableAggregation.SUM))
    return enabled, [[v.op.type, v.trainable, v.aggregation.name] for v in made]


def initializers(tf, t):
    tf.set_random_seed(3)
    kinds = tf.initializers
    made = [
        kinds.zeros(),
        kinds.ones(),
        kinds.constant([1, 2, 3]),
        kinds.random_uniform(-1, 2),
        kinds.random_normal(1, 2),
        kinds.truncated_normal(stddev=0.1, seed=4),
        kinds.uniform_unit_scaling(1.5),
        kinds.variance_scaling(2.0, "fan_out", "untruncated_normal"),
        kinds.glorot_uniform(),
        kinds.glorot_normal(),
        *(make() for make in (kinds.he_normal, kinds.he_uniform, kinds.lecun_normal, kinds.lecun_uniform)),
    ]
    variables = [tf.get_variable("v%d" % i, [2, 1, 3], initializer=each) for i, each in enumerate(made)]
    return variables, [type(each).from_config(each.get_config()).get_config() for each in made]


def matrix_initializers(tf, t):
    tf.set_random_seed(3)
    orthogonal = [tf.orthogonal_initializer(2.0)(shape) for shape in ([2, 2, 3], [2, 4])]
    return orthogonal, tf.initializers.identity(3.0)([2, 3]), tf.random_normal([2])


def partitions(tf, t):
    tf.set_random_seed(2)
    with tf.variable_scope("p", partitioner=tf.fixed_size_partitioner(3)):
        v = tf.get_variable("v", [7, 2])
        scalar = tf.get_variable("s", [])
    with tf.variable_scope("p", reuse=True):
        same = tf.get_variable("v") is v
    w = tf.get_variable("w", initializer=tf.ones([2, 5]), partitioner=tf.fixed_size_partitioner(2, axis=1))
    parts = tf.create_partitioned_variables([4], [2], tf.ones_initializer(), name="old")
    shape = tf.TensorShape([100, 8])
    counts = [
        tf.min_max_variable_partitioner(9, min_slice_size=1000)(shape, tf.float32),
        tf.variable_axis_size_partitioner(900, axis=1)(shape, tf.float32),
        tf.variable_axis_size_partitioner(1, max_shards=4)(shape, tf.string),
    ]
    specs = [each._save_slice_info.spec for each in [*v, *w, *parts]]
    return same, len(v), specs, counts, tf.identity(v), scalar, w.assign_add(tf.ones([2, 5]))


def templates(tf, t):
    def scale(x, start):
        return x * tf.get_variable("w", initializer=start)

    first, second = tf.make_template("f", scale, start=2.0), tf.make_template("f", scale, True, start=3.0)
    with tf.variable_scope("outer"):
        results = [first(1.0), second(1.0)]
    results += [first(5.0), second(5.0)]
    careless = tf.make_template("g", lambda: tf.Variable(1.0))
    careless()
    return results, _names(first.variables + second.trainable_variables), first.variable_scope_name, t.raises(careless)


def temporary_and_legacy_ops(tf, t):
    scratch = tf.raw_ops.TemporaryVariable(shape=[2], dtype=tf.float32, var_name="s")
    summed = tf.assign_add(tf.assign(scratch, t.feed([1.0, 2.0])), [1.0, 1.0])
    old = tf.raw_ops.Variable(shape=[], dtype=tf.float32)
    return tf.raw_ops.DestroyTemporaryVariable(ref=summed, var_name="s"), tf.assign(old, 3.0), str(old.shape)
