"""What makes Stillflow pass for TensorFlow 1.15: the import finder, the tables of names, and 2019's surroundings."""

from stillflow.compat.namespaces import forwarded

__getattr__, __dir__ = forwarded(__name__)
