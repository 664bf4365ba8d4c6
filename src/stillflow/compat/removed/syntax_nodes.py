"""The nodes that gast 0.2 had for literals, all of which are `Constant` now."""

from __future__ import annotations

from typing import Any

import gast

value_property = property(lambda node: node.value, lambda node, value: setattr(node, "value", value))


class _Literal(type):
    holds: tuple[type, ...]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return gast.Constant(next(iter([*args, *kwargs.values()]), ...), None)

    def __instancecheck__(cls, node: object) -> bool:
        return isinstance(node, gast.Constant) and type(node.value) in cls.holds


Num = _Literal("Num", (), {"holds": (int, float, complex)})
Str = _Literal("Str", (), {"holds": (str,)})
Bytes = _Literal("Bytes", (), {"holds": (bytes,)})
NameConstant = _Literal("NameConstant", (), {"holds": (bool, type(None))})
Ellipsis = _Literal("Ellipsis", (), {"holds": (type(...),)})


class Index:
    """A subscript holds its expression directly now, so nothing is an instance."""

    def __new__(cls, value: Any) -> Any:
        return value
