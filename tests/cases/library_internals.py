"""The private parts of TensorFlow that libraries use, used as they use them."""

import importlib
import inspect


def _module(tf, path):
    return importlib.import_module(tf.__name__.partition(".")[0].replace("_core", "") + ".python." + path)


def kinds_of_tensors(tf, t):
    t.skip_names()
    ops = _module(tf, "framework.ops")
    values = [tf.constant(1), tf.Variable(1), tf.SparseTensor([[0]], [1], [1]), 1]
    return [(isinstance(each, ops._TensorLike), ops.is_dense_tensor_like(each), tf.is_tensor(each)) for each in values]


def operators_can_be_copied(tf, t):
    names = sorted(tf.Tensor.OVERLOADABLE_OPERATORS - {"__eq__", "__ne__"})
    return names, all(callable(getattr(tf.Tensor, name)) for name in names)


def current_device(tf, t):
    class Capture:
        device = None

        def _set_device(self, device):
            self.device = device.to_string()

        def _set_device_from_string(self, device):
            self.device = device

    inside, outside = Capture(), Capture()
    with tf.device("/job:a"), tf.device("/cpu:0"):
        tf.get_default_graph()._apply_device_functions(inside)
    tf.get_default_graph()._apply_device_functions(outside)
    return inside.device, outside.device


def old_introspection(tf, t):
    getfullargspec = _module(tf, "util.tf_inspect").getfullargspec
    functions = [tf.cast, tf.compat.v2.reduce_all, tf.compat.v2.ones_like, tf.train.AdamOptimizer.__init__]
    specs = [getfullargspec(each) for each in functions]
    return [(spec.args, spec.annotations) for spec in specs], inspect.getfullargspec(tf.Session.run).annotations


def optimizers_have_one_base(tf, t):
    return [kind.__base__ is tf.train.Optimizer for kind in (tf.train.AdamOptimizer, tf.contrib.opt.NadamOptimizer)]


def op_definitions(tf, t):
    ops = _module(tf, "framework.op_def_registry").get_registered_ops()
    listed = [(ops[name].is_stateful, [each.name for each in ops[name].input_arg]) for name in ("VariableV2", "MatMul")]
    return listed, "NoSuchOp" in ops


def gradient_entries(tf, t):
    entries = _module(tf, "framework.ops")._gradient_registry._registry
    x, results = t.feed(1.0), []
    for factor in (2.0, 3.0):
        tf.RegisterGradient("Replaced")(lambda op, grad, factor=factor: grad * factor)
        with tf.get_default_graph().gradient_override_map({"Identity": "Replaced"}):
            results += tf.gradients(tf.identity(x), x)
        results.append(callable(entries["Replaced"]["type"]))
        del entries["Replaced"]
    return results


def control_flow_of_version_2(tf, t):
    t.skip_names()
    x = t.feed(1.0)
    loop = _module(tf, "ops.while_v2").while_loop(lambda xs: True, lambda xs: ([xs[0] * 2],), ([x],), None, 10, 3)
    return loop, _module(tf, "ops.cond_v2").cond_v2(x > 0, lambda: [x, x], lambda: [-x, x])


def hooked_session(tf, t):
    x, seen = tf.constant(2), []

    class Hook(tf.train.SessionRunHook):
        def before_run(self, run_context):
            return tf.train.SessionRunArgs(x)

        def after_run(self, run_context, run_values):
            seen.append(run_values.results)
            run_context.request_stop()

    hooked = _module(tf, "training.monitored_session")._HookedSession(t.session, [Hook()])
    return hooked.run(x + 1), seen, hooked.should_stop()


def one_tensor_feeds_another(tf, t):
    a, b = tf.placeholder(tf.int32, name="a"), tf.placeholder(tf.int32, name="b")
    options = _module(tf, "client.session").config_pb2.CallableOptions(feed=[a.name], fetch=[(a * b).name])
    options.tensor_connection.add(from_tensor=tf.constant(5).name, to_tensor=b.name)
    return t.session._make_callable_from_options(options)(t.random.randint(2, 3, (), "int32"))


def own_kinds_between_layers(tf, t):
    t.skip_names()

    class Boxed:
        def __init__(self, tensor):
            self.tensor, self.shape, self.dtype = tensor, tensor.shape, tensor.dtype

    class Box(tf.keras.layers.Layer):
        def call(self, inputs):
            return Boxed(inputs * 2)

    tf.register_tensor_conversion_function(Boxed, lambda value, **_: value.tensor)
    _module(tf, "keras.utils.tf_utils").register_symbolic_tensor_type(Boxed)
    unbox = tf.keras.layers.Lambda(lambda boxed: boxed.tensor + 1)
    return tf.keras.Sequential([Box(input_shape=[2]), unbox]).predict(t.random.rand(1, 2))


def bounded_specs_and_gauges(tf, t):
    bounded = _module(tf, "framework.tensor_spec").BoundedTensorSpec
    spec, whole = bounded([2], tf.float32, 0, [1, 2], "action"), bounded.from_spec(tf.TensorSpec([], tf.uint8))
    cell = _module(tf, "eager.monitoring").BoolGauge("/tests/used", "", "kind").get_cell("a")
    cell.set(True)
    refused = t.raises(lambda: bounded([2], tf.float32, 0, [1, 2, 3]))
    return spec.maximum, whole.maximum, spec == bounded.from_spec(spec), spec == whole, refused, cell.value()


def own_kinds_of_fetches(tf, t):
    class Doubled:
        def __init__(self, tensor):
            self.tensor = tensor

    _module(tf, "client.session").register_session_run_conversion_functions(
        Doubled,
        lambda each: ([each.tensor], lambda values: 2 * int(values[0])),
        lambda each, value: [(each.tensor, value)],
    )
    x = tf.placeholder(tf.int32, [])
    return t.session.run({"y": Doubled(x + 1)}, {Doubled(x): 3})
