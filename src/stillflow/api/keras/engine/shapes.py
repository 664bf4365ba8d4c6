"""Shapes as layers pass them around: nested, and either as tuples or as TensorShapes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from numbers import Integral
from typing import Any

from stillflow.api.tracking.containers import entries
from stillflow.core import nest
from stillflow.core.kinds import Nest
from stillflow.core.shapes import Dimension, TensorShape


def map_structure_with_atomic(is_atomic_fn: Callable[[Any], bool], map_fn: Callable[[Any], Any], nested: Nest) -> Nest:
    """Maps over a nested structure in which some sequences count as leaves."""
    if is_atomic_fn(nested):
        return map_fn(nested)
    if not nest.is_nested(nested):
        raise ValueError(f"{nested!r} is neither a leaf of the expected kind nor a list, tuple or dictionary.")
    parts = [map_structure_with_atomic(is_atomic_fn, map_fn, part) for _, part in entries(nested)]
    return nest.sequence_like(nested, parts)


def _is_one_shape(value: Any) -> bool:
    parts = value if isinstance(value, list | tuple) else [value]
    return isinstance(value, TensorShape) or all(isinstance(each, Integral | Dimension | None) for each in parts)


def convert_shapes(input_shape: Nest, to_tuples: bool = True) -> Nest:
    """The same nested shapes as tuples of numbers and None, or as TensorShapes."""
    convert = (lambda shape: tuple(TensorShape(shape).as_list())) if to_tuples else TensorShape
    return map_structure_with_atomic(_is_one_shape, convert, input_shape)


def shape_type_conversion(fn: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Decorates `build` or `compute_output_shape`, which then takes and gives tuples."""

    @functools.wraps(fn)
    def converting(layer: Any, input_shape: Any) -> Any:
        result = fn(layer, None if input_shape is None else convert_shapes(input_shape))
        return None if result is None else convert_shapes(result, to_tuples=False)

    return converting


def tuple_shape(tensor: Any) -> tuple[int | None, ...] | None:
    """A tensor's static shape, or None if not even the rank is known."""
    return getattr(getattr(tensor, "shape", None), "extents", None)
