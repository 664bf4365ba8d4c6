"""tf.layers: objects that own variables and build the ops that use them."""
