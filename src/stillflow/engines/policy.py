"""When a plan's segments and loops are compiled. It goes by counts alone, so every launch switches at the same run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from stillflow.engines.metering import Meter
from stillflow.engines.numpy.interpreter import Slots
from stillflow.ir.guards import History, Key
from stillflow.plan.steps import Plan, Step, all_steps

_SECONDS_TO_LOAD_LLVM = 0.06
# A plan is compiled once NumPy has cost this share of what compiling will. A step that is hot so soon tends to stay so.
_PLAN_SHARE = 0.5
# Then so is each part of it that is not much colder than the whole.
_PART_SHARE = 0.15
# A forced engine compiles this many programs for a segment at first sight, before it too weighs the cost.
_FORCED_PROGRAMS = 8
# Where sizes change, this many calls show which of them do. With feeds, whose open axes are known, it is one fewer.
_OBSERVED_CALLS = 3
# Without symbols, a loop with fewer lengths than this gets a program for each.
_MANY_LENGTHS = 6
_MOST_PROGRAMS = 256
_MOST_KEYS = 4096
# One combination of sizes gets a program of its own after this many seconds of work, if it is this share of all.
_HOT_SECONDS, _HOT_SHARE = 3, 1 / 8
_MOST_HOT_PROGRAMS = 8


class Policy:
    def __init__(self, plan: Plan, meter: Meter, is_forced: bool = False) -> None:
        self._plan, self.meter, self.is_forced = plan, meter, is_forced
        self.has_symbols = True
        self._price = 0.0

    def dynamic_loops(self) -> set[Step]:
        """Those that are not to be unrolled."""
        fewest = 2 if self.has_symbols else _MANY_LENGTHS
        return self.meter.repeated.union(loop for loop, lengths in self.meter.lengths.items() if len(lengths) >= fewest)

    def price(self, steps: list[Step]) -> float:
        return self.meter.seconds_to_compile(steps, self.dynamic_loops())

    def share_paid(self) -> float:
        """What NumPy has cost, over what would earn compiling."""
        self._price = self._price or _SECONDS_TO_LOAD_LLVM + self.price(self._plan.steps)
        return self.meter.seconds / (_PLAN_SHARE * self._price)

    def has_paid(self) -> bool:
        return self.is_forced or self.share_paid() >= 1

    def open_sizes(self, slots: Slots) -> Collection[int]:
        """If any feed has changed its shape: this run's sizes along all axes that the graph leaves open in feeds."""
        shapes = [getattr(slots[slot], "shape", ()) for slot in self._plan.feeds]
        if not self.meter.note_fed(shapes):
            return ()
        fed = zip(self._plan.fed, shapes)
        return {n for tensor, shape in fed for n, static in zip(shape, tensor.extents or ()) if static is None}


class Account:
    """What one segment, or one loop's iteration, has cost on NumPy and has had compiled.

    One that `is_spare` runs only where a compiled loop around it declines, so it must earn all of its price.
    """

    def __init__(self, policy: Policy, steps: list[Step], is_spare: bool = False) -> None:
        self._policy, self._steps, self._is_spare = policy, steps, is_spare
        self.history = History()
        self.attempts = self.misses = 0
        self._price = 0.0
        self._usages = policy.meter.usages_of(all_steps(steps))
        self._counted = self._spent() if is_spare else 0.0
        # By key where each needs a program of its own, and else all under None.
        self.rents: dict[Key | None, float] = {}
        self._last_key: Key | None = None
        self._heats: dict[Any, float] = {}
        self._heat, self._hot_programs = 0.0, 0

    def _spent(self) -> float:
        return sum([each.seconds for each in self._usages])

    def missed(self, key: Key, inputs: Sequence[Any], is_news: bool = True) -> bool:
        """Notes a call that no program fits, and says whether to compile one."""
        policy, spent = self._policy, self._spent()
        if len(self.rents) > _MOST_KEYS:
            self.rents.clear()
        self.rents[self._last_key] = self.rents.get(self._last_key, 0) + spent - self._counted
        self._counted, self._last_key = spent, None if policy.has_symbols else key
        if is_news:
            self.history.add(key, inputs)
            self.misses += 1
        if policy.is_forced and self.attempts < _FORCED_PROGRAMS:
            return True
        if self.attempts >= _MOST_PROGRAMS or not policy.has_paid():
            return False
        if policy.meter.is_dynamic and policy.has_symbols and self.misses < _OBSERVED_CALLS - policy.meter.feeds_vary:
            return False
        if self.attempts or self._is_spare or (policy.meter.is_dynamic and not policy.has_symbols):
            # Symbolic programs that keep missing are ever less likely to be worth it.
            share, rent = max(self.attempts / 2, 1) if policy.has_symbols else 1, self.rents.get(self._last_key, 0)
        else:
            share, rent = _PART_SHARE, sum(self.rents.values())
        self._price = self._price or policy.price(self._steps)
        return rent >= share * self._price

    def attempted(self) -> None:
        self.attempts += 1
        self.rents.pop(self._last_key, None)

    def is_hot(self, sizes: Any, seconds: float) -> bool:
        """Notes a run of general code. True, once, when these sizes have earned a program of their own."""
        if len(self._heats) > _MOST_KEYS:
            self._heats.clear()
        self._heat += seconds
        heat = self._heats[sizes] = self._heats.get(sizes, 0) + seconds
        if heat < _HOT_SECONDS or heat < _HOT_SHARE * self._heat or self._hot_programs == _MOST_HOT_PROGRAMS:
            return False
        self._heats[sizes], self._hot_programs = -float("inf"), self._hot_programs + 1
        return True
