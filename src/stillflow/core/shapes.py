"""`TensorShape` and `Dimension`, the public faces of a static shape. Inside, a shape is a plain `Shape`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from stillflow.core import late
from stillflow.core.kinds import Message, ShapeLike
from stillflow.core.private_names import also_private

# None is an unknown rank; a None inside is an unknown extent.
Shape: TypeAlias = "tuple[int | None, ...] | None"


def dimension_value(dimension: int | Dimension | None) -> int | None:
    """The int or None that a Dimension holds. An int or None gives itself."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


def _extent(value: Any) -> int | None:
    if value is None or isinstance(value, Dimension):
        return dimension_value(value)
    if hasattr(value, "as_datatype_enum"):
        raise TypeError(f"A dimension is a number, not the type {value!r}.")
    extent = int(value)
    if not isinstance(value, str | bytes) and extent != value:
        raise ValueError(f"Ambiguous dimension: {value}")
    if extent < 0:
        raise ValueError(f"Dimension {extent} must be >= 0; an unknown extent is written None.")
    return extent


def _arithmetic(function: Callable[[int, int], int], reflected: bool = False) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        try:
            extent = _extent(other)
        except (TypeError, ValueError):
            return NotImplemented
        if self.value is None or extent is None:
            return Dimension(None)
        return Dimension(function(extent, self.value) if reflected else function(self.value, extent))

    return method


def _comparison(function: Callable[[int, int], bool]) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        try:
            extent = _extent(other)
        except (TypeError, ValueError):
            return NotImplemented
        return None if self.value is None or extent is None else function(self.value, extent)

    return method


@also_private("value")
class Dimension:
    """One extent of a static shape, possibly unknown."""

    __slots__ = ("value",)

    def __init__(self, value: int | Dimension | None) -> None:
        self.value = _extent(value)

    def is_compatible_with(self, other: int | Dimension | None) -> bool:
        """Whether the two are equal, or either is unknown."""
        extent = _extent(other)
        return self.value is None or extent is None or self.value == extent

    def assert_is_compatible_with(self, other: int | Dimension | None) -> None:
        """Raises ValueError if both are known and they differ."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: int | Dimension | None) -> Dimension:
        """Whichever of the two is known. Raises ValueError if they differ."""
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self.value)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("This dimension is unknown until run time; use tf.shape(x) instead of x.shape.")
        return self.value

    __int__ = __index__

    def __truediv__(self, other: Any) -> Any:
        raise TypeError("A Dimension does not support /; use // instead.")

    __rtruediv__ = __truediv__
    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv), _arithmetic(operator.floordiv, True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self.value,)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)


def plain_shape(dims: Any) -> Shape:
    """The `Shape` that a TensorShape, a TensorShapeProto, a sequence, one extent or None stands for."""
    if dims is None:
        return None
    if isinstance(dims, TensorShape):
        return dims.extents
    if isinstance(dims, str | bytes):
        raise TypeError(f"A shape is a sequence of numbers, not the text {dims!r}.")
    if hasattr(dims, "unknown_rank"):
        return None if dims.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in dims.dim)
    try:
        items = iter(dims)
    except TypeError:
        return (_extent(dims),)
    return tuple(item if type(item) is int and item >= 0 else _extent(item) for item in items)


def format_shape(shape: Shape) -> str:
    if shape is None:
        return "<unknown>"
    return "(" + ", ".join("?" if extent is None else str(extent) for extent in shape) + "," * (len(shape) == 1) + ")"


def is_static(shape: Shape) -> bool:
    return shape is not None and None not in shape


def compatible(a: Shape, b: Shape) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b))


def merge(a: Shape, b: Shape) -> Shape:
    """All that two descriptions of one shape say."""
    if a is None or a == b:
        return b
    if b is None:
        return a
    if not compatible(a, b):
        raise ValueError(f"Shapes {format_shape(a)} and {format_shape(b)} are incompatible")
    return tuple(y if x is None else x for x, y in zip(a, b))


def relax(a: Shape, b: Shape) -> Shape:
    """The most specific shape that describes both."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b))


@also_private("dims")
class TensorShape:
    """What is known of a tensor's shape before it runs."""

    __slots__ = ("extents",)

    def __init__(self, dims: ShapeLike | int | Dimension | Message | None) -> None:
        self.extents: Shape = plain_shape(dims)

    def _ranked(self, action: str) -> tuple[int | None, ...]:
        if self.extents is None:
            raise ValueError(f"Cannot {action} a shape of unknown rank; give the tensor one with set_shape.")
        return self.extents

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if it is unknown."""
        return None if self.extents is None else len(self.extents)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        """A list with a Dimension for each axis, or None if the rank is unknown."""
        return None if self.extents is None else [Dimension(extent) for extent in self.extents]

    def as_list(self) -> list[Any]:
        """The extents as ints, with None for unknown ones. Raises ValueError if the rank is unknown."""
        return list(self._ranked("call as_list() on"))

    def as_proto(self) -> Message:
        """The shape as a TensorShapeProto."""
        return late.shape_to_proto(self.extents)

    def num_elements(self) -> int | None:
        """The product of the extents, or None if any is unknown."""
        return math.prod(self.as_list()) if self.is_fully_defined() else None

    def is_fully_defined(self) -> bool:
        """Whether the rank and every extent are known."""
        return is_static(self.extents)

    def is_compatible_with(self, other: ShapeLike | None) -> bool:
        """Whether one array could have both shapes."""
        return compatible(self.extents, plain_shape(other))

    def merge_with(self, other: ShapeLike | None) -> TensorShape:
        """All that either shape knows: [2, None] and [None, 3] give [2, 3]. Raises ValueError if they conflict."""
        return TensorShape(merge(self.extents, plain_shape(other)))

    def most_specific_compatible_shape(self, other: ShapeLike | None) -> TensorShape:
        """What the shapes agree on: [2, 3] and [2, 4] give [2, None]."""
        return TensorShape(relax(self.extents, plain_shape(other)))

    def concatenate(self, other: ShapeLike | None) -> TensorShape:
        """These axes, then those of `other`. If either rank is unknown, so is the result's."""
        tail = plain_shape(other)
        return TensorShape(None if self.extents is None or tail is None else self.extents + tail)

    def with_rank(self, rank: int | None) -> TensorShape:
        """This shape, known to have `rank` axes. Raises ValueError if it has another number."""
        if rank is not None:
            self.assert_has_rank(rank)
        return self.merge_with(unknown_shape(rank))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        """This shape. Raises ValueError if it is known to have fewer than `rank` axes."""
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        """This shape. Raises ValueError if it is known to have more than `rank` axes."""
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        """Raises ValueError if the rank is known and is another."""
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: ShapeLike | None) -> None:
        """Raises ValueError if both ranks are known and they differ."""
        other = as_shape(other)
        if None not in (self.rank, other.rank) and self.rank != other.rank:
            raise ValueError(f"Shapes {self} and {other} must have the same rank")

    def assert_is_compatible_with(self, other: ShapeLike | None) -> None:
        """Raises ValueError if no array could have both shapes."""
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        """Raises ValueError if the rank or any extent is unknown."""
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __getitem__(self, key: Any) -> Any:
        if self.extents is not None:
            return TensorShape(self.extents[key]) if isinstance(key, slice) else Dimension(self.extents[key])
        if not isinstance(key, slice):
            return Dimension(None)
        if key.step is not None:
            raise ValueError("A shape of unknown rank cannot be sliced with a step.")
        start = key.start or 0
        return unknown_shape(None if key.stop is None or start < 0 or key.stop < 0 else key.stop - start)

    def __len__(self) -> int:
        return len(self._ranked("take the length of"))

    def __iter__(self) -> Iterator[Dimension]:
        return map(Dimension, self._ranked("iterate over"))

    def __bool__(self) -> bool:
        return self.extents is not None

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            # As in TensorFlow, an unknown extent equals nothing but itself.
            return (self is other and self.extents is None) or self.dims == as_shape(other).dims
        except TypeError:
            return NotImplemented

    def __ne__(self, other: object) -> bool:
        try:
            other = as_shape(other)
        except TypeError:
            return NotImplemented
        if self.rank is None or other.rank is None:
            raise ValueError("The inequality of unknown TensorShapes is undefined.")
        return self.dims != other.dims

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self.dims,)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        return format_shape(self.extents)


def as_shape(shape: ShapeLike | int | Dimension | Message | None) -> TensorShape:
    """A TensorShape for a list of extents, a TensorShapeProto or None. A TensorShape gives itself."""
    return shape if isinstance(shape, TensorShape) else TensorShape(shape)


def as_dimension(value: int | Dimension | None) -> Dimension:
    """A Dimension for an int or None. A Dimension gives itself."""
    return value if isinstance(value, Dimension) else Dimension(value)


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> TensorShape:
    """A shape with `rank` unknown extents, or of unknown rank."""
    rank = ndims if rank is None else rank
    return TensorShape(None if rank is None else [None] * rank)


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """The Dimension of one axis, which is unknown if the rank is."""
    return shape[index]


def scalar() -> TensorShape:
    """The shape []."""
    return TensorShape([])


def vector(length: int | Dimension | None) -> TensorShape:
    """The shape [length]."""
    return TensorShape([length])


def matrix(rows: int | Dimension | None, cols: int | Dimension | None) -> TensorShape:
    """The shape [rows, cols]."""
    return TensorShape([rows, cols])
