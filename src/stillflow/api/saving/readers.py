"""Reading a checkpoint's tensors without a graph."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from stillflow.api.io.gfile import local_path
from stillflow.api.saving import management
from stillflow.core.attrs import to_bytes, to_text
from stillflow.core.dtypes import DType
from stillflow.core.kinds import PathLike
from stillflow.formats import checkpoints, slices

if TYPE_CHECKING:
    import numpy as np


class CheckpointReader:
    def __init__(self, filepattern: Any) -> None:
        if filepattern is None:
            raise TypeError("The checkpoint's path is None; tf.train.latest_checkpoint gives that if it finds none.")
        self.checkpoint = checkpoints.open_checkpoint(local_path(filepattern))

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(stored.shape) for name, stored in self.checkpoint.tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: stored.dtype for name, stored in self.checkpoint.tensors.items()}

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return to_text(tensor_str) in self.checkpoint.tensors

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        value = self.checkpoint.read(to_text(tensor_str))
        return value if value.ndim else value[()]

    def debug_string(self) -> bytes:
        return b"".join(
            to_bytes(f"{name} ({slices.type_name(int(stored.dtype))}) [{','.join(map(str, stored.shape))}]\n")
            for name, stored in self.checkpoint.tensors.items()
        )


def NewCheckpointReader(filepattern: PathLike) -> CheckpointReader:
    """A reader of the names, shapes and values in the checkpoint with this prefix. It needs no graph."""
    return CheckpointReader(filepattern)


def load_checkpoint(ckpt_dir_or_file: Any) -> CheckpointReader:
    """A reader of the checkpoint with this prefix, or of the latest in this folder."""
    path = None if ckpt_dir_or_file is None else local_path(ckpt_dir_or_file)
    if path is not None and os.path.isdir(path):
        folder, path = path, management.latest_checkpoint(path)
        if path is None:
            raise ValueError(
                f"The folder {folder} has no latest checkpoint to read. "
                + checkpoints.explain_absence(os.path.join(folder, "?"))
            )
    return CheckpointReader(path)


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> np.ndarray:
    """One stored value, as an array, from a checkpoint or from the latest in a folder."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """(name, shape) of each stored value, sorted, from a checkpoint or from the latest in a folder."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())
