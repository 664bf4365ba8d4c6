"""A recorded stretch: one node for each primitive, and the array that kernels see in its place."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np


class Node:
    """`op` names a method of `JaxArrays`, which takes `args` and then `params`.

    A source has no `args`: it is an "input" or a "variable" with its place or cell in `params`, or a "constant".
    """

    __slots__ = ("args", "dtype", "index", "known", "op", "params", "shape")

    def __init__(self, op: str, args: tuple[Node, ...], params: tuple[Any, ...], shape: Any, dtype: Any) -> None:
        self.op, self.args, self.params, self.shape, self.dtype = op, args, params, shape, dtype
        # Its place among the nodes that are computed.
        self.index = -1
        # The value, if it is the same in every run of this program.
        self.known: Any = None


def ancestors(roots: Iterable[Node], companions: Mapping[Node, Sequence[Node]] | None = None) -> list[Node]:
    """The roots and all that they need, in the order of recording. A node's companions count as needed with it."""
    found, pending = dict[Node, None](), list(roots)
    while pending:
        node = pending.pop()
        if node not in found:
            found[node] = None
            pending += node.args
            pending += companions.get(node, ()) if companions else ()
    return sorted(found, key=lambda node: node.index)


class Traced:
    __slots__ = ("dtype", "ndim", "node", "shape", "size", "xp")
    __array_ufunc__ = None

    def __init__(self, xp: Any, node: Node) -> None:
        self.xp, self.node, self.shape, self.dtype = xp, node, node.shape, node.dtype
        self.ndim, self.size = len(node.shape), math.prod(node.shape)

    def __getitem__(self, key: Any) -> Any:
        return self.xp.index(self, key if isinstance(key, tuple) else (key,))

    def __len__(self) -> int:
        return self.shape[0]

    def __int__(self) -> int:
        return int(self.xp.value_of(self))

    def __bool__(self) -> bool:
        return bool(self.xp.value_of(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise TypeError("its kernel needs a NumPy array")


def _operator(primitive: str, order: int) -> Callable[..., Any]:
    return lambda *operands: getattr(operands[0].xp, primitive)(*operands[::order])


for _pair in (  # noqa: SIM905
    "neg:negative invert:invert add:add sub:subtract mul:multiply truediv:divide and:bitwise_and or:bitwise_or "
    "xor:bitwise_xor lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal"
).split():
    _name, _primitive = _pair.split(":")
    setattr(Traced, f"__{_name}__", _operator(_primitive, 1))
    if hasattr(int, f"__r{_name}__"):
        setattr(Traced, f"__r{_name}__", _operator(_primitive, -1))
