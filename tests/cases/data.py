"""`tf.data`, and the loaders in `tf.contrib.learn`."""

import collections
import gzip
import os
import struct

import numpy as np

Pair = collections.namedtuple("Pair", "first second")


def _until_end(tf, t, element, feeds=None):
    """Each element, or the name of the error in its place."""
    results = []
    while len(results) < 50:
        try:
            results.append(t.run(element, feeds))
        except tf.errors.OutOfRangeError:
            break
        except tf.errors.OpError as error:
            results.append(type(error).__name__)
    return results


def _contents(tf, t, *datasets):
    elements = [each.make_one_shot_iterator().get_next() for each in datasets]
    return [(repr(each), _until_end(tf, t, element)) for each, element in zip(datasets, elements)]


def _file(t, name, content):
    path = os.path.join(t.folder, name)
    with open(path, "wb") as file:
        file.write(content)
    return path


def sources(tf, t):
    Dataset = tf.data.Dataset
    sparse = tf.SparseTensor([[0, 1], [2, 0]], ["a", "b"], [3, 2])
    return _contents(
        tf,
        t,
        Dataset.from_tensors(([1, 2], {"b": "x", "a": sparse})),
        Dataset.from_tensor_slices((Pair(np.eye(2), ["a", "b\0"]), [[1], [2]])),
        Dataset.from_tensor_slices(sparse).batch(2).apply(tf.data.experimental.unbatch()),
        Dataset.from_sparse_tensor_slices(sparse),
        Dataset.range(5, 0, -2),
        tf.data.experimental.Counter(3, 2, tf.int32).take(2),
        tf.data.experimental.RandomDataset(4).take(2),
    )


def generators(tf, t):
    def lines(count, word):
        for index in range(count):
            yield {"n": [index] * index, "w": word}, index / 2

    def uneven():
        yield from ([1], [1, 2], [3])

    types = ({"n": tf.int32, "w": tf.string}, tf.float32)
    return _contents(
        tf,
        t,
        tf.data.Dataset.from_generator(lines, types, ({"n": [None], "w": []}, []), args=(2, "é")).repeat(2),
        tf.data.Dataset.from_generator(uneven, tf.int64, [1]),
    )


def picking(tf, t):
    five, rows = tf.data.Dataset.range(5), tf.data.Dataset.from_tensor_slices(np.arange(5))
    datasets = [
        each
        for source in (five, rows)
        for each in (
            source.skip(1).take(3).repeat(2).batch(4),
            source.shard(2, 1).enumerate(7),
            source.take(0).repeat(),
            source.skip(-1).concatenate(source.take(-1)).cache().repeat(2).batch(4, drop_remainder=True),
        )
    ]
    datasets.append(five.cache(os.path.join(t.folder, "cache")).repeat(2).prefetch(2).batch(10))
    datasets.append(tf.data.Dataset.zip({"a": five, "b": (rows.take(2), five)}).prefetch(tf.data.experimental.AUTOTUNE))
    sizes = [
        tf.data.experimental.cardinality(each) for each in [*datasets[:2], five.repeat(), five.filter(lambda x: x < 2)]
    ]
    return _contents(tf, t, *datasets), sizes


def shuffling(tf, t):
    tf.set_random_seed(7)
    options = tf.data.Options()
    options.experimental_optimization.shuffle_and_repeat_fusion = False
    datasets = [
        each.batch(30)
        for source in (tf.data.Dataset.range(9), tf.data.Dataset.from_tensor_slices(np.arange(9)))
        for each in (
            source.shuffle(4),
            source.shuffle(20, seed=1).repeat(1),
            source.shuffle(4, seed=1).repeat(3),
            source.shuffle(4, seed=1).repeat(3).with_options(options),
            source.shuffle(4, seed=1).batch(9).repeat(3),
            source.repeat(2).shuffle(5, seed=0),
            source.shuffle(4, reshuffle_each_iteration=False).repeat(2),
            source.apply(tf.data.experimental.shuffle_and_repeat(5, 3)),
        )
    ]
    return _contents(tf, t, *datasets)


def mapping(tf, t):
    tf.set_random_seed(2)
    Dataset, experimental = tf.data.Dataset, tf.data.experimental
    four, offset = Dataset.range(4), tf.constant(10, tf.int64) * 2
    checked = Dataset.from_tensor_slices(["1", "x", "3"]).map(tf.string_to_number)
    return _contents(
        tf,
        t,
        four.map(lambda x: [x + offset, {"k": [x, x], "c": 1.5}]).map(lambda a, b: (b["k"], a), num_parallel_calls=2),
        four.map(lambda x: tf.random_uniform([])).batch(4),
        four.filter(lambda x: tf.equal(x % 2, 1)),
        four.flat_map(lambda x: Dataset.range(x).map(lambda y: y + x + offset)).batch(9),
        four.interleave(lambda x: Dataset.from_tensors(x).repeat(x * 2), 2, 3).batch(20),
        four.interleave(lambda x: Dataset.from_tensors(x).repeat(x), 3, num_parallel_calls=2).batch(20),
        four.apply(experimental.parallel_interleave(lambda x: Dataset.from_tensors(x).repeat(5 - x), 2, 2)).batch(20),
        four.apply(tf.contrib.data.map_and_batch(lambda x: x * x, 3, drop_remainder=True)),
        four.apply(experimental.scan(np.zeros(0, np.int64), lambda seen, x: (tf.concat([seen, [x]], 0), seen))),
        four.apply(experimental.take_while(lambda x: x < 2)),
        four.map(lambda x: x // 2).apply(experimental.unique()),
        checked.prefetch(1),
        checked.apply(experimental.ignore_errors()),
    )


def batches_and_windows(tf, t):
    contrib, six = tf.contrib.data, tf.data.Dataset.range(6)
    ragged = six.map(lambda x: (tf.fill([x], "w"), x))
    return _contents(
        tf,
        t,
        ragged.padded_batch(4, ([None], [])),
        ragged.apply(contrib.padded_batch_and_drop_remainder(4, (tf.TensorShape([5]), []), ("-", np.int64(0)))),
        ragged.padded_batch(6, ([2], [])),
        ragged.batch(6),
        ragged.map(lambda words, _: words).apply(contrib.dense_to_sparse_batch(4, [5])),
        six.apply(contrib.batch_and_drop_remainder(4)).apply(contrib.unbatch()).apply(contrib.enumerate_dataset(1)),
        six.window(2, 3, 2).flat_map(lambda window: window.batch(2)),
        six.window(3, 1, drop_remainder=True).map(lambda window: window.reduce(np.int64(0), tf.add)),
        six.apply(contrib.sliding_window_batch(3, window_shift=2)),
    )


def grouping(tf, t):
    Dataset, experimental = tf.data.Dataset, tf.data.experimental
    seven = Dataset.range(7)
    ragged = seven.map(lambda x: tf.fill([x * 3 % 5], x))
    total = experimental.Reducer(lambda _: np.int64(0), lambda state, x: state + x, lambda state: -state)
    letters = [Dataset.from_tensors(letter).repeat(4) for letter in "ab"]
    return [
        _contents(
            tf,
            t,
            seven.apply(experimental.group_by_window(lambda x: 2 - x % 3, lambda _, window: window.batch(9), 3)),
            ragged.apply(experimental.bucket_by_sequence_length(tf.size, [2, 4], [2, 3, 1])),
            ragged.apply(
                experimental.bucket_by_sequence_length(tf.size, [3, 6], [2, 2, 2], pad_to_bucket_boundary=True)
            ),
            seven.apply(experimental.group_by_reducer(lambda x: x % 2, total)),
            experimental.choose_from_datasets(letters, seven.map(lambda x: x // 5)).batch(9),
            experimental.sample_from_datasets(letters, [0.3, 0.7], seed=1).batch(9),
        ),
        seven.reduce((0, [1.0]), lambda state, x: (state[0] + 1, tf.tile(state[1][:1], [x])))[0],
        experimental.get_single_element(seven.batch(7)),
    ]


def files(tf, t):
    data, experimental = tf.data, tf.data.experimental
    texts = [_file(t, "a.txt", b"one\r\n\r\ntwo"), _file(t, "b.txt", b"three\nfour\n")]
    table = _file(t, "c.csv", b'n,x,s\n1,2.5,"a\nb"\nbad,1,c\n,,"d,""e"""\n')
    records = os.path.join(t.folder, "records")
    t.run(experimental.TFRecordWriter(records, "ZLIB").write(data.TextLineDataset(texts)))
    return _contents(
        tf,
        t,
        data.TextLineDataset(texts).skip(1),
        data.TextLineDataset(data.Dataset.list_files(t.folder + "/*.txt", seed=1), num_parallel_reads=2),
        data.TextLineDataset(_file(t, "z", gzip.compress(b"x\ny\n")), "GZIP"),
        data.TFRecordDataset(records, "ZLIB"),
        data.FixedLengthRecordDataset(texts[1], 4, 1, 2),
        experimental.CsvDataset(table, [[7], [0.0], tf.string], header=True),
        experimental.CsvDataset(table, [tf.string], select_cols=[2]),
    )


def ready_made_pipelines(tf, t):
    t.skip_names()  # Examples are parsed by a map here, and by an op of its own in TensorFlow.
    table = _file(t, "t.csv", b"id,big,x,s\n1,3000000000,2.5,a\n2,4,,b\n3,5,inf,7\n")
    records = os.path.join(t.folder, "records")
    with tf.python_io.TFRecordWriter(records) as writer:
        for number in range(5):
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(number)
            example.features.feature["v"].float_list.value.extend([0.5] * number)
            writer.write(example.SerializeToString())
    features = {"n": tf.FixedLenFeature([], tf.int64), "v": tf.VarLenFeature(tf.float32)}
    experimental, options = tf.data.experimental, {"num_epochs": 2, "shuffle_seed": 3}
    pipelines = [
        experimental.make_csv_dataset(table, 4, label_name="id", **options),
        experimental.make_csv_dataset(table, 4, select_columns=["s", "x"], num_epochs=1, shuffle=False),
        experimental.make_batched_features_dataset(records, 6, features, label_key="n", **options),
        tf.data.TFRecordDataset(records).batch(5).apply(experimental.parse_example_dataset(features)),
    ]
    return [contents for _, contents in _contents(tf, t, *pipelines)]


def iterators(tf, t):
    Dataset, Iterator = tf.data.Dataset, tf.data.Iterator
    table = tf.contrib.lookup.index_table_from_tensor(["a", "b"])
    words, handle = t.feed(["b", "c", "a"], shape=[None]), tf.placeholder(tf.string, [])
    ids = Dataset.from_tensor_slices(words).map(table.lookup)
    own, shared = tf.data.make_initializable_iterator(ids), Iterator.from_structure(ids.output_types, ids.output_shapes)
    element = own.get_next()
    results = [t.raises(lambda: t.run(element)), t.raises(ids.make_one_shot_iterator)]
    t.skip_names()  # A refused iterator leaves other ops behind.
    for _ in range(2):
        t.run(own.initializer)
        results.append(_until_end(tf, t, element))
    for dataset in (Dataset.range(9).shuffle(9, seed=1).repeat(2).take(12), ids):
        t.run(shared.make_initializer(dataset))
        results.append(_until_end(tf, t, shared.get_next()))
    chosen = Iterator.from_string_handle(handle, tf.int64, []).get_next()
    for source in (tf.data.make_one_shot_iterator(Dataset.range(2)), own):
        results.append(_until_end(tf, t, chosen, {handle: t.run(source.string_handle())}))
    optional = tf.data.experimental.get_next_as_optional(Dataset.range(1).make_one_shot_iterator())
    results += [t.run([optional.has_value(), optional.get_value()]), t.run(optional.has_value())]
    wrapped = tf.data.experimental.Optional.from_value((1, "a"))
    return results, wrapped.get_value(), t.raises(lambda: shared.make_initializer(ids.batch(2)))


def structures(tf, t):
    data = tf.data
    dataset = data.Dataset.from_tensors({"a": ([1.0, 2.0], tf.SparseTensor([[0]], [1], [3]))}).batch(2)
    iterator = dataset.make_initializable_iterator()
    again = data.experimental.from_variant(
        data.experimental.to_variant(dataset), data.experimental.get_structure(dataset)
    )
    data.Iterator.from_structure(dataset.output_types, output_classes=dataset.output_classes).make_initializer(again)
    return [
        repr(iterator.element_spec),
        repr(data.Dataset.range(3).window(2).element_spec),
        data.get_output_types(iterator),
        [str(shape) for shape in data.get_output_shapes(dataset)["a"]],
        [kind.__name__ for kind in data.get_output_classes(dataset)["a"]],
        tf.TensorSpec([None, 2]).is_compatible_with(iterator.get_next()["a"][0]),
    ]


def misuse(tf, t):
    t.skip_names()  # Failed builders stop at different points.
    Dataset = tf.data.Dataset
    three = Dataset.range(3)
    builders = [
        lambda: Dataset.from_tensor_slices(([1, 2], [1])),
        lambda: Dataset.zip([three, three]),
        lambda: three.concatenate(Dataset.from_tensors("a")),
        lambda: three.filter(lambda x: x),
        lambda: three.flat_map(lambda x: x),
        lambda: three.map(lambda x: None),
        lambda: three.unbatch(),
        lambda: three.padded_batch(2, [None]),
        lambda: three.padded_batch(2, [], 0.5),
        lambda: iter(three),
        lambda: setattr(tf.data.Options(), "nothing", 1),
    ]
    at_run_time = [three.batch(0), three.shuffle(0), three.shard(2, 2), Dataset.list_files(t.folder + "/*")]
    builders += [lambda each=each: t.run(each.make_initializable_iterator().initializer) for each in at_run_time]
    return [t.raises(build) for build in builders]


def mnist(tf, t):
    for name, shape in [("train-images-idx3", (7, 2, 2)), ("train-labels-idx1", (7,))]:
        content = struct.pack(f">{len(shape) + 1}I", 0x800 + len(shape), *shape) + bytes(range(np.prod(shape)))
        for prefix in ("train", "t10k"):
            _file(t, name.replace("train", prefix) + "-ubyte.gz", gzip.compress(content))
    tf.set_random_seed(4)
    loader = tf.contrib.learn.datasets.mnist
    sets = loader.read_data_sets(t.folder, one_hot=True, validation_size=2)
    batches = [sets.train.next_batch(3) for _ in range(3)]
    raw = loader.read_data_sets(t.folder, dtype=tf.uint8, reshape=False, validation_size=1, seed=2)
    return batches, sets.train.epochs_completed, sets.test.num_examples, raw.validation.images, raw.test.next_batch(2)


def vocabulary_processor(tf, t):
    preprocessing, results = tf.contrib.learn.preprocessing, []
    documents = ["the HTTPServer isn't up", "up the well-known hill, the end"]
    for least in (0, 1):
        processor = preprocessing.VocabularyProcessor(5, least)
        rows = list(processor.fit_transform(documents))
        processor.save(os.path.join(t.folder, "vocabulary"))
        restored = preprocessing.VocabularyProcessor.restore(os.path.join(t.folder, "vocabulary"))
        results += [rows, len(restored.vocabulary_), list(restored.reverse(rows)), restored.vocabulary_._mapping]
    return results


def older_spellings(tf, t):
    t.skip_names()  # These are built from the plain transformations.
    contrib, four = tf.contrib.data, tf.data.Dataset.range(4)
    total = contrib.Reducer(lambda _: np.int64(1), lambda state, x: state + x, lambda state: -state)
    datasets = [
        four.batch(2).apply(contrib.assert_element_shape([2])),
        four.take(1).apply(contrib.sloppy_interleave(lambda x: tf.data.Dataset.range(2), 2)),
        four.map_with_legacy_function(tf.square).filter_with_legacy_function(lambda x: x > 1),
        four.apply(tf.data.experimental.map_and_batch_with_legacy_function(tf.negative, 3)),
    ]
    moved = [contrib.copy_to_device("/cpu:0"), contrib.prefetch_to_device("/cpu:0")]
    iterators = [tf.data.make_initializable_iterator(each) for each in datasets + [four.apply(each) for each in moved]]
    t.run([each.initializer for each in iterators])
    return [_until_end(tf, t, each.get_next()) for each in iterators], contrib.reduce_dataset(four, total)


def _seeded(tf):
    return lambda *_: tf.random_uniform((), seed=11)


def seeds_start_with_each_iterator(tf, t):
    t.skip_names()
    numbers = (
        tf.data.Dataset.range(5).shuffle(5, seed=2).map(lambda x: (x, _seeded(tf)())).batch(5).repeat().prefetch(1)
    )
    iterators = [tf.data.make_initializable_iterator(numbers) for _ in range(2)]
    batches, seen = [each.get_next() for each in iterators], []
    for _ in range(2):
        t.run([each.initializer for each in iterators])
        seen += [t.run(batches), t.run(batches)]
    return seen


def seeds_of_equal_functions(tf, t):
    t.skip_names()
    data, draw = tf.data.Dataset, _seeded(tf)
    pair = data.range(2).map(draw)
    sets = [
        data.zip((pair, data.range(2).map(draw))),
        data.zip((pair, pair)),
        pair.concatenate(pair),
        data.range(2).flat_map(lambda _: data.range(2).map(draw)),
        data.range(9).filter(lambda _: draw() > 0.5).map(lambda x: (x, draw())),
    ]
    total, single = pair.reduce(0.0, tf.add), tf.data.experimental.get_single_element(pair.take(1))
    batches = [tf.data.make_one_shot_iterator(each.batch(9)).get_next() for each in sets]
    return t.run(batches), [t.run([total, single]) for _ in range(2)]


def an_error_in_a_map_before_a_batch(tf, t):
    t.skip_names()

    def checked(x):
        return tf.check_numerics(1 / tf.cast(x - 3, tf.float32), "three")

    numbers, unoptimized = tf.data.Dataset.range(25), tf.data.Options()
    unoptimized.experimental_optimization.map_and_batch_fusion = False
    sets = [
        numbers.map(checked).batch(10),
        numbers.map(checked, 2).batch(10, drop_remainder=True),
        numbers.take(5).map(checked).batch(10, drop_remainder=True),
        numbers.map(checked).batch(10).with_options(unoptimized),
        numbers.map(checked).padded_batch(10, []),
        numbers.apply(tf.data.experimental.map_and_batch(checked, 10)).with_options(unoptimized),
        tf.data.Dataset.range(1).flat_map(lambda _: tf.data.Dataset.range(25).map(checked).batch(10)),
    ]
    return [_until_end(tf, t, tf.data.make_one_shot_iterator(each).get_next()) for each in sets]
