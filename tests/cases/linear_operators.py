"""Every kind of linear operator, on batches."""

import numpy as np


def _values(t, *shape):
    return t.random.uniform(-1, 1, shape).astype(np.float32)


def _everything(tf, t, operator, invertible=True):
    x = _values(t, 2, 1, operator.domain_dimension.value, 2).astype(operator.dtype.as_numpy_dtype)
    y = _values(t, 2, operator.range_dimension.value).astype(operator.dtype.as_numpy_dtype)
    results = [operator.to_dense(), operator.matmul(x), operator.matmul(y, True, True), operator.shape_tensor()]
    results += [operator.diag_part(), operator.H.to_dense()]
    if invertible:
        results += [operator.solve(x), operator.solve(y, True, True), operator.trace(), operator.determinant()]
        results += [operator.log_abs_determinant(), operator.inverse().to_dense(), operator.matmul(operator).to_dense()]
    hints = [operator.is_non_singular, operator.is_self_adjoint, operator.is_positive_definite, operator.is_square]
    return operator.name, str(hints), operator.shape.as_list(), t.run([tf.identity(each) for each in results])


def _full(tf, t, *shape):
    return tf.linalg.LinearOperatorFullMatrix(_values(t, *shape) / 4 + np.eye(*shape[-2:], dtype=np.float32))


def _diagonal(tf, t, *shape):
    return tf.linalg.LinearOperatorDiag(_values(t, *shape) / 4 + 1)


def entries(tf, t):
    t.skip_names()
    kinds = tf.linalg
    operators = [
        _full(tf, t, 2, 3, 3),
        kinds.LinearOperatorLowerTriangular(_values(t, 3, 3) + 2),
        kinds.LinearOperatorToeplitz([3.0, 1.0, 0.5], [3.0, -1.0, 0.25]),
        kinds.LinearOperatorHouseholder(_values(t, 2, 3)),
        _diagonal(tf, t, 2, 3),
        kinds.LinearOperatorIdentity(3, [2]),
        kinds.LinearOperatorScaledIdentity(2, [2.0, -1.5]),
    ]
    zeros = kinds.LinearOperatorZeros(2, 3, [2], is_square=False, is_self_adjoint=False)
    return [_everything(tf, t, each) for each in operators], _everything(tf, t, zeros, invertible=False)


def circulant(tf, t):
    t.skip_names()
    spectrum = (_values(t, 2, 2, 3) / 4 + 1 + 0.2j * _values(t, 2, 2, 3)).astype(np.complex64)
    line, image = tf.linalg.LinearOperatorCirculant(spectrum[0]), tf.linalg.LinearOperatorCirculant2D(spectrum)
    return _everything(tf, t, line), _everything(tf, t, image), t.run(tf.identity(image.convolution_kernel()))


def compound(tf, t):
    t.skip_names()
    kinds, parts = tf.linalg, [_full(tf, t, 2, 2, 2), _diagonal(tf, t, 3)]
    u, v = _values(t, 3, 2) / 2, _values(t, 3, 2) / 2
    operators = [
        kinds.LinearOperatorAdjoint(parts[0]),
        kinds.LinearOperatorInversion(parts[0]),
        kinds.LinearOperatorComposition([parts[0], _diagonal(tf, t, 2)]),
        kinds.LinearOperatorBlockDiag(parts),
        kinds.LinearOperatorKronecker(parts),
        kinds.LinearOperatorLowRankUpdate(parts[1], u, [0.5, 0.25], v),
    ]
    wide = kinds.LinearOperatorComposition([_full(tf, t, 2, 4), _full(tf, t, 4, 3)])
    return [_everything(tf, t, each) for each in operators], _everything(tf, t, wide, invertible=False)


def refusals(tf, t):
    t.skip_names()
    kinds = tf.linalg
    return [
        t.raises(lambda: kinds.LinearOperatorDiag([1.0], is_self_adjoint=False)),
        t.raises(lambda: kinds.LinearOperatorFullMatrix([[1.0]], is_positive_definite=True, is_non_singular=False)),
        t.raises(lambda: kinds.LinearOperatorFullMatrix([[1.0]]).cholesky()),
        t.raises(lambda: kinds.LinearOperatorFullMatrix([[1.0, 2.0]]).determinant()),
        t.raises(lambda: kinds.LinearOperatorIdentity(-1)),
        t.raises(lambda: kinds.LinearOperatorIdentity(2).matmul(np.ones([3, 1], np.float32))),
        t.raises(lambda: t.run(kinds.LinearOperatorDiag([1.0, 0.0]).assert_non_singular())),
    ]


def tridiagonal(tf, t):
    t.skip_names()
    matrix, x = t.uniform(2, 4, 4) + 3 * np.eye(4, dtype=np.float32), t.uniform(2, 4, 3)
    compact = t.uniform(2, 3, 4) + np.float32([[0], [3], [0]])
    solved, product = tf.linalg.tridiagonal_solve(compact, x), tf.linalg.tridiagonal_matmul(matrix, x, "matrix")
    parts = [compact[:, 0, :-1], compact[:, 1], compact[:, 2, 1:]]
    return [
        [solved, t.gradients(solved, [compact, x]), product, t.gradients(product, [x])],
        [tf.linalg.tridiagonal_solve(parts, x[..., 0], "sequence"), tf.linalg.tridiagonal_solve(matrix, x, "matrix")],
        t.raises(lambda: t.run(tf.linalg.tridiagonal_solve(tf.zeros([3, 2]), tf.ones([2])))),
    ]
