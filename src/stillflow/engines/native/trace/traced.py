"""The array that kernels see while they are traced: a strided view of a node's buffer."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.engines.native.trace.nodes import Access, Node, dense_strides, merged


def _operator(primitive: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Traced, *other: Any) -> Any:
        return getattr(self.xp, primitive)(*((*other, self) if reflected else (self, *other)))

    return method


class Traced:
    """Never empty: an array with no elements is a NumPy constant."""

    __slots__ = ("node", "offset", "shape", "strides", "xp")
    __array_ufunc__ = None

    def __init__(self, xp: Any, node: Node, shape: tuple[int, ...], strides: Any = None, offset: int = 0) -> None:
        self.xp, self.node, self.shape, self.offset = xp, node, shape, offset
        self.strides: tuple[int, ...] = dense_strides(shape) if strides is None else strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def access(self) -> Access:
        return Access(self.node, merged(zip(self.shape, self.strides)), self.offset)

    def view(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> Traced:
        return Traced(self.xp, self.node, tuple(shape), tuple(strides), self.offset + shift)

    def permuted(self, axes: Sequence[int]) -> Traced:
        return self.view([self.shape[axis] for axis in axes], [self.strides[axis] for axis in axes])

    def stretched(self, shape: tuple[int, ...]) -> Traced:
        if shape == self.shape:
            return self
        kept = [0 if extent == 1 else stride for extent, stride in zip(self.shape, self.strides)]
        return self.view(shape, [0] * (len(shape) - self.ndim) + kept)

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        skipped = self.ndim - sum(each is not None and each is not Ellipsis for each in key)
        if skipped < 0:
            raise IndexError("too many indices")
        split = next((place for place, each in enumerate(key) if each is Ellipsis), len(key))
        axes = zip(self.shape, self.strides)
        shape, strides, shift = [], [], 0
        for each in (*key[:split], *[slice(None)] * skipped, *key[split + 1 :]):
            extent, stride = (1, 0) if each is None else next(axes)
            if each is None or isinstance(each, slice):
                taken = range(extent)[each or slice(None)]
                shape.append(len(taken))
                strides.append(stride * taken.step)
                shift += stride * taken.start
            else:
                shift += stride * range(extent)[operator.index(each)]
        return self.view(shape, strides, shift) if all(shape) else np.empty(shape, self.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __int__(self) -> int:
        return int(self.xp.value_of(self))

    def __bool__(self) -> bool:
        return bool(self.xp.value_of(self))

    __neg__, __invert__ = _operator("negative"), _operator("invert")
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __xor__ = __rxor__ = _operator("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise TypeError("its kernel needs a NumPy array")
