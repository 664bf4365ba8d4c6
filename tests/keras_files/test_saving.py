import io
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

import stillflow as tf

L = tf.keras.layers
X = np.random.RandomState(0).rand(4, 3, 2).astype(np.float32)
Y = X.sum((1, 2))[:, None]


def small(optimizer=None):
    model = tf.keras.Sequential(
        [L.GRU(2, input_shape=(3, 2), name="gru"), L.BatchNormalization(), L.Dense(1, name="y")]
    )
    if optimizer:
        model.compile(optimizer, "mse", ["mae"])
        model.train_on_batch(X, Y)
    return model


def assert_alike(a, b, x=X):
    np.testing.assert_allclose(a.predict(x), b.predict(x), atol=1e-6)


@pytest.mark.parametrize("save_format", ["h5", "tf"])
def test_training_goes_on_as_if_it_had_not_stopped(save_format, tmp_path):
    model = small("adam")
    model.save(tmp_path / "m", save_format=save_format)
    loaded = tf.keras.models.load_model(tmp_path / "m")
    for _ in range(2):
        np.testing.assert_allclose(loaded.train_on_batch(X, Y), model.train_on_batch(X, Y), rtol=1e-6)


@pytest.mark.parametrize("name", ["w.h5", "w.ckpt"])
def test_weights_come_back(name, tmp_path):
    model, other = small(), small()
    model.save_weights(tmp_path / name)
    other.load_weights(tmp_path / name)
    assert_alike(model, other)
    assert tf.train.latest_checkpoint(tmp_path) == (str(tmp_path / name) if name.endswith("ckpt") else None)


def test_a_stream_holds_a_model():
    model, stream = small(), io.BytesIO()
    model.save(stream)
    assert_alike(model, tf.keras.models.load_model(stream))


def test_attributes_are_the_bytes_that_tensorflow_decodes(tmp_path):
    small("sgd").save(tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        for group, key in ((file, "model_config"), (file, "training_config"), (file["model_weights"], "backend")):
            assert h5py.check_string_dtype(group.attrs.get_id(key).dtype).encoding == "ascii"
        assert file["model_weights/y"].attrs["weight_names"].tolist() == [b"y/kernel:0", b"y/bias:0"]


def test_by_name_loads_only_matching_layers_and_a_mismatch_loads_none(tmp_path):
    model = small()
    model.save(tmp_path / "m.h5")
    other = tf.keras.Sequential([L.GRU(2, input_shape=(3, 2), name="gru"), L.Dense(2), L.Dense(3)])
    before = other.get_weights()
    with pytest.raises(ValueError, match=r"needs weights of the shapes"):
        other.load_weights(tmp_path / "m.h5")
    np.testing.assert_array_equal(other.get_weights()[0], before[0])
    other.load_weights(tmp_path / "m.h5", by_name=True)
    np.testing.assert_array_equal(other.get_weights()[0], model.get_weights()[0])
    np.testing.assert_array_equal(other.get_weights()[3], before[3])


def test_an_inner_model_loads_however_it_is_frozen(tmp_path):
    def nested():
        return tf.keras.Sequential([small()])

    with tf.Graph().as_default():
        model = nested()
        model.layers[0].layers[0].trainable = False
        model.save_weights(tmp_path / "w.h5")
        expected = model.predict(X)
    other = nested()
    other.load_weights(tmp_path / "w.h5")
    np.testing.assert_allclose(other.predict(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("cudnn", "plain", "options"), [("CuDNNLSTM", "LSTM", {}), ("CuDNNGRU", "GRU", {"reset_after": True})]
)
def test_cudnn_weights_convert_both_ways(cudnn, plain, options, tmp_path):
    def around(layer):
        return tf.keras.Sequential([L.Bidirectional(layer, input_shape=(3, 2))])

    first, last = (around(getattr(L, cudnn)(3, bias_initializer="normal")) for _ in range(2))
    middle = around(getattr(L, plain)(3, recurrent_activation="sigmoid", **options))
    for source, target in ((first, middle), (middle, last)):
        source.save_weights(tmp_path / "w.h5")
        target.load_weights(tmp_path / "w.h5")
        assert_alike(source, target)


def test_configs_as_text():
    model = small()
    for copy in (
        tf.keras.models.model_from_json("\ufeff" + model.to_json(indent=1).replace("\n", "\r\n")),
        tf.keras.models.model_from_yaml(model.to_yaml()),
        tf.keras.models.model_from_yaml(
            model.to_yaml().replace("batch_input_shape:", "batch_input_shape: !!python/tuple")
        ),
    ):
        assert copy.to_json() == model.to_json()
    with pytest.raises(ValueError, match="could run code"):
        tf.keras.models.model_from_yaml("!!python/object/apply:os.getcwd []")


def test_an_export_serves_evaluates_and_trains(tmp_path):
    model = small("adam")
    tf.keras.experimental.export_saved_model(model, tmp_path)
    assert_alike(model, tf.keras.experimental.load_from_saved_model(tmp_path))
    with tf.load(tmp_path) as served:
        np.testing.assert_allclose(served(gru_input=X), model.predict(X), atol=1e-6)
    with tf.load(tmp_path, tags="eval") as judged:
        np.testing.assert_allclose(judged(gru_input=X, y_target=Y)["loss"], model.evaluate(X, Y, verbose=0)[0], 1e-5)
    with tf.Session(graph=tf.Graph()) as session:
        signatures = tf.saved_model.load(session, ["train"], str(tmp_path)).signature_def
        step = signatures["__saved_model_train_op"].outputs["__saved_model_train_op"].name
        fetches, feeds = [signatures["train"].outputs["loss"].name, step], {"gru_input:0": X, "y_target:0": Y}
        losses = [session.run(fetches, feeds)[0] for _ in range(2)]
    np.testing.assert_allclose(losses, [model.train_on_batch(X, Y)[0] for _ in range(2)], 1e-5)


def test_a_subclassed_model_is_served_but_has_no_layers_to_load(tmp_path):
    class Own(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.dropout = L.Dense(1), L.Dropout(0.5)

        def call(self, inputs, training=None):
            return self.dense(self.dropout(inputs, training=training))

    model = Own()
    expected = model.predict(X)
    with pytest.raises(NotImplementedError, match="save_weights"):
        model.save(tmp_path / "m.h5")
    model.save(tmp_path / "m", save_format="tf")
    with tf.load(tmp_path / "m") as served:
        np.testing.assert_allclose(served(X), expected, atol=1e-6)
    with pytest.raises(ValueError, match="no config of a Keras model"):
        tf.keras.models.load_model(tmp_path / "m")


def test_a_killed_save_leaves_the_previous_file(tmp_path):
    path = tmp_path / "m.h5"
    small().save(path)
    before = path.read_bytes()
    program = (
        "import os, sys, h5py, stillflow as tf\n"
        "h5py.Group.create_dataset = lambda *_, **__: os._exit(9)\n"
        "tf.keras.Sequential([tf.keras.layers.Dense(1, input_dim=1)]).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9
    assert path.read_bytes() == before
    small().save(path)
    assert os.listdir(tmp_path) == ["m.h5"]


def test_a_tokenizer_comes_back_from_json():
    text = tf.keras.preprocessing.text
    tokenizer = text.Tokenizer(3, oov_token="?")
    tokenizer.fit_on_texts(["a b a", "b c"])
    assert vars(text.tokenizer_from_json(tokenizer.to_json())) == vars(tokenizer)


def test_a_stateful_model_is_served_from_zeros_and_goes_on_itself(tmp_path):
    model = tf.keras.Sequential([L.SimpleRNN(1, stateful=True, batch_input_shape=X.shape, activity_regularizer="l2")])
    model.add_metric(model.output, "mean", "level")
    model.compile("sgd", "mse")
    for save_format in ("h5", "tf"):
        model.save(tmp_path / save_format, save_format=save_format)
    first = model.predict(X)
    assert np.abs(model.predict(X) - first).max() > 1e-4
    assert np.isfinite(model.train_on_batch(X, Y)).all()
    for save_format in ("h5", "tf"):
        np.testing.assert_allclose(tf.load(tmp_path / save_format)(X), first, atol=1e-6)
