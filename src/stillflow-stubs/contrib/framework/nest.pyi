# Written by `python tools/write_stubs.py`.
from stillflow.compat.internals import framework as _compat_internals_framework
from stillflow.core import nest as _core_nest
from stillflow.core.nest import (assert_same_structure as assert_same_structure,
    assert_shallow_structure as assert_shallow_structure, flatten_dict_items as flatten_dict_items,
    flatten_up_to as flatten_up_to, flatten_with_joined_string_paths as flatten_with_joined_string_paths,
    flatten_with_tuple_paths_up_to as flatten_with_tuple_paths_up_to,
    flatten_with_tuple_paths as flatten_with_tuple_paths, flatten as flatten,
    get_traverse_shallow_structure as get_traverse_shallow_structure, is_nested as is_nested,
    is_sequence_or_composite as is_sequence_or_composite, map_structure_up_to as map_structure_up_to,
    map_structure_with_paths as map_structure_with_paths,
    map_structure_with_tuple_paths_up_to as map_structure_with_tuple_paths_up_to,
    map_structure_with_tuple_paths as map_structure_with_tuple_paths, map_structure as map_structure,
    pack_sequence_as as pack_sequence_as, yield_flat_paths as yield_flat_paths)
from typing import Any
def __getattr__(name: str) -> Any: ...
_is_namedtuple = _compat_internals_framework.is_named_tuple
_sequence_like = _core_nest.sequence_like
is_sequence = _core_nest.is_nested
