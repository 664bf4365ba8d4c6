"""Feature columns under `input_layer` and `linear_model`: values, seeds, and the names of ops and variables."""

import os

import numpy as np


def _features(tf, t):
    words = np.array([["a", "b"], ["", "z"], ["c", "c"], ["", ""]], object)
    return {
        "size": t.feed([0.5, -2.0, 3.0, 1.0], shape=[None]),
        "pair": t.feed([[1, 5], [2, 0], [9, 3], [4, 4]], shape=[None, 2]),
        "word": t.feed(words, shape=[None, 2]),
        "other": t.feed(["b", "a", "", "q"], shape=[None]),
        "weight": t.feed([[0.5, 2.0], [0.0, 1.0], [3.0, 0.25], [0.0, 0.0]], shape=[None, 2]),
        "id": t.feed([2, -1, 7, 0], shape=[None]),
    }


def _categorical(tf, t):
    fc, path = tf.feature_column, os.path.join(t.folder, "words.txt")
    with open(path, "w") as file:
        file.write("c\nb\na\n")
    word = fc.categorical_column_with_vocabulary_list("word", ["a", "b", "c"])
    ranges = fc.bucketized_column(fc.numeric_column("pair", 2, dtype=tf.int32), [2, 5])
    return [
        word,
        ranges,
        fc.categorical_column_with_vocabulary_file("other", path, num_oov_buckets=2),
        fc.categorical_column_with_identity("id", 3, default_value=1),
        fc.categorical_column_with_hash_bucket("pair", 5, tf.int32),
        fc.weighted_categorical_column(word, "weight"),
        fc.crossed_column([ranges, "other", word], 7),
    ]


def _op_names(tf, t):
    """All but those of the lookups that Stillflow adds beside TensorFlow's."""
    t.skip_names()
    names = [op.name for op in tf.get_default_graph().get_operations() if "/direct/" not in op.name]
    return " ".join(names + [each.name for each in tf.global_variables()])


def _randomize(tf, t):
    for variable in tf.trainable_variables():
        variable.load(t.random.uniform(-1, 1, variable.shape.as_list()), t.session)


def numbers_and_indicators(tf, t):
    fc, made = tf.feature_column, {}
    columns = [fc.indicator_column(each) for each in _categorical(tf, t)]
    columns += [fc.numeric_column("size", normalizer_fn=lambda x: x * 2), _categorical(tf, t)[1]]
    joined = fc.input_layer(_features(tf, t), columns, cols_to_output_tensors=made)
    return _op_names(tf, t), joined, [column.name for column in made]


def seeded_embeddings(tf, t):
    tf.set_random_seed(3)
    fc, kinds = tf.feature_column, ["mean", "sum", "sqrtn"] * 3
    columns = [fc.embedding_column(each, 2, kind, max_norm=0.9) for each, kind in zip(_categorical(tf, t), kinds)]
    joined = fc.input_layer(_features(tf, t), columns)
    return _op_names(tf, t), joined, len(tf.model_variables()), t.gradients(joined, tf.trainable_variables())


def shared_embeddings(tf, t):
    tf.set_random_seed(3)
    fc, variables = tf.feature_column, {}
    columns = fc.shared_embedding_columns([fc.categorical_column_with_hash_bucket(k, 4) for k in ("word", "other")], 3)
    with tf.variable_scope("net", partitioner=tf.fixed_size_partitioner(2)):
        joined = fc.input_layer(_features(tf, t), columns, cols_to_vars=variables)
    return _op_names(tf, t), joined, {column.name: [each.name for each in own] for column, own in variables.items()}


def checked_identity(tf, t):
    column = tf.feature_column.indicator_column(tf.feature_column.categorical_column_with_identity("id", 3))
    ids = t.feed([2, -1, 0], shape=[None])
    rows = tf.feature_column.input_layer({"id": ids}, column)
    return _op_names(tf, t), rows, t.raises(lambda: t.run(rows, {ids: [3]})), t.raises(lambda: t.run(rows, {ids: [-2]}))


def linear_models(tf, t):
    fc, features = tf.feature_column, _features(tf, t)
    columns = [*_categorical(tf, t), fc.numeric_column("size")]
    logits = [fc.linear_model(features, columns, 2, combiner) for combiner in ("sum", "mean", "sqrtn")]
    names = _op_names(tf, t)
    _randomize(tf, t)
    return names, logits, t.gradients(logits[0], tf.trainable_variables()[:9])


def rows_that_an_optimizer_moves(tf, t):
    """Ftrl rewrites every row that is looked up, even with a gradient of zero."""
    t.skip_names()
    tf.set_random_seed(1)
    fc, spread = tf.feature_column, [[0, 0], [0, 2], [1, 1]]
    features = {
        "full": tf.SparseTensor(spread, t.feed(["b", "z", "c"]), [2, 3]),
        "gappy": tf.SparseTensor(spread, t.feed(["b", "c", "z"]), [2, 3]),
        "padded": t.feed([["b", ""], ["z", "c"]]),
        "blank": t.feed([["b", "b"], ["", ""]]),
        "single": t.feed(["c", ""]),
    }
    words = [fc.categorical_column_with_vocabulary_list(key, ["a", "b", "c", "d"]) for key in sorted(features)]
    columns = [fc.embedding_column(each, 2) for each in (*words, fc.crossed_column([words[-1], "single"], 4))]
    joined = fc.input_layer(features, columns)
    t.run(tf.train.FtrlOptimizer(0.1).minimize(tf.reduce_sum(tf.sin(joined))))
    return joined, tf.trainable_variables()


def sequences(tf, t):
    tf.set_random_seed(5)
    fc, places = tf.contrib.feature_column, [[0, 0], [0, 1], [2, 0]]
    features = {
        "word": tf.SparseTensor(places, t.feed(["a", "c", "b"]), [4, 2]),
        "size": tf.SparseTensor(places, t.feed([1.0, 2.0, 3.0]), [4, 2]),
    }
    word = fc.sequence_categorical_column_with_vocabulary_list("word", ["a", "b", "c"])
    columns = [tf.feature_column.embedding_column(word, 2), tf.feature_column.indicator_column(word)]
    both = fc.sequence_input_layer(features, [*columns, fc.sequence_numeric_column("size", default_value=-1.0)])
    return both, [each.name for each in tf.global_variables()]


def parsing_specs(tf, t):
    fc = tf.feature_column
    columns = [fc.numeric_column("size", (2, 1), 3), *_categorical(tf, t)[:4], *_categorical(tf, t)[5:]]
    specs = [
        fc.make_parse_example_spec(columns),
        tf.estimator.classifier_parse_example_spec(columns[:1], "label", weight_column="w"),
        tf.estimator.regressor_parse_example_spec(columns[:1], "label", label_dimension=3),
    ]
    return [{key: repr(feature) for key, feature in spec.items()} for spec in specs]


def own_transformations(tf, t):
    t.skip_names()
    fc = tf.feature_column
    plain = fc.categorical_column_with_identity("id", 3, 0)

    class Shifted(type(plain)):
        def _transform_feature(self, inputs):
            ids = super()._transform_feature(inputs)
            return tf.SparseTensor(ids.indices, (ids.values + 1) % 3, ids.dense_shape)

    given = {plain: tf.SparseTensor([[1, 0]], t.feed([2], np.int64), [2, 1])}
    return fc.input_layer(_features(tf, t), fc.indicator_column(Shifted(*plain))), fc.input_layer(
        given, fc.indicator_column(plain)
    )


def columns_sort_beside_strings(tf, t):
    return [getattr(each, "name", each) for each in sorted([*_categorical(tf, t), "Id", "Z"])]


def mistakes(tf, t):
    t.skip_names()
    fc, features = tf.feature_column, _features(tf, t)
    word, size = _categorical(tf, t)[0], fc.numeric_column("size")
    attempts = [
        lambda: fc.input_layer(features, [word]),
        lambda: fc.input_layer(features, [fc.numeric_column("absent")]),
        lambda: fc.input_layer(features, [size, fc.numeric_column("size", 2)]),
        lambda: fc.linear_model(features, [fc.categorical_column_with_hash_bucket("id", 3)]),
        lambda: fc.bucketized_column(size, [1, 1]),
        lambda: fc.numeric_column("size", 2, [1.5, 2], tf.int32),
        lambda: fc.categorical_column_with_vocabulary_list("word", ["a", "a"]),
        lambda: fc.crossed_column([fc.categorical_column_with_hash_bucket("word", 3), "other"], 3),
    ]
    return [t.raises(attempt) for attempt in attempts]


def keras_layers(tf, t):
    tf.set_random_seed(2)
    fc, categorical = tf.feature_column, _categorical(tf, t)
    columns = [fc.numeric_column("size"), fc.embedding_column(categorical[6], 2), fc.indicator_column(categorical[3])]
    layer = tf.keras.layers.DenseFeatures(columns)
    joined = layer(_features(tf, t))
    names, copy = _op_names(tf, t), tf.keras.layers.DenseFeatures.from_config(layer.get_config())
    steps = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], t.feed(["a", "c", "b"]), [3, 2])
    word = fc.sequence_categorical_column_with_hash_bucket("word", 4)
    sequences = tf.keras.experimental.SequenceFeatures([fc.embedding_column(word, 2)])({"word": steps})
    return (
        names,
        joined,
        sequences,
        [each.name for each in layer.weights],
        repr(copy.get_config()["feature_columns"][2]),
    )
