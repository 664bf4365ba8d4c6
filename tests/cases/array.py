"""Creating, reshaping, joining, slicing and gathering."""

import numpy as np


def _with_gradients(t, ys, xs):
    return [ys, [t.gradients(y, xs) for y in ys]]


def filled(tf, t):
    x, n = t.uniform(2, 3, shape=[None, 3]), t.feed(2)
    return [
        tf.zeros([2, 1]),
        tf.zeros(2, tf.int64),
        tf.zeros([], tf.string),
        tf.ones((1, 2), tf.bool),
        tf.zeros([n, 2]),
        tf.ones([2, n, n]),
        tf.ones([n]),
        tf.zeros(n),
        tf.zeros(tf.shape(x)),
        tf.ones([40, 30])[:1, :2],
        tf.zeros(x.shape[1:]),
        tf.zeros([x.shape[1], 1]),
        tf.ones(np.array([1, 2])),
        tf.zeros_like(x),
        tf.zeros_like([1, 2]),
        tf.zeros_like(x, tf.int32),
        tf.ones_like(x),
        tf.ones_like([[1]], tf.float64),
        tf.zeros_like(t.feed(["a"], shape=[None])),
        tf.ones_like([1.0], optimize=False),
        tf.fill([2], "a"),
        tf.fill([n, 3], 1.5),
        tf.raw_ops.OnesLike(x=x),
        tf.eye(2),
        tf.eye(2, 3, [1]),
        tf.eye(n),
        tf.eye(n, 3),
        tf.eye(2, batch_shape=t.feed([1]), dtype=tf.int32),
    ]


def sequences(tf, t):
    lengths = t.feed([1, 3, 0])
    return [
        tf.range(3),
        tf.range(5, 0, -2),
        tf.range(0, 1, 0.3),
        tf.range(t.feed(3, np.int64)),
        tf.range(2, 2),
        tf.range(3, dtype=tf.float64),
        tf.linspace(t.feed(0.5), 2.0, 4),
        tf.lin_space(1.0, 2.0, t.feed(1)),
        tf.one_hot(t.feed([0, -1, 2, 3]), 3),
        tf.one_hot([[1, 0]], t.feed(2), 5, -1, axis=0),
        tf.one_hot(t.feed(1, np.uint8), 300, dtype=tf.int32)[256:],
        tf.one_hot([1], 2, "y", "n"),
        tf.sequence_mask(lengths),
        tf.sequence_mask(lengths, 2, tf.float32),
        tf.meshgrid(lengths, [4, 5]),
        tf.meshgrid([1.0], [2.0, 3.0], t.uniform(2, shape=[None]), indexing="ij"),
    ]


def placeholders(tf, t):
    default = tf.placeholder_with_default([1, 2], [None])
    sparse = [tf.sparse_placeholder(tf.float32, *rest) for rest in ([], [[None, 3], "s"], [[2, 3]])]
    fed = t.run(sparse[1], {sparse[1]: ([[0, 1]], [2.0], [1, 3])})
    return default, t.run(default, {default: [3]}), [[str(s.shape), repr(s.indices)] for s in sparse], list(fed)


def measures(tf, t):
    tensors = [t.uniform(2, 3, shape=shape) for shape in ("static", [None, 3], None)]
    tensors += [tf.SparseTensor([[0, 1]], [1.0], [2, 3]), [1, 2]]
    return [
        [[tf.shape(x), tf.size(x), tf.rank(x), tf.shape(x, out_type=tf.int64)] for x in tensors],
        tf.shape_n(tensors[:3]),
        tf.broadcast_dynamic_shape(t.feed([2, 1]), [3]),
        str(tf.broadcast_static_shape(tf.TensorShape([None, 1]), tf.TensorShape([3]))),
        tf.ensure_shape(tensors[2], [None, 3]),
        tf.identity(tensors[0]),
        tf.stop_gradient(tensors[1]),
        tf.bitcast(t.feed([1.0]), tf.uint8),
        tf.bitcast(t.feed([[1, 2]], np.int16), tf.int32),
        tf.bitcast(t.feed(1.0), tf.int32),
        tf.invert_permutation(t.feed([2, 0, 1])),
        tf.guarantee_const(tensors[0]),
    ]


def _reshapes(tf, t, shape):
    x = t.uniform(2, 1, 3, shape=shape)
    ys = [
        tf.reshape(x, [-1, 2]),
        tf.reshape(x, [tf.shape(x)[0], 3]),
        tf.reshape(x, t.feed([3, 2])),
        tf.expand_dims(x, -1),
        tf.expand_dims(x, dim=[1]),
        tf.expand_dims(x, t.feed(0)),
        tf.squeeze(x),
        tf.squeeze(x, 1),
        tf.squeeze(x, squeeze_dims=[-2]),
        tf.transpose(x),
        tf.transpose(x, [1, 2, 0]),
        tf.transpose(x, t.feed([2, 0, 1])),
        tf.matrix_transpose(x),
        tf.tile(x, [1, 2, 2]),
        tf.tile(x, [t.feed(2), 1, 1]),
        tf.broadcast_to(x, [2, 2, 2, 3]),
        tf.reverse(x, [0, -1]),
        tf.roll(x, [1, -4], [0, 2]),
        tf.roll(x, 1, -1),
        tf.fill([2], x[0, 0, 0]),
        tf.raw_ops.Reverse(tensor=x, dims=[True, False, False]),
        tf.reverse_sequence(x, t.feed([2, 3]), 2),
        tf.reverse_sequence(x, [1, 2, 0], seq_dim=0, batch_dim=2),
    ]
    return _with_gradients(t, ys, x)


def _joins(tf, t, shape):
    x, y = t.uniform(2, 1, 3, shape=shape), t.uniform(2, 1, 3, shape=shape)
    ys = [
        tf.stack([x, y]),
        tf.stack([x, y], -1),
        tf.concat([x, y], 0),
        tf.concat([x, y, x], -1),
        tf.concat([x], 1),
        tf.concat([x, y], t.feed(-2)),
        tf.raw_ops.Concat(concat_dim=1, values=[x, y]),
        tf.unstack(x, 3, 2)[1],
        tf.split(x, 2)[1],
        tf.split(x, [1, -1], 2)[1],
        tf.split(x, t.feed([2, 1]), -1)[0],
        tf.split(y, 3, t.feed(2))[2],
        tf.convert_to_tensor([[x[0, 0, 0], 1], [2, 3], (4, y[1, 0, 2])]),
    ]
    return _with_gradients(t, ys, [x, y])


def _slices(tf, t, shape):
    x, i = t.uniform(2, 2, 3, shape=shape), t.feed(1)
    ys = [
        x[0],
        x[-1, :, 1:],
        x[..., ::-2],
        x[None, :, None, 1],
        x[:, i],
        x[i:, :, :2],
        x[::i],
        x[1:1],
        x[-9:9, ..., None],
        x[t.feed(0, np.int64), 1],
        x[np.int32(1), np.int64(0)],
        x[:, :, 2:0:-1],
        x[()],
        tf.slice(x, [0, 1, 1], [-1, 1, 2]),
        tf.slice(x, [i, 0, 0], [1, -1, 2]),
        tf.slice(x, [0, 0, 0], [i, 2, -1]),
        tf.strided_slice(x, [0, 0], [1, 2]),
        tf.strided_slice(x, [1, 0], [0, 0], [1, -1], begin_mask=3, end_mask=2, shrink_axis_mask=1),
    ]
    return _with_gradients(t, ys, x)


def _pads(tf, t, shape):
    x = t.uniform(2, 3, shape=shape)
    ys = [
        tf.pad(x, [[1, 0], [0, 2]]),
        tf.pad(x, [[0, t.feed(1)], [1, 1]]),
        tf.pad(x, [[0, 0], [1, 0]], constant_values=2),
        tf.pad(x, [[1, 1], [2, 1]], "reflect"),
        tf.pad(x, t.feed([[2, 0], [1, 3]]), "SYMMETRIC"),
    ]
    return _with_gradients(t, ys, x)


def _gathers(tf, t, shape):
    x, pairs = t.uniform(2, 3, 2, shape=shape), t.feed([[1, 0], [1, 1]])
    ys = [
        tf.gather(x, 1),
        tf.gather(x, pairs),
        tf.gather(x, t.feed([2, 2, 0]), axis=1),
        tf.gather(x, pairs, axis=-1),
        tf.gather(x, [0], axis=t.feed(1)),
        tf.raw_ops.Gather(params=x, indices=[1, 1]),
        tf.gather_nd(x, pairs),
        tf.gather_nd(x, [[1], [1]]),
        tf.gather_nd(x, [[1, 2, 0]]),
        tf.gather_nd(x, [[[0, 1]]]),
        tf.scatter_nd([[2], [2]], x, [3, 3, 2]),
        tf.tensor_scatter_update(x, [[1, 0]], x[0, :1]),
        tf.tensor_scatter_add(x, pairs, x[:, 0]),
        tf.tensor_scatter_sub(x, pairs, x[:, 1]),
        tf.dynamic_partition(x, t.feed([1, 0]), 3)[1],
        tf.dynamic_stitch([[2, 0], 1], [x, x[0]]),
        tf.boolean_mask(x, t.feed([False, True])),
        tf.boolean_mask(x, [True, False, True], axis=1),
        x[t.feed([[True, False, True]] * 2)],
        tf.where(x > 0, x, 2 * x),
        tf.where_v2([True, False], x, 0.0),
    ]
    return _with_gradients(t, ys, x)


def _blocks(tf, t, shape):
    x = t.uniform(1, 2, 4, 4, shape=shape)
    batch = tf.space_to_batch_nd(x, [2, 3], [[0, 0], [1, 1]])
    square = tf.raw_ops.SpaceToBatch(input=x, paddings=[[0, 0], [0, 0]], block_size=2)
    ys = [
        batch,
        tf.batch_to_space_nd(batch, [3, 2], [[1, 0], [0, 1]]),
        tf.space_to_depth(x, 2),
        tf.depth_to_space(x, 2),
        tf.batch_to_space(tf.space_to_batch(x, [[1, 1], [0, 0]], 2), t.feed([[0, 1], [1, 0]]), 2),
        tf.raw_ops.BatchToSpace(input=square, crops=[[0, 1], [0, 0]], block_size=2),
    ]
    return _with_gradients(t, ys, x)


def _for_each_knowledge(family, rank):
    """One case each for a static shape, a partly known one and an unknown rank."""
    for suffix, shape in (("static", "static"), ("partial", [None] + [None] * (rank - 1)), ("unranked", None)):
        globals()[family.__name__[1:] + "_" + suffix] = lambda tf, t, shape=shape: family(tf, t, shape)


for _family, _rank in ((_reshapes, 3), (_joins, 3), (_slices, 3), (_pads, 2), (_gathers, 3), (_blocks, 4)):
    _for_each_knowledge(_family, _rank)


def patches(tf, t):
    x, ones = t.uniform(2, 3, 4, 2), [1, 1, 1, 1]
    ys = [
        tf.extract_image_patches(x, [1, 2, 2, 1], [1, 2, 3, 1], ones, "SAME"),
        tf.image.extract_patches(x, [1, 2, 1, 1], ones, [1, 2, 1, 1], "VALID"),
        tf.extract_volume_patches(x[None], [1, 2, 2, 1, 1], [1, 1, 2, 3, 1], "SAME"),
    ]
    paddings = [
        tf.required_space_to_batch_paddings(shape, [2, 3], [[1, 0], [0, 0]]) for shape in ([4, 4], t.feed([5, 6]))
    ]
    return _with_gradients(t, ys, x), paddings


def batched_gathers(tf, t):
    t.skip_names()
    x, pairs = t.uniform(2, 3, 2), t.feed([[1, 0], [1, 1]])
    ys = [
        tf.batch_gather(x, pairs),
        tf.gather_nd(x, pairs, batch_dims=1),
        tf.gather_nd(x, pairs[..., None], batch_dims=1),
    ]
    others = [
        tf.gather(x, pairs, batch_dims=1),
        tf.gather(x, pairs, axis=2, batch_dims=1),
        tf.parallel_stack([pairs, pairs]),
    ]
    repeats = [tf.repeat(pairs, 2), tf.repeat(pairs, t.feed([0, 3]), 1), tf.repeat(3, 2), tf.repeat(pairs, 2, -2)]
    return [t.run(each) for each in (_with_gradients(t, ys, x), others, repeats)]


def searches(tf, t):
    x, words = t.feed([3, 1, 3, 2, 1]), t.feed(["b", "a", "b"])
    return [
        tf.where(t.feed([[True, False], [True, True]])),
        tf.where(x - 1),
        tf.unique(x),
        tf.unique(words, tf.int64),
        tf.unique_with_counts(x),
        tf.unique(x[:0]),
        tf.setdiff1d(x, [1]),
        tf.setdiff1d(words, ["a"]),
        t.run(tf.raw_ops.UniqueV2(x=[[1, 2, 1], [3, 3, 3]], axis=[1])),
        tf.searchsorted([1, 2, 2], x),
        tf.searchsorted([[1, 2, 2]], [x], "right", tf.int64),
        tf.unravel_index(x, [2, 2]),
        tf.unravel_index(3, [2, 2]),
        tf.raw_ops.ConcatOffset(concat_dim=1, shape=[t.feed([2, 3]), [2, 4], [2, 1]]),
        tf.sparse_mask(tf.IndexedSlices(words, tf.constant([0, 2, 4]), tf.constant([5])), [2]),
    ]


def strings_stay_tensors(tf, t):
    words = t.feed([["a", "b"], ["c", "d"]])
    word = words[0, 1]
    return [
        word,
        word[...],
        tf.stack([word, word]),
        tf.unstack(words[0]),
        tf.gather(words[0], 1),
        tf.gather_nd(words, [1, 0]),
        tf.pad(words[0], [[1, 0]], constant_values="-"),
        tf.tile(words, [1, 2]),
        tf.reverse(words, [0]),
        tf.fill([2], word),
        tf.dynamic_stitch([[1, 0]], [words]),
        tf.dynamic_partition(words, [1, 0], 2),
        tf.squeeze(words[:1, :1]),
    ]


def empty_tensors(tf, t):
    x, none = t.uniform(0, 3, shape=[None, 3]), t.feed([], np.int32, [None])
    ys = [
        tf.reshape(x, [-1, 3]),
        tf.concat([x, x], 1),
        tf.tile(x, [2, 1]),
        tf.gather(x, none),
        tf.gather_nd(x, tf.reshape(none, [0, 2])),
        tf.pad(x, [[1, 0], [0, 0]]),
        x[:, 1],
    ]
    return _with_gradients(t, ys, x)


def sparse_gradients_stay_sparse(tf, t):
    a, b, ids = t.uniform(2, 2), t.uniform(2, 2), t.feed([3, 0, 3])
    ys = [tf.gather(tf.concat([a, b], 0), ids), tf.gather(tf.concat([a, b], 1), ids // 2), tf.gather(a + b, [[1]])]
    return [[(type(g).__name__, tf.reshape(g, [2, 2])) for g in tf.gradients(y * y, [a, b])] for y in ys]


def second_gradients(tf, t):
    x = t.uniform(2, 3)
    y = tf.pad(tf.tile(tf.concat([x[:, ::2], tf.gather(x, [1, 1], axis=1)], 0), [1, 2]), [[1, 0], [0, 1]], "REFLECT")
    return t.gradients(tf.gradients(tf.transpose(tf.slice(y, [1, 1], [3, -1])) ** 3, x)[0], x)


def mistakes_while_building(tf, t):
    t.skip_names()
    x = t.uniform(2, 3)
    mistakes = [
        lambda: tf.reshape(x, [4]),
        lambda: tf.reshape(x, [4, -1]),
        lambda: x[2],
        lambda: x[0, 0, 0],
        lambda: x[1.5],
        lambda: x[tf.constant([0])],
        lambda: x[::0],
        lambda: x[..., ...],
        lambda: tf.squeeze(x, 0),
        lambda: tf.expand_dims(x, 3),
        lambda: tf.expand_dims(x),
        lambda: tf.concat([x, x[0]], 0),
        lambda: tf.concat([x, tf.transpose(x)], 0),
        lambda: tf.concat([x, [[1]]], 5),
        lambda: tf.concat(0, [x, x]),
        lambda: tf.concat([x, tf.zeros([1, 3], tf.int32)], 0),
        lambda: tf.stack([x, x[0]]),
        lambda: tf.split(x, 2, 1),
        lambda: tf.split(x, [1, 1], 1),
        lambda: tf.unstack(tf.placeholder(tf.float32, [None])),
        lambda: tf.tile(x, [2]),
        lambda: tf.transpose(x, [0]),
        lambda: tf.pad(x, [[1, 1]]),
        lambda: tf.pad(x, [[0, 0]] * 2, "wrap"),
        lambda: tf.zeros([None, 2]),
        lambda: tf.zeros([2.5]),
        lambda: tf.zeros(tf.TensorShape([None])),
        lambda: tf.fill([-1], 0),
        lambda: tf.range(3, 0),
        lambda: tf.gather(x, [0.0]),
        lambda: tf.where(x > 0, x),
        lambda: tf.one_hot([0], 2, 1.0, 0),
        lambda: tf.boolean_mask(x, [True]),
        lambda: x[0].assign(1),
        lambda: tf.gather_nd(x, [0, 0, 0]),
        lambda: tf.ensure_shape(x, [3]),
        lambda: tf.stack([x, tf.cast(x, tf.int32)]),
    ]
    return [t.raises(mistake) for mistake in mistakes]


def mistakes_while_running(tf, t):
    x, i = t.uniform(2, 3, shape=None), t.feed(5)
    mistakes = [
        tf.reshape(x, [i]),
        x[i],
        x[0, 0, 0],
        tf.slice(x, [0, 0], [i, 1]),
        tf.gather(x, i),
        tf.gather(x, -1),
        tf.gather_nd(x, [0, i]),
        tf.scatter_nd([[i]], [1.0], [2]),
        tf.concat([x, tf.transpose(x)], 0),
        tf.stack([x, x[0]]),
        tf.split(x, 2, 1),
        tf.unstack(x, 3),
        tf.squeeze(x, 0),
        tf.tile(x, [-i, 1]),
        tf.pad(x, [[i, 0], [0, 0]], "REFLECT"),
        tf.ensure_shape(x, [3, 2]),
        tf.fill([-i], 0),
        tf.range(i, 0),
        tf.reverse_sequence(x, [i, 0], 1),
        tf.invert_permutation([i]),
        tf.dynamic_partition([1], [i], 2),
        tf.broadcast_to(x, [i, 3]),
        tf.unique(x),
    ]
    return [t.raises(lambda each=each: t.run(each)) for each in mistakes]


def fake_quantization(tf, t):
    x, low, high = t.uniform(4, 3), t.feed([-0.5, 0.1, -0.9]), t.feed([0.6, 0.7, -0.2])
    ys = [
        tf.fake_quant_with_min_max_args(x, -0.4, 0.7, 3),
        tf.fake_quant_with_min_max_vars(x, low[0], high[0], narrow_range=True),
        tf.fake_quant_with_min_max_vars(x, t.feed(0.0), 0.0),
        tf.fake_quant_with_min_max_vars_per_channel(x, low, high, 4),
    ]
    return _with_gradients(t, ys, [x, low, high])


def raw_ops_take_inputs_under_their_python_names(tf, t):
    x, raw = t.uniform(2, 4), tf.raw_ops
    return [
        raw.Sum(input=x, axis=1),
        raw.ExpandDims(input=x, axis=0),
        raw.Select(condition=x > 0, x=x, y=-x),
        raw.Split(axis=1, value=x, num_split=2),
        raw.Where(condition=x > 0),
    ]
