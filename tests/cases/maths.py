"""Elementwise ops, reductions, products, segments and clipping."""

import numpy as np

NAN, INF = float("nan"), float("inf")


def _second_order(t, ys, xs):
    """Each y, its gradients, and the gradients of their squares."""
    tf, found = t.tf, []
    for y in ys:
        first = t.gradients(y, xs)
        total = tf.add_n([tf.reduce_sum(tf.square(each)) for each in first if each is not None])
        second = [tf.zeros_like(x) if each is None else each for each, x in zip(t.gradients(total, xs), xs)]
        found.append([y, first, second])
    return found


def _first_order(t, ys, xs):
    return [[y, t.gradients(y, xs)] for y in ys]


def operators(tf, t):
    x, y, n = t.uniform(2, 2, low=0.5), t.uniform(2, low=0.5), t.feed([-7, 7])
    p, q = t.feed([True, True, False]), t.feed([True, False, False])
    return [
        [x + y, x - y, x * y, x / y, x // y, x % y, x**y, x @ x, -x, abs(x), x * x, tf.multiply(x, x), x * 2],
        [x + 1, 1 + x, 1 - x, 2 * x, 1 / x, 3 // x, 3 % x, 2**x, np.ones(2) * x, np.eye(2) @ x, x * [1, 2]],
        [x < y, x <= 0.7, x > y, x <= 0.7, n / 2, n // 2, n % 2, n**2, n.__div__(2), n.__rdiv__(9), 9 / n],
        [p & q, p | q, p ^ q, ~p, True & p, False | q, True ^ p, t.feed("a") + "b", "c" + t.feed(["d"])],
    ]


def operators_on_variables(tf, t):
    found = []
    for use_resource in (False, True):
        v, x = tf.Variable([1.0, 2.0], use_resource=use_resource), t.uniform(2)
        found += [v + v, v * x, x * v, 2 / v, v**2, -v, abs(v), v > 1, tf.reduce_sum(v), tf.cast(v, tf.int32)]
        found += [tf.cast(v, tf.float32), tf.add_n([v, v]), tf.sigmoid(v), tf.clip_by_value(v, 0, 1.5)]
    return found


def dense_times_sparse(tf, t):
    t.skip_names()
    sparse = tf.SparseTensor([[0, 1], [1, 0]], t.feed([-2.0, 3.0]), [2, 2])
    return t.uniform(2, 2) * sparse, tf.abs(sparse), tf.square(sparse), tf.cast(sparse, tf.int32), tf.negative(sparse)


def mistakes(tf, t):
    t.skip_names()
    x, n, anything = t.uniform(2, 3), t.feed([1, 0]), t.uniform(2, 3, shape=None)
    attempts = [
        lambda: x + n,
        lambda: n * 0.5,
        lambda: 0.5 * n,
        lambda: n / 2.0,
        lambda: x - [1.0, 2.0],
        lambda: x + None,
        lambda: x @ x,
        lambda: tf.matmul(x, x[0]),
        lambda: tf.sqrt(n),
        lambda: tf.reduce_sum(x, 2),
        lambda: tf.reduce_sum(x, 0, reduction_indices=0),
        lambda: tf.reduce_all(x),
        lambda: tf.argmax(x, 3),
        lambda: tf.add_n([]),
        lambda: tf.add_n([x, x[0]]),
        lambda: tf.scalar_mul([1.0], x),
        lambda: tf.clip_by_value(x[0], x, x),
        lambda: tf.global_norm(x),
        lambda: t.run(n // n),
        lambda: t.run(n % n),
        lambda: t.run(n ** (n - 1)),
        lambda: t.run(anything - [1.0, 2.0]),
        lambda: t.run(tf.reduce_sum(anything, 2)),
        lambda: t.run(tf.matmul(anything, anything)),
        lambda: t.run(tf.add_n([anything, anything[0]])),
        lambda: t.run(tf.where(anything > 0, anything, anything[0])),
        lambda: t.run(tf.argmax(x[:0], 0)),
        lambda: t.run(tf.unsorted_segment_sum(x, n, 1)),
        lambda: t.run(tf.segment_sum(x, n)),
        lambda: t.run(tf.sparse_segment_sum(x, n + 5, [0, 0])),
        lambda: t.run(tf.check_numerics(x / 0, "x")),
        lambda: t.run(tf.verify_tensor_all_finite(x * NAN, "x")),
        lambda: t.run(tf.cast(t.feed("1"), tf.float32)),
    ]
    return [t.raises(each) for each in attempts]


def unary(tf, t):
    x = t.uniform(3, low=0.1, high=0.9)
    names = "negative abs square sqrt rsqrt reciprocal exp expm1 log log1p sigmoid tanh log_sigmoid sin cos tan asin "
    names += "acos atan sinh cosh asinh atanh erf erfc lgamma digamma bessel_i0e bessel_i1e bessel_i0 bessel_i1"
    ys = [getattr(tf.math, name)(x) for name in names.split()] + [tf.acosh(x + 1), tf.raw_ops.Inv(x=x)]
    t.tolerance = 1e-4  # Eigen's tanh and digamma are approximations
    return _second_order(t, ys, [x])


def edge_values(tf, t):
    x = t.feed([-INF, -2.5, -0.5, 0.0, 0.5, 1.5, 100.0, INF, NAN])
    names = "floor ceil round rint abs is_nan is_inf is_finite sigmoid log reciprocal reciprocal_no_nan"
    zero = tf.zeros_like(x)
    return [
        [getattr(tf.math, name)(x) for name in names.split()],
        [
            tf.sqrt(x[:-2]),
            tf.rsqrt(x[:-2]),
            tf.sign(x),
            tf.div_no_nan(x, zero),
            tf.math.multiply_no_nan(x, zero),
            tf.math.xdivy(zero, x),
        ],
        [tf.math.xlogy(zero, x), tf.equal(x, x), t.gradients(tf.floor(x), x)],
    ]


def binary(tf, t):
    x, y = t.uniform(2, 1, low=0.5, high=3), t.uniform(3, low=0.5, high=3, shape=[None])
    functions = [tf.add, tf.subtract, tf.multiply, tf.divide, tf.truediv, tf.div, tf.realdiv, tf.pow, tf.maximum]
    functions += [
        tf.minimum,
        tf.squared_difference,
        lambda x, y: tf.atan2(x + y, x * y),
        tf.div_no_nan,
        tf.math.multiply_no_nan,
        tf.mod,
    ]
    functions += [tf.math.xdivy, tf.math.xlogy, lambda x, y: tf.divide(x, y, "named")]
    functions += [lambda x, y: tf.raw_ops.AddV2(x=x, y=y), lambda x, y: tf.raw_ops.Div(x=x, y=y)]
    return _second_order(t, [each(x, y) for each in functions], [x, y])


def ties_and_zeros_in_gradients(tf, t):
    x, y = t.feed([0.0, 1.0, -2.0, 1.0]), t.feed([2.0, 1.0, 2.0, 0.0])
    ys = [tf.maximum(x, y), tf.minimum(x, y), x**y, tf.abs(x), tf.reduce_max(x), tf.reduce_prod(x), tf.div_no_nan(x, y)]
    return _first_order(t, [*ys, tf.clip_by_value(x, 0.0, 1.0), tf.sign(x) + y], [x, y])


def integers(tf, t):
    found = []
    for dtype in (np.int32, np.int64):
        x, y = t.feed([7, -7, 7, -7, 0], dtype), t.feed([2, 2, -2, -2, 3], dtype)
        functions = [tf.div, tf.floordiv, tf.floor_div, tf.truncatediv, tf.mod, tf.truncatemod, tf.truediv, tf.maximum]
        found += [each(x, y) for each in functions] + [tf.raw_ops.Div(x=x, y=y), tf.raw_ops.Mod(x=x, y=y)]
        found += [tf.sign(x), tf.abs(x), tf.square(x), tf.round(x), tf.reduce_mean(x[1:4]), tf.reduce_prod(y)]
    return found, t.feed([200], np.uint8) / 3, tf.reduce_max(t.feed([200, 3], np.uint8))


def bitwise(tf, t):
    x, y, b = t.feed([5, -6, 64]), t.feed([1, 3, 40]), tf.bitwise
    binary = [b.bitwise_and, b.bitwise_or, b.bitwise_xor, b.left_shift, b.right_shift]
    return [each(x, y) for each in binary], b.invert(x), tf.raw_ops.PopulationCount(x=x)


def comparisons(tf, t):
    x, y, words = t.feed([1.0, 2.0, 3.0]), t.feed([[2.0], [3.0]]), t.feed(["a", "b"])
    functions = [tf.equal, tf.not_equal, tf.less, tf.less_equal, tf.greater, tf.greater_equal]
    p, q = x > 1, y > 2
    return [
        [each(x, y) for each in functions],
        [tf.logical_and(p, q), tf.logical_or(p, q), tf.logical_xor(p, q), tf.logical_not(p)],
        [tf.equal(words, "a"), tf.not_equal(words[0], "a"), tf.raw_ops.ApproximateEqual(x=x, y=x + 1e-6)],
        [tf.raw_ops.Equal(x=x, y=x[:2], incompatible_shape_error=False), tf.math.nextafter(x, 0.0) < x],
    ]


def selection(tf, t):
    x, y, row = t.uniform(2, 3), t.uniform(2, 3, shape=[None, None]), t.uniform(3)
    ys = [tf.where(x > y, x, y), tf.where(t.feed([True, False]), x, y), tf.where(t.feed(False), x, y)]
    ys += [tf.where_v2(x > 0, row, y), tf.raw_ops.ClipByValue(t=x, clip_value_min=-0.1, clip_value_max=0.2) * y]
    return _first_order(t, ys[:4], [x, y, row]), ys[4]


def casts(tf, t):
    x, wide = t.feed([-1.7, 0.0, 2.5, 300.0]), t.uniform(2, dtype=np.float64)
    kinds = [tf.int32, tf.int64, tf.bool, tf.float16, tf.float64, tf.complex64, tf.float32]
    olds = [tf.to_float, tf.to_double, tf.to_int32, tf.to_int64, tf.to_complex64, tf.to_complex128]
    narrow = tf.cast(wide, tf.float32)
    return [
        [tf.cast(x, kind) for kind in kinds],
        [each(wide) for each in olds],
        [
            tf.to_float(tf.to_bfloat16(x[1:3])),
            tf.cast([1, 2], tf.float32),
            tf.cast(1.0, tf.float32),
            tf.to_int32(x > 0),
        ],
        [tf.saturate_cast(x, tf.uint8), tf.saturate_cast(t.feed([-300, 5]), tf.int8), t.gradients(narrow, wide)],
    ]


def half_precision(tf, t):
    x = t.uniform(2, 3, low=0.2, dtype=np.float16)
    ys = [tf.sigmoid(x) * 2, tf.rsqrt(x), tf.reduce_mean(x, 0), tf.matmul(x, x, transpose_b=True), tf.div_no_nan(x, x)]
    return ys, tf.reduce_mean(tf.tile(x, [40000, 1]) * 0), tf.gradients(ys[:4], x)


def sums_of_lists(tf, t):
    x, y = t.uniform(2), t.uniform(2, shape=None)
    rows = tf.IndexedSlices(x, t.feed([0, 2]), t.feed([3]))
    ys = [tf.add_n([x, y, x]), tf.add_n([x]), tf.add_n([y], "one"), tf.accumulate_n([x, y]), tf.scalar_mul(2, x)]
    ys += [tf.math.polyval([1.0, 2.0, 3.0], x), tf.check_numerics(x, "x")]
    return tf.add_n([rows, rows]), tf.scalar_mul(3, rows), _first_order(t, ys, [x, y])


def reductions(tf, t):
    x = t.uniform(2, 3, 2, low=0.5, shape=[None, 3, 2])
    names = "sum mean prod max min logsumexp std variance"
    calls = [{}, {"axis": -2}, {"axis": [0, 2], "keepdims": True}, {"axis": [2, 1]}]
    ys = [getattr(tf.math, "reduce_" + name)(x, **call) for name in names.split() for call in calls]
    t.tolerance = 1e-4  # the deviations lose digits
    return tf.math.reduce_euclidean_norm(x, 1), _first_order(t, ys, [x])


def reductions_of_unknown_rank_or_axes(tf, t):
    x, known, axes = t.uniform(2, 3, 2, shape=None), t.uniform(2, 3, 2), t.feed([-1, 0])
    functions = [tf.reduce_sum, tf.reduce_mean, tf.reduce_prod, tf.reduce_max]
    ys = [y for each in functions for y in (each(x), each(x, 1), each(known, axes), each(known, axes, True))]
    return _first_order(t, ys, [x, known])


def reduction_spellings(tf, t):
    x, empty = t.uniform(2, 3), t.uniform(0, 2)
    return [
        [tf.reduce_sum(x, reduction_indices=[1], keep_dims=True), tf.reduce_sum(x, []), tf.reduce_sum(t.feed(1.0))],
        [tf.reduce_mean([x, x]), tf.reduce_sum(np.ones([2, 2])), tf.reduce_max([1, 2]), tf.reduce_sum(x, [1, 1])],
        [each(empty, 0) for each in (tf.reduce_sum, tf.reduce_mean, tf.reduce_prod, tf.reduce_max, tf.reduce_min)],
        [tf.reduce_all(x > 0, 0), tf.reduce_any(x > 0), tf.reduce_all(empty > 0), tf.reduce_any(empty > 0)],
        [tf.count_nonzero(x > 0), tf.count_nonzero(x, 1, dtype=tf.float32), tf.count_nonzero(t.feed(["", "a"]))],
        [tf.argmax(x), tf.argmax(x, -1), tf.argmin(x, dimension=1, output_type=tf.int32), tf.arg_max(x, 1)],
        [tf.arg_min(x, 0), tf.argmax(x[0]), tf.argmax(x, t.feed(1))],
    ]


def running_totals(tf, t):
    x = t.uniform(2, 3, low=0.3)
    functions = [tf.cumsum, tf.cumprod, tf.math.cumulative_logsumexp]
    ys = [
        each(x, -1, exclusive, reverse)
        for each in functions
        for exclusive in (False, True)
        for reverse in (False, True)
    ]
    return tf.cumsum(x), ys[-2:], _first_order(t, ys[:-2], [x])


def matrix_products(tf, t):
    a, b = t.uniform(2, 2), t.uniform(2, 2)
    ys = [tf.matmul(a, b, left, right) for left in (False, True) for right in (False, True)]
    ys += [tf.matmul(a, b, adjoint_a=True), tf.matmul(a, b, a_is_sparse=True), tf.linalg.matvec(a, b[0])]
    return tf.matmul(t.feed([[1, 2]]), [[3], [4]]), _second_order(t, ys, [a, b])


def batched_products(tf, t):
    a, b = t.uniform(2, 1, 2, 2, shape=[None, 1, 2, 2]), t.uniform(3, 2, 2)
    w, anything = t.uniform(2, 3), t.uniform(2, 2, shape=None)
    ys = [tf.matmul(a, b, left, right) for left in (False, True) for right in (False, True)]
    ys += [a @ w, tf.matmul(w, a, True), anything @ w, a @ a, tf.raw_ops.BatchMatMul(x=b, y=b, adj_y=True)]
    return _first_order(t, [*ys, tf.cross(w, w * w)], [a, b, w, anything])


def tensor_products(tf, t):
    a, b = t.uniform(2, 3, 2), t.uniform(3, 2, 2)
    some, anything = t.uniform(2, 3, shape=[None, 3]), t.uniform(2, 3, shape=None)
    ys = [tf.tensordot(a, b, 2), tf.tensordot(a, b, [[0, 1], [-1, 0]]), tf.tensordot(a[0], b[0], 0)]
    ys += [tf.tensordot(some, b, 1), tf.tensordot(anything, b, [1, 0]), tf.tensordot(anything, b, 1)]
    return _first_order(t, [*ys, tf.tensordot(a, b, t.feed([[1], [0]]))], [a, b])


def einsum(tf, t):
    a, m, v = t.uniform(2, 3, 2, shape=[None, 3, 2]), t.uniform(2, 2), t.uniform(2)
    ys = [tf.einsum("ij,jk->ik", m, m), tf.einsum("bij,jk->bik", a, m), tf.einsum("bij,bkj->bki", a, a)]
    ys += [tf.einsum("i,j->ij", v, v), tf.einsum("i, i", v, v), tf.einsum("ji", m), tf.einsum("ii", m)]
    ys += [tf.einsum("bij->j", a), tf.einsum("...j,jk->...k", a, m), tf.einsum("ij,jk,k->i", m, m, v, name="chain")]
    return _first_order(t, ys, [a, m, v])


def einsum_beyond_pairs(tf, t):
    t.skip_names()
    m, v = t.uniform(2, 2), t.uniform(2)
    mistakes = [t.raises(lambda: tf.einsum(equation, m, v)) for equation in ("ij->i", "ijk,k", "ij,j->z", "i1,1")]  # noqa: B023
    return mistakes, tf.einsum("ij,j,j->i", m, v, v), tf.raw_ops.Einsum(inputs=[m, v], equation="ij,j->i")


def sorted_segments(tf, t):
    x, ids = t.uniform(4, 2), t.feed([0, 0, 2, 2])
    ys = [each(x, ids) for each in (tf.segment_sum, tf.segment_mean, tf.segment_max, tf.segment_min)]
    return tf.segment_prod(x, ids), tf.segment_mean(t.feed([1, 2, -4, 1]), ids), _first_order(t, ys, [x])


def unsorted_segments(tf, t):
    x, ids = t.feed([[1.0, 0.0], [2.0, 3.0], [0.0, 0.0], [4.0, 5.0]]), t.feed([2, -1, 2, 0])
    names = "sum prod max min mean sqrt_n"
    ys = [getattr(tf, "unsorted_segment_" + name)(x, ids, 3) for name in names.split()]
    ys += [tf.unsorted_segment_sum(x, t.feed([[0, 1], [1, -1], [0, 0], [1, 1]], np.int64, [None, 2]), t.feed(2))]
    largest = tf.unsorted_segment_max(ids, ids, 3)
    return largest, [tf.clip_by_value(y, -9.0, 9.0) for y in ys], _first_order(t, ys, [x])


def sparse_segments(tf, t):
    x, picks, ids = t.uniform(3, 2), t.feed([2, 0, 2]), t.feed([0, 2, 2])
    functions = [tf.sparse_segment_sum, tf.sparse_segment_mean, tf.sparse_segment_sqrt_n]
    return _first_order(t, [each(x, picks, ids, num_segments=n) for each in functions for n in (None, 4)], [x])


def clipping(tf, t):
    x, zeros = t.uniform(2, 3), t.feed([0.0, 0.0])
    rows = tf.IndexedSlices(t.uniform(2, 2), t.feed([0, 2]), t.feed([3, 2]))
    clipped, norm = tf.clip_by_global_norm((x, None, rows), 0.5)
    sparse = [tf.clip_by_value(rows, 0, 0.1), tf.clip_by_norm(rows, 0.1), tf.global_norm([rows, None])]
    overflowed = tf.clip_by_global_norm([x], 1.0, t.feed(INF), "given")
    ys = [tf.clip_by_value(x, -0.1, 0.2), tf.clip_by_norm(x, 0.3, [1]), tf.clip_by_norm(zeros, 1.0), norm]
    return clipped, sparse, overflowed, _first_order(t, [*ys, tf.clip_by_average_norm(x, 0.05)], [x, zeros])


def special_functions(tf, t):
    a, x = t.uniform(3, low=0.5, high=4), t.uniform(3, low=0.1, high=0.9)
    ys = [tf.igamma(a, x), tf.igammac(a, x * 9), tf.lbeta(a)]
    in_x = [tf.zeta(a + 1, x), tf.polygamma(2.0, x), tf.betainc(a, a + 1, x)]
    return _first_order(t, ys, [a, x]), _first_order(t, in_x, [x])


def complex_numbers(tf, t):
    x, y = t.uniform(3), t.uniform(3)
    z = tf.complex(x, y)
    parts = [tf.real(z), tf.imag(z), tf.angle(z), tf.abs(z), tf.imag(tf.conj(z) / (z + 1)), tf.real(tf.tanh(z) * z)]
    parts += [tf.abs(tf.matmul([z], [z * z], adjoint_a=True)), tf.imag(tf.reduce_prod(tf.exp(z) + tf.sqrt(z)))]
    return z, tf.real(x), tf.imag(x), tf.angle(x), tf.conj(x), tf.sign(z), _first_order(t, parts, [x, y])


def sorting(tf, t):
    x = t.feed([[3.0, 1.0, 3.0], [0.0, 5.0, -1.0]])
    ys = [tf.sort(x), tf.sort(x, 0, "DESCENDING")]
    return tf.argsort(x), tf.argsort(x, direction="DESCENDING"), tf.argsort(x, -2), _first_order(t, ys, [x])


def order_of_unknown_rank(tf, t):
    t.skip_names()
    x = t.feed([[1, 1], [0, 2]], shape=None)
    tests = [tf.is_non_decreasing, tf.is_strictly_increasing]
    return tf.sort(x, 0), t.run([each(y) for each in tests for y in (x, x[0], x[1], x[0, :1])])


def counting(tf, t):
    n, x = t.feed([1, 1, 4, 0]), t.feed([-1.0, 0.0, 1.5, 2.0, 5.0, 15.0])
    return [
        [tf.bincount(n), tf.bincount(n, minlength=7, dtype=tf.float32), tf.bincount(n, maxlength=2)],
        [tf.bincount(n, x[:4]), tf.histogram_fixed_width(x, [0.0, 5.0], 5), tf.histogram_fixed_width(n, [0, 3], 2)],
        tf.raw_ops.Bucketize(input=x, boundaries=[0, 2, 10]),
    ]


def confusion(tf, t):
    t.skip_names()
    labels, guesses, x = t.feed([1, 2, 2]), t.feed([[2], [2], [0]]), t.feed([-1.0, 1.5, 2.0, 15.0])
    return [
        [
            tf.confusion_matrix(labels, guesses),
            t.run(tf.confusion_matrix(labels, labels, 4, tf.float32, weights=x[:3])),
        ],
        [
            t.raises(lambda: t.run(tf.confusion_matrix(labels, labels, 2))),
            t.raises(lambda: t.run(tf.bincount(-labels))),
        ],
        t.run(tf.histogram_fixed_width_bins(x, [0.0, 5.0], 5)),
    ]


def numeric_checks(tf, t):
    x = t.feed([1.0, 2.0])
    tf.log(x)
    checks = tf.add_check_numerics_ops()
    return t.run(checks), t.raises(lambda: t.run(checks, {x: [0.0, 1.0]})), tf.verify_tensor_all_finite(x, "x")


def positions_pass_over_nan(tf, t):
    nan, inf = np.nan, np.inf
    rows = [[1, nan, 3], [nan, 2, 1], [nan, nan, nan], [nan, -inf, -inf], [nan, inf, inf], [3, 1, nan]]
    found = [tf.nn.top_k(t.feed(rows[:2]), 1).indices]
    for x in (t.feed(rows), t.feed(rows, np.float64), t.feed(rows, np.float16), t.feed(np.tile(rows, 13), np.float32)):
        found += [find(x, axis) for find in (tf.argmax, tf.argmin) for axis in (0, 1)]
    return found


def complex_second_derivatives(tf, t):
    t.skip_names()
    x, first, second = (t.feed(np.complex128([each, 0.2 - 0.4j])) for each in (0.5 + 0.3j, 1 + 2j, 2 - 1j))
    functions = (tf.reciprocal, tf.rsqrt, tf.sigmoid, tf.sqrt, tf.tanh, tf.exp, tf.log, tf.square, tf.sin, tf.tan)
    found = [tf.gradients(tf.gradients(f(x), x, first), [x, first], second) for f in functions]
    return found, [getattr(tf.raw_ops, f"{name}Grad")(y=x, dy=first) for name in ("Tanh", "Sigmoid", "Sqrt", "Rsqrt")]
