"""Records small model files with another Keras, and what that Keras computes from them.

    python record_files.py MODULE NAME

MODULE is `keras`, `tensorflow.keras` or `tf_keras`. It writes fixtures/NAME.zip, which holds each model's file and an
.npz of inputs, outputs and the outputs after two more steps. With TensorFlow 1.15,
`record_files.py applications [CASE...]` records the applications' layers instead.
"""

import importlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
RANDOM = np.random.RandomState(0)


def stacked(keras):
    """A Sequential inside another, with a frozen layer."""
    L = keras.layers
    inner = keras.models.Sequential([L.Dense(3, input_shape=(2,), trainable=False), L.LeakyReLU(), L.Dense(2)])
    layers = [
        L.Conv2D(2, 2, input_shape=(4, 4, 1), kernel_regularizer="l2", kernel_initializer="he_normal"),
        L.SeparableConv2D(2, 2, activation="relu", padding="same"),
        L.MaxPooling2D(),
        L.Flatten(),
        inner,
        L.Activation("softmax"),
    ]
    model = keras.models.Sequential(layers)
    model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
    return model, [RANDOM.rand(3, 4, 4, 1)]


def recurrent(keras):
    L = keras.layers
    words, features = L.Input((3,), dtype="int32"), L.Input((3, 2))
    encoded = L.Bidirectional(L.LSTM(1))(L.Embedding(4, 2, mask_zero=True)(words))
    shared = keras.models.Sequential([L.Dense(2, input_shape=(2,))])
    decoded = L.GRU(2)(L.TimeDistributed(L.Dense(2))(features), initial_state=shared(encoded))
    model = keras.models.Model([words, features], L.concatenate([shared(decoded), encoded]))
    model.compile("rmsprop", "mse")
    return model, [np.array([[1, 2, 0], [3, 0, 0], [1, 1, 2]]), RANDOM.rand(3, 3, 2)]


def later(keras):
    """What tf.keras gained after 1.15."""
    import tensorflow as tf

    L, x = keras.layers, keras.Input((6, 6, 2))
    norm = L.Normalization()
    norm.adapt(RANDOM.rand(4, 6, 6, 2).astype("float32"))
    y = L.Conv2D(4, 2, groups=2, activation="swish")(L.Resizing(4, 3)(norm(L.Rescaling(2.0, -1)(x))))
    y = L.GroupNormalization(2)(y) * L.GlobalAveragePooling2D(keepdims=True)(y)
    y = L.Conv1DTranspose(2, 2, 2, activation="gelu")(tf.reshape(1 - y[..., 1:], [tf.shape(y)[0], 6, 3]))
    y = L.LayerNormalization()(y + L.MultiHeadAttention(2, 3)(y, y, use_causal_mask=True))
    y = tf.concat([L.UnitNormalization()(y)[:, 0], tf.reduce_mean(tf.nn.relu(y), axis=1)], -1)
    model = keras.Model(x, y)
    model.compile(
        keras.optimizers.SGD(0.01, 0.9), keras.losses.Huber(), metrics=["mae", keras.metrics.RootMeanSquaredError()]
    )
    return model, [RANDOM.rand(3, 6, 6, 2)]


def record_models(module, folder):
    keras = importlib.import_module(module)
    for make in (stacked, recurrent, *[later] * (module == "tf_keras")):
        model, inputs = make(keras)
        model.set_weights([each if each.ndim != 1 else each + RANDOM.rand(len(each)) for each in model.get_weights()])
        inputs = [each.astype("float32" if each.dtype.kind == "f" else "int32") for each in inputs]
        targets = RANDOM.rand(*model.predict(inputs).shape).astype("float32")
        model.train_on_batch(inputs, targets)
        path = os.path.join(folder, make.__name__)
        model.save(path + ".h5")
        if make is stacked and module != "keras":
            model.save(path, save_format="tf")
        seen = [model.predict(inputs)]
        for _ in range(2):
            model.train_on_batch(inputs, targets)
        np.savez(path, *inputs, targets=targets, before=seen[0], after=model.predict(inputs))


def record_applications(names):
    sys.path.insert(0, str(HERE.parent))
    import harness
    import tensorflow as tf
    from keras_files import application_cases

    path = HERE / "fixtures" / "applications.json"
    answers = json.loads(path.read_text()) if path.exists() else {}
    for name in names or [name for name, case in vars(application_cases).items() if callable(case) and name[0] != "_"]:
        answers[name] = harness.observe(application_cases._for_inference(name), tf)[0]
        lines = (json.dumps(key) + ":" + json.dumps(answers[key]) for key in sorted(answers))
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if sys.argv[1] == "applications":
        record_applications(sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            record_models(sys.argv[1], scratch)
            shutil.make_archive(str(HERE / "fixtures" / sys.argv[2]), "zip", scratch)
