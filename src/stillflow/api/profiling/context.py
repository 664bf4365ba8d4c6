"""`tf.contrib.tfprof.ProfileContext`: profiling a program without changing its calls of `Session.run`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any, Self

from stillflow.api.io import gfile
from stillflow.api.profiling.options import Options, ProfileOptionBuilder
from stillflow.api.profiling.profiler import Profiler
from stillflow.api.session.session import Session
from stillflow.formats import protos

# The first runs initialize, and are not typical.
_USUAL_TRACED_STEPS, _USUAL_DUMP_STEP = range(10, 100, 10), 100


class ProfileContext:
    """In its `with` block, runs count from 0. Some are traced, and after some a report goes to the folder."""

    def __init__(
        self,
        profile_dir: str,
        trace_steps: Iterable[int] | None = None,
        dump_steps: Iterable[int] | None = None,
        enabled: bool = True,
        debug: bool = False,
    ) -> None:
        if enabled and not profile_dir:
            raise ValueError("A ProfileContext needs a folder for its reports.")
        self._folder, self._is_enabled, self._is_verbose, self._step = profile_dir, enabled, debug, 0
        self._traced = set(_USUAL_TRACED_STEPS if trace_steps is None else trace_steps)
        self._dumped = {_USUAL_DUMP_STEP} if dump_steps is None else set(dump_steps)
        self._wishes: list[tuple[str, Options, set[int]]] = []
        self._profiles: dict[str, dict[int, Any]] = {}
        self._plain_run = Session.run
        self.profiler = Profiler() if enabled else None

    def add_auto_profiling(self, cmd: str, options: Options, profile_steps: Iterable[int]) -> None:
        """Traces these steps, and reports a view after each."""
        self._wishes.append((cmd, options, steps := set(profile_steps)))
        self._traced |= steps

    def get_profiles(self, cmd: str) -> dict[int, Any]:
        """The messages that `add_auto_profiling` has made of a view, by step."""
        if cmd not in self._profiles:
            raise ValueError(f"The view {cmd!r} has not been profiled; these have: {sorted(self._profiles)}.")
        return self._profiles[cmd]

    def trace_next_step(self) -> None:
        """Traces the next run."""
        self._traced.add(self._step)

    def dump_next_step(self) -> None:
        """Writes a report after the next run."""
        self._dumped.add(self._step)

    def _run(self, session: Session, fetches: Any, feed_dict: Any, options: Any, run_metadata: Any) -> Any:
        assert self.profiler
        step, self._step = self._step, self._step + 1
        if is_traced := step in self._traced:
            options = protos.RunOptions.FromString(options.SerializeToString() if options else b"")
            options.trace_level, run_metadata = options.FULL_TRACE, run_metadata or protos.RunMetadata()
        values = self._plain_run(session, fetches, feed_dict, options, run_metadata)
        if is_traced:
            self.profiler.graph = session.graph
            self.profiler.add_step(step, run_metadata)
            if self._is_verbose:
                print(f"Traced step {step}.", file=sys.stderr)
        for view, wanted, steps in self._wishes:
            if step in steps:
                self._profiles.setdefault(view, {})[step] = self.profiler.report(view, wanted)
        if step in self._dumped:
            gfile.makedirs(self._folder)
            builder = ProfileOptionBuilder(ProfileOptionBuilder.time_and_memory(0, 0))
            self.profiler.report(
                "scope", builder.with_file_output(os.path.join(self._folder, f"profile_{step}")).build()
            )
        return values

    def __enter__(self) -> Self:
        def run(
            session: Session, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
        ) -> Any:
            return self._run(session, fetches, feed_dict, options, run_metadata)

        self._plain_run = Session.run
        if self._is_enabled:
            Session.run = run  # type: ignore[method-assign, assignment]
        return self

    def __exit__(self, *exception: object) -> None:
        Session.run = self._plain_run  # type: ignore[method-assign]
