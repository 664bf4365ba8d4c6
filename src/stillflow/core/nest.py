"""Nested lists, tuples, named tuples and mappings. Mappings flatten in the order of their sorted keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

from stillflow.core.kinds import Nest
from stillflow.core.tensor import Tensor
from stillflow.core.type_specs import CompositeTensor, TypeSpec


def is_nested(seq: object) -> bool:
    """Whether this is a sequence or a mapping, and so not a leaf. Strings and arrays are leaves."""
    return isinstance(seq, Sequence | Mapping | MappingView) and not isinstance(seq, str | bytes)


def _spec_to_expand(leaf: Any) -> Any:
    """The spec that takes a composite tensor apart, or that is itself taken apart. None for any other leaf."""
    if isinstance(leaf, CompositeTensor):
        return leaf._type_spec
    return leaf if isinstance(leaf, TypeSpec) and leaf.value_type is not Tensor else None


def is_sequence_or_composite(seq: object) -> bool:
    """Whether this has parts when composite tensors are expanded."""
    return is_nested(seq) or _spec_to_expand(seq) is not None


def _components(composite: Any) -> Any:
    spec = _spec_to_expand(composite)
    return spec._component_specs if spec is composite else spec._to_components(composite)


def _items(structure: Any) -> list[tuple[Any, Any]]:
    if isinstance(structure, Mapping):
        return [(key, structure[key]) for key in sorted(structure)]
    return list(zip(structure._fields, structure) if hasattr(structure, "_fields") else enumerate(structure))


def sequence_like(instance: Any, args: Sequence[Any]) -> Nest:
    """A container of the same kind as `instance` that holds `args`."""
    if isinstance(instance, Mapping):
        by_key = dict(zip(sorted(instance), args))
        pairs = [(key, by_key[key]) for key in instance]
        kind: Any = type(instance)
        return kind(instance.default_factory, pairs) if isinstance(instance, defaultdict) else kind(pairs)
    if hasattr(instance, "_fields"):
        return type(instance)(*args)
    return list(args) if isinstance(instance, range | MappingView) else type(instance)(args)


def flatten_with_tuple_paths(structure: Nest, expand_composites: bool = False) -> list[tuple[tuple[Any, ...], Any]]:
    """A list of (path, leaf), where a path is the tuple of indices, keys and field names that lead to the leaf."""
    if is_nested(structure):
        items = _items(structure)
    elif expand_composites and (spec := _spec_to_expand(structure)):
        items = [(spec.value_type.__name__, _components(structure))]
    else:
        return [((), structure)]
    return [
        ((key, *path), leaf) for key, item in items for path, leaf in flatten_with_tuple_paths(item, expand_composites)
    ]


def yield_flat_paths(nest: Nest, expand_composites: bool = False) -> Iterator[tuple[Any, ...]]:
    """The keys that lead to each leaf."""
    return (path for path, _ in flatten_with_tuple_paths(nest, expand_composites))


def flatten_with_joined_string_paths(
    structure: Nest, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    """A list of (path, leaf), with paths such as "a/0/b"."""
    pairs = flatten_with_tuple_paths(structure, expand_composites)
    return [(separator.join(map(str, path)), leaf) for path, leaf in pairs]


def flatten(structure: Nest, expand_composites: bool = False) -> list[Any]:
    """A list of the leaves, those of a dict in the order of its sorted keys.

    `expand_composites` also takes sparse and ragged tensors apart.
    """
    if is_nested(structure):
        return [leaf for _, item in _items(structure) for leaf in flatten(item, expand_composites)]
    return flatten(_components(structure), True) if expand_composites and _spec_to_expand(structure) else [structure]


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """Pairs the leaves of each nested key with those of its value."""
    if not isinstance(dictionary, Mapping):
        raise TypeError(f"Expected a mapping, not {type(dictionary).__name__}.")
    pairs: list[tuple[Any, Any]] = []
    for key, value in dictionary.items():
        if is_nested(key):
            assert_same_structure(key, value, check_types=False)
        pairs += zip(flatten(key), flatten(value) if is_nested(key) else [value])
    if len(flat := dict(pairs)) < len(pairs):
        raise ValueError(f"A key is there twice once {list(dictionary)!r:.300} is flattened.")
    return flat


def _fill(structure: Any, leaves: Iterator[Any], expand: bool = False) -> Any:
    if is_nested(structure):
        return sequence_like(structure, [_fill(item, leaves, expand) for _, item in _items(structure)])
    if expand and (spec := _spec_to_expand(structure)):
        return spec._from_components(_fill(_components(structure), leaves, True))
    return next(leaves)


def pack_sequence_as(structure: Nest, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Nest:
    """A structure of the same form as `structure`, with `flat_sequence` as its leaves. It undoes `flatten`."""
    if not is_nested(flat_sequence):
        raise TypeError("flat_sequence must be a sequence")
    needed = len(flatten(structure, expand_composites))
    if needed != len(flat_sequence):
        raise ValueError(f"Could not pack sequence: {structure!r:.300} has {needed} leaves, not {len(flat_sequence)}.")
    return _fill(structure, iter(flat_sequence), expand_composites)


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
        raise TypeError(f"The structures have different kinds of container at one place.{both(a, b)}")
    if len(a) != len(b) or (isinstance(a, Mapping) and isinstance(b, Mapping) and set(a) != set(b)):
        raise ValueError(f"The structures differ in the length or the keys of a container.{both(a, b)}")
    return [(x, y) for (_, x), (_, y) in zip(_items(a), _items(b))]


def assert_same_structure(nest1: Nest, nest2: Nest, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raises ValueError if the two are nested differently, or TypeError if their containers' types differ."""
    if expand_composites and any(specs := [_spec_to_expand(nest1), _spec_to_expand(nest2)]):
        if not all(specs):
            raise ValueError(f"Only one of {nest1!r:.500} and {nest2!r:.500} is a composite tensor.")
        if check_types and type(specs[0]) is not type(specs[1]):
            raise TypeError(f"{specs[0]} and {specs[1]} are different kinds of composite tensor.")
        if check_types:
            specs[0].most_specific_compatible_type(specs[1])
        nest1, nest2 = _components(nest1), _components(nest2)
    if is_nested(nest1) != is_nested(nest2):
        raise ValueError(f"One structure has a leaf where the other has a container: {nest1!r:.500} and {nest2!r:.500}")
    if is_nested(nest1):
        for a, b in _match_level(nest1, nest2, check_types):
            assert_same_structure(a, b, check_types, expand_composites)


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Nest:
    """Calls `func` on the matching leaves of like structures, and gives the results in the same form."""
    if not structure:
        raise ValueError("Must provide at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    leaves = [flatten(each, expand_composites) for each in structure]
    return _fill(structure[0], iter([func(*row) for row in zip(*leaves)]), expand_composites)


def flatten_up_to(
    shallow_tree: Nest, input_tree: Nest, check_types: bool = True, expand_composites: bool = False
) -> list[Any]:
    """A list of the parts of `input_tree` that are where `shallow_tree` has its leaves."""
    if expand_composites and _spec_to_expand(shallow_tree):
        if not _spec_to_expand(input_tree):
            raise TypeError(f"{shallow_tree!r:.300} is a composite tensor, but {input_tree!r:.300} is not.")
        shallow_tree, input_tree = _components(shallow_tree), _components(input_tree)
    if not is_nested(shallow_tree):
        return [input_tree]
    if not is_nested(input_tree):
        raise TypeError(f"The input has a {type(input_tree).__name__} where the shallow structure has a container.")
    pairs = _match_level(shallow_tree, input_tree, check_types)
    return [leaf for a, b in pairs for leaf in flatten_up_to(a, b, check_types, expand_composites)]


def flatten_with_tuple_paths_up_to(
    shallow_tree: Nest, input_tree: Nest, check_types: bool = True, expand_composites: bool = False
) -> list[tuple[tuple[Any, ...], Any]]:
    """As `flatten_up_to`, with the keys that lead to each part."""
    parts = flatten_up_to(shallow_tree, input_tree, check_types, expand_composites)
    return list(zip(yield_flat_paths(shallow_tree, expand_composites), parts))


def assert_shallow_structure(
    shallow_tree: Nest, input_tree: Nest, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises ValueError or TypeError unless `input_tree` has the form of `shallow_tree` down to its leaves."""
    flatten_up_to(shallow_tree, input_tree, check_types, expand_composites)


def map_structure_up_to(
    shallow_tree: Nest,
    func: Callable[..., Any],
    *inputs: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Nest:
    """`map_structure` that goes only as deep as `shallow_tree`, so `func` may get whole structures."""
    if not inputs:
        raise ValueError("Give at least one structure to map over.")
    leaves = [flatten_up_to(shallow_tree, each, check_types, expand_composites) for each in inputs]
    return _fill(shallow_tree, iter([func(*row) for row in zip(*leaves)]), expand_composites)


def map_structure_with_tuple_paths_up_to(
    shallow_tree: Nest,
    func: Callable[..., Any],
    *inputs: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    **kwargs: Any,
) -> Nest:
    """As `map_structure_up_to`, with the keys that lead to the parts as `func`'s first argument."""
    paths = yield_flat_paths(shallow_tree, expand_composites)
    return map_structure_up_to(
        shallow_tree,
        lambda *parts: func(next(paths), *parts, **kwargs),
        *inputs,
        check_types=check_types,
        expand_composites=expand_composites,
    )


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Nest:
    """As `map_structure`, with the keys that lead to the leaves as `func`'s first argument."""
    return map_structure_with_tuple_paths_up_to(structure[0], func, *structure, **kwargs)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Nest:
    """As `map_structure_with_tuple_paths`, with the keys joined by slashes."""
    return map_structure_with_tuple_paths(
        lambda path, *leaves, **rest: func("/".join(map(str, path)), *leaves, **rest), *structure, **kwargs
    )


def get_traverse_shallow_structure(traverse_fn: Callable[[Any], Any], structure: Nest) -> Nest:
    """A tree of booleans that ends wherever `traverse_fn` says not to go on: for a container, or for each child."""
    wanted = traverse_fn(structure)
    if not all(isinstance(each, bool) for each in flatten(wanted)):
        raise TypeError(f"traverse_fn must give a bool, or one for each child, not {wanted!r:.300}.")
    if is_nested(wanted):
        assert_shallow_structure(wanted, structure)
    elif not (wanted and is_nested(structure)):
        return wanted
    children = [child for _, child in _items(structure)]
    flags = flatten(wanted) if is_nested(wanted) else [True] * len(children)
    if len(flags) != len(children):
        raise TypeError(f"traverse_fn must give one bool for each child, not {wanted!r:.300}.")
    found = [flag and get_traverse_shallow_structure(traverse_fn, child) for flag, child in zip(flags, children)]
    return sequence_like(structure, found)
