"""`tf.test.compute_gradient`: the Jacobian from `tf.gradients`, beside one from finite differences."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.api.gradients.backprop import gradients
from stillflow.core import defaults
from stillflow.core.composites import IndexedSlicesValue
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _reals(array: Any) -> np.ndarray:
    """A flat view, with a complex number as two reals."""
    flat = np.asarray(array).reshape(-1)
    return flat.view(flat.real.dtype)


def _dense(grad: Any, shape: Any) -> np.ndarray:
    if not isinstance(grad, IndexedSlicesValue):
        if np.shape(grad) != tuple(shape):
            raise ValueError(f"The gradient has the shape {np.shape(grad)}, but x has {tuple(shape)}.")
        return grad
    dense = np.zeros(shape, grad.values.dtype)
    np.add.at(dense, grad.indices, grad.values)
    return dense


def _jacobians(x: Any, x_shape: Any, y: Tensor, y_shape: Any, start: Any, delta: float, feeds: Any) -> tuple[Any, Any]:
    if not all(each.dtype.is_floating or each.dtype.is_complex for each in (x, y)):
        raise ValueError(
            f"Gradients can be checked for floats and complex numbers, not {x.dtype.name} and {y.dtype.name}."
        )
    if start is None:
        start = np.random.random_sample(x_shape)
        start = start + 1j * np.random.random_sample(x_shape) if x.dtype.is_complex else start
    elif np.shape(start) != tuple(x_shape):
        raise ValueError(f"x_init_value has the shape {np.shape(start)}, but x_shape is {x_shape}.")
    point, session = np.array(start, x.dtype.numpy, order="C"), defaults.session_for(y, None)
    with y.graph.as_default():
        dy = raw.Placeholder(dtype=y.dtype, shape=y_shape, name="dy")
        (dx,) = gradients(y, x, dy, unconnected_gradients="zero")
    weights = np.zeros(y_shape, y.dtype.numpy)
    inputs, outputs = _reals(point), _reals(weights)
    theoretical, numeric = np.zeros((2, inputs.size, outputs.size), inputs.dtype)
    for column in range(outputs.size):
        outputs[:] = np.arange(outputs.size) == column
        theoretical[:, column] = _reals(_dense(session.run(dx, {**feeds, x: point, dy: weights}), x_shape))
    for row, value in enumerate(inputs.copy()):
        sides = []
        for moved in (value + delta, value - delta):
            inputs[row] = moved
            sides.append(_reals(session.run(y, {**feeds, x: point})).astype(np.float64))
        inputs[row], numeric[row] = value, (sides[0] - sides[1]) / (2 * delta)
    return theoretical, numeric


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """Both Jacobians, each with a row for every element of `x`; or a list of such pairs if `x` is a list."""
    for target in init_targets or ():
        target.run()
    feeds = extra_feed_dict or {}
    if not isinstance(x, list):
        return _jacobians(x, x_shape, y, y_shape, x_init_value, delta, feeds)
    starts = [None] * len(x) if x_init_value is None else x_init_value
    return [_jacobians(each, shape, y, y_shape, start, delta, feeds) for each, shape, start in zip(x, x_shape, starts)]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    found = compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    pairs = found if isinstance(found, list) else [found]
    return np.max([np.abs(a - b).max(initial=0) for a, b in pairs], initial=0)
