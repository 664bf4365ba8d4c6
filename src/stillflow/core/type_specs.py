"""The protocol of values that are made of several tensors, and of the specs that describe them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from stillflow.core import late
from stillflow.core.dtypes import DType
from stillflow.core.shapes import TensorShape


class CompositeTensor:
    """A value that its `_type_spec` can take apart into tensors and put together again."""

    __slots__ = ()

    @property
    def _type_spec(self) -> Any:
        return late.spec_of_composite(self)


def _key(part: Any) -> Hashable:
    """What a part of a spec is compared by."""
    if isinstance(part, TensorShape):
        return TensorShape, part.extents
    if isinstance(part, dict):
        return dict, tuple((name, _key(part[name])) for name in sorted(part))
    if isinstance(part, list | tuple):
        return isinstance(part, list), tuple(map(_key, part))
    return (np.ndarray, part.shape, tuple(part.flat)) if isinstance(part, np.ndarray) else part


def _paired(a: Any, b: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combines the leaves of two specs' parts. Raises ValueError where their containers differ."""
    if type(a) is not type(b):
        raise ValueError
    if isinstance(a, dict):
        if a.keys() != b.keys():
            raise ValueError
        return type(a)((name, _paired(a[name], b[name], combine)) for name in a)
    if isinstance(a, list | tuple):
        parts = [_paired(x, y, combine) for x, y in zip(a, b, strict=True)]
        return type(a)(*parts) if hasattr(a, "_fields") else type(a)(parts)
    return combine(a, b)


def _require_compatible(a: Any, b: Any) -> None:
    if not (a.is_compatible_with(b) if isinstance(a, TypeSpec | TensorShape | DType) else _key(a) == _key(b)):
        raise ValueError


def _covering(a: Any, b: Any) -> Any:
    if isinstance(a, TensorShape):
        return a.most_specific_compatible_shape(b)
    if isinstance(a, TypeSpec):
        return a.most_specific_compatible_type(b)
    if _key(a) != _key(b):
        raise ValueError
    return a


class TypeSpec:
    """What is known of a value before it is computed.

    A subclass gives `value_type`, its constructor's arguments as `_serialize()`, and `_component_specs`,
    `_to_components` and `_from_components` for the tensors that a value is made of.
    """

    value_type: Any
    _component_specs: Any
    _serialize: Callable[..., tuple[Any, ...]]
    _to_components: Callable[..., Any]
    _from_components: Callable[..., Any]

    @classmethod
    def _deserialize(cls, serialization: tuple[Any, ...]) -> Any:
        return cls(*serialization)

    def is_compatible_with(self, spec_or_value: object) -> bool:
        """Whether some value fits both this spec and the other spec or value."""
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else late.type_spec_from_value(spec_or_value)
        try:
            _paired(self._serialize(), other._serialize(), _require_compatible)
        except ValueError:
            return False
        return type(self) is type(other)

    def most_specific_compatible_type(self, other: TypeSpec) -> Any:
        """The spec that keeps what the two agree on in their shapes."""
        try:
            if type(self) is not type(other):
                raise ValueError
            return self._deserialize(_paired(self._serialize(), other._serialize(), _covering))
        except ValueError:
            raise ValueError(f"No spec covers {self} and {other}, which differ in more than their shapes.") from None

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and _key(self._serialize()) == _key(other._serialize())

    def __hash__(self) -> int:
        return hash(_key(self._serialize()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._serialize()

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._serialize()!r}"


class BatchableTypeSpec(TypeSpec):
    """The spec of values that a dataset can batch."""
