import collections
import importlib

import numpy as np

Pair = collections.namedtuple("Pair", "a b")


def _internal(tf, package, module):
    if tf.__name__ == "stillflow":
        return getattr(getattr(tf.python, package), module)
    return importlib.import_module("tensorflow.python.{}.{}".format(package, module))


def cond_results(tf, t):
    x, y, p = t.uniform(3), t.uniform(2), t.feed(True)
    return [
        tf.cond(p, lambda: x * 2, lambda: y),
        tf.cond(~p, lambda: (x, 1), lambda: (x + x, 2), name="pair"),
        tf.cond(p, lambda: [x], lambda: x),
        tf.cond(p, lambda: [x], lambda: [-x], strict=True),
        tf.cond(p, fn1=lambda: {"a": x, "b": Pair(y, 3.0)}, fn2=lambda: {"a": x, "b": Pair(-y, 4.0)}),
        tf.cond(p, lambda: tf.cond(x[0] > 0, lambda: x + 1, lambda: x - 1), lambda: x),
        tf.cond(p, tf.no_op, tf.no_op),
    ]


def cond_composites(tf, t):
    t.skip_names()
    x, p = t.uniform(2), t.feed(False)
    sparse = tf.cond(p, lambda: tf.SparseTensor([[0], [1]], x, [4]), lambda: tf.SparseTensor([[2], [3]], -x, [4]))
    rows = tf.constant([0, 2])
    slices = tf.cond(p, lambda: tf.IndexedSlices(x, rows), lambda: tf.IndexedSlices(-x, rows))
    array = tf.TensorArray(tf.float32, 1)
    return sparse, slices, tf.cond(p, lambda: array.write(0, x), lambda: array.write(0, x * 2)).stack()


def cond_mistakes(tf, t):
    t.skip_names()
    x, p, inner = t.uniform(3), t.feed(True), []
    tf.cond(p, lambda: inner.append(x + 1) or inner[0], lambda: x)
    return [
        t.raises(lambda: tf.cond(True, lambda: x, lambda: x)),
        t.raises(lambda: tf.cond(p, x, lambda: x)),
        t.raises(lambda: tf.cond(p, lambda: None, lambda: x)),
        t.raises(lambda: tf.cond(p, lambda: x, lambda: 1)),
        t.raises(lambda: tf.cond(p, lambda: (x, x), lambda: x)),
        t.raises(lambda: tf.cond(x > 0, lambda: x, lambda: x)),
        t.raises(lambda: t.run(inner[0])),
    ]


def cond_effects(tf, t):
    count, flag, p = tf.Variable(0), tf.Variable(True), tf.placeholder(tf.bool, [])
    step = tf.cond(p, lambda: tf.assign_add(count, 1), lambda: tf.assign_add(count, 10))
    flip = tf.cond(flag, lambda: tf.assign(flag, False), lambda: tf.assign(flag, True))
    return [t.run(step, {p: each}) for each in (True, False, True)], [t.run(flip) for _ in range(3)]


def cases(tf, t):
    x = t.feed(2.0)
    pairs = [(x < 0, lambda: -x), (x < 3, lambda: x * 5), (x < 9, lambda: x * 7)]
    clash = tf.case(pairs, lambda: x, exclusive=True)
    none = tf.case([(x < 0, lambda: x), (x > 5, lambda: -x)])
    chosen = tf.case(pairs, default=lambda: x), tf.case(pairs[:2])
    return chosen, t.raises(lambda: t.run(clash)), t.raises(lambda: t.run(none))


def switch_cases(tf, t):
    t.skip_names()
    x, index = t.uniform(2), tf.placeholder(tf.int32, [])
    y = tf.switch_case(index, {1: lambda: x * x, 0: lambda: x + 1, 2: lambda: x * 3}, default=lambda: -x)
    z = tf.switch_case(index, [lambda: x, lambda: x * 2])
    grad = tf.gradients(y, x)
    return [t.run([y, z, grad], {index: each}) for each in range(-1, 5)]


def smart_conds(tf, t):
    smart_cond = _internal(tf, "framework", "smart_cond")
    x, p = t.uniform(2), t.feed(False)
    return [
        [smart_cond.smart_cond(each, lambda: x + 1, lambda: x * 2) for each in (True, 0, tf.constant(1) < 2, p)],
        smart_cond.smart_constant_value(p),
        smart_cond.smart_case([(False, lambda: x), (p, lambda: -x)], lambda: x * 3),
    ]


def bare_switch_and_merge(tf, t):
    control_flow_ops = _internal(tf, "ops", "control_flow_ops")
    x, w, p = t.uniform(2), t.uniform(2), t.feed(True)
    false, true = control_flow_ops.switch(x, p)
    y, index = control_flow_ops.merge([false + 1, true * true * w])
    return y, index, t.raises(lambda: t.run(false)), tf.gradients(y, w)


def while_loops(tf, t):
    x, n = t.uniform(2), t.feed(3)
    return [
        tf.while_loop(lambda i: i < n, lambda i: i + 1, [0]),
        tf.while_loop(lambda i: i < n, lambda i: i + 1, [0], return_same_structure=True),
        tf.while_loop(lambda i, p: i < n, lambda i, p: (i + 1, Pair(p.a * x, x)), (0, Pair(x, -x)), name="pairs"),
        tf.while_loop(lambda y: True, lambda y: y * x, [x], maximum_iterations=n),
        tf.while_loop(lambda i, y: i < 9, lambda i, y: [i + 1, y + 1], [0, x], maximum_iterations=2),
        tf.while_loop(lambda i, y: i < 0, lambda i, y: [i + 1, y + 1], [0, x]),
        tf.while_loop(
            lambda i, y: i < n,
            lambda i, y: [i + 1, tf.concat([y, x], 0)],
            [0, x],
            [tf.TensorShape([]), tf.TensorShape([None])],
        ),
    ]


def while_under_dependencies(tf, t):
    v, x = tf.Variable(1.0), t.uniform()

    def body(i, y):
        with tf.control_dependencies([tf.assign_add(v, 1.0)]):
            return i + 1, tf.identity(y)

    with tf.control_dependencies([tf.assign(v, 5.0)]):
        done = tf.while_loop(lambda i, y: i < 3, body, [0, x], parallel_iterations=1)
    return t.run(done), t.run(v)


def while_mistakes(tf, t):
    t.skip_names()
    x, inner = t.uniform(2), []
    tf.while_loop(lambda y: y[0] < 1, lambda y: inner.append(y + 1) or inner[0], [x])
    return [
        t.raises(lambda: t.run(inner[0])),
        t.raises(lambda: tf.cond(x[0] > 0, lambda: inner[0] + 1, lambda: x)),
        t.raises(lambda: tf.while_loop(lambda y: True, lambda y: tf.concat([y, y], 0), [x])),
        t.raises(lambda: tf.while_loop(lambda y: True, lambda y: (y, y), [x])),
        t.raises(lambda: tf.while_loop(lambda y: True, lambda y: y, [x], [tf.TensorShape([3])])),
        t.raises(lambda: tf.while_loop(lambda: True, lambda: (), [])),
        t.raises(lambda: tf.while_loop(True, lambda y: y, [x])),
    ]


def tensor_arrays(tf, t):
    x = t.uniform(3, 2)
    rows = tf.TensorArray(tf.float32, 3, clear_after_read=False).unstack(x)
    grown = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x[0]).write(2, x[1]).identity()
    ragged = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
    scattered = tf.TensorArray(tf.float32, 3, name="scattered").scatter([2, 0, 1], x)
    empty = tf.TensorArray(tf.float32, 0, element_shape=[2])
    words = tf.TensorArray(tf.string, 2).unstack(t.feed([b"a", b"b"]))
    results = [rows.read(1), rows.gather([2, 2]), ragged.concat(), scattered.stack()]
    others = [grown.stack(), grown.size(), empty.stack(), words.stack()]
    return results, others, [t.gradients(each, x) for each in results]


def tensor_array_mistakes(tf, t):
    t.skip_names()
    x = t.uniform(2)

    def array(**options):
        return tf.TensorArray(tf.float32, 2, **options)

    once = array().write(0, x)
    return [
        t.raises(lambda: t.run([once.read(0), once.read(t.feed(0))])),
        t.raises(lambda: t.run(array().write(2, x).flow)),
        t.raises(lambda: t.run(array().write(0, x).write(0, x).flow)),
        t.raises(lambda: t.run(array().read(0))),
        t.raises(lambda: t.run(tf.TensorArray(tf.float32, 0).stack())),
        t.raises(lambda: t.run(array(infer_shape=False).write(0, x).write(1, x[:1]).stack())),
        t.raises(lambda: array().write(0, x).write(1, x[:1])),
        t.raises(lambda: tf.TensorArray(tf.float32)),
    ]


def maps(tf, t):
    x, w, loose = t.uniform(3, 2), t.uniform(2), t.uniform(2, 2, shape=[None, 2])
    results = [
        tf.map_fn(lambda row: row * w, x),
        tf.map_fn(lambda row: tf.map_fn(lambda item: item * item * w, row), loose),
        tf.map_fn(lambda pair: pair[0] * pair[1], (x, x + 1), tf.float32),
    ]
    split = tf.map_fn(lambda row: (row[0], row[1] > 0), x, (tf.float32, tf.bool))
    return results, split, [t.gradients(each, [x, w, loose]) for each in results]


def scans_and_folds(tf, t):
    x, w = t.uniform(4, 2, shape=[None, 2]), t.uniform(2)

    def step(state, row):
        return tf.tanh(state * w + row)

    results = [
        fold(step, x, first, **options)
        for fold, options in ((tf.scan, {}), (tf.scan, {"reverse": True}), (tf.foldl, {}), (tf.foldr, {}))
        for first in (None, w)
    ]
    return results, [t.gradients(each, [x, w]) for each in results]


def grouping(tf, t):
    control_flow_ops = _internal(tf, "ops", "control_flow_ops")
    x, v = t.uniform(2), tf.Variable(0.0)
    step = tf.assign_add(v, 1.0)
    with tf.device("/cpu:0"):
        y = x + 1
    ops = [tf.group(), tf.group(x, [step], name="both"), tf.group(x, y), tf.no_op()]
    gated = tf.tuple([x, None, ops[0], 2.0], control_inputs=[step])
    after = control_flow_ops.with_dependencies([step], x)
    inputs = [sorted(each.name for each in op.control_inputs) for op in ops]
    return inputs, t.run([gated[0], gated[3], after]), t.run(v), t.raises(lambda: tf.group(1))


def library_functions(tf, t):
    function = _internal(tf, "framework", "function")
    t.skip_names()
    x, w = t.uniform(2), t.uniform(2)

    @function.Defun(tf.float32, tf.float32)
    def blend(a, b):
        return a * b * w, a - b

    @function.Defun(tf.float32, python_grad_func=lambda op, grad: grad * 7)
    def square(a):
        return a * a

    @function.Defun(tf.float32, tf.float32)
    def sevenfold(a, grad):
        return grad * 7

    @function.Defun(tf.float32, grad_func=sevenfold)
    def cube(a):
        return a * a * a

    results = [blend(x, x * 2)[0], square(x), cube(x)]
    return results, [t.gradients(each, [x, w]) for each in results]


def python_functions(tf, t):
    x, words = t.uniform(3), t.feed(b"ab")

    def failing(error):
        def function():
            raise error

        return t.raises(lambda: t.run(tf.py_func(function, [], [])))

    def unfit(function, kinds):
        return t.raises(lambda: t.run(tf.py_func(function, [x], kinds)))

    squared = tf.py_function(lambda a: a * a, [x], tf.float32)
    return [
        tf.py_func(lambda a: np.sinh(a), [x], tf.float32),
        tf.py_func(lambda a, s: (a.sum(), s + b"\0", len(s)), [x, words], [tf.float32, tf.string, tf.int64], False),
        tf.numpy_function(lambda: np.array(["x", "yz"]), [], tf.string),
        tf.py_function(lambda a, s: [tf.reduce_sum(a), s.numpy().upper()], [x, words], [tf.float32, tf.string]),
        [failing(each) for each in (ValueError, TypeError, StopIteration, MemoryError, NotImplementedError, KeyError)],
        [unfit(lambda a: 1.0, tf.float32), unfit(lambda a: (a, a), tf.float32)],
        t.gradients(squared, x),
    ]
