"""The only calls from the core into higher layers. TF1's API forces them, and each loads on first use."""

from __future__ import annotations

import importlib
from typing import Any

_HOMES = {
    "shape_to_proto": "stillflow.formats.tensor_proto",
    "graph_to_proto": "stillflow.formats.graph_proto",
    "node_to_proto": "stillflow.formats.graph_proto",
    "attr_to_proto": "stillflow.formats.graph_proto",
    "attr_from_proto": "stillflow.formats.graph_proto",
    "op_def_to_proto": "stillflow.formats.graph_proto",
    "load_family_of": "stillflow.ops.families",
    "pack_nested": "stillflow.api.array.packing",
    "apply_operator": "stillflow.api.operators",
    "slice_tensor": "stillflow.api.array.slicing",
    "densify": "stillflow.ops.gradient_sums",
    "known_shape": "stillflow.ops.known_values",
    "spec_of_composite": "stillflow.api.data.specs",
    "type_spec_from_value": "stillflow.api.data.specs",
    "apply_sparse_operator": "stillflow.api.sparse.operators",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    found = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return found
