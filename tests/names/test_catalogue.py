import collections
import functools
import importlib
import re
from pathlib import Path

import pytest

import stillflow as tf
from stillflow.compat import catalogue


def test_every_listed_name_loads():
    broken = {}
    for name in catalogue.offered():
        try:
            functools.reduce(getattr, name.split("."), tf.compat.v1)
        except (AttributeError, ImportError) as error:
            broken[name] = str(error)
    assert not broken


def test_no_name_is_listed_twice():
    tables = (Path(catalogue.__file__).parent / "names").iterdir()
    words = " ".join(re.sub(r"#.*|\[\S+\]|=\S*", "", table.read_text()) for table in tables).split()
    assert [name for name, count in collections.Counter(words).items() if count > 1] == []


def test_spellings_of_one_object_agree():
    assert tf.contrib.slim.conv2d is tf.contrib.layers.convolution2d is tf.contrib.layers.python.layers.layers.conv2d
    assert tf.compat.v1.compat.v1.app.flags.FLAGS is tf.python.platform.flags.FLAGS
    assert importlib.import_module("stillflow.compat.v1.layers").dense is tf.layers.dense


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("contrib.layers.bow_encoder", "tf.contrib.layers.bow_encoder is in TensorFlow 1.15, but Stillflow does not"),
        ("layers.dence", "Neither TensorFlow 1.15 nor Stillflow has tf.layers.dence. Did you mean tf.layers.dense?"),
        ("python.ops.nn_ops.no_such_thing", "Stillflow does not have tf.python.ops.nn_ops.no_such_thing."),
    ],
)
def test_a_missing_name_says_whose_it_is(name, message):
    with pytest.raises(AttributeError, match=re.escape(message)):
        functools.reduce(getattr, name.split("."), tf)


def test_importing_a_missing_name_says_so_too():
    with pytest.raises(ImportError, match=r"is in TensorFlow 1\.15, but"):
        from stillflow.contrib.layers import bow_encoder  # noqa: F401


@pytest.mark.parametrize(
    "name",
    [
        *("distribute.MirroredStrategy", "contrib.tpu.rewrite", "enable_eager_execution"),
        *(
            "train.Server",
            "contrib.eager.gradients_function",
            "compat.v2.lite.TFLiteConverter",
            "python.debug.LocalCLIDebugHook",
        ),
    ],
)
def test_left_out_areas_fail_only_when_called(name):
    found = functools.reduce(getattr, name.split("."), tf)

    class Derived(found):
        pass

    for each in (found, Derived):
        with pytest.raises(NotImplementedError, match=f"tf.{name} is not supported"):
            each()


def test_no_file_hides_a_name_of_tensorflow():
    package = Path(tf.__file__).parent
    files = [path for path in package.rglob("*.py") if not path.name.startswith("_")]
    names = [".".join(path.relative_to(package).with_suffix("").parts) for path in files]
    assert [name for name in names if catalogue.module_path(name) or catalogue.tensorflow_has(name)] == []


def test_real_packages_show_the_names_of_their_modules():
    package = Path(tf.__file__).parent
    for path in package.glob("*/**/__init__.py"):
        name = ".".join(path.parent.relative_to(package).parts)
        if name.startswith(("compat", "contrib")) and catalogue.module_path(name):
            module = importlib.import_module(f"stillflow.{name}")
            assert set(catalogue.members(name)) <= set(dir(module)), name
