"""`eager.monitoring`'s gauges, in which libraries note that they are in use. Nothing reads them but their owners."""

from __future__ import annotations

from typing import Any


class _Cell:
    def __init__(self, value: Any) -> None:
        self._value = value

    def set(self, value: Any) -> None:
        self._value = value

    def value(self) -> Any:
        return self._value


class BoolGauge:
    """Holds a bool for each combination of labels."""

    def __init__(self, name: str, description: str, *labels: str) -> None:
        self._cells: dict[tuple[str, ...], _Cell] = {}

    def get_cell(self, *labels: str) -> _Cell:
        """What holds the value for these labels."""
        return self._cells.setdefault(labels, _Cell(False))
