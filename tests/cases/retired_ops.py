import numpy as np


def _old(tf, op_type, inputs, count=1, **attrs):
    """Runs an op in a graph of the first release, where TensorFlow still takes it."""
    with tf.Graph().as_default() as graph:
        names = [tf.constant(each).op.name for each in inputs]
    graph_def = graph.as_graph_def()
    graph_def.versions.producer = 1
    node = graph_def.node.add(name="old", op=op_type, input=names)
    if "FFT" not in op_type:
        node.attr["T"].type = tf.as_dtype(inputs[0].dtype).as_datatype_enum
    for name, value in attrs.items():
        setattr(node.attr[name], {bool: "b", int: "i", float: "f"}[type(value)], value)
    with tf.Graph().as_default(), tf.Session() as session:
        fetches = tf.import_graph_def(graph_def, return_elements=["old:%d" % index for index in range(count)])
        return [session.run(fetches) for _ in range(1 + (op_type == "RandomCrop") * 3)]


def stacks_of_matrices(tf, t):
    a, rhs = t.random.randn(2, 3, 3), t.random.randn(2, 3, 2)
    positive = a @ a.swapaxes(1, 2) + np.eye(3)
    alone = ("Cholesky", "MatrixDeterminant", "MatrixInverse", "MatrixDiag", "MatrixDiagPart")
    return (
        [_old(tf, "Batch" + name, [positive]) for name in alone],
        [_old(tf, "Batch" + name, [positive, rhs]) for name in ("MatrixSolve", "MatrixTriangularSolve")],
        _old(tf, "BatchMatrixSolveLs", [a, rhs, np.float64(0.1)]),
        _old(tf, "BatchMatrixSetDiag", [a, rhs[..., 0]]),
        _old(tf, "BatchMatrixBandPart", [a, np.int64(1), np.int64(0)]),
        _old(tf, "BatchCholeskyGrad", [np.linalg.cholesky(positive), a]),
        [np.abs(_old(tf, name, [positive])) for name in ("BatchSelfAdjointEig", "BatchSelfAdjointEigV2", "BatchSvd")],
    )


def cropping_and_normalizing(tf, t):
    image, x = np.arange(42, dtype=np.uint8).reshape(6, 7, 1), t.random.rand(2, 2, 2, 2, 3).astype(np.float32)
    statistics = list(t.random.rand(3, 3).astype(np.float32))
    return [_old(tf, "RandomCrop", [image, np.int64(size)], seed=3, seed2=4) for size in ([2, 2], [1, 7])], [
        _old(
            tf,
            "BatchNormWithGlobalNormalizationGrad",
            [x[0], *statistics, x[1]],
            5,
            variance_epsilon=0.1,
            scale_after_normalization=scaled,
        )
        for scaled in (False, True)
    ]
