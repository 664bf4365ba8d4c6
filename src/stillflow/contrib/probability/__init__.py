"""`tf.contrib.distributions`, beyond the ones that `api/distributions` has."""
