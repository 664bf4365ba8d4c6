"""`init_from_checkpoint` and `warm_start`: a variable's initializer reads a checkpoint instead."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.api.io import gfile
from stillflow.api.saving import readers, restore_checks, saveables
from stillflow.api.variables import store
from stillflow.api.variables.variable import Variable
from stillflow.core import scopes, shapes
from stillflow.core.kinds import PathLike
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.formats.slices import Checkpoint
from stillflow.ops import raw

_VocabFields = namedtuple(
    "_VocabFields",
    "new_vocab new_vocab_size num_oov_buckets old_vocab old_vocab_size backup_initializer axis",
    defaults=(-1, None, 0),
)


class VocabInfo(_VocabFields):
    """The vocabulary files that label a matrix's rows (or, with `axis=1`, columns), now and in the checkpoint."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if self.axis not in (0, 1):
            raise ValueError(f"axis must be 0 or 1, not {self.axis}.")


def _stored_variables() -> dict[str, list[Variable]]:
    """What get_variable has made, with the parts of a partitioned variable under its name."""
    found: dict[str, list[Variable]] = {}
    for name, variable in store.default_store()._vars.items():
        found.setdefault(name.rpartition("/part_")[0] if variable._save_slice_info else name, []).append(variable)
    return found


def _assignments(assignment_map: Mapping[str, Any]) -> Iterator[tuple[str, list[Variable]]]:
    stored = _stored_variables()
    for key, target in sorted(assignment_map.items()):
        if not isinstance(target, str):
            yield key, [target] if isinstance(target, Variable) else saveables.parts_of(target) or []
        elif target in stored:
            yield key, stored[target]
        elif not key.endswith("/"):
            raise ValueError(
                f"tf.get_variable has made no variable {target!r}. To map a whole scope, end both names with '/'; "
                "for a tf.Variable, give the variable itself."
            )
        else:
            scope = target[: target.rfind("/") + 1].lstrip("/")
            for name in sorted(stored):
                if name.startswith(scope):
                    yield key.lstrip("/") + name[len(scope) :], stored[name]


def _stored_shape(checkpoint: Checkpoint, key: str) -> tuple[int, ...]:
    if key not in checkpoint.tensors:
        raise ValueError(f"Tensor {key} is not found in the checkpoint {checkpoint.path}. {checkpoint.near(key)}")
    return checkpoint.tensors[key].shape


def _read(checkpoint: Checkpoint, key: str, spec: str, variable: Variable) -> Tensor:
    with scopes.device(variable.device), scopes.device("/cpu:0"):
        return raw.RestoreV2(checkpoint.path, [key], [spec], dtypes=[variable.dtype], name="checkpoint_initializer")[0]


def _initialize_with(variable: Variable, value: Tensor) -> None:
    variable._initializer_op = saveables.VariableSaveable(variable, "", "").restore([value], None)
    value.set_shape(variable.shape)
    variable._initial_value = value


def _initialize_from(checkpoint: Checkpoint, key: str, variables: list[Variable]) -> None:
    stored = _stored_shape(checkpoint, key)
    for variable in variables:
        info = variable._save_slice_info
        if info and len(variables) == 1 and stored == variable.shape.extents:
            info = None
        wanted = shapes.TensorShape(info.full_shape) if info else variable.shape
        if not wanted.is_compatible_with(stored):
            raise ValueError(
                f"The variable {variable.name} is {wanted}, but {key} is {list(stored)} in the checkpoint "
                f"{checkpoint.path}. Build it with that shape, or leave it out."
            )
        _initialize_with(variable, _read(checkpoint, key, info.spec if info else "", variable))


def init_from_checkpoint(ckpt_dir_or_file: PathLike, assignment_map: Mapping[str, Any]) -> None:
    """Makes variables' initializers read a checkpoint.

    `assignment_map` takes a stored name to a variable or its name, or a stored "scope/" to a scope here. The values
    arrive when the initializers run.
    """
    with readers.load_checkpoint(ckpt_dir_or_file).checkpoint as checkpoint:
        for key, variables in _assignments(assignment_map):
            if not variables:
                raise TypeError(f"assignment_map[{key!r}] must be a variable, a list of its parts, or a name.")
            _initialize_from(checkpoint, key, variables)


def _words(path: Any, count: int) -> list[bytes]:
    with gfile.GFile(path, "rb") as file:
        words = file.read().removeprefix(b"\xef\xbb\xbf").splitlines()
    if len(words) < count:
        raise ValueError(f"The vocabulary {path} has {len(words)} words, fewer than the {count} given as its size.")
    return words if count < 0 else words[:count]


def _initialize_by_vocabulary(checkpoint: Checkpoint, key: str, variables: list[Variable], info: VocabInfo) -> None:
    stored = _stored_shape(checkpoint, key)
    old = {word: index for index, word in enumerate(_words(info.old_vocab, info.old_vocab_size))}
    sources = np.array(
        [old.get(word, -1) for word in _words(info.new_vocab, info.new_vocab_size)] + [-1] * info.num_oov_buckets
    )
    # New words take their values from rows that are appended to the old matrix.
    is_new = sources < 0
    sources[is_new] = stored[info.axis] + np.arange(is_new.sum())
    fresh_shape = [int(is_new.sum()) if axis == info.axis else extent for axis, extent in enumerate(stored)]
    kind = variables[0].dtype.base_dtype
    fresh = (
        info.backup_initializer(fresh_shape, dtype=kind)
        if info.backup_initializer
        else np.zeros(fresh_shape, kind.numpy)
    )
    joined = raw.ConcatV2([_read(checkpoint, key, "", variables[0]), fresh], info.axis)
    matrix = raw.GatherV2(joined, sources, info.axis)
    for variable in variables:
        part = variable._save_slice_info
        _initialize_with(variable, raw.Slice(matrix, part.var_offset, part.var_shape) if part else matrix)


def _chosen_variables(choice: Any) -> dict[str, list[Variable]]:
    if choice is None or isinstance(choice, str):
        found = scopes.get_collection(GraphKeys.TRAINABLE_VARIABLES, choice)
    elif isinstance(choice, list) and all(isinstance(each, str) for each in choice):
        found = [each for pattern in choice for each in scopes.get_collection(GraphKeys.GLOBAL_VARIABLES, pattern)]
    elif isinstance(choice, list) and all(isinstance(each, Variable) for each in choice):
        found = choice
    else:
        raise ValueError(f"vars_to_warm_start must be a pattern, a list of them or of variables, not {choice!r}.")
    groups: dict[str, list[Variable]] = {}
    for variable in dict.fromkeys(found):
        groups.setdefault(saveables.key_of(variable), []).append(variable)
    return groups


def warm_start(
    ckpt_to_initialize_from: PathLike,
    vars_to_warm_start: str | Sequence[str] | Sequence[Variable] | None = ".*",
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """Makes the initializers of the chosen variables read a checkpoint.

    A regular expression chooses among the trainable ones; a list may name any. The two maps give changed vocabularies
    and earlier names.
    """
    groups, vocabularies = _chosen_variables(vars_to_warm_start), var_name_to_vocab_info or {}
    if unused := sorted({*vocabularies, *(var_name_to_prev_var_name or ())} - groups.keys()):
        raise ValueError(f"{unused} are not among the variables to warm-start, which are {sorted(groups)}.")
    with readers.load_checkpoint(ckpt_to_initialize_from).checkpoint as checkpoint:
        keys = var_name_to_prev_var_name or restore_checks.object_graph_keys(checkpoint)
        for name, variables in groups.items():
            if name in vocabularies:
                _initialize_by_vocabulary(checkpoint, keys.get(name, name), variables, vocabularies[name])
            elif vars_to_warm_start:
                _initialize_from(checkpoint, keys.get(name, name), variables)
