"""Loops that are not unrolled: one iteration is compiled, and the engine repeats it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from stillflow.arrays.fallback import Untraceable
from stillflow.engines import profiling
from stillflow.engines.compiling import compiling, fault_reason, key_of
from stillflow.engines.numpy.interpreter import Action, Slots
from stillflow.engines.policy import Account
from stillflow.engines.segments import Partitioner
from stillflow.ir.guards import Key
from stillflow.plan.steps import Loop

_MOST_REFUSALS = 8


class CompiledLoop:
    """The host offers it a running loop now and then. A form is one compiled iteration.

    A form's inputs are the carried values, and then what the loop takes from outside.
    """

    def __init__(self, partitioner: Partitioner, loop: Loop, header: Action) -> None:
        self.partitioner, self.resources, self.loop, self._header = partitioner, partitioner.resources, loop, header
        self.carried = [each.slot for each in loop.carried]
        used = {slot for step in loop.header + loop.body for slot in step.uses}
        used.update(each.following for each in loop.carried)
        outside = [slot for slot in loop.inputs if partitioner.initial[slot] is None and slot in used]
        self.inputs = self.carried + outside
        self.account = Account(partitioner.policy, loop.header + loop.body)
        self._forms: list[Any] = []
        self._compiling = threading.Lock()
        self._refusals = 0
        self._last_key: Key | None = None
        # An exception while compiling, and the number of iterations done by then.
        self._suspect: tuple[Exception, int] | None = None

    def compile(self, key: Key, inputs: list[Any], slots: Slots) -> Any:
        """A form, or None if a later iteration may do better."""
        raise NotImplementedError

    def run(self, form: Any, slots: Slots) -> bool:
        """False if the form does not fit. It stops early if a check fails; the host's next iteration then says why."""
        raise NotImplementedError

    def observe(self, inputs: Sequence[Any]) -> None:
        """Adds to the history what the key does not show."""

    def is_too_soon(self, iterations: int) -> bool:
        return False

    def __call__(self, slots: Slots, iterations: int) -> None:
        suspect, self._suspect = self._suspect, None
        if suspect and iterations > suspect[1]:
            self._refuse(fault_reason(suspect[0]))
        if not slots[self.loop.predicate]:
            return
        if any(self.run(form, slots) for form in self._forms):
            return self._header(slots)
        if self._refusals < _MOST_REFUSALS and (form := self._new_form(slots, iterations)) and self.run(form, slots):
            self._header(slots)

    def _new_form(self, slots: Slots, iterations: int) -> Any:
        inputs = [slots[slot] for slot in self.inputs]
        key = key_of(inputs)
        is_news, self._last_key = not iterations or key != self._last_key, key
        is_due = self.account.missed(key, inputs, is_news)
        if is_news:
            self.observe(inputs)
        if not is_due or self.is_too_soon(iterations) or not self._compiling.acquire(blocking=False):
            return None
        try:
            with compiling():
                form = self.compile(key, inputs, slots)
            if form is None:
                self._refusals += 1
                return None
            self._forms.insert(0, form)
            self.account.attempted()
            return form
        except Untraceable as refusal:
            self._refuse(str(refusal))
        except MemoryError:
            pass
        except Exception as error:
            self._suspect = error, iterations
        finally:
            self._compiling.release()
        return None

    def _refuse(self, reason: str) -> None:
        self._refusals += 1
        self.account.attempted()
        if profiling.active:
            profiling.active.reasons[self.loop.op] = reason
