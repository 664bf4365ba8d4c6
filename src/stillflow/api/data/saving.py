"""An iterator's position in a checkpoint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.data.iterators import Iterator
from stillflow.api.saving.saveables import SaveableObject, SaveSpec
from stillflow.core import scopes
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class SaveableIterator(SaveableObject):
    """The position of the iterator behind a handle."""

    def __init__(self, handle: Tensor) -> None:
        super().__init__(handle, [SaveSpec(raw.SerializeIterator(handle), "", f"{handle.name}-state")], handle.name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Any] | None) -> Any:
        with scopes.colocate_with(self.op):
            return raw.DeserializeIterator(self.op, restored_tensors[0])


def make_saveable_from_iterator(iterator: Iterator) -> SaveableObject:
    """What a `Saver` needs to save the iterator's position, with its buffers and seeds.

    Add it to the collection `GraphKeys.SAVEABLE_OBJECTS`, or to the saver's `var_list`.
    """
    return SaveableIterator(iterator._iterator_resource)
