"""Parameters that TensorFlow renamed, and still accepts under both names."""

from __future__ import annotations

from typing import Any


def renamed(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    """The value of a parameter that has two names. Raises ValueError if both were given."""
    if old_value is not None and new_value is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{new_name}': they are the same parameter.")
    return new_value if old_value is None else old_value
