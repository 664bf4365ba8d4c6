"""What tf.keras gained after 1.15. It has no public names, and exists so that later files open."""
