"""Keras networks, where TensorFlow 1.15 fails or gives a wrong answer."""

import subprocess
import sys

import numpy as np
import pytest

import stillflow as tf

L = tf.keras.layers


def test_a_rebuilt_model_keeps_the_order_of_a_shared_layers_calls():
    a, b = tf.keras.Input((1,)), tf.keras.Input((1,))
    shared = L.Dense(1, kernel_initializer="ones")
    deep = shared(L.Activation("tanh")(shared(a)))
    model = tf.keras.Model([a, b], L.concatenate([deep, shared(b)]))
    twin = tf.keras.Model.from_config(model.get_config())
    assert [layer.name for layer in twin.layers] == [layer.name for layer in model.layers]
    np.testing.assert_allclose(twin.predict([np.ones((1, 1)), np.full((1, 1), 3)]), [[np.tanh(1), 3]], rtol=1e-6)


def test_a_model_may_be_deeper_than_the_recursion_limit():
    x = y = tf.keras.Input((1,))
    for _ in range(sys.getrecursionlimit() + 10):
        y = L.Activation(None)(y)
    model = tf.keras.Model(x, y)
    assert len(tf.keras.Model.from_config(model.get_config()).layers) == len(model.layers) > sys.getrecursionlimit()


def test_plain_ops_may_mix_a_keras_input_with_a_placeholder():
    x, scale = tf.keras.Input((1,)), tf.placeholder(tf.float32, ())
    y = L.Activation("relu")(x * scale)
    assert tf.keras.backend.get_session().run(y, {x: [[2.0]], scale: 3.0}) == 6


@pytest.mark.parametrize(
    ("address", "message"),
    [(["absent", 0, 0], "does not list"), (["x", 5, 0], "never makes"), (["x", 0, 2], "has fewer")],
)
def test_a_config_with_a_loose_end_is_refused(address, message):
    x = tf.keras.Input((1,), name="x")
    config = tf.keras.Model(x, L.Dense(1)(x)).get_config()
    config["layers"][1]["inbound_nodes"] = [[address]]
    with pytest.raises(ValueError, match=message):
        tf.keras.Model.from_config(config)


def test_a_config_names_only_layers():
    for name in ("Input", "InputSpec", "deserialize", "__class__"):
        with pytest.raises(ValueError, match="Unknown layer"):
            L.deserialize({"class_name": name, "config": {}})


def test_branching_on_a_tensor_in_call_names_the_way_out():
    class Branching(L.Layer):
        def call(self, inputs, training=None):
            return inputs if inputs[0] > 0 else -inputs

    with pytest.raises(TypeError, match="cond"):
        Branching()(tf.ones([1]), training=tf.keras.backend.learning_phase())


def test_tf_layers_load_no_networks_or_training():
    program = "import sys, stillflow as tf; tf.layers.dense(tf.ones([1, 2]), 1); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "keras.layers.dense" in loaded
    assert not [name for name in ("engine.network", "keras.training", "keras.saving", "protobuf") if name in loaded]
