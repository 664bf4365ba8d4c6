"""Checks that TensorFlow reads the Keras files that Stillflow writes.

    python tools/keras_interchange.py PYTHON...      each a Python that has TensorFlow 1.15

The reader must predict as the writer did, and train on to the writer's losses.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np

WORDS, TARGETS = np.array([[1, 2, 0], [3, 1, 1]]), np.array([[1.0, 0], [0, 1]])


def build(keras):
    L = keras.layers
    words = keras.Input((3,), name="words")
    x = L.Bidirectional(L.LSTM(2, return_sequences=True))(L.Embedding(4, 2, mask_zero=True)(words))
    x = L.RNN([L.GRUCell(2), L.SimpleRNNCell(2)])(L.TimeDistributed(L.Dense(2))(x))
    head = keras.Sequential([L.BatchNormalization(input_shape=(2,)), L.Dense(2, "softmax")], name="head")
    model = keras.Model(words, head(2.0 * x))
    model.compile("adam", keras.losses.CategoricalCrossentropy(), ["acc", keras.metrics.Precision()])
    return model


def write():
    import stillflow as tf

    model = build(tf.keras)
    model.train_on_batch(WORDS, TARGETS)
    model.save("model.h5")
    model.save("saved", save_format="tf")
    model.save_weights("weights.h5")
    model.save_weights("weights.ckpt")
    tf.keras.experimental.export_saved_model(model, "exported")
    outputs = model.predict(WORDS)
    losses = [model.train_on_batch(WORDS, TARGETS)[0] for _ in range(3)]
    np.savez("expected", outputs=outputs, losses=losses, config=model.to_json())


def read():
    import tensorflow as tf

    keras, expected = tf.keras, np.load("expected.npz")

    def check(name, model, trains=False):
        np.testing.assert_allclose(model.predict(WORDS), expected["outputs"], atol=1e-5, err_msg=name)
        if trains:
            losses = [model.train_on_batch(WORDS, TARGETS)[0] for _ in range(3)]
            np.testing.assert_allclose(losses, expected["losses"], rtol=1e-3, err_msg=name)
        keras.backend.clear_session()
        print("reads", name)

    check("model.h5", keras.models.load_model("model.h5"), trains=True)
    for name in ("weights.h5", "weights.ckpt"):
        model = keras.models.model_from_json(str(expected["config"]))
        model.load_weights(name)
        check(name, model)
    for name in ("saved", "exported"):
        check(name, keras.experimental.load_from_saved_model(name))
        with tf.Session(graph=tf.Graph()) as session:
            signature = tf.saved_model.load(session, ["serve"], name).signature_def["serving_default"]
            outputs = session.run(signature.outputs["head"].name, {signature.inputs["words"].name: WORDS})
        np.testing.assert_allclose(outputs, expected["outputs"], atol=1e-5, err_msg=name)
    with tf.Session(graph=tf.Graph()) as session:
        signatures = tf.saved_model.load(session, ["train"], "exported").signature_def
        step = signatures["__saved_model_train_op"].outputs["__saved_model_train_op"].name
        fetches, feeds = [signatures["train"].outputs["loss"].name, step], {"words:0": WORDS, "head_target:0": TARGETS}
        np.testing.assert_allclose([session.run(fetches, feeds)[0] for _ in range(3)], expected["losses"], rtol=1e-3)
    print("trains the exported graph")


if __name__ == "__main__":
    if sys.argv[1] == "--read":
        read()
    else:
        script = os.path.abspath(__file__)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            write()
            failures = [subprocess.call([python, script, "--read"]) for python in sys.argv[1:]]
            os.chdir(os.path.dirname(script))
        sys.exit(any(failures))
