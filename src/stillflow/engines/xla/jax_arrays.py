"""The array primitives, computed by JAX. Operands are JAX arrays, and the tracer has already checked the indices."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jax import lax

from stillflow.arrays.numpy_arrays import SAME_AS_NUMPY, extreme
from stillflow.arrays.primitives import Array, Window
from stillflow.arrays.spans import Span
from stillflow.engines.xla import sampling

_SCATTERS = {"replace": "set", "add": "add", "multiply": "multiply", "maximum": "max", "minimum": "min"}


@contextmanager
def settings() -> Iterator[None]:
    """JAX as the primitives need it, for this thread only."""
    precision = "tensorfloat32" if os.environ.get("STILLFLOW_TF32", "0") not in ("", "0") else "highest"
    with jax.enable_x64(True), jax.default_matmul_precision(precision), jax.numpy_rank_promotion("allow"):
        with jax.numpy_dtype_promotion("standard"):
            yield


def _dividing(function: Callable[..., Array], on_floats: Callable[..., Array]) -> Callable[..., Array]:
    def divide(a: Array, b: Array) -> Array:
        if a.dtype.kind not in "iu":
            return on_floats(a, b)
        return jnp.where(b == 0, 0, function(a, jnp.where(b == 0, 1, b)))

    return divide


def _float_floor_divide(a: Array, b: Array) -> Array:
    return jnp.where((b == 0) | jnp.isnan(a / b), a / b, jnp.floor_divide(a, b))


def _convolve(x: Array, filters: Array, window: Window, groups: int = 1) -> Array:
    last, spatial = x.ndim - 1, range(1, x.ndim - 1)
    image = (0, last, *spatial)
    layout = lax.ConvDimensionNumbers(image, (last, last - 1, *range(last - 1)), image)
    return lax.conv_general_dilated(x, filters, window.strides, window.padding, None, window.dilations, layout, groups)


def _pulled_back(linear: Callable[[Array], Array], shape: Sequence[int], grad: Array) -> Array:
    return jax.linear_transpose(linear, jax.ShapeDtypeStruct(tuple(shape), grad.dtype))(grad)[0]


class JaxArrays:
    erf, erfc = staticmethod(lax.erf), staticmethod(lax.erfc)
    lgamma, digamma = staticmethod(lax.lgamma), staticmethod(lax.digamma)
    sigmoid = staticmethod(lax.logistic)
    reshape, transpose = staticmethod(jnp.reshape), staticmethod(jnp.transpose)
    broadcast_to, matmul = staticmethod(jnp.broadcast_to), staticmethod(jnp.matmul)
    conv, sample = staticmethod(_convolve), staticmethod(sampling.sample)

    def __init__(self) -> None:
        for name in set(SAME_AS_NUMPY) - {"concatenate", "rint"}:
            setattr(self, name, getattr(jnp, name))
        self.floor_divide = _dividing(jnp.floor_divide, _float_floor_divide)
        self.mod, self.fmod = _dividing(jnp.mod, jnp.mod), _dividing(jnp.fmod, jnp.fmod)

    def rint(self, x: Array) -> Array:
        return jnp.round(x)

    def sum(self, x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
        return jnp.sum(x, axes, keepdims=keepdims, promote_integers=False).astype(x.dtype)

    def prod(self, x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
        return jnp.prod(x, axes, keepdims=keepdims, promote_integers=False).astype(x.dtype)

    def max(self, x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
        return jnp.max(x, axes, keepdims=keepdims, initial=None if x.size else extreme(x.dtype, False))

    def min(self, x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
        return jnp.min(x, axes, keepdims=keepdims, initial=None if x.size else extreme(x.dtype, True))

    def cast(self, x: Array, dtype: np.dtype[Any]) -> Array:
        if x.dtype.kind == "c" and dtype.kind != "c":
            x = x.real
        if x.dtype.kind == "b":
            # XLA would turn a product with the converted mask into a selection, which drops NaNs.
            return jnp.where(x, np.ones((), dtype), np.zeros((), dtype))
        if jnp.issubdtype(x.dtype, jnp.floating) and dtype.kind in "iu" and dtype.itemsize < 4:
            # XLA saturates, where a CPU wraps around.
            x = x.astype(np.int32)
        return x.astype(dtype)

    def argmax(self, x: Array, axis: int) -> Array:
        return jnp.nanargmax(x, axis).clip(0)

    def argmin(self, x: Array, axis: int) -> Array:
        return jnp.nanargmin(x, axis).clip(0)

    def cumsum(self, x: Array, axis: int) -> Array:
        return jnp.cumsum(x, axis, x.dtype)

    def cumprod(self, x: Array, axis: int) -> Array:
        return jnp.cumprod(x, axis, x.dtype)

    def argsort(self, x: Array, count: int) -> Array:
        return jnp.argsort(x, stable=True)[..., :count].astype(np.int64)

    def concatenate(self, *arrays_and_axis: Any) -> Array:
        return jnp.concatenate(arrays_and_axis[:-1], arrays_and_axis[-1])

    def stack(self, *arrays: Array) -> Array:
        return jnp.stack(arrays)

    def row(self, x: Array, index: Array) -> Array:
        return lax.dynamic_index_in_dim(x, index, keepdims=False, allow_negative_indices=False)

    def block(self, x: Array, starts: Array, shape: tuple[int, ...]) -> Array:
        """A slice whose place is an operand, so that the iterations of a loop can differ in it."""
        return lax.dynamic_slice(x, list(starts), shape, allow_negative_indices=False)

    def slice(self, x: Array, spans: tuple[Span, ...]) -> Array:
        lows = [start + (count - 1) * min(step, 0) for start, count, step in spans]
        highs = [start + (count - 1) * max(step, 0) + 1 for start, count, step in spans]
        x = lax.slice(x, lows, highs, [abs(each.step) for each in spans])
        return lax.rev(x, [axis for axis, span in enumerate(spans) if span.step < 0])

    def embed(self, x: Array, shape: tuple[int, ...], spans: tuple[Span, ...], fill: Any) -> Array:
        pads = [
            (start, extent - start - (count - 1) * step - 1, step - 1)
            for (start, count, step), extent in zip(spans, shape)
        ]
        return lax.pad(x, np.asarray(fill, x.dtype), pads)

    def check(self, holds: Array) -> Array:
        return holds.all()

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        return jnp.take(x, indices, axis, mode="clip")

    def scatter(self, x: Array, indices: Array, updates: Array, combine: str) -> Array:
        """Rows past the end are left out."""
        if combine == "replace":
            # XLA does not say which of two updates to a row wins.
            is_last = (self.first_occurrences(indices[::-1]) == jnp.arange(len(indices)))[::-1]
            indices = jnp.where(is_last, indices, len(x))
        return getattr(x.at[indices], _SCATTERS[combine])(updates, mode="drop")

    def first_occurrences(self, indices: Array) -> Array:
        order = self.argsort(indices, len(indices))
        ordered = indices[order]
        starts = jnp.where(ordered != jnp.roll(ordered, 1), jnp.arange(len(indices)), 0)
        return jnp.zeros_like(order).at[order].set(order[lax.cummax(starts)], unique_indices=True)

    def conv_input_grad(self, grad: Array, filters: Array, window: Window, input_shape: Sequence[int]) -> Array:
        return _pulled_back(lambda x: _convolve(x, filters, window), input_shape, grad)

    def conv_filter_grad(self, x: Array, grad: Array, window: Window) -> Array:
        shape = (*window.size, x.shape[-1], grad.shape[-1])
        return _pulled_back(lambda filters: _convolve(x, filters, window), shape, grad)

    def depthwise(self, x: Array, filters: Array, window: Window) -> Array:
        return _convolve(x, filters[..., None, :], window, x.shape[-1])

    def depthwise_input_grad(self, grad: Array, filters: Array, window: Window, input_shape: Sequence[int]) -> Array:
        return _pulled_back(lambda x: self.depthwise(x, filters, window), input_shape, grad)

    def depthwise_filter_grad(self, x: Array, grad: Array, window: Window) -> Array:
        return _pulled_back(lambda filters: self.depthwise(x, filters, window), (*window.size, x.shape[-1]), grad)

    def max_pool(self, x: Array, window: Window) -> Array:
        size, strides, dilations = ((1, *each, 1) for each in window[:3])
        lowest, padding = np.array(extreme(x.dtype, False), x.dtype), ((0, 0), *window.padding, (0, 0))
        return lax.reduce_window(x, lowest, lax.max, size, strides, padding, window_dilation=dilations)

    def max_pool_grad(self, x: Array, pooled: Array, grad: Array, window: Window) -> Array:
        return jax.vjp(lambda x: self.max_pool(x, window), x)[1](grad)[0]


JAX = JaxArrays()
