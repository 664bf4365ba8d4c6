"""What 1.15 cannot record: properties over many shapes, and things that Stillflow allows and it does not."""

import copy

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf


@given(
    kind=st.sampled_from(["Conv2D", "Conv2DTranspose", "SeparableConv2D"]),
    size=st.integers(3, 7),
    window=st.integers(1, 3),
    stride=st.integers(1, 3),
    padding=st.sampled_from(["same", "valid"]),
)
def test_both_layouts_agree_and_have_the_predicted_shape(kind, size, window, stride, padding):
    image = np.random.default_rng(0).random((1, size, size + 1, 2), np.float32)
    with tf.Graph().as_default(), tf.Session() as session:
        outputs = []
        for layout, order in (("channels_last", (0, 1, 2, 3)), ("channels_first", (0, 3, 1, 2))):
            layer = getattr(tf.layers, kind)(3, window, stride, padding, layout, name="shared", _reuse=tf.AUTO_REUSE)
            y = layer(image.transpose(order))
            assert y.shape == layer.compute_output_shape(image.transpose(order).shape)
            outputs.append(tf.transpose(y, np.argsort(order)))
        session.run(tf.global_variables_initializer())
        np.testing.assert_allclose(*session.run(outputs), atol=1e-5)


def test_a_copy_shares_the_variables_of_a_built_layer():
    layer = tf.layers.Dense(2)
    layer(tf.ones([1, 3]))
    twin = copy.deepcopy(layer)
    twin(tf.ones([1, 3]))
    assert twin.weights == layer.weights == tf.global_variables()


def test_layers_inside_a_layer_inherit_training():
    class Block(tf.layers.Layer):
        def call(self, inputs):
            return tf.layers.Dropout(0.5)(inputs)

    assert Block()(tf.ones([2]), training=True).op.type == "Mul"
    assert Block()(tf.ones([2])).op.type == "Identity"
