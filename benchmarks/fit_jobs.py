"""Whole jobs on Keras and Estimator, as ordinary TensorFlow 1 programs."""

import tempfile

import numpy as np
from jobs import attend, embed, feed_forward, gelu, normalize, project_to_heads
from whole_job import job, main, random, tf

BATCH = 64


def fitted(layers, x, y):
    model = tf.keras.Sequential(layers)
    # Drawn by NumPy, since TensorFlow's versions derive different seeds for an initializer.
    shapes = [tuple(map(int, each.shape)) for each in model.weights]
    model.set_weights([random.randn(*shape) * (len(shape) > 1) / np.prod(shape[:-1]) ** 0.5 for shape in shapes])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model.fit(x, y, BATCH, epochs=2, shuffle=False, validation_data=(x[:512], y[:512])).history["loss"][0]


@job(steps=400, trains_itself=True)
def keras_convnet(steps):
    """`fit` of a small convolutional network on pictures the size of MNIST's."""
    layers, labels = tf.keras.layers, random.randint(10, size=steps * BATCH // 2)
    pictures = np.add(random.rand(10, 28, 28, 1)[labels] / 8, random.rand(len(labels), 28, 28, 1), dtype=np.float32)
    first = layers.Conv2D(32, 3, activation="relu", input_shape=(28, 28, 1))
    features = [first, layers.MaxPooling2D(), layers.Conv2D(64, 3, activation="relu"), layers.MaxPooling2D()]
    head = [layers.Flatten(), layers.Dense(128, activation="relu"), layers.Dense(10, activation="softmax")]
    return fitted(features + head, pictures, labels)


@job(steps=200, trains_itself=True)
def keras_lstm(steps):
    """`fit` of an LSTM that classifies texts of 80 words."""
    layers, words = tf.keras.layers, random.zipf(1.2, (steps * BATCH // 2, 80)) % 5000
    model = [layers.Embedding(5000, 64, input_length=80), layers.LSTM(64), layers.Dense(2, activation="softmax")]
    return fitted(model, words, words[:, -2] % 2)


NUMBERS, WORDS = ["age", "hours", "gain", "loss"], ["school", "work", "family", "trade", "country"]


def write_census():
    with open("census.csv", "w") as file:
        for _ in range(30000):
            numbers, words = random.rand(len(NUMBERS)), random.zipf(1.5, len(WORDS)) % 12
            label = numbers[0] + words[0] % 2 + random.randn() / 2 > 1
            file.write(",".join([*(f"{x:.3f}" for x in numbers), *(f"w{x}" for x in words), f"{label:d}"]) + "\n")


@job(steps=3000, write_input=write_census, trains_itself=True)
def wide_and_deep(steps):
    """A combined linear and deep Estimator trains on a CSV file, and is evaluated."""

    def parse(line):
        *fields, label = tf.decode_csv(line, [[0.0]] * len(NUMBERS) + [[""]] * len(WORDS) + [[0]])
        return dict(zip(NUMBERS + WORDS, fields)), label

    def read():
        return tf.data.TextLineDataset("census.csv").shuffle(5000, seed=1).map(parse, 2).repeat().batch(BATCH)

    columns, vocabulary = tf.feature_column, [f"w{number}" for number in range(12)]
    numbers = list(map(columns.numeric_column, NUMBERS))
    listed = [columns.categorical_column_with_vocabulary_list(name, vocabulary) for name in WORDS[:3]]
    hashed = [columns.categorical_column_with_hash_bucket(name, 1000) for name in WORDS[3:]]
    ages = columns.bucketized_column(numbers[0], [0.2, 0.4, 0.6, 0.8])
    crosses = [columns.crossed_column(keys, 1000) for keys in (["school", "trade"], [ages, "school", "trade"])]
    deep = (
        numbers + list(map(columns.indicator_column, listed)) + [columns.embedding_column(each, 8) for each in hashed]
    )
    with tempfile.TemporaryDirectory() as folder:
        estimator = tf.estimator.DNNLinearCombinedClassifier(
            folder,
            linear_feature_columns=[*listed, *hashed, ages, *crosses],
            dnn_feature_columns=deep,
            dnn_hidden_units=[100, 75, 50, 25],
            config=tf.estimator.RunConfig(tf_random_seed=7),
        )
        return estimator.train(read, steps=steps).evaluate(read, steps=100)["average_loss"]


@job(steps=20, trains_itself=True)
def bert(steps):
    """An Estimator trains BERT-base, from random weights, on batches of 8 texts of 128 words, and saves it."""
    width, length, batch, losses = 768, 128, 8, []
    words = random.randint(30522, size=(steps * batch, length))

    def model(features, labels, mode):
        seeds = iter(range(1, 100))

        def drop(x):
            return tf.nn.dropout(x, rate=0.1, seed=next(seeds))

        tf.get_variable_scope().set_initializer(
            lambda shape, **_: tf.truncated_normal(shape, 0, 0.02, seed=next(seeds))
        )
        x = drop(normalize(embed("words", features, 30522, width) + tf.get_variable("places", [length, width]), "in"))
        for block in range(12):
            with tf.variable_scope(f"block{block}"):
                x = normalize(x + drop(attend(*project_to_heads(x, 12), 1.0, drop)), "first")
                x = normalize(x + drop(feed_forward(x, gelu)), "second")
        loss = tf.losses.sparse_softmax_cross_entropy(
            labels, tf.layers.dense(tf.layers.dense(x[:, 0], width, tf.tanh), 2)
        )
        variables = tf.trainable_variables()
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 1.0)
        train = tf.train.AdamOptimizer(2e-6).apply_gradients(zip(gradients, variables), tf.train.get_global_step())
        watch = tf.train.LoggingTensorHook([loss], 1, formatter=lambda values: losses.extend(values.values()))
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train, training_hooks=[watch])

    def read():
        return tf.data.Dataset.from_tensor_slices((words, words[:, 1] % 2)).batch(batch, drop_remainder=True)

    with tempfile.TemporaryDirectory() as folder:
        tf.estimator.Estimator(model, folder).train(read, steps=steps)
    return np.mean(losses)


if __name__ == "__main__":
    main()
