"""Training data that stays in an HDF5 file."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np


class HDF5Matrix:
    """The rows from `start` up to `end` of a dataset, read when indexed and then passed through `normalizer`."""

    def __init__(
        self,
        datapath: str | os.PathLike[str],
        dataset: str,
        start: int = 0,
        end: int | None = None,
        normalizer: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        import h5py

        self.data = h5py.File(datapath, "r")[dataset]
        self.start, self.end, self.normalizer = start, len(self.data) if end is None else end, normalizer

    @property
    def shape(self) -> tuple[int, ...]:
        """The extents of the chosen rows, before any normalizer."""
        return (len(self), *self.data.shape[1:])

    @property
    def dtype(self) -> np.dtype:
        """The stored type of the elements."""
        return self.data.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.data.ndim

    @property
    def size(self) -> int:
        """The number of elements in the chosen rows."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, key: Any) -> np.ndarray:
        own = range(self.start, self.end)
        if isinstance(key, slice):
            if (key.stop or 0) > len(self):
                raise IndexError(f"The matrix has {len(self)} rows, not {key.stop}.")
            rows = self.data[own[key].start : own[key].stop : own[key].step]
        else:
            rows = self.data[[own[each] for each in key] if np.ndim(key) else own[key]]
        return rows if self.normalizer is None else self.normalizer(rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
