"""A variable that is stored as several slices, and the partitioners that choose them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stillflow.api.tracking.trackable import Trackable
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import register_tensor_conversion_function
from stillflow.core.dtypes import DType
from stillflow.core.kinds import TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

Partitioner = Callable[..., list[int]]


class SaveSliceInfo:
    """Where a variable lies in the larger one whose name a checkpoint uses."""

    def __init__(
        self,
        full_name: Any = None,
        full_shape: Any = None,
        var_offset: Any = None,
        var_shape: Any = None,
        save_slice_info_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        if stored := save_slice_info_def:
            full_name = scopes.prepend_name_scope(stored.full_name, import_scope)
            full_shape, var_offset, var_shape = map(list, (stored.full_shape, stored.var_offset, stored.var_shape))
        self.full_name, self.full_shape, self.var_offset, self.var_shape = full_name, full_shape, var_offset, var_shape

    @property
    def spec(self) -> str:
        ranges = ":".join(f"{int(start)},{int(size)}" for start, size in zip(self.var_offset, self.var_shape))
        return " ".join([*(str(int(extent)) for extent in self.full_shape), ranges])

    def to_proto(self, export_scope: str | None = None) -> Any:
        from stillflow.formats import protos

        if not self.full_name.startswith(export_scope or ""):
            return None
        return protos.SaveSliceInfoDef(
            full_name=scopes.strip_name_scope(self.full_name, export_scope),
            full_shape=self.full_shape,
            var_offset=self.var_offset,
            var_shape=self.var_shape,
        )


class PartitionInfo:
    """Tells an initializer which part of a variable it fills."""

    def __init__(self, full_shape: Sequence[int], var_offset: Sequence[int]) -> None:
        self.full_shape, self.var_offset = full_shape, var_offset

    def single_slice_dim(self, shape: Sequence[int]) -> int | None:
        cut = [axis for axis, (part, whole) in enumerate(zip(shape, self.full_shape)) if part != whole]
        if len(cut) > 1:
            raise ValueError(f"{shape} is a slice of {self.full_shape} along more than one axis.")
        return cut[0] if cut else None

    def single_offset(self, shape: Sequence[int]) -> int:
        axis = self.single_slice_dim(shape)
        return 0 if axis is None else self.var_offset[axis]


def partition_axis(partitions: Sequence[int]) -> int:
    axes = [axis for axis, count in enumerate(partitions) if count > 1]
    if len(axes) > 1 or min(partitions) < 1:
        raise ValueError(f"A variable is cut along one axis, into one part or more; {partitions} asks otherwise.")
    return axes[0] if axes else 0


def slices(shape: list[int], partitions: Sequence[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The offset and shape of each part. The first parts take the remainder."""
    axis = partition_axis(partitions)
    if partitions[axis] > max(shape[axis], 1):
        raise ValueError(f"An axis of {shape[axis]} cannot be cut into {partitions[axis]} parts.")
    size, larger = divmod(shape[axis], partitions[axis])
    for index in range(partitions[axis]):
        offset, extents = [0] * len(shape), list(shape)
        offset[axis], extents[axis] = index * size + min(index, larger), size + (index < larger)
        yield offset, extents


class PartitionedVariable(Trackable):
    """Iterates over its parts, and converts to their concatenation."""

    def __init__(
        self, name: str, shape: Any, dtype: DType, variable_list: Sequence[Any], partitions: Sequence[int]
    ) -> None:
        if not variable_list or not all(each._save_slice_info for each in variable_list):
            raise ValueError("variable_list must hold one variable or more, each with its SaveSliceInfo.")
        if any(list(each._save_slice_info.full_shape) != list(shape) for each in variable_list):
            raise ValueError(f"Each part's SaveSliceInfo must have the full shape {shape}.")
        self.name, self.shape, self.dtype, self._partitions = name, shape, dtype, partitions
        self._axis = partition_axis(partitions)
        self._variable_list = sorted(variable_list, key=lambda each: each._save_slice_info.var_offset)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._variable_list)

    def __len__(self) -> int:
        return len(self._variable_list)

    def get_shape(self) -> TensorShape:
        """The shape of the whole variable."""
        return self.shape

    def _get_variable_list(self) -> list[Any]:
        return self._variable_list

    def _checkpoint_children(self) -> dict[str, Any]:
        """As a list of the parts, which is the only form that TensorFlow can save."""
        return {str(index): part for index, part in enumerate(self)}

    def _get_partitions(self) -> Any:
        return self._partitions

    def as_tensor(self) -> Tensor:
        """The parts joined into one tensor."""
        from stillflow.api.array import packing

        with scopes.control_dependencies(None):
            whole = self._variable_list[0]
            if len(self) > 1:
                with scopes.name_scope(self.name + "/ConcatPartitions/"):
                    whole = packing.concat(self._variable_list, self._axis)
            with scopes.name_scope(None):
                return raw.Identity(whole, name=self.name)

    def _update(self, method: str, value: Any, *options: Any) -> list[Any]:
        from stillflow.api.array import packing

        if not isinstance(value, list | PartitionedVariable):
            value = packing.split(value, [part.shape.as_list()[self._axis] for part in self], self._axis)
        return [getattr(part, method)(piece, *options) for part, piece in zip(self, value, strict=True)]

    def assign(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Sets each part to its slice of `value`, and gives a list of the updates."""
        return self._update("assign", value, use_locking, name, read_value)

    def assign_add(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Adds to each part its slice of `value`, and gives a list of the updates."""
        return self._update("assign_add", value, use_locking, name, read_value)

    def assign_sub(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Takes from each part its slice of `value`, and gives a list of the updates."""
        return self._update("assign_sub", value, use_locking, name, read_value)


def _to_tensor(value: PartitionedVariable, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    if as_ref:
        raise NotImplementedError(f"{value.name} is partitioned, so it has no one reference; update each of its parts.")
    return value.as_tensor()


register_tensor_conversion_function(PartitionedVariable, _to_tensor)


def _along(axis: int, count: Callable[[int, int], int], bytes_per_string: int = 0) -> Partitioner:
    """`count` gives the number of parts from the extent of the axis and the variable's size in bytes."""

    def partitioner(shape: TensorShape, dtype: DType = dtypes.float32) -> list[int]:
        extents = shape.as_list()
        if axis >= len(extents):
            raise ValueError(f"Cannot partition a variable of shape {shape} along axis {axis}.")
        size = math.prod(extents) * (bytes_per_string if dtype.base_dtype is dtypes.string else dtype.size)
        partitions = [1] * len(extents)
        partitions[axis] = max(1, min(extents[axis], count(extents[axis], size)))
        return partitions

    return partitioner


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """A partitioner that cuts a variable into `num_shards` parts along `axis`."""
    return _along(axis, lambda extent, size: num_shards)


def min_max_variable_partitioner(
    max_partitions: int = 1, axis: int = 0, min_slice_size: int = 256 << 10, bytes_per_string_element: int = 16
) -> Partitioner:
    """A partitioner that makes a part for each `min_slice_size` bytes along `axis`, up to `max_partitions`."""
    return _along(axis, lambda _, size: min(max_partitions, math.ceil(size / min_slice_size)), bytes_per_string_element)


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, bytes_per_string_element: int = 16, max_shards: int | None = None
) -> Partitioner:
    """A partitioner that cuts along `axis` into parts of at most `max_shard_bytes`, as far as `max_shards` allows."""
    if min(max_shard_bytes, bytes_per_string_element, max_shards or 1) < 1:
        raise ValueError("max_shard_bytes, bytes_per_string_element and max_shards must be positive.")

    def count(extent: int, size: int) -> int:
        slices_per_shard = max(1, max_shard_bytes * extent // max(size, 1))
        return min(max_shards or extent, math.ceil(extent / slices_per_shard))

    return _along(axis, count, bytes_per_string_element)
