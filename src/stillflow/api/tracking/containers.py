"""Lists and dictionaries as parts of a tracked object: what they hold, and the layers and weights among that."""

from __future__ import annotations

from collections import Counter, abc
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from stillflow.api.tracking.trackable import NoDependency, Trackable, is_container, is_trackable
from stillflow.api.variables.variable import Variable

Item = TypeVar("Item")


def distinct(values: Iterable[Item]) -> list[Item]:
    """Each object once, where it first occurs."""
    return list({id(value): value for value in values}.values())


def entries(container: Any) -> list[tuple[Any, Any]]:
    """Each item with its position or key. Keys come sorted, if they can be."""
    if not isinstance(container, abc.Mapping):
        return list(enumerate(container))
    try:
        return [(key, container[key]) for key in sorted(container)]
    except TypeError:
        return list(container.items())


def leaves(value: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Everything inside nested lists, tuples and dictionaries, with its path. A container may hold itself."""
    pending: list[tuple[tuple[Any, ...], Any]] = [((), value)]
    opened = set()
    while pending:
        path, item = pending.pop()
        if not isinstance(item, list | tuple | dict | List | Mapping):
            yield path, item
        elif id(item) not in opened:
            opened.add(id(item))
            pairs = zip(item._fields, item) if hasattr(item, "_fields") else entries(item)
            pending += reversed([((*path, key), inner) for key, inner in pairs])


def is_layer(value: object) -> bool:
    """Whether this is a layer of Keras or tf.layers."""
    return hasattr(type(value), "_is_layer")


def has_weights(value: object) -> bool:
    """Whether the object lists weights as a layer does."""
    return hasattr(type(value), "trainable_weights") and hasattr(type(value), "non_trainable_weights")


def layers_in(parts: Iterable[Any]) -> list[Any]:
    """The distinct layers among these objects and inside the containers among them."""
    pending, seen, found = list(parts)[::-1], set(), []
    while pending:
        part = pending.pop()
        if is_trackable(part) and id(part) not in seen:
            seen.add(id(part))
            if is_layer(part):
                found.append(part)
            elif is_container(part) or isinstance(part, List | Mapping):
                pending += [item for _, item in entries(part)][::-1]
    return found


def weights_in(part: Any, kind: str) -> list[Any]:
    """The `trainable_weights`, `non_trainable_weights` or `weights` of a layer or a container."""
    return getattr(_Contents(part) if is_container(part) else part, kind)


class _Contents(Trackable):
    """Answers for the items of a container as a layer would."""

    def __init__(self, items: Any) -> None:
        self._items = items

    def _gather(self, trainable: bool) -> list[Any]:
        kind = "trainable_weights" if trainable else "non_trainable_weights"
        items = [item for _, item in entries(self._items)]
        inner = [each for item in items if has_weights(item) or is_container(item) for each in weights_in(item, kind)]
        return inner + [item for item in items if isinstance(item, Variable) and bool(item.trainable) == trainable]

    def _checkpoint_children(self) -> dict[str, Any]:
        return {str(key): item for key, item in entries(self._items) if is_trackable(item)}

    @property
    def layers(self) -> list[Any]:
        """The distinct layers among the items, at any depth."""
        return layers_in([self._items])

    @property
    def trainable_weights(self) -> list[Any]:
        """The items' variables that training changes."""
        return self._gather(True)

    trainable_variables = trainable_weights

    @property
    def non_trainable_weights(self) -> list[Any]:
        """The items' variables that training leaves alone."""
        return self._gather(False)

    non_trainable_variables = non_trainable_weights

    @property
    def weights(self) -> list[Any]:
        """All the items' variables, the trainable ones first."""
        return self._gather(True) + self._gather(False)

    variables = weights

    @property
    def updates(self) -> list[Any]:
        """The update ops of the layers among the items."""
        return [each for layer in self.layers for each in layer.updates]

    @property
    def losses(self) -> list[Any]:
        """The losses of the layers among the items."""
        return [each for layer in self.layers for each in layer.losses]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._items!r})"


def _checked(value: Any) -> Any:
    if not is_trackable(value):
        shown = value.value if isinstance(value, NoDependency) else value
        raise ValueError(f"This container holds only what a checkpoint can save, not {shown!r}; use a plain one.")
    return value


class List(_Contents, abc.Sequence[Any]):
    """A list of trackable objects that can only grow."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        super().__init__([_checked(value) for value in values])

    def append(self, value: object) -> None:
        """Adds one object at the end."""
        self._items.append(_checked(value))

    def extend(self, values: Iterable[Any]) -> None:
        """Adds objects at the end."""
        self._items += [_checked(value) for value in values]

    def __iadd__(self, values: Iterable[Any]) -> List:
        self.extend(values)
        return self

    def __add__(self, values: Iterable[Any]) -> List:
        return List([*self, *values])

    def __radd__(self, values: Iterable[Any]) -> List:
        return List([*values, *self])


class Mapping(_Contents, abc.Mapping[str, Any]):
    """Trackable objects by name. A name keeps its first object."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__({})
        self.update(*args, **kwargs)

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"The keys of a Mapping are strings, not {key!r}.")
        if self._items.setdefault(key, _checked(value)) is not value:
            raise ValueError(f"The key {key!r} is taken, and a Mapping's entries cannot be replaced.")

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds entries, given as to `dict`."""
        for key, value in dict(*args, **kwargs).items():
            self[key] = value


class UniqueNameTracker(Mapping):
    """Tracks objects under names that it numbers."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[str] = Counter()

    def track(self, trackable: Item, base_name: str) -> Item:
        """Tracks the object as `base_name`, or `base_name_1` and so on, and gives it back."""
        name = base_name
        while name in self._items:
            self._counts[base_name] += 1
            name = f"{base_name}_{self._counts[base_name]}"
        self[name] = trackable
        return trackable
