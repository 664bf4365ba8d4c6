"""`tf.contrib.graph_editor`: selecting, copying and rewiring ops."""

from stillflow.compat.namespaces import forwarded

__getattr__, __dir__ = forwarded(__name__)
