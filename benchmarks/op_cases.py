"""One small graph for each op type that real programs compute with. `ops.py` times them.

Inputs are fed, so that nothing is folded away. Ops that only name, route, hold or save tensors have no case, and nor do
those of eight-bit models, which Stillflow does not run.
"""

import base64
from functools import partial

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
raw = tf.raw_ops
RANDOM = np.random.RandomState(0)
FEEDS = {}
MATRIX, MAPS, PHOTO = (512, 1024), (16, 32, 32, 32), (300, 300, 3)
ONES, HALVING = [1, 1, 1, 1], [1, 2, 2, 1]


def fed(array):
    placeholder = tf.placeholder(tf.as_dtype(array.dtype), array.shape)
    FEEDS[placeholder] = array
    return placeholder


def floats(*shape):
    return fed(RANDOM.uniform(0.1, 1, shape or MATRIX).astype(np.float32))


def ints(limit, *shape, dtype=np.int32):
    return fed(RANDOM.randint(0, limit, shape or MATRIX).astype(dtype))


def flags(*shape):
    return fed(RANDOM.rand(*(shape or MATRIX)) < 0.5)


def sorted_ids(limit, count):
    return fed(np.sort(RANDOM.randint(0, limit, count)).astype(np.int32))


def copies(count, data):
    return fed(np.array([data] * count, object))


def words(count, form="w%d"):
    return fed(np.array([(form % RANDOM.randint(9999)).encode() for _ in range(count)], object))


def computed(build):
    """The value of a graph of its own, such as a file's bytes."""
    with tf.Graph().as_default(), tf.Session() as session:
        return session.run(build())


def variable(*shape, **options):
    return tf.Variable(RANDOM.rand(*(shape or MATRIX)).astype(np.float32), **options)


def sparse(rows=2000, columns=500, values=floats):
    places = np.argwhere(RANDOM.rand(rows, columns) < 0.02)
    return tf.SparseTensor(fed(places), values(len(places)), [rows, columns])


def labels():
    return tf.SparseTensor(np.argwhere(np.ones((32, 30))), ints(27, 960), [32, 30])


def boxes(count):
    corners = RANDOM.rand(count, 2) * 0.8
    return fed(np.hstack([corners, corners + RANDOM.rand(count, 2) * 0.2]).astype(np.float32))


def positive_matrices(count, n):
    return fed(np.stack([np.cov(RANDOM.randn(n, 3 * n)) for _ in range(count)]).astype(np.float32))


def gradient(function, *shape):
    x = floats(*shape)
    y = function(x)
    return tf.convert_to_tensor(tf.gradients(y, x, floats(*y.shape.as_list()))[0])


def update(optimizer, **options):
    return optimizer(0.01).apply_gradients([(floats(), variable(**options))])


def example():
    lists = {
        "x": tf.train.Feature(float_list=tf.train.FloatList(value=[0.5] * 64)),
        "ids": tf.train.Feature(int64_list=tf.train.Int64List(value=range(0, 3000, 100))),
    }
    return tf.train.Example(features=tf.train.Features(feature=lists)).SerializeToString()


def features():
    return {"x": tf.FixedLenFeature([64], tf.float32), "ids": tf.VarLenFeature(tf.int64)}


def vocabulary():
    entries = tf.lookup.KeyValueTensorInitializer([f"w{n}" for n in range(5000)], np.arange(5000))
    return tf.lookup.StaticHashTable(entries, -1)


def jpeg():
    blotches = np.kron(RANDOM.randint(0, 256, (30, 30, 3)), np.ones((10, 10, 1))).astype(np.uint8)
    return copies(1, computed(lambda: tf.image.encode_jpeg(blotches)))[0]


def wav():
    sound = RANDOM.rand(16000, 1).astype(np.float32)
    return copies(1, computed(lambda: tf.audio.encode_wav(sound, 16000)))[0]


def lstm_cell():
    peepholes = {name: floats(256) for name in ("wci", "wcf", "wco")}
    state = {name: floats(64, 256) for name in ("x", "cs_prev", "h_prev")}
    return raw.LSTMBlockCell(**state, w=variable(512, 1024), b=floats(1024), **peepholes)[-1]


def through_queue(queue):
    with tf.control_dependencies([queue.enqueue_many([floats(128, 784)])]):
        return queue.dequeue_many(128)


def sampled_loss():
    classes = ints(20000, 128, 1, dtype=np.int64)
    return tf.nn.sampled_softmax_loss(variable(20000, 128), variable(20000), classes, floats(128, 128), 64, 20000)


def elementwise(name, operand, count):
    return getattr(raw, name)(**{key: operand() for key in "xy"[:count]})


def reduction(name, operand):
    return getattr(raw, name)(input=operand(), axis=1)


def each_of(names, build, *arguments):
    return {name: partial(build, name, *arguments) for name in names.split()}


def convolution(x, filters):
    return tf.nn.conv2d(x, filters, ONES, "SAME")


def depthwise(x, filters):
    return tf.nn.depthwise_conv2d(x, filters, ONES, "SAME")


max_pool = partial(tf.nn.max_pool, ksize=HALVING, strides=HALVING, padding="SAME")
avg_pool = partial(tf.nn.avg_pool, ksize=HALVING, strides=HALVING, padding="SAME")
EDGES, BLOCKS = np.linspace(0, 1, 32, dtype=np.float32), ([2, 2], [[0, 0], [0, 0]])

CASES = {
    # Arithmetic
    **each_of("Abs Exp Floor IsFinite IsNan Log Log1p Neg Reciprocal Rsqrt Sigmoid Sign", elementwise, floats, 1),
    **each_of("Sqrt Square Tanh ZerosLike", elementwise, floats, 1),
    **each_of("Add AddV2 Div DivNoNan FloorDiv FloorMod Maximum Minimum Mod Mul Pow RealDiv", elementwise, floats, 2),
    **each_of("SquaredDifference Sub Equal Greater GreaterEqual Less LessEqual NotEqual", elementwise, floats, 2),
    **each_of("LogicalAnd LogicalOr", elementwise, flags, 2),
    **each_of("LogicalNot", elementwise, flags, 1),
    **each_of("Max Mean Min Prod Sum", reduction, floats),
    **each_of("All", reduction, flags),
    "AddN": lambda: tf.add_n([floats() for _ in range(4)]),
    "ArgMax": lambda: tf.argmax(floats(), 1),
    "ArgMin": lambda: tf.argmin(floats(), 1),
    "Bincount": lambda: tf.bincount(ints(1000, 100000)),
    "BoostedTreesBucketize": lambda: raw.BoostedTreesBucketize(
        float_values=[floats(50000)], bucket_boundaries=[fed(EDGES)]
    ),
    "Bucketize": lambda: raw.Bucketize(input=floats(50000), boundaries=EDGES.tolist()),
    "Cast": lambda: tf.cast(ints(256, dtype=np.uint8), tf.float32),
    "Cumsum": lambda: tf.cumsum(floats(), 1),
    "Select": lambda: tf.where(flags(), floats(), floats()),
    "SelectV2": lambda: tf.where_v2(flags(), floats(), 0.0),
    "TopKV2": lambda: tf.nn.top_k(floats(128, 10000), 10),
    "TopKV2/sort": lambda: tf.sort(floats(256, 1000)),
    # Making and moving elements
    "BatchToSpaceND": lambda: tf.batch_to_space_nd(floats(*MAPS), *BLOCKS),
    "ConcatV2": lambda: tf.concat([floats(), floats()], 1),
    "DepthToSpace": lambda: tf.depth_to_space(floats(*MAPS), 2),
    "DynamicPartition": lambda: tf.dynamic_partition(floats(20000, 32), ints(4, 20000), 4),
    "DynamicStitch": lambda: tf.dynamic_stitch([ints(20000, 10000) for _ in "ab"], [floats(10000, 32) for _ in "ab"]),
    "Fill": lambda: tf.fill(MATRIX, floats(1)[0]),
    "GatherNd": lambda: tf.gather_nd(floats(), ints(512, 50000, 2)),
    "GatherV2": lambda: tf.gather(floats(20000, 64), ints(20000, 8192)),
    "InvertPermutation": lambda: tf.invert_permutation(fed(RANDOM.permutation(50000))),
    "LinSpace": lambda: tf.linspace(0.0, floats(1)[0], 50000),
    "OneHot": lambda: tf.one_hot(ints(1000, 512), 1000),
    "Pack": lambda: tf.stack([floats(64, 256) for _ in range(32)], 1),
    "Pad": lambda: tf.pad(floats(*MAPS), [[0, 0], [1, 1], [1, 1], [0, 0]]),
    "Range": lambda: tf.range(ints(1, 1)[0], 50000),
    "ResourceGather": lambda: tf.gather(variable(20000, 64, use_resource=True), ints(20000, 8192)),
    "ReverseV2": lambda: tf.reverse(floats(*PHOTO), [1]),
    "ScatterNd": lambda: tf.scatter_nd(ints(300, 20000, 2), floats(20000, 8), [300, 300, 8]),
    "Slice": lambda: tf.slice(floats(), [0, 100], [-1, 512]),
    "SpaceToBatchND": lambda: tf.space_to_batch_nd(floats(*MAPS), *BLOCKS),
    "SpaceToDepth": lambda: tf.space_to_depth(floats(*MAPS), 2),
    "Split": lambda: tf.split(floats(), 4, 1),
    "StridedSlice": lambda: floats()[:, ::2],
    "StridedSliceGrad": lambda: gradient(lambda x: x[:, 1:]),
    "TensorArrayConcatV3": lambda: tf.TensorArray(tf.float32, 100).unstack(floats(100, 32, 128)).concat(),
    "TensorArrayScatterV3+WriteV3+ReadV3+GatherV3": lambda: tf.scan(tf.add, floats(100, 32, 128)),
    "Tile": lambda: tf.tile(floats(512, 64), [1, 16]),
    "Transpose": lambda: tf.transpose(floats(*MAPS), [0, 3, 1, 2]),
    "Unique": lambda: tf.unique(ints(5000, 50000)),
    "Unpack": lambda: tf.unstack(floats(64, 32, 256), axis=1),
    "Where": lambda: tf.where(flags()),
    "FIFOQueueV2": lambda: through_queue(tf.FIFOQueue(500, tf.float32, [[784]])),
    "RandomShuffleQueueV2": lambda: through_queue(tf.RandomShuffleQueue(500, 0, tf.float32, [[784]])),
    # Layers
    "AvgPool": lambda: avg_pool(floats(*MAPS)),
    "AvgPoolGrad": lambda: gradient(avg_pool, *MAPS),
    "BatchMatMulV2": lambda: tf.matmul(floats(64, 64, 64), floats(64, 64, 64)),
    "BiasAdd": lambda: tf.nn.bias_add(floats(*MAPS), floats(32)),
    "BiasAddGrad": lambda: raw.BiasAddGrad(out_backprop=floats(*MAPS)),
    "Conv2D": lambda: convolution(floats(*MAPS), floats(3, 3, 32, 32)),
    "Conv2DBackpropFilter": lambda: gradient(partial(convolution, floats(*MAPS)), 3, 3, 32, 32),
    "Conv2DBackpropInput": lambda: gradient(partial(convolution, filters=floats(3, 3, 32, 32)), *MAPS),
    "DepthwiseConv2dNative": lambda: depthwise(floats(*MAPS), floats(3, 3, 32, 1)),
    "DepthwiseConv2dNativeBackpropFilter": lambda: gradient(partial(depthwise, floats(*MAPS)), 3, 3, 32, 1),
    "DepthwiseConv2dNativeBackpropInput": lambda: gradient(partial(depthwise, filters=floats(3, 3, 32, 1)), *MAPS),
    "FusedBatchNormV3": lambda: tf.nn.fused_batch_norm(floats(*MAPS), floats(32), floats(32)),
    "L2Loss": lambda: tf.nn.l2_loss(floats()),
    "LSTMBlockCell": lstm_cell,
    "LogSoftmax": lambda: tf.nn.log_softmax(floats()),
    "MatMul": lambda: tf.matmul(floats(128, 512), floats()),
    "MaxPool": lambda: max_pool(floats(*MAPS)),
    "MaxPoolGrad": lambda: gradient(max_pool, *MAPS),
    "Relu": lambda: tf.nn.relu(floats()),
    "Relu6": lambda: tf.nn.relu6(floats()),
    "ReluGrad": lambda: raw.ReluGrad(gradients=floats(), features=floats()),
    **each_of("RsqrtGrad SigmoidGrad TanhGrad", lambda name: getattr(raw, name)(y=floats(), dy=floats())),
    "Softmax": lambda: tf.nn.softmax(floats()),
    "SoftmaxCrossEntropyWithLogits": lambda: raw.SoftmaxCrossEntropyWithLogits(features=floats(), labels=floats()),
    "Softplus": lambda: tf.nn.softplus(floats()),
    "SparseSoftmaxCrossEntropyWithLogits": lambda: raw.SparseSoftmaxCrossEntropyWithLogits(
        features=floats(), labels=ints(1024, 512)
    ),
    # Variables
    "ApplyAdagrad": lambda: update(tf.train.AdagradOptimizer),
    "ApplyAdam": lambda: update(tf.train.AdamOptimizer),
    "ApplyGradientDescent": lambda: update(tf.train.GradientDescentOptimizer),
    "ApplyMomentum": lambda: update(partial(tf.train.MomentumOptimizer, momentum=0.9)),
    "ApplyRMSProp": lambda: update(tf.train.RMSPropOptimizer),
    "Assign": lambda: tf.assign(variable(), floats()).op,
    "AssignAdd": lambda: tf.assign_add(variable(), floats()).op,
    "AssignAddVariableOp": lambda: variable(use_resource=True).assign_add(floats(), read_value=False),
    "AssignSub": lambda: tf.assign_sub(variable(), floats()).op,
    "AssignSubVariableOp": lambda: variable(use_resource=True).assign_sub(floats(), read_value=False),
    "ResourceApplyGradientDescent": lambda: update(tf.train.GradientDescentOptimizer, use_resource=True),
    "ScatterAdd": lambda: tf.scatter_add(variable(20000, 64), ints(20000, 4096), floats(4096, 64)).op,
    "ScatterSub": lambda: tf.scatter_sub(variable(20000, 64), ints(20000, 4096), floats(4096, 64)).op,
    # Sparse tensors and segments
    "DenseToDenseSetOperation": lambda: tf.sets.intersection(ints(100, 512, 10), ints(100, 512, 10)),
    "SegmentMax": lambda: tf.segment_max(floats(20000, 32), sorted_ids(1000, 20000)),
    "SegmentMean": lambda: tf.segment_mean(floats(20000, 32), sorted_ids(1000, 20000)),
    "SparseDenseCwiseMul": lambda: (sparse() * floats(2000, 1)).values,
    "SparseFillEmptyRows": lambda: tf.sparse.fill_empty_rows(sparse(10000, 100), 0.0),
    "SparseReduceSum": lambda: tf.sparse.reduce_sum(sparse(), 1),
    "SparseReshape": lambda: tf.sparse.reshape(sparse(), [-1, 10, 50]),
    "SparseSegmentMean": lambda: tf.sparse.segment_mean(floats(5000, 32), ints(5000, 20000), sorted_ids(1000, 20000)),
    "SparseSegmentSum": lambda: tf.sparse.segment_sum(floats(5000, 32), ints(5000, 20000), sorted_ids(1000, 20000)),
    "SparseSoftmax": lambda: tf.sparse.softmax(sparse()).values,
    "SparseTensorDenseMatMul": lambda: tf.sparse.sparse_dense_matmul(sparse(), floats(500, 64)),
    "SparseToDense": lambda: tf.sparse.to_dense(sparse()),
    "UnsortedSegmentSum": lambda: tf.unsorted_segment_sum(floats(20000, 32), ints(1000, 20000), 1000),
    # Random numbers
    "LogUniformCandidateSampler": lambda: tf.random.log_uniform_candidate_sampler(
        ints(50000, 128, 1, dtype=np.int64), 1, 1024, True, 50000
    ),
    "LogUniformCandidateSampler/loss": sampled_loss,
    "Multinomial": lambda: tf.multinomial(floats(64, 5000), 1),
    "RandomGamma": lambda: tf.random_gamma([50000], 2.5),
    "RandomPoissonV2": lambda: tf.random_poisson([3.0, 30.0], [25000]),
    "RandomShuffle": lambda: tf.random_shuffle(floats(20000, 8)),
    "RandomStandardNormal": lambda: tf.random_normal(MATRIX),
    "RandomUniform": lambda: tf.random_uniform(MATRIX),
    "TruncatedNormal": lambda: tf.truncated_normal(MATRIX),
    # Matrices and sequences
    "CTCBeamSearchDecoder": lambda: tf.nn.ctc_beam_search_decoder(floats(60, 2, 29) * 8, [60] * 2, 20),
    "CTCGreedyDecoder": lambda: tf.nn.ctc_greedy_decoder(floats(150, 32, 29), [150] * 32),
    "CTCLoss": lambda: tf.nn.ctc_loss(labels(), floats(150, 32, 29), [150] * 32),
    "Cholesky": lambda: tf.cholesky(positive_matrices(500, 12)),
    "EditDistance": lambda: tf.edit_distance(labels(), labels()),
    "MatrixDeterminant": lambda: tf.matrix_determinant(positive_matrices(500, 12)),
    "MatrixInverse": lambda: tf.matrix_inverse(positive_matrices(500, 12)),
    "MatrixSolve": lambda: tf.matrix_solve(positive_matrices(500, 12), floats(500, 12, 4)),
    "MatrixTriangularSolve": lambda: tf.matrix_triangular_solve(positive_matrices(500, 12), floats(500, 12, 4)),
    # Images and sound
    "AdjustContrastv2": lambda: tf.image.adjust_contrast(floats(*PHOTO), 1.1),
    "AdjustHue": lambda: tf.image.adjust_hue(floats(*PHOTO), 0.1),
    "AdjustSaturation": lambda: tf.image.adjust_saturation(floats(*PHOTO), 0.9),
    "AudioSpectrogram": lambda: raw.AudioSpectrogram(input=floats(16000, 1), window_size=480, stride=160),
    "CropAndResize": lambda: tf.image.crop_and_resize(floats(1, 40, 60, 128), boxes(100), [0] * 100, [14, 14]),
    "DecodeJpeg": lambda: tf.image.decode_jpeg(jpeg(), 3),
    "DecodeWav": lambda: tf.audio.decode_wav(wav()),
    "HSVToRGB": lambda: tf.image.hsv_to_rgb(floats(*PHOTO)),
    "Mfcc": lambda: raw.Mfcc(spectrogram=floats(1, 98, 257), sample_rate=16000),
    "NonMaxSuppressionV3": lambda: tf.image.non_max_suppression(boxes(6000), floats(6000), 300, 0.7),
    "RGBToHSV": lambda: tf.image.rgb_to_hsv(floats(*PHOTO)),
    "ResizeArea": lambda: tf.image.resize_area(floats(1, *PHOTO), [224, 224]),
    "ResizeBicubic": lambda: tf.image.resize_bicubic(floats(1, *PHOTO), [224, 224]),
    "ResizeBilinear": lambda: tf.image.resize_bilinear(floats(1, *PHOTO), [224, 224]),
    "ResizeNearestNeighbor": lambda: tf.image.resize_nearest_neighbor(floats(*MAPS), [64, 64]),
    # Text, records and summaries
    "AsString": lambda: tf.as_string(ints(100000, 10000)),
    "DecodeBase64": lambda: tf.decode_base64(copies(128, base64.urlsafe_b64encode(RANDOM.bytes(3000)))),
    "DecodeCSV": lambda: tf.decode_csv(words(1000, "1,2.5,3,4,5,6,7,8,9,%d"), [[0.0]] * 10),
    "DecodeRaw": lambda: tf.decode_raw(copies(128, RANDOM.bytes(3072)), tf.uint8),
    "HistogramSummary": lambda: tf.summary.histogram("h", floats()),
    "ImageSummary": lambda: tf.summary.image("i", floats(3, 64, 64, 3)),
    "LookupTableFindV2": lambda: vocabulary().lookup(words(10000)),
    "ParseExample": lambda: tf.parse_example(copies(512, example()), features()),
    "ParseSingleExample": lambda: tf.parse_single_example(copies(1, example())[0], features()),
    "ReduceJoin": lambda: tf.reduce_join(tf.reshape(words(10000), [-1, 20]), 1, separator=" "),
    "ScalarSummary+MergeSummary": lambda: tf.summary.merge([tf.summary.scalar("s", x) for x in tf.unstack(floats(20))]),
    "StaticRegexFullMatch": lambda: tf.strings.regex_full_match(words(10000), "w[0-4]+"),
    "StringJoin": lambda: tf.string_join([words(10000), words(10000)], "_"),
    "StringNGrams": lambda: raw.StringNGrams(
        data=words(10000),
        data_splits=np.arange(0, 10001, 20),
        separator=" ",
        ngram_widths=[2],
        left_pad="",
        right_pad="",
        pad_width=0,
        preserve_short_sequences=False,
    ),
    "StringSplit": lambda: raw.StringSplit(input=words(2000, "a b c d e f g %d"), delimiter=" "),
    "StringToHashBucketFast": lambda: tf.string_to_hash_bucket_fast(words(10000), 1000),
}
