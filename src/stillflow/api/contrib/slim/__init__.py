"""tf.contrib.slim: training and evaluation loops, data providers and well-known networks."""
