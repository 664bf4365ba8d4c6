"""Keras's progress bar."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable
from typing import Any

import numpy as np


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if seconds > 3600:
        return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    return f"{minutes}:{rest:02}" if seconds > 60 else f"{int(seconds)}s"


def _pace(seconds: float) -> str:
    if seconds >= 1 or seconds == 0:
        return f"{seconds:.0f}s"
    return f"{seconds * 1e3:.0f}ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f}us"


class Progbar:
    """Shows progress towards `target` with running means. `verbose=2` prints only the last line, without the bar."""

    def __init__(
        self,
        target: int | None,
        width: int = 30,
        verbose: int = 1,
        interval: float = 0.05,
        stateful_metrics: Iterable[str] | None = None,
        unit_name: str = "step",
    ) -> None:
        self.target, self.width, self.verbose, self.interval = target, width, verbose, interval
        self.stateful_metrics, self.unit_name = set(stateful_metrics or ()), unit_name
        # For each name: the weighted sum and the weight.
        self._values: dict[str, list[Any]] = {}
        self._seen_so_far = self._shown_length = 0
        self._start, self._last_update = time.time(), 0.0

    def add(self, n: int, values: Iterable[tuple[str, Any]] | None = None) -> None:
        """Moves on by `n`."""
        self.update(self._seen_so_far + n, values)

    def update(self, current: int, values: Iterable[tuple[str, Any]] | None = None) -> None:
        """Moves to `current`. `values` are averaged over the way so far, but a stateful one is shown as it is."""
        gained, self._seen_so_far = current - self._seen_so_far, current
        for name, value in values or ():
            if name in self.stateful_metrics:
                self._values[name] = [value, 1]
            else:
                total, weight = self._values.get(name, (0.0, 0))
                self._values[name] = [total + value * gained, weight + gained]
        now = time.time()
        is_done = self.target is not None and current >= self.target
        if self.verbose == 1 and (is_done or now - self._last_update >= self.interval):
            self._redraw(
                self._bar(current) + self._timing(current, now - self._start, is_done) + self._means(), is_done
            )
            self._last_update = now
        elif self.verbose == 2 and is_done:
            print(f"{self._count(current)} - {now - self._start:.0f}s{self._means()}", flush=True)

    def _count(self, current: int) -> str:
        target = int(self.target or 0)
        return f"{int(current):{len(str(target))}}/{target}"

    def _bar(self, current: int) -> str:
        if not self.target:
            return f"{int(current):7}/Unknown"
        filled = int(self.width * (current / self.target))
        arrow = "=" * filled if current >= self.target else "=" * (filled - 1) + ">" * (filled > 0)
        return f"{self._count(current)} [{arrow.ljust(self.width, '.')}]"

    def _timing(self, current: int, elapsed: float, is_done: bool) -> str:
        each = elapsed / current if current else 0
        if self.target is None or is_done:
            return f" - {elapsed:.0f}s {_pace(each)}/{self.unit_name}"
        return f" - ETA: {_clock(each * (self.target - current))}"

    def _means(self) -> str:
        means = {name: float(np.mean(total / max(1, weight))) for name, (total, weight) in self._values.items()}
        return "".join(f" - {name}: {mean:{'.4f' if abs(mean) > 1e-3 else '.4e'}}" for name, mean in means.items())

    def _redraw(self, line: str, is_done: bool) -> None:
        overwrites = os.name == "posix" or "ipykernel" in sys.modules or sys.stdout.isatty()
        back = "\b" * self._shown_length + "\r" if overwrites else "\n"
        print(back + line.ljust(self._shown_length), end="\n" * is_done, flush=True)
        self._shown_length = len(line)
