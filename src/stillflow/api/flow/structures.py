"""The values that pass through a cond or a loop, taken apart into tensors and put together again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.api.flow.tensor_array import TensorArray
from stillflow.core import nest
from stillflow.core.composites import IndexedSlices, SparseTensor


def parts_of(leaf: Any) -> list[Any]:
    if isinstance(leaf, TensorArray):
        return [leaf.flow]
    if isinstance(leaf, SparseTensor):
        return [leaf.indices, leaf.values, leaf.dense_shape]
    if isinstance(leaf, IndexedSlices):
        return [each for each in (leaf.values, leaf.indices, leaf.dense_shape) if each is not None]
    return [leaf]


def all_parts(structure: Any) -> list[Any]:
    return [part for leaf in nest.flatten(structure) for part in parts_of(leaf)]


def rebuilt(structure: Any, tensors: Iterable[Any]) -> Any:
    """A structure like this one, made of other tensors."""
    remaining = iter(tensors)

    def like(leaf: Any) -> Any:
        parts = [next(remaining) for _ in parts_of(leaf)]
        if isinstance(leaf, TensorArray):
            return leaf.with_flow(*parts)
        return type(leaf)(*parts) if isinstance(leaf, SparseTensor | IndexedSlices) else parts[0]

    return nest.map_structure(like, structure)


def assert_alike(first: Any, second: Any, subject: str) -> None:
    try:
        nest.assert_same_structure(first, second)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{subject} must have the same structure. {error}") from None
    for a, b in zip(nest.flatten(first), nest.flatten(second)):
        if len(parts_of(a)) != len(parts_of(b)) or isinstance(a, SparseTensor) != isinstance(b, SparseTensor):
            raise ValueError(f"{subject} must have the same structure, but one has {a} where the other has {b}.")
