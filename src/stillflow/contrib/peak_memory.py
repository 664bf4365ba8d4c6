"""`tf.contrib.memory_stats`, for training loops that log their memory."""

from __future__ import annotations

import sys

from stillflow.api.public import tf
from stillflow.core import errors
from stillflow.core.tensor import Tensor


def MaxBytesInUse() -> Tensor:
    """An int64 scalar: the most main memory that the process has held so far. An accelerator's is not counted."""
    if sys.platform == "win32":
        raise errors.NotFoundError.of("Memory statistics are not available on Windows; leave them out there.")
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    peak = tf.py_func(
        lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, [], tf.int64, name="MaxBytesInUse"
    )
    peak.set_shape([])
    return peak
