"""Files that other versions of Keras wrote, against what those versions computed from them."""

import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import stillflow as tf

FIXTURES = Path(__file__).parent / "fixtures"
FILES = [
    (path.stem, name.removesuffix(".h5"))
    for path in sorted(FIXTURES.glob("*.zip"))
    for name in sorted(zipfile.ZipFile(path).namelist())
    if name.endswith(".h5")
]


def unpacked(version, name, folder):
    zipfile.ZipFile(FIXTURES / f"{version}.zip").extractall(folder)
    recorded = np.load(folder / f"{name}.npz")
    return folder / name, [recorded[key] for key in sorted(recorded) if key.startswith("arr")], recorded


def assert_predicts(model, inputs, expected):
    np.testing.assert_allclose(model.predict(inputs), expected, atol=2e-5)


def assert_trains_on(model, inputs, recorded):
    for _ in range(2):
        model.train_on_batch(inputs, recorded["targets"])
    # The versions add epsilon in different places. A fresh optimizer is off by several times as much.
    moved = np.abs(recorded["after"] - recorded["before"]).max()
    np.testing.assert_allclose(model.predict(inputs), recorded["after"], atol=0.05 * moved)


@pytest.mark.parametrize(("version", "name"), FILES)
def test_a_model_predicts_and_trains_on(version, name, tmp_path):
    path, inputs, recorded = unpacked(version, name, tmp_path)
    model = tf.keras.models.load_model(f"{path}.h5")
    assert_predicts(model, inputs, recorded["before"])
    if version.startswith("keras-2") and name == "stacked":
        # Standalone Keras's Adam races to read its step counter, so its next steps are no reference.
        with h5py.File(f"{path}.h5") as file:
            group = file["optimizer_weights"]
            stored = [group[each][()] for each in group.attrs["weight_names"]]
        np.testing.assert_equal(model.optimizer.get_weights(), stored[:15])
    elif name != "recurrent" or version in ("keras-2.2.4", "keras-3.16"):
        assert_trains_on(model, inputs, recorded)


@pytest.mark.parametrize("name", ["stacked", "recurrent", "later"])
def test_a_later_model_is_saved_again_and_opened_as_a_graph(name, tmp_path):
    path, inputs, recorded = unpacked("tf_keras-2.21", name, tmp_path)
    tf.keras.models.load_model(f"{path}.h5", compile=False).save(tmp_path / "again.h5")
    with tf.load(tmp_path / "again.h5") as model:
        order = sorted(model.inputs, key=lambda each: each.dtype.is_floating)
        np.testing.assert_allclose(model(dict(zip(order, inputs))), recorded["before"], atol=2e-5)


@pytest.mark.parametrize("version", ["tensorflow-1.15", "tf_keras-2.21"])
def test_tensorflow_s_saved_model_loads_as_layers(version, tmp_path):
    path, inputs, recorded = unpacked(version, "stacked", tmp_path)
    assert_predicts(tf.keras.models.load_model(path), inputs, recorded["before"])


def test_an_argument_that_would_change_the_result_is_not_dropped(tmp_path):
    path = f"{unpacked('keras-3.16', 'stacked', tmp_path)[0]}.h5"
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        config["config"]["layers"][1]["config"]["lora_rank"] = 2
        file.attrs["model_config"] = json.dumps(config)
    with pytest.raises(TypeError, match="lora_rank"):
        tf.keras.models.load_model(path)
