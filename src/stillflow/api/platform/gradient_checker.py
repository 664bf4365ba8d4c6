"""Compares the Jacobian that gradients give with one from central differences."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from stillflow.api.array import creation
from stillflow.api.gradients import backprop
from stillflow.core import defaults
from stillflow.core.composites import IndexedSlicesValue
from stillflow.core.kinds import FeedDict
from stillflow.core.operation import Operation


def _as_reals(array: Any) -> np.ndarray:
    """A flat view in which a complex number is two elements."""
    flat = np.ravel(array)
    return flat.view(flat.real.dtype)


def _jacobians(x: Any, x_shape: Any, y: Any, y_shape: Any, start: Any, delta: float, feeds: Any) -> tuple[Any, Any]:
    if not all(each.dtype.is_floating or each.dtype.is_complex for each in (x, y)):
        raise AssertionError(
            f"Gradients need floating-point or complex tensors, not {x.dtype.name} and {y.dtype.name}."
        )
    point = np.array(np.random.random_sample(x_shape) if start is None else start, x.dtype.as_numpy_dtype, order="C")
    if list(point.shape) != list(x_shape):
        raise AssertionError(f"x_init_value has the shape {point.shape}, but x_shape is {x_shape}.")
    if start is None and x.dtype.is_complex:
        point.imag = np.random.random_sample(x_shape)
    with x.graph.as_default():
        dy = creation.placeholder(y.dtype.base_dtype, y_shape)
        (dx,) = backprop.gradients(y, x, dy)
    direction = np.zeros(y_shape, y.dtype.as_numpy_dtype)
    inputs, outputs = _as_reals(point), _as_reals(direction)
    analytic, numeric = np.zeros((2, inputs.size, outputs.size), np.promote_types(inputs.dtype, np.float32))
    feeds = {**(feeds or {}), x: point}
    session = defaults.session_for(y, None)
    for column in range(outputs.size if dx is not None else 0):
        outputs[:] = np.arange(outputs.size) == column
        found = session.run(dx, {**feeds, dy: direction})
        if isinstance(found, IndexedSlicesValue):
            slices, found = found, np.zeros_like(point)
            np.add.at(found, slices.indices, slices.values)
        analytic[:, column] = _as_reals(found)
    for row, value in enumerate(inputs.copy()):
        sides = []
        for moved in (value + delta, value - delta):
            inputs[row] = moved
            sides.append(_as_reals(session.run(y, feeds)))
        inputs[row] = value
        numeric[row] = (sides[0] - sides[1]) / (2 * delta)
    return analytic, numeric


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Iterable[Operation] | None = None,
    extra_feed_dict: FeedDict | None = None,
) -> Any:
    """(The Jacobian from `gradients`, the one from finite differences), each [size of x, size of y].

    It runs in the default session. A list for `x` gives a list of pairs.
    """
    for target in init_targets or ():
        target.run()
    if not isinstance(x, list):
        return _jacobians(x, x_shape, y, y_shape, x_init_value, delta, extra_feed_dict)
    starts = x_init_value or [None] * len(x)
    return [_jacobians(*pair, y, y_shape, start, delta, extra_feed_dict) for *pair, start in zip(x, x_shape, starts)]  # type: ignore[call-arg]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Iterable[Operation] | None = None,
    extra_feed_dict: FeedDict | None = None,
) -> float:
    """The largest difference between the Jacobian from `gradients` and the one from finite differences."""
    found = compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    return max(np.abs(a - b).max(initial=0) for a, b in (found if isinstance(found, list) else [found]))
