"""Keras files in `stillflow.load` and the commands, which run none of their code and read no other file."""

import json
from unittest import mock

import h5py
import numpy as np
import pytest

import stillflow as tf
from stillflow.cli.main import main

L = tf.keras.layers
X = np.float32([[1, 2], [3, -1]])


class Doubling(L.Layer):
    def call(self, inputs):
        return 2 * inputs


def saved(path, *layers):
    model = tf.keras.Sequential([L.Dense(2, input_dim=2, name="first"), *layers, L.Dropout(0.5), L.Dense(1, name="y")])
    model.save(path)
    return model


def command(capsys, *words):
    try:
        with mock.patch("sys.argv", ["stillflow", *map(str, words)]):
            status = main()
    except SystemExit as stop:
        status = stop.code
    return status or 0, capsys.readouterr().out


def edit_config(path, change):
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        change(config["config"])
        file.attrs.update(model_config=json.dumps(config), keras_version="2.9.0")


def test_every_command_takes_the_file_whatever_it_is_called(tmp_path, capsys):
    path = tmp_path / "model.pb"
    expected = saved(path, L.BatchNormalization()).predict(X)
    report = json.loads(command(capsys, "inspect", path, "--json")[1])
    assert report["format"] == "Keras"
    assert [each["name"] for each in report["inputs"] + report["outputs"]] == ["first_input:0", "y/BiasAdd:0"]
    np.save(tmp_path / "x.npy", X)
    assert not command(
        capsys, "predict", path, "--feed", f"first_input={tmp_path / 'x.npy'}", "-o", tmp_path / "y.npz"
    )[0]
    np.testing.assert_allclose(np.load(tmp_path / "y.npz")["y"], expected, atol=1e-6)
    assert not command(capsys, "freeze", path, "-o", tmp_path / "frozen.pb")[0]
    np.testing.assert_allclose(tf.load(tmp_path / "frozen.pb")(X), expected, atol=1e-6)
    assert not command(capsys, "view", path, "-o", tmp_path / "page.html")[0]
    assert "first/kernel" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_weights_alone_say_so_and_go_with_a_json_file(tmp_path, capsys):
    model = saved(tmp_path / "whole.h5")
    model.save_weights(tmp_path / "weights.h5")
    (tmp_path / "layers.json").write_text("\ufeff" + model.to_json(), encoding="utf-8")
    for load in (tf.load, tf.keras.models.load_model):
        with pytest.raises(ValueError, match="weights alone"):
            load(tmp_path / "weights.h5")
    listing = command(capsys, "inspect", tmp_path / "weights.h5")[1]
    assert "weights alone" in listing and "first/kernel" in listing
    with pytest.raises(ValueError, match="--checkpoint"):
        tf.load(tmp_path / "layers.json")(X)
    joined = tf.load(tmp_path / "layers.json", checkpoint=tmp_path / "weights.h5")
    np.testing.assert_allclose(joined(X), model.predict(X), atol=1e-6)


def test_code_is_named_and_taken_only_from_the_user(tmp_path, capsys, monkeypatch):
    path = tmp_path / "m.h5"
    noisy = L.Lambda(lambda x: print("ran") or x + 1, lambda shape: print("ran") or shape, name="shift")
    expected = saved(path, noisy, Doubling()).predict(X)
    capsys.readouterr()
    with pytest.raises(ValueError, match=r"Lambda layer 'shift', the custom layer 'Doubling'.*custom_objects"):
        tf.load(path)
    supplied = tf.load(path, custom_objects={"shift": lambda x: x + 1, "Doubling": Doubling})
    np.testing.assert_allclose(supplied(X), expected, atol=1e-6)
    assert "ran" not in capsys.readouterr().out
    assert "Lambda layer 'shift'" in command(capsys, "inspect", path)[1]
    assert "Lambda layer 'shift'" in command(capsys, "view", path, "-o", tmp_path / "page.html")[0]
    (tmp_path / "mine.py").write_text(
        "import stillflow as tf\n"
        "custom_objects = {'shift': lambda x: x + 1, 'Doubling': lambda **c: tf.keras.layers.Lambda(lambda x: 2 * x)}"
    )
    monkeypatch.setattr("stillflow.compat.installation.install", lambda: None)
    monkeypatch.syspath_prepend(tmp_path)
    with tf.keras.utils.custom_object_scope():
        assert not command(capsys, "freeze", path, "--custom-objects", tmp_path / "mine.py", "-o", tmp_path / "f.pb")[0]
    np.testing.assert_allclose(tf.load(tmp_path / "f.pb")(X), expected, atol=1e-6)


@pytest.mark.parametrize("how", ["link", "storage", "virtual"])
def test_values_in_other_files_are_refused(how, tmp_path):
    path, other = tmp_path / "m.h5", str(tmp_path / "other.h5")
    saved(path).save(other)
    name = "model_weights/y/y/bias:0"
    with h5py.File(path, "r+") as file:
        del file[name]
        if how == "link":
            file[name] = h5py.ExternalLink(other, name)
        elif how == "storage":
            file.create_dataset(name, (1,), "f", external=[(other, 0, 4)])
        else:
            layout = h5py.VirtualLayout((1,), "f")
            layout[:] = h5py.VirtualSource(other, name, (1,))
            file.create_virtual_dataset(name, layout)
    for load in (tf.load, tf.keras.models.load_model):
        with pytest.raises(OSError, match=r"Refused.*bias"):
            load(path)


def test_an_op_layer_is_confined(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "private").write_text("1")
    name = tf.keras.Input((), dtype=tf.string)
    tf.keras.Model(name, tf.read_file(name[0])).save(tmp_path / "model" / "m.h5")
    with pytest.raises(tf.errors.PermissionDeniedError, match="outside the model's folder"):
        tf.load(tmp_path / "model")([str(tmp_path / "private")])
    assert tf.load(tmp_path / "model", allow_files=True)([str(tmp_path / "private")]) == b"1"


def test_a_function_layer_may_only_compute(tmp_path):
    saved(tmp_path / "m.h5")
    layer = {"class_name": "TFOpLambda", "config": {"name": "op", "function": "io.gfile.remove"}}
    edit_config(tmp_path / "m.h5", lambda config: config["layers"].append(layer))
    with pytest.raises(ValueError, match="does not run from a file"):
        tf.load(tmp_path / "m.h5")


def test_damage_is_named(tmp_path):
    path = tmp_path / "m.h5"
    saved(path)
    whole = path.read_bytes()
    for content, cause in ((whole[:3000], "cut short"), (b"version https://git-lfs.github.com/spec/v1", "Git LFS")):
        path.write_bytes(content)
        for load in (tf.load, tf.keras.models.load_model):
            with pytest.raises(OSError, match=cause):
                load(path)
    path.write_bytes(whole)
    edit_config(path, lambda config: config["layers"][0].update(config=[]))
    with pytest.raises(ValueError, match="Cannot build the model"):
        tf.load(path)
    with h5py.File(path, "w") as file:
        file["data"] = X
    with pytest.raises(OSError, match="no list of layers"):
        tf.load(path)


def test_the_program_s_own_names_are_not_taken_for_later_built_in_ones(tmp_path):
    def swish(x):
        return x * tf.sigmoid(3 * x)

    model = saved(tmp_path / "a.h5", L.Lambda(lambda x: x / 9, name="Normalization"))
    np.testing.assert_allclose(tf.keras.models.load_model(tmp_path / "a.h5").predict(X), model.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="Lambda layer 'Normalization'"):
        tf.load(tmp_path / "a.h5")
    saved(tmp_path / "b.h5", L.Activation(swish))
    with pytest.raises(ValueError, match=r"swish.*custom_objects"):
        tf.load(tmp_path / "b.h5")
