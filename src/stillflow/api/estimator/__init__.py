"""`tf.estimator`: a model function, trained, evaluated and exported through a folder of checkpoints."""
