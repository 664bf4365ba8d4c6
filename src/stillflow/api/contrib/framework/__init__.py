"""tf.contrib.framework: argument scopes and model variables."""
