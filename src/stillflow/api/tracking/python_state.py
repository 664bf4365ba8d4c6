"""State that lives in Python, and is saved in object-based checkpoints as a string."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from stillflow.api.tracking.trackable import Trackable


class PythonState(Trackable, ABC):
    """Subclasses turn their state into a string and back. It is restored at once, with no session."""

    @abstractmethod
    def serialize(self) -> str | bytes:
        """The state to save."""

    @abstractmethod
    def deserialize(self, string_value: Any) -> None:
        """Takes back what `serialize` gave, as bytes."""

    def _gather_saveables_for_checkpoint(self) -> dict[str, Any]:
        return {"py_state": lambda name: self}


class _Array(PythonState):
    def __init__(self, array: Any) -> None:
        self.array = array

    def serialize(self) -> bytes:
        np.save(file := io.BytesIO(), self.array, allow_pickle=False)
        return file.getvalue()

    def deserialize(self, string_value: bytes) -> None:
        self.array = np.load(io.BytesIO(string_value), allow_pickle=False)


class NumpyState(Trackable):
    """Saves the NumPy arrays that are assigned to its attributes. A restore adds those that it lacks."""

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray | np.generic):
            self._child_to_restore(name).array = value
        else:
            super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in (children := self._checkpoint_children()):
            raise AttributeError(f"This NumpyState has no array called {name}.")
        return children[name].array

    def _child_to_restore(self, name: str) -> Any:
        return self._lookup_dependency(name) or self._track_trackable(_Array(np.array([])), name)
