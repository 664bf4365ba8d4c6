"""The canned estimators and their heads, seeded: metrics, predictions, checkpoints and signatures."""

import os

import numpy as np

# Each case builds and runs several graphs, which is too much to compile.
NUMPY_ONLY = True


def _rows(t, count=12):
    features = {
        "size": t.random.randn(count).astype(np.float32),
        "kind": t.random.choice(["a", "b", "c", ""], count),
        "town": t.random.choice(["x", "y", "z"], count),
        "weight": t.random.uniform(0.5, 2, count).astype(np.float32),
    }
    return features, t.random.randint(0, 3, count)


def _columns(tf):
    fc = tf.feature_column
    size, town = fc.numeric_column("size"), fc.categorical_column_with_hash_bucket("town", 5)
    kind, ranges = fc.categorical_column_with_vocabulary_list("kind", ["a", "b"]), fc.bucketized_column(size, [-1, 0])
    wide = [size, ranges, kind, town, fc.crossed_column([ranges, "town"], 6)]
    return wide, [size, ranges, fc.indicator_column(kind), fc.embedding_column(town, 2), fc.embedding_column(kind, 2)]


def _config(tf, t):
    t.skip_names()
    t.tolerance = 1e-4  # several steps of an adaptive optimizer
    return tf.estimator.RunConfig(t.folder, tf_random_seed=7)


def _outcome(tf, t, model, features, labels, arrays=False):
    def input_fn():
        return tf.data.Dataset.from_tensor_slices((features, labels)).batch(5)

    if arrays:
        input_fn = tf.estimator.inputs.numpy_input_fn(features, labels, 5, shuffle=False)
    metrics = model.train(input_fn).evaluate(input_fn)
    spec = tf.feature_column.make_parse_example_spec(_columns(tf)[0])
    exported = model.export_saved_model(
        os.path.join(t.folder, "export"), tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)
    )
    signatures = tf.saved_model.load(tf.Session(graph=tf.Graph()), ["serve"], exported).signature_def
    return {
        "metrics": metrics,
        "last": list(model.predict(input_fn))[-1],
        "variables": {name: model.get_variable_value(name) for name in model.get_variable_names()},
        "signatures": {key: [each.method_name, sorted(each.outputs)] for key, each in signatures.items()},
    }


def wide_and_deep(tf, t):
    (wide, deep), (features, labels) = _columns(tf), _rows(t)
    model = tf.estimator.DNNLinearCombinedClassifier(
        None, wide, "Ftrl", deep, "Adagrad", [4, 3], dnn_dropout=0.25, weight_column="weight", config=_config(tf, t)
    )
    return _outcome(tf, t, model, features, labels % 2)


def deep_classifier_on_arrays(tf, t):
    (features, labels), names = _rows(t), ["low", "middle", "high"]
    model = tf.estimator.DNNClassifier(
        [4], _columns(tf)[1], n_classes=3, label_vocabulary=names, batch_norm=True, config=_config(tf, t)
    )
    return _outcome(tf, t, model, features, np.array(names)[labels], arrays=True)


def deep_regressor_with_a_shared_embedding(tf, t):
    fc, (features, labels) = tf.feature_column, _rows(t)
    shared = fc.shared_embedding_columns([fc.categorical_column_with_hash_bucket(k, 5) for k in ("kind", "town")], 2)
    model = tf.estimator.DNNRegressor(
        [3],
        [_columns(tf)[1][3], *shared],
        label_dimension=2,
        optimizer=lambda: tf.train.GradientDescentOptimizer(0.02),
        input_layer_partitioner=tf.fixed_size_partitioner(2),
        config=_config(tf, t),
    )
    return _outcome(tf, t, model, features, np.stack([labels, -labels], 1))


def linear_classifier(tf, t):
    model = tf.estimator.LinearClassifier(_columns(tf)[0], n_classes=3, sparse_combiner="sqrtn", config=_config(tf, t))
    return _outcome(tf, t, model, *_rows(t))


def baseline_regressor(tf, t):
    model = tf.estimator.BaselineRegressor(weight_column="weight", config=_config(tf, t))
    return _outcome(tf, t, model, *_rows(t))


def several_heads(tf, t):
    contrib, (features, labels) = tf.contrib.estimator, _rows(t)
    heads = [
        contrib.binary_classification_head("weight", [0.4], name="two"),
        contrib.multi_label_head(3, "weight", [0.45], classes_for_class_based_metrics=[1], name="tags"),
        contrib.poisson_regression_head(name="count"),
        contrib.logistic_regression_head(name="share"),
    ]
    targets = {"two": labels % 2, "tags": np.eye(3, dtype=np.int64)[labels], "count": labels, "share": labels / 2.0}
    head = contrib.multi_head(heads, [1.0, 2.0, 0.5, 1.0])
    model = tf.estimator.LinearEstimator(head, _columns(tf)[0][:3], config=_config(tf, t))
    return _outcome(tf, t, model, features, targets)


def labels_that_do_not_fit(tf, t):
    (features, labels), config = _rows(t), _config(tf, t)
    model = tf.estimator.LinearClassifier(_columns(tf)[0][:1], n_classes=3, config=config)
    wrong = [labels + 1, labels * 0.5, np.eye(3, dtype=np.int32)[labels], labels.astype(str), None]
    return [
        t.raises(lambda y=y: model.train(lambda: (features, None if y is None else tf.constant(y)), steps=1))
        for y in wrong
    ]


def k_means(tf, t):
    points = t.random.randn(12, 2).astype(np.float32)

    def input_fn():
        return tf.train.limit_epochs(tf.constant(points), 1)

    model = tf.contrib.factorization.KMeansClustering(3, use_mini_batch=False, random_seed=2, config=_config(tf, t))
    model.train(lambda: tf.constant(points), steps=3)
    nearest, distances = list(model.predict_cluster_index(input_fn)), list(model.transform(input_fn))
    return model.cluster_centers(), model.score(input_fn), nearest, distances[0], model.get_variable_names()
