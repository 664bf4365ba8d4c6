"""`tf.keras` in graph mode: layers, models, and what trains and saves them."""
