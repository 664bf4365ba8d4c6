"""tf.contrib."""

from stillflow.compat.namespaces import forwarded

__getattr__, __dir__ = forwarded(__name__)
