"""Keeps the ops of an untrusted model from writing files, and from reading outside its folder.

What is plain from the graph is refused before anything runs. A path that is computed is checked as its op gets it.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stillflow.core import errors
from stillflow.core.attrs import to_text
from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.core.tensor import Tensor
from stillflow.explore import roles
from stillflow.formats import paths

# Types that Stillflow cannot run are here too, since a frozen graph takes its ops to other runtimes.
WRITERS = frozenset(
    "WriteFile Save SaveV2 SaveSlices MergeV2Checkpoints DatasetToTFRecord ExperimentalDatasetToTFRecord "  # noqa: SIM905
    "CreateSummaryFileWriter CreateSummaryDbWriter SaveDataset SaveDatasetV2 SnapshotDataset SnapshotDatasetV2 "
    "DebugIdentity DebugIdentityV2 DebugIdentityV3 DebugNanCount DebugNumericSummary".split()
)
# The position of the input that holds the paths.
READERS = {
    **dict.fromkeys(("ReadFile", "MatchingFiles", "Restore", "RestoreV2", "RestoreSlice", "LoadAndRemapMatrix"), 0),
    **dict.fromkeys(("TextLineDataset", "TFRecordDataset", "CSVDataset", "ExperimentalCSVDataset", "LMDBDataset"), 0),
    **dict.fromkeys(("FixedLengthRecordDataset", "FixedLengthRecordDatasetV2", "MatchingFilesDataset"), 0),
    **dict.fromkeys(("ExperimentalMatchingFilesDataset", "ExperimentalLMDBDataset", "LoadDataset"), 0),
    **dict.fromkeys(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"), 1),
}
# These come by their paths in a way that cannot be checked.
UNCHECKED_READERS = frozenset(
    "ReaderRead ReaderReadV2 ReaderReadUpTo ReaderReadUpToV2 SqlDataset ExperimentalSqlDataset "  # noqa: SIM905
    "GenerateVocabRemapping".split()
)
_PATH_ATTRS = ("vocab_file", "file_pattern", "memory_region_name")
_CACHES = ("CacheDataset", "CacheDatasetV2")
_PYTHON_CALLS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_PATTERN_TYPES = ("MatchingFiles", "Restore", "MatchingFilesDataset", "ExperimentalMatchingFilesDataset")


def with_called_ops(ops: Iterable[Operation]) -> Iterator[tuple[Operation, str | None]]:
    """The ops, then those of every function that they can call, each with the name of its function."""
    pending: list[tuple[Operation, str | None]] = [(op, None) for op in ops]
    seen = set()
    for op, function in pending:
        yield op, function
        for name in roles.functions_of(op):
            if name not in seen:
                seen.add(name)
                pending += ((inner, name) for inner in op.graph.functions[name].graph.get_operations())


def _path_input(op: Operation) -> int | None:
    position = 1 if op.type in _CACHES else READERS.get(op.type)
    return position if position is not None and position < len(op.inputs) else None


def _texts(value: Any) -> list[str]:
    return [to_text(each) for each in np.asarray(value, object).flat]


class Confinement:
    """`chosen` are paths outside the folder that the user named, such as a checkpoint."""

    def __init__(self, folder: str, chosen: Collection[str] = ()) -> None:
        self._folder, self._chosen = os.path.realpath(folder), chosen

    def _is_outside(self, path: str) -> bool:
        return path not in self._chosen and not Path(os.path.realpath(path)).is_relative_to(self._folder)

    def _offence_with(self, op: Operation, value: Any) -> str | None:
        for text in _texts(value):
            if op.type in _CACHES:
                return f"write the file {text!r}" if text else None
            path = paths.local_path(text)
            # A wildcard may match a link that leads out.
            if self._is_outside(path) or (op.type.startswith(_PATTERN_TYPES) and self._matches_outside(path)):
                return f"read {text!r}, which is outside the model's folder"
        return None

    def _matches_outside(self, pattern: str) -> bool:
        return pattern not in self._chosen and any(map(self._is_outside, paths.glob(pattern)))

    def _offence(self, op: Operation) -> str | None:
        """What the op does wrong whatever its inputs are."""
        if op.type in WRITERS or (op.type == "PrintV2" and op.attrs["output_stream"].startswith("file://")):
            return "write a file"
        if op.type in UNCHECKED_READERS:
            return "read files that may lie outside the model's folder"
        if op.type in _PYTHON_CALLS:
            return "call Python code of the program that loads the model"
        named = [op.attrs[name] for name in _PATH_ATTRS if isinstance(op.attrs.get(name), str | bytes)]
        return self._offence_with(op, [path for path in named if path])

    def check(self, ops: Iterable[Operation], fed: Collection[Tensor] = (), *, screened: bool = True) -> None:
        """Refuses these ops before any runs. Unless their run is `screened`, a computed path is refused as well."""
        for op, function in with_called_ops(ops):
            offence, position = self._offence(op), _path_input(op)
            if not offence and position is not None:
                path = op.inputs[position]
                if path.op.type == "Const" and path not in fed:
                    offence = self._offence_with(op, path.op.attrs["value"])
                elif not screened:
                    offence = "use a file whose path is known only when the graph runs"
            _refuse(op, offence, function)

    def screen(self, op: Operation, kernel: Callable[..., Any]) -> Callable[..., Any]:
        _refuse(op, self._offence(op))
        position = _path_input(op)
        if position is None:
            return kernel

        def checked(*inputs: Any) -> Any:
            _refuse(op, self._offence_with(op, inputs[position]))
            return kernel(*inputs)

        return checked


def _refuse(op: Operation, offence: str | None, function: str | None = None) -> None:
    if offence:
        place = f" in the function '{function}'" if function else ""
        raise errors.PermissionDeniedError.of(
            printable(f"Refused: the node '{op.name}' ({op.type}){place} would {offence}. ")
            + "If you trust the model, pass --allow-files (allow_files=True in Python)."
        )
