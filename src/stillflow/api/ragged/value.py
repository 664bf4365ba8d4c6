"""What a session gives for a ragged tensor, and what the two have in common."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from stillflow.api.ragged.tensor import RaggedTensor


class Rows:
    """Row i holds `values[row_splits[i]:row_splits[i + 1]]`. The values may be ragged themselves."""

    values: Any
    row_splits: Any

    def _levels(self) -> list[Self]:
        levels = [self]
        while isinstance(levels[-1].values, Rows):
            levels.append(levels[-1].values)  # type: ignore[arg-type]
        return levels

    @property
    def dtype(self) -> Any:
        """That of the values."""
        return self.flat_values.dtype

    @property
    def flat_values(self) -> Any:
        """The innermost values, which are dense."""
        return self._levels()[-1].values

    @property
    def nested_row_splits(self) -> tuple[Any, ...]:
        """The splits of each ragged axis, the outermost first."""
        return tuple(each.row_splits for each in self._levels())

    @property
    def ragged_rank(self) -> int:
        """The number of ragged axes."""
        return len(self._levels())


class RaggedTensorValue(Rows):
    """A ragged tensor made of NumPy arrays."""

    def __init__(self, values: np.ndarray | RaggedTensorValue, row_splits: np.ndarray) -> None:
        if not (
            isinstance(row_splits, np.ndarray) and row_splits.ndim == 1 and row_splits.dtype in (np.int32, np.int64)
        ):
            raise TypeError("row_splits must be a NumPy vector of int32 or int64.")
        if not isinstance(values, np.ndarray | RaggedTensorValue):
            raise TypeError(
                f"values is a {type(values).__name__}. Pass np.array(values), or another RaggedTensorValue."
            )
        self.values, self.row_splits = values, row_splits

    @property
    def shape(self) -> tuple[int | None, ...]:
        """A ragged axis has the extent None."""
        return len(self.row_splits) - 1, None, *self.values.shape[1:]

    def to_list(self) -> list[Any]:
        """As nested Python lists."""
        items = self.values.tolist() if isinstance(self.values, np.ndarray) else self.values.to_list()
        return [items[start:stop] for start, stop in pairwise(self.row_splits.tolist())]

    def as_ragged_tensor(self) -> RaggedTensor:
        """As constants of the graph."""
        from stillflow.api.ragged.tensor import RaggedTensor

        return RaggedTensor.from_nested_row_splits(self.flat_values, self.nested_row_splits, validate=False)

    def __str__(self) -> str:
        return f"<tf.RaggedTensorValue {self.to_list()}>"

    def __repr__(self) -> str:
        return f"tf.RaggedTensorValue(values={self.values!r}, row_splits={self.row_splits!r})"


def is_ragged(value: object) -> bool:
    """Whether it is a RaggedTensor or a RaggedTensorValue."""
    return isinstance(value, Rows)
