"""Where the conformance runner for TensorFlow's own tests turns on what `stillflow run` restores."""

from stillflow.compat.removed.importing import restore_old_names

__all__ = ["restore_old_names"]
