"""`tf.compat.v2` in graph mode: what differs from version 1. `names/version2.txt` lists it."""
