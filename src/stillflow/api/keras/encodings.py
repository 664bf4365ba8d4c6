"""Preparing labels and features as NumPy arrays."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt


def to_categorical(y: npt.ArrayLike, num_classes: int | None = None, dtype: npt.DTypeLike = "float32") -> np.ndarray:
    """One-hot rows for class numbers. A last axis of size 1 is replaced, and any other shape gains an axis."""
    labels = np.array(y, int)
    labels = labels[..., 0] if labels.ndim > 1 and labels.shape[-1] == 1 else labels
    rows = np.zeros((*labels.shape, num_classes or labels.max() + 1), dtype)
    np.put_along_axis(rows, labels[..., None], 1, -1)
    return rows


def normalize(x: npt.ArrayLike, axis: int = -1, order: float = 2) -> np.ndarray:
    """`x` over its norms along an axis. Zeros stay zeros."""
    norms = np.expand_dims(np.atleast_1d(np.linalg.norm(x, order, axis)), axis)
    return x / np.where(norms == 0, 1, norms)
