"""Holds Ctrl-C back from a run's first write of a variable to its end, so that no step is left half applied."""

from __future__ import annotations

# The `signal` module's wrappers convert to enums, which costs several microseconds a call.
import _signal
import sys
import time
from collections.abc import Callable, Sequence
from threading import get_ident, main_thread
from types import FrameType
from typing import Any, Protocol, TypeVar

from stillflow.core import forks

Result = TypeVar("Result")

# How long a run may go on looping or waiting after Ctrl-C. In a loop that writes, each iteration is a whole step.
PATIENCE_SECONDS, PATIENCE_WITH_WRITING_LOOPS = 10.0, 1.0
_WRITING_ITERATIONS = 3

# The runs that hold an interrupt back.
holding: list[_Run] = []


class Versioned(Protocol):
    """A variable. Its version changes before its value does, unless the value is donated."""

    version: int

    def is_donated(self) -> bool: ...


class _Run:
    """One run of a plan that writes variables. On the main thread it is the handler of SIGINT while it lasts."""

    variables: Sequence[Versioned]
    at_start: list[int]
    handler: Any = None
    outer: Any = None
    is_over = False
    held: _Held | None = None

    def versions(self) -> list[int]:
        return [each.version for each in self.variables]

    def has_written(self) -> bool:
        if self.versions() != self.at_start or any(each.is_donated() for each in self.variables):
            return True
        return self.outer is not None and self.outer.has_written()

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.held is None and not self.is_over and self.has_written():
            self.held = _Held(self.versions())
            holding.append(self)
        else:
            self.deliver(frame, 1)

    def deliver(self, frame: FrameType | None, presses: int) -> None:
        """Passes on these presses of Ctrl-C, and the one that is held."""
        if self.held is not None:
            self.held, presses = None, presses + 1
            holding.remove(self)
        # The handler may raise at any point of the run's own cleaning up.
        was_installed = self._step_aside()
        for press in range(presses):
            if callable(handler := _signal.getsignal(_signal.SIGINT) if press else self.handler):
                handler(_signal.SIGINT, frame)
            elif handler == _signal.SIG_DFL:
                # A handler may leave this for the second press.
                _signal.raise_signal(_signal.SIGINT)
        if was_installed and not self.is_over and callable(handler := _signal.getsignal(_signal.SIGINT)):
            self.handler = handler
            _signal.signal(_signal.SIGINT, self)

    def _step_aside(self) -> bool:
        # A py_func may have set a handler of its own.
        if is_installed := _signal.getsignal(_signal.SIGINT) is self:
            _signal.signal(_signal.SIGINT, self.handler)
        return is_installed

    def abandon(self) -> None:
        self.is_over, self.held = True, None
        self._step_aside()
        if self in holding:
            holding.remove(self)
        if self.outer is not None:
            self.outer.abandon()


class _Held:
    """Decides when a run that loops or waits has held an interrupt long enough."""

    def __init__(self, versions: list[int]) -> None:
        self._since, self._versions, self._writing = time.monotonic(), versions, 0

    def is_overdue(self, versions: list[int]) -> bool:
        self._writing = self._writing + 1 if versions != self._versions else 0
        self._versions = versions
        patience = PATIENCE_WITH_WRITING_LOOPS if self._writing >= _WRITING_ITERATIONS else PATIENCE_SECONDS
        return time.monotonic() - self._since > patience


def deliver_if_overdue() -> None:
    """For loops and waits, which may never end."""
    if get_ident() == main_thread().ident:
        for run in holding[::-1]:
            if run.held is not None and run.held.is_overdue(run.versions()):
                run.deliver(sys._getframe(), 0)


def whole(variables: Sequence[Versioned], step: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """The step, which neither Ctrl-C nor a fork cuts between its writes to these variables."""
    runs, forking, sigint = forks.runs, forks.under_way, _signal.SIGINT
    get_handler, set_handler = _signal.getsignal, _signal.signal

    def run_whole(argument: Any) -> Result:
        thread, run = get_ident(), _Run()
        run.outer = outer = runs.get(thread)
        if forking and outer is None:
            with forks.gate:
                pass
        run.variables, run.at_start = variables, [each.version for each in variables]
        run.handler = handler = get_handler(sigint)
        try:
            runs[thread] = run
            if callable(handler):
                try:  # noqa: SIM105 (`suppress` costs as much as all the rest)
                    set_handler(sigint, run)
                except ValueError:
                    # Only the main thread handles signals.
                    pass
            return step(argument)
        finally:
            run.is_over = True
            if outer is None:
                runs.pop(thread, None)
            else:
                runs[thread] = outer
            if get_handler(sigint) is run:
                set_handler(sigint, run.handler)
            if run.held is not None:
                run.deliver(sys._getframe(), 0)

    return run_whole
