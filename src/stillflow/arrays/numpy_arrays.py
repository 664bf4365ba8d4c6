"""The array primitives, computed by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from stillflow.arrays import error_function, numpy_windows, philox
from stillflow.arrays.cell import Cell, keep
from stillflow.arrays.numpy_products import product
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors

SAME_AS_NUMPY = (  # noqa: SIM905
    "negative abs sign sqrt exp expm1 log log1p tanh sin cos tan arcsin arccos arctan sinh cosh arcsinh arccosh "
    "arctanh floor ceil rint isnan isinf isfinite invert conjugate add subtract multiply divide floor_divide mod fmod "
    "power arctan2 maximum minimum equal not_equal less less_equal greater greater_equal bitwise_and bitwise_or "
    "bitwise_xor left_shift right_shift where concatenate"
).split()
_WORTH_PACKING = 1024
_LARGEST_INT32 = np.int32(2**31 - 1)


def _special(name: str) -> Callable[[Array], Array]:
    def function(x: Array) -> Array:
        if name == "erf" and x.dtype == np.float32:
            return error_function.erf(x)
        import scipy.special

        return getattr(scipy.special, name)(x).astype(x.dtype)

    return function


def extreme(dtype: np.dtype[Any], highest: bool) -> Any:
    """The highest or lowest value of a type."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if highest else np.iinfo(dtype).min
    return highest if dtype.kind == "b" else math.inf if highest else -math.inf


def index_error(position: Sequence[int], index: int, extent: int) -> errors.OpError:
    where = f"[{','.join(map(str, position))}]" if len(position) else ""
    return errors.invalid(f"indices{where} = {index} is not in [0, {extent})")


def check_indices(indices: Array, extent: int) -> None:
    # Read as unsigned, a negative index is too large, so one pass will do.
    if indices.size and np.maximum.reduce(indices.astype(np.int64, copy=False).view(np.uint64), None) >= extent:
        position = np.argwhere((indices < 0) | (indices >= extent))[0]
        raise index_error(position.tolist(), indices[tuple(position)], extent)


def _scatter_in_place(x: np.ndarray, indices: Array, updates: Array, combine: str) -> None:
    check_indices(indices, x.shape[0])
    if combine == "replace":
        x[indices] = updates
    elif x.ndim > 1 and x.dtype != object:
        # `ufunc.at` has a fast path for flat arrays only.
        width = math.prod(x.shape[1:])
        flat = (indices.astype(np.intp)[:, None] * width + np.arange(width)).reshape(-1)
        getattr(np, combine).at(x.reshape(-1), flat, np.broadcast_to(updates, indices.shape + x.shape[1:]).reshape(-1))
    else:
        getattr(np, combine).at(x, indices, updates)


def _position(find: Any, x: Array, axis: int, worst: float) -> Array:
    if x.dtype.kind in "fV" and x.size and np.isnan(x.max()):
        x = np.where(np.isnan(x), x.dtype.type(worst), x)
    return find(x, axis).astype(np.int64, copy=False)


def _packed_order(x: Array) -> Array:
    """NumPy's stable sorts use no vectors. With each position packed beneath its value, any sort is stable."""
    if x.dtype.kind == "f":
        bits = x.view(np.int32)
        signs = bits >> 31
        x = np.where(np.isnan(x), _LARGEST_INT32, ((bits & _LARGEST_INT32) ^ signs) - signs)
    packed = np.left_shift(x, 32, dtype=np.int64)
    packed |= np.arange(x.shape[-1])
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


class NumpyArrays:
    erf, erfc, lgamma, digamma = (staticmethod(_special(name)) for name in ("erf", "erfc", "gammaln", "digamma"))
    conv = staticmethod(numpy_windows.conv)
    conv_input_grad = staticmethod(numpy_windows.conv_input_grad)
    conv_filter_grad = staticmethod(numpy_windows.conv_filter_grad)
    depthwise = staticmethod(numpy_windows.depthwise)
    depthwise_input_grad = staticmethod(numpy_windows.depthwise_input_grad)
    depthwise_filter_grad = staticmethod(numpy_windows.depthwise_filter_grad)
    max_pool_grad = staticmethod(numpy_windows.max_pool_grad)
    sample = staticmethod(philox.sample)

    def __init__(self) -> None:
        for name in SAME_AS_NUMPY:
            setattr(self, name, getattr(np, name))

    def sigmoid(self, x: Array) -> Array:
        return np.reciprocal(np.exp(-x) + x.dtype.type(1))

    def sum(self, x: Array, axes: tuple[int, ...], keepdims: Any = False) -> Array:
        if x.dtype.itemsize == 2 and x.dtype.kind not in "iu":
            return np.add.reduce(x, axes, dtype=np.float32, keepdims=keepdims).astype(x.dtype)
        return np.add.reduce(x, axes, dtype=x.dtype, keepdims=keepdims)

    def prod(self, x: Array, axes: tuple[int, ...], keepdims: Any = False) -> Array:
        return np.multiply.reduce(x, axes, dtype=x.dtype, keepdims=keepdims)

    def max(self, x: Array, axes: tuple[int, ...], keepdims: Any = False) -> Array:
        return np.maximum.reduce(x, axes, keepdims=keepdims, initial=extreme(x.dtype, False))

    def min(self, x: Array, axes: tuple[int, ...], keepdims: Any = False) -> Array:
        return np.minimum.reduce(x, axes, keepdims=keepdims, initial=extreme(x.dtype, True))

    def cast(self, x: Array, dtype: Any) -> Array:
        return (x.real if x.dtype.kind == "c" and np.dtype(dtype).kind != "c" else x).astype(dtype, copy=False)

    def argmax(self, x: Array, axis: int) -> Array:
        return _position(np.ndarray.argmax, x, axis, -np.inf)

    def argmin(self, x: Array, axis: int) -> Array:
        return _position(np.ndarray.argmin, x, axis, np.inf)

    def cumsum(self, x: Array, axis: int) -> Array:
        return x.cumsum(axis, x.dtype)

    def cumprod(self, x: Array, axis: int) -> Array:
        return x.cumprod(axis, x.dtype)

    def argsort(self, x: Array, count: int) -> Array:
        if 0 < count < x.shape[-1] // 16:
            is_early = x <= np.partition(x, count - 1)[..., count - 1, None]
            # Otherwise there are NaNs, or ties for the last place.
            if (is_early.sum(-1) == count).all():
                early = is_early.nonzero()[-1].reshape(*x.shape[:-1], count)
                return np.take_along_axis(early, self.argsort(np.take_along_axis(x, early, -1), count), -1)
        if x.dtype in (np.float32, np.int32) and x.size >= _WORTH_PACKING and x.shape[-1] < 1 << 32:
            return _packed_order(x)[..., :count]
        return x.argsort(kind="stable")[..., :count].astype(np.int64, copy=False)

    def full(self, shape: Sequence[int], value: Any, dtype: Any) -> Array:
        return np.full(shape, value, dtype)

    def sizes(self, sizes: Any, dtype: Any) -> Array:
        return np.array(sizes, dtype)

    def arange(self, count: int, dtype: Any) -> Array:
        return np.arange(count, dtype=dtype)

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return x.reshape(shape)

    def transpose(self, x: Array, axes: Sequence[int]) -> Array:
        return x.transpose(axes)

    def broadcast_to(self, x: Array, shape: Sequence[int]) -> Array:
        return x if x.shape == shape else np.broadcast_to(x, shape)

    def embed(self, x: Array, shape: Sequence[int], key: Any, fill: Any = 0) -> Array:
        result = np.full(shape, fill, x.dtype)
        result[(*key, ...)] = x
        return result

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        check_indices(indices, x.shape[axis])
        # Through a vector of indices, since NumPy unwraps a lone string.
        return x.take(indices.reshape(-1), axis).reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])

    def scatter(self, x: Array, indices: Array, updates: Array, combine: str) -> Array:
        result = np.array(x, order="C")
        _scatter_in_place(result, indices, updates, combine)
        return result

    def first_occurrences(self, indices: Array) -> Array:
        _, firsts, groups = np.unique(indices, return_index=True, return_inverse=True)
        return firsts[groups].astype(np.int64, copy=False)

    def matmul(self, a: Array, b: Array) -> Array:
        if a.dtype.itemsize == 2 and a.dtype.kind not in "iu":
            return self.matmul(a.astype(np.float32), b.astype(np.float32)).astype(a.dtype)
        return product(a, b)

    def max_pool(self, x: Array, window: Any) -> Array:
        return numpy_windows.max_pool(x, window, extreme(x.dtype, False))

    def check(self, holds: Array, message: str) -> None:
        if np.count_nonzero(holds) < np.size(holds):
            raise errors.invalid(message)

    def read(self, cell: Cell) -> Array:
        with cell.lock:
            value = cell.value
            return value if type(value) is np.ndarray else cell.on_host()

    def write(self, cell: Cell, value: Array) -> None:
        cell.replace(keep(value))

    def scatter_into(self, cell: Cell, indices: Array, updates: Array, combine: str) -> None:
        if type(cell.value) is not np.ndarray or not cell.is_unshared():
            cell.value = np.array(self.read(cell), order="C")
        cell.version += 1
        _scatter_in_place(cell.value, indices, updates, combine)


NUMPY = cast(Arrays, NumpyArrays())
