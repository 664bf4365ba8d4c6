"""`tf.contrib.learn` and the feature columns of `tf.contrib.layers`."""

import numpy as np

# Each case builds and runs several graphs, which is too much to compile.
NUMPY_ONLY = True


def _config(tf, t):
    t.skip_names()
    t.tolerance = 1e-4  # several steps of an adaptive optimizer
    return tf.contrib.learn.RunConfig(tf_random_seed=4, model_dir=t.folder)


def _variables(model):
    return {name: model.get_variable_value(name) for name in model.get_variable_names()}


def network_on_arrays(tf, t):
    learn, x, y = tf.contrib.learn, t.random.randn(10, 3), t.random.randint(0, 3, 10)
    model = learn.DNNClassifier(
        [4], learn.infer_real_valued_columns_from_input(x), n_classes=3, dropout=0.2, config=_config(tf, t)
    )
    unfitted = t.raises(lambda: model.evaluate(x, y))
    hits = learn.MetricSpec(tf.contrib.metrics.streaming_accuracy, "classes")
    metrics = model.fit(x, y, steps=5, batch_size=4).evaluate(x, y, metrics={"hits": hits})
    return unfitted, metrics, list(model.predict(x)), model.predict_proba(x, as_iterable=False), _variables(model)


def wide_and_deep_on_constants(tf, t):
    layers, ages = tf.contrib.layers, t.random.randn(6)

    def input_fn():
        tags = tf.SparseTensor([[0, 0], [0, 1], [2, 0], [3, 0], [5, 0]], ["a", "b", "b", "z", "a"], [6, 2])
        features = {"age": tf.constant(ages), "tag": tags, "id": tf.constant([[3], [9], [4], [0], [1], [7]])}
        return {"weight": tf.constant([[1.0], [2], [1], [3], [1], [1]]), **features}, tf.constant(
            [[1], [0], [0], [1], [1], [0]]
        )

    age, tag = layers.real_valued_column("age"), layers.sparse_column_with_keys("tag", ["a", "b"], combiner="sqrtn")
    ranges, ids = (
        layers.bucketized_column(age, [0, 1]),
        layers.sparse_column_with_integerized_feature("id", 4, dtype=tf.int32),
    )
    crosses = [layers.crossed_column([tag, ranges], 7), layers.crossed_column([ranges, ids], 5, hash_key=3)]
    model = tf.contrib.learn.DNNLinearCombinedClassifier(
        weight_column_name="weight",
        linear_feature_columns=[age, tag, ranges, ids, *crosses],
        config=_config(tf, t),
    )
    metrics = model.fit(input_fn=input_fn, steps=3).evaluate(input_fn=input_fn, steps=1)
    embedding = layers.embedding_column(tag, 2, initializer=tf.constant_initializer([1, 2, 3, 4]))
    joined = layers.input_from_feature_columns(input_fn()[0], [age, layers.one_hot_column(tag), embedding, ranges])
    names = [each.name for each in tf.global_variables()]
    return metrics, list(model.predict(input_fn=input_fn)), _variables(model), joined, names


def linear_regressor_in_an_experiment(tf, t):
    learn, x = tf.contrib.learn, t.random.randn(6, 2).astype(np.float32)

    def input_fn():
        return {"x": tf.constant(x)}, tf.constant(x[:, 0] * 2)

    model = learn.LinearRegressor([tf.contrib.layers.real_valued_column("x", 2)], config=_config(tf, t))
    experiment = learn.Experiment(model, input_fn, input_fn, train_steps=4, eval_steps=1)
    results = learn.learn_runner.run(lambda output_dir: experiment, t.folder)
    return results, model.predict_scores(input_fn=input_fn, as_iterable=False), _variables(model)


def own_model_function(tf, t):
    learn, x, y = tf.contrib.learn, t.random.randn(7, 2).astype(np.float32), t.random.randint(0, 2, 7)

    def model_fn(features, target):
        logits = tf.contrib.layers.fully_connected(features, 2, None)
        loss = tf.losses.softmax_cross_entropy(tf.one_hot(target, 2), logits)
        step = tf.contrib.layers.optimize_loss(loss, tf.train.get_global_step(), 0.1, "Adagrad")
        return {"class": tf.argmax(logits, 1), "prob": tf.nn.softmax(logits)}, loss, step

    model = learn.SKCompat(learn.Estimator(model_fn, config=_config(tf, t))).fit(x, y, 3, steps=4)
    return model.score(x, y, 4), model.predict(x, 4)
