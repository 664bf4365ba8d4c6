"""What is known about the call that a layer is in: the layers around it, and the arguments that its `call` takes."""

from __future__ import annotations

import inspect
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from stillflow.api.tracking.trackable import Method
from stillflow.core.kinds import BoolLike, Nest

if TYPE_CHECKING:
    from stillflow.api.keras.engine.layer import Layer


class CallContext(threading.local):
    """The innermost layer that this thread is calling, with its inputs and its `training` argument."""

    layer: Any = None
    inputs: Any = None
    training: Any = None
    frozen = False  # whether it, or a layer around it, is not trainable
    # Since the outermost call began: each loss and update with the list that holds it, and each metric with its result.
    added: list[tuple[Any, Any]]

    @property
    def in_call(self) -> bool:
        """Whether any layer is being called."""
        return self.layer is not None

    def note(self, holder: Any, item: Any) -> None:
        """Adds to `added`, if a layer is being called."""
        if self.in_call:
            self.added.append((holder, item))

    @contextmanager
    def enter(self, layer: Layer, inputs: Nest, build_graph: bool, training: BoolLike | None) -> Iterator[None]:
        """Holds for the length of one call. Every call builds a graph, whatever `build_graph` says."""
        outer = dict(vars(self))
        vars(self).setdefault("added", [])
        vars(self).update(layer=layer, inputs=inputs, training=training, frozen=self.frozen or not layer.trainable)
        try:
            yield
        finally:
            vars(self).clear()
            vars(self).update(outer)


_context = CallContext()


def call_context() -> CallContext:
    """This thread's context."""
    return _context


class Parameters(NamedTuple):
    """A function's parameters, without `self`."""

    names: tuple[str, ...]
    required: tuple[str, ...]
    takes_any: bool  # whether it has **kwargs


@lru_cache(1024)
def _parameters(function: Callable[..., Any], skipped: int) -> Parameters:
    listed = list(inspect.signature(function).parameters.values())
    named = [each for each in listed[skipped:] if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    return Parameters(
        tuple(each.name for each in named),
        tuple(each.name for each in named if each.default is each.empty),
        any(each.kind is each.VAR_KEYWORD for each in listed),
    )


def parameters_of(function: Callable[..., Any]) -> Parameters:
    """The parameters of a function, a bound method or another callable."""
    if inspect.ismethod(function):
        return _parameters(function.__func__, 1)
    return _parameters.__wrapped__(function, 0)


def has_arg(fn: Callable[..., Any], name: str, accept_all: bool = False) -> bool:
    """Whether a callable has this parameter. With `accept_all`, **kwargs counts too."""
    found = parameters_of(fn)
    return name in found.names or (accept_all and found.takes_any)


def default(method: Method) -> Method:
    """Marks a method that layers need not call unless a subclass has replaced it."""
    method._is_default = True  # type: ignore[attr-defined]
    return method


def is_default(method: Callable[..., Any]) -> bool:
    """Whether the method is marked with `default`."""
    return hasattr(method, "_is_default")


def to_snake_case(name: str) -> str:
    """The stem of a layer's default name: `MaxPooling2D` becomes `max_pooling2d`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])", "_", name).lower()
    return "private" + words if words.startswith("_") else words
