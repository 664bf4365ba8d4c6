"""tf.compat, tf.test, version switches and the Python utilities that libraries import."""

import functools
import importlib
import json
import os
import pathlib

import numpy as np


def _internal(tf, path):
    return importlib.import_module(tf.__name__ + ".python." + path)


def compat(tf, t):
    c = tf.compat
    kinds = c.integral_types, c.real_types, c.complex_types, c.bytes_or_text_types
    return (
        [c.as_bytes("é"), c.as_bytes(bytearray(b"a")), c.as_text(b"\xe9", "latin-1"), c.as_str(b"a"), c.as_str_any(1)],
        [c.path_to_str(pathlib.PurePosixPath("a/b")), t.raises(lambda: c.as_bytes(1))],
        [c.forward_compatible(2019, 8, day) for day in (20, 21)],
        [isinstance(value, kind) for kind in kinds for value in (np.int8(1), 0.5, b"")],
    )


def modes(tf, t):
    tf.disable_eager_execution()
    keys, old = tf.estimator.ModeKeys, tf.contrib.learn.ModeKeys
    levels = [getattr(tf.logging, name) for name in ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")]
    named = [keys.TRAIN, keys.EVAL, keys.PREDICT, old.TRAIN, old.EVAL, old.INFER]
    return tf.executing_eagerly(), tf.control_flow_v2_enabled(), tf.VERSION, tf.version.VERSION, named, levels


def devices(tf, t):
    first = _internal(tf, "client.device_lib").list_local_devices()[0]
    physical = tf.config.experimental.list_physical_devices("CPU")
    return first.name, first.device_type, physical, tf.test.is_gpu_available() == bool(tf.test.gpu_device_name())


def logging(tf, t):
    before = tf.logging.get_verbosity()
    with tf.test.TestCase().assertLogs(tf.get_logger(), "DEBUG") as logs:
        for name in ("debug", "info", "warn", "warning", "error", "fatal"):
            getattr(tf.logging, name)("%s", name)
        for step in range(3):
            tf.logging.log_if(tf.logging.WARN, "if %d", step == 1, step)
        tf.logging.set_verbosity(tf.logging.ERROR)
        tf.logging.log(tf.logging.INFO, "dropped")
    return [line for line in logs.output if "deprecated" not in line], tf.logging.get_verbosity() == before


def assertions(tf, t):
    case, two = tf.test.TestCase(), tf.constant([1.0, 2.0])
    calls = [
        ("assertAllEqual", [two, [1, 2]], [two, [[1, 2]]], [[np.nan], [np.nan]], [np.array([b"a"], object), [b"a"]]),
        ("assertAllClose", [two, [1, 2.000001]], [two, [1, 2.1]], [[two, 1], [[1, 2], 1]], [{"a": 1}, {"a": 2}]),
        ("assertAllClose", [[[1], [2, 3]], [[1], [2, 3]]], [{"a": 1}, [1]], [1, [1]]),
        ("assertAllCloseAccordingToType", [np.float16(1), 1.001], [np.float32(1), 1.001]),
        ("assertNotAllClose", [1, 2], [1, 1]),
        ("assertNear", [1, 1.5, 0.5], [1, 1.5, 0.4]),
        ("assertArrayNear", [[1], [1.5], 0.5], [[1], [1.5], 0.4]),
        ("assertAllGreater", [two, 0], [two, 1]),
        ("assertAllLessEqual", [two, 2], [two, 1]),
        ("assertAllInRange", [two, 1, 2], [two, 1, 2, True], [[np.nan], 0, 1]),
        ("assertAllInSet", [two, {1, 2}], [two, {1}]),
        ("assertDTypeEqual", [two, np.float32], [two, np.int32]),
        ("assertShapeEqual", [np.zeros(2), two], [np.zeros(3), two], [[0, 0], two]),
        ("assertDeviceEqual", ["/cpu:0", "/device:CPU:0"], ["/cpu:0", "/gpu:0"]),
        ("assertProtoEquals", ["name: 'a'", tf.NodeDef(name="a")], ["name: 'b'", tf.NodeDef(name="a")]),
    ]
    seen = {}
    for name, *tries in calls:
        seen.setdefault(name, []).extend(t.raises(functools.partial(getattr(case, name), *each)) for each in tries)
    with case.cached_session() as first, case.test_session() as second, case.session() as third:
        seen["sessions"] = first is second, first is third, tf.no_op().device
        with case.assertRaisesOpError("laceholder"), tf.Session() as quiet:
            quiet.run(tf.placeholder(tf.float32))
    graph = tf.get_default_graph().as_graph_def()
    seen["graphs"] = [
        t.raises(functools.partial(tf.test.assert_equal_graph_def, graph, g)) for g in (graph, tf.GraphDef())
    ]
    return seen, os.path.dirname(case.get_temp_dir()) == tf.test.get_temp_dir()


def gradient_checker(tf, t):
    t.skip_names()
    x = tf.constant([[1.0, 2.0]], tf.float64)
    y, start = tf.gather(tf.transpose(x * x), [1, 1, 0]), np.array([[3.0, -1.0]])
    with t.session.as_default():
        error = tf.test.compute_gradient_error([x], [[1, 2]], y, [3, 1])
        return tf.test.compute_gradient(x, [1, 2], y, [3, 1], start), bool(error < 1e-8)


def timeline(tf, t):
    y, metadata = tf.exp(t.uniform(2), "y"), tf.RunMetadata()
    t.session.run(y, t.feeds, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    trace = json.loads(_internal(tf, "client.timeline").Timeline(metadata.step_stats).generate_chrome_trace_format())
    return [[event["ph"], event["args"]["name"]] for event in trace["traceEvents"] if event["name"] == "Exp"]


def python_utilities(tf, t):
    deprecation, decorator = _internal(tf, "util.deprecation"), _internal(tf, "util.tf_decorator")

    def plain(a, b=1, **rest):
        return a + b

    wrapped = decorator.make_decorator(plain, lambda *args: plain(*args), "passing")
    layers, inner = decorator.unwrap(wrapped)
    functions = _internal(tf, "util.function_utils")
    return (
        deprecation.deprecated(None, "Gone.")(deprecation.deprecated_args(None, "Gone.", "b")(plain))(1),
        deprecation.deprecated_argument_lookup("axis", None, "dim", 2),
        t.raises(lambda: deprecation.deprecated_argument_lookup("axis", 1, "dim", 2)),
        [wrapped.__name__, layers[0].decorator_name, inner is plain],
        _internal(tf, "util.tf_inspect").getargspec(wrapped),
        [functions.fn_args(plain), functions.fn_args(functools.partial(plain, a=1)), functions.has_kwargs(plain)],
        os.path.basename(os.path.dirname(tf.resource_loader.get_path_to_datafile("data"))),
    )
