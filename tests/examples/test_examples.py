"""The examples and the benchmark run as their users run them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], cwd=ROOT, capture_output=True, text=True, timeout=300)


def accuracy(*words):
    done = python("-m", "stillflow", "run", *words)
    assert done.returncode == 0, done.stderr
    return float(re.search(r"test accuracy ([\d.]+)%", done.stdout)[1]), done.stderr


def write_striped_images(path, count):
    """CIFAR-10 records of two classes, whose stripes run across or down."""
    random = np.random.default_rng(count)
    labels = random.integers(2, size=count)
    stripes = np.broadcast_to(np.arange(32) // 4 % 2 * 200, (3, 32, 32))
    images = np.array([stripes, stripes.swapaxes(1, 2)])[labels] + random.integers(50, size=(count, 3, 32, 32))
    np.column_stack([labels, images.reshape(count, -1)]).astype(np.uint8).tofile(path)


def test_the_demo_learns_digits_and_the_profile_says_where_the_time_went(tmp_path):
    score, report = accuracy("--profile-output", tmp_path / "profile.json", "examples/digits.py", "--epochs", 6)
    assert score > 95
    assert "Conv2DBackpropFilter" in report
    assert "Why ops ran on NumPy" in report


def test_the_cifar_trainer_learns_from_binary_files(tmp_path):
    write_striped_images(tmp_path / "DATA_BATCH_1.BIN", 200)
    write_striped_images(tmp_path / "test_batch.bin", 50)
    assert accuracy("examples/cifar10.py", tmp_path, "--steps", 90, "--batch-size", 32)[0] > 90


def test_the_cifar_trainer_names_a_cut_file(tmp_path):
    (tmp_path / "data_batch_1.bin").write_bytes(bytes(5000))
    done = python("-m", "stillflow", "run", "examples/cifar10.py", tmp_path)
    assert done.returncode == 1
    assert "data_batch_1.bin is not a whole number" in done.stderr


def test_the_benchmark_measures_a_workload():
    done = python("benchmarks/measure.py", "timings", json.dumps(["stillflow", "policy", 0.01]))
    # The mean of six probabilities.
    np.testing.assert_allclose(json.loads(done.stdout)["answer"], 1 / 6, rtol=1e-6)
