"""tf.contrib.slim: training and evaluation loops, data providers and well-known networks."""

from stillflow.compat.namespaces import forwarded

__getattr__, __dir__ = forwarded(__name__)
