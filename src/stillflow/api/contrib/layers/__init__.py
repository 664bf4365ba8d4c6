"""tf.contrib.layers, which tf.contrib.slim offers too."""
