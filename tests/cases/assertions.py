# Each lambda is called at once.
# ruff: noqa: B023
def _outcome(t, build):
    """The error while building, or else the one while running."""
    built = []
    return [t.raises(lambda: built.append(build())), built and t.raises(lambda: t.run(built[0]))]


def plain(tf, t):
    x = t.uniform(2)
    checks = [tf.Assert(holds, data) for holds in (x[0] < 5, x[0] > 5) for data in (["text", 1], [x, "text"])]
    return [t.raises(lambda: t.run(each)) for each in checks]


def comparisons(tf, t):
    x = t.feed([1.0, 2.0])
    names = ["equal", "none_equal", "less", "less_equal", "greater", "greater_equal", "near"]
    pairs = ((x, x), (x, [1.0, 3.0]), (x, 0.0), (1.0, 2.0))
    return [[_outcome(t, lambda: getattr(tf, "assert_" + name)(a, b, message="m")) for a, b in pairs] for name in names]


def signs(tf, t):
    values = (t.feed([0, 1]), t.feed([-1.0]), 1)
    names = ["negative", "positive", "non_negative", "non_positive"]
    return [[_outcome(t, lambda: getattr(tf, "assert_" + name)(x)) for x in values] for name in names]


def ranks(tf, t):
    values = (t.uniform(2), t.uniform(2, shape=None))
    checks = [
        (tf.assert_rank, (1, 2, t.feed(1))),
        (tf.assert_rank_at_least, (0, 2)),
        (tf.assert_rank_in, ([0, 1], [2])),
    ]
    return [[_outcome(t, lambda: check(x, rank)) for x in values for rank in wanted] for check, wanted in checks]


def shapes(tf, t):
    t.skip_names()
    x, y = t.uniform(2, 3), t.uniform(3, 4, shape=[None, None])
    specs = [("NM", "MK"), ("NM", "NK"), ((2, 2), None), ((Ellipsis, 3), (None, 4)), ("N", None)]
    return [_outcome(t, lambda: tf.debugging.assert_shapes([(x, a), (y, b)])) for a, b in specs]


def types(tf, t):
    x, n = t.uniform(2), t.feed(1)
    return [
        [_outcome(t, lambda: check(each)) for check in (tf.assert_integer, tf.assert_scalar) for each in (x, n)],
        [_outcome(t, lambda: tf.assert_type(each, tf.int32)) for each in (x, n)],
        [t.raises(lambda: tf.assert_proper_iterable(each)) for each in (x, "a", 1, [x])],
        [t.raises(lambda: tf.assert_same_float_dtype(each)) for each in ([x, None], [x, n], [n])],
        [tf.is_numeric_tensor(x), tf.is_numeric_tensor(x > 0), tf.assert_same_float_dtype().name],
    ]


def printing(tf, t):
    x, path = t.uniform(2), t.folder + "/printed"
    t.run(tf.print("sum", t.feed([[1, 2], [3, 4]]), {"k": t.feed(1.5)}, sep="|", output_stream="file://" + path))
    passed = tf.Print(x, [x], "x: ", first_n=0)
    with open(path) as file:
        return file.read(), passed, t.gradients(passed, x)
