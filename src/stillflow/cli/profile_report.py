"""Prints a profile as tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.engines.profiling import Profile
from stillflow.ops.datasets.timing import StageTimes

_MOST_ROWS = 12
_SHARE_WORTH_NAMING = 0.1
_NOT_YET = "its step, with these shapes, had not yet cost enough to be worth compiling"


def _table(title: str, labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    columns = [Column(name, overflow="fold") for name in labels] + [Column(name, justify="right") for name in figures]
    table = Table(*columns, title=title, title_justify="left", box=None)
    for row in list(rows)[:_MOST_ROWS]:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _by(profile: Profile, title: str, key: Callable[[Operation], str]) -> Table:
    totals: dict[str, list[float]] = {}
    for column, times in enumerate((profile.compiled, profile.on_numpy)):
        for op, seconds in list(times.items()):
            totals.setdefault(key(op), [0, 0])[column] += seconds
    ordered = sorted(totals.items(), key=lambda row: -sum(row[1]))
    return _table(
        f"By {title}", [title], ["compiled s", "NumPy s"], ([name, *(f"{s:.3f}" for s in row)] for name, row in ordered)
    )


def _scope(op: Operation) -> str:
    parts = op.name.split("/")[:-1]
    return "/".join(parts[: 2 if parts and parts[0].startswith("gradients") else 1]) or "(top level)"


def _general_reason(op: Operation) -> str:
    return "it is host-only" if op.definition is None or op.definition.host else _NOT_YET


def _reasons(profile: Profile) -> Table:
    groups: dict[str, dict[str, float]] = {}
    for op, seconds in [*profile.on_numpy.items(), *((op, 0) for op in profile.reasons)]:
        types = groups.setdefault(profile.reasons.get(op) or _general_reason(op), {})
        types[op.type] = types.get(op.type, 0) + seconds
    rows = (
        [reason, ", ".join(sorted(types, key=lambda name: -types[name])[:6]), f"{sum(types.values()):.3f}"]
        for reason, types in sorted(groups.items(), key=lambda group: -sum(group[1].values()))
    )
    return _table("Why ops ran on NumPy", ["reason", "main op types"], ["s"], rows)


def _stages(stages: StageTimes) -> Table:
    slowest = sorted(stages.seconds.copy().items(), key=lambda row: -row[1])
    rows = ([op.name, str(op.origin or ""), f"{seconds:.3f}"] for op, seconds in slowest)
    return _table("Input pipeline: each stage's own time, over all threads", ["stage", "built at"], ["s"], rows)


def print_report(profile: Profile, stages: StageTimes, total_seconds: float) -> None:
    kinds = ["compiled", "partly compiled", "NumPy"]
    steps = sorted(profile.steps.values(), key=lambda step: -step.seconds)
    rows = ([step.label, f"{step.seconds:.3f}", *(str(step.runs[kind]) for kind in kinds)] for step in steps)
    console = Console(stderr=True, highlight=False)
    console.print(
        f"\nThe program took {total_seconds:.2f} s. Session.run took {sum(step.seconds for step in steps):.2f} s "
        f"over all threads, of which {profile.compiling_seconds:.2f} s went to compiling.\n"
    )
    for table in (
        _table("Steps, and how many of their runs were compiled", ["fetches"], ["s", *kinds], rows),
        _by(profile, "op type", lambda op: op.type),
        _by(profile, "scope", _scope),
        _by(profile, "op", lambda op: op.name),
        _reasons(profile),
    ):
        console.print(table, "")
    if stages.seconds:
        console.print(_stages(stages), "")
    for step in steps[:_MOST_ROWS]:
        if step.input_seconds > _SHARE_WORTH_NAMING * step.seconds > 0:
            waited = f"{step.input_seconds:.2f} s of its {step.seconds:.2f} s"
            console.print(Text(f"Waiting for input took {waited} in the step {printable(step.label)}."))
