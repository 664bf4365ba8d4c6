"""A variable's storage, and the rule for when an array may be changed or handed out without a copy."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from stillflow.core import errors


class Cell:
    """Holds one variable's value in a session. Readers get the array itself, so writers check `is_unshared`."""

    __slots__ = ("lock", "name", "value", "version")

    def __init__(self, name: str, lock: Any, value: Any = None) -> None:
        self.name, self.lock, self.value = name, lock, value
        # Counts the changes, so that what was derived from the value knows when it is out of date.
        self.version = 0

    def uninitialized(self) -> errors.OpError:
        return errors.FailedPreconditionError.of(
            f"Attempting to use uninitialized value {self.name}. "
            "Run tf.global_variables_initializer() (or the local one), or restore a checkpoint, first."
        )

    def on_host(self) -> Any:
        """The value, copied if the xla engine holds it on a device, where the next step will write over it."""
        if self.value is None:
            raise self.uninitialized()
        return np.array(self.value) if hasattr(self.value, "addressable_shards") else self.value

    def is_donated(self) -> bool:
        """The xla engine has given the value to a step, and has yet to store the new one."""
        return hasattr(self.value, "is_deleted") and self.value.is_deleted()

    def replace(self, value: Any) -> None:
        self.value = value
        self.version += 1

    def references(self) -> tuple[int, int]:
        """To the value, and to the memory that it is a view of."""
        return sys.getrefcount(self.value), sys.getrefcount(self.value.base)

    def is_unshared(self) -> bool:
        """No snapshot, view or other variable would see a change in place."""
        own, base = self.references()
        return own == _SOLE[0] and (base == _SOLE[1] or self.value.base is None) and self.value.flags.carray


_SOLE = Cell("", None, np.empty(1)[:]).references()


def keep(value: Any) -> np.ndarray:
    """An array that is safe to hold after this run. A fed array arrives as a view, so it is copied here."""
    if type(value) is np.ndarray and value.base is None and value.flags.c_contiguous:
        return value
    return np.array(value, order="C")
