"""Nested lists, tuples, named tuples and mappings. Mappings flatten in the order of their sorted keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any


def is_nested(seq: Any) -> bool:
    return isinstance(seq, Sequence | Mapping | MappingView) and not isinstance(seq, str | bytes)


def _items(structure: Any) -> list[tuple[Any, Any]]:
    if isinstance(structure, Mapping):
        return [(key, structure[key]) for key in sorted(structure)]
    return list(zip(structure._fields, structure) if hasattr(structure, "_fields") else enumerate(structure))


def sequence_like(instance: Any, args: Sequence[Any]) -> Any:
    """A container of the same kind as `instance` that holds `args`."""
    if isinstance(instance, Mapping):
        by_key = dict(zip(sorted(instance), args))
        pairs = [(key, by_key[key]) for key in instance]
        kind: Any = type(instance)
        return kind(instance.default_factory, pairs) if isinstance(instance, defaultdict) else kind(pairs)
    if hasattr(instance, "_fields"):
        return type(instance)(*args)
    return list(args) if isinstance(instance, range | MappingView) else type(instance)(args)


def flatten_with_tuple_paths(structure: Any, expand_composites: bool = False) -> list[tuple[tuple[Any, ...], Any]]:
    _refuse_expansion(expand_composites)
    if not is_nested(structure):
        return [((), structure)]
    return [((key, *path), leaf) for key, item in _items(structure) for path, leaf in flatten_with_tuple_paths(item)]


def flatten_with_joined_string_paths(structure: Any, separator: str = "/") -> list[tuple[str, Any]]:
    return [(separator.join(map(str, path)), leaf) for path, leaf in flatten_with_tuple_paths(structure)]


def _refuse_expansion(expand_composites: bool) -> None:
    if expand_composites:
        raise NotImplementedError("expand_composites=True is not supported: sparse tensors are leaves.")


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    _refuse_expansion(expand_composites)
    return [leaf for _, item in _items(structure) for leaf in flatten(item)] if is_nested(structure) else [structure]


def _fill(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_nested(structure):
        return next(leaves)
    return sequence_like(structure, [_fill(item, leaves) for _, item in _items(structure)])


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    if not is_nested(flat_sequence):
        raise TypeError("flat_sequence must be a sequence")
    needed = len(flatten(structure, expand_composites))
    if needed != len(flat_sequence):
        raise ValueError(f"Could not pack sequence: {structure!r:.300} has {needed} leaves, not {len(flat_sequence)}.")
    return _fill(structure, iter(flat_sequence))


def _same_kind(a: Any, b: Any) -> bool:
    if hasattr(a, "_fields") and hasattr(b, "_fields"):
        return type(a).__name__ == type(b).__name__ and a._fields == b._fields
    if isinstance(a, tuple) and isinstance(b, tuple):
        return True
    return type(a) is type(b) or any(isinstance(a, kind) and isinstance(b, kind) for kind in (list, Mapping))


def _match_level(a: Any, b: Any, check_types: bool) -> list[tuple[Any, Any]]:
    """The children of two containers in pairs."""
    both = "\nFirst structure: {!r:.500}\nSecond structure: {!r:.500}".format
    if check_types and not _same_kind(a, b):
        raise TypeError(f"The two structures don't have the same sequence type.{both(a, b)}")
    if len(a) != len(b) or (isinstance(a, Mapping) and isinstance(b, Mapping) and set(a) != set(b)):
        raise ValueError(f"The two structures don't have the same nested structure.{both(a, b)}")
    return [(x, y) for (_, x), (_, y) in zip(_items(a), _items(b))]


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    _refuse_expansion(expand_composites)
    if is_nested(nest1) != is_nested(nest2):
        raise ValueError(f"The two structures don't have the same nested structure: {nest1!r:.500} and {nest2!r:.500}")
    if is_nested(nest1):
        for a, b in _match_level(nest1, nest2, check_types):
            assert_same_structure(a, b, check_types)


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    if not structure:
        raise ValueError("Must provide at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    leaves = [flatten(each, expand_composites) for each in structure]
    return _fill(structure[0], iter([func(*row) for row in zip(*leaves)]))


def flatten_up_to(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> list[Any]:
    if not is_nested(shallow_tree):
        return [input_tree]
    if not is_nested(input_tree):
        raise TypeError(f"If shallow structure is a sequence, input must also be a sequence, not {type(input_tree)}.")
    pairs = _match_level(shallow_tree, input_tree, check_types)
    return [leaf for a, b in pairs for leaf in flatten_up_to(a, b, check_types)]


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    flatten_up_to(shallow_tree, input_tree, check_types)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True) -> Any:
    leaves = [flatten_up_to(shallow_tree, each, check_types) for each in inputs]
    return _fill(shallow_tree, iter([func(*row) for row in zip(*leaves)]))
