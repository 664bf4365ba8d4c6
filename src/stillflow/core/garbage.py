"""Pausing Python's cycle collector around work that makes many objects and drops none."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: set[object] = set()


@contextmanager
def collection_paused() -> Iterator[None]:
    """Each full collection walks the whole graph, which makes large graphs cost more than their size."""
    # Only a thread that will switch it on again may switch it off, so no order of threads leaves it off.
    if not gc.isenabled():
        yield
        return
    pause = object()
    try:
        _pauses.add(pause)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


def _resume_in_child() -> None:
    """The thread that would have ended the pause is not there."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
