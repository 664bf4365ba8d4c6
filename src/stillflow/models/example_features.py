"""The features that a graph reads from the serialized Examples fed to one of its tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from stillflow.core import dtypes
from stillflow.core.attrs import to_text
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.explore.facts import Facts, value_facts
from stillflow.ops.known_values import known_value

# Ops that hand strings on unchanged, among them those of `map_fn`.
_CARRIERS = (
    "Identity", "PlaceholderWithDefault", "Reshape", "ExpandDims", "Squeeze", "StridedSlice", "Unpack", "Pack",
    "GatherV2", "Enter", "Switch", "Merge", "TensorArrayScatterV3", "TensorArrayReadV3",
)  # fmt: skip


class Feature(NamedTuple):
    """One feature. Its shape is that of one example's values; `(None,)` allows any number."""

    name: str
    dtype: dtypes.DType
    shape: Shape
    required: bool

    def facts(self) -> Facts:
        """The same as plain data."""
        return value_facts(self.name, self.dtype, self.shape) | {"required": self.required}


def _parsers(tensor: Tensor) -> Iterator[Operation]:
    seen, pending = {tensor}, [tensor]
    while pending:
        for op in (source := pending.pop()).uses:
            if op.type in ("ParseExample", "ParseExampleV2", "ParseSingleExample") and op.inputs[0] is source:
                yield op
            elif op.type in _CARRIERS:
                pending += (fresh := [each for each in op.outputs if each not in seen])
                seen.update(fresh)


def _features(op: Operation) -> Iterator[Feature]:
    attrs = op.attrs
    sparse_count, dense_count = len(attrs["sparse_types"]), len(attrs["dense_shapes"])
    if op.type == "ParseSingleExample":
        keys = [*attrs["sparse_keys"], *attrs["dense_keys"]]
    else:
        # The first version has a tensor for each key, and the second one for each kind of key.
        holders = op.inputs[2 : 2 + (sparse_count + dense_count if op.type == "ParseExample" else 2)]
        values: list[Any] = [known_value(each) for each in holders]
        keys = [] if any(each is None for each in values) else [key for each in values for key in each.flat]
    kinds = [(dtype, (None,), False) for dtype in attrs["sparse_types"]]
    for shape, default in zip(attrs["dense_shapes"], op.inputs[len(op.inputs) - dense_count :]):
        kinds.append((default.dtype, shape.extents, shape.is_fully_defined() and default.shape.num_elements() == 0))
    return (Feature(to_text(key), *kind) for key, kind in zip(keys, kinds))


def features_of(tensor: Tensor) -> list[Feature]:
    """In the order of their names. There are none unless the tensor is parsed as Examples."""
    found: dict[str, Feature] = {}
    for op in _parsers(tensor) if tensor.dtype.base_dtype is dtypes.string else ():
        for feature in _features(op):
            if feature.required or feature.name not in found:
                found[feature.name] = feature
    return [found[name] for name in sorted(found)]
