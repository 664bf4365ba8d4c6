"""`tf.contrib.quantize`: rewriting a graph to train, or be evaluated, as if it computed in a few bits."""

from stillflow.compat.namespaces import forwarded

__getattr__, __dir__ = forwarded(__name__)
