"""Estimates what running on NumPy has cost, from counts alone, so that a program switches engine at the same run."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, cast

from stillflow.arrays.numpy_arrays import NumpyArrays
from stillflow.arrays.primitives import Arrays
from stillflow.engines.numpy.interpreter import Action, Actions, Slots
from stillflow.ops.context import Resources
from stillflow.plan.steps import Compute, Loop, Step

# Seconds, on a typical core.
_PER_STEP = 6e-6
_PER_ELEMENT = 1e-9
# An array this large is in no cache, and its memory is fresh from the system.
_LARGE, _PER_LARGE_ELEMENT = 1 << 22, 2.5e-9
_PER_MULTIPLY_ADD = 2e-11
_PER_WINDOW_ELEMENT = 1e-9
_PER_SAMPLE = 2e-8
_TO_TRACE_A_STEP = 1e-4
_TO_COMPILE_A_KERNEL = 0.012
_MANY = 6


class Meter(Actions):
    """Runs steps on NumPy. `seconds` counts only what a compiling engine could take over."""

    def __init__(self, resources: Resources) -> None:
        self.seconds = 0.0
        # How many steps have run, and how many there are.
        self.steps = self.watched = 0
        # The slots whose shape has changed from one run to another.
        self.varying: set[int] = set()
        # The loops whose number of turns keeps changing, and the other steps whose shapes do.
        self.restless: set[Step] = set()
        self._kinds: set[tuple[str, tuple[int, ...]]] = set()
        xp = NumpyArrays()
        for name, cost in _COSTS.items():
            setattr(xp, name, self._counting(getattr(xp, name), cost))
        super().__init__(resources, cast(Arrays, xp), self._watch)

    def _counting(self, primitive: Callable[..., Any], cost: Callable[..., float]) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            result = primitive(*args)
            self.seconds += cost(result, *args)
            return result

        return run

    def _watch(self, step: Step, action: Action) -> Action:
        definition = step.op.definition
        if not isinstance(step, Compute) or definition is None or definition.host or not step.inputs + step.outputs:
            return action
        watched = (step.inputs if definition.writes else step.outputs or step.inputs)[-1]
        passes = 6 if definition.writes else 1
        last_shape, shapes = None, set()
        self.watched += 1

        def run(slots: Slots) -> None:
            nonlocal last_shape
            action(slots)
            shape = getattr(slots[watched], "shape", ())
            size = math.prod(shape)
            self.seconds += passes * (_PER_STEP + size * (_PER_ELEMENT if size < _LARGE else _PER_LARGE_ELEMENT))
            self.steps += 1
            if shape != last_shape:
                if last_shape is None:
                    self._kinds.add((step.op.type, shape[1:]))
                else:
                    self.varying.update(step.outputs)
                last_shape = shape
                if step not in self.restless:
                    shapes.add(shape)
                    self.restless.update([step] * (len(shapes) == _MANY))

        return run

    def turns(self, step: Loop, header: Action) -> Action:
        action, lengths = super().turns(step, header), set()

        def run(slots: Slots) -> None:
            before = self.steps
            action(slots)
            if step not in self.restless:
                lengths.add(self.steps - before)
                if len(lengths) == _MANY:
                    self.restless.add(step)

        return run

    def seconds_to_trace(self, steps: float) -> float:
        return steps * _TO_TRACE_A_STEP

    def seconds_to_compile(self) -> float:
        return len(self._kinds) * _TO_COMPILE_A_KERNEL


def _convolving(outputs: Any, window: Any, channels: int) -> float:
    patches = math.prod(outputs.shape[:-1]) * math.prod(window.size) * channels
    return patches * (_PER_WINDOW_ELEMENT + outputs.shape[-1] * _PER_MULTIPLY_ADD)


def _sliding(outputs: Any, window: Any) -> float:
    return 2 * outputs.size * math.prod(window.size) * _PER_WINDOW_ELEMENT


_COSTS: dict[str, Callable[..., float]] = {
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
    "sample": lambda result, *_: result.size * _PER_SAMPLE,
}
