"""The ops that write and read checkpoints."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.attrs import to_text
from stillflow.core.dtypes import DType, string, variant
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.formats import bundles, checkpoints, slices, v1_checkpoints
from stillflow.ops.context import Context
from stillflow.ops.known_values import known_value
from stillflow.ops.shape_rules import scalars

if TYPE_CHECKING:
    from stillflow.formats.slices import Item

_EFFECT: dict[str, Any] = {"host": True, "stateful": True, "differentiable": False}


def _texts(strings: Array) -> list[str]:
    return [to_text(each) for each in np.asarray(strings, object).flat]


def _path(strings: Array) -> str:
    paths = _texts(strings)
    if len(paths) != 1:
        raise errors.invalid(f"A checkpoint's path must be one string, not {len(paths)}.")
    return paths[0]


def _keys(names: Array, specs: Array | None, count: int) -> list[tuple[str, slices.Spec | None]]:
    keys, cuts = _texts(names), [""] * count if specs is None else _texts(specs)
    if not len(keys) == len(cuts) == count:
        raise errors.invalid(f"Got {len(keys)} names and {len(cuts)} slices for {count} tensors.")
    return list(zip(keys, map(slices.parse_spec, cuts)))


def _items(names: Array, specs: Array | None, values: Sequence[Array], kinds: Sequence[DType]) -> list[Item]:
    items = []
    for (name, spec), value, kind in zip(_keys(names, specs, len(values)), values, kinds):
        value = np.asarray(value, kind.numpy)
        # An iterator's position is a variant that holds a string, and is stored as that.
        if kind is variant and set(map(type, value.flat)) == {bytes}:
            kind = string
        if spec and value.shape != (shape := slices.part_shape(spec.part, spec.shape)):
            raise errors.invalid(
                f"The slice of {name} has the shape {list(shape)}, but its tensor {list(value.shape)}."
            )
        items.append(slices.Item(name, value, kind, spec))
    return items


@op(
    "SaveV2",
    "prefix: string, tensor_names: string, shape_and_slices: string, tensors: *dtypes ->",
    checkpoint=True,
    **_EFFECT,
)
def save_v2(
    xp: Arrays, prefix: Array, names: Array, specs: Array, tensors: list[Array], *, dtypes: Sequence[DType]
) -> None:
    bundles.write_bundle(_path(prefix), _items(names, specs, tensors, dtypes))


@op(
    "SaveSlices",
    "filename: string, tensor_names: string, shapes_and_slices: string, data: *T ->",
    checkpoint=True,
    **_EFFECT,
)
def save_slices(
    xp: Arrays, filename: Array, names: Array, specs: Array | None, data: list[Array], *, T: Sequence[DType]
) -> None:
    v1_checkpoints.write_v1_checkpoint(_path(filename), _items(names, specs, data, T))


@op("Save", "filename: string, tensor_names: string, data: *T ->", checkpoint=True, **_EFFECT)
def save(xp: Arrays, filename: Array, names: Array, data: list[Array], *, T: Sequence[DType]) -> None:
    save_slices(xp, filename, names, None, data, T=T)


def _slice_shapes(op: Operation) -> list[Shape]:
    specs = known_value(op.inputs[2])
    for each in op.inputs[1:3] if op.type == "RestoreV2" else ():
        merge(each.extents, (len(op.outputs),))
    try:
        parsed = [] if specs is None else [slices.parse_spec(text) for text in _texts(specs)]
    except errors.InvalidArgumentError as error:
        raise ValueError(error.message) from None
    return [spec and slices.part_shape(spec.part, spec.shape) for spec in parsed]


@op(
    "RestoreV2",
    "prefix: string, tensor_names: string, shape_and_slices: string -> tensors: *dtypes",
    shape=_slice_shapes,
    checkpoint=True,
    **_EFFECT,
)
def restore_v2(
    xp: Arrays, prefix: Array, names: Array, specs: Array | None, *, ctx: Context, dtypes: Sequence[DType]
) -> list[Array]:
    keys, values = _keys(names, specs, len(dtypes)), []
    with checkpoints.open_checkpoint(_path(prefix)) as checkpoint:
        for (name, spec), kind in zip(keys, dtypes):
            ctx.resources.check_running()
            checkpoint.check(name, kind, spec)
            values.append(checkpoint.read(name, spec.part if spec else None))
    return values


@op(
    "RestoreSlice",
    "file_pattern: string, tensor_name: string, shape_and_slice: string -> tensor: dt",
    shape=_slice_shapes,
    checkpoint=True,
    **_EFFECT,
)
def restore_slice(
    xp: Arrays, pattern: Array, name: Array, spec: Array, *, ctx: Context, dt: DType, preferred_shard: int = -1
) -> Array:
    return restore_v2(xp, pattern, name, spec, ctx=ctx, dtypes=[dt])[0]


@op("Restore", "file_pattern: string, tensor_name: string -> tensor: dt", checkpoint=True, **_EFFECT)
def restore(xp: Arrays, pattern: Array, name: Array, *, ctx: Context, dt: DType, preferred_shard: int = -1) -> Array:
    return restore_v2(xp, pattern, name, None, ctx=ctx, dtypes=[dt])[0]


@op("MergeV2Checkpoints", "checkpoint_prefixes: string, destination_prefix: string ->", **_EFFECT)
def merge_v2_checkpoints(xp: Arrays, prefixes: Array, destination: Array, *, delete_old_dirs: bool = True) -> None:
    bundles.merge_bundles(_texts(prefixes), _path(destination))
    for prefix in _texts(prefixes) if delete_old_dirs else ():
        with contextlib.suppress(OSError):  # The folder holds other files too, or is gone already.
            os.rmdir(os.path.dirname(prefix))


@op("DisableCopyOnRead", "resource: resource ->", **_EFFECT)
def disable_copy_on_read(xp: Arrays, resource: Array) -> None:
    """TensorFlow 2 saves memory with this before it saves a variable. Reads here copy nothing anyway."""


_NAMING: dict[str, Any] = {"shape": scalars, "host": True, "differentiable": False}


@op("ShardedFilename", "basename: string, shard: int32, num_shards: int32 -> filename: string", **_NAMING)
def sharded_filename(xp: Arrays, basename: Array, shard: Array, num_shards: Array) -> Array:
    return np.array(b"%s-%05d-of-%05d" % (basename.item(), shard.item(), num_shards.item()), object)


@op("ShardedFilespec", "basename: string, num_shards: int32 -> filename: string", **_NAMING)
def sharded_filespec(xp: Arrays, basename: Array, num_shards: Array) -> Array:
    return np.array(b"%s-?????-of-%05d" % (basename.item(), num_shards.item()), object)
