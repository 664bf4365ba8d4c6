"""The Estimator of `tf.contrib.learn`, which came before `tf.estimator` and here runs on it."""
