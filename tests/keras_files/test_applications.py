import gzip
import json
import os
import pickle
from pathlib import Path

import harness
import numpy as np
import pytest
from keras_files import application_cases

import stillflow as tf

RECORDED = json.loads((Path(__file__).parent / "fixtures" / "applications.json").read_text())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder. Nothing is downloaded."""
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr("urllib.request.urlopen", None)
    for name in ("models", "datasets"):
        (tmp_path / name).mkdir()
    return tmp_path


@pytest.mark.parametrize("name", sorted(RECORDED.keys() - {"pixels"}))
def test_layers_are_those_of_tensorflow(name):
    assert harness.observe(application_cases._for_inference(name), tf)[0] == RECORDED[name]


def test_pixels_are_prepared_as_in_tensorflow():
    results = harness.observe(application_cases.pixels, tf)[0]["result"], RECORDED["pixels"]["result"]
    for got, expected in zip(*([*arrays, tensor] for arrays, tensor in results)):
        np.testing.assert_allclose(got["values"], expected["values"], atol=1e-4)


def test_weights_and_classes_come_from_the_cache(cache):
    apps, shape = tf.keras.applications, (128, 128, 3)
    source = apps.MobileNet(shape, 0.25, weights=None)
    source.save_weights(cache / "models" / "mobilenet_2_5_128_tf.h5")
    np.testing.assert_array_equal(apps.MobileNet(shape, 0.25).get_weights()[0], source.get_weights()[0])
    classes = {str(index): [f"n{index}", f"class {index}"] for index in range(1000)}
    (cache / "models" / "imagenet_class_index.json").write_text(json.dumps(classes))
    best = apps.mobilenet.decode_predictions(np.arange(1000.0)[None], top=2)
    assert best == [[("n999", "class 999", 999), ("n998", "class 998", 998)]]


def test_data_sets_come_from_the_cache(cache):
    pictures, labels, folder = np.arange(2 * 3072).astype(np.uint8), np.uint8([4, 7]), cache / "datasets"
    digits = pictures[: 2 * 784].reshape(2, 28, 28)
    np.savez(folder / "mnist.npz", x_train=digits, y_train=labels, x_test=digits, y_test=labels)
    for name in ("fashion-mnist", "cifar-100-python"):
        (folder / name).mkdir()
    for part in ("train", "t10k"):
        (folder / f"fashion-mnist/{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + digits.tobytes()))
        (folder / f"fashion-mnist/{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels.tobytes()))
    for module in (tf.keras.datasets.mnist, tf.keras.datasets.fashion_mnist):
        np.testing.assert_equal(module.load_data(), ((digits, labels), (digits, labels)))
    for part in ("train", "test"):
        (folder / "cifar-100-python" / part).write_bytes(pickle.dumps({b"data": pictures, b"coarse_labels": [4, 7]}))
    x, y = tf.keras.datasets.cifar100.load_data("coarse")[1]
    assert x.shape == (2, 32, 32, 3) and x[0, 0, 1].tolist() == [1, 1, 1] and y.tolist() == [[4], [7]]
    (folder / "cifar-100-python" / "train").write_bytes(pickle.dumps(os.getcwd))
    with pytest.raises(pickle.UnpicklingError, match="not only lists and arrays"):
        tf.keras.datasets.cifar100.load_data()
