"""The base of everything that an object-based checkpoint holds."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar, cast

from stillflow.core import dtypes
from stillflow.core.graph import Graph
from stillflow.core.kinds import DTypeLike, ShapeLike

Method = TypeVar("Method", bound=Callable[..., Any])
Held = TypeVar("Held")


class TrackableReference(NamedTuple):
    """An edge of the object graph."""

    name: str
    ref: Any


class NoDependency:
    """Marks a value that is assigned to an attribute, but is not to be saved with the object."""

    def __init__(self, value: object) -> None:
        self.value = value


def is_container(value: object) -> bool:
    """Whether this is a list or dictionary whose contents are tracked. They are looked at when needed, not wrapped."""
    return isinstance(value, list | dict)


def is_trackable(value: object) -> bool:
    """Whether the value can be a node of the object graph."""
    return isinstance(value, Trackable) or is_container(value)


class Trackable:
    """Has named children, and perhaps values of its own to save. It needs no `__init__`."""

    _tracks_assignments = True

    def _track_trackable(self, trackable: Held, name: str, overwrite: bool = False) -> Held:
        """Makes an object a child under this name, and gives it back."""
        if not is_trackable(trackable):
            raise TypeError(f"{name} is a {type(trackable).__name__}, which a checkpoint cannot hold.")
        children = vars(self).setdefault("_tracked_children", {})
        if not overwrite and children.get(name, trackable) is not trackable:
            raise ValueError(f"Another object is already tracked as {name!r}; rename one, or pass overwrite=True.")
        children[name] = trackable
        return trackable

    def _checkpoint_children(self) -> dict[str, Any]:
        """The objects that are saved along with this one, by name."""
        return dict(vars(self).get("_tracked_children", ()))

    def _gather_saveables_for_checkpoint(self) -> dict[str, Any]:
        """The object's own values: variables, saveable objects, or functions that make one for a `name`."""
        return {}

    @property
    def _checkpoint_dependencies(self) -> list[TrackableReference]:
        return [TrackableReference(*pair) for pair in self._checkpoint_children().items()]

    def _lookup_dependency(self, name: str) -> Any:
        return self._checkpoint_children().get(name)

    def _child_to_restore(self, name: str) -> Any:
        """The child that a checkpoint has under this name, for an object that makes its children on demand."""
        return None

    def _add_variable_with_custom_getter(
        self,
        name: str,
        shape: ShapeLike | None = None,
        dtype: DTypeLike = dtypes.float32,
        initializer: Any = None,
        getter: Any = None,
        overwrite: bool = False,
        **kwargs_for_getter: Any,
    ) -> Any:
        """Makes a variable with `getter`, and tracks it under its name."""
        made = getter(name=name, shape=shape, dtype=dtype, initializer=initializer, **kwargs_for_getter)
        return self._track_trackable(made, name, overwrite) if is_trackable(made) else made

    def _no_dependency(self, value: Any) -> Any:
        return value


class AutoTrackable(Trackable):
    """Tracks whatever trackable is assigned to one of its attributes."""

    def __setattr__(self, name: str, value: Any) -> None:
        # Assigning a property its own value is no change, so it needs no setter.
        if isinstance(getattr(type(self), name, None), property) and getattr(self, name, NoDependency) is value:
            return
        if isinstance(value, NoDependency):
            value = value.value
        elif self._tracks_assignments and is_trackable(value):
            self._track_trackable(value, name, overwrite=True)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        vars(self).get("_tracked_children", {}).pop(name, None)

    def _no_dependency(self, value: Any) -> NoDependency:
        return NoDependency(value)


@contextmanager
def tracking_assignments(obj: Trackable, enabled: bool) -> Iterator[None]:
    """Says whether the attributes of `obj` that are set inside are tracked."""
    before = obj._tracks_assignments
    vars(obj)["_tracks_assignments"] = enabled
    try:
        yield
    finally:
        vars(obj)["_tracks_assignments"] = before


no_automatic_dependency_tracking_scope = functools.partial(tracking_assignments, enabled=False)


def no_automatic_dependency_tracking(method: Method) -> Method:
    """Decorates a method whose assignments to `self` are not tracked."""

    @functools.wraps(method)
    def untracked(self: Trackable, *args: Any, **kwargs: Any) -> Any:
        with no_automatic_dependency_tracking_scope(self):
            return method(self, *args, **kwargs)

    return cast(Method, untracked)


def unfinished_restores(graph: Graph) -> dict[Any, Callable[[], None]]:
    """For each object whose checkpoint holds more than it has yet, a function that restores what has been added."""
    return graph.attachments.setdefault("unfinished restores", {})


def restore_new_variables(graph: Graph) -> None:
    """Gives variables that were made after `Model.load_weights` their saved values."""
    for catch_up in list(unfinished_restores(graph).values()):
        catch_up()
