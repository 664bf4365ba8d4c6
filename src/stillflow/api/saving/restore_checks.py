"""Finds what would make a restore fail before it assigns anything, whoever built the saver's ops."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.core import errors, shapes
from stillflow.core.attrs import to_text
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.formats import checkpoints, protos, slices
from stillflow.formats.slices import Checkpoint
from stillflow.ops.known_values import known_value

_READ_TYPES = ("RestoreV2", "RestoreSlice", "Restore")
OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_MOST_NAMED = 5


def _reads_behind(target: Operation, filename: Tensor) -> list[Operation]:
    seen, waiting = {target}, [target]
    while waiting:
        op = waiting.pop()
        fresh = {*(tensor.op for tensor in op.inputs), *op.control_inputs} - seen
        seen |= fresh
        waiting += fresh
    reads = [op for op in seen if op.type in _READ_TYPES and op.inputs[0] is filename]
    return sorted((op for op in reads if all(t.op.type == "Const" for t in op.inputs[1:])), key=lambda op: op.id)


def _texts(tensor: Tensor) -> list[str]:
    return [to_text(each) for each in tensor.op.attrs["value"].flat]


def object_graph_keys(checkpoint: Checkpoint) -> dict[str, str]:
    """In a checkpoint written by tf.train.Checkpoint, the key of each variable's name."""
    if OBJECT_GRAPH_KEY not in checkpoint.tensors:
        return {}
    objects = protos.TrackableObjectGraph.FromString(checkpoint.read(OBJECT_GRAPH_KEY).item())
    return {each.full_name: each.checkpoint_key for node in objects.nodes for each in node.attributes}


def _check_consumers(tensor: Tensor, shape: tuple[int, ...], key: str, path: str) -> None:
    for op in tensor.uses:
        if op.type == "Assign" and op.attrs["validate_shape"]:
            wanted: Any = op.inputs[0].extents
            fits = shapes.compatible(wanted, shape)
        elif op.type == "Reshape" and (value := known_value(op.inputs[1])) is not None:
            wanted = value.tolist()
            fits = -1 in wanted or math.prod(wanted) == math.prod(shape)
        else:
            continue
        if not fits:
            raise errors.invalid(
                f"The shapes of {key} do not match: it is {list(shape)} in the checkpoint {path}, "
                f"but {list(wanted)} in the graph. Build the graph as it was saved, or leave "
                "this variable out of the Saver's var_list."
            )


def _missing_keys(checkpoint: Checkpoint, keys: list[str]) -> errors.OpError:
    others = ", ".join(keys[1 : _MOST_NAMED + 1]) + ", ..." * (len(keys) > _MOST_NAMED + 1)
    return errors.NotFoundError.of(
        f"Key {keys[0]} not found in checkpoint {checkpoint.path}. {checkpoint.near(keys[0])}"
        + (f" {len(keys) - 1} more are missing: {others}." if others else "")
        + " To restore only some variables, or under other names, give the Saver a var_list."
    )


def check_restore(target: Operation, filename: Tensor, path: str) -> dict[Tensor, Any]:
    """Raises the error that running `target` would meet. Returns what must be fed besides the path."""
    reads = _reads_behind(target, filename)
    feeds: dict[Tensor, Any] = {}
    if not reads:
        return feeds
    with checkpoints.open_checkpoint(path) as checkpoint:
        names = {op: _texts(op.inputs[1]) for op in reads}
        missing = list(dict.fromkeys(key for keys in names.values() for key in keys if key not in checkpoint.tensors))
        if missing:
            renames = object_graph_keys(checkpoint)
            if missing := [key for key in missing if key not in renames]:
                raise _missing_keys(checkpoint, missing)
            for op in reads:
                names[op] = [key if key in checkpoint.tensors else renames[key] for key in names[op]]
                feeds[op.inputs[1]] = np.array(names[op], object).reshape(op.inputs[1].extents or ())
        for op in reads:
            cuts = _texts(op.inputs[2]) if len(op.inputs) > 2 else [""]
            for key, spec, tensor in zip(names[op], map(slices.parse_spec, cuts), op.outputs):
                _check_consumers(tensor, checkpoint.check(key, tensor.dtype, spec), key, path)
                # A lone op reads everything before any assignment. Of several, a later one could meet damage.
                if len(reads) > 1:
                    checkpoint.read(key, spec.part if spec else None)
    return feeds
