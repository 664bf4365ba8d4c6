"""Diagonals, solvers, factorizations, linear operators and Fourier transforms."""

import numpy as np


def _with_gradients(t, ys, xs):
    return [[y, t.gradients(y, xs)] for y in ys]


def _positive_definite(t, shape="static"):
    root = t.random.uniform(-1, 1, (2, 3, 3))
    return t.feed(root @ root.transpose(0, 2, 1) + np.eye(3), shape=shape)


def diagonals(tf, t):
    wide, square, v = t.uniform(2, 2, 3, shape=[None, 2, 3]), t.uniform(2, 2), t.uniform(2, 2)
    ys = [tf.diag(v[0]), tf.diag(v), tf.diag_part(square), tf.matrix_diag(v), tf.matrix_diag_part(wide), tf.trace(wide)]
    ys += [tf.matrix_set_diag(wide, v), tf.linalg.adjoint(wide)]
    ys += [tf.matrix_band_part(wide, *band) for band in ((-1, 0), (0, -1), (0, 1))]
    return tf.matrix_diag(v > 0), _with_gradients(t, ys, [wide, square, v])


def bands(tf, t):
    x, ops = t.uniform(3, 4), tf.raw_ops
    band = ops.MatrixDiagPartV2(input=x, k=[-1, 1], padding_value=9)
    return [
        band,
        ops.MatrixDiagPartV2(input=x, k=2, padding_value=0),
        ops.MatrixDiagV2(diagonal=band, k=[-1, 1], num_rows=3, num_cols=4, padding_value=7),
        ops.MatrixDiagV2(diagonal=x[0], k=-1, num_rows=-1, num_cols=-1, padding_value=0),
        ops.MatrixSetDiagV2(input=x * 2, diagonal=band, k=[-1, 1]),
    ]


def solvers(tf, t):
    a, b, skew = _positive_definite(t), t.uniform(2, 3, 1, dtype=np.float64), t.uniform(3, 3, dtype=np.float64)
    m = a + skew
    ys = [tf.matrix_determinant(m), tf.cholesky(a), tf.linalg.logdet(a), tf.cholesky_solve(tf.cholesky(a), b)]
    for adjoint in (False, True):
        ys += [tf.matrix_solve(m, b, adjoint)]
        ys += [tf.matrix_triangular_solve(m, b, lower, adjoint) for lower in (False, True)]
    ys += [tf.matrix_inverse(m), tf.linalg.sqrtm(m)]
    return tf.matrix_inverse(m, True), tf.linalg.slogdet(-m), tf.linalg.lu(skew), _with_gradients(t, ys, [a, b])


def least_squares(tf, t):
    t.skip_names()
    tall, b = t.uniform(3, 2, dtype=np.float64), t.uniform(3, 1, dtype=np.float64)
    wide, anything = tf.transpose(tall), t.uniform(3, 2, dtype=np.float64, shape=[None, 2])
    ys = [tf.matrix_solve_ls(tall, b), tf.matrix_solve_ls(wide, b[:2], 0.5), tf.linalg.pinv(tall)]
    plain = [tf.matrix_solve_ls(wide, b[:2], fast=False), tf.matrix_solve_ls(anything, b), tf.linalg.expm(tall[:2])]
    plain += [tf.raw_ops.MatrixSolveLs(matrix=tall, rhs=b, l2_regularizer=0.5), tf.linalg.matrix_rank(tall @ wide)]
    return t.run([plain, tf.linalg.logm(tf.cast(wide @ tall, tf.complex128)), _with_gradients(t, ys, [tall])])


def factorizations(tf, t):
    """The sign of an eigenvector or singular vector is arbitrary, so they are squared."""
    a, tall = _positive_definite(t, [None, 3, 3]), t.uniform(3, 2, dtype=np.float64)
    (values, vectors), (q, r) = tf.self_adjoint_eig(a), tf.qr(tall)
    ys = [values, vectors**2, tf.self_adjoint_eigvals(a), q, r, tf.svd(tall, compute_uv=False)]
    ys += [part**2 for matrix in (tall, tf.transpose(tall)) for part in tf.svd(matrix)]
    return tf.qr(tall, True), tf.svd(tall, True)[1] ** 2, _with_gradients(t, ys, [a, tall])


def singular_matrices(tf, t):
    t.skip_names()
    zeros, wide = t.feed(np.zeros([2, 2], np.float32)), t.uniform(2, 3)
    functions = [
        tf.matrix_inverse,
        tf.cholesky,
        lambda x: tf.matrix_solve(x, x),
        lambda x: tf.matrix_triangular_solve(x, x),
    ]
    return [t.raises(lambda f=f, x=x: t.run(f(x))) for f in functions for x in (zeros, wide)], tf.linalg.det(zeros)


def norms(tf, t):
    x = t.uniform(2, 3, 2)
    ys = [tf.norm(x, order, axis) for order in ("euclidean", 1, np.inf) for axis in (None, 1, [2, 0])]
    ys += [tf.norm(x, 3, -1, keep_dims=True), tf.norm(x, "fro", (0, 1)), *tf.linalg.normalize(x, axis=1)]
    mistakes = [t.raises(lambda: tf.norm(x, "fro")), t.raises(lambda: tf.norm(x, axis=[1, 1]))]
    return mistakes, _with_gradients(t, ys, [x])


def spectral_norm(tf, t):
    t.skip_names()
    return t.run(tf.norm(t.uniform(2, 3, 2), 2, [-1, 0]))


def linear_operators(tf, t):
    t.skip_names()
    m, x, linalg = tf.to_float(_positive_definite(t)), t.uniform(3, 3), tf.linalg
    operators = [
        linalg.LinearOperatorFullMatrix(m),
        linalg.LinearOperatorLowerTriangular(m),
        linalg.LinearOperatorDiag(m[:, 0]),
    ]
    operators += [linalg.LinearOperatorIdentity(3, [2]), linalg.LinearOperatorScaledIdentity(3, m[:, 0, 0])]
    found = []
    for each in operators:
        found += [str(each.shape), str(each.batch_shape), each.is_square, isinstance(each, linalg.LinearOperator)]
        results = [each.to_dense(), each.matmul(x, True), each.solve(x, adjoint_arg=True), each.matvec(x[0])]
        results += [each.solvevec(x[0], True), each.determinant(), each.log_abs_determinant(), each.trace()]
        found += t.run([*results, each.diag_part(), each.shape_tensor(), each.add_to_tensor(m)[0, 0]])
    return found


def fourier(tf, t):
    x, y = t.uniform(2, 2, 4), t.uniform(2, 2, 4)
    z = tf.complex(x, y)
    ys = [getattr(tf.signal, name + rank)(z) for name in ("fft", "ifft") for rank in ("", "2d", "3d")]
    return _with_gradients(t, [tf.real(each) * tf.imag(each) for each in ys], [x])


def real_fourier(tf, t):
    t.skip_names()
    x, s = t.uniform(2, 2, 5), tf.signal
    z = tf.complex(x, x * x)
    ys = [tf.abs(each) for each in (s.rfft(x), s.rfft(x, [8]), s.rfft2d(x))] + [
        s.irfft(z),
        s.irfft2d(z),
        s.irfft(z, [9]),
    ]
    plain = [s.rfft(x, [4]), s.rfft3d(x), s.irfft3d(z), s.irfft(z, [12]), s.fftshift(x), s.ifftshift(x, 2)]
    cosines = [
        s.dct(x[0], 1),
        s.dct(x[0], n=3),
        s.idct(x[0], n=7),
        s.dct(x[0], norm="ortho"),
        s.idct(x[0], norm="ortho"),
    ]
    return plain, t.run(cosines), _with_gradients(t, ys, [x])


def spectrograms(tf, t):
    t.skip_names()
    x, s = t.uniform(2, 11, shape=[None, 11]), tf.contrib.signal
    windows = [s.hann_window(4), s.hann_window(5), s.hamming_window(4, False), s.hann_window(1)]
    frames = [s.frame(x, 4, 3), s.frame(x, 4, 3, True, 7), s.frame(x[:, :2], 2, 1, axis=0), s.frame(x, 12, 1)]
    spectra = s.stft(x, 6, 2)
    restored = [s.inverse_stft(spectra, 6, 2, window_fn=s.inverse_stft_window_fn(2)), s.inverse_stft(spectra, 9, 4, 8)]
    mels = s.linear_to_mel_weight_matrix(3, 5)
    features = s.mfccs_from_log_mel_spectrograms(tf.log(tf.tensordot(tf.abs(spectra), mels, 1)))
    moving = s.stft(x, t.feed(4), t.feed(3), pad_end=True)
    others = t.run([windows, restored, mels, features, moving, s.overlap_and_add(frames[0], 2)])
    return frames, spectra, others, t.gradients(features, x)
