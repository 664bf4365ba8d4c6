"""A variable's storage, and the rule for when an array may be changed or handed out without a copy."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from stillflow.core import errors


class Cell:
    """Holds one variable's value in a session. Readers get the array itself, so writers check `is_unshared`."""

    __slots__ = ("lock", "name", "value")

    def __init__(self, name: str, lock: Any, value: Any = None) -> None:
        self.name, self.lock, self.value = name, lock, value

    def uninitialized(self) -> errors.OpError:
        return errors.FailedPreconditionError.of(
            f"Attempting to use uninitialized value {self.name}. "
            "Run tf.global_variables_initializer() (or the local one), or restore a checkpoint, first."
        )

    def references(self) -> int:
        return sys.getrefcount(self.value)

    def is_unshared(self) -> bool:
        """No snapshot, view or other variable would see a change in place."""
        return self.references() == SOLE_REFERENCE and self.value.base is None and self.value.flags.carray


SOLE_REFERENCE = Cell("", None, np.empty(0)).references()


def keep(value: Any) -> np.ndarray:
    """An array that is safe to hold after this run. A fed array arrives as a view, so it is copied here."""
    if type(value) is np.ndarray and value.base is None and value.flags.c_contiguous:
        return value
    return np.array(value, order="C")
