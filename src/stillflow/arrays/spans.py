"""What a slice takes of an axis, for extents and bounds that may be symbolic."""

from __future__ import annotations

from typing import Any, NamedTuple


class Span(NamedTuple):
    start: Any
    count: Any
    step: int

    @property
    def key(self) -> slice:
        stop = self.start + self.count * self.step
        return slice(self.start, stop if self.step > 0 or stop >= 0 else None, self.step) if self.count else slice(0)


def span_of(extent: Any, key: slice) -> Span:
    """As `range(extent)[key]`, which takes only plain numbers."""
    step = 1 if key.step is None else int(key.step)
    if not step:
        raise ValueError("slice step cannot be zero")
    first, last = (0, extent) if step > 0 else (extent - 1, -1)

    def bound(given: Any, default: Any) -> Any:
        if given is None:
            return default
        given = given.item() if hasattr(given, "item") else given
        return max(given + extent, -(step < 0)) if given < 0 else min(given, extent - (step < 0))

    start = bound(key.start, first)
    length = (bound(key.stop, last) - start) * (1 if step > 0 else -1)
    return Span(start, (max(length, 0) + abs(step) - 1) // abs(step), step)


def spelled_out(key: Any, rank: int) -> tuple[Any, ...]:
    """A basic index with a subscript for every axis, and no Ellipsis."""
    key = key if isinstance(key, tuple) else (key,)
    skipped = rank - sum(each is not None and each is not Ellipsis for each in key)
    if skipped < 0:
        raise IndexError("too many indices")
    split = next((place for place, each in enumerate(key) if each is Ellipsis), len(key))
    return (*key[:split], *[slice(None)] * skipped, *key[split + 1 :])
