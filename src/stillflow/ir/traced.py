"""The array that kernels see while they are traced."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from stillflow.arrays.fallback import Untraceable
from stillflow.ir.dims import Size
from stillflow.ir.nodes import Node


def _operator(primitive: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Operators, *other: Any) -> Any:
        return getattr(self.xp, primitive)(*((*other, self) if reflected else (self, *other)))

    return method


class Operators:
    """An array's operators, as calls of the primitives in `xp`."""

    __slots__ = ()
    __array_ufunc__ = None
    xp: Any
    shape: tuple[Size, ...]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return int(self.shape[0])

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


class Traced(Operators):
    __slots__ = ("dtype", "node", "shape", "xp")

    def __init__(self, xp: Any, node: Node) -> None:
        self.xp, self.node, self.shape, self.dtype = xp, node, node.shape, node.dtype

    def __getitem__(self, key: Any) -> Any:
        return self.xp.index(self, key)

    def __int__(self) -> int:
        return int(self.xp.value_of(self))

    def __bool__(self) -> bool:
        return bool(self.xp.value_of(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise Untraceable("its kernel needs a NumPy array")
