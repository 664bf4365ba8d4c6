"""A Lambda layer's function, from configs that other versions of Python wrote."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
from layers.record_lambdas import FUNCTIONS, PATH

import stillflow as tf
from stillflow.api.keras.bytecode.storage import func_load

STORED = json.loads(Path(__file__).with_name(PATH).read_text())
DATA = np.arange(6.0).reshape(2, 3)


def config_of(function):
    return {"name": "mine", "function": function, "function_type": "lambda", "output_shape_type": "raw"}


@pytest.mark.parametrize("version", STORED)
@pytest.mark.parametrize("name", ["scaled", "sliced", "closure", "statements", "imports"])
def test_a_function_without_branches_gives_the_same_values(version, name):
    layer = tf.keras.layers.Lambda.from_config(config_of(STORED[version][name]))
    saved_again = tf.keras.layers.Lambda.from_config(json.loads(json.dumps(layer.get_config())))
    for each in (layer, saved_again):
        np.testing.assert_array_equal(each.function(DATA.copy()), FUNCTIONS[name](DATA.copy()))


@pytest.mark.parametrize("version", STORED)
@pytest.mark.parametrize("name", ["branch", "comprehension"])
def test_any_other_must_be_supplied(version, name):
    config = config_of(STORED[version][name])
    with pytest.raises(ValueError, match=r"another version of Python.*custom_objects=\{'mine': function\}"):
        tf.keras.layers.Lambda.from_config(config)
    assert tf.keras.layers.Lambda.from_config(config, {"mine": abs}).function is abs


def test_the_oldest_form_and_the_form_from_windows():
    text, defaults, _ = STORED["3.5"]["statements"]
    from_windows = base64.b64decode(text).replace(b"\\", b"/")
    function = func_load(from_windows.decode("raw_unicode_escape"), defaults)
    np.testing.assert_array_equal(function(DATA.copy()), FUNCTIONS["statements"](DATA.copy()))


@pytest.mark.parametrize("version", STORED)
def test_code_that_is_cut_short_is_refused(version):
    data = base64.b64decode(STORED[version]["scaled"][0])
    for length in range(50):
        with pytest.raises(NotImplementedError):
            func_load(base64.b64encode(data[:length]).decode())
