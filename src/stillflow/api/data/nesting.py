"""Nests as datasets see them: tuples and mappings are containers, while a list is one tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

from stillflow.core import nest
from stillflow.core.composites import SparseTensorValue


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, tuple | Mapping) and not isinstance(seq, SparseTensorValue)


def _children(container: Any) -> Sequence[Any]:
    return [container[key] for key in sorted(container)] if isinstance(container, Mapping) else container


def flatten(nest: Any) -> list[Any]:
    return [leaf for child in _children(nest) for leaf in flatten(child)] if is_sequence(nest) else [nest]


def _filled(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    return nest.sequence_like(structure, [_filled(child, leaves) for child in _children(structure)])


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    if len(flatten(structure)) != len(flat_sequence):
        raise ValueError(f"Cannot pack {len(flat_sequence)} values as {structure!r:.300}.")
    return _filled(structure, iter(flat_sequence))


def _mismatch(expected: Any, given: Any) -> str:
    return f"{given!r:.300} does not have the structure of {expected!r:.300}."


def flatten_up_to(shallow_tree: Any, input_tree: Any) -> list[Any]:
    if not is_sequence(shallow_tree):
        return [input_tree]
    is_mapping = isinstance(shallow_tree, Mapping)
    if not is_sequence(input_tree) or isinstance(input_tree, Mapping) != is_mapping:
        raise TypeError(
            _mismatch(shallow_tree, input_tree) + " To a dataset, a list is one tensor; use a tuple for several."
        )
    if len(input_tree) != len(shallow_tree) or (is_mapping and set(input_tree) != set(shallow_tree)):
        raise ValueError(_mismatch(shallow_tree, input_tree))
    return [leaf for pair in zip(_children(shallow_tree), _children(input_tree)) for leaf in flatten_up_to(*pair)]


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    columns = [flatten_up_to(shallow_tree, each) for each in inputs]
    return _filled(shallow_tree, iter([func(*row) for row in zip(*columns)]))


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    nest.assert_same_structure(_filled(nest1, repeat(0)), _filled(nest2, repeat(0)), check_types)


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    if not structure:
        raise ValueError("Give at least one structure to map over.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return _filled(structure[0], iter([func(*row) for row in zip(*map(flatten, structure))]))
