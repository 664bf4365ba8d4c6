"""`tf.contrib.graph_editor`: selecting, copying and rewiring ops."""
