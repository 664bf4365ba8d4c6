"""What Keras fetches, draws, logs and sends."""

import hashlib
import http.server
import io
import json
import os
import subprocess
import sys
import tarfile
import threading

import numpy as np
import pytest

import stillflow as tf

keras = tf.keras


def archive(path, **members):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return path.as_uri()


def test_get_file_fetches_once_and_again_for_another_digest(tmp_path):
    source = tmp_path / "source"

    def get(**options):
        with open(keras.utils.get_file("a.txt", source.as_uri(), cache_dir=tmp_path, **options), "rb") as file:
            return file.read()

    source.write_bytes(b"old")
    assert get() == b"old"
    source.write_bytes(b"new")
    assert get() == get(md5_hash=hashlib.md5(b"old").hexdigest()) == b"old"
    assert get(file_hash=hashlib.sha256(b"new").hexdigest()) == b"new"
    source.unlink()
    with pytest.raises(RuntimeError, match=r"Copy the file to .*a\.txt"):
        get(file_hash="0" * 64)
    assert get() == b"new"
    assert os.listdir(tmp_path / "datasets") == ["a.txt"]


def test_get_file_unpacks_only_into_the_cache(tmp_path):
    origin = archive(tmp_path / "good.tgz", **{"set/a": b"1"})
    folder = keras.utils.get_file("set", origin, untar=True, cache_dir=tmp_path)
    assert os.listdir(folder) == ["a"]
    origin = archive(tmp_path / "bad.tgz", **{"other/a": b"1", "../../escaped": b"2"})
    with pytest.raises(tarfile.TarError):
        keras.utils.get_file("other", origin, untar=True, cache_dir=tmp_path)
    assert sorted(os.listdir(tmp_path / "datasets")) == ["other.tar.gz", "set", "set.tar.gz"]
    assert not (tmp_path / "escaped").exists()


def test_settings_come_from_keras_json(tmp_path):
    (tmp_path / "keras.json").write_text('{\r\n"floatx": "float64", "backend": "theano"}', encoding="utf-8-sig")
    program = "import stillflow as tf; print(tf.keras.backend.floatx(), tf.keras.backend.epsilon())"
    environment = {**os.environ, "KERAS_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).split() == [b"float64", b"1e-07"]


def fit_words(*callbacks):
    with tf.Graph().as_default():
        model = keras.Sequential([keras.layers.Embedding(5, 2, input_length=3), keras.layers.Flatten()])
        model.compile("sgd", "mse")
        data = np.arange(12).reshape(4, 3) % 5, np.ones((4, 6))
        history = model.fit(*data, epochs=2, verbose=0, validation_data=data, callbacks=list(callbacks)).history
        return history, model.get_weights()[0]


def test_tensorboard_saves_embeddings_for_the_projector(tmp_path):
    words = np.array([[0, 1, 2], [4, 4, 4]])
    board = keras.callbacks.TensorBoard(tmp_path, embeddings_freq=1, embeddings_data=words, embeddings_metadata="a.tsv")
    _, table = fit_words(board)
    saved = tf.train.load_variable(str(tmp_path), "embedding_embedding")
    np.testing.assert_array_equal(saved, table[words].reshape(2, 6))
    assert 'metadata_path: "a.tsv"' in (tmp_path / "projector_config.pbtxt").read_text()


def test_the_newer_tensorboard_logs_validation_apart(tmp_path):
    history, _ = fit_words(tf.compat.v2.keras.callbacks.TensorBoard(tmp_path, write_graph=False))
    for folder, key in (("train", "loss"), ("validation", "val_loss")):
        (path,) = (tmp_path / folder).iterdir()
        values = [value for event in tf.train.summary_iterator(str(path)) for value in event.summary.value]
        assert {each.tag for each in values} == {"epoch_loss"}
        assert [each.simple_value for each in values] == pytest.approx(history[key])


def test_a_restarted_fit_loads_the_latest_checkpoint(tmp_path):
    def keeper():
        return keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.h5", load_weights_on_restart=True)

    first, _ = fit_words(keeper())
    second, _ = fit_words(keeper())
    assert second["loss"][0] == pytest.approx(first["val_loss"][-1])


def test_remote_monitor_posts_each_epoch(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    posts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        history, _ = fit_words(
            keras.callbacks.RemoteMonitor(f"http://127.0.0.1:{server.server_port}", send_as_json=True)
        )
        server.shutdown()
    assert [(each["epoch"], each["loss"]) for each in posts] == list(enumerate(history["loss"]))


def test_a_drawing_has_every_layer_and_connection():
    pytest.importorskip("pydot")
    with tf.Graph().as_default():
        inner = keras.Sequential([keras.layers.Dense(2, input_shape=(2,), name="inside")])
        start = keras.Input((2,), name="start")
        model = keras.Model(start, keras.layers.add([start, inner(start)]))
    drawing = keras.utils.model_to_dot(model, show_shapes=True)
    assert len(drawing.get_edges()) == 3
    assert "start: InputLayer" in drawing.to_string()
    assert "inside: Dense" in keras.utils.model_to_dot(model, expand_nested=True).to_string()


def test_multi_gpu_model_splits_and_joins_the_batch(monkeypatch):
    with tf.Graph().as_default():
        model = keras.Sequential([keras.layers.Dense(2, input_shape=(3,))])
        with pytest.raises(ValueError, match="--workers"):
            keras.utils.multi_gpu_model(model, 64)
        gpu = type("Device", (), {"device_type": "GPU"})
        monkeypatch.setattr(tf.Session, "list_devices", lambda self: [gpu, gpu])
        x = np.arange(15).reshape(5, 3)
        np.testing.assert_allclose(keras.utils.multi_gpu_model(model, 2).predict(x), model.predict(x), 1e-6)
