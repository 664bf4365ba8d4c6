"""Strings, hashes, lookup tables and parsing."""

import os
import zlib

import numpy as np

WORDS = [["  a bc ", "Déjà vu"], ["", "x,y;;z"]]


def _write(t, name, content):
    path = os.path.join(t.folder, name)
    with open(path, "wb") as file:
        file.write(content)
    return path


def _fails(t, *builders):
    return [t.raises(lambda build=build: t.run(build())) for build in builders]


def joining(tf, t):
    x = t.feed(WORDS)
    return [
        tf.string_join([x, "-", x], separator="/"),
        tf.strings.join(["a", t.feed("b\0")]),
        tf.reduce_join(x, 0),
        tf.reduce_join(x, [0, 1], separator=","),
        tf.strings.reduce_join(x, separator="|"),
        tf.reduce_join(x, -1, keep_dims=True),
        tf.reduce_join(t.feed(WORDS, shape=None)),
        tf.reduce_join(x, []),
        tf.strings.format("{} and {}", [t.feed([1, 2]), x[1]]),
    ]


def splitting(tf, t):
    x = t.feed(sum(WORDS, []))  # noqa: RUF017
    return [
        tf.string_split(x),
        tf.string_split(x, ",;", skip_empty=False),
        tf.string_split(x, delimiter=""),
        tf.strings.split(x),
        tf.strings.split(x, ";"),
        tf.strings.split(x, maxsplit=1),
        tf.strings.split(x, ";;", maxsplit=1),
    ]


def n_grams(tf, t):
    data, splits = t.feed(list("abcde")), t.feed([0, 4, 5], np.int64)
    options = {"separator": "|", "left_pad": "<", "right_pad": ">"}
    return [
        tf.raw_ops.StringNGrams(
            data=data, data_splits=splits, ngram_widths=widths, pad_width=pad, preserve_short_sequences=keep, **options
        )
        for widths, pad, keep in [([2], 0, False), ([2, 3], -1, False), ([3], 0, True), ([5], 1, True)]
    ]


def changing(tf, t):
    x = t.feed(WORDS)
    return [
        tf.string_strip(x),
        tf.strings.lower(x),
        tf.strings.upper(x),
        tf.strings.upper(x, encoding="utf-8"),
        tf.strings.length(x),
        tf.strings.length(x, unit="UTF8_CHAR"),
        tf.substr(x, 0, 3),
        tf.strings.substr(x[0], [-4, 1], [2, 3], unit="UTF8_CHAR"),
        tf.substr(x[0], 2, -1),
        tf.encode_base64(x),
        tf.decode_base64(tf.encode_base64(x, pad=True)),
        _fails(t, lambda: tf.substr(x, 1, 1), lambda: tf.decode_base64(t.feed("a+b/"))),
    ]


def patterns(tf, t):
    x = t.feed(WORDS)
    return [
        tf.regex_replace(x, r"(\w)[[:punct:]]", r"<\1\0>"),
        tf.regex_replace(x, "b*", "-"),
        tf.regex_replace(x, t.feed(r"\p{L}"), "_", replace_global=False),
        tf.strings.regex_full_match(x, ".{7}"),
        tf.strings.regex_full_match(x, t.feed("x.*|")),
        _fails(t, lambda: tf.regex_replace(x, "(", "")),
    ]


def numbers(tf, t):
    floats, ints = t.feed([1.5, -1e-7, 12345678.0, np.inf]), t.feed([3, -40])
    return [
        tf.as_string(floats),
        tf.as_string(floats, precision=2, scientific=True),
        tf.as_string(floats, shortest=True),
        tf.as_string(ints, width=4, fill="0"),
        tf.as_string(t.feed([True, False])),
        tf.as_string(t.feed(np.complex64(1 - 2j)), precision=1),
        tf.string_to_number(t.feed([" 1.5 ", "-2e3", "inf", "0x10"])),
        tf.strings.to_number(t.feed([["-7", " 12"]]), tf.int64),
        _fails(t, *[lambda x=x: tf.string_to_number(t.feed(x), tf.int32) for x in ["1.5", "", "1_0", "3000000000"]]),
    ]


def hashes(tf, t):
    x = t.feed([t.random.bytes(n) + b"." for n in [0, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128, 200]] + [b""])
    return [
        tf.string_to_hash_bucket_fast(x, 2**62),
        tf.string_to_hash_bucket(x, 2**62),
        tf.string_to_hash_bucket_strong(x, 2**62, [123, 456]),
        tf.fingerprint(x[:2]),
        tf.fingerprint(tf.reshape(x[:4], [2, 2])),
        tf.fingerprint(t.feed([[1, 2], [3, 4]])),
        tf.raw_ops.BoostedTreesBucketize(float_values=[t.feed([0.0, 1, 1.5, 9])], bucket_boundaries=[[1.0, 2, 3]]),
    ]


def tables_from_tensors(tf, t):
    lookup, words = tf.contrib.lookup, t.feed(["b", "z", "a", "y"])
    pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.5, 2.5])
    ids = tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1], value_dtype=tf.int64)
    strong = lookup.StrongHashSpec([1, 2])
    tables = [
        tf.lookup.StaticHashTable(pairs, -1.0),
        lookup.HashTable(pairs, 0.0, name="t"),
        tf.lookup.StaticVocabularyTable(ids, 5),
        lookup.index_table_from_tensor(["a", "b"], num_oov_buckets=7, hasher_spec=strong),
        lookup.string_to_index_table_from_tensor(["a", "b"]),
        lookup.IdTableWithHashBuckets(None, 9, lookup.HasherSpec("legacy", None)),
    ]
    sparse = tf.SparseTensor([[0], [3]], words[:2], [4])
    return [
        [(table.lookup(words), table.size(), table.name) for table in tables],
        tables[3].lookup(sparse),
        tf.sort(tables[0].export()[1]),
        tf.sort(tables[1].export()[1]),
        lookup.index_table_from_tensor([4, 8], 3, dtype=tf.int32).lookup(t.feed([8, 5])),
        lookup.string_to_index(words, ["y", "z"]),
        lookup.index_to_string(t.feed([1, 2], np.int64), ["y", "z"]),
        tf.tables_initializer().name,
        tf.initialize_all_tables().name,
        t.raises(lambda: tables[0].lookup(tf.constant(1))),
    ]


def tables_from_files(tf, t):
    lookup, words = tf.contrib.lookup, t.feed(["b", "z", "c d"])
    plain, columns = _write(t, "plain", b"a\nb\nc d"), _write(t, "columns", b"b,7,0.5\nz,3,1.5\n")
    weights = tf.lookup.TextFileInitializer(columns, tf.string, 0, tf.float32, 2, delimiter=",")
    return [
        lookup.index_table_from_file(plain, num_oov_buckets=3).lookup(words),
        lookup.string_to_index_table_from_file(plain, vocab_size=2).lookup(words),
        lookup.index_table_from_file(columns, key_column_index=0, value_column_index=1, delimiter=",").lookup(words),
        lookup.index_to_string_table_from_file(plain).lookup(t.feed([2, 9], np.int64)),
        tf.lookup.StaticHashTable(weights, 0.0).lookup(words),
        len(tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)),
    ]


def table_errors(tf, t):
    from_file = tf.contrib.lookup.index_table_from_file
    good = tf.contrib.lookup.index_table_from_tensor(["a"])
    bad = [from_file(_write(t, "twice", b"a\na\n")), from_file(_write(t, "gap", b"a\n\nb\n")), from_file("absent")]
    bad.append(from_file(_write(t, "short", b"a\n"), vocab_size=2))
    fetches = [good.lookup(tf.constant("a")), good.initializer, good.initializer] + [each.initializer for each in bad]
    with tf.Session() as session:
        return [t.raises(lambda each=each: session.run(each)) for each in fetches]


def mutable_tables(tf, t):
    table = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1)
    rows = tf.contrib.lookup.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0], name="rows")
    found = [table.lookup(["a", "b", "c"]), rows.lookup([[2, 1]]), table.size()]
    t.run([table.insert(["a", "b"], [1, 2]), rows.insert([2], [[3.0, 4.0]])])
    saver = tf.train.Saver()
    path = saver.save(t.session, os.path.join(t.folder, "tables"))
    t.run(table.remove(tf.constant(["a"])))
    removed = t.run(found)
    saver.restore(t.session, path)
    return removed, found, t.run(rows.export())


def _features(tf, **values):
    def feature(items):
        if not items or isinstance(items[0], float):
            return tf.train.Feature(float_list=tf.train.FloatList(value=items))
        if isinstance(items[0], int):
            return tf.train.Feature(int64_list=tf.train.Int64List(value=items))
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=items))

    return {key: feature(items) for key, items in values.items()}


def _example(tf, **values):
    return tf.train.Example(features=tf.train.Features(feature=_features(tf, **values))).SerializeToString()


def examples(tf, t):
    records = t.feed(
        np.array(
            [
                _example(tf, n=[1, 2], w=[b"a\0", b"b"], x=[0.5, 1.0, 2.0, 3.0], i=[3, 1], v=[1.0, 2.0]),
                _example(tf, n=[3, 4], x=[], name=[b"z"]),
            ],
            object,
        )
    )
    features = {
        "n": tf.FixedLenFeature([2, 1], tf.int64),
        "name": tf.FixedLenFeature([], tf.string, "none"),
        "w": tf.VarLenFeature(tf.string),
        "x": tf.FixedLenSequenceFeature([2], tf.float32, True, -1.0),
        "absent": tf.FixedLenSequenceFeature([], tf.int64, True),
        "s": tf.SparseFeature("i", "v", tf.float32, 5),
    }
    wrong = [([3], tf.int64), ([2], tf.float32)]
    return [
        tf.parse_example(records, features),
        tf.parse_single_example(records[0], features, name="one"),
        _fails(t, *[lambda x=x: tf.parse_example(records, {"n": tf.FixedLenFeature(*x)}) for x in wrong]),
        _fails(t, lambda: tf.parse_example(records, {"w": tf.FixedLenFeature([2], tf.string)})),
        _fails(t, lambda: tf.parse_single_example(t.feed("\n\x7fcut"), {"w": tf.VarLenFeature(tf.string)})),
    ]


def sequence_examples(tf, t):
    def record(length, ids, tags):
        example = tf.train.SequenceExample(context=tf.train.Features(feature=_features(tf, length=length)))
        for key, steps in (("ids", ids), ("tags", tags)):
            example.feature_lists.feature_list[key].feature.extend(_features(tf, x=step)["x"] for step in steps)
        return example.SerializeToString()

    both = [record([2], [[1, 2], [3, 4]], [[b"a"], [b"b", b"c"]]), record([1], [[5, 6]], [[b"d"]])]
    records = t.feed(np.array(both, object))
    context = {
        "length": tf.FixedLenFeature([], tf.int64),
        "rate": tf.FixedLenFeature([], tf.float32, 0.5),
        "none": tf.VarLenFeature(tf.float32),
    }
    lists = {
        "ids": tf.FixedLenSequenceFeature([2], tf.int64),
        "tags": tf.VarLenFeature(tf.string),
        "absent": tf.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
    }
    required = {"absent": tf.FixedLenSequenceFeature([], tf.float32)}
    return [
        tf.parse_single_sequence_example(records[0], context, lists),
        tf.io.parse_sequence_example(records, context, lists),
        _fails(t, lambda: tf.parse_single_sequence_example(records[0], None, required)),
    ]


def csv(tf, t):
    rows = t.feed(['1, 2.5,"a,""b"""', ",NA,", "3,4,c d"])
    return [
        tf.decode_csv(rows, [[-1], [0.5], ["none"]], na_value="NA"),
        tf.decode_csv(t.feed('x;"y;7'), [[""], tf.constant([], tf.int64)], ";", False, select_cols=[1, 2]),
        _fails(t, *[lambda x=x: tf.decode_csv(t.feed(x), [[0], []]) for x in ["1", "1,", "a,1", '1"2,3', "", "1,2,"]]),
    ]


def raw_bytes(tf, t):
    data = t.feed(np.array([b"\1\2\3\0", b"\0\0\x80\x3f"], object))
    serialized = [tf.serialize_tensor(t.feed(each)) for each in (1.5, [[1, 2]], WORDS)]
    return [
        tf.decode_raw(data, tf.uint8),
        tf.decode_raw(data[1], tf.float32),
        tf.decode_raw(data, tf.int16, little_endian=False),
        tf.raw_ops.DecodePaddedRaw(input_bytes=data, fixed_length=6, out_type=tf.uint8),
        tf.decode_compressed(t.feed(np.array(zlib.compress(b"abc"), object)), "ZLIB"),
        serialized,
        [tf.parse_tensor(*each) for each in zip(serialized, (tf.float32, tf.int32, tf.string))],
        _fails(t, lambda: tf.decode_raw(data, tf.int64), lambda: tf.parse_tensor(serialized[0], tf.int32)),
    ]


def files(tf, t):
    paths = [os.path.join(t.folder, "new", name) for name in ("b.txt", "a.txt", "c.bin")]
    t.run([tf.write_file(path, path[-5:]) for path in paths])
    matches = t.run(tf.matching_files(os.path.join(t.folder, "*", "*.txt")))
    names = [os.path.basename(each).decode() for each in matches]
    return names, tf.read_file(t.feed(paths[0])), _fails(t, lambda: tf.read_file(paths[0] + "x"))
