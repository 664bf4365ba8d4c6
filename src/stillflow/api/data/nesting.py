"""Nests as datasets see them: tuples and mappings are containers, while a list is one tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

from stillflow.core import nest
from stillflow.core.composites import SparseTensorValue
from stillflow.core.kinds import Nest


def is_sequence(seq: object) -> bool:
    """Whether a dataset looks inside this value: true of tuples and mappings, but not of lists."""
    return isinstance(seq, tuple | Mapping) and not isinstance(seq, SparseTensorValue)


def _children(container: Any) -> Sequence[Any]:
    return [container[key] for key in sorted(container)] if isinstance(container, Mapping) else container


def flatten(nest: Nest) -> list[Any]:
    """The leaves of nested tuples and mappings, those of a mapping by sorted key. A list is one leaf."""
    return [leaf for child in _children(nest) for leaf in flatten(child)] if is_sequence(nest) else [nest]


def _filled(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    return nest.sequence_like(structure, [_filled(child, leaves) for child in _children(structure)])


def pack_sequence_as(structure: Nest, flat_sequence: Sequence[Any]) -> Nest:
    """Undoes `flatten`: puts the values in the places of the leaves of `structure`."""
    if len(flatten(structure)) != len(flat_sequence):
        raise ValueError(f"Cannot pack {len(flat_sequence)} values as {structure!r:.300}.")
    return _filled(structure, iter(flat_sequence))


def _mismatch(expected: Any, given: Any) -> str:
    return f"{given!r:.300} does not have the structure of {expected!r:.300}."


def flatten_up_to(shallow_tree: Nest, input_tree: Nest) -> list[Any]:
    """Flattens `input_tree` only as deep as `shallow_tree` goes."""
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


def map_structure_up_to(shallow_tree: Nest, func: Callable[..., Any], *inputs: Nest) -> Nest:
    """Calls `func` on the parts of `inputs` at each leaf of `shallow_tree`, and gives the results in its form."""
    columns = [flatten_up_to(shallow_tree, each) for each in inputs]
    return _filled(shallow_tree, iter([func(*row) for row in zip(*columns)]))


def assert_same_structure(nest1: Nest, nest2: Nest, check_types: bool = True) -> None:
    """Raises ValueError or TypeError unless the tuples and mappings of the two are nested alike."""
    nest.assert_same_structure(_filled(nest1, repeat(0)), _filled(nest2, repeat(0)), check_types)


def map_structure(func: Callable[..., Any], *structure: Nest, check_types: bool = True) -> Nest:
    """Calls `func` on the matching leaves of nests of one form, and gives the results in that form."""
    if not structure:
        raise ValueError("Give at least one structure to map over.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return _filled(structure[0], iter([func(*row) for row in zip(*map(flatten, structure))]))
