"""What a `Model` adds to a network: `compile`, `fit`, `evaluate` and `predict`."""

from __future__ import annotations


class Training:
    """The training and inference methods of `Model`."""
