"""Builds a Saver's ops."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from stillflow.api.flow import grouping
from stillflow.api.saving import saveables
from stillflow.api.saving.saveables import SaveableObject
from stillflow.core import scopes, shapes
from stillflow.core.conversion import constant
from stillflow.core.devices import canonical_name, merge_devices
from stillflow.core.kinds import Message
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.formats import protos
from stillflow.ops import raw

# The values of SaverDef.CheckpointFormatVersion.
V1, V2 = 1, 2


def _on_host(device: str | None) -> Any:
    return scopes.device(merge_devices(device or "", "/device:CPU:0"))


def _by_device(items: Sequence[SaveableObject]) -> list[tuple[str, list[SaveableObject]]]:
    groups: dict[str, list[SaveableObject]] = {}
    for item in items:
        groups.setdefault(canonical_name(item.device), []).append(item)
    return sorted(groups.items())


class BaseSaverBuilder:
    """Restores each tensor with its own op. Subclasses may override `save_op`, `restore_op` and `bulk_restore`."""

    SaveSpec = saveables.SaveSpec
    SaveableObject = saveables.SaveableObject
    VariableSaveable = ResourceVariableSaveable = saveables.VariableSaveable
    OpListToDict = staticmethod(saveables.op_list_to_dict)

    def __init__(self, write_version: int = V2) -> None:
        self._write_version = write_version

    def save_op(self, filename_tensor: Tensor, saveables: Sequence[Any]) -> Operation:
        """An op that writes the tensors of `saveables` to the checkpoint that `filename_tensor` names."""
        specs = [spec for item in saveables for spec in item.specs]
        names, cuts, tensors = ([getattr(spec, field) for spec in specs] for field in ("name", "slice_spec", "tensor"))
        if self._write_version == V2:
            return raw.SaveV2(filename_tensor, names, cuts, tensors)
        if self._write_version == V1:
            return raw.SaveSlices(filename_tensor, names, cuts, tensors, name="save")
        raise RuntimeError(f"write_version must be SaverDef.V2 or SaverDef.V1, not {self._write_version!r}.")

    def restore_op(self, filename_tensor: Tensor, saveable: Any, preferred_shard: int) -> list[Tensor]:
        """The stored tensors of one saveable, each read by an op of its own."""
        return [_read(filename_tensor, [spec])[0] for spec in saveable.specs]

    def bulk_restore(
        self, filename_tensor: Tensor, saveables: Sequence[Any], preferred_shard: int, restore_sequentially: bool
    ) -> list[Tensor]:
        """The stored tensors of all `saveables`, in one flat list."""
        return [tensor for item in saveables for tensor in self.restore_op(filename_tensor, item, preferred_shard)]

    def sharded_filename(self, filename_tensor: Tensor, shard: int, num_shards: Tensor) -> Tensor:
        """A string scalar with the name of one shard's file, such as "model-00000-of-00002"."""
        return raw.ShardedFilename(filename_tensor, shard, num_shards)

    def _save(self, filename: Tensor, items: Sequence[Any]) -> Tensor:
        return grouping.with_dependencies([self.save_op(filename, items)], filename)

    def _save_sharded(self, filename: Tensor, groups: Sequence[tuple[str, Sequence[Any]]]) -> Tensor:
        merging = self._write_version == V2
        base = raw.StringJoin([filename, f"_temp_{os.urandom(16).hex()}/part"]) if merging else filename
        count = constant(len(groups), name="num_shards")
        parts, saves = [], []
        for shard, (device, items) in enumerate(groups):
            with _on_host(device):
                parts.append(self.sharded_filename(base, shard, count))
                saves.append(self._save(parts[-1], items))
        with scopes.control_dependencies(saves), _on_host(groups[-1][0]):
            if not merging:
                return raw.ShardedFilespec(filename, count)
            with scopes.control_dependencies([raw.MergeV2Checkpoints(parts, filename)]):
                return raw.Identity(filename)

    def _restore(
        self, filename: Tensor, items: Sequence[Any], sequentially: bool, reshape: bool, shard: int = -1
    ) -> Operation:
        values = iter(self.bulk_restore(filename, items, shard, sequentially))
        assignments = []
        for item in items:
            wanted = [_shape_of(spec.tensor) for spec in item.specs] if reshape else None
            assignments.append(item.restore([next(values) for _ in item.specs], wanted))
        return grouping.group(*assignments, name="restore_all" if shard < 0 else "restore_shard")

    def build(
        self,
        names_to_saveables: Any,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        filename: str | None = "model",
    ) -> Message:
        """Adds the ops and returns the SaverDef that names them."""
        items = saveables.validate_and_slice_inputs(names_to_saveables)
        with scopes.name_scope(name, "save", [item.op for item in items]):
            path = raw.PlaceholderWithDefault(filename or "model", shape=(), name="filename")
            path = raw.PlaceholderWithDefault(path, shape=(), name="Const")
            if sharded:
                groups = _by_device(items)
                save, restores = self._save_sharded(path, groups), []
                for shard, (device, group) in enumerate(groups):
                    with scopes.device(device):
                        restores.append(self._restore(path, group, restore_sequentially, reshape, shard))
                restore = grouping.group(*restores, name="restore_all")
            else:
                save, restore = self._save(path, items), self._restore(path, items, restore_sequentially, reshape)
        _name_partitioned_variables(path)
        return protos.SaverDef(
            filename_tensor_name=path.name,
            save_tensor_name=save.name,
            restore_op_name=restore.name,
            max_to_keep=int(max_to_keep or 0),
            sharded=bool(sharded),
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            version=self._write_version,
        )


class BulkSaverBuilder(BaseSaverBuilder):
    """Restores all tensors with one op."""

    def bulk_restore(
        self, filename_tensor: Tensor, saveables: Sequence[Any], preferred_shard: int, restore_sequentially: bool
    ) -> list[Tensor]:
        return _read(filename_tensor, [spec for item in saveables for spec in item.specs])


def _read(filename: Tensor, specs: Sequence[Any]) -> list[Tensor]:
    names, cuts, kinds = ([getattr(spec, field) for spec in specs] for field in ("name", "slice_spec", "dtype"))
    with _on_host(None):
        return raw.RestoreV2(filename, names, cuts, dtypes=kinds)


def _shape_of(tensor: Tensor) -> Any:
    return tensor.shape if shapes.is_static(tensor.extents) else raw.Shape(tensor)


def _name_partitioned_variables(path: Tensor) -> None:
    """A MetaGraph stores a collected partitioned variable by name, so an op of that name must be there."""
    graph = path.graph
    for key in graph.get_all_collection_keys():
        for value in graph.get_collection_ref(key):
            if hasattr(value, "_get_variable_list") and value.name not in graph.ops:
                value.as_tensor()
