# Each lambda is called at once.
# ruff: noqa: B023
import numpy as np


def options(tf, t):
    a, b, unused, n = t.uniform(2), t.uniform(2), t.uniform(3), t.feed(2)
    c = a * b
    y = c * c + a
    return [
        tf.gradients([y, c], [a, b, c, unused, y], [None, [2.0, 3.0]]),
        tf.gradients(y, [a, b], stop_gradients=c),
        tf.gradients(y, [a, unused], unconnected_gradients=tf.UnconnectedGradients.ZERO),
        tf.gradients(y, [a, b], None, "other", True, True, tf.AggregationMethod.EXPERIMENTAL_TREE),
        tf.gradients(tf.stop_gradient(y) * tf.cast(n, tf.float32), [a, n]),
        t.raises(lambda: tf.gradients(y, a, [None, None])),
        t.raises(lambda: tf.gradients(y, a, unconnected_gradients="one")),
        t.raises(lambda: tf.gradients(tf.assign(tf.Variable([0.0, 0.0]), a), a)),
    ]


def higher_orders(tf, t):
    x, p = t.uniform(3), t.feed(True)
    found = [tf.cond(p, lambda: tf.sin(x) * x, lambda: x * x) * x]
    for _ in range(3):
        found += tf.gradients(found[-1], x)
    return found


def hessians(tf, t):
    x, w = t.uniform(2, 2), t.uniform(2)
    y = tf.reduce_sum(tf.tanh(tf.matmul(x, x) * w))
    chosen = tf.cond(y > -9, lambda: tf.reduce_sum(w * w * w), lambda: tf.reduce_sum(w * w))
    return tf.hessians(y, [x, w]), t.run(tf.hessians(chosen, w))


def variables_and_slices(tf, t):
    found = []
    for use_resource in (False, True):
        table = tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2), use_resource=use_resource)
        rows = tf.gather(table, [1, 1, 3])
        branch = tf.cond(t.feed(True), lambda: tf.gather(table, [0]), lambda: tf.zeros([1, 2]))
        loop = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * tf.gather(table, i)), [1, tf.ones([2])])[1]
        found.append((table, [rows, [rows, tf.gather(table, [2])], [rows, table * table], table * 2, branch, loop]))
    grads = [tf.gradients(y, table)[0] for table, ys in found for y in ys]
    return [type(each).__name__ for each in grads], t.run([tf.convert_to_tensor(each) for each in grads])


def through_conds(tf, t):
    x, w, p, q = t.uniform(2, shape=[None]), t.uniform(2), tf.placeholder(tf.bool, []), tf.placeholder(tf.bool, [])
    y = tf.cond(p, lambda: tf.cond(q, lambda: x * w, lambda: tf.exp(x)), lambda: w * w)
    outside = tf.reduce_sum(y * y)
    inside = tf.cond(q, lambda: tf.gradients(outside, w)[0], lambda: w)
    grads = tf.gradients(y, [x, w])
    return [t.run([grads, inside], {p: a, q: b}) for a in (True, False) for b in (True, False)]


def through_loops(tf, t):
    x, w, n = t.uniform(2, shape=[None]), t.uniform(2), t.feed(3)

    def inner(i, y):
        def step(j, z):
            return j + 1, tf.cond(tf.equal(j % 2, 0), lambda: tf.tanh(z * w), lambda: z + y * x)

        return i + 1, tf.while_loop(lambda j, z: j <= i, step, [0, y], [i.shape, tf.TensorShape([None])])[1]

    loose = [tf.TensorShape([]), tf.TensorShape([None])]
    results = [
        tf.while_loop(lambda i, y: i < n, inner, [0, x], loose)[1],
        tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, tf.concat([y * y, w], 0)), [0, x], loose)[1],
        tf.while_loop(lambda i, a, b: i < n, lambda i, a, b: (i + 1, b * w, a + b), [0, w, w * 2])[1],
        tf.while_loop(lambda i, y: i < 0, lambda i, y: (i + 1, y * w), [0, w])[1],
        tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * w), [0, w], back_prop=False)[1],
        tf.cond(n > 1, lambda: tf.while_loop(lambda y: True, lambda y: y * w, [w], maximum_iterations=n), lambda: w),
    ]
    grads = [t.gradients(each, [x, w]) for each in results]
    return results, grads, t.raises(lambda: tf.gradients(grads[2][1], w))


def inside_loops(tf, t):
    x, w = t.uniform(2), t.uniform(2)

    def descend(i, y):
        by_y, by_w = tf.gradients(tf.square(y * w - 1), [y, w])
        return i + 1, y - 0.1 * by_y + 0.01 * by_w

    def to_first_value(i, y):
        return i + 1, tf.gradients(y * y, x)[0]

    result = tf.while_loop(lambda i, y: i < 3, descend, [0, x])[1]
    return result, t.gradients(result, x), t.raises(lambda: tf.while_loop(lambda i, y: i < 3, to_first_value, [0, x]))


def registered(tf, t):
    x, name = t.uniform(2), "Tripled{}".format(np.random.RandomState().randint(1 << 30))
    tf.RegisterGradient(name)(lambda op, grad: grad * 3)
    tf.NotDifferentiable(name + "Not")
    with tf.get_default_graph().gradient_override_map({"Sign": name, "Exp": name + "Not", "Sin": "Unheard"}):
        ys = tf.sign(x), tf.exp(x), tf.sin(x)
    missing = t.raises(lambda: tf.gradients(ys[2], x))
    return [tf.gradients(y, x) for y in ys[:2]], missing, t.raises(lambda: tf.RegisterGradient("Sin")(print))


def custom(tf, t):
    x, y, v = t.uniform(2), t.uniform(2), tf.Variable([2.0, 3.0], use_resource=True)

    @tf.custom_gradient
    def swapped(a, b):
        return (a + b, a * b), lambda first, second: (second * b, first * 5)

    @tf.custom_gradient
    def scaled(a):
        return a * v, lambda grad, variables=None: (grad, [grad * 9 for _ in variables])

    results = swapped(x, y), scaled(x)
    return results, tf.gradients(results[0][1], [x, y]), tf.gradients(results[1], [x, v])


def checked_numerically(tf, t):
    t.skip_names()
    x = tf.placeholder(tf.float64, [2])
    y, start = tf.stack([x * x[0], tf.gather(x, [1, 1])]), np.array([0.5, -2.0])
    with t.session.as_default():
        return tf.test.compute_gradient(x, [2], y, [2, 2], start), bool(
            tf.test.compute_gradient_error(x, [2], y, [2, 2]) < 1e-8
        )


def zeros_behind_a_stop_in_a_loop(tf, t):
    t.skip_names()
    xs = a, b, c, d = [t.uniform() for _ in range(4)]
    stop = tf.stop_gradient

    def last(body, *first):
        return tf.while_loop(lambda i, *_: i < 2, lambda i, *values: [i + 1, *body(*values)], [0, *first])[1]

    ys = [
        last(lambda u, v: [stop(v), d], d, b),
        last(lambda u, v, w: [v, stop(w), b], a, d, d),
        last(lambda u, v: [u * c, v * d], a, b),
        last(lambda u: [u * stop(c)], stop(a)),
        stop(last(lambda u: [u * c], a)) * b,
        tf.scan(lambda u, _: tf.map_fn(lambda _: tf.round(u), tf.stack([c, c]))[1], tf.stack([c, c]), d),
    ]
    return [tf.gradients(y, xs) for y in ys]


def none_or_refusal(tf, t):
    t.skip_names()
    x, held = t.uniform(3), tf.Variable([1.0, 2.0, 3.0])
    sparse = tf.SparseTensor([[0], [1], [2]], x, [3])
    stopped = [
        tf.math.reduce_euclidean_norm(x),
        tf.image.hsv_to_rgb(x),
        tf.sparse_concat(0, [sparse, sparse]).values,
        tf.scatter_add(held, [0, 1, 2], x),
    ]
    refused = [tf.unique(x).y, tf.scatter_update(held, [0, 1, 2], x), tf.bincount([0, 1, 1], x)]
    return [tf.gradients(y, x) for y in stopped], [t.raises(lambda: tf.gradients(y, x)) for y in refused]


def through_hsv(tf, t):
    ties = t.feed([[0.5, 0.5, 0.2], [0.2, 0.5, 0.5], [0.5, 0.2, 0.2], [0.2, 0.2, 0.5], [0.3, 0.3, 0.3], [0, 0, 0]])
    return [t.gradients(tf.image.rgb_to_hsv(x), x) for x in (t.uniform(4, 5, 3, low=0.1), ties)]
