"""What `tf.` shows. The tables in `names/` map TensorFlow's names to these modules."""
