import numpy as np


def _listed(tf, t, *values):
    t.skip_names()
    return [repr(each.to_list()) if hasattr(each, "to_list") else each for each in t.run(list(values))]


def building(tf, t):
    kind, values, dense = tf.RaggedTensor, t.feed([3, 1, 4, 1, 5]), t.feed([[1, 2, 0], [0, 0, 0], [0, 3, 0]])
    fed = tf.ragged.placeholder(tf.int32, 1, [2])
    t.feeds[fed] = tf.ragged.constant_value([[[1, 2]], []], ragged_rank=1)
    built = [
        kind.from_row_lengths(values, [2, 0, 3]),
        kind.from_row_starts(values, [0, 4]),
        kind.from_value_rowids(values, [0, 0, 2, 2, 3], 5),
        kind.from_nested_row_splits(values, [[0, 2, 3], [0, 1, 1, 5]]),
        kind.from_tensor(dense, padding=0),
        kind.from_tensor(dense, [1, 9, -1]),
        kind.from_tensor(dense[None], ragged_rank=2),
        kind.from_sparse(tf.SparseTensor([[0, 0], [2, 0], [2, 1]], values[:3], [4, 2])),
        tf.ragged.constant([[["a"], []], [["b", "c"]]]),
        tf.ragged.constant([[], []]),
        tf.ragged.range([0, 5, 2], [3, 2, 2], [1, -2, 1]),
        tf.ragged.range([0.5, 2]),
        fed,
    ]
    mistakes = [
        lambda: t.run(kind.from_row_splits(values, t.feed(np.int64([0, 3, 2, 5])))),
        lambda: t.run(kind.from_sparse(tf.SparseTensor(t.feed(np.int64([[0, 1]])), [1], [1, 2]))),
        lambda: tf.ragged.constant([[1], 2]),
        lambda: t.run(tf.ragged.range(1, 2, 0)),
    ]
    return _listed(tf, t, *built), [str(built[at].shape) for at in (0, 3, 8, 12)], list(map(t.raises, mistakes))


def reading(tf, t):
    values = t.uniform(5, 2)
    rows = tf.RaggedTensor.from_nested_row_lengths(values, [[2, 0, 1], [1, 0, 4]])
    dense, sparse = rows.to_tensor([7.0, 8.0]), rows.to_sparse()
    picked = rows[::-1, :, 1:].flat_values
    sizes = rows.nrows(), rows.row_lengths(), rows.value_rowids(), rows.bounding_shape()
    gradients = [t.gradients(each, values) for each in (dense, sparse.values, picked)]
    return _listed(tf, t, dense, sparse.indices, sparse.dense_shape, *sizes, gradients)


def slicing_and_arithmetic(tf, t):
    rows = tf.RaggedTensor.from_row_lengths(t.feed([1, 2, 3, 4, 5, 6]), [3, 0, 1, 2])
    found = (
        rows[0],
        rows[-1, 1],
        rows[1:],
        rows[::2],
        rows[:, :2],
        rows[:, -2:],
        rows[..., 1::2],
        rows[None],
        rows[:, None],
    )
    mapped = tf.ragged.map_flat_values(tf.maximum, rows, 7 - rows)
    masked = tf.ragged.boolean_mask(rows, rows > 2), tf.ragged.boolean_mask(rows, [True, False, False, True])
    return _listed(tf, t, *found, mapped, -rows * rows, *masked), t.raises(lambda: rows[:, 0])


def ops_of_exported_models(tf, t):
    t.skip_names()
    ops, values, splits = tf.raw_ops, t.feed([1, 2, 3, 4]), t.feed(np.int64([0, 3, 3, 4]))
    by_ids = {
        "row_partition_tensors": [np.int64(4), np.int64([0, 0, 0, 2])],
        "row_partition_types": ["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
    }
    packed = ops.RaggedTensorToVariant(
        rt_nested_splits=[np.int64([0, 1, 3]), splits], rt_dense_values=values, batched_input=True
    )
    kinds = {"Tvalues": tf.int32, "Tsplits": tf.int64, "input_ragged_rank": 1}
    return t.run(
        [
            [
                ops.RaggedTensorToTensor(shape=np.int64(x), values=values, default_value=9, **by_ids)
                for x in (-1, [3, 2], [-1, 5])
            ],
            ops.RaggedGather(
                params_nested_splits=[splits],
                params_dense_values=values,
                indices=[[2, 0], [1, 2]],
                OUTPUT_RAGGED_RANK=2,
            ),
            ops.RaggedTensorFromVariant(encoded_ragged=packed[1], output_ragged_rank=1, **kinds),
            ops.RaggedTensorFromVariant(encoded_ragged=packed, output_ragged_rank=2, **kinds),
        ]
    )


def splitting(tf, t):
    strings, lines, rows = tf.strings, t.feed(["a b  c", "", "dé"]), {"result_type": "RaggedTensor"}
    words = strings.split(lines, **rows)
    return _listed(
        tf,
        t,
        words,
        strings.split(lines[0], " ", 1, **rows),
        strings.split(tf.stack([lines, lines]), "b", **rows),
        strings.split(words, "é").indices,
        tf.string_split(lines, " ", False, **rows),
        strings.bytes_split(words),
        strings.ngrams(words[::2], [1, 2], pad_values=("<", ">")),
        strings.ngrams(tf.stack([lines, lines]), 2, "|"),
    )


def unicode(tf, t):
    strings = tf.strings
    texts = t.feed([b"a\xc3\xa9\x07", b"", b"\xf0\x9f\x98\x80\xe2\x82x\xff\xed\xa0\x80\xc0\xaf\xe4\xb8\xad"])
    points = tf.RaggedTensor.from_row_lengths(t.feed([97, 0x4E2D, 0x1F600, 0xD800, 0xFFFE, 0x110000]), [3, 0, 3])
    wide = strings.unicode_transcode(texts, "UTF-8", "UTF-16-BE")
    found = _listed(
        tf,
        t,
        *strings.unicode_decode_with_offsets(texts, "UTF-8"),
        *strings.unicode_decode_with_offsets(wide, "UTF-16-BE"),
        strings.unicode_decode(texts[None], "utf8", "ignore"),
        strings.unicode_decode(texts[0], "UTF-8", "replace", 63, True),
        strings.unicode_split(texts, "UTF-8"),
        strings.unicode_transcode(texts, "ISO-8859-1", "UTF-8"),
        wide,
        strings.unicode_transcode([b"\0a", b"\xff\xfeb\0", b"\xfe\xff\0c"], "UTF-16", "UTF-8"),
        strings.unicode_encode(points, "UTF-8"),
        strings.unicode_encode(points[:2], "UTF-32-BE"),
        strings.unicode_encode(tf.reshape(points.values, [1, 2, 3]), "UTF-8", replacement_char=63),
        strings.unicode_script(tf.concat([points.values, [0x416, 0x5D0, 32, 0x10FFFF]], 0)),
    )
    mistakes = [
        lambda: t.run(strings.unicode_decode(texts, "UTF-8", "strict")),
        lambda: t.run(strings.unicode_encode(points, "UTF-8", "strict")),
        lambda: t.run(strings.unicode_transcode(texts, "no such", "UTF-8")),
    ]
    return found, list(map(t.raises, mistakes))


def in_pipelines(tf, t):
    lines = tf.data.Dataset.from_tensor_slices(["a b", "c", "d e f"]).batch(3)
    words = lines.map(lambda x: tf.strings.split(x, result_type="RaggedTensor"))
    nested = tf.data.Dataset.from_tensor_slices(tf.ragged.constant([[[1], [2, 3]], [[]], [[4]]]))
    datasets = words, nested, nested.batch(3).map(lambda x: x.to_tensor())
    return _listed(tf, t, *(tf.data.make_one_shot_iterator(each).get_next() for each in datasets))


def other_functions(tf, t):
    words = tf.strings.split(t.feed(["1 2 0", "", "2"]), result_type="RaggedTensor")
    ids = tf.cast(tf.ragged.map_flat_values(tf.strings.to_number, words), tf.int32)
    vectors = tf.gather(t.feed([[1, 2], [3, 5], [8, 13]]), ids)
    return _listed(
        tf,
        t,
        tf.strings.to_hash_bucket_fast(words, 9),
        tf.strings.reduce_join(words, 1, separator="+"),
        tf.equal(tf.add(ids, ids), 4),
        vectors,
        [
            tf.reduce_sum(vectors, 1),
            tf.reduce_sum(vectors),
            tf.reduce_max(ids[::2], -1),
            tf.reduce_mean(ids[::2] / 2, 1),
        ],
        tf.reduce_min(vectors, 2),
        tf.gather(ids, [2, 0]),
        tf.concat([[["<"]] * 3, words, words], 1),
        tf.concat([ids, ids], 0),
    ), t.raises(lambda: tf.matmul(ids, ids)) is not None
