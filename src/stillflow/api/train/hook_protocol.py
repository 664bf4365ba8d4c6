"""What a monitored session and its hooks hand each other."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.api.train.coordinator import Coordinator


class SessionRunArgs(NamedTuple):
    """What a hook adds to a run."""

    fetches: Any
    feed_dict: Any = None
    options: Any = None


class SessionRunValues(NamedTuple):
    """What a hook gets after a run: the values of the fetches that it asked for, the options and the metadata."""

    results: Any
    options: Any
    run_metadata: Any


class SessionRunContext:
    """The caller's own arguments, and a session whose runs call no hook."""

    def __init__(self, original_args: SessionRunArgs, session: Session) -> None:
        self.original_args, self.session, self.stop_requested = original_args, session, False

    def request_stop(self) -> None:
        """Makes the session's `should_stop` true after this run."""
        self.stop_requested = True


class SessionRunHook:
    """Code that a MonitoredSession calls at its start, around each run and at its end. Override what is needed."""

    def begin(self) -> None:
        """Called while ops can still be added to the graph."""

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        """Called when a session is ready, which happens again after a recovery."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """May add fetches, feeds and options to the coming run."""
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Gets the values that `before_run` asked for."""

    def end(self, session: Session) -> None:
        """Called before the session closes, unless an error ends it."""


class SecondOrStepTimer:
    """Is due at the first step, and then after so many seconds or so many steps."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError("Give either a number of seconds or a number of steps, and not both.")
        self._every_secs, self._every_steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        """Forgets the last trigger, so that the next step is due."""
        self._last: tuple[float, int] | None = None

    def should_trigger_for_step(self, step: int) -> bool:
        """Whether enough steps or seconds have passed since the last trigger. No step is due twice."""
        if self._last is None:
            return True
        seconds, steps = time.perf_counter() - self._last[0], step - self._last[1]
        return bool(
            steps and (steps >= (self._every_steps or 0) if self._every_secs is None else seconds >= self._every_secs)
        )

    def update_last_triggered_step(self, step: int) -> tuple[Any, Any]:
        """The seconds and steps since the last time, or two Nones."""
        last, self._last = self._last, (time.perf_counter(), step)
        return (None, None) if last is None else (self._last[0] - last[0], step - last[1])

    def last_triggered_step(self) -> int | None:
        """The step of the last trigger, or None."""
        return None if self._last is None else self._last[1]
