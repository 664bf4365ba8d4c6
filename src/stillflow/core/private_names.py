"""TensorFlow keeps many a public attribute under a private name too, and real programs reach for that one."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def _alias(name: str) -> property:
    return property(attrgetter(name), lambda self, value: setattr(self, name, value))


def also_private(names: str, **renamed: str) -> Callable[[Class], Class]:
    """Makes `_name` read and write `name`, for each of the words in `names`, and each keyword its value."""

    def decorate(owner: Class) -> Class:
        for private, public in ({f"_{name}": name for name in names.split()} | renamed).items():
            setattr(owner, private, _alias(public))
        return owner

    return decorate
