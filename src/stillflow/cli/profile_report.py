"""Profiles a program: prints where its time went as tables, and records it for the viewer."""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence

from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.engines import profiling
from stillflow.engines.profiling import Profile
from stillflow.explore import timings
from stillflow.explore.listing import aligned
from stillflow.ops.datasets import timing
from stillflow.ops.datasets.timing import StageTimes

_MOST_ROWS = 12
_SHARE_WORTH_NAMING = 0.1
_NOT_YET = "its step, with these shapes, had not yet cost enough to be worth compiling"


def _table(title: str, figures: Sequence[str], labels: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The figures come first, so that a long name cannot push them out of line."""
    lines = [[*figures, *labels], *list(rows)[:_MOST_ROWS]]
    widths = [max(map(len, column)) for column in zip(*lines)][: len(figures)]
    return f"{title}\n" + aligned([[*map(str.rjust, line, widths), *line[len(figures) :]] for line in lines], "  ")


def _by(profile: Profile, title: str, key: Callable[[Operation], str]) -> str:
    totals: dict[str, list[float]] = {}
    for column, times in enumerate((profile.compiled, profile.on_numpy, profile.processor)):
        for op, seconds in list(times.items()):
            totals.setdefault(key(op), [0, 0, 0])[column] += seconds
    ordered = sorted(((sum(row[:2]), row[2], *row[:2]), name) for name, row in totals.items())
    rows = ([*(f"{seconds:.3f}" for seconds in row), name] for row, name in reversed(ordered))
    return _table(f"By {title}", ["wall s", "processor s", "compiled s", "NumPy s"], [title], rows)


def _scope(op: Operation) -> str:
    parts = op.name.split("/")[:-1]
    return "/".join(parts[: 2 if parts and parts[0].startswith("gradients") else 1]) or "(top level)"


def _general_reason(op: Operation) -> str:
    return "it is host-only" if op.definition is None or op.definition.host else _NOT_YET


def _reasons(profile: Profile) -> str:
    groups: dict[str, dict[str, float]] = {}
    for op, seconds in [*profile.on_numpy.items(), *((op, 0) for op in profile.reasons)]:
        types = groups.setdefault(profile.reasons.get(op) or _general_reason(op), {})
        types[op.type] = types.get(op.type, 0) + seconds
    rows = (
        [f"{sum(types.values()):.3f}", f"{reason}: " + ", ".join(sorted(types, key=lambda name: -types[name])[:6])]
        for reason, types in sorted(groups.items(), key=lambda group: -sum(group[1].values()))
    )
    return _table("Why ops ran on NumPy", ["wall s"], ["reason, and main op types"], rows)


def _stages(stages: StageTimes) -> str:
    slowest = sorted(stages.seconds.copy().items(), key=lambda row: -row[1])
    rows = ([f"{seconds:.3f}", op.name, str(op.origin or "")] for op, seconds in slowest)
    return _table("Input pipeline: each stage's own time, over all threads", ["wall s"], ["stage", "built at"], rows)


def _report(profile: Profile, stages: StageTimes, total: timings.Seconds) -> Iterable[str]:
    kinds = ["compiled", "partly compiled", "NumPy"]
    steps = sorted(profile.steps.values(), key=lambda step: -step.seconds)
    yield (
        f"\nThe program took {total.wall:.2f} s, and {total.processor:.2f} s of processor time. "
        f"Session.run took {sum(step.seconds for step in steps):.2f} s over all threads, "
        f"of which {profile.compiling_seconds:.2f} s went to compiling."
    )
    rows = (
        [f"{step.seconds:.3f}", f"{step.processor_seconds:.3f}", *(str(step.runs[kind]) for kind in kinds), step.label]
        for step in steps
    )
    yield _table(
        "Steps, and how many of their runs were compiled", ["wall s", "processor s", *kinds], ["fetches"], rows
    )
    yield _by(profile, "op type", lambda op: op.type)
    yield _by(profile, "scope", _scope)
    yield _by(profile, "op", lambda op: op.name)
    yield _reasons(profile)
    if stages.seconds:
        yield _stages(stages)
    for step in steps[:_MOST_ROWS]:
        if step.input_seconds > _SHARE_WORTH_NAMING * step.seconds > 0:
            waited = f"{step.input_seconds:.2f} s of its {step.seconds:.2f} s"
            yield f"Waiting for input took {waited} in the step {printable(step.label)}."


def profile_until_exit(output: str | None) -> None:
    """Starts to profile. At exit, the report goes to standard error and the record to `output`, or the default file."""
    profile = profiling.active = Profile()
    stages = timing.active = StageTimes()
    # The program may change its folder.
    path, start = os.path.abspath(output or timings.DEFAULT_FILE), (time.perf_counter(), time.process_time())

    @atexit.register
    def finish() -> None:
        total = timings.Seconds(time.perf_counter() - start[0], time.process_time() - start[1])
        print(*_report(profile, stages, total), sep="\n\n", end="\n\n", file=sys.stderr)
        try:
            timings.write_timings(path, profile)
        except (OSError, ValueError, errors.OpError) as error:
            print(printable(f"The profile was not recorded: {error}"), file=sys.stderr)
        else:
            print(
                f"To see it on the graph: stillflow view --profile {printable(output or '')}".rstrip(), file=sys.stderr
            )
