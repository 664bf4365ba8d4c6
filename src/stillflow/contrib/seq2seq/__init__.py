"""`tf.contrib.seq2seq` and `tf.contrib.legacy_seq2seq`."""

from stillflow.compat.namespaces import forwarded

__getattr__, __dir__ = forwarded(__name__)
