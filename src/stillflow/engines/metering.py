"""Estimates what running on NumPy has cost, from counts alone, so that a program switches engine at the same run."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, cast

from stillflow.arrays.numpy_arrays import NumpyArrays
from stillflow.arrays.primitives import Arrays
from stillflow.engines.numpy.interpreter import Action, Actions, Slots
from stillflow.ops.context import Resources
from stillflow.plan.steps import Compute, Loop, Step, all_steps

# Seconds, on a typical core.
_PER_STEP = 6e-6
_PER_ELEMENT = 1e-9
# An array this large is in no cache, and its memory is fresh from the system.
_LARGE, _PER_LARGE_ELEMENT = 1 << 22, 2.5e-9
_PER_MULTIPLY_ADD = 2e-11
_PER_WINDOW_ELEMENT = 1e-9
_PER_SAMPLE = 2e-8
_PER_SPECIAL_FUNCTION = 1.5e-8
_PER_SCATTERED_ELEMENT = 5e-9
_PER_INDEX = 3e-9
_PER_TRANSCENDENTAL = 5e-9
_PER_SELECTION = 2e-9
_PER_SCANNED_ELEMENT = 3e-9
_PER_SORTED_ELEMENT = 1e-8
_TO_TRACE_A_STEP = 1e-4
_TO_COMPILE_A_KERNEL = 0.003
_MOST_LENGTHS = 8
_MOST_UNROLLED = 4096


class Usage:
    """Of one step. Steps of one `kind` tend to share a kernel."""

    __slots__ = ("kind", "seconds", "shape")

    def __init__(self) -> None:
        self.seconds, self.shape, self.kind = 0.0, None, None


class Meter(Actions):
    """Runs steps on NumPy. `seconds` counts only what a compiling engine could take over."""

    def __init__(self, resources: Resources) -> None:
        self.seconds = 0.0
        self._usages: defaultdict[Step, Any] = defaultdict(Usage)
        # The slots whose shape has changed from one run to another, and whether any size has.
        self.varying: set[int] = set()
        self.is_dynamic = False
        # Each loop's first few numbers of iterations, and the loops that are too long to unroll or grow their values.
        self.lengths: dict[Step, set[int]] = {}
        self.repeated: set[Step] = set()
        self._iterations = 0
        self._first_fed: list[Any] | None = None
        self.feeds_vary = False
        xp = NumpyArrays()
        for name, cost in _COSTS.items():
            setattr(xp, name, self._counting(getattr(xp, name), cost))
        super().__init__(resources, cast(Arrays, xp), self._watch)

    def _counting(self, primitive: Callable[..., Any], cost: Callable[..., float]) -> Callable[..., Any]:
        def run(*args: Any, **options: Any) -> Any:
            result = primitive(*args, **options)
            self.seconds += cost(result, *args)
            return result

        return run

    def _uncounted(self, action: Action) -> Action:
        """A host op costs the same on every engine, whichever primitives it calls."""

        def run(slots: Slots) -> None:
            before = self.seconds
            action(slots)
            self.seconds = before

        return run

    def _watch(self, step: Step, action: Action) -> Action:
        definition = step.op.definition
        if not isinstance(step, Compute) or definition is None or not step.inputs + step.outputs:
            return action
        if definition.host:
            return self._uncounted(action)
        watched = (step.inputs if definition.writes else step.outputs or step.inputs)[-1]
        passes = 6 if definition.writes else 1
        usage = self._usages[step]

        def run(slots: Slots) -> None:
            before = self.seconds
            action(slots)
            shape = getattr(slots[watched], "shape", None) or ()
            size = math.prod(shape)
            self.seconds += passes * (_PER_STEP + size * (_PER_ELEMENT if size < _LARGE else _PER_LARGE_ELEMENT))
            usage.seconds += self.seconds - before
            if shape != usage.shape:
                if usage.shape is None:
                    usage.kind = definition, shape[1:]
                else:
                    self.varying.update(step.outputs)
                    self.is_dynamic = True
                usage.shape = shape

        return run

    def goes_on(self, predicate: Any) -> bool:
        self._iterations += 1
        return super().goes_on(predicate)

    def iterations(self, step: Loop, header: Action) -> Action:
        action, lengths = super().iterations(step, header), self.lengths.setdefault(step, set())

        def run(slots: Slots) -> None:
            outer, self._iterations = self._iterations, -1
            action(slots)
            if len(lengths) < _MOST_LENGTHS:
                lengths.add(self._iterations)
                self.is_dynamic |= len(lengths) > 1
            self._iterations = outer

        return run

    def note_fed(self, shapes: list[Any]) -> bool:
        """Says whether the feeds' shapes have ever changed."""
        self._first_fed = self._first_fed or shapes
        if shapes != self._first_fed:
            self.is_dynamic = self.feeds_vary = True
        return self.feeds_vary

    def foresee_lengths(self, shapes: list[Any]) -> None:
        """A loop that was about as long as a fed axis will probably change its length as that has."""
        pairs = (pair for both in zip(self._first_fed or (), shapes) for pair in zip(*both))
        for old, new in (pair for pair in pairs if pair[0] != pair[1]):
            for lengths in self.lengths.values():
                if len(lengths) == 1 and 0 <= old - min(lengths) <= 1:
                    lengths.add(min(lengths) + new - old)

    def usages_of(self, steps: Iterable[Step]) -> list[Usage]:
        return [self._usages[step] for step in steps]

    def seconds_to_compile(self, steps: list[Step], repeated: Collection[Step]) -> float:
        """All loops but the `repeated` ones are traced once for each iteration."""
        traced, pending = 0, [(steps, 1)]
        while pending:
            block, times = pending.pop()
            traced += len(block) * times
            for loop in (each for each in block if isinstance(each, Loop)):
                length = 1 if loop in repeated else max(self.lengths.get(loop) or [1])
                pending.append((loop.header + loop.body, times * (length if length <= _MOST_UNROLLED else 1)))
        kinds = {self._usages[step].kind for step in all_steps(steps)}
        return traced * _TO_TRACE_A_STEP + len(kinds) * _TO_COMPILE_A_KERNEL


def _convolving(outputs: Any, window: Any, channels: int) -> float:
    patches = math.prod(outputs.shape[:-1]) * math.prod(window.size) * channels
    return patches * (_PER_WINDOW_ELEMENT + outputs.shape[-1] * _PER_MULTIPLY_ADD)


def _sliding(outputs: Any, window: Any) -> float:
    return 2 * outputs.size * math.prod(window.size) * _PER_WINDOW_ELEMENT


def _by_result(seconds: float, names: str) -> dict[str, Callable[..., float]]:
    return dict.fromkeys(names.split(), lambda result, *_: getattr(result, "size", 1) * seconds)


def _by_operand(seconds: float, names: str) -> dict[str, Callable[..., float]]:
    return dict.fromkeys(names.split(), lambda result, x, *_: getattr(x, "size", 1) * seconds)


# What a step costs beyond one pass over its result. An op that is made of many primitives pays for each.
_COSTS: dict[str, Callable[..., float]] = {
    **_by_result(_PER_TRANSCENDENTAL, "log1p expm1 power mod fmod floor_divide arctan2"),
    **_by_result(_PER_SELECTION, "where"),
    **_by_result(_PER_ELEMENT, "exp log tanh sigmoid maximum minimum"),
    **_by_operand(_PER_ELEMENT / 2, "sum prod max min argmax argmin"),
    **_by_operand(_PER_SCANNED_ELEMENT, "cumsum cumprod"),
    **_by_operand(_PER_SORTED_ELEMENT, "argsort first_occurrences"),
    "take": lambda result, x, indices, axis: 2 * result.size * _PER_ELEMENT + indices.size * _PER_INDEX,
    # BLAS is about as quick as compiled code, so only part of a product's time can be won.
    "matmul": lambda result, a, b: result.size * a.shape[-1] * _PER_MULTIPLY_ADD / 3,
    "conv": lambda result, x, filters, window: _convolving(result, window, x.shape[-1]),
    "conv_input_grad": lambda result, grad, filters, window, shape: _convolving(grad, window, shape[-1]),
    "conv_filter_grad": lambda result, x, grad, window: _convolving(grad, window, x.shape[-1]),
    "depthwise": lambda result, x, filters, window: _sliding(result, window),
    "depthwise_input_grad": lambda result, grad, filters, window, shape: _sliding(grad, window),
    "depthwise_filter_grad": lambda result, x, grad, window: _sliding(grad, window),
    "max_pool": lambda result, x, window: _sliding(result, window),
    "max_pool_grad": lambda result, x, pooled, grad, window: 2 * _sliding(grad, window),
    **dict.fromkeys(("erf", "erfc", "lgamma"), lambda result, x: result.size * _PER_SPECIAL_FUNCTION),
    "scatter": lambda result, x, indices, updates, combine: getattr(updates, "size", 1) * _PER_SCATTERED_ELEMENT,
    "scatter_into": lambda result, cell, indices, updates, combine: (
        getattr(updates, "size", 1) * _PER_SCATTERED_ELEMENT
    ),
    "sample": lambda result, *_: result.size * _PER_SAMPLE,
}
