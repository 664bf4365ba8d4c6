"""The one way to say that something cannot be compiled. Any other exception while tracing is a fault."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stillflow.core.operation import Operation


class Untraceable(Exception):
    """The step has no compiled form, and runs on the host. The message is what a profile shows."""

    # The op at fault, where that is found out only after tracing.
    op: Operation | None = None


class NeedsValue(Untraceable):
    """The step needs to look at an earlier step's result, so it may still compile at the start of a new segment."""
